"""The URL queries over gRPC."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from treering._wire.convert import from_message, to_message
from treering.client.peer import Peer
from treering.client.seen import Seen
from treering.client.waiting import FirstAlone
from treering.model.arguments import coordinates, names
from treering.model.bookmarks import Bookmark
from treering.model.cache_tags import within_limits
from treering.model.identifiers import LIVE
from treering.model.nodes import Violation
from treering.model.urls import Page, Resolution
from treering.v1 import url_service_pb2 as pb
from treering.v1.url_service_pb2_grpc import UrlServiceStub

T = TypeVar("T")


@dataclass
class _Shared:
    at: int | None
    stamp: int
    first_alone: FirstAlone
    position: int | None = None
    tags: set[str] = field(default_factory=set)
    # Where other reads decide on the position.
    decide: Callable[[], Bookmark] | None = None


@dataclass(frozen=True)
class RemoteUrls:
    """Offers `treering.model.urls.Urls`, which documents the queries.

    Each read shows the newest state, and at least what this client has written.
    """

    _peer: Peer
    _stub: UrlServiceStub
    _repository: str
    _seen: Seen
    _workspace_name: str = LIVE
    _include_hidden: bool = False
    _shared: _Shared | None = None

    def in_workspace(self, workspace_name: str, include_hidden: bool = False) -> RemoteUrls:
        return replace(self, _workspace_name=workspace_name, _include_hidden=include_hidden)

    def reads(self, at: int | None = None, stamp: int = 0) -> RemoteUrls:
        """Reads that collect their cache tags and stay at one position: `at`, or the first's."""
        return replace(self, _shared=_Shared(at, stamp, FirstAlone(self._peer.waiting)))

    def _beside(self, position: Callable[[], Bookmark]) -> RemoteUrls:
        """At the position of other reads, which is asked for when it is needed."""
        urls = self.reads()
        urls._collected().decide = position
        return urls

    @property
    def position(self) -> int | None:
        """Of `reads()`, known after the first."""
        return self._collected().position

    @property
    def cache_tags(self) -> list[str]:
        """Of `reads()`. If a result changes after `position`, one of these is flushed."""
        return within_limits(self._collected().tags)

    def _collected(self) -> _Shared:
        if self._shared is None:
            raise AttributeError("Position and cache tags are kept by `client.urls.reads()`.")
        return self._shared

    def resolve_url(self, url: str, site: str = "") -> Resolution:
        request = self._request(pb.ResolveUrlRequest(), url=url, site=site)
        return from_message(self._call(self._stub.ResolveUrl, request).resolution, Resolution)

    def find_url(self, node_aggregate_id: str, point: Mapping[str, str]) -> str | None:
        request = self._request(
            pb.FindUrlRequest(), nodeAggregateId=node_aggregate_id, point=coordinates(point)
        )
        return self._call(self._stub.FindUrl, request).url or None

    def find_urls(
        self, node_aggregate_ids: Sequence[str], point: Mapping[str, str]
    ) -> dict[str, str]:
        ids = names(node_aggregate_ids)
        request = self._request(
            pb.FindUrlsRequest(), nodeAggregateIds=ids, point=coordinates(point)
        )
        found = self._call(self._stub.FindUrls, request).urls
        return {id_: found[id_] for id_ in ids if id_ in found}

    def list_urls(self, site: str = "", point: Mapping[str, str] | None = None) -> list[Page]:
        chosen = None if point is None else coordinates(point)
        request = self._request(pb.ListUrlsRequest(), site=site, point=chosen)
        return self._all(self._stub.ListUrls, request, "pages", Page)

    def find_translations(self, node_aggregate_id: str) -> list[Page]:
        request = self._request(pb.FindTranslationsRequest(), nodeAggregateId=node_aggregate_id)
        return self._all(self._stub.FindTranslations, request, "pages", Page)

    def find_url_conflicts(self) -> list[Violation]:
        request = self._request(pb.FindUrlConflictsRequest())
        return self._all(self._stub.FindUrlConflicts, request, "conflicts", Violation)

    def _request(self, message: Any, **fields: Any) -> Any:
        scope = {
            "repository": self._repository,
            "workspaceName": self._workspace_name,
            "includeHidden": self._include_hidden,
        }
        return to_message(fields | {"scope": scope}, message)

    def _call(self, method: Any, request: Any) -> Any:
        read = partial(self._seen.read, partial(self._peer.call, method), request)
        if not (shared := self._shared):
            return read()

        def read_at_shared_position() -> Any:
            if shared.decide:
                shared.at, shared.stamp = shared.decide()
            # A further page must be asked for just as the first was.
            if not getattr(request, "page_token", ""):
                to_message({"atPosition": shared.at, "atStamp": shared.stamp}, request.scope)
            response = read()
            shared.at = shared.position = response.read.position
            shared.stamp = response.read.stamp
            shared.tags.update(response.read.cache_tags)
            return response

        return shared.first_alone.run(read_at_shared_position)

    def _all(self, method: Any, request: Any, result: str, expected: type[T]) -> list[T]:
        items: list[T] = []
        while True:
            response = self._call(method, request)
            items += (from_message(each, expected) for each in getattr(response, result))
            if not response.next_page_token:
                return items
            request.page_token = response.next_page_token
