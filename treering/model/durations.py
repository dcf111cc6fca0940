"""Durations, as configuration and the command line write them."""

from __future__ import annotations

import re
from datetime import timedelta

DURATION = "a duration with its unit, such as 500ms, 30s, 15m, 12h or 30d"
_UNITS = {"ms": "milliseconds", "s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def parse_duration(text: str) -> timedelta | None:
    match = re.fullmatch(r"([0-9]{1,5}) ?(ms|s|m|h|d)", text)
    return timedelta(**{_UNITS[match[2]]: int(match[1])}) if match else None
