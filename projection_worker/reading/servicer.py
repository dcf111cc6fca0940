"""The RPCs of ReadService."""

from __future__ import annotations

import math
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from functools import partial

from google.protobuf.message import DecodeError

from projection_worker.content_graph.read_cache import ReadCache
from projection_worker.content_graph.reader import ContentReader, Where
from projection_worker.content_graph.servicer import QueryServicer
from projection_worker.content_graph.snapshot import Snapshot
from projection_worker.freshness import Freshness, Wanted
from projection_worker.reading.answering import Answering, needs_urls
from projection_worker.reading.memory import Memories
from projection_worker.reading.remembered import RememberedGraph
from projection_worker.resources import Resources
from projection_worker.urls.reader import Routings, UrlReader
from treering import limits
from treering._server.access.rights import Access
from treering._server.access.rules import rule_for
from treering._server.access.visible_graph import minds_permissions
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.routing import URLS, Routing
from treering._server.postgres.connections import Connection
from treering._server.rpc.server import Call
from treering._server.rpc.streams import next_while_admitted, until
from treering._server.telemetry import rpcs
from treering._wire.queries import QUERIES
from treering.errors import InvalidArgumentException, LimitExceeded
from treering.model.identifiers import DISABLED
from treering.v1 import read_service_pb2 as pb

READ_SERVICE = pb.DESCRIPTOR.services_by_name["ReadService"]

_BY_METHOD = {x.rpc.name: (x, rule_for("QueryService", x.rpc.name)) for x in QUERIES.values()}


class ReadServicer:
    def __init__(self, resources: Resources, queries: QueryServicer) -> None:
        self._resources = resources
        self._queries = queries
        self._caches = queries.caches
        self._memories = {name: (Memories(), Memories()) for name in self._caches}
        self._freshness = Freshness(resources)
        self._routings = Routings(resources.configuration)

    async def read(self, request: pb.ReadRequest, call: Call) -> pb.ReadResponse:
        if len(request.queries) > limits.READ_QUERIES:
            raise LimitExceeded(f"One `Read` may have {limits.READ_QUERIES} queries at most.")
        repository = self._resources.repository(request.scope.repository)
        routing = self._routings.of(repository) if needs_urls(request) else None
        access = call.identity.access(repository.id)
        cache, memories = self._caches[repository.id], self._memories[repository.id]
        read = _Read(request, repository, routing, access, cache, memories)
        return await self._freshness.read(
            repository.id, call, Wanted.of(request.scope), read.attempt
        )

    async def query_each(
        self, requests: AsyncIterator[pb.QueryEachRequest], call: Call
    ) -> AsyncIterator[pb.QueryEachResponse]:
        # It would put all of the queries into the trace of the first.
        if rpcs.traceparent_of(call.context):
            return
        async with aclosing(until(self._resources.stopping, requests)) as coming:
            while asked := await next_while_admitted(coming):
                yield pb.QueryEachResponse(response=await self._answer(asked, call))

    async def _answer(self, asked: pb.QueryEachRequest, call: Call) -> bytes:
        try:
            query, require_right = _BY_METHOD[asked.method]
            request = query.request_class.FromString(asked.request)
        except (KeyError, DecodeError):
            raise InvalidArgumentException(
                "`method` must name an RPC of QueryService, and `request` must hold its request."
            ) from None
        with rpcs.observed(f"QueryService/{asked.method}", call.context, rpcs.GRPC, is_timed=True):
            require_right(call.identity, request)
            response = await getattr(self._queries, query.name)(request, call)
        return bytes(response.SerializeToString())


class _Read:
    def __init__(
        self,
        request: pb.ReadRequest,
        repository: RepositoryConfiguration,
        routing: Routing | None,
        access: Access,
        cache: ReadCache,
        memories: Sequence[Memories],
    ) -> None:
        """`memories` are those of the content and of the URLs."""
        self._request = request
        self._repository = repository
        self._routing = routing
        self._access = access
        self._cache = cache
        self._memories = memories
        # How far the content was when the call came.
        self._floor = math.inf

    def attempt(self, wanted: Wanted, connection: Connection) -> pb.ReadResponse:
        snapshots = [content := Snapshot(connection, self._repository, wanted)]
        is_provisional = False
        if self._routing:
            snapshots.append(urls := Snapshot(connection, self._repository, wanted, None, URLS))
            is_provisional = urls.position > content.position
            self._align(content, urls)
        # Today's permissions hold for the past too.
        today = minds_permissions(self._access, self._repository.model)
        state = (
            is_provisional,
            *((x.edition, x.bookmark, x.is_past, today and x.latest) for x in snapshots),
        )
        question = self._cache.question(self._request, "read", self._access.sight)
        answer = partial(self._answer, snapshots, is_provisional)
        return self._cache.answer(question, state, pb.ReadResponse, answer)

    def _align(self, content: Snapshot, urls: Snapshot) -> None:
        """The two advance independently. The URLs are waited for, because the caller may have
        heard a flush of the content. The content is not, since users' hooks can hold it up."""
        self._floor = min(self._floor, content.position)
        if urls.position < self._floor:
            urls.refuse(urls.position, int(self._floor))
        behind, ahead = sorted((content, urls), key=lambda each: each.position)
        ahead.go_back_to(behind.bookmark)

    def _answer(self, snapshots: list[Snapshot], is_provisional: bool) -> pb.ReadResponse:
        request, where = self._request, Where.of(self._request.scope)
        for snapshot, memories in zip(snapshots, self._memories, strict=False):
            if memory := memories.at(snapshot, where.workspace_name):
                snapshot.graph = RememberedGraph(snapshot.graph, memory)
        content = ContentReader(snapshots[0], self._access, self._repository.model, where)
        # A URL's flush may be out already. This tag is flushed when the content catches up.
        content.dependencies.lists_workspaces = is_provisional
        urls = None
        if routing := self._routing:
            with_hidden = DISABLED not in where.excluded_tags
            urls = UrlReader(snapshots[1], self._access, routing, where.workspace_name, with_hidden)
        try:
            response = Answering(request, content, urls).response()
        finally:
            for each in snapshots:
                each.require_still_kept()
        if urls:
            content.dependencies.other_tags.update(urls.cache_tags)
        response.read.position, response.read.stamp = snapshots[0].bookmark
        response.read.cache_tags.extend(content.dependencies.tags())
        return response
