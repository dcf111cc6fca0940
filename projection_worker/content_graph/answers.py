"""How a query is answered: at which position, for whose eyes, from the cache or page by page."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from google.protobuf.message import Message

from projection_worker.content_graph.read_cache import ReadCache
from projection_worker.content_graph.reader import ContentReader, Where, arguments_of
from projection_worker.content_graph.snapshot import Snapshot
from projection_worker.freshness import Freshness, Wanted
from projection_worker.resources import Resources
from treering._server.access.rights import Access
from treering._server.access.visible_graph import minds_permissions
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.graph.preloaded import Focus
from treering._server.graph.queries.context import Pager
from treering._server.postgres.connections import Connection
from treering._server.rpc.server import Call
from treering._wire.nodes import add_item, read_point, set_result
from treering._wire.paging import Cursor, fill_page, from_token, page_size
from treering._wire.queries import QUERIES, Query
from treering.model.content_model import ContentModel
from treering.model.identifiers import LIVE
from treering.model.queries import Subgraph
from treering.model.values import printable

T = TypeVar("T")


class Answers:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._freshness = Freshness(resources)
        self.caches = {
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
        cache = self.caches[repository.id]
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
    arguments, response = arguments_of(query, request), query.response_class()
    content = ContentReader(snapshot, access, model, Where.of(request.scope))
    start = cursor or snapshot.start
    page = _Page(request, response, query.result_field.name, start) if query.is_paged else Pager()
    reader = content.offering(query, read_point(request.scope.point), page)
    try:
        result = getattr(reader, query.name)(**arguments)
    finally:
        snapshot.require_still_kept()
    if query.is_paged:
        for item in result:
            add_item(response, query.result_field.name, item)
    else:
        set_result(response, query.result_field.name, result)
    response.read.position, response.read.stamp = snapshot.bookmark
    response.read.cache_tags.extend(content.dependencies.tags())
    return response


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
        read_point(request.scope.point),
        printable(request.node_aggregate_id),
        on_children=query.name == "find_child_nodes",
    )
