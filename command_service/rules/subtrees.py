"""Tagging, disabling and removing: commands that act on a node with its descendants."""

from __future__ import annotations

from collections.abc import Iterable

from command_service.rules.situation import (
    Decision,
    Situation,
    by_hash,
    require_covers,
    require_non_root,
    require_untethered,
)
from treering._server.graph.records import Aggregate
from treering.errors import TetheredNodeAggregateCannotBeRemoved
from treering.model import commands as c
from treering.model import events as e
from treering.model.identifiers import DISABLED, REMOVED
from treering.model.points import Point

Tagging = c.TagSubtree | c.UntagSubtree | c.DisableNodeAggregate | c.EnableNodeAggregate


def tag(situation: Situation, command: Tagging) -> Decision:
    point = command.covered_dimension_space_point
    situation.require_point(point)
    aggregate = situation.existing(command.node_aggregate_id)
    require_covers(aggregate, point)
    name = command.tag if isinstance(command, c.TagSubtree | c.UntagSubtree) else DISABLED
    adds = isinstance(command, c.TagSubtree | c.DisableNodeAggregate)
    if adds and name == REMOVED and situation.recorded_events is None:
        require_non_root(aggregate)
        require_untethered(aggregate)
    if adds == (name in aggregate.placements[point].tags):
        return Decision(command, [])
    event = (e.SubtreeWasTagged if adds else e.SubtreeWasUntagged)(
        **situation.address,
        node_aggregate_id=aggregate.id,
        affected_dimension_space_points=_selected_points(situation, aggregate, command),
        tag=name,
    )
    return Decision(command, [event])


def tagging(situation: Situation, id_: str, tag: str, points: Iterable[Point]) -> e.ContentEvent:
    return e.SubtreeWasTagged(
        **situation.address,
        node_aggregate_id=id_,
        affected_dimension_space_points=tuple(points),
        tag=tag,
    )


def remove(situation: Situation, command: c.RemoveNodeAggregate) -> Decision:
    point = command.covered_dimension_space_point
    aggregate = situation.existing(command.node_aggregate_id)
    situation.require_point(point)
    if aggregate.is_tethered:
        raise TetheredNodeAggregateCannotBeRemoved(
            f"{aggregate.id!r} is tethered, and only goes with its parent.",
            node_aggregate_id=aggregate.id,
        )
    require_covers(aggregate, point)
    if command.removal_attachment_point:
        situation.existing(command.removal_attachment_point)
    if _selects_all(command):
        origins = aggregate.origins
    else:
        below = situation.model.dimensions.specializations(aggregate.placements[point].origin)
        origins = [origin for origin in below if origin in aggregate.nodes]
    spared = command.spared_origins
    selected = _selected_points(situation, aggregate, command)
    if not (points := tuple(x for x in selected if aggregate.placements[x].origin not in spared)):
        return Decision(command, [])
    event = e.NodeAggregateWasRemoved(
        **situation.address,
        node_aggregate_id=aggregate.id,
        affected_occupied_dimension_space_points=tuple(x for x in origins if x not in spared),
        affected_covered_dimension_space_points=points,
        removal_attachment_point=command.removal_attachment_point,
    )
    return Decision(command, [event])


def _selects_all(command: c.CoverageCommand) -> bool:
    return command.node_variant_selection_strategy is c.NodeVariantSelectionStrategy.ALL_VARIANTS


def _selected_points(
    situation: Situation, aggregate: Aggregate, command: c.CoverageCommand
) -> tuple[Point, ...]:
    if _selects_all(command):
        return tuple(by_hash(aggregate.placements))
    return tuple(situation.within_specializations(command.covered_dimension_space_point, aggregate))
