"""The documents of one workspace, read outside the repository's lock."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from command_service.flows.documents.nodes import index_patterns, matches, to_content
from command_service.log.event_log import schema_of
from treering._server.access.visible_graph import Sight
from treering._server.graph.records import LATEST, Aggregate
from treering._server.graph.source import View, require_workspace
from treering._server.graph.stored import StoredGraph, layer_parameters
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json
from treering.flows import Content, Query, document_id
from treering.limits import MIB
from treering.model.content_model import ContentModel
from treering.model.values import storable

Borrow = Callable[[], AbstractContextManager[Connection]]

_SQL = Statements(__package__, "documents.sql")
_SCAN_STEP = 200
# Documents are handled together until their JSON has this size. They take many times that.
BATCH_BYTES = MIB

# Of properties. A candidate contains at least one.
_Patterns = Sequence[Mapping[str, Any]]


class _Snapshot(NamedTuple):
    connection: Connection
    view: View
    layers: dict[str, str]


def read_documents(view: View, ids: Iterable[str]) -> dict[str, Content]:
    """By URI, in the order of the ids."""
    found = map(to_content, view.aggregates(list(ids)).values())
    return {each.uri: each for each in found if each}


class StoredDocuments:
    def __init__(
        self,
        borrow: Borrow,
        model: ContentModel,
        workspace_name: str,
        roles: frozenset[str] | None,
        schema: str = "",
    ) -> None:
        """Only those that one of the roles may read; with None, all."""
        self._roles = roles
        self.workspace_name = workspace_name
        self._borrow = borrow
        self._node_types = model.node_types
        self._schema = schema or schema_of(model.repository)
        self._candidates = _SQL("candidates", self._schema)

    @contextmanager
    def _snapshot(self) -> Iterator[_Snapshot]:
        with self._borrow() as connection, connection.transaction():
            connection.execute(_SQL("one_snapshot"))
            graph = StoredGraph(connection, self._schema, LATEST)
            workspace = require_workspace(graph, self.workspace_name)
            parameters = layer_parameters(workspace.layers(LATEST))
            view = graph.view(workspace)
            if self._roles is not None:
                view = Sight(self._roles, graph, LATEST).narrow(view, workspace)
            yield _Snapshot(connection, view, parameters)

    def get_all(self, uris: Iterable[str]) -> dict[str, Content]:
        return self.with_ids([document_id(each) for each in uris])

    def with_ids(self, ids: Sequence[str]) -> dict[str, Content]:
        if not ids:
            return {}
        with self._snapshot() as snapshot:
            return read_documents(snapshot.view, ids)

    def nodes_with(self, patterns: Sequence[Mapping[str, Any]]) -> list[list[Aggregate]]:
        """For each pattern of properties, the candidates, oldest first."""
        return self._candidates_of([[each] for each in patterns])

    def _candidates_of(self, patterns: Sequence[_Patterns]) -> list[list[Aggregate]]:
        found: list[list[Aggregate]] = [[] for _ in patterns]
        if patterns:
            with self._snapshot() as (connection, view, layers):
                rows = connection.execute(self._candidates, _asking(layers, patterns)).fetchall()
                aggregates = view.aggregates({id_ for _, id_, _ in rows}) if rows else {}
            for index, id_, _ in rows:
                if id_ in aggregates:
                    found[index].append(aggregates[id_])
        return found

    def find_each(self, queries: Sequence[Query]) -> list[list[Content]]:
        found = self._candidates_of([index_patterns(each, self._node_types) for each in queries])
        return [
            [each for each in map(to_content, candidates) if each and matches(each, query)]
            for query, candidates in zip(queries, found, strict=True)
        ]

    def candidate_ids(self, query: Query) -> list[str]:
        patterns = index_patterns(query, self._node_types)
        with self._snapshot() as (connection, _, layers):
            rows = connection.execute(self._candidates, _asking(layers, [patterns]))
            return [id_ for _, id_, _ in rows]

    def scan(self, query: Query) -> Iterator[list[Content]]:
        """All matches, oldest first, in bounded memory. Holds a connection until it ends."""
        patterns = index_patterns(query, self._node_types)
        with self._snapshot() as (connection, view, layers), connection.cursor("scan") as cursor:
            cursor.itersize = _SCAN_STEP
            cursor.execute(self._candidates, _asking(layers, [patterns]))
            for ids in _in_steps(cursor):
                documents = read_documents(view, ids).values()
                yield [each for each in documents if matches(each, query)]


def _in_steps(candidates: Iterable[tuple[Any, ...]]) -> Iterator[list[str]]:
    ids, total = [], 0
    for _, id_, size in candidates:
        ids.append(id_)
        if (total := total + size) >= BATCH_BYTES or len(ids) == _SCAN_STEP:
            yield ids
            ids, total = [], 0
    if ids:
        yield ids


def _asking(layers: dict[str, str], patterns: Sequence[_Patterns]) -> dict[str, str]:
    return layers | {"patterns": as_json(storable(patterns))}
