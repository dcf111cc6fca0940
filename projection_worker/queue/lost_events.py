"""Brings content subscribers back into agreement with a log that has lost its end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, groupby

import msgspec
from msgspec.structs import replace

from projection_worker.content_graph.lost_changes import LostChanges
from projection_worker.publishing.queue_items import ContentItem, add_content_items
from projection_worker.queue.outbox import content_item, event_of
from projection_worker.queue.publications import listing, publication_item
from projection_worker.queue.subscriptions import QueueSubscription, QueueSubscriptions
from projection_worker.subscriptions.copies import ProjectionCopy
from treering._server.graph.stored import StoredGraph
from treering._server.graph.traversal import chunks
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements
from treering.hooks import Watch
from treering.model.bookmarks import stamp_at
from treering.model.identifiers import DEFAULT_AUTHOR
from treering.model.node_types import NodeTypes
from treering.model.queue import ContentEventName, Message, Publication

_SQL = Statements(__package__, "lost_events.sql")


class ContentSubscribers:
    """The `Dependent` of `contentGraph`."""

    def __init__(self, node_types: NodeTypes) -> None:
        self._node_types = node_types

    def check_starts(
        self, connection: Connection, copy: ProjectionCopy, stamp_of: Callable[[int], int]
    ) -> None:
        rewind_lost_starts(connection, copy, stamp_of)

    def take_back(self, connection: Connection, old: ProjectionCopy, new: ProjectionCopy) -> None:
        take_back(connection, old, new, self._node_types)


def take_back(
    connection: Connection, old: ProjectionCopy, new: ProjectionCopy, node_types: NodeTypes
) -> None:
    """In the switch from a copy with lost events to one without.

    Their positions will be given to other events. So what is still queued moves to the last
    position that was kept, where the events that undo it line up behind it, ahead of new ones.
    """
    subscriptions = QueueSubscriptions(connection, new.repository).of_content()
    for statement in ("rewind_subscriptions", "rewind_items", "forget_causes"):
        connection.execute(
            _SQL(statement), {"repository": new.repository, "position": new.position}
        )
    misled = [each for each in subscriptions if each.after_position <= old.position]
    if misled and not old.is_booting:
        lost, kept = (StoredGraph(connection, each.schema, each.position) for each in (old, new))
        changes = LostChanges(lost, kept, has_forked=old.fork_position is not None)
        items = chain(
            _undoing(
                changes, [x for x in misled if not x.is_to_publications], new.position, node_types
            ),
            _unpublishing(
                changes, [x for x in misled if x.is_to_publications], new.position, node_types
            ),
        )
        for chunk in chunks(items, largest=128):
            add_content_items(connection, new.repository, chunk)


def queued_position(connection: Connection, message: Message) -> int:
    """That of its change or, if the log has lost the change, the last one that was kept."""
    number = int(message.receipt.partition(".")[0])
    ((position,),) = connection.execute(_SQL("queued_position"), [number])
    return int(position)


def _undoing(
    lost: LostChanges,
    subscriptions: Sequence[QueueSubscription],
    position: int,
    node_types: NodeTypes,
) -> Iterator[ContentItem]:
    subscribed = {(each.subscriber, each.event) for each in subscriptions}
    by_watch: dict[Watch, list[QueueSubscription]] = defaultdict(list)
    for each in subscriptions:
        by_watch[each.watch].append(each)
    for watch, watching in by_watch.items():
        for found in lost.undoing(watch, node_types):
            change = replace(found, position=position, author=DEFAULT_AUTHOR, takes_back=True)
            event, data = event_of(change), msgspec.Raw(msgspec.json.encode(change))
            for each in watching:
                # A publish may have been its only way to hear of the change.
                is_publish = each.event == ContentEventName.AFTER_PUBLISH
                if each.event == event or (
                    is_publish and (each.subscriber, event) not in subscribed
                ):
                    yield content_item(each, change, data)


def _unpublishing(
    lost: LostChanges,
    subscriptions: Sequence[QueueSubscription],
    position: int,
    node_types: NodeTypes,
) -> Iterator[ContentItem]:
    """One for each workspace. Nothing tells any more which of its changes were published."""
    for each in subscriptions:
        undoing = lost.undoing(each.watch, node_types)
        for name, changes in groupby(undoing, lambda x: x.node.workspace_name):
            publication = Publication(
                target_workspace_name=name,
                author=DEFAULT_AUTHOR,
                position=position,
                takes_back=True,
            )
            yield publication_item(each, listing(publication, changes))


def rewind_lost_starts(
    connection: Connection, copy: ProjectionCopy, stamp_of: Callable[[int], int]
) -> None:
    """For subscriptions that begin ahead of the copy, at an event that the log may have lost.

    It has if that position is empty, or holds an event that is younger than the subscription.
    """
    for each in QueueSubscriptions(connection, copy.repository).of_content():
        is_ahead = each.after_position > copy.position
        if is_ahead and not 0 < stamp_of(each.after_position) <= stamp_at(each.created_at):
            names = {"repository": copy.repository, "subscriber": each.subscriber}
            values = {"event": each.event, "position": copy.position}
            connection.execute(_SQL("rewind_subscription"), names | values)
