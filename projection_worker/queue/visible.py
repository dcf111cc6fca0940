"""Messages as the token that pulls them may see them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import msgspec
from msgspec.structs import replace

from projection_worker.content_graph.positions import ReadablePositions
from projection_worker.queue.leases import Leases
from projection_worker.queue.lost_events import queued_position
from projection_worker.queue.takedowns import is_takedown
from treering._server.access.restrictions import has_restrictions
from treering._server.access.rights import Access, Right
from treering._server.access.visible_graph import Sight, minds_permissions
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.graph.records import LATEST, Aggregate
from treering._server.graph.source import View
from treering._server.graph.stored import StoredGraph
from treering._server.postgres.connections import Connection
from treering.errors import PositionNoLongerKept
from treering.hooks import Watch
from treering.model.changes import ChangeKind, NodeChange, compare
from treering.model.identifiers import LIVE
from treering.model.nodes import Node
from treering.model.queue import (
    CONTENT,
    ContentEventName,
    Message,
    Publication,
    PublishedChange,
    with_cause_of,
)


def require_subscribable_by(access: Access, module: str, watch: Watch, is_pushed: bool) -> None:
    """A watch of "*" is for all the workspaces that the token may subscribe to."""
    # A callback or webhook shows no token, so nothing is withheld from it.
    if is_pushed and not access.is_admin:
        raise access.lacks(Right.ADMIN, "that it takes to subscribe a callback or webhook")
    if module == CONTENT:
        for name in set(watch.workspaces or [LIVE]) - {"*"}:
            access.require(Right.SUBSCRIBE, name)
    elif not access.has_everywhere(Right.SUBSCRIBE):
        raise access.lacks(Right.SUBSCRIBE, "for the whole repository, as other modules need")


class VisibleMessages:
    """Decided when they are pulled, since rights and permissions may have changed meanwhile."""

    def __init__(
        self,
        connection: Connection,
        repository: RepositoryConfiguration,
        access: Access,
        leases: Leases,
    ) -> None:
        self._access = access
        self._leases = leases
        self._documents = _Documents(connection, repository, access)

    def of(self, message: Message) -> Message | None:
        access = self._access
        if access.sees_everything and access.has_everywhere(Right.SUBSCRIBE):
            return message
        if message.module != CONTENT:
            return message if access.has_everywhere(Right.SUBSCRIBE) else None
        if message.is_publication:
            return self._of_publication(message)
        change, event = message.change, message.event
        if not access.has(Right.SUBSCRIBE, change.node.workspace_name):
            return None
        before, after = self._documents.of(change, message)
        if before is not change.before or after is not change.after:
            if before is None and after is None and is_takedown(change):
                # The event by which it lost sight of the document may have given way to this one.
                superseded = self._leases.superseded_before(message)
                earlier = (self._documents.of(each, message) for each in superseded)
                before = next(filter(None, (new or old for old, new in earlier)), None)
                before = before and _without_values(before)
            if (seen := compare(before, after, ChangeKind.MOVED in change.kinds)) is None:
                return None
            change = with_cause_of(change, seen)
            # To this subscriber, a document that it may no longer read has gone, and the reverse.
            if event != ContentEventName.AFTER_PUBLISH and not (before and after):
                event = ContentEventName.AFTER_ADD if after else ContentEventName.AFTER_DELETE
        if change.published_from and not access.has(Right.READ, change.published_from):
            change = replace(change, published_from=None)
        return replace(message, event=event, data_json=msgspec.json.encode(change).decode())

    def _of_publication(self, message: Message) -> Message | None:
        whole = message.publication
        if not self._access.has(Right.SUBSCRIBE, whole.target_workspace_name):
            return None
        seen = self._documents.of_publication(whole, message)
        if whole.changes and not (seen.changes or seen.has_more):
            return None
        if not self._access.has(Right.READ, seen.source_workspace_name or ""):
            seen = replace(seen, source_workspace_name=None)
        return replace(message, data_json=msgspec.json.encode(seen).decode())


class _Documents:
    def __init__(
        self, connection: Connection, repository: RepositoryConfiguration, access: Access
    ) -> None:
        self._connection = connection
        self._repository = repository
        self._access = access
        self._minds_permissions = minds_permissions(access, repository.model)
        self._positions = ReadablePositions(connection, repository.id)
        self._views: dict[tuple[str, int, int], View | None] = {}
        self._oldest_found = LATEST

    def of(self, change: NodeChange, message: Message) -> tuple[Node | None, Node | None]:
        """Before and after."""
        if change.takes_back:
            return self._as_lost(change.before), self._as_seen(change.after, change.position)
        if self._minds_permissions:
            position = queued_position(self._connection, message)
            if position < change.position:
                return self._of_lost(change, position)
        before = self._as_seen(change.before, change.position - 1)
        return before, self._as_seen(change.after, change.position)

    def of_publication(self, publication: Publication, message: Message) -> Publication:
        """Where history no longer tells who could see what, it names no node."""
        if not self._minds_permissions:
            return publication
        is_lost = queued_position(self._connection, message) < publication.position
        if not (is_lost or publication.takes_back):
            with suppress(PositionNoLongerKept):
                return replace(publication, changes=tuple(self._seen_changes(publication)))
        return replace(publication, changes=(), has_more=True)

    def _seen_changes(self, publication: Publication) -> Iterator[PublishedChange]:
        """To this subscriber, a document that it may no longer read has gone, and the reverse."""
        window, name = self._repository.history_window, publication.target_workspace_name
        ids = {each.node_aggregate_id for each in publication.changes}
        start = self._positions.at(publication.position - 1, window)
        views = (self._view(name, x, latest=x) for x in (start, publication.position))
        before, after = (view.aggregates(ids) if view else {} for view in views)
        # Fails if compaction has overtaken the reads.
        self._positions.at(start, window)
        for each in publication.changes:
            was_seen = each.node_aggregate_id in before and ChangeKind.CREATED not in each.kinds
            is_seen = each.node_aggregate_id in after and ChangeKind.REMOVED not in each.kinds
            if was_seen and is_seen:
                yield each
            elif was_seen or is_seen:
                yield replace(each, kinds=(ChangeKind.CREATED if is_seen else ChangeKind.REMOVED,))

    def _of_lost(self, change: NodeChange, kept: int) -> tuple[Node | None, Node | None]:
        """Only what leads back to the kept state has values, since nothing will take that back."""
        before, after = self._as_lost(change.before), change.after
        found = after and self._find(after, kept, self._latest)
        if after and found and _has_values_of(found, after):
            return before, after
        return before, before and self._as_lost(after)

    def _as_lost(self, node: Node | None) -> Node | None:
        """What lay above it is lost too, and may have been restricted."""
        if node is None or not self._access.sees_node(node.properties):
            return None
        return _without_values(node) if self._minds_permissions else node

    def _as_seen(self, node: Node | None, position: int) -> Node | None:
        """None if it was withheld then. Without its values if it is now: a subscriber that has
        the node must still hear that it goes."""
        if node is None or not self._access.sees_node(node.properties):
            return None
        if not self._minds_permissions:
            return node
        try:
            if not self._has_restrictions:
                # Compaction may have dropped the last of them.
                self._require_kept(position)
                return node
            return self._by_history(node, position)
        except PositionNoLongerKept:
            # Nothing tells any more what lay above it, or how it ended.
            found = self._find(node, self._latest, self._latest)
            return node if found and _is_still(found, node) else _without_values(node)

    def _by_history(self, node: Node, position: int) -> Node | None:
        window = self._repository.history_window
        then = self._positions.at(position, window)
        seen = None
        if self._find(node, then, latest=then):
            seen = node if self._find(node, then, self._latest) else _without_values(node)
        # Fails if compaction has overtaken the reads.
        self._positions.at(then, window)
        return seen

    def _require_kept(self, position: int) -> None:
        if position < self._oldest_found:
            self._oldest_found = self._positions.at(position, self._repository.history_window)

    def _find(self, node: Node, position: int, latest: int) -> Aggregate | None:
        view = self._view(node.workspace_name, position, latest)
        return None if view is None else view.aggregate(node.id)

    def _view(self, workspace_name: str, position: int, latest: int) -> View | None:
        key = workspace_name, position, latest
        if key not in self._views:
            graph = self._graph_at(position)
            workspace = graph.workspace(workspace_name)
            sight = Sight(self._access.roles, graph, latest)
            self._views[key] = sight.narrow(graph.view(workspace), workspace) if workspace else None
        return self._views[key]

    @cached_property
    def _has_restrictions(self) -> bool:
        return has_restrictions(self._graph_at(self._latest))

    @cached_property
    def _latest(self) -> int:
        return self._positions.latest()

    def _graph_at(self, position: int) -> StoredGraph:
        return StoredGraph(self._connection, self._positions.schema, position)


def _is_still(aggregate: Aggregate, node: Node) -> bool:
    """Whether it holds that very node, and not a later one with its id."""
    created = node.timestamps.original_created
    return any(each.timestamps.original_created == created for each in aggregate.nodes.values())


def _has_values_of(aggregate: Aggregate, node: Node) -> bool:
    values = node.name, node.properties, node.references
    return any((aggregate.name, x.properties, x.links) == values for x in aggregate.nodes.values())


def _without_values(node: Node) -> Node:
    return replace(node, name=None, properties={}, references=())
