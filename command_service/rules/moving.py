"""Moving a node to another parent, or among its siblings."""

from __future__ import annotations

from command_service.rules.siblings import first_fitting, from_on
from command_service.rules.situation import (
    Decision,
    Situation,
    by_hash,
    require_covers,
    require_non_root,
    require_untethered,
)
from treering import errors
from treering._server.graph.records import Aggregate, Placement
from treering._server.graph.traversal import ancestor_ids, siblings_beyond
from treering.model.commands import MoveNodeAggregate, RelationDistributionStrategy
from treering.model.events import NodeAggregateWasMoved, Sibling
from treering.model.points import Point


def move(situation: Situation, command: MoveNodeAggregate) -> Decision:
    point, view = command.dimension_space_point, situation.view
    situation.require_point(point)
    moved = situation.existing(command.node_aggregate_id)
    require_non_root(moved)
    require_untethered(moved)
    require_covers(moved, point)
    points = _affected_points(situation, moved, command)
    if parent_id := command.new_parent_node_aggregate_id:
        _check_new_parent(situation, moved, parent_id, points)
    preceding = _sibling(situation, moved, command, command.new_preceding_sibling_node_aggregate_id)
    succeeding = _sibling(
        situation, moved, command, command.new_succeeding_sibling_node_aggregate_id
    )

    def fits(candidate: Placement) -> bool:
        destination = parent_id or moved.placements[candidate.point].parent_id
        return candidate.parent_id == destination and candidate.aggregate_id != moved.id

    entries: dict[Point, str | None] = {}
    if succeeding:
        for each, found in first_fitting(from_on(view, succeeding, point), points, fits).items():
            entries[each] = found.aggregate_id
    if preceding:
        candidates, rest = from_on(view, preceding, point, backwards=True), points - entries.keys()
        for each, found in first_fitting(candidates, rest, fits).items():
            following = filter(fits, siblings_beyond(view, found))
            entries[each] = next((sibling.aggregate_id for sibling in following), None)
    if parent_id or not (preceding or succeeding):
        entries = dict.fromkeys(points) | entries
    event = NodeAggregateWasMoved(
        **situation.address,
        node_aggregate_id=moved.id,
        new_parent_node_aggregate_id=parent_id,
        succeeding_siblings_for_coverage=tuple(Sibling(p, entries[p]) for p in by_hash(entries)),
    )
    return Decision(command, [event])


def _affected_points(
    situation: Situation, moved: Aggregate, command: MoveNodeAggregate
) -> set[Point]:
    match command.relation_distribution_strategy:
        case RelationDistributionStrategy.SCATTER:
            return {command.dimension_space_point}
        case RelationDistributionStrategy.GATHER_SPECIALIZATIONS:
            return set(situation.within_specializations(command.dimension_space_point, moved))
    return set(moved.placements)


def _check_new_parent(
    situation: Situation, moved: Aggregate, parent_id: str, points: set[Point]
) -> None:
    node_type = situation.known_type(moved.node_type_name)
    parent = situation.existing(parent_id)
    situation.require_allowed_below(node_type, parent)
    situation.require_name_free(moved.name, parent)
    if missing := points - parent.placements.keys():
        listed = ", ".join(map(str, by_hash(missing)))
        raise errors.NodeAggregateDoesCurrentlyNotCoverDimensionSpacePointSet(
            f"The new parent {parent.id!r} is not visible at {listed}. "
            "Create its variants there, or move at fewer points.",
            node_aggregate_id=parent.id,
        )
    if moved.id in ancestor_ids(situation.view, [parent.id]):
        raise errors.NodeAggregateIsDescendant(
            f"{moved.id!r} cannot move below {parent.id!r}, which is itself or its descendant."
        )


def _sibling(
    situation: Situation, moved: Aggregate, command: MoveNodeAggregate, sibling_id: str | None
) -> Aggregate | None:
    if sibling_id is None:
        return None
    point, sibling = command.dimension_space_point, situation.existing(sibling_id)
    its_parent = sibling.placements[point].parent_id if point in sibling.placements else None
    if parent_id := command.new_parent_node_aggregate_id:
        if its_parent != parent_id:
            raise errors.NodeAggregateIsNoChild(
                f"{sibling.id!r} is no child of {parent_id!r} at {point}."
            )
    elif its_parent != moved.placements[point].parent_id or sibling.id == moved.id:
        raise errors.NodeAggregateIsNoSibling(
            f"{sibling.id!r} is no sibling of {moved.id!r} at {point}; name the new parent too."
        )
    return sibling
