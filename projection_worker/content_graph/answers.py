"""How a query is answered: at which position, for whose eyes, from the cache or page by page."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import msgspec
from google.protobuf.message import Message

from projection_worker.content_graph.draft_edits import read_edits
from projection_worker.content_graph.read_cache import ReadCache
from projection_worker.content_graph.snapshot import Snapshot
from projection_worker.freshness import Freshness, Wanted
from projection_worker.resources import Resources
from treering import limits
from treering._server.access.rights import Access
from treering._server.access.visible_graph import Reader, minds_permissions, visible_graph
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.graph.preloaded import Focus
from treering._server.graph.queries.context import Pager, QueryContext
from treering._server.graph.queries.graph import LocalGraph
from treering._server.postgres.connections import Connection
from treering._server.rpc.server import Call
from treering._wire.convert import to_message, to_plain
from treering._wire.paging import Cursor, fill_page, from_token, page_size
from treering._wire.queries import QUERIES, Query
from treering.errors import LimitExceeded
from treering.model.cache_tags import Dependencies, TagKind, past_tag, permissions_tag
from treering.model.content_model import ContentModel
from treering.model.identifiers import LIVE
from treering.model.points import Point
from treering.model.queries import HIDDEN_TAGS, ContentGraph, Subgraph
from treering.model.values import parse, printable

T = TypeVar("T")

# No node can be given this tag.
_FORBIDDEN = "Forbidden!"


class Answers:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._freshness = Freshness(resources)
        self._caches = {
            name: ReadCache(each.read_cache_bytes)
            for name, each in resources.configuration.repositories.items()
        }

    async def to(self, method: Callable[..., object], request: Any, call: Call) -> Message:
        """The response to a request for this method of the read interface."""
        query = QUERIES[method.__name__]
        repository = self._resources.repository(request.scope.repository)
        access = call.identity.access(repository.id)
        cursor = from_token(request) if query.is_paged else None
        read = partial(self._recall_or_read, query, request, repository, access, cursor)
        wanted = Wanted.of(request.scope, cursor)
        response: Message = await self._freshness.read(repository.id, call, wanted, read)
        return response

    def _recall_or_read(
        self,
        query: Query,
        request: Any,
        repository: RepositoryConfiguration,
        access: Access,
        cursor: Cursor | None,
        wanted: Wanted,
        connection: Connection,
    ) -> Any:
        cache = self._caches[repository.id]
        question = cache.question(request, query.name, access.sight)
        # For an answer that is likely to be known, the position alone is quicker to look up.
        focus = None if cursor or question in cache else _focus(query, request)
        snapshot = Snapshot(connection, repository, wanted, focus)
        read = partial(_read, query, request, repository.model, access, snapshot, cursor)
        # The check is there to look at the tables.
        if query.name == "find_integrity_violations":
            return read()
        # Today's permissions hold for the past too.
        today = minds_permissions(access, repository.model) and snapshot.latest
        state = snapshot.edition, snapshot.bookmark, snapshot.is_past, today
        return cache.answer(question, state, query.response_class, read)


def _read(
    query: Query,
    request: Any,
    model: ContentModel,
    access: Access,
    snapshot: Snapshot,
    cursor: Cursor | None,
) -> Any:
    plain = to_plain(request)
    scope = plain.pop("scope", {})
    given = {key: value for key, value in plain.items() if key not in ("pageSize", "pageToken")}
    if len(given.get("nodeAggregateIds", ())) > limits.PAGE_ITEMS:
        raise LimitExceeded(f"One call may ask for {limits.PAGE_ITEMS:,} ids at most.")
    arguments = msgspec.structs.asdict(parse(given, query.arguments))

    response, dependencies = query.response_class(), Dependencies(model.repository)
    if snapshot.is_past:
        dependencies.other_tags.add(past_tag(model.repository))
    start = cursor or snapshot.start
    page = _Page(request, response, query.result_field.name, start) if query.is_paged else Pager()
    hiding_tag = _FORBIDDEN if query.interface is Subgraph else None
    on_permissions = partial(dependencies.other_tags.add, permissions_tag(model.repository))
    source = visible_graph(
        snapshot.graph, access, model, snapshot.latest.position, Reader(hiding_tag, on_permissions)
    )
    edits_in = partial(read_edits, snapshot.graph)
    graph = LocalGraph(QueryContext(source, model, page, dependencies, edits_in))
    workspace_name = request.scope.workspace_name or LIVE
    reader: object = graph
    if query.interface is Subgraph:
        excluded = scope["visibility"]["excludedTags"] if "visibility" in scope else HIDDEN_TAGS
        excluded = [*excluded, _FORBIDDEN] if minds_permissions(access, model) else excluded
        reader = graph.subgraph(scope.get("point", {}), workspace_name, excluded)
    elif query.interface is ContentGraph:
        reader = graph.content_graph(workspace_name)
    if reader is not graph:
        dependencies.add(workspace_name, TagKind.WORKSPACE)
    try:
        result = getattr(reader, query.name)(**arguments)
    finally:
        snapshot.require_still_kept()
    read = snapshot.bookmark._asdict() | {"cacheTags": dependencies.tags()}
    return to_message({"read": read, query.result_field.json_name: result}, response)


@dataclass
class _Page(Pager):
    """Moves items straight into the response."""

    request: Any
    response: Any
    field: str
    start: Cursor

    def __post_init__(self) -> None:
        self.last_id = self.start.last_id
        # Refuses a bad size now, since a query that finds nothing never calls `take`.
        page_size(self.request)

    def take(self, items: Iterable[T], resumed: bool = False) -> list[T]:
        offset = self.start.offset
        numbered = enumerate(items if resumed else islice(items, offset, None), offset + 1)
        with_cursors = ((x, self.start.past(count, _node_id(x))) for count, x in numbered)
        fill_page(self.request, self.response, self.field, with_cursors)
        return []


def _node_id(item: object) -> str | None:
    return getattr(getattr(item, "node", item), "id", None)


def _focus(query: Query, request: Any) -> Focus | None:
    if query.interface is not Subgraph or "node_aggregate_id" not in query.signature.parameters:
        return None
    return Focus(
        printable(request.scope.workspace_name or LIVE),
        Point.of(dict(request.scope.point.coordinates)),
        printable(request.node_aggregate_id),
        on_children=query.name == "find_child_nodes",
    )
