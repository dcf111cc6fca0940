"""Answers the queries of one `Read`, each from where it starts."""

from __future__ import annotations

from typing import Any, NamedTuple
from urllib.parse import urlsplit

from projection_worker.content_graph.reader import ContentReader, arguments_of
from projection_worker.reading.results import Result, Room
from projection_worker.urls.reader import UrlReader
from treering._wire.convert import to_message
from treering._wire.nodes import read_point
from treering._wire.queries import READ_QUERIES, Query
from treering.errors import InvalidArgumentException, TreeringError
from treering.model.points import Point
from treering.model.queries import Subgraph
from treering.model.reading import HOME, PAGE
from treering.model.urls import Outcome, Page, Resolution, Urls
from treering.v1 import read_service_pb2 as pb

_NOT_FOR_A_QUERY = frozenset({"scope", "page_size", "page_token"})


class _Address(NamedTuple):
    """What a URL stands for."""

    resolution: Resolution
    # Tells the site and the point. For a URL that is not found, it is a home page.
    landmark: Page | None


def needs_urls(request: pb.ReadRequest) -> bool:
    return bool(request.url) or any(
        each.url or each.with_urls or each.with_links or _query_of(name, each).interface is Urls
        for name, each in request.queries.items()
    )


def _query_of(name: str, asked: pb.ReadQuery) -> Query:
    if kind := asked.WhichOneof("query"):
        return READ_QUERIES[kind]
    raise InvalidArgumentException(
        f"The query {name!r:.80} asks for nothing. Give it a field such as `findChildNodes`."
    )


class Answering:
    def __init__(
        self, request: pb.ReadRequest, content: ContentReader, urls: UrlReader | None
    ) -> None:
        """`urls` is there if `needs_urls` says so."""
        self._request = request
        self._content = content
        self._url_reader = urls
        self._addresses: dict[str, _Address] = {}
        self._room = Room()

    @property
    def _urls(self) -> UrlReader:
        assert self._url_reader
        return self._url_reader

    def response(self) -> pb.ReadResponse:
        request, response = self._request, pb.ReadResponse()
        if address := self._address(request.url):
            to_message(address.resolution, response.resolution)
        response.point.coordinates.update(self._point_of(address))
        # In one order, so that equal calls fail alike.
        for name in sorted(request.queries):
            asked = request.queries[name]
            query = _query_of(name, asked)
            self._room.take(0, len(name.encode()))
            try:
                self._answer(query, asked, response.results[name])
            except TreeringError as error:
                raise error.at(f"The query {name!r:.80}") from None
        return response

    def _answer(self, query: Query, asked: pb.ReadQuery, message: pb.ReadResult) -> None:
        address = self._address(asked.url or self._request.url)
        point = read_point(asked.point) if asked.HasField("point") else self._point_of(address)
        arguments = _arguments(query, getattr(asked, query.name))
        result = Result(query, asked, message, point, self._content, self._url_reader, self._room)
        if "node_aggregate_ids" in arguments:
            ids = (self._start(x, address, point) for x in arguments["node_aggregate_ids"] if x)
            arguments["node_aggregate_ids"] = list(filter(None, ids))
        if "node_aggregate_id" in arguments:
            if not (id_ := self._start(arguments["node_aggregate_id"], address, point)):
                return result.leave_empty()
            arguments["node_aggregate_id"] = id_
        needs_point = query.interface is Subgraph or arguments.get("point") == {}
        if needs_point and not self._has_point(address, point):
            return result.leave_empty()
        if query.interface is not Urls:
            reader = self._content.offering(query, point, result, result.properties)
        else:
            reader = self._urls
            if arguments.get("point") == {}:
                arguments["point"] = point
            if query.name == "list_urls":
                return result.put(reader.iterate_urls(**arguments))
        return result.put(getattr(reader, query.name)(**arguments))

    def _point_of(self, address: _Address | None) -> Point:
        if address and address.landmark:
            return address.landmark.point
        return read_point(self._request.scope.point)

    def _has_point(self, address: _Address | None, point: Point) -> bool:
        """A URL gives none if there is not even a home page."""
        if point or not self._content.has_dimensions:
            return True
        if address is None:
            raise InvalidArgumentException("It needs a `point`, or a `url` to take one from.")
        return False

    def _start(self, given: str, address: _Address | None, point: Point) -> str:
        """The id that it stands for, or else the empty text."""
        top, _, path = (given or PAGE).partition("/")
        id_ = self._placeholder_id(top, address) if top.startswith("@") else top
        if not (id_ and path):
            return id_
        if not self._has_point(address, point):
            return ""
        node = self._content.subgraph(point, None, frozenset()).find_node_by_path(id_, path)
        return node.id if node else ""

    def _placeholder_id(self, placeholder: str, address: _Address | None) -> str:
        if placeholder not in (PAGE, HOME):
            raise InvalidArgumentException(f"{placeholder!r:.80} is neither {PAGE} nor {HOME}.")
        if address is None:
            raise InvalidArgumentException(
                "It needs a `node_aggregate_id`, or a `url` to start at."
            )
        if (page := address.landmark) is None:
            return ""
        if placeholder == HOME:
            return self._urls.home_id(page)
        return page.node_aggregate_id if address.resolution.outcome is Outcome.PAGE else ""

    def _address(self, url: str) -> _Address | None:
        if url and url not in self._addresses:
            found = self._urls.resolve_url(url, self._request.site)
            self._addresses[url] = _Address(found, found.page or self._nearest_home(url))
        return self._addresses.get(url)

    def _nearest_home(self, url: str) -> Page | None:
        """So that the page that says "not found" has a menu, in the visitor's language."""
        parts = urlsplit(f"//{url}" if url.startswith("/") else url)
        origin = f"https://{parts.netloc}" if parts.netloc else ""
        prefix = parts.path[1:].partition("/")[0]
        for path in dict.fromkeys((prefix, "")):
            if page := self._urls.resolve_url(f"{origin}/{path}", self._request.site).page:
                return page
        return None


def _arguments(query: Query, request: Any) -> dict[str, Any]:
    for field, _ in request.ListFields():
        if field.name in _NOT_FOR_A_QUERY:
            raise InvalidArgumentException(
                f"Leave out `{field.name}`. All queries share one scope, and lists come whole."
            )
    return arguments_of(query, request)
