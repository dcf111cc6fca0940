"""The read interface over gRPC."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import Any

from treering import limits
from treering._wire.convert import to_message
from treering._wire.queries import QUERIES, Query
from treering.client.lines import QueryLines
from treering.client.peer import Peer
from treering.client.queries import RemoteContentGraph, RemoteSubgraph
from treering.client.questions import answers_in, request_for
from treering.client.seen import Seen
from treering.client.urls import RemoteUrls
from treering.client.waiting import FirstAlone
from treering.model.arguments import coordinates, separate
from treering.model.bookmarks import Bookmark
from treering.model.cache_tags import within_limits
from treering.model.identifiers import LIVE
from treering.model.nodes import DimensionDescription, NodeTypeDescription, Workspace
from treering.model.points import Point
from treering.model.queries import ContentGraph, Subgraph
from treering.model.reading import Answers, Question
from treering.v1.query_service_pb2 import ReadInfo, Scope
from treering.v1.query_service_pb2_grpc import QueryServiceStub
from treering.v1.read_service_pb2_grpc import ReadServiceStub
from treering.v1.url_service_pb2_grpc import UrlServiceStub


class RemoteGraph:
    """Each read shows the newest state, and at least what this client has written."""

    def __init__(
        self, peer: Peer, repository: str, seen: Seen, like: RemoteGraph | None = None
    ) -> None:
        """It shares the stubs and lines of `like`, which take a while to make."""
        self.peer = peer
        self.repository = repository
        self.seen = seen
        self.stub: QueryServiceStub = like.stub if like else QueryServiceStub(peer.channel)
        self._read_stub: ReadServiceStub = (
            like._read_stub if like else ReadServiceStub(peer.channel)
        )
        self._lines: QueryLines = (
            like._lines if like else QueryLines(self.stub, self._read_stub, peer.waiting)
        )

    def subgraph(
        self,
        point: Mapping[str, str],
        workspace_name: str = LIVE,
        excluded_tags: Collection[str] | None = None,
    ) -> Subgraph:
        """By default, nodes that are disabled or removed are hidden."""
        return RemoteSubgraph(partial(self.ask, _scope(point, workspace_name, excluded_tags)))

    def read(
        self,
        *questions: Question[Any],
        url: str = "",
        site: str = "",
        point: Mapping[str, str] | None = None,
        workspace_name: str = LIVE,
        excluded_tags: Collection[str] | None = None,
    ) -> Answers:
        """Answers the questions in one call, at one position.

        `url` and `site` are as in `resolve_url`, and give the point. The rest is as in `subgraph`.
        """
        request = request_for(separate(questions, "questions"), url, site)
        scope = _scope(point or {}, workspace_name, excluded_tags)
        return answers_in(next(self.pages(self._read_stub.Read, request, scope)), questions)

    def content_graph(self, workspace_name: str = LIVE) -> ContentGraph:
        return RemoteContentGraph(
            partial(self.ask, to_message({"workspaceName": workspace_name}, Scope()))
        )

    def find_workspaces(self) -> list[Workspace]:
        return list(self.ask(Scope(), QUERIES["find_workspaces"]))

    def list_node_types(self) -> list[NodeTypeDescription]:
        return list(self.ask(Scope(), QUERIES["list_node_types"]))

    def list_dimensions(self) -> list[DimensionDescription]:
        return list(self.ask(Scope(), QUERIES["list_dimensions"]))

    def list_points(self) -> list[Point]:
        return list(self.ask(Scope(), QUERIES["list_points"]))

    def ask(self, scope: Scope, query: Query, /, *arguments: Any, **named: Any) -> Any:
        """Reads all pages."""
        query.write(request := query.request_class(), *arguments, **named)
        items = []
        for response in self.pages(partial(self._lines.ask, query), request, scope):
            result = query.result_in(response)
            if not query.is_paged:
                return result
            items += result
        return items

    def pages(self, method: Callable[..., Any], request: Any, scope: Scope) -> Iterator[Any]:
        """The responses to any request that has a `Scope`, at this reader's position."""
        yield (response := self._first_page(method, request, scope))
        while token := getattr(response, "next_page_token", ""):
            request.page_token = token
            yield (response := self._page(method, request))

    def _first_page(self, method: Callable[..., Any], request: Any, scope: Scope) -> Any:
        request.scope.MergeFrom(scope)
        to_message({"repository": self.repository} | self._when(), request.scope)
        return self._page(method, request)

    def _page(self, method: Callable[..., Any], request: Any) -> Any:
        response = self.seen.read(partial(self.peer.call, method), request)
        self._note(response.read)
        return response

    def _when(self) -> dict[str, Any]:
        return {}

    def _note(self, read: ReadInfo) -> None:
        pass


def _scope(
    point: Mapping[str, str], workspace_name: str, excluded_tags: Collection[str] | None
) -> Scope:
    visibility = None if excluded_tags is None else {"excludedTags": sorted(excluded_tags)}
    given = {"workspaceName": workspace_name, "point": coordinates(point), "visibility": visibility}
    return to_message(given, Scope())


class Reads(RemoteGraph):
    """Reads that show one position and share one set of cache tags, as those for one page."""

    def __init__(self, graph: RemoteGraph, at: int | datetime | None) -> None:
        super().__init__(graph.peer, graph.repository, graph.seen, graph)
        # Known after the first read.
        self.position: int | None = None
        self.stamp = 0
        self._at = at
        self._tags: set[str] = set()
        self._other_tags: set[str] = set()
        self._urls: RemoteUrls | None = None
        self._first_alone = FirstAlone(graph.peer.waiting)

    @property
    def urls(self) -> RemoteUrls:
        """URL queries at the same position, whose tags join these."""
        if self._urls is None:
            stub = UrlServiceStub(self.peer.channel)
            self._urls = RemoteUrls(self.peer, stub, self.repository, self.seen)._beside(
                self._fixed
            )
        return self._urls

    def _fixed(self) -> Bookmark:
        if self.position is None:
            self.list_points()
        return Bookmark(self.position or 0, self.stamp)

    def add_tags(self, *tags: str) -> None:
        """Tags of your own, to flush by hand or from a hook."""
        self._other_tags.update(separate(tags, "tags"))

    @property
    def cache_tags(self) -> list[str]:
        """If any of the results changes after `position`, one of these is flushed."""
        tags = self._tags.union(self._other_tags, self._urls.cache_tags if self._urls else ())
        # Yours stay, even if they look like built-in ones.
        return sorted({*within_limits(tags), *self._other_tags})

    def _first_page(self, method: Callable[..., Any], request: Any, scope: Scope) -> Any:
        # Of reads that begin together, one decides on the position.
        return self._first_alone.run(partial(super()._first_page, method, request, scope))

    def _when(self) -> dict[str, Any]:
        at = self._at if self.position is None else self.position
        return {"atTime" if isinstance(at, datetime) else "atPosition": at, "atStamp": self.stamp}

    def _note(self, read: ReadInfo) -> None:
        self.position, self.stamp = read.position, read.stamp
        self._tags.update(read.cache_tags)
        if len(self._tags) > 4 * limits.CACHE_TAGS:
            self._tags = set(within_limits(self._tags))
