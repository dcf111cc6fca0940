"""The state that a read asks for."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any, NoReturn

from projection_worker.content_graph.positions import ReadablePositions
from projection_worker.freshness import Wanted, lost, not_reached
from projection_worker.schemas import serving_schema
from projection_worker.subscriptions.copies import ProjectionCopies, ProjectionCopy
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.settings import CONTENT_GRAPH
from treering._server.graph.preloaded import Focus, PreloadedGraph
from treering._server.graph.stored import READS, StoredGraph
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements
from treering._wire.paging import Cursor
from treering.errors import PositionNoLongerKept, SubscriptionIsParked
from treering.model.bookmarks import Bookmark
from treering.model.identifiers import LIVE

_SQL = Statements(__package__, "snapshot.sql")


class Snapshot:
    """The same `edition` and `bookmark` always give the same answers, on every replica."""

    def __init__(
        self,
        connection: Connection,
        configuration: RepositoryConfiguration,
        wanted: Wanted,
        focus: Focus | None = None,
        subscription: str = CONTENT_GRAPH,
        rows: list[tuple[Any, ...]] | None = None,
    ) -> None:
        """Raises `PositionNotReached` if the state lies ahead. `rows` are `first_statement`'s."""
        repository, self._window = configuration.id, configuration.history_window
        self._subscription = subscription
        self._positions = ReadablePositions(connection, repository, subscription)
        self._connection, self._repository = connection, repository
        self._is_pinned = wanted.at is not None

        schema = self._positions.schema
        rows = rows or self._first_rows(focus)
        if focus and not rows:
            rows, focus = self._first_rows(None), None
        copy_id, erased_at, is_in_step, last_stamp, stamp, stored, *_ = rows[0]
        self.edition: tuple[int, int] = copy_id, erased_at
        self.latest = Bookmark(stored, stamp)
        if not is_in_step:
            self._mind_the_copy(wanted)
        reached = Bookmark(self.latest.position, last_stamp or stamp)
        for each in wanted.bookmarks:
            if not reached.has_reached(each):
                self.refuse(self.latest.position, each.position)
        self.bookmark = self._find(wanted)
        self.position = self.bookmark.position
        self.graph = (
            PreloadedGraph(connection, schema, focus, [row[5:] for row in rows])
            if focus and self.position == stored
            else StoredGraph(connection, schema, self.position)
        )

    def _first_rows(self, focus: Focus | None) -> list[tuple[Any, ...]]:
        statement = first_statement(self._repository, self._subscription, focus)
        return self._connection.execute(*statement).fetchall()

    @property
    def start(self) -> Cursor:
        """Of a list's first page."""
        return Cursor(self.position, stamp=self.bookmark.stamp)

    @property
    def is_past(self) -> bool:
        return self.position < self.latest.position

    def go_back_to(self, bookmark: Bookmark) -> None:
        """To where another subscription is. One of the two may still have a lost history."""
        if bookmark == self.bookmark:
            return
        if not self._positions.agree_with(bookmark):
            self.refuse(self.position, bookmark.position)
        self.bookmark, self.position, self._is_pinned = bookmark, bookmark.position, True
        self.graph = StoredGraph(self.graph.connection, self.graph.schema, self.position)

    def serving_copy(self) -> ProjectionCopy | None:
        copies = ProjectionCopies(self._connection, self._repository, self._subscription)
        return copies.find(is_serving=True)

    def require_still_kept(self) -> None:
        """Call it after reading: it fails if compaction has overtaken the read."""
        if self._is_pinned:
            self._positions.at(self.position, self._window)

    def _mind_the_copy(self, wanted: Wanted) -> None:
        if (copy := self.serving_copy()) is None:
            raise not_reached(self._subscription, 0, 1)
        # Until its first fill is done, most pages would have no URL.
        if copy.is_booting and self._subscription != CONTENT_GRAPH:
            self.refuse(copy.position, max(copy.boot_until or 0, copy.position + 1))
        # One replica may have been given another log. A write from this copy's own is still here.
        is_own = wanted.at_least.stamp and self._positions.agree_with(wanted.at_least)
        if not (copy.has_reached(wanted.at_least) or (is_own and copy.fork_position is None)):
            self.refuse(copy.position, wanted.at_least.position)
        if copy.fork_position is not None:
            # Until the rebuild is done, the past stands in for it.
            with suppress(PositionNoLongerKept):
                self.latest = self._positions.bookmark_at(copy.fork_position, self._window)

    def _find(self, wanted: Wanted) -> Bookmark:
        if wanted.at is None or wanted.at == self.latest:
            return self.latest
        if not isinstance(wanted.at, Bookmark):
            return min(self._positions.bookmark_at(wanted.at, self._window), self.latest)
        position, stamp = wanted.at
        if stamp and not self._positions.agree_with(wanted.at):
            raise lost(position)
        is_latest = position == self.latest.position
        return self.latest if is_latest else self._positions.bookmark_at(position, self._window)

    def refuse(self, position: int, wanted: int) -> NoReturn:
        if (copy := self.serving_copy()) and copy.is_parked:
            raise SubscriptionIsParked(f"Position {wanted} cannot be read yet: {copy.error}")
        raise not_reached(self._subscription, position, wanted)


def first_statement(
    repository: str, subscription: str, focus: Focus | None
) -> tuple[bytes, dict[str, Any]]:
    """With its parameters. For a snapshot of the newest state, it is usually the only one."""
    schema = serving_schema(repository, subscription)
    names = {"repository": repository, "subscription": subscription}
    if focus and focus.workspace_name == LIVE:
        return _SQL(f"root_{focus.statement}", schema), names | focus.parameters()
    if focus:
        return _with_surroundings(schema, focus.statement), names | focus.parameters()
    return _SQL("newest", schema), names


@lru_cache(maxsize=1024)
def _with_surroundings(schema: str, statement: str) -> bytes:
    return b"WITH preloaded AS (%s) %s" % (
        READS(statement, schema),
        _SQL("newest_with_surroundings", schema),
    )
