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
_GOOD = ([ExecStatus.COMMAND_OK], [ExecStatus.TUPLES_OK])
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
        session.connection.close()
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
            if each.is_busy:
                # The loop closes it when it hears of this.
                each.connection.cut()
            else:
                each.connection.close()


class _Session:
    def __init__(self, connection: Connection, drains: int) -> None:
        self.connection = connection
        self.drains = drains
        self._names: dict[bytes, bytes] = {}
        self._loader = Transformer(connection)
        self._has_caller = False

    @property
    def is_busy(self) -> bool:
        """Also after its caller has left, until the server has answered."""
        return self._has_caller or self.connection.waiting_since is not None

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
            self.connection.close()
            return None
        finally:
            self._has_caller = False
        self._loader.set_pgresult(result)
        rows = self._loader.load_rows(0, result.ntuples, tuple)
        self._loader.set_pgresult(None)
        return rows

    def _result(self) -> asyncio.Future[PGresult | None]:
        connection, pgconn = self.connection, self.connection.pgconn
        loop, socket, results = asyncio.get_running_loop(), pgconn.socket, list[PGresult]()
        done: asyncio.Future[PGresult | None] = loop.create_future()
        if pgconn.flush():
            raise psycopg.OperationalError("The server takes no more input.")

        def on_readable() -> None:
            try:
                pgconn.consume_input()
                while not (is_busy := pgconn.is_busy()) and (result := pgconn.get_result()):
                    results.append(result)
                if is_busy:
                    return
                is_good = [each.status for each in results] in _GOOD
            except psycopg.Error:
                is_good = False
            loop.remove_reader(socket)
            connection.waiting_since = None
            if not is_good:
                connection.close()
            if not done.cancelled():
                done.set_result(results[0] if is_good else None)

        # The watchdog looks at this.
        connection.waiting_since = time.monotonic()
        loop.add_reader(socket, on_readable)
        return done


@lru_cache(maxsize=1024)
def _numbered(statement: bytes) -> tuple[bytes, list[str]]:
    """With `$1` for `%(name)s`, and the names in that order."""
    names = list(dict.fromkeys(_PARAMETER.findall(statement)))
    text = _PARAMETER.sub(lambda found: b"$%d" % (names.index(found[1]) + 1), statement)
    return text, [each.decode() for each in names]
