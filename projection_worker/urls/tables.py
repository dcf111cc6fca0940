"""What the projection stores beside its graph: an index of segments, and who left which URL."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from treering._server.graph.stored import StoredGraph
from treering._server.graph.traversal import chunks
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.postgres.statements import Statements, as_json, copy_rows
from treering.model.points import Point
from treering.model.urls import Page

_SQL = Statements(__package__, "tables.sql")


class UrlTables:
    def __init__(self, graph: StoredGraph | UnitOfWork) -> None:
        self.graph = graph
        # Parents that were seen with many children. Only a hint: the index is right for any.
        self.large_families: set[str] = set()

    @property
    def _stored(self) -> StoredGraph:
        return self.graph.stored if isinstance(self.graph, UnitOfWork) else self.graph

    def _rows(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        cursor = self._stored.connection.execute(_SQL(statement, self.graph.schema), parameters)
        return cursor.fetchall() if cursor.description else []

    def ids_with_segments(self, segments: Collection[str], limit: int) -> dict[str, list[str]]:
        """Candidates from any workspace and time, one for each row, up to `limit` a segment."""
        if isinstance(self.graph, UnitOfWork):
            self.graph.write_pending()
        found: dict[str, list[str]] = defaultdict(list)
        for segment, id_ in self._rows(
            "ids_with_segments", segments=as_json(segments), limit=limit
        ):
            found[segment].append(id_)
        return found

    def add_departures(self, pages: Iterable[Page], position: int) -> None:
        # In chunks, because finding the pages takes the connection too.
        for chunk in chunks(pages, 1_000, 1_000):
            rows = (
                (x.point.key, _digest(x.site, x.path), position, x.node_aggregate_id, x.is_hidden)
                for x in chunk
            )
            copy_rows(self._stored.connection, _SQL("add_departures", self.graph.schema), rows)

    def copy_departures(self, source: Point, target: Point) -> None:
        self._rows("copy_departures", source=source.key, target=target.key)

    def former_holders(self, site: str, point: Point, path: str) -> list[str]:
        """The latest first, but those that visitors could see there before all others."""
        address = {"point": point.key, "digest": _digest(site, path)}
        rows = self._rows("former_holders", position=self._stored.position, **address)
        return [id_ for (id_,) in rows]


def _digest(site: str, path: str) -> bytes:
    return hashlib.blake2b(as_json((site, path)).encode(), digest_size=16).digest()
