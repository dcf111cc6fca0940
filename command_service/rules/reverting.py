"""One step of a restore or undo.

Its events are its record, as a copy's are: it says nothing about the past, which may have left the
history window when a draft runs it again. They are only checked against the state that they meet.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from command_service.rules.situation import (
    Decision,
    Situation,
    require_covers,
    require_occupies,
)
from treering import errors
from treering._server.graph.records import NO_PARENT, Aggregate
from treering._server.graph.traversal import child_aggregates, lineage
from treering.model import events as e
from treering.model.commands import NodeCommand
from treering.model.points import Point

Creation = e.NodeAggregateWithNodeWasCreated


class RevertNodeAggregate(NodeCommand, frozen=True, kw_only=True):
    """It is only ever recorded. Nobody can send it, and no hook sees it."""

    node_aggregate_id: str
    # The foremost of those that it is about. None for a name, a type and a root.
    dimension_space_point: Point | None = None
    # Otherwise it went against them from the start, as the past did or the step before it.
    fits_constraints: bool = True


def revert(situation: Situation, command: RevertNodeAggregate) -> Decision:
    def events() -> Iterator[e.ContentEvent]:
        for recorded in situation.recorded_events or ():
            assert isinstance(recorded, e.NodeEvent)
            event = _fitted(situation, replace(recorded, **situation.address))
            if command.fits_constraints:
                _require_constraints(situation, event)
            yield event

    return Decision(command, events())


def _fitted(situation: Situation, event: e.NodeEvent) -> e.NodeEvent:
    if isinstance(event, Creation):
        return _fitted_creation(situation, event)
    if isinstance(event, e.RootNodeAggregateWithNodeWasCreated):
        _check_root(situation, event)
        return event
    aggregate = situation.existing(event.node_aggregate_id)
    match event:
        case e.NodeVariantWasCreated():
            _check_variant(situation, aggregate, event)
        case e.NodeAggregateWasMoved():
            _check_move(situation, aggregate, event)
        case e.NodeAggregateWasRemoved():
            require_covers(aggregate, event.affected_covered_dimension_space_points[0])
        case e.SubtreeWasTagged() | e.SubtreeWasUntagged():
            require_covers(aggregate, event.affected_dimension_space_points[0])
        case e.NodeAggregateNameWasChanged():
            _require_name_free(situation, aggregate.id, event.new_node_name, aggregate.parent_ids)
        case e.NodeAggregateTypeWasChanged():
            situation.known_type(event.new_node_type_name)
        case e.NodeReferencesWereSet():
            require_occupies(aggregate, event.affected_source_origin_dimension_space_points[0])
        case e.NodePropertiesWereSet(origin_dimension_space_point=origin):
            require_occupies(aggregate, origin)
            coverage = tuple(situation.coverage(aggregate, origin))
            return replace(event, affected_dimension_space_points=coverage)
        case e.RootNodeAggregateDimensionsWereUpdated(covered_dimension_space_points=points):
            covered = tuple(dict.fromkeys((*points, *aggregate.placements)))
            return replace(event, covered_dimension_space_points=covered)
    return event


def _check_root(situation: Situation, event: e.RootNodeAggregateWithNodeWasCreated) -> None:
    situation.require_unused(event.node_aggregate_id)
    for root in child_aggregates(situation.view, NO_PARENT):
        if root.node_type_name == event.node_type_name:
            raise errors.RootNodeAggregateTypeIsAlreadyOccupied(
                f"{root.id!r} is the root of type {root.node_type_name} already."
            )


def _fitted_creation(situation: Situation, event: Creation) -> Creation:
    """It may add a node to an aggregate that has others."""
    id_, asked = event.node_aggregate_id, event.succeeding_siblings_for_coverage
    parent, name = situation.existing(event.parent_node_aggregate_id), event.node_name
    require_covers(parent, asked[0].dimension_space_point)
    siblings = tuple(each for each in asked if each.dimension_space_point in parent.placements)
    if aggregate := situation.view.aggregate(id_):
        kind = event.node_type_name, event.node_aggregate_classification
        if (
            event.origin_dimension_space_point in aggregate.nodes
            or (aggregate.node_type_name, aggregate.classification) != kind
            or any(each.dimension_space_point in aggregate.placements for each in siblings)
        ):
            situation.require_unused(id_)
        name = aggregate.name
        _require_not_below(situation, aggregate, parent, siblings)
    else:
        situation.known_type(event.node_type_name)
    if not (aggregate and parent.id in aggregate.parent_ids):
        _require_name_free(situation, id_, name, [parent.id])
    return replace(event, node_name=name, succeeding_siblings_for_coverage=siblings)


def _check_variant(
    situation: Situation, aggregate: Aggregate, event: e.NodeVariantWasCreated
) -> None:
    source, target = event.source_origin, event.target_origin
    require_occupies(aggregate, source)
    if target != source and target in aggregate.nodes:
        raise errors.DimensionSpacePointIsAlreadyOccupied(
            f"{aggregate.id!r} has a node with origin {target} already.",
            node_aggregate_id=aggregate.id,
        )
    if (point := event.siblings[0].dimension_space_point) not in aggregate.placements:
        require_covers(situation.existing(aggregate.home(source).parent_id), point)


def _check_move(situation: Situation, moved: Aggregate, event: e.NodeAggregateWasMoved) -> None:
    asked = event.succeeding_siblings_for_coverage
    require_covers(moved, asked[0].dimension_space_point)
    if parent_id := event.new_parent_node_aggregate_id:
        parent = situation.existing(parent_id)
        siblings = [each for each in asked if each.dimension_space_point in moved.placements]
        for each in siblings:
            require_covers(parent, each.dimension_space_point)
        _require_not_below(situation, moved, parent, siblings)
        if parent_id not in moved.parent_ids:
            _require_name_free(situation, moved.id, moved.name, [parent_id])


def _require_not_below(
    situation: Situation, child: Aggregate, parent: Aggregate, siblings: Iterable[e.Sibling]
) -> None:
    for point in (each.dimension_space_point for each in siblings):
        if any(x.aggregate_id == child.id for x in lineage(situation.view, point, parent.id)):
            raise errors.NodeAggregateIsDescendant(
                f"{child.id!r} cannot move below {parent.id!r}, which is its descendant."
            )


def _require_name_free(
    situation: Situation, id_: str, name: str | None, parent_ids: Iterable[str]
) -> None:
    """Unlike an editor, it may take a name that is reserved for a tethered child."""
    for parent_id in parent_ids:
        for holder in situation.view.named_children(parent_id, name) if name else ():
            if holder.id != id_:
                raise errors.NodeNameIsAlreadyCovered(
                    f"Below {parent_id!r}, the name {name!r} is taken by {holder.id!r}.",
                    node_aggregate_id=holder.id,
                )


def fits_constraints(situation: Situation, event: e.NodeEvent) -> bool:
    try:
        _require_constraints(situation, event)
    except errors.NodeConstraintException:
        return False
    return True


def _require_constraints(situation: Situation, event: e.NodeEvent) -> None:
    view, node_types = situation.view, situation.model.node_types
    match event:
        case Creation(node_aggregate_classification=e.Classification.REGULAR):
            type_name, parent_ids = event.node_type_name, [event.parent_node_aggregate_id]
        case e.NodeAggregateWasMoved(new_parent_node_aggregate_id=str(parent_id)):
            type_name = situation.existing(event.node_aggregate_id).node_type_name
            parent_ids = [parent_id]
        case e.NodeAggregateTypeWasChanged(new_node_type_name=type_name):
            own = situation.existing(event.node_aggregate_id)
            nodes = {x: replace(node, node_type_name=type_name) for x, node in own.nodes.items()}
            for child in child_aggregates(view, own.id):
                if not child.is_tethered and (child_type := node_types.get(child.node_type_name)):
                    situation.require_allowed_below(child_type, replace(own, nodes=nodes))
            parent_ids = own.parent_ids
        case _:
            return
    for parent in view.aggregates(parent_ids).values():
        if node_type := node_types.get(type_name):
            situation.require_allowed_below(node_type, parent)
