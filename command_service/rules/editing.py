"""Setting a node's properties, references and name."""

from __future__ import annotations

from collections import Counter

from msgspec.structs import replace

from command_service.rules.properties import (
    TypedValues,
    present,
    typed_properties,
    typed_reference_properties,
)
from command_service.rules.situation import (
    Decision,
    Situation,
    require_covers,
    require_non_root,
    require_occupies,
    require_untethered,
)
from treering._server.graph.records import Aggregate
from treering.errors import InvalidArgumentException, ReferenceCannotBeSet
from treering.model import commands as c
from treering.model import events as e
from treering.model.node_types import NodeType, PropertyScope, ReferenceDeclaration
from treering.model.points import Point
from treering.model.values import suggestion


def set_properties(situation: Situation, command: c.SetNodeProperties) -> Decision:
    origin = command.origin_dimension_space_point
    situation.require_point(origin)
    aggregate = situation.existing(command.node_aggregate_id)
    require_non_root(aggregate)
    node_type = situation.known_type(aggregate.node_type_name)
    values = typed_properties(command.property_values, node_type)
    require_occupies(aggregate, origin)

    by_origin: dict[Point, TypedValues] = {}
    for name, value in values.items():
        # A command that is run again may meet a type that no longer declares the property.
        declaration = node_type.properties.get(name)
        scope = declaration.scope if declaration else PropertyScope.NODE
        for each in _origins_in_scope(situation, aggregate, origin, scope):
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


def set_references(situation: Situation, command: c.SetNodeReferences) -> Decision:
    origin, name = command.source_origin_dimension_space_point, command.reference_name
    situation.require_point(origin)
    source = situation.existing(command.source_node_aggregate_id)
    require_non_root(source)
    node_type = situation.known_type(source.node_type_name)
    references = tuple(
        replace(
            each, properties=present(typed_reference_properties(each.properties, node_type, name))
        )
        for each in command.references
    )
    targets = Counter(each.target for each in references)
    for target, count in targets.items():
        if count > 1:
            problem = f"The reference {name!r} lists {target!r} more than once."
            raise InvalidArgumentException(problem, reason="duplicate_target")
    require_occupies(source, origin)
    declaration = _declared_reference(node_type, name, len(references))
    existing = situation.view.aggregates(targets)
    for target_id in targets:
        aggregate = existing.get(target_id) or situation.existing(target_id)
        require_non_root(aggregate)
        require_covers(aggregate, origin)
        target_type = situation.model.node_types.get(aggregate.node_type_name)
        if target_type and not declaration.constraints.allows(target_type):
            raise ReferenceCannotBeSet(
                f"The reference {name!r} of {node_type.name} cannot point to a {target_type.name}.",
                reason="node_type",
            )

    stored = tuple(e.StoredReference(each.target, each.properties) for each in references)
    origins = _origins_in_scope(situation, source, origin, declaration.scope)
    event = e.NodeReferencesWereSet(
        **situation.address,
        node_aggregate_id=source.id,
        affected_source_origin_dimension_space_points=tuple(origins),
        references=(e.ReferenceGroup(name, stored),),
    )
    return Decision(replace(command, references=references), [event])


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


def _declared_reference(node_type: NodeType, name: str, count: int) -> ReferenceDeclaration:
    if (declaration := node_type.references.get(name)) is None:
        problem = f"The reference {name!r} is not declared in {node_type.name}."
        raise ReferenceCannotBeSet(
            problem + suggestion(name, node_type.references), reason="undeclared"
        )
    if declaration.max_items is not None and count > declaration.max_items:
        raise ReferenceCannotBeSet(
            f"The reference {name!r} of {node_type.name} takes {declaration.max_items} at most.",
            reason="max_items",
        )
    return declaration


def _origins_in_scope(
    situation: Situation, aggregate: Aggregate, origin: Point, scope: PropertyScope
) -> list[Point]:
    if scope is PropertyScope.NODE_AGGREGATE:
        return aggregate.origins
    if scope is PropertyScope.SPECIALIZATIONS:
        return [
            p for p in situation.model.dimensions.specializations(origin) if p in aggregate.nodes
        ]
    return [origin]
