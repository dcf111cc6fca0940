"""The RPCs of UrlService."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from projection_worker.content_graph.reader import require_few
from projection_worker.content_graph.snapshot import Snapshot
from projection_worker.freshness import Freshness, Wanted
from projection_worker.resources import Resources
from projection_worker.urls.reader import Routings, UrlReader
from projection_worker.urls.router import Router
from treering import limits
from treering._server.config.routing import URLS
from treering._server.postgres.connections import Connection
from treering._server.rpc.server import Call
from treering._wire.convert import to_message
from treering._wire.paging import Cursor, fill_page, from_token
from treering.errors import LimitExceeded
from treering.model.cache_tags import within_limits
from treering.model.identifiers import LIVE
from treering.model.points import Point
from treering.v1 import url_service_pb2 as pb

URL_SERVICE = pb.DESCRIPTOR.services_by_name["UrlService"]

# Fills in the response's result. The cursor says where a list goes on.
_Answer = Callable[[Router, Cursor], Any]


class UrlServicer:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._freshness = Freshness(resources)
        self._routings = Routings(resources.configuration)

    async def resolve_url(self, request: pb.ResolveUrlRequest, call: Call) -> Any:
        def answer(router: Router, _: Cursor) -> Any:
            resolution = router.resolve_url(request.url, request.site)
            return to_message({"resolution": resolution}, pb.ResolveUrlResponse())

        return await self._read(request.scope, call, answer)

    async def find_url(self, request: pb.FindUrlRequest, call: Call) -> Any:
        def answer(router: Router, _: Cursor) -> Any:
            url = router.find_url(request.node_aggregate_id, dict(request.point.coordinates))
            return pb.FindUrlResponse(url=url)

        return await self._read(request.scope, call, answer)

    async def find_urls(self, request: pb.FindUrlsRequest, call: Call) -> Any:
        require_few(ids := request.node_aggregate_ids[:])

        def answer(router: Router, _: Cursor) -> Any:
            response = pb.FindUrlsResponse(
                urls=router.find_urls(ids, dict(request.point.coordinates))
            )
            if response.ByteSize() > limits.PAGE_BYTES:
                raise LimitExceeded("These URLs take over 3 MiB. Ask for fewer at a time.")
            return response

        return await self._read(request.scope, call, answer)

    async def list_urls(self, request: pb.ListUrlsRequest, call: Call) -> Any:
        points = self._resources.repository(request.scope.repository).model.dimensions.points
        if request.HasField("point"):
            points = (Point.of(dict(request.point.coordinates)),)
        numbers = {point: number for number, point in enumerate(points)}

        def answer(router: Router, start: Cursor) -> Any:
            pages = router.pages_of(request.site, points[start.offset :], start.last_id)
            items = ((x, start.past(numbers[x.point], x.node_aggregate_id)) for x in pages)
            return fill_page(request, pb.ListUrlsResponse(), "pages", items)

        return await self._read(request.scope, call, answer, from_token(request))

    async def find_translations(self, request: pb.FindTranslationsRequest, call: Call) -> Any:
        def answer(router: Router, start: Cursor) -> Any:
            items = _by_offset(router.find_translations(request.node_aggregate_id), start)
            return fill_page(request, pb.FindTranslationsResponse(), "pages", items)

        return await self._read(request.scope, call, answer, from_token(request))

    async def find_url_conflicts(self, request: pb.FindUrlConflictsRequest, call: Call) -> Any:
        def answer(router: Router, start: Cursor) -> Any:
            items = _by_offset(router.find_url_conflicts(), start)
            return fill_page(request, pb.FindUrlConflictsResponse(), "conflicts", items)

        return await self._read(request.scope, call, answer, from_token(request))

    async def _read(
        self, scope: pb.UrlScope, call: Call, answer: _Answer, cursor: Cursor | None = None
    ) -> Any:
        repository = self._resources.repository(scope.repository)
        routing, access = self._routings.of(repository), call.identity.access(repository.id)

        def read(wanted: Wanted, connection: Connection) -> Any:
            snapshot = Snapshot(connection, repository, wanted, subscription=URLS)
            workspace_name = scope.workspace_name or LIVE
            router = UrlReader(snapshot, access, routing, workspace_name, scope.include_hidden)
            response = answer(router, cursor or snapshot.start)
            snapshot.require_still_kept()
            tags = within_limits(router.cache_tags)
            return to_message({"read": snapshot.bookmark._asdict() | {"cacheTags": tags}}, response)

        return await self._freshness.read(repository.id, call, Wanted.of(scope, cursor), read)


def _by_offset(items: list[Any], start: Cursor) -> Iterator[tuple[Any, Cursor]]:
    for index in range(start.offset, len(items)):
        yield items[index], start.past(index + 1)
