"""Which of the user's code a thread is in, so that an operator can see what hangs."""

from __future__ import annotations

import sys
import threading
import time
import traceback
from collections import Counter, defaultdict
from dataclasses import dataclass

import structlog

from treering.model.subscriptions import RunningCall
from treering.model.values import printable

_NOTABLE_SECONDS = 1
_WARN_SECONDS = 10
_log = structlog.get_logger()


@dataclass(slots=True)
class Tally:
    calls: int = 0
    seconds: float = 0


class Activity:
    """Written by one thread, and read by the heartbeat and by scrapes."""

    # Set while metrics are served.
    is_timed = False

    def __init__(self) -> None:
        # By hook and method.
        self.tallies: dict[tuple[str | None, str], Tally] = defaultdict(Tally)
        self.errors: Counter[str | None] = Counter()
        self._call: tuple[str | None, str, int | None, float, int] | None = None
        self._warned_of: object = None

    def enter(self, hook: str | None, method: str, position: int | None) -> None:
        self._call = (hook, method, position, time.monotonic(), threading.get_ident())

    def leave(self) -> None:
        if self.is_timed and (call := self._call):
            tally = self.tallies[call[:2]]
            tally.calls += 1
            tally.seconds += time.monotonic() - call[3]
        self._call = None

    def present_call(self) -> tuple[str | None, float] | None:
        """Its hook, and the seconds that it has taken so far."""
        return (call[0], time.monotonic() - call[3]) if (call := self._call) else None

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
