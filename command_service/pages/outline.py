"""One aggregate's life in outline: where it was, what it was, and who could read it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from treering._server.access.rights import may_read
from treering._server.graph.records import LATEST
from treering._server.graph.values import Slot, values_given
from treering.model import events as e
from treering.model.documents import PERMISSIONS
from treering.model.pages import gist_of
from treering.model.points import Point


class Span(NamedTuple):
    """Both ends count, so that a move belongs to the place that it leaves too."""

    since: int = 0
    until: int = LATEST

    def within(self, other: Span) -> Iterator[Span]:
        common = Span(max(self.since, other.since), min(self.until, other.until))
        if common.since <= common.until:
            yield common


class Outline:
    """An aggregate that has gone counts as staying where it was last."""

    def __init__(self, events: Iterable[tuple[int, e.Event]], roles: frozenset[str]) -> None:
        # By parent, at any point, and by node type.
        self.stays: dict[str, list[Span]] = defaultdict(list)
        self.types: dict[str, list[Span]] = defaultdict(list)
        # By position, the parent, name or type that an event has replaced.
        self.replaced: dict[int, Any] = {}
        # The roles could read its own nodes in each state from this position on.
        self.open_since = 0
        self._roles = roles
        self._parents: dict[Point, str] = {}
        self._closed: set[Point] = set()
        self._name: str | None = None
        self._type = ""
        for position, event in events:
            was_closed = bool(self._closed)
            self._apply(position, event)
            _extend(self.stays, self._parents.values(), position)
            _extend(self.types, [self._type], position)
            if was_closed or self._closed:
                self.open_since = LATEST if self._closed else position

    def _apply(self, position: int, event: e.Event) -> None:
        parents = self._parents
        match event:
            case e.NodeAggregateWithNodeWasCreated():
                parent_id = event.parent_node_aggregate_id
                # A root's tethered child is created once for each origin.
                if set(parents.values()) != {parent_id}:
                    parents.clear()
                    self._closed.clear()
                parents.update(dict.fromkeys(gist_of(event).points, parent_id))
                self._name, self._type = event.node_name, event.node_type_name
            case e.NodeVariantWasCreated() if parents:
                home = parents.get(event.source_origin) or next(iter(parents.values()))
                self._parents = dict.fromkeys(gist_of(event).points, home) | parents
                self._set_closed([event.target_origin], event.source_origin in self._closed)
            case e.NodeAggregateWasMoved(new_parent_node_aggregate_id=str(parent_id)):
                points = [each for each in gist_of(event).points if each in parents]
                self.replaced[position] = parents[points[0]] if points else None
                parents.update(dict.fromkeys(points, parent_id))
            case e.NodeAggregateWasRemoved(affected_covered_dimension_space_points=points):
                self._parents = {x: parents[x] for x in parents if x not in points} or parents
            case e.NodeAggregateNameWasChanged():
                self.replaced[position], self._name = self._name, event.new_node_name
            case e.NodeAggregateTypeWasChanged():
                self.replaced[position], self._type = self._type, event.new_node_type_name
            case e.DimensionEvent() if event.source in parents:
                parents[event.target] = parents[event.source]
                if isinstance(event, e.DimensionSpacePointWasMoved):
                    del parents[event.source]
                    self._closed = {event.target if x == event.source else x for x in self._closed}
        origins, values = values_given(event)
        if Slot(PERMISSIONS) in values or isinstance(event, e.NodeAggregateWithNodeWasCreated):
            permissions = {PERMISSIONS: values.get(Slot(PERMISSIONS))}
            self._set_closed(origins, not may_read(self._roles, permissions))

    def _set_closed(self, origins: Iterable[Point], is_closed: bool) -> None:
        self._closed = self._closed.union(origins) if is_closed else self._closed - set(origins)


def _extend(spans: dict[str, list[Span]], current: Iterable[str], position: int) -> None:
    """Ends the spans of what is no longer so, and begins those of what is new."""
    now, before = set(current), {key for key, each in spans.items() if each[-1].until == LATEST}
    for key in before - now:
        spans[key][-1] = Span(spans[key][-1].since, position)
    for key in now - before:
        spans[key].append(Span(position))
