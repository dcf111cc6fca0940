"""Tells other replicas that this process lives, and frees the locks of those that do not.

PostgreSQL's timeouts do not end a client that is frozen in the middle of a COPY. So a process that
waits for a lock ends the holder's connection once the holder's heartbeat has stopped.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import psycopg
import structlog

from treering._server.outages import OUTAGES
from treering._server.postgres.connections import Connection, Database, OwnConnection
from treering._server.postgres.statements import Statements, as_json
from treering._server.postgres.upgrades import FORMAT, take_over
from treering._server.runtime.tasks import SupervisedTask

BEAT_SECONDS = 1
SILENCE = timedelta(seconds=5)

_SQL = Statements(__package__, "heartbeat.sql")
_log = structlog.get_logger()


class Heartbeat:
    def __init__(
        self, database: Database, schema: str, report: Callable[[], dict[str, Any]] = dict
    ) -> None:
        self._answered_at: float | None = None
        # Meanwhile, older processes may be reading the reports.
        self._is_taking_over = False
        self._database = database
        self._connection = OwnConnection(database)
        self._schema = schema
        self._report = report
        self._identity = {"id": database.process_id, "silence": SILENCE}
        self._thread = SupervisedTask("heartbeat", BEAT_SECONDS, self.beat)

    @property
    def is_connected(self) -> bool:
        """A beat need not fail: a pooler whose server is away just lets it wait."""
        last = self._answered_at
        return last is not None and time.monotonic() - last < SILENCE.total_seconds()

    def start(self) -> None:
        self._connection.get()
        # First, because the migrations' lock may be that of a frozen process too.
        self._is_taking_over = True
        self._thread.start()
        take_over(self._database, self._schema, SILENCE)
        self._is_taking_over = False
        self.beat()

    def stop(self) -> None:
        self._thread.stop()
        with suppress(psycopg.Error):
            self._connection.get().execute(_SQL("leave", self._schema), self._identity)
        self._connection.close()

    def beat(self) -> None:
        try:
            connection = self._connection.get()
            if not self._is_taking_over:
                report = {"report": as_json(self._report() | {"format": FORMAT})}
                connection.execute(_SQL("beat", self._schema), self._identity | report)
            ended = connection.execute(_SQL("end_silent_holders", self._schema), self._identity)
        except OUTAGES:
            self._answered_at = None
            raise
        self._answered_at = time.monotonic()
        for process, _ in ended:
            _log.warning("ended the connection of a silent process", process=process)


def living_processes(connection: Connection, schema: str) -> dict[str, dict[str, Any]]:
    """Their reports, by process id."""
    return dict(connection.execute(_SQL("reports", schema), {"silence": SILENCE}).fetchall())
