"""From text, as people write it, to a declared type. What could mean two things is refused."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, tzinfo
from decimal import Decimal
from typing import Any

from command_service.flows.steps.times import read_time
from treering.model.property_types import DATE_TIME, PropertyType, WrongType
from treering.model.values import storable

_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)
_CURRENCY = re.compile(r"\A([-+]?)\s*[$€£¥]\s*|[$€£¥]\Z")
_SHORTENED = re.compile(r"\d([.,]\d{1,5})?E\+1[1-9]")
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?([1-9]\d{{0,2}}(?P<gap>[{other}\s'\u2019])\d{{3}}((?P=gap)\d{{3}})*|\d*)"
        rf"([{mark}]\d+)?([eE][-+]?\d{{1,2}})?"
    )
    for mark, other in (".,", ",.")
}
_LONGEST_TEXT = 100


@dataclass(frozen=True)
class Spelling:
    decimal_separator: str | None = None
    date_order: str | None = None
    date_format: str | None = None
    time_zone: tzinfo = UTC
    list_separator: str | None = None
    earliest_year: int | None = None


def convert(value: Any, wanted: PropertyType, spelling: Spelling) -> Any:
    """None for an empty value. Raises `ValueError`, which says how to put it right."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    converted = storable(_convert(value, wanted.name, spelling))
    try:
        return wanted.accept(converted)
    except WrongType as expected:
        has_text = isinstance(value, dict) and "#text" in value
        hint = ' Add `."#text"` to take the text without its attributes.' if has_text else ""
        raise ValueError(f"{value!r:.80} is not {expected}.{hint}") from None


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
    if type_name == "integer" and _SHORTENED.fullmatch(value.strip()):
        raise ValueError(
            f"{value!r} is how a spreadsheet shortens a long number, and its last digits are "
            "lost. Format the column as text before you save."
        )
    if type_name in ("integer", "float"):
        return _number(value, spelling.decimal_separator)
    if type_name == DATE_TIME:
        return read_time(
            value,
            spelling.date_order,
            spelling.date_format,
            spelling.earliest_year,
            spelling.time_zone,
        ).isoformat()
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
