"""How two views of a workspace differ."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from treering._server.graph.queries.context import to_node
from treering._server.graph.records import Aggregate
from treering._server.graph.source import AggregateView
from treering._server.graph.traversal import Visit, chunks, line_of
from treering.model.changes import NodeChange, compare
from treering.model.nodes import Node
from treering.model.points import Point

# An aggregate's id, and a point.
Place = tuple[str, Point]


class _Placed(NamedTuple):
    node: Node | None = None
    ancestor_ids: tuple[str, ...] = ()


_ABSENT = _Placed()


def differing_places(
    before: AggregateView,
    after: AggregateView,
    ids: Iterable[str],
    has_type: Callable[[str], bool] | None = None,
) -> Iterator[Place]:
    """Where the own rows of these aggregates differ."""
    for chunk in chunks(ids):
        old, new = before.aggregates(chunk), after.aggregates(chunk)
        for id_ in chunk:
            states = [each[id_] for each in (old, new) if id_ in each]
            if has_type is None or any(has_type(each.node_type_name) for each in states):
                points = {point for each in states for point in each.placements}
                for point in sorted(points, key=lambda point: point.key):
                    if _rows(old.get(id_), point) != _rows(new.get(id_), point):
                        yield id_, point


def changes_at(
    workspace_name: str,
    before: AggregateView,
    after: AggregateView,
    places: Iterable[Place],
    moves_along: bool = False,
) -> Iterator[NodeChange]:
    """With `moves_along`, a node has also moved if one of its ancestors has another parent."""
    for chunk in chunks(places):
        old, new = _nodes(workspace_name, before, chunk), _nodes(workspace_name, after, chunk)
        for place in chunk:
            was, now = old.get(place, _ABSENT), new.get(place, _ABSENT)
            has_other_ancestors = moves_along and was.ancestor_ids != now.ancestor_ids
            if change := compare(was.node, now.node, has_other_ancestors):
                yield change


def _rows(aggregate: Aggregate | None, point: Point) -> object:
    placement = aggregate.placements.get(point) if aggregate else None
    return aggregate and placement and (placement, aggregate.nodes[placement.origin])


def _nodes(workspace_name: str, view: AggregateView, places: list[Place]) -> dict[Place, _Placed]:
    aggregates = view.aggregates({id_ for id_, _ in places})
    by_point: dict[Point, list[str]] = {}
    for id_, point in places:
        if id_ in aggregates and point in aggregates[id_].placements:
            by_point.setdefault(point, []).append(id_)
    nodes = {}
    for point, ids in by_point.items():
        placements = view.lineages(point, ids)
        for id_ in ids:
            own, *above = line_of(placements, id_)
            visit = Visit(own, len(above), frozenset(tag for each in above for tag in each.tags))
            node = to_node(workspace_name, visit, aggregates[id_].nodes[own.origin])
            nodes[id_, point] = _Placed(node, tuple([each.aggregate_id for each in above]))
    return nodes
