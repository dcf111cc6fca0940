"""An aggregate, with as much of its surroundings as node types and dimensions have a say in."""

from __future__ import annotations

from typing import Any

from treering.model.events import Classification
from treering.model.nodes import Link
from treering.model.points import Point
from treering.model.record import Record


class StructureNode(Record, frozen=True, kw_only=True):
    origin: Point
    properties: dict[str, Any]
    # The type that each value was written with.
    property_types: dict[str, str]
    # Those that it has had, until someone unset them.
    unset_properties: tuple[str, ...]
    references: tuple[Link, ...]
    # Of a root's child: the root's points that came after this node, and got no shine-through.
    later_points: tuple[Point, ...]

    def links(self, name: str | None) -> list[Link]:
        return [each for each in self.references if each.name == name]


class StructurePlace(Record, frozen=True, kw_only=True):
    point: Point
    origin: Point
    parent_id: str | None = None
    # Those of the structure's `children` that it has here, in their order.
    child_ids: tuple[str, ...]


class StructureParent(Record, frozen=True, kw_only=True):
    id: str
    node_type_name: str
    name: str | None = None
    classification: Classification
    parent_type_names: tuple[str, ...]
    # Those that it covers, if it is a root.
    root_points: tuple[Point, ...]


class StructureChild(Record, frozen=True, kw_only=True):
    id: str
    name: str
    classification: Classification


class NodeStructure(Record, frozen=True, kw_only=True):
    id: str
    node_type_name: str
    name: str | None = None
    classification: Classification
    # Oldest first.
    nodes: tuple[StructureNode, ...]
    places: tuple[StructurePlace, ...]
    parents: tuple[StructureParent, ...]
    # Those whose names were asked for.
    children: tuple[StructureChild, ...]
    # By id, the node type of each reference's target that exists.
    target_types: dict[str, str]
    # Where only a draft's changes were asked for, and the draft has not created it.
    at_fork: NodeStructure | None = None

    @property
    def is_root(self) -> bool:
        return self.classification is Classification.ROOT

    @property
    def is_tethered(self) -> bool:
        return self.classification is Classification.TETHERED

    @property
    def covered_points(self) -> list[Point]:
        return [each.point for each in self.places]

    def node(self, origin: Point | None) -> StructureNode | None:
        return next((each for each in self.nodes if each.origin == origin), None)

    def places_of(self, origin: Point) -> list[StructurePlace]:
        """Where the node with that origin shows."""
        return [each for each in self.places if each.origin == origin]
