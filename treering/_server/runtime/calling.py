"""Calls of users' code: what each is named, how long it may take, and what its failure says."""

from __future__ import annotations

import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
import structlog

from treering._server.runtime.vitals import CodeName, Tally, current_scope
from treering._wire.secrecy import masked
from treering.model.subscriptions import CodeKind, RunningCall
from treering.model.values import printable

T = TypeVar("T")

# From here on, a call needs a person.
HANGING_SECONDS = 10
_REASON_LENGTH = 1_000
_TRACE_LENGTH = 4_000
_TRACE_FRAMES = 5

_log = structlog.get_logger()
# By thread. Where users' code leads to more of it, as when a service is built, the outer call.
present_calls: dict[int, CodeCall] = {}


class CallFailed(Exception):
    """Its texts hold no secrets, and are safe to store and to print."""

    def __init__(
        self, call: CodeCall, reason: str, trace: str, error: BaseException | None
    ) -> None:
        self.call = call
        self.reason = fit_to_show(reason)[:_REASON_LENGTH]
        self.trace = fit_to_show(trace)[-_TRACE_LENGTH:]
        # What the code has raised, if it has.
        self.error = error
        super().__init__(self.reason)


class CallTimedOut(CallFailed):
    """The trace shows where it stood."""


class Abandoned(BaseException):
    """Unwinds a thread whose call has returned after it was given up. Nothing is to catch it."""


class UsersCode:
    """One configured hook, function or class. Its counts outlast this object."""

    def __init__(
        self,
        kind: CodeKind,
        name: str,
        timeout: float | None = None,
        repository: str = "",
        subscription: str = "",
    ) -> None:
        """The repository and subscription default to those in scope."""
        scope = current_scope.get()
        self.name = CodeName(
            repository or scope.repository, subscription or scope.subscription, kind, name
        )
        self.timeout = timeout
        self._running = scope.vitals.calls
        self._tally = scope.vitals.tallies.setdefault(self.name, Tally())

    def call(
        self,
        function: Callable[..., T],
        /,
        *arguments: Any,
        method: str = "",
        position: int | None = None,
    ) -> T:
        """Whatever the function raises arrives as `CallFailed`, which `count_error` may count.

        Only on a `CodeThread` does the timeout take effect.
        """
        return self.run(function, arguments, method or function.__name__, position)

    def run(
        self,
        function: Callable[..., T],
        arguments: tuple[Any, ...],
        method: str,
        position: int | None,
    ) -> T:
        """As `call`, for those who make several for each event."""
        thread = threading.get_ident()
        call = CodeCall(self, method, position, thread, time.monotonic())
        is_outermost = present_calls.setdefault(thread, call) is call
        self._running.add(call)
        try:
            return function(*arguments)
        except BaseException as error:
            raise CallFailed(call, reason_of(error), trace_of(error), error) from error
        finally:
            if is_outermost:
                del present_calls[thread]
            if not self.end(call):
                raise Abandoned

    @contextmanager
    def elsewhere(self, method: str = "") -> Iterator[CodeCall]:
        """Around the wait for a call that runs in another process."""
        self._running.add(call := CodeCall(self, method, None, None, time.monotonic()))
        try:
            yield call
        finally:
            call.end()

    def count_error(self) -> None:
        """Left to the caller, since a refusal is raised too, and is none."""
        self._tally.errors += 1

    def end(self, call: CodeCall) -> bool:
        try:
            # Atomic, and cheaper than a lock.
            self._running.remove(call)
        except KeyError:
            return False
        methods = self._tally.methods
        calls, seconds = methods.get(call.method, (0, 0))
        methods[call.method] = calls + 1, seconds + time.monotonic() - call.began
        return True


class CodeCall(msgspec.Struct, eq=False, gc=False):
    code: UsersCode
    method: str
    position: int | None
    thread: int | None
    began: float
    has_warned: bool = False

    @property
    def name(self) -> CodeName:
        return self.code.name

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    @property
    def is_overdue(self) -> bool:
        return self.code.timeout is not None and self.seconds > self.code.timeout

    def end(self) -> bool:
        """True for the first to ask: the call's own thread, or the one that gives it up."""
        return self.code.end(self)

    def timed_out(self) -> CallTimedOut:
        reason = f"It did not return within its timeout of {self.code.timeout:g} s."
        return CallTimedOut(self, reason, self._stack(), None)

    def report(self) -> RunningCall:
        """For status. Also logs once that it hangs."""
        _, subscription, kind, name = self.name
        running = RunningCall(
            kind=kind,
            subscription=subscription,
            hook=name or None,
            method=self.method,
            position=self.position,
            seconds=self.seconds,
            trace=fit_to_show(self._stack()),
        )
        if running.seconds >= HANGING_SECONDS and not self.has_warned:
            self.has_warned = True
            where = {"method": self.method, "position": self.position, "trace": running.trace}
            _log.warning("call hangs", kind=kind.value, hook=running.hook, **where)
        return running

    def _stack(self) -> str:
        frame = sys._current_frames().get(self.thread or 0)
        return "".join(traceback.format_stack(frame, limit=_TRACE_FRAMES)) if frame else ""


def reason_of(error: BaseException) -> str:
    try:
        text = str(error)
    except BaseException:
        # Its `__str__` is users' code too.
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def trace_of(error: BaseException) -> str:
    return "".join(traceback.format_exception(error, limit=-_TRACE_FRAMES))


def fit_to_show(text: str) -> str:
    return printable(masked(text))
