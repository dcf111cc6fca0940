"""`client.pages`: what an editor does with a page and its content."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from treering._wire.convert import from_message, to_message
from treering.client.core import CoreClient
from treering.client.peer import Peer
from treering.client.sending import Sent
from treering.model import commands as c
from treering.model.arguments import coordinates
from treering.model.identifiers import LIVE
from treering.model.pages import PageDiff, PageRequest, UnpublishedChange
from treering.model.points import Point
from treering.v1.page_service_pb2 import ListPageHistoryRequest
from treering.v1.page_service_pb2_grpc import PageServiceStub

__all__ = ["Pages"]

Points = Sequence[Mapping[str, str]]


class Pages:
    """The methods that write are short for a command, which `send` and `dry_run` take too."""

    def __init__(self, client: CoreClient, writer: Peer) -> None:
        self._client = client
        self._writer = writer
        self._stub = PageServiceStub(writer.channel)

    def publish(
        self,
        page_id: str,
        workspace_name: str,
        *,
        points: Points = (),
        overwrite: bool = False,
        author: str = "",
    ) -> Sent:
        command = c.PublishIndividualNodesFromWorkspace(
            workspace_name=workspace_name,
            pages_to_publish=_selection(page_id, points),
            overwrite=overwrite,
        )
        return self._client.send(command, author=author)

    def discard(
        self, page_id: str, workspace_name: str, *, points: Points = (), author: str = ""
    ) -> Sent:
        command = c.DiscardIndividualNodesFromWorkspace(
            workspace_name=workspace_name, pages_to_discard=_selection(page_id, points)
        )
        return self._client.send(command, author=author)

    def translate(
        self,
        page_id: str,
        source: Mapping[str, str],
        target: Mapping[str, str],
        workspace_name: str = LIVE,
        *,
        author: str = "",
    ) -> Sent:
        """Gives the page, its content and the ancestors that it needs a variant at the target."""
        command = c.TranslatePage(
            workspace_name=workspace_name,
            node_aggregate_id=page_id,
            source_dimension_space_point=Point.of(coordinates(source)),
            target_origin=Point.of(coordinates(target)),
        )
        return self._client.send(command, author=author)

    def diff(self, workspace_name: str) -> list[PageDiff]:
        """By page id. Content that has moved between two pages is listed under both."""
        return grouped(self._client.graph.content_graph(workspace_name).find_unpublished_edits())

    def history(
        self, page_id: str, workspace_name: str = LIVE, *, page_size: int = 50
    ) -> Iterator[PageRequest]:
        """Newest first. It reads `page_size` requests at a time, as they are needed."""
        fields = {"workspaceName": workspace_name, "nodeAggregateId": page_id}
        request = ListPageHistoryRequest(repository=self._client.repository)
        to_message(fields | {"pageSize": page_size}, request)
        for _, group in groupby(self._parts(request), key=attrgetter("position")):
            parts = list(group)[::-1]
            yield replace(parts[0], edits=tuple(edit for each in parts for edit in each.edits))

    def _parts(self, request: ListPageHistoryRequest) -> Iterator[PageRequest]:
        for response in self._writer.pages(self._stub.ListPageHistory, request):
            yield from (from_message(each, PageRequest) for each in response.requests)


def grouped(changes: Iterable[UnpublishedChange]) -> list[PageDiff]:
    pages: dict[str, list[UnpublishedChange]] = defaultdict(list)
    for each in changes:
        for page_id in each.page_ids:
            pages[page_id].append(each)
    return [_diff_of(page_id, pages[page_id]) for page_id in sorted(pages)]


def _diff_of(page_id: str, changes: list[UnpublishedChange]) -> PageDiff:
    edits = [edit for each in changes for edit in each.edits]
    return PageDiff(
        page_id=page_id,
        changes=tuple(sorted(changes, key=lambda each: each.change.node.id != page_id)),
        authors=tuple(sorted({each.author for each in edits})),
        last_changed_at=max((each.at for each in edits), default=None),
    )


def _selection(page_id: str, points: Points) -> tuple[c.PageSelection]:
    chosen = tuple(Point.of(coordinates(each)) for each in points)
    return (c.PageSelection(node_aggregate_id=page_id, dimension_space_points=chosen),)
