"""The RPCs of UrlService."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from projection_worker.content_graph.moments import Moments
from projection_worker.runtime import Runtime, not_reached
from projection_worker.subscriptions.copies import Copies
from projection_worker.urls.router import Router
from projection_worker.urls.tables import UrlTables
from treering.access.visible_graph import visible_graph
from treering.config.routing import URLS, Routing
from treering.errors import InvalidArgumentException, SubscriptionIsParked, SubscriptionNotFound
from treering.graph.stored import StoredGraph
from treering.model.identifiers import LIVE, REMOVED
from treering.model.points import Point
from treering.model.url_tags import UrlTags, url_tags_within_limits
from treering.postgres.connections import Connection
from treering.rpc.convert import to_message
from treering.rpc.paging import Cursor, fill_page, from_token
from treering.rpc.server import Call
from treering.v1 import url_service_pb2 as pb

URL_SERVICE = pb.DESCRIPTOR.services_by_name["UrlService"]

# Fills in the response's result. The cursor says where a list goes on.
_Answer = Callable[[Router, Cursor], Any]


class UrlServicer:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._routings = {
            each.id: Routing(each.projections[URLS].component.settings.options, each.model)
            for each in runtime.configuration.repositories.values()
            if URLS in each.projections
        }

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

    async def list_urls(self, request: pb.ListUrlsRequest, call: Call) -> Any:
        points = self._runtime.repository(request.scope.repository).model.dimensions.points
        if request.HasField("point"):
            points = (Point.of(dict(request.point.coordinates)),)
        numbers = {point: number for number, point in enumerate(points)}

        def answer(router: Router, start: Cursor) -> Any:
            pages = router.pages_of(request.site, points[start.offset :], start.last_id)
            items = (
                (x, Cursor(start.position, numbers[x.point], x.node_aggregate_id)) for x in pages
            )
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
        repository = self._runtime.repository(scope.repository)
        model, window = repository.model, repository.history_window
        if (routing := self._routings.get(model.repository)) is None:
            raise SubscriptionNotFound(
                f"The repository {model.repository!r} has no URLs. Either the projection `urls` "
                f"is disabled, or the `documentType` {model.document_type} is not declared."
            )
        past = scope.at_position if scope.HasField("at_position") else None
        past = cursor.position if cursor else past
        if past is not None and past < 0:
            raise InvalidArgumentException("A position cannot be negative.")

        def read(connection: Connection) -> Any:
            moments = Moments(connection, model.repository, URLS)
            latest = _reached(connection, model.repository, max(scope.min_position, past or 0))
            position = latest if past is None else moments.at(past, window)
            tags: set[str] = set()
            workspace_name = scope.workspace_name or LIVE

            def on_hidden() -> None:
                # A rival may have the hidden page's URL, which no other tag would tell of.
                tags.add(UrlTags(model.repository, workspace_name).conflicts)

            graph = StoredGraph(connection, moments.schema, position)
            access = call.identity.access(model.repository)
            tables = UrlTables(visible_graph(graph, access, model, REMOVED, on_hidden))
            router = Router(tables, routing, workspace_name, scope.include_hidden, tags.add)
            response = answer(router, cursor or Cursor(position))
            if past is not None:
                # Fails if compaction has overtaken the read.
                moments.at(position, window)
            read_info = {"position": position, "cacheTags": url_tags_within_limits(tags)}
            return to_message({"read": read_info}, response)

        return await self._runtime.once_caught_up(model.repository, call, read)


def _reached(connection: Connection, repository: str, at_least: int) -> int:
    """The first fill is waited for as well: until it is done, most pages would be not found."""
    copy = Copies(connection, repository, URLS).find(is_serving=True)
    if copy is None:
        raise not_reached(URLS, 0, at_least)
    if copy.position >= at_least and not copy.is_booting:
        return copy.position
    if copy.is_parked:
        raise SubscriptionIsParked(f"URLs cannot be read past {copy.position} yet: {copy.error}")
    raise not_reached(URLS, copy.position, max(at_least, copy.boot_until or 1))


def _by_offset(items: list[Any], start: Cursor) -> Iterator[tuple[Any, Cursor]]:
    for index in range(start.offset, len(items)):
        yield items[index], Cursor(start.position, index + 1)
