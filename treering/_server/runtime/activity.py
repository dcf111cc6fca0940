"""Which of the user's code a thread is in, so that an operator can see what hangs."""

from __future__ import annotations

import sys
import threading
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import structlog

from treering._server.runtime.vitals import Vitals, current_scope
from treering._wire.secrecy import masked
from treering.model.subscriptions import CodeKind, RunningCall
from treering.model.values import printable

_NOTABLE_SECONDS = 1
# From here on, a call needs a person.
HANGING_SECONDS = 10
# No thread of this process shows where these stand.
_ELSEWHERE = (CodeKind.CALLBACK, CodeKind.WEBHOOK, CodeKind.CUSTOM_HOOK)
_log = structlog.get_logger()


@dataclass(slots=True)
class Tally:
    calls: int = 0
    seconds: float = 0


class Activity:
    """Written by one thread, and read by the heartbeat and by scrapes."""

    # Set while metrics are served.
    is_timed = False

    def __init__(self, kind: CodeKind | None = None) -> None:
        """Without a kind, it is for the hooks of the repository or subscription in scope."""
        scope = current_scope.get()
        self.repository, self.subscription = scope.repository, scope.subscription
        self._kind = kind or (
            CodeKind.CATCH_UP_HOOK if scope.subscription else CodeKind.COMMAND_HOOK
        )
        self._vitals = scope.vitals
        # By hook and method.
        self.tallies: dict[tuple[str | None, str], Tally] = defaultdict(Tally)
        self.errors: Counter[str | None] = Counter()
        self._call: tuple[str | None, str, int | None, float, int] | None = None
        self._warned_of: object = None
        if self._vitals:
            self._vitals.activities.add(self)

    def close(self) -> None:
        if self._vitals:
            self._vitals.activities.discard(self)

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
        kind = self._kind if hook else CodeKind.PROJECTION
        frame = None if kind in _ELSEWHERE else sys._current_frames().get(thread)
        trace = printable(masked("".join(traceback.format_stack(frame, limit=5)))) if frame else ""
        if seconds >= HANGING_SECONDS and call is not self._warned_of:
            self._warned_of = call
            where = {"hook": hook, "method": method, "position": position, "trace": trace}
            _log.warning("call hangs", kind=kind.value, **where)
        return RunningCall(
            kind=kind,
            subscription=self.subscription,
            hook=hook,
            method=method,
            position=position,
            seconds=seconds,
            trace=trace,
        )


@contextmanager
def calling(kind: CodeKind, name: str, method: str = "") -> Iterator[None]:
    """Around one call of users' code. Hooks are called too often for this, and keep an Activity."""
    activity = Activity(kind)
    activity.enter(name, method, None)
    try:
        yield
    finally:
        activity.close()


def slow_calls(vitals: Vitals) -> list[tuple[str, RunningCall]]:
    """With their repositories. Of those of one hook or function, only the longest."""
    calls = [(x.repository, call) for x in vitals.activities.copy() if (call := x.slow_call())]
    calls.sort(key=lambda each: each[1].seconds)
    longest = {(name, x.kind, x.subscription, x.hook): (name, x) for name, x in calls}
    return list(reversed(longest.values()))
