"""How a query is answered: at which position, for whose eyes, from the cache or page by page."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn, cast

from google.protobuf.message import Message

from projection_worker.content_graph.paging import Page, Stretches
from projection_worker.content_graph.read_cache import ReadCache
from projection_worker.content_graph.reader import ContentReader, Where, arguments_of
from projection_worker.content_graph.snapshot import Snapshot, first_statement
from projection_worker.freshness import Freshness, Wanted
from projection_worker.resources import Resources
from treering._server.access.rights import Access
from treering._server.access.visible_graph import minds_permissions
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.settings import CONTENT_GRAPH
from treering._server.graph.preloaded import Focus
from treering._server.graph.queries.context import Pager
from treering._server.postgres.connections import Connection
from treering._server.postgres.quick import QuickStatements
from treering._server.rpc.server import Call
from treering._wire.nodes import read_point, set_result
from treering._wire.paging import Cursor, from_token
from treering._wire.queries import QUERIES, Query
from treering.model.identifiers import LIVE
from treering.model.queries import Subgraph
from treering.model.values import printable

_SIMPLE_REQUEST_BYTES = 512
_SIMPLE_ANSWER_BYTES = 64 * 1024


class Answers:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._freshness = Freshness(resources)
        self._stretches = Stretches()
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
        cache = self.caches[repository.id]
        asked = _Asked(query, request, repository, access, cursor, cache, self._stretches)
        wanted = Wanted.of(request.scope, cursor)
        response: Message | None = await asked.at_once(wanted, self._resources.reads.quick)
        if response is None:
            response = await self._freshness.read(repository.id, call, wanted, asked.in_a_lane)
        return response


class _NeedsLane(Exception):
    pass


def _needs_lane(*arguments: object) -> NoReturn:
    raise _NeedsLane


# For the event loop, which must not wait.
_NO_CONNECTION = cast(Connection, SimpleNamespace(execute=_needs_lane))


@dataclass
class _Asked:
    query: Query
    request: Any
    repository: RepositoryConfiguration
    access: Access
    cursor: Cursor | None
    cache: ReadCache
    stretches: Stretches

    def __post_init__(self) -> None:
        self._question = self.cache.question(self.request, self.query.name, self.access.sight)
        self._minds_permissions = minds_permissions(self.access, self.repository.model)

    def in_a_lane(self, wanted: Wanted, connection: Connection) -> Any:
        # For an answer that is likely to be known, the position alone is quicker to look up.
        is_asked_again = self.cursor or self._question in self.cache
        focus = None if is_asked_again else _focus(self.query, self.request)
        snapshot = Snapshot(connection, self.repository, wanted, focus)
        return self._answer(snapshot, partial(self._read, snapshot))

    async def at_once(self, wanted: Wanted, quick: QuickStatements) -> Any:
        """On the event loop, if one statement and little work will do. Otherwise None."""
        if wanted.at is not None or (wanted.at_least.position and not wanted.at_least.stamp):
            return None
        if self._question in self.cache:
            with suppress(_NeedsLane):
                return self._answer(await self._snapshot(wanted, quick, None), _needs_lane)
        if _is_simple(self.query, self.request) and not self._minds_permissions:
            with suppress(_NeedsLane):
                snapshot = await self._snapshot(wanted, quick, _focus(self.query, self.request))
                return self._answer(snapshot, partial(self._read, snapshot))
        return None

    async def _snapshot(
        self, wanted: Wanted, quick: QuickStatements, focus: Focus | None
    ) -> Snapshot:
        rows = await quick.rows(*first_statement(self.repository.id, CONTENT_GRAPH, focus))
        if not rows or (focus and sum(len(row[-1] or "") for row in rows) > _SIMPLE_ANSWER_BYTES):
            raise _NeedsLane
        return Snapshot(_NO_CONNECTION, self.repository, wanted, focus, rows=rows)

    def _answer(self, snapshot: Snapshot, read: Callable[[], Any]) -> Any:
        # The check is there to look at the tables.
        if self.query.name == "find_integrity_violations":
            return read()
        # Today's permissions hold for the past too.
        today = self._minds_permissions and snapshot.latest
        state = snapshot.edition, snapshot.bookmark, snapshot.is_past, today
        return self.cache.answer(self._question, state, self.query.response_class, read)

    def _read(self, snapshot: Snapshot) -> Any:
        query, request = self.query, self.request
        arguments, response = arguments_of(query, request), query.response_class()
        content = ContentReader(
            snapshot, self.access, self.repository.model, Where.of(request.scope)
        )
        reader = content.offering(
            query, read_point(request.scope.point), self._page(snapshot, response)
        )
        try:
            result = getattr(reader, query.name)(**arguments)
        finally:
            snapshot.require_still_kept()
        # The pager has taken a list's items.
        if not query.is_paged:
            set_result(response, query.result_field.name, result)
        response.read.position, response.read.stamp = snapshot.bookmark
        response.read.cache_tags.extend(content.dependencies.tags())
        return response

    def _page(self, snapshot: Snapshot, response: Message) -> Pager:
        if not self.query.is_paged:
            return Pager()
        today = self._minds_permissions and snapshot.latest
        circumstances = self.access.sight, snapshot.edition, snapshot.bookmark, today
        field, start = self.query.result_field.name, self.cursor or snapshot.start
        return Page(self.request, response, field, start, self.stretches, circumstances)


def _is_simple(query: Query, request: Any) -> bool:
    """Whether its work is small as long as its nodes are."""
    if query.name == "find_child_nodes":
        filter = request.filter
        if filter.search_term or filter.property_value or filter.ordering:
            return False
    elif query.name != "find_node_by_id":
        return False
    return bool(request.ByteSize() <= _SIMPLE_REQUEST_BYTES)


def _focus(query: Query, request: Any) -> Focus | None:
    if query.interface is not Subgraph or "node_aggregate_id" not in query.signature.parameters:
        return None
    return Focus(
        printable(request.scope.workspace_name or LIVE),
        read_point(request.scope.point),
        printable(request.node_aggregate_id),
        on_children=query.name == "find_child_nodes",
    )
