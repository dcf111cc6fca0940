"""One purger's place in the flush feed."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from psycopg import Cursor

from projection_worker.publishing.flush_feed import FlushFeed
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements
from treering.model.queue import PurgerSummary
from treering.model.values import printable

_SQL = Statements(__package__, "progress.sql")
_LEASE = timedelta(seconds=8)


class PurgerState(NamedTuple):
    purged: int
    repeated: int
    repeat_until: int
    seconds_until_repeat: float
    # Because of a failure, a stop, or another process that holds the purger.
    seconds_blocked: float
    failures: int
    error: str
    failing_since: datetime | None
    stopped_at: datetime | None


class Progress:
    def __init__(
        self, connection: Connection, repository: str, name: str, process: str = ""
    ) -> None:
        self.feed = FlushFeed(connection, repository)
        self._connection = connection
        self._scope = {"repository": repository, "name": name, "process": process}

    def _run(self, statement: str, **parameters: Any) -> Cursor[tuple[Any, ...]]:
        return self._connection.execute(_SQL(statement), self._scope | parameters)

    def set_up(self) -> None:
        """A new purger begins with the next flush."""
        self._run("set_up", sequence=self.feed.last_sequence())

    def read(self) -> PurgerState:
        return PurgerState(*self._run("read").fetchall()[0])

    def summary(self) -> PurgerSummary:
        state, last = self.read(), self.feed.last_sequence()
        return PurgerSummary(
            name=self._scope["name"],
            waiting=last - state.purged,
            unrepeated=last - state.repeated,
            error=state.error,
            failing_since=state.failing_since,
            stopped_at=state.stopped_at,
        )

    def hold(self) -> bool:
        return self._run("hold", lease=_LEASE).rowcount > 0

    def let_go(self) -> None:
        self._run("let_go")

    def advance(self, sequence: int, is_repeat: bool, repeat_after: timedelta) -> None:
        self._run("repeated" if is_repeat else "purged", sequence=sequence, delay=repeat_after)

    def fail(self, error: str, seconds: float, stops: bool) -> None:
        delay = timedelta(seconds=seconds)
        self._run("failed", error=printable(error[:1_000]), delay=delay, stops=stops)

    def resume(self) -> bool:
        """False if it was not stopped."""
        return self._run("resume").rowcount > 0
