"""The positions that can be read: the ends of requests, as far back as history is kept."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import psycopg

from projection_worker.content_graph.draft_edits import drop_ended
from projection_worker.schemas import serving_schema
from projection_worker.subscriptions.copies import ProjectionCopies
from treering._server.config.settings import CONTENT_GRAPH
from treering._server.graph.compaction import compact
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements
from treering._server.postgres.writes import Table
from treering.errors import PositionNoLongerKept
from treering.model.bookmarks import Bookmark

# The table keeps the name under which it was released.
POSITIONS = Table("moments", position="bigint", recorded_at="timestamptz")

_SQL = Statements(__package__, "positions.sql")


class ReadablePositions:
    def __init__(
        self, connection: Connection, repository: str, subscription: str = CONTENT_GRAPH
    ) -> None:
        self.schema = serving_schema(repository, subscription)
        self._connection = connection
        self._names = (repository, subscription)

    def _position(self, statement: str, *parameters: Any) -> int | None:
        row = self._connection.execute(_SQL(statement, self.schema), parameters).fetchone()
        return row[0] if row else None

    def _bookmark(self, statement: str, *parameters: Any) -> Bookmark | None:
        row = self._connection.execute(_SQL(statement, self.schema), parameters).fetchone()
        return Bookmark(*row) if row else None

    def latest(self) -> int:
        return self._position("latest") or 0

    def at(self, when: int | datetime, window: timedelta) -> int:
        return self.bookmark_at(when, window).position

    def bookmark_at(self, when: int | datetime, window: timedelta) -> Bookmark:
        """The last request's end that is not after a position or time.

        The window holds even where compaction is behind, as in a copy that was just rebuilt.
        """
        found = self._bookmark("at_position" if isinstance(when, int) else "at_time", when)
        oldest = self._position("oldest", window)
        if found is None or found.position < (oldest or 0):
            raise PositionNoLongerKept(
                f"That lies before the history window. The oldest position kept is {oldest}.",
                oldest_position=oldest,
            )
        return found

    def agree_with(self, bookmark: Bookmark) -> bool:
        """False if they have its position, but from another history."""
        end = self._bookmark("end_of_request", bookmark.position, bookmark.position)
        return end is None or end.stamp == bookmark.stamp

    def compact(self, window: timedelta) -> Iterator[None]:
        """In small steps. Positions go before their rows, so a read that finds its position
        still there when it is done has missed nothing."""
        copy = ProjectionCopies(self._connection, *self._names).find(is_serving=True)
        if copy and (horizon := self._position("window_start", window)):
            # A rebuilt copy may take its place meanwhile, and another replica drop it.
            with suppress(psycopg.errors.UndefinedTable):
                while self._connection.execute(
                    _SQL("drop_before", copy.schema), [horizon]
                ).rowcount:
                    yield
                yield from compact(self._connection, copy.schema, horizon)
                if self._names[1] == CONTENT_GRAPH:
                    yield from drop_ended(self._connection, copy.schema, horizon)
