"""Runs a short statement from the event loop, without blocking it and without a thread.

Handing a read to a thread and back takes about as long as the read. This is only a short cut:
whenever it has no answer, for whatever reason, the caller goes the usual way and meets the cause.
"""

from __future__ import annotations

import asyncio
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from treering._server.postgres.connections import Connection, Database

Rows = list[tuple[Any, ...]]

_CONNECTIONS = 2
_RETRY_SECONDS = 1
# After a reset, uvloop calls a reader once more and then never again, whatever is left to read.
_PATIENCE_SECONDS = 1
_GOOD = (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK)
_PARAMETER = re.compile(rb"%\((\w+)\)s")


class QuickStatements:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._sessions: list[_Session] = []
        self._open_after = 0.0
        self._is_closed = False

    async def rows(self, statement: bytes, parameters: Mapping[str, str | int]) -> Rows | None:
        """The statement must be short and its parameters small, for it cannot be stopped."""
        for session in self._sessions:
            if not session.is_busy:
                rows = await session.rows(statement, parameters)
                return rows if self._keeps(session) else None
        # A pooler's sessions keep no prepared statements.
        if not self._database.is_pooled:
            self._open_another()
        return None

    def _keeps(self, session: _Session) -> bool:
        database = self._database
        if database.can_use(session.connection) and session.drains == database.drains:
            return True
        if session in self._sessions:
            self._sessions.remove(session)
        session.close()
        return False

    def _open_another(self) -> None:
        if len(self._sessions) < _CONNECTIONS and time.monotonic() >= self._open_after:
            self._open_after = math.inf
            asyncio.get_running_loop().run_in_executor(None, self._open)

    def _open(self) -> None:
        with suppress(psycopg.Error):
            drains = self._database.drains
            self._sessions.append(_Session(self._database.connect(), drains))
            if self._is_closed:
                self.close()
        self._open_after = time.monotonic() + _RETRY_SECONDS

    def close(self) -> None:
        """From any thread, when no more calls come."""
        self._is_closed = True
        for each in list(self._sessions):
            each.close_soon()


class _Session:
    """The loop watches its socket for good, since each change of that takes system calls."""

    def __init__(self, connection: Connection, drains: int) -> None:
        self.connection = connection
        self.drains = drains
        self._names: dict[bytes, bytes] = {}
        self._loader = Transformer(connection)
        self._socket = connection.fileno()
        self._watched_by: asyncio.AbstractEventLoop | None = None
        self._has_caller = False
        self._results: list[PGresult] = []
        self._answer: asyncio.Future[PGresult | None] | None = None
        self._giving_up: asyncio.TimerHandle | None = None

    @property
    def is_busy(self) -> bool:
        """Also after its caller has left, until the server has answered."""
        return self._has_caller or self._answer is not None

    async def rows(self, statement: bytes, parameters: Mapping[str, str | int]) -> Rows | None:
        """After a failure, the connection is closed."""
        text, keys = _numbered(statement)
        pgconn, self._has_caller = self.connection.pgconn, True
        try:
            if (name := self._names.get(text)) is None:
                name = self._names[text] = b"quick_%d" % len(self._names)
                pgconn.send_prepare(name, text)
                if await self._result() is None:
                    return None
            pgconn.send_query_prepared(name, [str(parameters[key]).encode() for key in keys])
            if (result := await self._result()) is None:
                return None
        except psycopg.Error:
            self.close()
            return None
        finally:
            self._has_caller = False
        self._loader.set_pgresult(result)
        rows = self._loader.load_rows(0, result.ntuples, tuple)
        self._loader.set_pgresult(None)
        return rows

    def _result(self) -> asyncio.Future[PGresult | None]:
        if self.connection.pgconn.flush():
            raise psycopg.OperationalError("The server takes no more input.")
        if self._watched_by is None:
            self._watched_by = asyncio.get_running_loop()
            self._watched_by.add_reader(self._socket, self._on_readable)
        # The watchdog looks at this.
        self.connection.waiting_since = time.monotonic()
        self._giving_up = self._watched_by.call_later(_PATIENCE_SECONDS, self.close)
        self._answer = self._watched_by.create_future()
        return self._answer

    def _on_readable(self) -> None:
        pgconn = self.connection.pgconn
        try:
            pgconn.consume_input()
            while not (is_busy := pgconn.is_busy()) and (result := pgconn.get_result()):
                if result.status not in _GOOD:
                    return self.close()
                self._results.append(result)
        except psycopg.Error:
            return self.close()
        if is_busy or self._answer is None:
            return None
        return self._settle(self._results.pop()) if len(self._results) == 1 else self.close()

    def _settle(self, result: PGresult | None) -> None:
        answer, self._answer, self.connection.waiting_since = self._answer, None, None
        if self._giving_up:
            self._giving_up.cancel()
        if answer and not answer.cancelled():
            answer.set_result(result)

    def close(self) -> None:
        if loop := self._watched_by:
            self._watched_by = None
            loop.remove_reader(self._socket)
        self.connection.close()
        self._settle(None)

    def close_soon(self) -> None:
        """From any thread."""
        if (loop := self._watched_by) and not loop.is_closed():
            loop.call_soon_threadsafe(self.close)
        else:
            self.connection.close()


@lru_cache(maxsize=1024)
def _numbered(statement: bytes) -> tuple[bytes, list[str]]:
    """With `$1` for `%(name)s`, and the names in that order."""
    names = list(dict.fromkeys(_PARAMETER.findall(statement)))
    text = _PARAMETER.sub(lambda found: b"$%d" % (names.index(found[1]) + 1), statement)
    return text, [each.decode() for each in names]
