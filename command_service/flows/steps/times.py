"""Times in a short list of formats. Nothing is filled in, and nothing is passed over."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from treering.model import comparing

# The calendar module would name them in the language of the process.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_YEAR, _DAY, _MONTH = r"(\d{4}|\d\d)", r"(\d\d?)(?:st|nd|rd|th)?", r"([a-z]{3,9})\.?"
# Each with the orders that its three parts can have. Of several, `dateOrder` chooses.
_DATES = {
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)": ("ymd",),
    r"(19\d\d|20\d\d)(\d\d)(\d\d)": ("ymd",),
    r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})": ("dmy", "mdy"),
    r"(\d\d?)[-/.](\d\d?)[-/.](\d\d)": ("dmy", "mdy", "ymd"),
    rf"{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?{_YEAR}": ("dmy",),
    rf"{_MONTH}[- ]{_DAY},?[- ]{_YEAR}": ("mdy",),
    rf"(\d{{4}})[-/ ]{_MONTH}[-/ ](\d\d?)": ("ymd",),
}
_WEEKDAY = re.compile(r"(?P<name>(mon|tue|wed|thu|fri|sat|sun)[a-z]*)\.?,? ")
_CLOCK = re.compile(
    r"(t|,? | at )(?P<hour>\d\d?)(?=:| ?[ap]\.?m|(?<=t\d\d)\d\d)"
    r"(:?(?P<minute>\d\d)(:?(?P<second>\d\d)([.,](?P<fraction>\d+))?)?)?"
    r"( ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?"
    r"( ?(?P<sign>[-+])(?P<hours>0?\d|1[0-4])(:?(?P<minutes>[0-5]\d))?)?\Z"
)
_UTC = re.compile(r"(?<![A-Za-z])(Z|UTC|GMT)\b")


class _Unsettled(ValueError):
    """It has a known format, but that is not enough. Ends a sentence that begins with the text."""


def read_time(
    text: str,
    order: str | None = None,
    date_format: str | None = None,
    earliest_year: int | None = None,
    zone: tzinfo = UTC,
) -> datetime:
    """With its offset. Raises `ValueError`, which says how to put it right."""
    text = " ".join(text.split())
    try:
        if date_format:
            found = _formatted(text, date_format, earliest_year)
        else:
            found = _listed(text.lower(), order, earliest_year)
        return found if found.tzinfo else _in_zone(found, zone)
    except _Unsettled as doubt:
        raise ValueError(f"{text!r:.80} {doubt}.") from None
    except (ValueError, OverflowError, re.error):
        how = f" in the `dateOrder` {order}" if order else ""
        problem = f"{text!r:.80} is not a whole date{how}; correct it, or set `dateFormat`."
        raise ValueError(problem) from None


def instant(value: object) -> datetime | None:
    """Of a whole date or time in ISO 8601, as queries read it."""
    is_iso = isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d(\Z|[T ])", value)
    return comparing.instant(str(value)) if is_iso else None


def _listed(text: str, order: str | None, earliest_year: int | None) -> datetime:
    weekday, clock = _WEEKDAY.match(text), _CLOCK.search(text)
    between = text[weekday.end() if weekday else 0 : clock.start() if clock else None]
    day = _date(between, order, earliest_year)
    if weekday and not _WEEKDAYS[day.weekday()].startswith(weekday["name"]):
        raise _Unsettled(f"names the wrong day: {day} is a {_WEEKDAYS[day.weekday()].title()}")
    return datetime.combine(day, _time(clock) if clock else time())


def _date(text: str, order: str | None, earliest_year: int | None) -> date:
    for pattern, orders in _DATES.items():
        if parts := re.fullmatch(pattern, text):
            if len(orders) > 1 and order:
                orders = (order,)
            elif re.fullmatch(r"\d+\. ?\d+\. ?\d{4}", text):
                orders = ("dmy",)
            elif order == "ymd" and re.fullmatch(r"\d\d\D+\d\d", text):
                orders = ("ymd",)
            readings = [dict(zip(each, parts.groups(), strict=True)) for each in orders]
            return _only_reading(readings, earliest_year)
    raise ValueError


def _only_reading(readings: list[dict[str, str]], earliest_year: int | None) -> date:
    dates = set()
    for each in readings:
        year = int(each["y"]) if len(each["y"]) == 4 else _completed(int(each["y"]), earliest_year)
        with suppress(ValueError):
            if len(each["y"]) > 1:
                dates.add(date(year, _month(each["m"]), int(each["d"])))
    if not dates:
        raise ValueError
    _require_settled(len(dates) > 1, len(readings[0]["y"]) < 4 and not earliest_year)
    return dates.pop()


def _require_settled(lacks_order: bool, lacks_century: bool) -> None:
    fixes = ["`dateOrder` to dmy, mdy or ymd"] if lacks_order else []
    fixes += ["`earliestYear`, such as 1950, to give its year a century"] if lacks_century else []
    if fixes:
        raise _Unsettled(f"could be several dates; set {', and '.join(fixes)}")


def _completed(year: int, earliest: int | None) -> int:
    earliest = earliest or 2000
    return earliest + (year - earliest) % 100


def _month(text: str) -> int:
    return int(text) if text.isdigit() else [x.startswith(text) for x in _MONTHS].index(True) + 1


def _time(clock: re.Match[str]) -> time:
    hour, minute, second, hours, minutes = (
        int(clock[each] or 0) for each in ("hour", "minute", "second", "hours", "minutes")
    )
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    offset = timedelta(hours=hours, minutes=minutes) * (-1 if clock["sign"] == "-" else 1)
    zone = timezone(offset) if clock["utc"] or clock["sign"] else None
    return time(hour, minute, second, int((clock["fraction"] or "")[:6].ljust(6, "0")), zone)


def _formatted(text: str, date_format: str, earliest_year: int | None) -> datetime:
    has = set(re.findall("%(.)", date_format))
    has_day = has & {"j"} or (has & {*"mbB"} and "d" in has) or (has & {*"UWV"} and has & {*"aAuw"})
    if not (has & {*"cx"} or (has & {*"yYG"} and has_day)) or ("I" in has) != ("p" in has):
        raise _Unsettled(
            "needs a `dateFormat` with year, month and day, and with %I only beside %p"
        )
    try:
        found = datetime.strptime(text, date_format)  # noqa: DTZ007
    except ValueError:
        # The date cells of a workbook arrive so, whatever its text cells look like.
        if re.match(r"\d{4}-\d\d-\d\d(T|\Z)", text) and not date_format.startswith("%Y-"):
            return _listed(text.lower(), None, None)
        raise _Unsettled(f"does not fit the `dateFormat` {date_format!r}") from None
    if has & {*"yx"}:
        _require_settled(False, not earliest_year)
        found = found.replace(year=_completed(found.year, earliest_year))
    # strptime passes over the name of a zone.
    if not found.tzinfo and _UTC.search(text):
        return found.replace(tzinfo=UTC)
    if not found.tzinfo and "Z" in has:
        raise _Unsettled("names a time zone, which is ambiguous; give its offset")
    return found


def _in_zone(local: datetime, zone: tzinfo) -> datetime:
    first, second = (local.replace(tzinfo=zone, fold=each) for each in (0, 1))
    # A day begins even where the clocks change at midnight.
    if first.utcoffset() != second.utcoffset() and local.time() != time():
        raise _Unsettled(f"comes twice or never in {zone}, as the clocks change; give its offset")
    return first
