"""Bringing content along when the dimensions are reconfigured."""

from __future__ import annotations

from collections.abc import Iterator

from command_service.rules.situation import Decision, Situation, by_hash
from treering import errors
from treering._server.graph.records import NO_PARENT, Aggregate
from treering._server.graph.traversal import child_aggregates, lineage
from treering.model import commands as c
from treering.model import events as e
from treering.model.points import Point


def update_root(situation: Situation, command: c.UpdateRootNodeAggregateDimensions) -> Decision:
    root, dimensions = situation.existing(command.node_aggregate_id), situation.model.dimensions
    if root.classification is not e.Classification.ROOT:
        raise errors.NodeAggregateIsNotRoot(
            f"{root.id!r} is not a root.", node_aggregate_id=root.id
        )
    events: list[e.ContentEvent] = list(_removals(situation, root))
    if not events or any(point not in root.placements for point in dimensions.points):
        events.append(
            e.RootNodeAggregateDimensionsWereUpdated(
                **situation.address,
                node_aggregate_id=root.id,
                covered_dimension_space_points=dimensions.points,
            )
        )
    return Decision(command, events)


def _removals(situation: Situation, root: Aggregate) -> Iterator[e.ContentEvent]:
    """Of all that the root has at points which are allowed no longer."""
    allows = situation.model.dimensions.allows
    # By top. A child is one where an update by 0.1 has left it without its root.
    dropped = {root.id: [point for point in root.placements if not allows(point)]}
    children = child_aggregates(situation.view, root.id)
    for child in children:
        dropped[child.id] = [
            point
            for point, each in child.placements.items()
            if each.parent_id == root.id and not allows(point) and point not in root.placements
        ]
    if not any(dropped.values()):
        return
    if len(dropped[root.id]) == len(root.placements):
        if children:
            raise errors.DimensionSpacePointIsStillNeeded(
                f"None of the points of {root.id!r} is allowed now, so all its content would be "
                "removed. Bring it to the new points with MoveDimensionSpacePoint first."
            )
        return
    _require_no_fallback_to_dropped(situation, root)
    for top in [root, *children]:
        if points := tuple(by_hash(dropped[top.id])):
            yield e.NodeAggregateWasRemoved(
                **situation.address,
                node_aggregate_id=top.id,
                affected_occupied_dimension_space_points=tuple(p for p in points if p in top.nodes),
                affected_covered_dimension_space_points=points,
            )


def _require_no_fallback_to_dropped(situation: Situation, root: Aggregate) -> None:
    """Such a node could not be edited any more."""
    allows, view = situation.model.dimensions.allows, situation.view
    for aggregate in _content(situation):
        for point, each in aggregate.placements.items():
            if allows(each.origin) or not allows(point):
                continue
            if lineage(view, point, aggregate.id)[-1].aggregate_id == root.id:
                raise errors.DimensionSpacePointIsStillNeeded(
                    f"At {point}, {aggregate.id!r} shows its node from {each.origin}, which is "
                    f"allowed no longer. Move {each.origin} with MoveDimensionSpacePoint, or give "
                    f"each such node a variant at {point}, first.",
                    node_aggregate_id=aggregate.id,
                )


def move_point(situation: Situation, command: c.MoveDimensionSpacePoint) -> Decision:
    source, target = command.source, command.target
    if source == target or _holds_content(situation, target):
        raise _taken(target)
    situation.require_point(target)
    event = e.DimensionSpacePointWasMoved(**situation.address, source=source, target=target)
    return Decision(command, [event])


def add_shine_through(situation: Situation, command: c.AddDimensionShineThrough) -> Decision:
    source, target = command.source, command.target
    if _holds_content(situation, target) and not _is_new_fallback(situation, source, target):
        raise _taken(target)
    situation.require_point(target)
    if not situation.model.dimensions.specializes(target, source):
        raise errors.DimensionSpacePointIsNoSpecialization(
            f"{target} does not fall back to {source}."
        )
    event = e.DimensionShineThroughWasAdded(**situation.address, source=source, target=target)
    return Decision(command, [event])


def _holds_content(situation: Situation, point: Point) -> bool:
    roots = child_aggregates(situation.view, NO_PARENT)
    return situation.view.count_placements(point) > sum(point in x.placements for x in roots)


def _is_new_fallback(situation: Situation, source: Point, target: Point) -> bool:
    """Whether the target lacks the source's oldest node, and shows nothing of its own.

    Once a root covers the target, what is created below that root reaches the target too.
    """
    oldest: tuple[int, bool] | None = None
    for aggregate in _content(situation):
        is_there = target in aggregate.placements
        if is_there and not aggregate.mirrors(target, source):
            return False
        if here := aggregate.placements.get(source):
            age = aggregate.nodes[here.origin].born, not is_there
            oldest = min(oldest or age, age)
    return oldest is not None and oldest[1]


def _content(situation: Situation) -> Iterator[Aggregate]:
    everything = situation.view.all_aggregates()
    return (each for each in everything if each.classification is not e.Classification.ROOT)


def _taken(target: Point) -> errors.TreeringError:
    return errors.DimensionSpacePointAlreadyExists(f"The point {target} holds content already.")
