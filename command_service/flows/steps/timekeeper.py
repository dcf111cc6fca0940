"""Holds a step's calls of users' code to their timeouts, and ends them with the job.

A call that is given up may wake at any time. It then finds its `database` closed, and holds
nothing else that the job still reads.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar
from weakref import WeakSet

from command_service.flows.documents.changes import Change, ChangingDatabase
from command_service.flows.documents.stored import StoredDocuments
from treering._server.runtime.calling import CallTimedOut
from treering._server.runtime.code_thread import CodeThread
from treering._server.runtime.loading import explain
from treering._server.runtime.vitals import MOST_ABANDONED_THREADS
from treering.errors import TreeringError

T = TypeVar("T")

# Each costs its whole timeout while other jobs wait, and may leave a thread behind.
MOST_TIMEOUTS = MOST_ABANDONED_THREADS
_GIVEN_UP = f"The step was given up, because {MOST_TIMEOUTS} calls of its code had timed out."


class Timekeeper:
    """For one run of one step."""

    def __init__(self, thread: CodeThread, check: Callable[[], None]) -> None:
        """`check` raises once the job is not to go on."""
        self._thread = thread
        self._check = check
        self._timeouts = 0
        self._databases: WeakSet[ChangingDatabase] = WeakSet()

    def database(
        self, stored: StoredDocuments, changes: list[Change], met: set[str]
    ) -> ChangingDatabase:
        self._databases.add(database := ChangingDatabase(stored, changes, met))
        return database

    def run(self, work: Callable[[], T]) -> T:
        """For work that calls users' code in this process."""
        try:
            with self.counting_timeouts():
                return self._thread.run(work, self._check)
        except BaseException:
            for database in list(self._databases):
                database.close()
            raise

    def each(
        self,
        items: Iterable[T],
        process: Callable[[T], object],
        fail: Callable[[T, Exception], object],
    ) -> None:
        """Hands all items over at once. After a timeout, a new thread goes on with the next."""
        waiting = deque(items)

        def work_off() -> None:
            while waiting:
                self._check()
                try:
                    process(waiting[0])
                except Exception as error:
                    fail(waiting[0], error)
                waiting.popleft()

        while waiting and self._timeouts < MOST_TIMEOUTS:
            try:
                self.run(work_off)
            except CallTimedOut as timeout:
                fail(waiting.popleft(), timeout)
        for item in waiting:
            fail(item, TreeringError(f"Not tried. {_GIVEN_UP}"))

    @contextmanager
    def counting_timeouts(self) -> Iterator[None]:
        try:
            yield
        except CallTimedOut:
            self._timeouts += 1
            raise

    def require_patience(self) -> None:
        """Before further items are taken up."""
        if self._timeouts >= MOST_TIMEOUTS:
            raise TreeringError(f"{_GIVEN_UP} Its remaining items were not tried.")


def item_failure(error: Exception) -> str:
    """A timeout has no line to show, so it names the function."""
    if isinstance(error, CallTimedOut):
        return f"{error.call.name.name} failed: {error.reason}"
    return explain(error)
