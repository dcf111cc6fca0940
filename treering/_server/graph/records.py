"""The graph as it is stored. Immutable, so an earlier state can be kept by keeping a reference."""

from __future__ import annotations

from typing import Any

import msgspec

from treering.model.events import Classification
from treering.model.nodes import Link, Timestamps
from treering.model.points import EMPTY_POINT, Point
from treering.model.record import Record

# The `valid_to` of a present version, and a position at which only those are valid.
OPEN = 2**63 - 1
LATEST = OPEN - 1
NO_PARENT = ""


class NodeRecord(Record, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    node_type_name: str
    classification: Classification
    properties: dict[str, Any]
    property_types: dict[str, str]
    # Sorted by name, each name's in list order.
    links: tuple[Link, ...] = ()
    timestamps: Timestamps
    # The position of the event that created it.
    born: int
    # The properties that it has had until they were unset, and that no repair gives a default.
    unset: tuple[str, ...] = ()
    # Of a root: by key, the position at which it got each later point that has had no
    # shine-through. What is older and absent there has not been removed, but never arrived.
    added_points: dict[str, int] | None = None


class Placement(msgspec.Struct, frozen=True, gc=False):
    aggregate_id: str
    point: Point
    origin: Point
    parent_id: str
    name: str | None
    sort_key: str
    tags: tuple[str, ...] = ()


class Aggregate(msgspec.Struct, frozen=True, gc=False):
    """Has at least one node, and each node at least one placement."""

    id: str
    nodes: dict[Point, NodeRecord]
    placements: dict[Point, Placement]

    @property
    def node_type_name(self) -> str:
        return next(iter(self.nodes.values())).node_type_name

    @property
    def classification(self) -> Classification:
        return next(iter(self.nodes.values())).classification

    @property
    def is_tethered(self) -> bool:
        return self.classification is Classification.TETHERED

    @property
    def name(self) -> str | None:
        return next(iter(self.placements.values())).name

    @property
    def origins(self) -> list[Point]:
        """Newest node first."""
        return sorted(self.nodes, key=lambda origin: self.nodes[origin].born, reverse=True)

    @property
    def parent_ids(self) -> list[str]:
        return sorted({each.parent_id for each in self.placements.values()} - {NO_PARENT})

    def coverage(self, origin: Point) -> list[Point]:
        """The points at which that node is visible, its own first."""
        points = [point for point, each in self.placements.items() if each.origin == origin]
        return sorted(points, key=lambda point: (point != origin, point.key))

    def home(self, origin: Point) -> Placement:
        """The node's placement at its origin or, if that was removed, at another point."""
        return self.placements[self.coverage(origin)[0]]

    def added_at(self, point: Point) -> int:
        """Of a root: its entry in `added_points`, or 0."""
        return (self.nodes[EMPTY_POINT].added_points or {}).get(point.key, 0)

    def with_added_points(self, positions: dict[Point, int]) -> dict[Point, NodeRecord]:
        """A root's nodes, with these entries in `added_points`. A 0 takes one out."""
        node = self.nodes[EMPTY_POINT]
        merged = (node.added_points or {}) | {point.key: at for point, at in positions.items()}
        added = {key: at for key, at in sorted(merged.items()) if at} or None
        if added == node.added_points:
            return self.nodes
        return {EMPTY_POINT: msgspec.structs.replace(node, added_points=added)}

    def mirrors(self, point: Point, other: Point) -> bool:
        """Whether it is the same at both points, but for its place among its siblings."""
        here, there = self.placements[point], self.placements.get(other)
        return there is not None and (
            (here.origin, here.parent_id, here.tags) == (there.origin, there.parent_id, there.tags)
        )


class Layer(Record, frozen=True):
    """A stream as it was at a position."""

    stream: int
    position: int


class WorkspaceRecord(Record, frozen=True, kw_only=True):
    name: str
    base_name: str | None = None
    content_stream_id: str
    stream: int
    # What lies below its own stream: its base as of the fork, then what lay below that.
    inherited: tuple[Layer, ...] = ()
    # Moves only with the first change after a fork from this stream, which is enough to tell
    # every fork whether it is outdated, and spares all other events a write.
    changed_at: int = 0
    forked_since_change: bool = True
    # The first inherited layer is then its own, with what it has published since the fork.
    is_held_back: bool = False
    # How many times a `Renewal` has reset an aggregate in its stream.
    resets: int = 0
    # False once a sibling was taken from among its new nodes: only its graph has their order then.
    events_tell_order: bool = True
    # Within a request that holds it back, while its stream is that further layer: how it was.
    set_aside: WorkspaceRecord | None = None

    @property
    def has_changes(self) -> bool:
        return self.changed_at > 0

    @property
    def fork(self) -> tuple[Layer, ...]:
        """Its base as of the fork, and what lay below that."""
        return self.inherited[1:] if self.is_held_back else self.inherited

    def layers(self, position: int) -> tuple[Layer, ...]:
        """All that it shows at a position, its own stream first."""
        return (Layer(self.stream, position), *self.inherited)

    def is_outdated(self, base: WorkspaceRecord | None) -> bool:
        if not self.inherited:
            return False
        fork = self.inherited[0]
        return base is None or base.stream != fork.stream or base.changed_at > fork.position
