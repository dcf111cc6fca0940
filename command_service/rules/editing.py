"""Setting a node's properties and name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from command_service.rules.properties import (
    TypedValues,
    present,
    typed_properties,
)
from command_service.rules.situation import (
    Decision,
    Situation,
    require_non_root,
    require_occupies,
    require_untethered,
)
from treering._server.graph.records import Aggregate
from treering.model import commands as c
from treering.model import events as e
from treering.model.node_types import PropertyScope
from treering.model.points import Point


def set_properties(situation: Situation, command: c.SetNodeProperties) -> Decision:
    origin = command.origin_dimension_space_point
    situation.require_point(origin)
    aggregate = situation.existing(command.node_aggregate_id)
    require_non_root(aggregate)
    node_type = situation.known_type(aggregate.node_type_name)
    given = command.property_values
    values = dict.fromkeys(given) | typed_properties(
        _without_leftovers(given, aggregate), node_type
    )
    require_occupies(aggregate, origin)

    by_origin: dict[Point, TypedValues] = {}
    for name, value in values.items():
        # A leftover has no declaration, and neither may what a command that is run again sets.
        declaration = node_type.properties.get(name)
        scope = declaration.scope if declaration else PropertyScope.NODE
        for each in situation.origins_in_scope(aggregate, origin, scope):
            by_origin.setdefault(each, {})[name] = value
    events = [
        e.NodePropertiesWereSet(
            **situation.address,
            node_aggregate_id=aggregate.id,
            origin_dimension_space_point=each,
            affected_dimension_space_points=tuple(situation.coverage(aggregate, each)),
            property_values=present(own),
            properties_to_unset=tuple(name for name, value in own.items() if value is None),
        )
        for each, own in by_origin.items()
    ]
    return Decision(replace(command, property_values=values), events)


def _without_leftovers(values: Mapping[str, Any], aggregate: Aggregate) -> dict[str, Any]:
    """What a node holds can be unset, declared or not. Any other undeclared name is a slip."""
    nodes = aggregate.nodes.values()
    return {
        name: value
        for name, value in values.items()
        if value is not None or not any(name in node.properties for node in nodes)
    }


def rename(situation: Situation, command: c.ChangeNodeAggregateName) -> Decision:
    aggregate = situation.existing(command.node_aggregate_id)
    require_non_root(aggregate)
    require_untethered(aggregate)
    for parent in situation.view.aggregates(aggregate.parent_ids).values():
        situation.require_name_free(command.new_node_name, parent)
    event = e.NodeAggregateNameWasChanged(
        **situation.address, node_aggregate_id=aggregate.id, new_node_name=command.new_node_name
    )
    return Decision(command, [event])
