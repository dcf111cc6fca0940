"""An aggregate as the facts that it consists of, so that each can go back by itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from command_service.workspaces.facts import GONE, VALUES, Aspect, Fact
from treering._server.graph.records import Aggregate, NodeRecord, Placement
from treering.model.events import PropertyValue
from treering.model.points import Point

# Neither timestamps nor sort keys are among them. What is absent has no entry.
Facts = dict[Fact, Any]


class Value(NamedTuple):
    """Of a property, or the links of one name."""

    # For comparing, since in Python `True == 1`.
    json: bytes
    held: Any


def facts_of(aggregate: Aggregate | None) -> Facts:
    if aggregate is None:
        return {}
    id_ = aggregate.id
    facts: Facts = {
        Fact(Aspect.TYPE, id_): (aggregate.node_type_name, aggregate.classification),
        Fact(Aspect.NAME, id_): aggregate.name,
    }
    for point, each in aggregate.placements.items():
        facts[Fact(Aspect.ORIGIN, id_, point)] = each.origin
        facts[Fact(Aspect.PLACE, id_, point)] = each.parent_id
        facts.update((Fact(Aspect.TAG, id_, point, tag), True) for tag in each.tags)
    for origin, node in aggregate.nodes.items():
        facts[Fact(Aspect.NODE, id_, origin)] = True
        for aspect, name, held in _values(node):
            json = msgspec.json.encode(held, order="sorted")
            facts[Fact(aspect, id_, origin, name)] = Value(json, held)
    return facts


def _values(node: NodeRecord) -> Iterator[tuple[Aspect, str, Any]]:
    for name, value in node.properties.items():
        if value is not None:
            yield Aspect.PROPERTY, name, PropertyValue(value, node.property_types[name])
    for name, links in groupby(node.links, lambda link: link.name):
        yield Aspect.REFERENCE, name, tuple(links)


def differing(one: Facts, other: Facts) -> list[Fact]:
    return [each for each in one | other if one.get(each, GONE) != other.get(each, GONE)]


def is_whole(facts: Facts) -> bool:
    """Whether they make an aggregate, or none at all."""
    by_aspect: dict[Aspect, set[Point | None]] = defaultdict(set)
    for fact in facts:
        by_aspect[fact.aspect].add(fact.point)
    points, nodes = by_aspect[Aspect.ORIGIN], by_aspect[Aspect.NODE]
    return (
        bool(points) == bool(by_aspect[Aspect.TYPE]) == bool(by_aspect[Aspect.NAME])
        and points == by_aspect[Aspect.PLACE] >= by_aspect[Aspect.TAG]
        and nodes == {origin for x, origin in facts.items() if x.aspect is Aspect.ORIGIN}
        and all(by_aspect[each] <= nodes for each in VALUES)
    )


def aggregate_of(id_: str, facts: Facts, models: Mapping[Point, NodeRecord]) -> Aggregate | None:
    """The facts must be whole. `models` has what else there is to know of each node."""
    if not facts:
        return None
    type_name, classification = facts[Fact(Aspect.TYPE, id_)]
    by_point: dict[tuple[Aspect, Point | None], dict[str, Any]] = defaultdict(dict)
    for fact in sorted(facts, key=lambda each: each.name):
        by_point[fact.aspect, fact.point][fact.name] = facts[fact]
    nodes, placements = {}, {}
    for fact, origin in facts.items():
        if fact.aspect is Aspect.ORIGIN and (point := fact.point) is not None:
            parent_id, name = facts[Fact(Aspect.PLACE, id_, point)], facts[Fact(Aspect.NAME, id_)]
            tags = tuple(by_point[Aspect.TAG, point])
            placements[point] = Placement(id_, point, origin, parent_id, name, "", tags)
            typed = {name: x.held for name, x in by_point[Aspect.PROPERTY, origin].items()}
            nodes[origin] = replace(
                models[origin],
                node_type_name=type_name,
                classification=classification,
                properties={name: each.value for name, each in typed.items()},
                property_types={name: each.type for name, each in typed.items()},
                links=tuple(x for y in by_point[Aspect.REFERENCE, origin].values() for x in y.held),
            )
    return Aggregate(id_, nodes, placements)


def described(fact: Fact) -> str:
    what = {
        Aspect.NAME: "its name",
        Aspect.TYPE: "its type",
        Aspect.ORIGIN: "its variant",
        Aspect.NODE: "its variant",
        Aspect.PLACE: "its place",
    }.get(fact.aspect) or f"its {fact.aspect.name.lower()} {fact.name!r}"
    return f"{what} at {fact.point}" if fact.point else what
