"""Copying a subtree.

The copy's own events are its record of the source: when it is run again, it creates what it
created the first time, whatever has become of the source.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from command_service.rules.creation import place_below
from command_service.rules.siblings import last_everywhere
from command_service.rules.situation import (
    Decision,
    Situation,
    require_covers,
    require_non_root_type,
)
from treering._server.graph.records import Placement
from treering._server.graph.traversal import Visit, chunks, pre_order
from treering.errors import PermissionDenied
from treering.model import events as e
from treering.model.commands import CopyNodesRecursively

Creation = e.NodeAggregateWithNodeWasCreated


def copy(situation: Situation, command: CopyNodesRecursively) -> Decision:
    target = command.target_dimension_space_point
    if situation.recorded_events is None:
        new_ids, creations = _capture(situation, command)
    else:
        recorded = [each for each in situation.recorded_events if isinstance(each, Creation)]
        new_ids, creations = [each.node_aggregate_id for each in recorded], iter(recorded)
    top = next(creations)
    situation.require_point(target)
    node_type = situation.known_type(top.node_type_name)
    require_non_root_type(node_type)
    parent = situation.existing(command.target_parent_node_aggregate_id)
    situation.require_allowed_below(node_type, parent)
    situation.require_unused(*new_ids)
    sibling_id = command.target_succeeding_sibling_node_aggregate_id
    siblings = place_below(situation, parent, target, sibling_id)
    situation.require_name_free(command.target_node_name, parent)

    def events() -> Iterator[Creation]:
        yield replace(
            top,
            **situation.address,
            succeeding_siblings_for_coverage=siblings,
            parent_node_aggregate_id=parent.id,
            node_name=command.target_node_name,
            node_aggregate_classification=e.Classification.REGULAR,
        )
        last = last_everywhere(each.dimension_space_point for each in siblings)
        for creation in creations:
            yield replace(creation, **situation.address, succeeding_siblings_for_coverage=last)

    top_only = {command.source_node_aggregate_id: top.node_aggregate_id}
    return Decision(replace(command, node_aggregate_id_mapping=top_only), events())


def _capture(
    situation: Situation, command: CopyNodesRecursively
) -> tuple[list[str], Iterator[Creation]]:
    """The shape is read at once, for the copy may land inside the source; the nodes as needed."""
    source = situation.existing(command.source_node_aggregate_id)
    require_covers(source, command.source_dimension_space_point)
    top = source.placements[command.source_dimension_space_point]
    below = pre_order(situation.view, [Visit(top)], partial(_readable, situation))
    shape = [top, *(visit.placement for visit in below)]
    given = command.node_aggregate_id_mapping
    ids = {each.aggregate_id: given.get(each.aggregate_id) or situation.new_id() for each in shape}
    return list(ids.values()), _creations(situation, command, shape, ids)


def _readable(situation: Situation, visits: list[Visit]) -> list[Visit]:
    """The caller copies what it sees."""
    withheld = situation.withheld([each.id for each in visits])
    for each in situation.view.aggregates(withheld).values():
        if each.classification is e.Classification.TETHERED:
            raise PermissionDenied(
                "The copy needs a tethered document that no role of the token may read."
            )
    return [each for each in visits if each.id not in withheld]


def _creations(
    situation: Situation, command: CopyNodesRecursively, shape: list[Placement], ids: dict[str, str]
) -> Iterator[Creation]:
    for chunk in chunks(shape):
        for placement, node in zip(chunk, situation.view.nodes(chunk), strict=True):
            yield Creation(
                **situation.address,
                node_aggregate_id=ids[placement.aggregate_id],
                node_type_name=node.node_type_name,
                origin_dimension_space_point=command.target_dimension_space_point,
                succeeding_siblings_for_coverage=(),
                parent_node_aggregate_id=ids.get(placement.parent_id, ""),
                node_name=placement.name,
                initial_property_values={
                    name: e.PropertyValue(value, node.property_types[name])
                    for name, value in node.properties.items()
                },
                node_aggregate_classification=node.classification,
            )
