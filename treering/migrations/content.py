"""What filters and transformations are given."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from treering.model.events import Classification
from treering.model.migrations import Amendment, PointMove, after_moves
from treering.model.nodes import Link
from treering.model.points import Point
from treering.model.record import Record
from treering.model.structures import NodeStructure
from treering.model.values import is_same


class Node(Record, frozen=True, kw_only=True):
    """One variant of an aggregate, whether or not it is hidden."""

    id: str
    node_type_name: str
    name: str | None = None
    classification: Classification = Classification.REGULAR
    parent_id: str | None = None
    origin: Point
    covered_points: tuple[Point, ...] = ()
    properties: dict[str, Any]
    references: tuple[Link, ...] = ()
    # The properties that an editor has changed in a draft, or since the migration began.
    edited: frozenset[str] = frozenset()


class Aggregate(Record, frozen=True, kw_only=True):
    id: str
    node_type_name: str
    name: str | None = None
    classification: Classification = Classification.REGULAR
    nodes: tuple[Node, ...]

    def node(self, origin: Point) -> Node | None:
        return next((each for each in self.nodes if each.origin == origin), None)


def aggregate_of(structure: NodeStructure) -> Aggregate:
    common: dict[str, Any] = {
        "id": structure.id,
        "node_type_name": structure.node_type_name,
        "name": structure.name,
        "classification": structure.classification,
    }
    nodes = []
    for each in structure.nodes:
        places = structure.places_of(each.origin)
        home = next((x for x in places if x.point == each.origin), places[0])
        nodes.append(
            Node(
                **common,
                parent_id=home.parent_id,
                origin=each.origin,
                covered_points=tuple(x.point for x in places),
                properties=each.properties,
                references=each.references,
            )
        )
    return Aggregate(**common, nodes=tuple(nodes))


def with_edits_noted(now: Aggregate, before: Aggregate | None) -> Aggregate:
    def noted(node: Node) -> Node:
        if (old := before.node(node.origin) if before else None) is None:
            return node
        names = node.properties.keys() | old.properties.keys()
        edited = (x for x in names if not is_same(node.properties.get(x), old.properties.get(x)))
        return replace(node, edited=frozenset(edited))

    return replace(now, nodes=tuple(map(noted, now.nodes)))


def renamed(aggregate: Aggregate, node_type_name: str, name: str | None) -> Aggregate:
    nodes = (replace(each, node_type_name=node_type_name, name=name) for each in aggregate.nodes)
    return replace(aggregate, node_type_name=node_type_name, name=name, nodes=tuple(nodes))


def moved(node: Node, move: PointMove) -> Node:
    covered = tuple(after_moves(each, [move]) for each in node.covered_points)
    return replace(node, origin=after_moves(node.origin, [move]), covered_points=covered)


def with_values(node: Node, values: dict[str, Any]) -> Node:
    merged = node.properties | values
    return replace(node, properties={name: x for name, x in merged.items() if x is not None})


def brought_up(
    now: Aggregate, at_fork: Aggregate | None, earlier: PointMove | Amendment
) -> tuple[Aggregate, Aggregate | None]:
    """A lagging draft's aggregate, as it will be once an earlier migration has reached it."""

    def brought(aggregate: Aggregate) -> Aggregate:
        if isinstance(earlier, PointMove):
            return replace(aggregate, nodes=tuple(moved(x, earlier) for x in aggregate.nodes))
        values = {x.origin: x.values if aggregate is now else x.replaced for x in earlier.nodes}
        nodes = tuple(with_values(x, values.get(x.origin, {})) for x in aggregate.nodes)
        return renamed(
            replace(aggregate, nodes=nodes),
            earlier.node_type_name
            if aggregate.node_type_name == now.node_type_name
            else aggregate.node_type_name,
            earlier.node_name if aggregate.name == now.name else aggregate.name,
        )

    return brought(now), at_fork and brought(at_fork)
