"""Giving an existing node the tethered children that its type has come to declare."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from command_service.rules.creation import late_tethered_id, tethered_creation
from command_service.rules.situation import Situation, require_non_root_type
from command_service.rules.subtrees import tagging
from command_service.rules.variation import variant_creation
from treering._server.graph.records import Aggregate
from treering.errors import DimensionSpacePointIsAlreadyOccupied, NodeAggregateIsUntethered
from treering.model import events as e
from treering.model.drift.case import Case
from treering.model.drift.tree import lacking, order_wanted, tethering_places
from treering.model.findings import Finding
from treering.model.node_types import NodeType
from treering.model.points import Point

Events = Iterator[e.ContentEvent]


def provide(situation: Situation, case: Case, finding: Finding) -> Events:
    origin, name = finding.dimension_space_point, finding.name
    assert origin is not None and name is not None
    points = lacking(case, name, origin, tethering_places(case)[origin])
    return _provide(situation, case.structure.id, case.node_type, name, origin, points)


def _provide(
    situation: Situation,
    parent_id: str,
    parent_type: NodeType,
    name: str,
    origin: Point,
    points: list[Point],
) -> Events:
    """With its tethered descendants. What exists at other points gets a variant."""
    siblings = _in_declared_order(situation, parent_id, parent_type, name, points)
    if (child := _tethered(situation, parent_id, name)) is None:
        child_type = situation.known_type(parent_type.tethered_children[name].node_type_name)
        require_non_root_type(child_type)
        id_ = late_tethered_id(situation, parent_id, name)
        created = tethered_creation(situation, id_, child_type, parent_id, name, origin, points)
        yield replace(created, succeeding_siblings_for_coverage=siblings)
    else:
        id_, child_type = child.id, situation.known_type(child.node_type_name)
        origin = _free_origin(child, [origin, *points])
        source = _nearest_origin(situation, child, origin)
        yield variant_creation(situation, id_, source, origin, siblings)
        yield from (tagging(situation, id_, tag, points) for tag in child.home(source).tags)
    for below in child_type.tethered_children:
        yield from _provide(situation, id_, child_type, below, origin, points)


def _tethered(situation: Situation, parent_id: str, name: str) -> Aggregate | None:
    holder = next(iter(situation.view.named_children(parent_id, name)), None)
    if holder and not holder.is_tethered:
        raise NodeAggregateIsUntethered(
            f"{holder.id!r} has the name {name!r} at another point; rename that first.",
            node_aggregate_id=holder.id,
        )
    return holder


def _free_origin(child: Aggregate, points: list[Point]) -> Point:
    """Only an import can leave a child with a node that shows at fewer points than its parent."""
    for point in points:
        if point not in child.nodes:
            return point
    raise DimensionSpacePointIsAlreadyOccupied(
        f"{child.id!r} has a node with origin {points[0]} already.", node_aggregate_id=child.id
    )


def _nearest_origin(situation: Situation, child: Aggregate, target: Point) -> Point:
    """The one that the target falls back to, or else the oldest."""
    dimensions, origins = situation.model.dimensions, child.origins[::-1]
    general = [each for each in origins if dimensions.specializes(target, each)]
    return min(general, key=lambda x: len(dimensions.specializations(x)), default=origins[0])


def _in_declared_order(
    situation: Situation, parent_id: str, parent_type: NodeType, name: str, points: list[Point]
) -> tuple[e.Sibling, ...]:
    names = list(parent_type.tethered_children)
    later = [
        child
        for each in names[names.index(name) + 1 :]
        for child in situation.view.named_children(parent_id, each)
    ]
    return tuple(
        e.Sibling(point, next((x.id for x in later if point in x.placements), None))
        for point in points
    )


def put_in_order(situation: Situation, case: Case, finding: Finding) -> Events:
    """From the last but one backwards, each goes before its successor."""
    assert finding.dimension_space_point is not None
    moves: dict[str, list[e.Sibling]] = defaultdict(list)
    for place in tethering_places(case)[finding.dimension_space_point]:
        for id_, successor in pairwise(order_wanted(case, place)):
            moves[id_].append(e.Sibling(place.point, successor))
    ids = {each.name: each.id for each in case.structure.children}
    for name in reversed(list(case.node_type.tethered_children)):
        if siblings := moves.get(ids.get(name, "")):
            yield e.NodeAggregateWasMoved(
                **situation.address,
                node_aggregate_id=ids[name],
                succeeding_siblings_for_coverage=tuple(siblings),
            )
