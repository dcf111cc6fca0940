"""A thread for work that calls users' code, and that can be done without.

A thread cannot be ended. So the work runs on this one while its owner waits and watches. When a
call outlasts its timeout, the owner goes on with a new thread. If the call ever returns, the old
thread unwinds with `Abandoned` and ends. It may run at any time until then, so the owner must cut
its connection, and use nothing again that the work could reach: hooks, caches or a unit of work.
"""

from __future__ import annotations

import contextvars
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from treering._server.runtime.calling import CodeCall, present_calls
from treering._server.runtime.vitals import current_scope

T = TypeVar("T")

_LOOK_SECONDS = 0.1

_Orders = queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]


class CodeThread:
    """Until it is abandoned, all work runs on the same thread, so hooks can keep thread-locals."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._thread: threading.Thread | None = None
        self._orders: _Orders = queue.SimpleQueue()

    def run(self, work: Callable[[], T], check: Callable[[], object] = lambda: None) -> T:
        """Returns or raises as the work does, or abandons the thread and raises `CallTimedOut`.

        While a call is running, `check` is asked ten times a second. If it raises, the thread is
        abandoned too, and the error passed on.
        """
        if (thread := self._thread) is None:
            thread = threading.Thread(
                target=_serve, args=[self._orders], name=self._name, daemon=True
            )
            thread.start()
            self._thread = thread
        done: Future[T] = Future()
        context = contextvars.copy_context()
        self._orders.put((lambda: context.run(work), done))
        while True:
            with suppress(TimeoutError):
                done.exception(_LOOK_SECONDS)
                break
            if call := present_calls.get(thread.ident or 0):
                self._watch(thread, call, check)
        return done.result()

    def close(self) -> None:
        """The thread ends after the work in hand. A further `run` starts another."""
        self._orders.put(None)
        self._thread, self._orders = None, queue.SimpleQueue()

    def _watch(self, thread: threading.Thread, call: CodeCall, check: Callable[[], object]) -> None:
        try:
            if call.is_overdue:
                raise call.timed_out()
            check()
        except BaseException:
            # Otherwise the call has returned just now, and the work goes on.
            if call.end():
                current_scope.get().vitals.abandoned.add(thread)
                self.close()
                raise


def _serve(orders: _Orders) -> None:
    while order := orders.get():
        work, done = order
        try:
            done.set_result(work())
        except BaseException as error:
            done.set_exception(error)
        # An idle thread must not keep the last work's objects alive.
        del order, work, done
