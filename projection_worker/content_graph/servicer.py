"""The RPCs of QueryService. Each is the method of the same name in the read interface."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import msgspec

from projection_worker.content_graph.moments import Moments
from projection_worker.runtime import Runtime
from projection_worker.subscriptions.copies import Copies
from projection_worker.subscriptions.servicer import not_reached
from treering import limits
from treering.config.settings import CONTENT_GRAPH
from treering.errors import InvalidArgumentException, LimitExceeded, SubscriptionIsParked
from treering.graph.queries.graph import LocalGraph
from treering.graph.queries.reading import Pager, Reading
from treering.graph.stored import StoredGraph
from treering.model.cache_tags import Dependencies, TagKind
from treering.model.content_model import ContentModel
from treering.model.identifiers import LIVE
from treering.model.queries import HIDDEN_TAGS, ContentGraph, Subgraph
from treering.model.values import parse
from treering.postgres.connections import Connection
from treering.rpc.convert import to_message, to_plain
from treering.rpc.paging import Cursor, from_token, page_size, to_token
from treering.rpc.queries import QUERIES, Query
from treering.rpc.server import Call

T = TypeVar("T")


class QueryServicer:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        for name, query in QUERIES.items():
            setattr(self, name, partial(self._answer, query))

    async def _answer(self, query: Query, request: Any, call: Call) -> Any:
        model = self._runtime.repository(request.scope.repository).model
        read = partial(_read, query, request, model)
        return await self._runtime.once_caught_up(model.repository, call, read)


def _read(query: Query, request: Any, model: ContentModel, connection: Connection) -> Any:
    plain = to_plain(request)
    scope = plain.pop("scope", {})
    given = {key: value for key, value in plain.items() if key not in ("pageSize", "pageToken")}
    if len(given.get("nodeAggregateIds", ())) > limits.PAGE_ITEMS:
        raise LimitExceeded(f"One call may ask for {limits.PAGE_ITEMS:,} ids at most.")
    arguments = msgspec.structs.asdict(parse(given, query.arguments))
    cursor = from_token(request) if query.is_paged else None
    past = cursor.position if cursor else scope.get("atPosition", scope.get("atTime"))

    moments = Moments(connection, model.repository)
    position = _position(connection, moments, model.repository, request.scope.min_position, past)
    response, dependencies = query.response_class(), Dependencies(model.repository)
    page = (
        _Page(query, request, response, cursor or Cursor(position)) if query.is_paged else Pager()
    )
    graph = LocalGraph(
        Reading(StoredGraph(connection, moments.schema, position), model, page, dependencies)
    )
    workspace_name = request.scope.workspace_name or LIVE
    reader: object = graph
    if query.interface is Subgraph:
        excluded = scope["visibility"]["excludedTags"] if "visibility" in scope else HIDDEN_TAGS
        reader = graph.subgraph(scope.get("point", {}), workspace_name, excluded)
    elif query.interface is ContentGraph:
        reader = graph.content_graph(workspace_name)
    if reader is not graph:
        dependencies.add(workspace_name, TagKind.WORKSPACE)
    try:
        result = getattr(reader, query.name)(**arguments)
    finally:
        if past is not None:
            # Fails if compaction has overtaken the read.
            moments.at(position)
    read = {"position": position, "cacheTags": dependencies.tags()}
    return to_message({"read": read, query.result_field.json_name: result}, response)


def _position(
    connection: Connection, moments: Moments, repository: str, at_least: int, past: Any
) -> int:
    if isinstance(past, int):
        if past < 0:
            raise InvalidArgumentException("A position cannot be negative.")
        at_least = max(at_least, past)
    if (latest := moments.latest()) < at_least:
        copy = Copies(connection, repository, CONTENT_GRAPH).find(is_serving=True)
        if copy and copy.is_parked:
            raise SubscriptionIsParked(f"Position {at_least} cannot be read yet: {copy.error}")
        raise not_reached(CONTENT_GRAPH, latest, at_least)
    return latest if past in (None, latest) else moments.at(past)


class _Page(Pager):
    """Moves items straight into the response, and stops reading when that is full."""

    def __init__(self, query: Query, request: Any, response: Any, cursor: Cursor) -> None:
        self.last_id = cursor.last_id
        self._field = query.result_field
        self._request = request
        self._response = response
        self._cursor = cursor
        self._size = page_size(request)

    def take(self, items: Iterable[T], resumed: bool = False) -> list[T]:
        taken, cursor = getattr(self._response, self._field.name), self._cursor
        room, last_id = limits.PAGE_BYTES, None
        for item in items if resumed else islice(items, cursor.offset, None):
            if len(taken) < self._size:
                to_message({self._field.json_name: [item]}, self._response)
                room -= len(taken[-1]) if isinstance(item, str) else taken[-1].ByteSize()
                if room >= 0 or len(taken) == 1:
                    last_id = getattr(getattr(item, "node", item), "id", None)
                    continue
                del taken[-1]
            following = Cursor(cursor.position, cursor.offset + len(taken), last_id)
            self._response.next_page_token = to_token(following, self._request)
            break
        return []
