"""Readings from the database, which may be slow, frozen or gone when they are wanted most."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable

import psycopg
import structlog

from treering._server.postgres.connections import Connection, Database
from treering._server.telemetry.metrics import Lookup, Sample

DATABASE_UP = Lookup("treering_database_up", "1 if this scrape could read the database in time.")

_PATIENCE_SECONDS = 3.0
_FRESH_SECONDS = 1.0
_log = structlog.get_logger()


class DatabaseSource:
    """Scrapes share one lookup at a time, and one a second at most, however many there are."""

    def __init__(self, database: Database, read: Callable[[Connection], Iterable[Sample]]) -> None:
        self._database = database
        self._read = read
        self._lock = threading.Lock()
        self._lookup: threading.Thread | None = None
        self._began = 0.0
        self._samples: list[Sample] | None = None

    def __call__(self) -> list[Sample]:
        with self._lock:
            if self._lookup is None or not (self._lookup.is_alive() or self._is_fresh):
                self._began, self._samples = time.monotonic(), None
                self._lookup = threading.Thread(target=self._look_up, name="scrape", daemon=True)
                self._lookup.start()
            self._lookup.join(max(0, self._began + _PATIENCE_SECONDS - time.monotonic()))
            samples = self._samples
        # No old values: a gap in a graph is more honest than a flat line.
        return [DATABASE_UP.of(samples is not None), *(samples or ())]

    @property
    def _is_fresh(self) -> bool:
        return time.monotonic() - self._began < _FRESH_SECONDS

    def _look_up(self) -> None:
        try:
            with self._database.borrow() as connection, connection.transaction():
                connection.execute("SET LOCAL statement_timeout = '2s'")
                samples = list(self._read(connection))
            self._samples = samples
        except psycopg.Error as error:
            _log.warning("cannot read metrics from the database", error=str(error))
