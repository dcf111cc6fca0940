"""Describes aggregates for `treering.model.drift`, with a few reads for many of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from treering._server.graph.records import Aggregate, Placement
from treering._server.graph.source import View
from treering._server.graph.traversal import FIRST_CHILDREN
from treering.model.events import Classification
from treering.model.points import Point
from treering.model.structures import (
    NodeStructure,
    StructureChild,
    StructureNode,
    StructureParent,
    StructurePlace,
)

# By the parent's node type.
ChildNames = Mapping[str, Collection[str]]


def structures_of(
    view: View, aggregates: Collection[Aggregate], child_names: ChildNames
) -> list[NodeStructure]:
    children = _named_children(view, aggregates, child_names)
    parents = view.aggregates({id_ for each in aggregates for id_ in each.parent_ids})
    types = _types(view, (id_ for each in parents.values() for id_ in each.parent_ids))
    types |= _types(view, (id_ for each in aggregates for id_ in _targets(each)))
    return [
        _structure(
            each,
            [parents[id_] for id_ in each.parent_ids if id_ in parents],
            children[each.id],
            types,
        )
        for each in aggregates
    ]


def bare_structure(aggregate: Aggregate) -> NodeStructure:
    """Without its surroundings."""
    return _structure(aggregate, [], [], {})


def _structure(
    aggregate: Aggregate, above: list[Aggregate], below: list[Aggregate], types: Mapping[str, str]
) -> NodeStructure:
    """`types` has those of its grandparents and of its references' targets."""
    points = sorted(aggregate.placements, key=lambda point: point.key)
    return NodeStructure(
        id=aggregate.id,
        node_type_name=aggregate.node_type_name,
        name=aggregate.name,
        classification=aggregate.classification,
        nodes=tuple([_node(aggregate, origin, above) for origin in reversed(aggregate.origins)]),
        places=tuple([_place(aggregate.placements[point], below) for point in points]),
        parents=tuple([_parent(parent, types) for parent in above]),
        children=tuple(
            [
                StructureChild(id=x.id, name=x.name or "", classification=x.classification)
                for x in below
            ]
        ),
        target_types={id_: types[id_] for id_ in _targets(aggregate) if id_ in types},
    )


def _types(view: View, ids: Iterable[str]) -> dict[str, str]:
    found = view.aggregates(wanted) if (wanted := set(ids)) else {}
    return {id_: each.node_type_name for id_, each in found.items()}


def _targets(aggregate: Aggregate) -> list[str]:
    return [link.target for node in aggregate.nodes.values() for link in node.links]


def _named_children(
    view: View, parents: Collection[Aggregate], child_names: ChildNames
) -> dict[str, list[Aggregate]]:
    """Small families are read together. A large one is asked for each name instead."""
    names = {
        x.id: child_names[x.node_type_name] for x in parents if x.node_type_name in child_names
    }
    starts: dict[Point, dict[str, str]] = defaultdict(dict)
    for parent in parents:
        for point in parent.placements if parent.id in names else ():
            starts[point][parent.id] = ""
    ids, large = set[str](), set[str]()
    for point, after in starts.items():
        for parent_id, family in view.children(point, after, FIRST_CHILDREN).items():
            ids.update(each.aggregate_id for each in family if each.name in names[parent_id])
            if len(family) == FIRST_CHILDREN:
                large.add(parent_id)
    ids.update(x.id for id_ in large for name in names[id_] for x in view.named_children(id_, name))
    found: dict[str, list[Aggregate]] = defaultdict(list)
    for child in view.aggregates(sorted(ids)).values() if ids else ():
        for parent_id in child.parent_ids:
            if child.name in names.get(parent_id, ()):
                found[parent_id].append(child)
    return found


def _node(aggregate: Aggregate, origin: Point, parents: list[Aggregate]) -> StructureNode:
    node = aggregate.nodes[origin]
    later = (p for x in parents for p in _root_points(x) if x.added_at(p) > node.born)
    return StructureNode(
        origin=origin,
        properties=node.properties,
        property_types=node.property_types,
        unset_properties=node.unset,
        references=node.links,
        later_points=tuple(later) if parents else (),
    )


def _place(own: Placement, children: list[Aggregate]) -> StructurePlace:
    return StructurePlace(
        point=own.point,
        origin=own.origin,
        parent_id=own.parent_id or None,
        child_ids=_in_order(own, children) if children else (),
    )


def _in_order(parent: Placement, children: list[Aggregate]) -> tuple[str, ...]:
    there = (each.placements.get(parent.point) for each in children)
    family = (
        (x.sort_key, x.aggregate_id) for x in there if x and x.parent_id == parent.aggregate_id
    )
    return tuple(id_ for _, id_ in sorted(family))


def _root_points(parent: Aggregate) -> tuple[Point, ...]:
    return tuple(parent.placements) if parent.classification is Classification.ROOT else ()


def _parent(parent: Aggregate, types: Mapping[str, str]) -> StructureParent:
    return StructureParent(
        id=parent.id,
        node_type_name=parent.node_type_name,
        name=parent.name,
        classification=parent.classification,
        parent_type_names=tuple(types[id_] for id_ in parent.parent_ids if id_ in types),
        root_points=_root_points(parent),
    )
