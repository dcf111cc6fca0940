"""A date's default, in the words that PHP reads: `today`, `+2 weeks`, `next monday 9:00`.

The phrases are noted in any order, and then applied in a fixed one.
"""

from __future__ import annotations

import calendar
import re
from collections import Counter
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_COUNTS = {"this": 0, "next": 1, "last": -1, "previous": -1} | {
    word: count for count, word in enumerate(("first", "second", "third", "fourth", "fifth"), 1)
}
_UNITS = {
    "sec": ("seconds", 1),
    "second": ("seconds", 1),
    "min": ("seconds", 60),
    "minute": ("seconds", 60),
    "hour": ("seconds", 3600),
    "day": ("days", 1),
    "week": ("days", 7),
    "fortnight": ("days", 14),
    "weekday": ("weekdays", 1),
    "month": ("months", 1),
    "year": ("months", 12),
}

_MONTH = (
    "(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = "(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun)"
_COUNT = rf"(?P<count>[+-]? *\d{{1,6}}|{'|'.join(_COUNTS)})"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4})"
_CLOCK = r"(?P<hour>\d\d?):?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:\.\d+)?)?"


def resolve(text: str, now: datetime) -> datetime:
    """Raises `ValueError` for what it cannot read. Without a zone, the process's own counts."""
    wish, rest = _Wish(now), text.strip()
    while rest:
        for pattern, note in _PHRASES:
            if found := pattern.match(rest):
                note(wish, **{k: v for k, v in found.groupdict().items() if v is not None})
                rest = rest[found.end() :]
                break
        else:
            raise ValueError(rest)
    return wish.moment()


class _Wish:
    def __init__(self, now: datetime) -> None:
        self._now = now
        self._zone: tzinfo | None = None
        self._date: dict[str, int] = {}
        self._time: time | None = None
        self._is_whole_day = False
        self._shift: Counter[str] = Counter()
        self._weekday: tuple[int, int] | None = None
        self._is_by_week = False
        self._day_of_month: Callable[[list[date]], date] | None = None

    def at_timestamp(self, seconds: str) -> None:
        self._now, self._zone = datetime.fromtimestamp(int(seconds), UTC), UTC

    def in_zone(self, name: str = "UTC", offset: str = "") -> None:
        try:
            self._zone = time.fromisoformat(f"00:00{offset}").tzinfo or ZoneInfo(name)
        except LookupError:
            raise ValueError(name) from None

    def on_date(self, month: str, day: str = "", year: str = "") -> None:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
        self._date = {"month": number} | ({"year": int(year), "day": 1} if year else {})
        self._date |= {"day": int(day)} if day else {}
        self._is_whole_day = True

    def at_time(self, hour: str, minute: str = "0", second: str = "0", half: str = "") -> None:
        hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
        self._time = time(hours, int(minute), int(second))

    def named(self, word: str) -> None:
        word = word.lower()
        self._shift["days"] += {"tomorrow": 1, "yesterday": -1}.get(word, 0)
        self._is_whole_day |= word not in ("now", "ago")
        if word == "noon":
            self._time = time(12)
        elif word == "ago":
            self._shift = Counter({unit: -count for unit, count in self._shift.items()})

    def shifted(self, count: str, unit: str) -> None:
        kind, size = _UNITS[unit.lower()]
        self._shift[kind] += _number(count) * size
        self._is_by_week |= unit.lower() == "week" and count.isalpha()

    def on_weekday(self, weekday: str, count: str = "this") -> None:
        self._weekday = _DAYS.index(weekday[:3].lower()), _number(count)
        self._is_whole_day = True

    def in_month(self, count: str, weekday: str = "") -> None:
        number = _number(count)
        wanted = [_DAYS.index(weekday[:3].lower())] if weekday else range(7)

        def pick(days: list[date]) -> date:
            fitting = [each for each in days if each.weekday() in wanted]
            return fitting[-1] if number < 0 else fitting[0] + timedelta(weeks=number - 1)

        self._day_of_month = pick
        self._is_whole_day |= bool(weekday)

    def moment(self) -> datetime:
        now = self._now.astimezone(self._zone)
        clock = self._time or (time() if self._is_whole_day else now.time())
        day = self._day({"year": now.year, "month": now.month, "day": now.day} | self._date)
        # Days are counted on the calendar, and hours as they pass.
        start = datetime.combine(day, clock.replace(fold=now.fold), self._zone).astimezone(UTC)
        return (start + timedelta(seconds=self._shift["seconds"])).astimezone(self._zone)

    def _day(self, given: dict[str, int]) -> date:
        # A day past the end of its month runs into the next.
        day = date(given["year"], given["month"], 1) + timedelta(given["day"] - 1)
        if self._weekday or self._is_by_week:
            day = self._to_weekday(day, *self._weekday or (calendar.MONDAY, 0))
        counted = given if self._day_of_month else {"year": day.year, "month": day.month}
        year, month = divmod(
            counted["year"] * 12 + counted["month"] - 1 + self._shift["months"], 12
        )
        first = date(year, month + 1, 1)
        if self._day_of_month:
            length = calendar.monthrange(year, month + 1)[1]
            return self._day_of_month([first + timedelta(each) for each in range(length)])
        return _working_days_after(
            first + timedelta(day.day - 1 + self._shift["days"]), self._shift["weekdays"]
        )

    def _to_weekday(self, day: date, weekday: int, count: int) -> date:
        if self._is_by_week:
            return day + timedelta(weekday - day.weekday())
        ahead = (weekday - day.weekday()) % 7
        weeks = count - 1 if count > 0 and ahead else count
        return day + timedelta(days=ahead, weeks=weeks)


def _number(count: str) -> int:
    return _COUNTS[count.lower()] if count.isalpha() else int(count.replace(" ", ""))


def _working_days_after(day: date, count: int) -> date:
    step = 1 if count > 0 else -1
    while count:
        day += timedelta(step)
        count -= step if day.weekday() < calendar.SATURDAY else 0
    return day


_GRAMMAR: list[tuple[str, Callable[..., None]]] = [
    (r"(?P<word>now|today|midnight|noon|tomorrow|yesterday|ago)\b", _Wish.named),
    (r"@(?P<seconds>-?\d{1,11})\b", _Wish.at_timestamp),
    (r"(?P<count>first|last) day of\b", _Wish.in_month),
    (rf"{_COUNT} {_WEEKDAY} of\b", _Wish.in_month),
    (rf"{_COUNT} *(?P<unit>{'|'.join(_UNITS)})s?\b", _Wish.shifted),
    (rf"(?:{_COUNT} )?{_WEEKDAY}\b", _Wish.on_weekday),
    (rf"{_YEAR}[-/](?P<month>\d\d?)(?:[-/]{_DAY})?(?:T|\b)", _Wish.on_date),
    (rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:T|\b)", _Wish.on_date),
    (rf"{_DAY}[.-](?P<month>\d\d?)[.-]{_YEAR}\b", _Wish.on_date),
    (rf"(?P<month>\d\d?)/{_DAY}/{_YEAR}\b", _Wish.on_date),
    (rf"{_DAY}[ .-]*{_MONTH}(?:[ -]{_YEAR})?\b", _Wish.on_date),
    (rf"{_MONTH}(?: {_DAY}(?!:))?(?:,? {_YEAR})?\b", _Wish.on_date),
    (rf"{_CLOCK}(?: ?(?P<half>[ap]m))?", _Wish.at_time),
    (r"(?P<hour>\d\d?) ?(?P<half>[ap]m)\b", _Wish.at_time),
    (r"(?:Z|UTC|GMT)\b|(?P<offset>[+-]\d\d(?::?\d\d)?)\b|(?P<name>[a-z]+/[\w/-]+)", _Wish.in_zone),
]
_PHRASES = [(re.compile(rf"(?:{each})[ ,]*", re.I | re.A), note) for each, note in _GRAMMAR]
