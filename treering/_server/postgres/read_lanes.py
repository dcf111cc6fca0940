"""Runs reads so that slow ones hold up only each other, and none outlasts its caller.

Nothing tells in advance what a read will cost. So each starts in the quick lane, and moves on to a
slower one when its own work has used up its time there. If that lane is full, the read is stopped,
waits for its turn without a thread or a connection, and starts again.
"""

from __future__ import annotations

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar

import psycopg

from treering._server.postgres.connections import Connection, Database
from treering._server.postgres.quick import QuickStatements
from treering.errors import CallerHasLeft

T = TypeVar("T")


class Lane(NamedTuple):
    width: int
    seconds: float | None


LANES = (Lane(6, 0.1), Lane(2, 1), Lane(2, None))
_FEW_STATEMENTS = 8
_LONG_STATEMENT_SECONDS = 0.25
_CANCEL_SECONDS = 0.05


class ReadLanes:
    def __init__(self, database: Database) -> None:
        self._database = database
        # For reads so small that they need no lane.
        self.quick = QuickStatements(database)
        self._places = [asyncio.Semaphore(each.width) for each in LANES]
        self._threads = ThreadPoolExecutor(sum(each.width for each in LANES), "reads")
        self._stopping: set[asyncio.Task[None]] = set()

    def close(self) -> None:
        self._threads.shutdown(wait=False)
        self.quick.close()

    async def run(self, read: Callable[[Connection], T]) -> T:
        """`read` must change nothing, since it may be stopped at any statement and run again."""
        lane = 0
        while True:
            await self._places[lane].acquire()
            attempt = _Attempt(self._database, read, self._places[lane], self._threads)
            try:
                while not (await asyncio.wait([attempt.result], timeout=LANES[lane].seconds))[0]:
                    if not attempt.looks_slow:
                        continue
                    lane += 1
                    if self._places[lane].locked():
                        break
                    await attempt.move_to(self._places[lane])
                else:
                    return attempt.result.result()
            finally:
                if not attempt.result.done():
                    self._stopping.add(task := asyncio.create_task(attempt.stop()))
                    task.add_done_callback(self._stopping.discard)


class _Attempt(Generic[T]):
    """Holds its place until its thread is free again."""

    def __init__(
        self,
        database: Database,
        read: Callable[[Connection], T],
        place: asyncio.Semaphore,
        threads: ThreadPoolExecutor,
    ) -> None:
        self._statements = 0
        self._place = place
        self._stopped = threading.Event()
        self._connection: Connection | None = None
        # Keeps a cancel request from reaching the connection's next user.
        self._lock = threading.Lock()
        self.result: asyncio.Future[T] = asyncio.get_running_loop().run_in_executor(
            threads, contextvars.copy_context().run, self._run, database, read
        )
        self.result.add_done_callback(self._leave)

    def _run(self, database: Database, read: Callable[[Connection], T]) -> T:
        with database.borrow() as connection:
            connection.before_statement, self._connection = self._before_statement, connection
            try:
                return read(connection)
            finally:
                with self._lock:
                    connection.before_statement = self._connection = None

    def _before_statement(self) -> None:
        if self._stopped.is_set():
            raise CallerHasLeft
        self._statements += 1

    @property
    def looks_slow(self) -> bool:
        """On a busy machine, or without a connection, a quick read takes long too."""
        since = (connection := self._connection) and connection.waiting_since
        is_waiting_long = bool(since and time.monotonic() - since > _LONG_STATEMENT_SECONDS)
        return is_waiting_long or self._statements > _FEW_STATEMENTS

    def _leave(self, result: asyncio.Future[Any]) -> None:
        self._place.release()
        # Nobody else asks for the error of one that was stopped.
        result.exception()

    async def move_to(self, place: asyncio.Semaphore) -> None:
        await place.acquire()
        self._place.release()
        self._place = place

    async def stop(self) -> None:
        self._stopped.set()
        while not (await asyncio.wait([self.result], timeout=_CANCEL_SECONDS))[0]:
            await asyncio.to_thread(self._cancel_statement)

    def _cancel_statement(self) -> None:
        with self._lock, suppress(psycopg.Error):
            if self._connection and self._connection.waiting_since:
                self._connection.cancel_safe(timeout=1)
