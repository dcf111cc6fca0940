"""Findings about properties and references. No message quotes a value, which may be personal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from treering.model.drift.case import Case
from treering.model.findings import Finding, FindingType, Remedy
from treering.model.node_types import PropertyDeclaration, ReferenceDeclaration
from treering.model.nodes import Link
from treering.model.property_types import PropertyType, WrongType
from treering.model.structures import StructureNode


def value_findings(case: Case) -> Iterator[Finding]:
    # A root holds no values, whatever its type declares.
    for node in () if case.structure.is_root else case.structure.nodes:
        yield from _of_properties(case, node)
        yield from _of_defaults(case, node)
        yield from _of_references(case, node)


def _of_properties(case: Case, node: StructureNode) -> Iterator[Finding]:
    declared, owner = case.node_type.properties, case.node_type.name
    for name, value in node.properties.items():
        if name not in declared:
            message = f"It holds the property {name!r}, which {owner} does not declare."
            yield case.finding(
                FindingType.OBSOLETE_PROPERTY, Remedy.REMOVAL, message, node.origin, name
            )
            continue
        declaration, stored = declared[name], node.property_types[name]
        if not fits(declaration, value, stored):
            message = f"The value of {name!r} is no {declaration.declared_type}."
            remedy = Remedy.REMOVAL
        elif declaration.type and not _is_readable(case, declaration.type, value, stored):
            message = f"The value of {name!r} is stored as a {stored}, and cannot be read as one."
            remedy = Remedy.REPAIR
        else:
            continue
        kind = FindingType.NON_DESERIALIZABLE_PROPERTY
        yield case.finding(kind, remedy, message, node.origin, name)


def fits(declaration: PropertyDeclaration, value: Any, stored_type: str = "") -> bool:
    if declaration.type is None:
        return True
    # Only the default of a property without a type is stored as a string without being one.
    is_default = not declaration.is_typed and stored_type == declaration.type.name
    return is_default or _accepts(declaration.type, value)


def _is_readable(case: Case, declared: PropertyType, value: Any, stored_type: str) -> bool:
    if stored_type == declared.name:
        return True
    stored = case.model.property_types.find(stored_type)
    return stored is not None and _accepts(stored, value)


def _accepts(property_type: PropertyType, value: Any) -> bool:
    try:
        property_type.accept(value)
    except WrongType:
        return False
    return True


def _of_defaults(case: Case, node: StructureNode) -> Iterator[Finding]:
    if not case.model.dimensions.allows(node.origin):
        return
    for name, declaration in case.node_type.properties.items():
        has_had_it = name in node.properties or name in node.unset_properties
        if declaration.default is not None and not has_had_it:
            message = f"It lacks the property {name!r}, which has a default."
            yield case.finding(
                FindingType.MISSING_DEFAULT_VALUE, Remedy.REPAIR, message, node.origin, name
            )


def _of_references(case: Case, node: StructureNode) -> Iterator[Finding]:
    for name in dict.fromkeys(link.name for link in node.references):
        if (declaration := case.node_type.references.get(name)) is None:
            kind = FindingType.OBSOLETE_REFERENCE
            message = (
                f"It holds the reference {name!r}, which {case.node_type.name} does not declare."
            )
        elif faults := fitting_links(case, declaration, node.links(name))[1]:
            kind, message = FindingType.DISALLOWED_REFERENCE, f"The reference {name!r} {faults[0]}."
        else:
            continue
        yield case.finding(kind, Remedy.REMOVAL, message, node.origin, name)


def fitting_links(
    case: Case, declaration: ReferenceDeclaration, links: list[Link]
) -> tuple[list[Link], list[str]]:
    """What the declaration allows of them, and what is wrong with the rest."""
    kept, faults, declared = [], [], declaration.properties
    for link in links:
        target = case.model.node_types.get(case.structure.target_types.get(link.target, ""))
        if target and not declaration.constraints.allows(target):
            faults.append(f"cannot point to {link.target!r}, which is a {target.name}")
            continue
        values = dict(link.properties or {})
        for name in [x for x in values if x not in declared or not fits(declared[x], values[x])]:
            why = f"is no {declared[name].declared_type}" if name in declared else "is not declared"
            faults.append(f"has the property {name!r}, which {why}")
            del values[name]
        kept.append(replace(link, properties=values))
    if declaration.max_items is not None and len(kept) > declaration.max_items:
        faults.append(f"has {len(kept)} targets, but takes {declaration.max_items} at most")
    return kept[: declaration.max_items], faults
