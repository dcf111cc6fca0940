"""Threads that do one thing over and over, and outlive its failures."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Protocol, TypeVar

import structlog

from treering.postgres.outages import OUTAGES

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


class Periodic:
    def __init__(self, name: str, seconds: float, work: Callable[[], object]) -> None:
        self.stopping = threading.Event()
        self._woken = threading.Event()
        self._seconds = seconds
        self._work = work
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def idle(self, seconds: float) -> None:
        """For work that has found nothing to do: ends early if it was woken since it last idled."""
        self._woken.wait(seconds)
        self._woken.clear()

    def ask_to_stop(self) -> None:
        self.stopping.set()
        self.wake()

    def stop(self, patience: float = 10) -> None:
        """A thread that is stuck, as in a hook, is left behind; its transaction never commits."""
        self.ask_to_stop()
        if self._thread.is_alive():
            self._thread.join(patience)

    def step_through(self, steps: Iterable[object], pause: float = 0.02) -> None:
        """For background work: leaves room for others between its steps, and can be stopped."""
        for _ in steps:
            if self.stopping.wait(pause):
                return

    def _run(self) -> None:
        pause, last_failure = self._seconds, ""
        while not self.stopping.wait(pause):
            try:
                self._work()
                pause, last_failure = self._seconds, ""
            except Exception as error:
                if repr(error) != last_failure and not self.stopping.is_set():
                    expected = isinstance(error, OUTAGES)
                    _log.warning(
                        "will try again",
                        task=self._thread.name,
                        error=str(error),
                        exc_info=not expected,
                    )
                pause, last_failure = max(self._seconds, 0.5), repr(error)
