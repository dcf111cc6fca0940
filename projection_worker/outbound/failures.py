"""What is kept of a call to a callback, webhook or purger that went wrong."""

from __future__ import annotations

import time
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from treering._server.runtime.calling import reason_of, trace_of
from treering._wire.secrecy import masked
from treering.errors import QueueDepthExceeded
from treering.hooks.subscribers import DeliveryFailed

LONGEST_DELAY_SECONDS = 3600.0


class ReceiverGone(DeliveryFailed):
    """The answer was 410, by which a receiver asks to get nothing more."""


class Failed(NamedTuple):
    reason: str
    trace: str = ""
    retry_after: float = 0
    # Another attempt would fail too.
    is_too_deep: bool = False
    # The receiver wants nothing more, which is no fault of the item.
    is_gone: bool = False


def failure_of(error: BaseException) -> Failed:
    reason = masked(reason_of(error))
    if isinstance(error, DeliveryFailed):
        # It speaks for itself.
        reason = reason.removeprefix(f"{type(error).__name__}: ")
        return Failed(reason, retry_after=delay_of(error), is_gone=isinstance(error, ReceiverGone))
    is_too_deep = isinstance(error, QueueDepthExceeded)
    return Failed(reason, masked(trace_of(error)), is_too_deep=is_too_deep)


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
