"""The read interface over gRPC."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import partial
from typing import Any, cast

import msgspec

from treering import limits
from treering.client.peer import Peer, Seen
from treering.client.urls import RemoteUrls
from treering.model.cache_tags import within_limits
from treering.model.identifiers import LIVE
from treering.model.nodes import DimensionDescription, NodeTypeDescription, Workspace
from treering.model.points import Point
from treering.model.queries import ContentGraph, Subgraph
from treering.model.values import parse
from treering.rpc.convert import to_message, to_plain
from treering.rpc.queries import QUERIES, Query
from treering.v1.query_service_pb2_grpc import QueryServiceStub
from treering.v1.url_service_pb2_grpc import UrlServiceStub


class RemoteGraph:
    """Each read shows the newest state, and at least what this client has written."""

    def __init__(self, peer: Peer, stub: QueryServiceStub, repository: str, seen: Seen) -> None:
        self._peer = peer
        self._stub = stub
        self._repository = repository
        self._seen = seen

    def subgraph(
        self,
        point: Mapping[str, str],
        workspace_name: str = LIVE,
        excluded_tags: Collection[str] | None = None,
    ) -> Subgraph:
        """By default, nodes that are disabled or removed are hidden."""
        visibility = None if excluded_tags is None else {"excludedTags": sorted(excluded_tags)}
        scope = {"workspaceName": workspace_name, "point": dict(point), "visibility": visibility}
        return cast(Subgraph, _Queries(Subgraph, partial(self.ask, scope)))

    def content_graph(self, workspace_name: str = LIVE) -> ContentGraph:
        scope = {"workspaceName": workspace_name}
        return cast(ContentGraph, _Queries(ContentGraph, partial(self.ask, scope)))

    def find_workspaces(self) -> list[Workspace]:
        return list(self.ask({}, QUERIES["find_workspaces"]))

    def list_node_types(self) -> list[NodeTypeDescription]:
        return list(self.ask({}, QUERIES["list_node_types"]))

    def list_dimensions(self) -> list[DimensionDescription]:
        return list(self.ask({}, QUERIES["list_dimensions"]))

    def list_points(self) -> list[Point]:
        return list(self.ask({}, QUERIES["list_points"]))

    def ask(self, scope: dict[str, Any], query: Query, /, *arguments: Any, **named: Any) -> Any:
        """Reads all pages."""
        fields = msgspec.to_builtins(query.arguments(*arguments, **named))
        scope = scope | {"repository": self._repository} | self._when()
        request = to_message(fields | {"scope": scope}, query.request_class())
        method, key = getattr(self._stub, query.rpc.name), query.result_field.json_name
        items: list[Any] = []
        while True:
            response = self._peer.call(method, request)
            self._note(response.read.position, response.read.cache_tags)
            result = parse(to_plain(response).get(key), query.result_type)
            if not query.is_paged:
                return result
            items += result
            if not response.next_page_token:
                return items
            request.page_token = response.next_page_token

    def _when(self) -> dict[str, Any]:
        return {"minPosition": self._seen.position}

    def _note(self, position: int, cache_tags: Collection[str]) -> None:
        pass


class Reads(RemoteGraph):
    """Reads that show one position and share one set of cache tags, as those for one page."""

    def __init__(self, graph: RemoteGraph, at: int | datetime | None) -> None:
        super().__init__(graph._peer, graph._stub, graph._repository, graph._seen)
        # Known after the first read.
        self.position: int | None = None
        self._at = at
        self._tags: set[str] = set()
        self._other_tags: set[str] = set()
        self._urls: RemoteUrls | None = None

    @property
    def urls(self) -> RemoteUrls:
        """URL queries at the same position, whose tags join these."""
        if self._urls is None:
            if self.position is None:
                self.list_points()
            stub = UrlServiceStub(self._peer.channel)
            self._urls = RemoteUrls(self._peer, stub, self._repository, self._seen).reads(
                self.position
            )
        return self._urls

    def add_tags(self, *tags: str) -> None:
        """Tags of your own, to flush by hand or from a hook."""
        self._other_tags.update(tags)

    @property
    def cache_tags(self) -> list[str]:
        """If any of the results changes after `position`, one of these is flushed."""
        others = self._other_tags.union(self._urls.cache_tags if self._urls else ())
        # The tags of content give way, because coarser ones can always stand for them.
        return sorted({*within_limits(self._tags | others), *others})

    def _when(self) -> dict[str, Any]:
        at = self._at if self.position is None else self.position
        return super()._when() | {"atTime" if isinstance(at, datetime) else "atPosition": at}

    def _note(self, position: int, cache_tags: Collection[str]) -> None:
        self.position = position
        self._tags.update(cache_tags)
        if len(self._tags) > 4 * limits.CACHE_TAGS:
            self._tags = set(within_limits(self._tags))


class _Queries:
    """Offers the methods of one interface, each as its RPC."""

    def __init__(self, interface: type, ask: Callable[..., Any]) -> None:
        self._interface = interface
        self._ask = ask

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in QUERIES or QUERIES[name].interface is not self._interface:
            raise AttributeError(f"{self._interface.__name__} has no query {name!r}.")
        return partial(self._ask, QUERIES[name])
