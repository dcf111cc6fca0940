"""What is kept of a call to a callback, webhook or purger that went wrong."""

from __future__ import annotations

import time
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from treering._wire.secrecy import masked
from treering.hooks.subscribers import DeliveryFailed

LONGEST_DELAY_SECONDS = 3600.0


class Failed(NamedTuple):
    reason: str
    trace: str = ""
    retry_after: float = 0
    # Another attempt would fail too.
    is_too_deep: bool = False
    # The receiver wants nothing more, which is no fault of the item.
    is_gone: bool = False


def reason_of(error: BaseException) -> str:
    name = type(error).__name__
    try:
        text = str(error)
    except BaseException:
        # Its `__str__` is users' code too.
        text = ""
    if not text:
        return name
    return masked(text if isinstance(error, DeliveryFailed) else f"{name}: {text}")


def delay_of(error: BaseException) -> float:
    """The seconds for which it asks that nothing be sent."""
    return seconds_in(getattr(error, "retry_after", 0)) if isinstance(error, DeliveryFailed) else 0


def seconds_in(retry_after: object) -> float:
    try:
        seconds = _seconds(retry_after)
    except Exception:
        return 0
    # NaN is not greater either.
    return min(seconds, LONGEST_DELAY_SECONDS) if seconds > 0 else 0


def _seconds(value: Any) -> float:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, datetime):
        return value.timestamp() - time.time()
    try:
        return float(value)
    except OverflowError:
        return float("inf")
    except ValueError:
        moment = parsedate_to_datetime(value)
        return _seconds(moment.replace(tzinfo=moment.tzinfo or UTC))
