"""Holds a service at a commit, so that a fault strikes in the moment that it hurts most.

By chance alone, hardly one fault in a hundred would.
"""

import threading
from contextlib import contextmanager, suppress
from enum import Enum

import psycopg

from command_service.log.event_log import schema_of
from projection_worker.schemas import WORKER_SCHEMA, serving_schema
from tests.chaos.proxy import Link

_PATIENCE_SECONDS = 15
# PostgreSQL's BackendKeyData message, up to the process id.
_BACKEND_KEY = b"K\0\0\0\x0c"
_WRITTEN_TABLES = """
    SELECT relation::regclass::text FROM pg_locks WHERE pid = %s AND mode = 'RowExclusiveLock'
"""


class Commit(Enum):
    """Each is known by a table that it writes. The first that fits counts."""

    REQUEST = f"{schema_of('default')}.events"
    BATCH = f"{serving_schema('default', 'contentGraph')}.moments"
    LEASE = f"{WORKER_SCHEMA}.queue_items"


class Ambush:
    """For one commit: before PostgreSQL hears of it, or before the service hears the answer."""

    def __init__(self, commit, is_after):
        self.commit = commit
        self.is_after = is_after
        self.victim = None
        self.is_taken = threading.Lock()
        self.has_sprung = threading.Event()
        self.is_over = threading.Event()

    def hold(self, victim):
        self.victim = victim
        self.has_sprung.set()
        self.is_over.wait()


class Ambushes:
    def __init__(self, connect):
        self._connect = connect
        self._set = None

    @contextmanager
    def holding(self, commit, is_after):
        """Yields the held replica's name, or None if none made such a commit in time."""
        ambush = self._set = Ambush(commit, is_after)
        try:
            ambush.has_sprung.wait(_PATIENCE_SECONDS)
            self._set = None
            yield ambush.victim
        finally:
            ambush.is_over.set()

    def for_commit_of(self, backend):
        if (ambush := self._set) is None:
            return None
        with suppress(psycopg.OperationalError), self._connect() as connection:
            tables = {name for (name,) in connection.execute(_WRITTEN_TABLES, [backend])}
            commit = next((each for each in Commit if each.value in tables), None)
            if commit is ambush.commit and ambush.is_taken.acquire(blocking=False):
                return ambush
        return None


class DatabaseLink(Link):
    def __init__(self, ambushes, replica, *arguments):
        super().__init__(*arguments)
        self._ambushes = ambushes
        self._replica = replica
        self._backend = None
        self._awaits_answer = None

    def on_request(self, chunk):
        if b"COMMIT\0" in chunk and (ambush := self._ambushes.for_commit_of(self._backend)):
            if ambush.is_after:
                self._awaits_answer = ambush
            else:
                ambush.hold(self._replica)

    def on_answer(self, chunk):
        if self._backend is None and _BACKEND_KEY in chunk:
            self._backend = int.from_bytes(chunk.partition(_BACKEND_KEY)[2][:4])
        if ambush := self._awaits_answer:
            self._awaits_answer = None
            ambush.hold(self._replica)
        super().on_answer(chunk)
