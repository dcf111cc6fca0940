"""The integrity rules of one workspace.

Two rules hold by construction and so have no check: inherited tags are computed when read, and a
reference is stored in its source node, in list order.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from treering._server.graph.records import NO_PARENT, Aggregate
from treering._server.graph.source import View
from treering.model.events import Classification
from treering.model.nodes import Violation
from treering.model.points import Point


def violations(view: View) -> Iterator[Violation]:
    for id_, point in view.doubled_placements():
        yield _found("placedOnce", id_, point, "It appears more than once.")
    # Each point's parent and sort key by aggregate; the nodes themselves are not kept.
    subgraphs: dict[Point, dict[str, tuple[str, str]]] = defaultdict(dict)
    links: list[tuple[str, list[Point], str, str]] = []
    for aggregate in view.all_aggregates():
        yield from _within_aggregate(aggregate)
        for point, each in aggregate.placements.items():
            subgraphs[point][aggregate.id] = (each.parent_id, each.sort_key)
        for origin, node in aggregate.nodes.items():
            links += [
                (aggregate.id, aggregate.coverage(origin), x.name, x.target) for x in node.links
            ]
    for point in sorted(subgraphs, key=lambda point: point.key):
        yield from _within_subgraph(point, subgraphs[point])
    for id_, points, name, target in links:
        if not any(target in subgraphs[point] for point in points):
            message = f"Its reference {name!r} points to {target!r}, which is absent there."
            yield _found("referenceTarget", id_, points[0] if points else None, message, True)


def _found(
    rule: str, id_: str, point: Point | None, message: str, notice: bool = False
) -> Violation:
    return Violation(rule=rule, notice=notice, node_aggregate_id=id_, point=point, message=message)


def _within_aggregate(aggregate: Aggregate) -> Iterator[Violation]:
    id_, is_root = aggregate.id, aggregate.classification is Classification.ROOT
    if len({(node.node_type_name, node.classification) for node in aggregate.nodes.values()}) > 1:
        yield _found("uniformAggregate", id_, None, "Its nodes differ in type or classification.")
    for origin in sorted(aggregate.nodes, key=lambda origin: origin.key):
        if not is_root and origin not in aggregate.coverage(origin):
            yield _found("coversOrigin", id_, origin, "Its node does not cover its origin.", True)
    for point, each in sorted(aggregate.placements.items(), key=lambda item: item[0].key):
        if is_root != (each.parent_id == NO_PARENT):
            yield _found("parent", id_, point, "Roots, and only roots, have no parent.")
        if aggregate.classification is Classification.TETHERED and each.name is None:
            yield _found("tetheredIsNamed", id_, point, "It is tethered but has no name.")


def _within_subgraph(point: Point, places: dict[str, tuple[str, str]]) -> Iterator[Violation]:
    children: dict[str, list[str]] = defaultdict(list)
    taken: dict[tuple[str, str], str] = {}
    for id_, place in places.items():
        children[place[0]].append(id_)
        if place[0] != NO_PARENT and place[0] not in places:
            yield _found("parent", id_, point, f"Its parent {place[0]!r} is absent there.")
        if taken.setdefault(place, id_) != id_:
            yield _found("distinctPositions", id_, point, f"It has the place of {taken[place]!r}.")
    frontier = [NO_PARENT]
    while frontier:
        frontier += children.pop(frontier.pop(), ())
    for ids in children.values():
        for id_ in ids:
            yield _found("reachesRoot", id_, point, "It is not connected to a root.")
