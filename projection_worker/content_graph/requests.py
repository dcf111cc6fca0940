"""What a request has changed, worked out from the journal when a hook asks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from projection_worker.content_graph.journal import Journal
from projection_worker.content_graph.node_changes import Rewound, erasing_changes, watched_changes
from treering._server.access.restrictions import is_any_used
from treering._server.graph.queries.context import detached, detached_links
from treering._server.graph.records import Aggregate
from treering._server.graph.source import View
from treering._server.graph.traversal import ancestor_ids
from treering.hooks import Footprint, Watch
from treering.model.changes import NodeChange
from treering.model.documents import DOCUMENT_TYPE, PERMISSIONS
from treering.model.events import Envelope, ValuesWereErased, WorkspaceWasPublished, decode_metadata
from treering.model.identifiers import DEFAULT_AUTHOR
from treering.model.node_types import NodeTypes
from treering.model.nodes import Node

# More changes than this are worked out anew for each hook, so that memory stays bounded.
_MOST_REMEMBERED = 5_000


class GraphRequest:
    """Is the `CompletedRequest` that hooks get."""

    def __init__(self, journal: Journal, node_types: NodeTypes) -> None:
        self.journal = journal
        self._node_types = node_types
        # For the next hook with the same watch.
        self._computed: dict[Watch, list[NodeChange]] = {}

    @property
    def last(self) -> Envelope:
        return self.journal.last

    @property
    def is_in_backlog(self) -> bool:
        return self.journal.is_in_backlog

    def publishes(self) -> Sequence[tuple[WorkspaceWasPublished, Envelope]]:
        return tuple(self.journal.publishes)

    def erasure(self) -> ValuesWereErased | None:
        return self.journal.erasure

    def footprints(self) -> Mapping[str, Sequence[Footprint] | None]:
        graph, touches = self.journal.graph, self.journal.touches
        found: dict[str, Sequence[Footprint] | None] = dict.fromkeys(touches)
        for name in touches.keys() - self.journal.wholly_changed:
            workspace = graph.workspace(name)
            assert workspace is not None
            view = graph.view(workspace)
            found[name] = [footprint(view, id_, x.old, x.new) for id_, x in touches[name].items()]
        return found

    def has_changed_little(self, workspace_name: str) -> bool:
        return self.journal.short_span(workspace_name) is not None

    def may_change_who_sees_what(self) -> bool:
        if DOCUMENT_TYPE not in self._node_types:
            return False
        journal, stored = self.journal, self.journal.graph.stored
        if journal.writes_permissions:
            return True
        if journal.rearranges or journal.wholly_changed:
            return journal.finds_restrictions()
        # Today's node has a say about those that had its id before.
        new = [id_ for each in journal.touches.values() for id_, x in each.items() if not x.old]
        return (
            bool(new) and journal.finds_restrictions() and is_any_used(stored, new, journal.start)
        )

    def changes(self, watch: Watch) -> Iterator[NodeChange]:
        known = self._computed.get(watch)
        return map(self._for_a_hook, self._remembered(watch) if known is None else known)

    def _remembered(self, watch: Watch) -> Iterator[NodeChange]:
        kept: list[NodeChange] = []
        for change in self._compute(watch):
            if len(kept) <= _MOST_REMEMBERED:
                kept.append(change)
            yield change
        if len(kept) <= _MOST_REMEMBERED:
            self._computed[watch] = kept

    def _compute(self, watch: Watch) -> Iterator[NodeChange]:
        for name in self.journal.touches:
            if watch.workspaces and {name, "*"}.isdisjoint(watch.workspaces):
                continue
            if not (span := self.journal.span(name)):
                continue
            if erasure := self.journal.erasure:
                yield from erasing_changes(name, span.after, erasure, watch, self._node_types)
            else:
                before = Rewound(span.before, span.earlier) if span.earlier else span.before
                yield from watched_changes(
                    name, before, span.after, span.ids, watch, self._node_types
                )

    def _for_a_hook(self, change: NodeChange) -> NodeChange:
        """With its cause, and with values of its own, which no other hook can have altered."""
        event = self.journal.cause(change.node.workspace_name, change.node.id)
        metadata = decode_metadata(event.metadata_json)
        return replace(
            change,
            before=change.before and _copy(change.before),
            after=change.after and _copy(change.after),
            position=self.last.position,
            request_id=self.last.request_id,
            author=metadata.initiating_user_id or DEFAULT_AUTHOR,
            published_from=metadata.published_from,
        )


def _copy(node: Node) -> Node:
    links = detached_links(node.references)
    return replace(node, properties=detached(node.properties), references=links)


def footprint(
    view: View, aggregate_id: str, old: Aggregate | None, new: Aggregate | None
) -> Footprint:
    states = [each for each in (old, new) if each]
    parent_ids = {each.parent_id for state in states for each in state.placements.values()}
    nodes = [node for state in states for node in state.nodes.values()]
    return Footprint(
        node_aggregate_id=aggregate_id,
        placement_changed=len(states) < 2
        or states[0].placements != states[1].placements
        # For some readers, the node comes or goes with its permissions.
        or any(
            x.properties.get(PERMISSIONS) != nodes[0].properties.get(PERMISSIONS) for x in nodes
        ),
        parent_ids=parent_ids,
        # Where a former ancestor has moved or gone as well, its own footprint continues the line.
        ancestor_ids=ancestor_ids(view, parent_ids),
        node_type_names={node.node_type_name for node in nodes},
        reference_targets={link.target for node in nodes for link in node.links},
    )
