"""Setting a node's references, at its creation or later."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from command_service.rules.properties import present, typed_reference_properties
from command_service.rules.situation import (
    Decision,
    Situation,
    require_covers,
    require_non_root,
    require_occupies,
)
from treering._server.graph.records import Aggregate
from treering.errors import InvalidArgumentException, ReferenceCannotBeSet
from treering.model import events as e
from treering.model.commands import NamedReferences, SetNodeReferences
from treering.model.node_types import NodeType, PropertyScope, ReferenceDeclaration
from treering.model.points import Point
from treering.model.values import suggestion


def set_references(situation: Situation, command: SetNodeReferences) -> Decision:
    """One event for each name, since each has a scope of its own."""
    origin = command.source_origin_dimension_space_point
    situation.require_point(origin)
    source = situation.existing(command.source_node_aggregate_id)
    require_non_root(source)
    node_type = situation.known_type(source.node_type_name)
    lists = typed_references(command.all_references, node_type)
    require_occupies(source, origin)
    events = []
    for each in lists:
        if not _clears_leftover(situation, source, each):
            require_settable(situation, node_type, origin, each)
        declaration = node_type.references.get(each.reference_name)
        scope = declaration.scope if declaration else PropertyScope.NODE
        origins = situation.origins_in_scope(source, origin, scope)
        events.append(
            e.NodeReferencesWereSet(
                **situation.address,
                node_aggregate_id=source.id,
                affected_source_origin_dimension_space_points=tuple(origins),
                references=(as_stored(each),),
            )
        )
    if command.reference_name is None:
        return Decision(replace(command, references_by_name=lists), events)
    return Decision(replace(command, references=lists[0].references), events)


def _clears_leftover(situation: Situation, source: Aggregate, given: NamedReferences) -> bool:
    """What a node holds can be cleared, declared or not, and again once it has gone."""
    held = (link.name for node in source.nodes.values() for link in node.links)
    is_replay = situation.recorded_events is not None
    return not given.references and (is_replay or given.reference_name in held)


def typed_references(
    lists: Sequence[NamedReferences], node_type: NodeType
) -> tuple[NamedReferences, ...]:
    if lists and (name := _repeated(each.reference_name for each in lists)):
        problem = f"The reference {name!r} is given more than once; put its targets into one list."
        raise InvalidArgumentException(problem, reason="duplicate_name")
    return tuple(_typed(each, node_type) for each in lists)


def _typed(given: NamedReferences, node_type: NodeType) -> NamedReferences:
    name = given.reference_name
    references = tuple(
        replace(
            each, properties=present(typed_reference_properties(each.properties, node_type, name))
        )
        for each in given.references
    )
    if target := _repeated(each.target for each in references):
        problem = f"The reference {name!r} lists {target!r} more than once."
        raise InvalidArgumentException(problem, reason="duplicate_target")
    return replace(given, references=references)


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def require_settable(
    situation: Situation, node_type: NodeType, origin: Point, given: NamedReferences
) -> None:
    name, targets = given.reference_name, [each.target for each in given.references]
    declaration = _declared(node_type, name, len(targets))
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


def _declared(node_type: NodeType, name: str, count: int) -> ReferenceDeclaration:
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


def as_stored(typed: NamedReferences) -> e.ReferenceGroup:
    targets = tuple(e.StoredReference(each.target, each.properties) for each in typed.references)
    return e.ReferenceGroup(typed.reference_name, targets)
