"""Threads that do one thing over and over, and outlive its failures."""

from __future__ import annotations

import threading
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol, TypeVar

import structlog

from treering._server.outages import OUTAGES
from treering._server.runtime.calling import fit_to_show
from treering._server.runtime.vitals import NO_SERVICE, current_scope
from treering._server.runtime.waiting import Alarm
from treering.errors import ServiceUnavailable, TreeringError
from treering.model.processes import FailureCause, Task, TaskFailure

_RETRY_SECONDS = 0.5
# Longer than a lease, after which work that failed comes round again.
_RELAPSE_SECONDS = 15
# A connection has failed, or the server is shutting down, starting or read-only.
_OUTAGE_STATES = ("08", "57P", "25006")
_log = structlog.get_logger()


class Runnable(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...


R = TypeVar("R", bound=Runnable)


def running(stack: ExitStack, runnable: R) -> R:
    """Start it now, and stop it when the stack closes."""
    stack.callback(runnable.stop)
    runnable.start()
    return runnable


@dataclass
class _Setback:
    """Failures of one cause, each soon after the other."""

    latest: TaskFailure
    since: datetime
    # As long as the failed attempt took, which the next may need to get as far.
    patience: float
    # When the first attempt after the latest failure began.
    resumed_at: float | None = None
    # An attempt has succeeded since, if only because there was nothing to do.
    seems_over: bool = False
    # It has seemed over before.
    comes_and_goes: bool = False
    is_settled: bool = False

    @property
    def is_recent(self) -> bool:
        resumed_at, patience = self.resumed_at, self.patience + _RELAPSE_SECONDS
        is_old = resumed_at is not None and time.monotonic() > resumed_at + patience
        return not (is_old or self.is_settled)

    @property
    def lasts(self) -> bool:
        return self.is_recent and (self.comes_and_goes or not self.seems_over)


class SupervisedTask:
    """A supervised task. Nothing that its work raises ends it, and its failures show in status."""

    def __init__(
        self,
        name: str,
        seconds: float,
        work: Callable[[], object],
        woken_by: AbstractContextManager[Alarm] | None = None,
    ) -> None:
        self.name = name
        self.scope = NO_SERVICE
        self.stopping = threading.Event()
        # For work that has found nothing to do. It also rings when the task is asked to stop.
        self.alarm = Alarm()
        self._woken_by = woken_by
        self._started = ExitStack()
        self._seconds = seconds
        self._work = work
        self._thread: threading.Thread | None = None
        self._attempt_began = time.monotonic()
        self._setback: _Setback | None = None

    def start(self) -> None:
        self.scope = current_scope.get()
        if self._woken_by:
            self.alarm = self._started.enter_context(self._woken_by)
        self._start_thread()
        self.scope.vitals.tasks.add(self)

    def ask_to_stop(self) -> None:
        self.stopping.set()
        self.alarm.ring()

    def stop(self, patience: float = 10) -> None:
        """A thread that is stuck, as in a hook, is left behind; its transaction never commits."""
        self.ask_to_stop()
        self.scope.vitals.tasks.discard(self)
        self._started.close()
        if self._thread:
            self._thread.join(patience)

    def step_through(self, steps: Iterable[object], pause: float = 0.02) -> None:
        """For background work: leaves room for others between its steps, and can be stopped."""
        for _ in steps:
            if self.stopping.wait(pause):
                return

    def note_success(self) -> None:
        """For work that goes on for long, and knows before it returns that all is well again."""
        if self._setback:
            self._setback.is_settled = True

    def note_failure(self, error: BaseException, cause: FailureCause | None = None) -> None:
        """For work that deals with a failure itself, and yet has not done its job."""
        now, earlier = time.monotonic(), self._setback
        failure = TaskFailure(
            cause=cause or (FailureCause.DATABASE if _is_outage(error) else FailureCause.OTHER),
            message=fit_to_show(_message_of(error))[:1_000],
            trace=fit_to_show("".join(traceback.format_tb(error.__traceback__, -5)))[-4_000:],
            at=datetime.now(UTC),
        )
        setback = _Setback(failure, failure.at, patience=min(now - self._attempt_began, 60))
        if earlier and earlier.is_recent and earlier.latest.cause is failure.cause:
            setback.since = earlier.since
            setback.comes_and_goes = earlier.comes_and_goes or earlier.seems_over
        self._setback = setback

    def report(self) -> Task:
        setback = self._setback
        return Task(
            name=self.name,
            is_dead=self._is_dead,
            last_failure=setback.latest if setback else None,
            failing_since=setback.since if setback and setback.lasts else None,
        )

    def revive(self) -> None:
        """Its work cannot end the thread, but the handling of a failure might."""
        if self._is_dead:
            self.note_failure(RuntimeError("The task's thread has ended."))
            # With no thread to be had, it stays dead until the next try.
            with suppress(RuntimeError):
                self._start_thread()

    @property
    def _is_dead(self) -> bool:
        return not (self._thread is None or self._thread.is_alive() or self.stopping.is_set())

    def _start_thread(self) -> None:
        (thread := threading.Thread(target=self._run, name=self.name, daemon=True)).start()
        self._thread = thread

    def _run(self) -> None:
        current_scope.set(self.scope)
        pause = self._seconds
        while not self.stopping.wait(pause):
            earlier, self._attempt_began = self._setback, time.monotonic()
            if earlier and earlier.resumed_at is None:
                earlier.resumed_at = self._attempt_began
            try:
                self._work()
            except BaseException as error:
                pause = max(self._seconds, _RETRY_SECONDS)
                self.note_failure(error)
                self._log_failure(error, earlier)
            else:
                pause = self._seconds
                if earlier:
                    earlier.seems_over = True

    def _log_failure(self, error: BaseException, earlier: _Setback | None) -> None:
        assert self._setback
        message = self._setback.latest.message
        is_known = earlier and earlier.lasts and earlier.latest.message == message
        if not (is_known or self.stopping.is_set()):
            trace = False if _is_outage(error) else error
            _log.warning("will try again", task=self.name, error=message, exc_info=trace)


def _message_of(error: BaseException) -> str:
    if isinstance(error, TreeringError):
        return error.message
    # Unlike `str`, this outlives an exception that fails to describe itself.
    return "".join(traceback.format_exception_only(error)).strip()


def _is_outage(error: BaseException) -> bool:
    """The driver puts a full disk and a timeout in the same class, but those do not pass."""
    if isinstance(error, OUTAGES):
        return error.sqlstate is None or error.sqlstate.startswith(_OUTAGE_STATES)
    return isinstance(error, ServiceUnavailable)
