"""From text, as people write it, to a declared type. What could mean two things is refused."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any

from dateutil import parser

from treering.model.property_types import DATE_TIME, PropertyType, WrongType
from treering.model.values import storable

_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)
_CURRENCY = re.compile(r"\A([-+]?)\s*[$€£¥]\s*|[$€£¥]\Z")
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?([1-9]\d{{0,2}}(?P<gap>[{other}\s'\u2019])\d{{3}}((?P=gap)\d{{3}})*|\d*)"
        rf"([{mark}]\d+)?([eE][-+]?\d{{1,2}})?"
    )
    for mark, other in (".,", ",.")
}
# The parser reads "GMT+2" as POSIX does: two hours behind.
_BEFORE_OFFSET = re.compile(r"(GMT|UTC)\s*(?=[-+]\d)")
_TIME_OF_DAY = re.compile(r"\d(:\d|\s*[ap]\.?m|\s*h|T\d)|\d{8} ?\d{4}", re.IGNORECASE)
_LONGEST_TEXT = 100


@dataclass(frozen=True)
class Spelling:
    decimal_separator: str | None = None
    date_order: str | None = None
    date_format: str | None = None
    time_zone: tzinfo = UTC
    list_separator: str | None = None
    earliest_year: int | None = None


class _Century:
    """Completes a year of two digits, and remembers whether that was needed."""

    def __init__(self, earliest_year: int | None) -> None:
        self._earliest = earliest_year
        self.was_guessed = False

    def complete(self, year: int) -> int:
        self.was_guessed = self._earliest is None
        earliest = self._earliest or 2000
        return earliest + (year - earliest) % 100


class _Reading(parser.parserinfo):
    def __init__(self, order: str, century: _Century) -> None:
        super().__init__(dayfirst=order == "dmy", yearfirst=order == "ymd")
        self._completion = century

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified or year >= 100 else self._completion.complete(year)


def convert(value: Any, wanted: PropertyType, spelling: Spelling) -> Any:
    """None for an empty value. Raises `ValueError`, which says how to put it right."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    converted = storable(_convert(value, wanted.name, spelling))
    try:
        return wanted.accept(converted)
    except WrongType as expected:
        raise ValueError(f"{value!r:.80} is not {expected}.") from None


def as_list(value: Any, spelling: Spelling) -> list[Any]:
    if isinstance(value, str) and spelling.list_separator:
        value = [each.strip() for each in value.split(spelling.list_separator)]
    return [x for x in (value if isinstance(value, list) else [value]) if x not in (None, "")]


def _convert(value: Any, type_name: str, spelling: Spelling) -> Any:
    if type_name.startswith("array<"):
        item = {"int": "integer", "double": "float", "bool": "boolean"}.get(type_name[6:-1])
        item = item or (DATE_TIME if type_name.startswith("array<DateTime") else type_name[6:-1])
        return [_convert(each, item, spelling) for each in as_list(value, spelling)]
    if type_name == "array" and not isinstance(value, dict):
        return as_list(value, spelling)
    if type_name == "string" and type(value) in (int, float):
        return str(value)
    if type_name == "boolean":
        return _BOOLEANS.get(str(value).strip().lower(), value)
    if not isinstance(value, str) or len(value) > _LONGEST_TEXT:
        return value
    if type_name in ("integer", "float"):
        return _number(value, spelling.decimal_separator)
    if type_name == DATE_TIME:
        moment = _moment(value.strip(), spelling)
        return moment.replace(tzinfo=moment.tzinfo or spelling.time_zone).isoformat()
    return value


def _number(given: str, separator: str | None) -> float:
    text = _CURRENCY.sub(r"\1", given.replace("\u2212", "-").strip()).strip()
    if not separator and _EITHER_MARK.fullmatch(text):
        raise ValueError(f"{given!r} may have decimals or thousands; set `decimalSeparator`.")
    for mark in separator or ".,":
        if re.match(r"[-+]?[.,]?\d", text) and _NUMBERS[mark].fullmatch(text):
            number = Decimal(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
            return int(number) if number == number.to_integral_value() else float(number)
    hint = f" with the `decimalSeparator` {separator!r}" if separator else ""
    raise ValueError(f"{given!r} is not a number{hint}.")


def _moment(text: str, spelling: Spelling) -> datetime:
    century = _Century(spelling.earliest_year)
    try:
        if spelling.date_format:
            readings = {_formatted(text, spelling.date_format, century)}
        elif re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return datetime.fromisoformat(text)
        else:
            readings = _readings(_BEFORE_OFFSET.sub("", text), spelling.date_order, century)
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text!r} is not a whole date; correct it, or set `dateFormat`."
        ) from None
    fixes = ["`dateOrder` to dmy, mdy or ymd"] if len(readings) > 1 else []
    if century.was_guessed:
        fixes.append("`earliestYear`, such as 1950, to give its year a century")
    if fixes:
        raise ValueError(f"{text!r} could be several dates; set {', and '.join(fixes)}.")
    return readings.pop()


def _formatted(text: str, date_format: str, century: _Century) -> datetime:
    found = datetime.strptime(text, date_format)  # noqa: DTZ007
    directives = set(re.findall("%(.)", date_format))
    if directives.isdisjoint("yxYGc"):
        raise ValueError("The parser has filled in the year.")
    return found.replace(year=century.complete(found.year)) if directives & {"y", "x"} else found


def _readings(text: str, order: str | None, century: _Century) -> set[datetime]:
    if re.match(r"\d{4}", text) and not re.match(r"\d{6}(?!\d)", text):
        orders = ["ymd"]
    elif order or re.match(r"\d\d?\. ?\d\d?\. ?\d{4}", text):
        orders = [order or "dmy"]
    else:
        orders = ["dmy", "mdy", "ymd"]

    def read(order: str, filler: int) -> datetime:
        default = datetime(2000 + 4 * filler, 1 + 2 * filler, 1 + filler)  # noqa: DTZ001
        return parser.parse(text, _Reading(order, century), default=default, tzinfos=_offset)

    found = read(orders[0], 0)
    if found != read(orders[0], 1):
        raise ValueError("The parser has filled in a part.")
    if (found.hour or found.minute) and not _TIME_OF_DAY.search(text):
        raise ValueError("The parser has taken a spare number, as in a range of days, for a time.")
    numbers = re.match(r"(\d+)[-./] ?(\d+)[-./]", text)
    if numbers and len(orders) == 1 and found.month != int(numbers[1 if orders == ["mdy"] else 2]):
        raise ValueError("The parser has swapped day and month to make them fit.")
    return {found, *(read(each, 0) for each in orders[1:])}


def _offset(name: str | None, seconds: int | None) -> tzinfo | None:
    if name and seconds is None:
        raise ValueError("Names of time zones are ambiguous.")
    return None if seconds is None else timezone(timedelta(seconds=seconds))
