"""Gives up connections whose other end has gone silent, and ends what they left on the server.

TCP's timeouts notice a host that is gone, but not a proxy or a frozen server whose kernel still
answers. So once a connection has waited for long, a new one asks the server what its session is
doing. If that is nothing, or there is no such session, the answer will never come.
"""

from __future__ import annotations

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg
import structlog

from treering._server.postgres.statements import Statements, text_array
from treering._server.runtime.tasks import SupervisedTask

_SQL = Statements(__package__, "watchdog.sql")
_LOOK_SECONDS = 1
PATIENCE_SECONDS = 8

_log = structlog.get_logger()


class WatchedConnection(psycopg.Connection[tuple[Any, ...]]):
    # Its `application_name`: the process's id, and a number.
    name = ""
    # When it began to wait for the server's answer, while it does.
    waiting_since: float | None = None

    def wait(self, *arguments: Any, **options: Any) -> Any:
        """Every exchange with the server comes through here."""
        self.waiting_since = time.monotonic()
        try:
            return super().wait(*arguments, **options)
        finally:
            self.waiting_since = None

    def cut(self) -> None:
        """From any thread. Its present or next use fails, as if the server had hung up."""
        with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(self.fileno())) as own:
            own.shutdown(socket.SHUT_RDWR)


class Watchdog:
    def __init__(self, connect: Callable[[], WatchedConnection]) -> None:
        self._connect = connect
        self._watched: set[WatchedConnection] = set()
        self._given_up: set[WatchedConnection] = set()
        self._lock = threading.Lock()
        self._thread = SupervisedTask("watchdog", _LOOK_SECONDS, self._look)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._thread.stop(patience=0)

    def watch(self, connection: WatchedConnection) -> None:
        with self._lock:
            self._watched.add(connection)

    def give_up(self, connection: WatchedConnection) -> None:
        """An idle session ends as it is cut. One that is busy would not notice, and is ended."""
        connection.cut()
        with self._lock:
            self._watched.discard(connection)
            self._given_up.add(connection)

    def _look(self) -> None:
        with self._lock:
            self._watched -= {each for each in self._watched if each.closed and not each.broken}
            watched = list(self._watched)
            lost = [*self._given_up, *(each for each in watched if each.broken)]
        due = time.monotonic() - PATIENCE_SECONDS
        waits = {x: since for x in watched if (since := x.waiting_since) and since < due}
        if not (lost or waits):
            return
        with self._fresh_connection() as fresh:
            # Their sessions may hold locks, and others spare them while this process beats.
            fresh.execute(_SQL("end_sessions"), [text_array([each.name for each in lost])])
            with self._lock:
                self._watched.difference_update(lost)
                self._given_up.difference_update(lost)
            # Twice, since an answer may have been on its way.
            if waits := _unanswered(fresh, waits):
                self._thread.stopping.wait(_LOOK_SECONDS)
                waits = _unanswered(fresh, waits)
        if waits:
            _log.warning("the database has gone silent; connecting anew")
            # The others came the same way, and would each keep their next user waiting as long.
            for each in watched:
                each.cut()

    @contextmanager
    def _fresh_connection(self) -> Iterator[WatchedConnection]:
        with closing(self._connect()) as fresh:
            # Nobody watches this one.
            (timer := threading.Timer(PATIENCE_SECONDS, fresh.cut)).start()
            try:
                yield fresh
            finally:
                timer.cancel()


def _unanswered(
    fresh: WatchedConnection, waits: dict[WatchedConnection, float]
) -> dict[WatchedConnection, float]:
    names = text_array([each.name for each in waits])
    working = {name for (name,) in fresh.execute(_SQL("working_sessions"), [names])}
    return {
        each: since
        for each, since in waits.items()
        if each.waiting_since == since and each.name not in working
    }
