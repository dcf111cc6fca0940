"""Queues all existing content for a new subscriber, in small steps beside the catch-up.

The content is read as it was at the subscription's start. Its items carry that position, which puts
each ahead of the changes to its node that have been queued meanwhile.
"""

from __future__ import annotations

from itertools import islice

import msgspec
from msgspec.structs import replace

from projection_worker.content_graph.node_changes import Nothing, watched_changes
from projection_worker.content_graph.positions import ReadablePositions
from projection_worker.publishing.queue_items import add_content_items
from projection_worker.queue.outbox import content_item
from projection_worker.queue.subscriptions import QueueSubscription, QueueSubscriptions
from projection_worker.subscriptions.copies import ProjectionCopies
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.settings import CONTENT_GRAPH
from treering._server.graph.stored import StoredGraph
from treering._server.graph.traversal import chunks
from treering._server.postgres.connections import Connection
from treering.errors import PositionNoLongerKept
from treering.model.identifiers import DEFAULT_AUTHOR

_AGGREGATES_AT_ONCE = 500


class ExistingContent:
    def __init__(self, connection: Connection, repository: RepositoryConfiguration) -> None:
        self._connection = connection
        self._model = repository.model
        self._window = repository.history_window
        self._subscriptions = QueueSubscriptions(connection, repository.id)
        self._positions = ReadablePositions(connection, repository.id)

    def step(self) -> bool:
        """One step for each subscription that waits. False if there was none to take."""
        has_stepped = False
        for each in self._subscriptions.awaiting_existing():
            with self._connection.transaction():
                locked = self._subscriptions.lock_awaiting_existing(each.names)
                if locked and (position := self._position(locked)) is not None:
                    cursor = self._queue_next(locked, position)
                    self._subscriptions.move_existing_cursor(locked.names, cursor)
                    # Raises, and so undoes the step, if compaction has overtaken it.
                    self._positions.at(position, self._window)
                    has_stepped = True
        return has_stepped

    def _position(self, subscription: QueueSubscription) -> int | None:
        """None until the graph has got there. Events that it boots from count as existing."""
        copy = ProjectionCopies(self._connection, self._model.repository, CONTENT_GRAPH).find(
            is_serving=True
        )
        if copy is None or copy.is_booting or copy.position < subscription.after_position:
            return None
        try:
            return self._positions.at(
                max(subscription.after_position, copy.boot_until or 0), self._window
            )
        except PositionNoLongerKept:
            return copy.position

    def _queue_next(self, subscription: QueueSubscription, position: int) -> list[str] | None:
        graph = StoredGraph(self._connection, self._positions.schema, position)
        watch = replace(subscription.watch, descendants=False)
        last_workspace, last_id = subscription.existing_cursor or ("", "")
        for workspace in sorted(graph.workspaces(), key=lambda each: each.name):
            name, view = workspace.name, graph.view(workspace)
            if name < last_workspace or name not in (watch.workspaces or (name,)):
                continue
            remaining = view.all_aggregates(after=last_id if name == last_workspace else "")
            if ids := [each.id for each in islice(remaining, _AGGREGATES_AT_ONCE)]:
                changes = (
                    replace(each, position=position, author=DEFAULT_AUTHOR)
                    for each in watched_changes(
                        name, Nothing(), view, ids, watch, self._model.node_types
                    )
                )
                items = (
                    content_item(subscription, each, msgspec.Raw(msgspec.json.encode(each)))
                    for each in changes
                )
                for chunk in chunks(items, largest=128):
                    add_content_items(
                        self._connection, self._model.repository, chunk, subscription.created_at
                    )
                return [name, ids[-1]]
        return None
