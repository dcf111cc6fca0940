"""What is stored beside the graph: an index of segments, who left which URL, and imported sites."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec

from projection_worker.schemas import WORKER_SCHEMA
from treering._server.config.url_spelling import encoded
from treering._server.graph.stored import StoredGraph
from treering._server.graph.traversal import chunks
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json, copy_rows
from treering.model.erasure import ErasedNode
from treering.model.points import Point
from treering.model.sites import Site
from treering.model.urls import SEGMENT_PROPERTY, Page, composed, unicode_forms

_SQL = Statements(__package__, "tables.sql")
# Between decoded segments, which may hold slashes.
_BREAK = "\0"


class _Import(NamedTuple):
    position: int
    stream: int
    sites: tuple[Site, ...]


class Departure(NamedTuple):
    page: Page
    # By the id of the page and of each one above it.
    segments: dict[str, str]


class UrlTables:
    def __init__(self, graph: StoredGraph | UnitOfWork) -> None:
        self.read_from(graph)
        # Parents that were seen with many children. Only a hint: the index is right for any.
        self.large_families: set[str] = set()

    def read_from(self, graph: StoredGraph | UnitOfWork) -> None:
        self.graph = graph
        self._imports: list[_Import] | None = None

    @property
    def _stored(self) -> StoredGraph:
        return self.graph.stored if isinstance(self.graph, UnitOfWork) else self.graph

    def _rows(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        cursor = self._stored.connection.execute(_SQL(statement, self.graph.schema), parameters)
        return cursor.fetchall() if cursor.description else []

    def ids_with_segments(self, segments: Collection[str], limit: int) -> dict[str, list[str]]:
        """Candidates of any workspace, time and Unicode form: up to `limit` for a segment."""
        if isinstance(self.graph, UnitOfWork):
            self.graph.write_pending()
        found: dict[str, list[str]] = defaultdict(list)
        for segment, id_ in self._rows(
            "ids_with_segments", segments=as_json(segments), limit=limit
        ):
            found[segment].append(id_)
        return found

    def add_departures(self, departures: Iterable[Departure], position: int) -> None:
        # In chunks, because finding the pages takes the connection too.
        for chunk in chunks(departures, 1_000, 1_000):
            rows = (
                (x.point.key, digest, position, x.node_aggregate_id, x.is_hidden, as_json(segments))
                for x, segments in chunk
                for digest in _stored_digests(x.site, x.path)
            )
            copy_rows(self._stored.connection, _SQL("add_departures", self.graph.schema), rows)

    def copy_departures(self, source: Point, target: Point) -> None:
        self._rows("copy_departures", source=source.key, target=target.key)

    def former_holders(self, site: str, point: Point, path: str) -> list[str]:
        """Those of this very form first, then those that visitors could see, then the latest."""
        digests = [*(_digest(site, each) for each in _forms(path)), _digest_of_any_form(site, path)]
        rows = self._rows(
            "former_holders", point=point.key, digests=digests, position=self._stored.position
        )
        return [id_ for (id_,) in rows]

    def add_imported_sites(self, stream: int, sites: Sequence[Site], position: int) -> None:
        self._rows("add_imported_sites", position=position, stream=stream, sites=as_json(sites))
        self._imports = None

    def imported_sites(self, workspace_name: str) -> tuple[Site, ...]:
        """Those of the root workspace, as far as this one sees it."""
        if self._imports is None:
            self._imports = [
                _Import(position, stream, msgspec.json.decode(sites, type=tuple[Site, ...]))
                for position, stream, sites in self._rows("imported_sites")
            ]
        if self._imports and (workspace := self.graph.workspace(workspace_name)):
            root = workspace.layers(self._stored.position)[-1]
            for each in self._imports:
                if each.stream == root.stream and each.position <= root.position:
                    return each.sites
        return ()


def forget_departures(connection: Connection, schema: str, nodes: Sequence[ErasedNode]) -> None:
    """Those whose URL had an erased segment."""
    by_id = {x.node_aggregate_id: x for x in nodes if SEGMENT_PROPERTY in x.names}
    if not by_id:
        return
    used = connection.execute(_SQL("used_segments", schema), {"ids": list(by_id)})
    erased = [
        {id_: segment}
        for id_, segment in used
        if segment != id_ and by_id[id_].rest_of(SEGMENT_PROPERTY, segment) is None
    ]
    parameters = {"ids": list(by_id), "erased": list(map(as_json, erased))}
    connection.execute(_SQL("forget_departures", schema), parameters)


def served_by_0_1(connection: Connection, repository: str) -> tuple[int, datetime] | None:
    """The last position whose URLs that release served, and when it was replaced."""
    return connection.execute(_SQL("served_by_0_1", WORKER_SCHEMA), [repository]).fetchone()


def _forms(path: str) -> list[str]:
    """As it is, composed and decomposed."""
    forms = (each.split(_BREAK) for each in unicode_forms(_plain(path)))
    return ["/".join(map(encoded, segments)) for segments in forms]


def _plain(path: str) -> str:
    return unquote(path.replace("/", _BREAK))


def _stored_digests(site: str, path: str) -> list[bytes]:
    """A path that is neither composed nor decomposed cannot be guessed from its other forms."""
    is_mixed = len(_forms(path)) == 3
    return [_digest(site, path), *([_digest_of_any_form(site, path)] if is_mixed else [])]


def _digest_of_any_form(site: str, path: str) -> bytes:
    return _digest(site, composed(_plain(path)), "in any form")


def _digest(*parts: str) -> bytes:
    return hashlib.blake2b(as_json(parts).encode(), digest_size=16).digest()
