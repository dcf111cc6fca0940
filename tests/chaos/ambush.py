"""Holds a service at a commit, so that a fault strikes in the moment that it hurts most.

By chance alone, hardly one fault in a hundred would.
"""

import threading
from contextlib import contextmanager, suppress
from enum import Enum

import psycopg

from tests.chaos.proxy import Link

_PATIENCE_SECONDS = 15
# PostgreSQL's BackendKeyData message, up to the process id.
_BACKEND_KEY = b"K\0\0\0\x0c"
_WRITTEN_TABLES = """
    SELECT relname FROM pg_locks JOIN pg_class ON oid = relation
    WHERE pid = %s AND mode = 'RowExclusiveLock'
"""


class Commit(Enum):
    """Each is known by a table that it writes. The first that fits counts."""

    JOB = "job_marks"
    SCHEDULE = "scheduled_requests"
    REQUEST = "events"
    BATCH = "witnessed"
    LEASE = "queue_items"

    @property
    def is_a_workers(self):
        return self in (Commit.BATCH, Commit.LEASE)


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
    def __init__(self):
        self.sprung = 0
        self._set = None

    @contextmanager
    def holding(self, commit, is_after):
        """Yields the held replica's name, or None if none made such a commit in time."""
        ambush = self._set = Ambush(commit, is_after)
        try:
            self.sprung += ambush.has_sprung.wait(_PATIENCE_SECONDS)
            self._set = None
            yield ambush.victim
        finally:
            ambush.is_over.set()

    def for_commit_of(self, postgres, backend):
        if (ambush := self._set) is None:
            return None
        with suppress(psycopg.OperationalError), postgres.connect() as connection:
            tables = {name for (name,) in connection.execute(_WRITTEN_TABLES, [backend])}
            commit = next((each for each in Commit if each.value in tables), None)
            if commit is ambush.commit and ambush.is_taken.acquire(blocking=False):
                return ambush
        return None


class DatabaseLink(Link):
    def __init__(self, ambushes, postgres, replica, *arguments):
        super().__init__(*arguments)
        self._ambushes = ambushes
        self._postgres = postgres
        self._replica = replica
        self._backend = None
        self._awaits_answer = None

    def on_request(self, chunk):
        if b"COMMIT\0" not in chunk:
            return
        if ambush := self._ambushes.for_commit_of(self._postgres, self._backend):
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
