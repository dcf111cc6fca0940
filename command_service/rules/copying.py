"""Copying a subtree.

The copy's own events are its record of the source: when it is run again, it creates what it
created the first time, whatever has become of the source.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from command_service.rules.creation import place_below
from command_service.rules.originals import Original
from command_service.rules.siblings import last_everywhere
from command_service.rules.situation import (
    Decision,
    Situation,
    require_non_root_type,
)
from command_service.rules.subtrees import tagging
from treering.model import events as e
from treering.model.commands import CopyNodesRecursively

Creation = e.NodeAggregateWithNodeWasCreated


def copy(situation: Situation, command: CopyNodesRecursively) -> Decision:
    target = command.target_dimension_space_point
    if situation.recorded_events is None:
        original = Original(situation, command)
        new_ids, steps = list(original.new_ids.values()), original.events()
    else:
        recorded = situation.recorded_events
        new_ids = [each.node_aggregate_id for each in recorded if isinstance(each, Creation)]
        steps = iter(recorded)
    top = next(steps)
    assert isinstance(top, Creation)
    situation.require_point(target)
    node_type = situation.known_type(top.node_type_name)
    require_non_root_type(node_type)
    parent = situation.existing(command.target_parent_node_aggregate_id)
    situation.require_allowed_below(node_type, parent)
    situation.require_unused(*new_ids)
    sibling_id = command.target_succeeding_sibling_node_aggregate_id
    siblings = place_below(situation, parent, target, sibling_id)
    situation.require_name_free(command.target_node_name, parent)

    def events() -> Iterator[e.ContentEvent]:
        yield replace(
            top,
            **situation.address,
            succeeding_siblings_for_coverage=siblings,
            parent_node_aggregate_id=parent.id,
            node_name=command.target_node_name,
            node_aggregate_classification=e.Classification.REGULAR,
        )
        coverage = [each.dimension_space_point for each in siblings]
        last = last_everywhere(coverage)
        for step in steps:
            if isinstance(step, Creation):
                yield replace(step, **situation.address, succeeding_siblings_for_coverage=last)
            elif isinstance(step, e.SubtreeWasTagged):
                tagged = step.affected_dimension_space_points
                # The fallbacks may be more than they were the first time.
                if points := [p for p in coverage if target in tagged or p in tagged]:
                    yield tagging(situation, step.node_aggregate_id, step.tag, points)

    top_only = {command.source_node_aggregate_id: top.node_aggregate_id}
    return Decision(replace(command, node_aggregate_id_mapping=top_only), events())
