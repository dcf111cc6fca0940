"""Runs queries of content on one snapshot, as one caller sees it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import msgspec

from projection_worker.content_graph.draft_edits import read_edits
from projection_worker.content_graph.snapshot import Snapshot
from treering import limits
from treering._server.access.rights import Access
from treering._server.access.visible_graph import Reader, minds_permissions, visible_graph
from treering._server.graph.queries.context import Pager, QueryContext
from treering._server.graph.queries.graph import LocalGraph
from treering._server.graph.queries.spelling import PROPERTY, Spelling
from treering._server.graph.source import require_workspace
from treering._server.graph.stored import StoredGraph
from treering._wire.convert import to_plain
from treering._wire.queries import Query
from treering.errors import LimitExceeded
from treering.model.cache_tags import Dependencies, past_tag, permissions_tag
from treering.model.content_model import ContentModel
from treering.model.identifiers import LIVE
from treering.model.queries import HIDDEN_TAGS, ContentGraph, Subgraph
from treering.model.values import parse

# No node can be given this tag.
_FORBIDDEN = "Forbidden!"


class Where(NamedTuple):
    workspace_name: str
    excluded_tags: Collection[str]

    @classmethod
    def of(cls, scope: Any) -> Where:
        is_given = scope.HasField("visibility")
        excluded = frozenset(scope.visibility.excluded_tags) if is_given else HIDDEN_TAGS
        return cls(scope.workspace_name or LIVE, excluded)


class ContentReader:
    def __init__(
        self, snapshot: Snapshot, access: Access, model: ContentModel, where: Where
    ) -> None:
        self.dependencies = Dependencies(model.repository)
        if snapshot.is_past:
            self.dependencies.other_tags.add(past_tag(model.repository))
        self._snapshot = snapshot
        self._access = access
        self._model = model
        self.has_dimensions = bool(model.dimensions.values)
        self.workspace_name, self._excluded_tags = where
        if minds_permissions(access, model):
            self._excluded_tags = {*where.excluded_tags, _FORBIDDEN}
        self._for_walks = self._source(_FORBIDDEN)

    def offering(
        self,
        query: Query,
        point: Mapping[str, str],
        pager: Pager,
        properties: frozenset[str] | None = None,
    ) -> Any:
        """What has the query as a method."""
        if query.interface is Subgraph:
            return self.subgraph(point, pager, properties)
        graph = LocalGraph(self._context(self._source(None), pager))
        if query.interface is not ContentGraph:
            return graph
        self.dependencies.workspace(self.workspace_name)
        return graph.content_graph(self.workspace_name)

    def subgraph(
        self,
        point: Mapping[str, str],
        pager: Pager | None = None,
        properties: frozenset[str] | None = None,
    ) -> Subgraph:
        """`properties` are the only ones that the caller keeps."""
        self.dependencies.workspace(self.workspace_name)
        graph = LocalGraph(self._context(self._for_walks, pager or Pager(), properties))
        return graph.subgraph(point, self.workspace_name, self._excluded_tags)

    def check_spelling(self, properties: Iterable[str]) -> None:
        source = self._for_walks
        view = source.view(require_workspace(source, self.workspace_name))
        spelling = Spelling(self._context(source, Pager()), self.workspace_name, view)
        spelling.check_fields(PROPERTY, properties)

    def _context(
        self, source: StoredGraph, pager: Pager, properties: frozenset[str] | None = None
    ) -> QueryContext:
        edits_in = partial(read_edits, self._snapshot.graph)
        return QueryContext(
            source, self._model, pager, self.dependencies, edits_in, properties, is_listed=True
        )

    def _source(self, hiding_tag: str | None) -> StoredGraph:
        snapshot, model = self._snapshot, self._model
        note = partial(self.dependencies.other_tags.add, permissions_tag(model.repository))
        return visible_graph(
            snapshot.graph, self._access, model, snapshot.latest.position, Reader(hiding_tag, note)
        )


def arguments_of(query: Query, request: Any) -> dict[str, Any]:
    # Most reads do no more than name a node.
    if (names := tuple(query.signature.parameters)) == ("node_aggregate_id",) or (
        names == ("node_aggregate_id", "filter") and not request.filter.ByteSize()
    ):
        return {"node_aggregate_id": request.node_aggregate_id}
    given = to_plain(request)
    for key in ("scope", "pageSize", "pageToken"):
        given.pop(key, None)
    require_few(given.get("nodeAggregateIds", ()))
    return msgspec.structs.asdict(parse(given, query.arguments))


def require_few(ids: Collection[str]) -> None:
    if len(ids) > limits.PAGE_ITEMS:
        raise LimitExceeded(f"One call may ask for {limits.PAGE_ITEMS:,} ids at most.")
