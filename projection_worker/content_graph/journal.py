"""What the request in hand has touched. It is only noted here, which costs next to nothing."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import msgspec

from treering._server.access.restrictions import has_restrictions
from treering._server.graph.records import LATEST, NO_PARENT, Aggregate, Layer, WorkspaceRecord
from treering._server.graph.source import View
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.graph.versions import AggregateChange
from treering.model import events as e
from treering.model.documents import PERMISSIONS
from treering.model.events import ContentEvent, Envelope, Event, WorkspaceEvent

# Beyond this many aggregates, the tables are asked what changed, and memory stays bounded.
_MOST_NOTED = 5_000
# Comparing a draft with what it was takes statements. It is done up to so many aggregates, and only
# for a request with few events before it in its batch.
_MOST_COMPARED = 500
_KEEPING_UP = 10
# With more events before it in its batch, a request is part of a backlog.
_BACKLOG = 100
_OF_A_WORKSPACE = (ContentEvent, WorkspaceEvent)
_REARRANGING = (e.NodeAggregateWasMoved, e.NodeAggregateWasRemoved)


class Touch(msgspec.Struct, gc=False):
    old: Aggregate | None
    new: Aggregate | None
    # Of the last event that changed it.
    envelope: Envelope


class Span(NamedTuple):
    """One workspace before and after the request."""

    # How it was: `before`, with the aggregates of `earlier` in place of its own.
    before: View
    earlier: Mapping[str, Aggregate | None]
    after: View
    # All that may differ, to be read once.
    ids: Iterable[str]


class Journal:
    """Starts afresh with each request's first event."""

    last: Envelope

    def __init__(self, graph: UnitOfWork) -> None:
        self.graph = graph
        # By workspace and aggregate. Every workspace that an event names is there.
        self.touches: dict[str, dict[str, Touch]] = {}
        # The workspaces of which `touches` does not tell the whole story.
        self.wholly_changed: set[str] = set()
        self.publishes: list[tuple[e.WorkspaceWasPublished, Envelope]] = []
        self.erasure: e.ValuesWereErased | None = None
        self.writes_permissions = False
        # A node may have got other ancestors.
        self.rearranges = False
        # The positions before the request, and before its batch.
        self.start = self.batch_start = 0
        self._is_open = False
        # What `finds_restrictions` has found, by the start of the batch that it holds for.
        self._restrictions: dict[int, bool] = {}
        self._last_events: dict[str, Envelope] = {}
        graph.on_change = self._note_change

    def note_event(self, event: Event, envelope: Envelope) -> None:
        """Before it is applied."""
        if not self._is_open:
            if self.writes_permissions and not self._restrictions.get(self.batch_start):
                self._restrictions = {}
            self.start, self.touches, self.wholly_changed = envelope.position - 1, {}, set()
            self._last_events, self.publishes = {}, []
            self.erasure = None
            self.writes_permissions = self.rearranges = False
        self.last, self._is_open = envelope, not envelope.ends_request
        if not isinstance(event, _OF_A_WORKSPACE):
            return
        if (name := event.workspace_name) not in self.touches:
            self.touches[name] = {}
        self._last_events[name] = envelope
        if isinstance(event, e.NodeAggregateWithNodeWasCreated):
            given = event.initial_property_values.get(PERMISSIONS)
            self.writes_permissions |= bool(given and given.value)
        elif isinstance(event, e.NodePropertiesWereSet):
            is_unset = PERMISSIONS in event.properties_to_unset
            self.writes_permissions |= is_unset or PERMISSIONS in event.property_values
        elif isinstance(event, _REARRANGING):
            self.rearranges = True
        elif isinstance(event, WorkspaceEvent):
            self.wholly_changed.add(name)
            if isinstance(event, e.WorkspaceWasPublished):
                self.publishes.append((event, envelope))

    def note_erasure(self, event: e.ValuesWereErased) -> None:
        """After it is applied. The past has changed too, so old and new are the same."""
        self.erasure = event
        ids = [each.node_aggregate_id for each in event.nodes if each.names]
        for workspace in self.graph.workspaces() if ids else ():
            found = self.graph.view(workspace).aggregates(ids)
            self.touches[workspace.name] = {k: Touch(v, v, self.last) for k, v in found.items()}

    def _note_change(self, change: AggregateChange) -> None:
        touches = self.touches[change.workspace.name]
        if touch := touches.get(change.id):
            touch.new, touch.envelope = change.new, self.last
        elif len(touches) < _MOST_NOTED:
            touches[change.id] = Touch(change.old, change.new, self.last)
        else:
            self.wholly_changed.add(change.workspace.name)

    def finds_restrictions(self) -> bool:
        """Whether any version has permissions. It takes one statement in most batches."""
        if self.batch_start not in self._restrictions:
            self.graph.write_pending()
            self._restrictions = {self.batch_start: has_restrictions(self.graph.stored)}
        return self._restrictions[self.batch_start]

    def has_replaced_in(self, workspace_name: str) -> bool:
        """Whether the request may have changed there what was there before."""
        for touch in self.touches.get(workspace_name, {}).values():
            if touch.old:
                return True
        return workspace_name in self.wholly_changed

    def cause(self, workspace_name: str, aggregate_id: str) -> Envelope:
        """The last event that changed it or, where that was not noted, its workspace."""
        touch = self.touches[workspace_name].get(aggregate_id)
        return touch.envelope if touch else self._last_events[workspace_name]

    def span(self, workspace_name: str) -> Span | None:
        """None if the request has left the workspace alone, or has deleted it."""
        touches = self.touches.get(workspace_name)
        if touches is None or (workspace := self.graph.workspace(workspace_name)) is None:
            return None
        after = self.graph.view(workspace)
        if workspace_name in self.wholly_changed:
            before, ids = self._from_tables(workspace)
            return Span(before, {}, after, ids)
        return Span(after, {id_: touch.old for id_, touch in touches.items()}, after, list(touches))

    @property
    def is_keeping_up(self) -> bool:
        return self.start - self.batch_start <= _KEEPING_UP

    @property
    def is_in_backlog(self) -> bool:
        return self.start - self.batch_start > _BACKLOG

    def short_span(self, workspace_name: str) -> Span | None:
        """Of a draft that was forked anew from its base, if that has changed little."""
        now = self.graph.workspace(workspace_name)
        if not (self.is_keeping_up and now and now.base_name):
            return None
        was = self.graph.as_of(self.start).workspace(workspace_name)
        if not was or was.base_name != now.base_name or was.layers(0) == now.layers(0):
            return None
        before, changed = self._from_tables(now)
        ids, after = list(islice(changed, _MOST_COMPARED + 1)), self.graph.view(now)
        # A new root may come with an import, which brings more than nodes.
        if len(ids) > _MOST_COMPARED or not set(after.child_ids(NO_PARENT)).isdisjoint(ids):
            return None
        return Span(before, {}, after, ids)

    def _from_tables(self, workspace: WorkspaceRecord) -> tuple[View, Iterable[str]]:
        """The view before the request, and what changed in any layer that it does not share."""
        graph, past = self.graph, self.graph.as_of(self.start)
        new_layers = workspace.layers(LATEST)
        if earlier := past.workspace(workspace.name):
            before, old_layers = past.view(earlier), earlier.layers(self.start)
        else:
            # A new workspace starts out as its base; that is not a change of every node.
            before, old_layers = graph.view_at_fork(workspace), workspace.inherited
        changed = [graph.iterate_changed_ids(*x) for x in differing_layers(old_layers, new_layers)]
        return before, (id_ for id_, _ in groupby(heapq.merge(*changed)))


def differing_layers(
    old_layers: Sequence[Layer], new_layers: Sequence[Layer]
) -> Iterator[tuple[Layer, int, bool]]:
    """Each that one side has more of, how far the other has it, and whether it is a root's."""
    old, new = ({x.stream: x.position for x in layers} for layers in (old_layers, new_layers))
    roots = {layers[-1].stream for layers in (old_layers, new_layers) if layers}
    for stream in sorted(old.keys() | new.keys()):
        after, until = sorted((old.get(stream, 0), new.get(stream, 0)))
        if after < until:
            yield Layer(stream, until), after, stream in roots
