"""Which of the user's code a thread is in, so that an operator can see what hangs."""

from __future__ import annotations

import sys
import threading
import time
import traceback

import structlog

from treering.model.subscriptions import RunningCall
from treering.model.values import printable

_NOTABLE_SECONDS = 1
_WARN_SECONDS = 10
_log = structlog.get_logger()


class Activity:
    """Written by one thread and read by the heartbeat."""

    def __init__(self) -> None:
        self._call: tuple[str | None, str, int | None, float, int] | None = None
        self._warned_of: object = None

    def enter(self, hook: str | None, method: str, position: int | None) -> None:
        self._call = (hook, method, position, time.monotonic(), threading.get_ident())

    def leave(self) -> None:
        self._call = None

    def slow_call(self) -> RunningCall | None:
        if (call := self._call) is None:
            return None
        hook, method, position, since, thread = call
        if (seconds := time.monotonic() - since) < _NOTABLE_SECONDS:
            return None
        frame = sys._current_frames().get(thread)
        trace = printable("".join(traceback.format_stack(frame, limit=5))) if frame else ""
        if seconds > _WARN_SECONDS and call is not self._warned_of:
            self._warned_of = call
            _log.warning("call hangs", hook=hook, method=method, position=position, trace=trace)
        return RunningCall(
            hook=hook, method=method, position=position, seconds=seconds, trace=trace
        )
