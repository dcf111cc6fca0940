"""Tells other replicas that this process lives, and frees the locks of those that do not.

PostgreSQL's timeouts do not end a client that is frozen in the middle of a COPY. So a process that
waits for a lock ends the holder's connection once the holder's heartbeat has stopped.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import psycopg
import structlog

from treering.background import Periodic
from treering.postgres.connections import Connection, Database, OwnConnection
from treering.postgres.schemas import migrate
from treering.postgres.statements import Statements, as_json

SILENCE = timedelta(seconds=5)

_SQL = Statements(__package__, "heartbeat.sql")
_log = structlog.get_logger()


class Heartbeat:
    def __init__(
        self, database: Database, schema: str, report: Callable[[], dict[str, Any]] = dict
    ) -> None:
        self.is_connected = True
        self._connection = OwnConnection(database)
        self._schema = schema
        self._report = report
        self._identity = {"id": database.process_id, "silence": SILENCE}
        self._thread = Periodic("heartbeat", 1, self.beat)

    def start(self) -> None:
        migrate(self._connection.get(), self._schema, "treering.postgres")
        self.beat()
        self._thread.start()

    def stop(self) -> None:
        self._thread.stop()
        with suppress(psycopg.Error):
            self._connection.get().execute(_SQL("leave", self._schema), self._identity)
        self._connection.close()

    def beat(self) -> None:
        try:
            connection = self._connection.get()
            report = {"report": as_json(self._report())}
            connection.execute(_SQL("beat", self._schema), self._identity | report)
            ended = connection.execute(_SQL("end_silent_holders", self._schema), self._identity)
        except psycopg.OperationalError:
            self.is_connected = False
            raise
        self.is_connected = True
        for process, _ in ended:
            _log.warning("ended the connection of a silent process", process=process)


def living_processes(connection: Connection, schema: str) -> dict[str, dict[str, Any]]:
    """Their reports, by process id."""
    return dict(connection.execute(_SQL("reports", schema), {"silence": SILENCE}).fetchall())
