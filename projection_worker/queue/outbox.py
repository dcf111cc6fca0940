"""What one batch of a catch-up adds to the queue."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec
from psycopg import Connection

from projection_worker.publishing.queue_items import ContentItem, add_content_items
from projection_worker.queue.publications import publication_item, publications
from projection_worker.queue.subscriptions import QueueSubscription, QueueSubscriptions
from projection_worker.queue.takedowns import is_takedown
from treering.hooks import CompletedRequest, Watch
from treering.model.changes import ChangeKind, NodeChange
from treering.model.queue import ContentEventName, depth_of

_BUFFER_BYTES = 1024 * 1024
_EVENTS = {
    ChangeKind.CREATED: ContentEventName.AFTER_ADD,
    ChangeKind.REMOVED: ContentEventName.AFTER_DELETE,
}


class Outbox:
    """Gathers content events and writes them in bulk, so that a request costs no statement."""

    def __init__(self, connection: Connection[Any], repository: str) -> None:
        self._connection = connection
        self._repository = repository
        self._items: list[ContentItem] = []
        self._bytes = 0

    @cached_property
    def _subscriptions(self) -> list[QueueSubscription]:
        return QueueSubscriptions(self._connection, self._repository).of_content()

    @cached_property
    def _to_nodes(self) -> dict[Watch, dict[str, list[QueueSubscription]]]:
        """By filter and event: the changes for one filter are computed once."""
        grouped: dict[Watch, dict[str, list[QueueSubscription]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for each in self._subscriptions:
            if not each.is_to_publications:
                grouped[each.watch][each.event].append(each)
        return grouped

    def add_changes(self, request: CompletedRequest) -> None:
        for watch, by_event in self._to_nodes.items():
            for change in request.changes(watch):
                self._add(change, [x for event in _events(change) for x in by_event[event]])
                if change.erased:
                    # A publish may have been their only way to hear of the values.
                    told = {each.subscriber for each in by_event[ContentEventName.AFTER_EDIT]}
                    others = by_event[ContentEventName.AFTER_PUBLISH]
                    self._add(change, [each for each in others if each.subscriber not in told])
        if request.publishes():
            self._add_publications(request)

    def _add_publications(self, request: CompletedRequest) -> None:
        for each in self._subscriptions:
            if each.is_to_publications and each.after_position < request.last.position:
                self._gather([publication_item(each, x) for x in publications(request, each.watch)])

    def _add(self, change: NodeChange, subscriptions: list[QueueSubscription]) -> None:
        if due := [each for each in subscriptions if each.after_position < change.position]:
            data = msgspec.Raw(msgspec.json.encode(change))
            self._gather([content_item(each, change, data) for each in due])

    def _gather(self, items: list[ContentItem]) -> None:
        self._items += items
        self._bytes += sum(len(each.data) for each in items)
        if self._bytes > _BUFFER_BYTES:
            self.write()

    def write(self) -> None:
        if self._items:
            add_content_items(self._connection, self._repository, self._items, are_caused=True)
            self._items, self._bytes = [], 0


def content_item(
    subscription: QueueSubscription, change: NodeChange, data: msgspec.Raw
) -> ContentItem:
    return ContentItem(
        subscriber=subscription.subscriber,
        event=subscription.event,
        key=change.node.id,
        position=change.position,
        place=(change.node.workspace_name, change.node.point),
        is_takedown=is_takedown(change),
        data=data,
        publisher=change.author,
        depth=depth_of(change.request_id),
    )


def event_of(change: NodeChange) -> str:
    return _EVENTS.get(change.kinds[0], ContentEventName.AFTER_EDIT)


def _events(change: NodeChange) -> Iterator[str]:
    yield event_of(change)
    if change.published_from:
        yield ContentEventName.AFTER_PUBLISH
