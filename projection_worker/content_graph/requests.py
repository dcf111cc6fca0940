"""What the request in hand has changed. Only noted as it goes; all else is worked out on demand."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from msgspec.structs import replace

from projection_worker.content_graph.node_changes import Rewound, watched_changes
from treering.flows.node_types import PERMISSIONS
from treering.graph.queries.reading import detached, detached_links
from treering.graph.records import LATEST, Aggregate, Layer, WorkspaceRecord
from treering.graph.source import AggregateView, View
from treering.graph.traversal import ancestor_ids
from treering.graph.unit_of_work import UnitOfWork
from treering.graph.versions import AggregateChange
from treering.hooks import Footprint, Watch
from treering.model.changes import NodeChange
from treering.model.events import ContentEvent, Envelope, Event, WorkspaceEvent, decode_metadata
from treering.model.identifiers import DEFAULT_AUTHOR
from treering.model.node_types import NodeTypes
from treering.model.nodes import Node

# Beyond this many aggregates, the tables are asked what changed, and memory stays bounded.
_MOST_NOTED = 5_000


@dataclass(slots=True)
class _Touch:
    old: Aggregate | None
    new: Aggregate | None
    # Of the last event that changed it.
    envelope: Envelope


class RequestTracker:
    """Is the `CompletedRequest` that hooks get."""

    last: Envelope

    def __init__(self, graph: UnitOfWork, node_types: NodeTypes) -> None:
        self._graph = graph
        self._node_types = node_types
        self._start = 0
        self._is_open = False
        self._touches: dict[str, dict[str, _Touch]] = {}
        # The workspaces of which `_touches` does not tell the whole story.
        self._wholly_changed: set[str] = set()
        # By workspace. Stands in for the event that changed a node, where that was not noted.
        self._last_events: dict[str, Envelope] = {}
        # For the next hook with the same watch.
        self._computed: dict[Watch, list[NodeChange]] = {}
        graph.on_change = self._note

    def before(self, event: Event, envelope: Envelope) -> None:
        if not self._is_open:
            self._start, self._touches, self._wholly_changed = envelope.position - 1, {}, set()
            self._last_events, self._computed = {}, {}
        self.last, self._is_open = envelope, not envelope.ends_request
        assert isinstance(event, ContentEvent | WorkspaceEvent)
        self._touches.setdefault(event.workspace_name, {})
        self._last_events[event.workspace_name] = envelope
        if isinstance(event, WorkspaceEvent):
            self._wholly_changed.add(event.workspace_name)

    def _note(self, change: AggregateChange) -> None:
        touches = self._touches[change.workspace.name]
        if touch := touches.get(change.id):
            touch.new, touch.envelope = change.new, self.last
        elif len(touches) < _MOST_NOTED:
            touches[change.id] = _Touch(change.old, change.new, self.last)
        else:
            self._wholly_changed.add(change.workspace.name)

    def footprints(self) -> Mapping[str, Sequence[Footprint] | None]:
        found: dict[str, Sequence[Footprint] | None] = dict.fromkeys(self._touches)
        for name in self._touches.keys() - self._wholly_changed:
            workspace = self._graph.workspace(name)
            assert workspace is not None
            view = self._graph.view(workspace)
            found[name] = [
                footprint(view, id_, x.old, x.new) for id_, x in self._touches[name].items()
            ]
        return found

    def changes(self, watch: Watch) -> Iterator[NodeChange]:
        known = self._computed.get(watch)
        return map(self._for_a_hook, self._remembered(watch) if known is None else known)

    def _remembered(self, watch: Watch) -> Iterator[NodeChange]:
        kept: list[NodeChange] = []
        for change in self._compute(watch):
            if len(kept) <= _MOST_NOTED:
                kept.append(change)
            yield change
        if len(kept) <= _MOST_NOTED:
            self._computed[watch] = kept

    def _compute(self, watch: Watch) -> Iterator[NodeChange]:
        for name, touches in self._touches.items():
            if watch.workspaces and {name, "*"}.isdisjoint(watch.workspaces):
                continue
            if (workspace := self._graph.workspace(name)) is None:
                continue
            after = self._graph.view(workspace)
            before: AggregateView
            ids: Iterable[str]
            if name in self._wholly_changed:
                before, ids = self._from_tables(workspace)
            else:
                before = Rewound(after, {id_: touch.old for id_, touch in touches.items()})
                ids = list(touches)
            yield from watched_changes(name, before, after, ids, watch, self._node_types)

    def _for_a_hook(self, change: NodeChange) -> NodeChange:
        """With its cause, and with values of its own, which no other hook can have altered."""
        node = change.node
        touch = self._touches[node.workspace_name].get(node.id)
        event = touch.envelope if touch else self._last_events[node.workspace_name]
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

    def _from_tables(self, workspace: WorkspaceRecord) -> tuple[View, Iterable[str]]:
        """The view before the request, and what changed in any layer that it does not share."""
        graph, past = self._graph, self._graph.as_of(self._start)
        new_layers = (Layer(workspace.stream, LATEST), *workspace.inherited)
        if earlier := past.workspace(workspace.name):
            before, old_layers = (
                past.view(earlier),
                (Layer(earlier.stream, self._start), *earlier.inherited),
            )
        else:
            # A new workspace starts out as its base; that is not a change of every node.
            before, old_layers = graph.view_at_fork(workspace), workspace.inherited
        old, new = ({x.stream: x.position for x in layers} for layers in (old_layers, new_layers))
        roots = {layers[-1].stream for layers in (old_layers, new_layers) if layers}
        spans = []
        for stream in old.keys() | new.keys():
            after, until = sorted((old.get(stream, 0), new.get(stream, 0)))
            if after < until:
                spans.append(
                    graph.iterate_changed_ids(Layer(stream, until), after, stream in roots)
                )
        return before, (id_ for id_, _ in groupby(heapq.merge(*spans)))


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
