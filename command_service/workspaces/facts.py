"""The smallest things that a command can change. Two commands meet where they change the same."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import msgspec

from treering._server.graph.records import Aggregate, NodeRecord, Placement
from treering._server.graph.source import View
from treering.model.points import Point


class Aspect(Enum):
    # Of an aggregate.
    NAME = auto()
    TYPE = auto()
    # Of an aggregate at a point: whether it is there, which node it shows, and where.
    PRESENCE = auto()
    ORIGIN = auto()
    PLACE = auto()
    TAG = auto()
    # Of the node whose origin is the point. The first is whether there is one.
    NODE = auto()
    PROPERTY = auto()
    REFERENCE = auto()


class Fact(NamedTuple):
    aspect: Aspect
    id: str
    point: Point | None = None
    # Of the tag, property or reference.
    name: str = ""


VALUES = (Aspect.PROPERTY, Aspect.REFERENCE)
# The value of a fact about something that is not there.
GONE = object()


def value_of(fact: Fact, view: View) -> object:
    """Fit for comparing. A place's value is its parent; the order is `DraftOrder`'s concern."""
    aggregate, point, name = view.aggregate(fact.id), fact.point, fact.name
    if point is None:
        if aggregate is None:
            return GONE
        return aggregate.name if fact.aspect is Aspect.NAME else aggregate.node_type_name
    placement = aggregate.placements.get(point) if aggregate else None
    node = aggregate.nodes.get(point) if aggregate else None
    match fact.aspect:
        case Aspect.PRESENCE if placement:
            return True
        case Aspect.ORIGIN if placement:
            return placement.origin
        case Aspect.PLACE if placement:
            return placement.parent_id
        case Aspect.TAG if placement:
            return name in placement.tags
        case Aspect.NODE if node:
            return True
        case Aspect.PROPERTY if node:
            return _property(node, name)
        case Aspect.REFERENCE if node:
            return _references(node, name)
    return GONE


def differs(fact: Fact, one: View, other: View) -> bool:
    return value_of(fact, one) != value_of(fact, other)


def changed_facts(id_: str, old: Aggregate | None, new: Aggregate | None) -> Iterator[Fact]:
    """What goes is just gone. What comes, comes with all that it has."""
    if new and (not old or old.name != new.name):
        yield Fact(Aspect.NAME, id_)
    if new and (not old or old.node_type_name != new.node_type_name):
        yield Fact(Aspect.TYPE, id_)
    placed, now_placed = old.placements if old else {}, new.placements if new else {}
    for point in () if placed is now_placed else placed | now_placed:
        yield from _of_placement(id_, point, placed.get(point), now_placed.get(point))
    nodes, new_nodes = old.nodes if old else {}, new.nodes if new else {}
    for origin in nodes | new_nodes:
        yield from _of_node(id_, origin, nodes.get(origin), new_nodes.get(origin))


def _of_placement(
    id_: str, point: Point, old: Placement | None, new: Placement | None
) -> Iterator[Fact]:
    if (old is None) != (new is None):
        yield Fact(Aspect.PRESENCE, id_, point)
    if new is None:
        return
    if not old or (old.parent_id, old.sort_key) != (new.parent_id, new.sort_key):
        yield Fact(Aspect.PLACE, id_, point)
    tags = set(new.tags).symmetric_difference(old.tags if old else ())
    if old and old.origin != new.origin:
        yield Fact(Aspect.ORIGIN, id_, point)
        # A variant that takes a point over makes the tags there its own.
        tags.update(new.tags)
    yield from (Fact(Aspect.TAG, id_, point, tag) for tag in sorted(tags))


def _of_node(
    id_: str, origin: Point, old: NodeRecord | None, new: NodeRecord | None
) -> Iterator[Fact]:
    if (old is None) != (new is None):
        yield Fact(Aspect.NODE, id_, origin)
    if new is None or new is old:
        return
    for name in (old.properties if old else {}) | new.properties:
        if not old or _property(old, name) != _property(new, name):
            yield Fact(Aspect.PROPERTY, id_, origin, name)
    for name in dict.fromkeys(link.name for link in (*(old.links if old else ()), *new.links)):
        if not old or _references(old, name) != _references(new, name):
            yield Fact(Aspect.REFERENCE, id_, origin, name)


def _property(node: NodeRecord, name: str) -> bytes:
    """As JSON, since in Python `True == 1`."""
    typed = node.properties.get(name), node.property_types.get(name)
    return msgspec.json.encode(typed, order="sorted")


def _references(node: NodeRecord, name: str) -> bytes:
    return msgspec.json.encode([x for x in node.links if x.name == name], order="sorted")
