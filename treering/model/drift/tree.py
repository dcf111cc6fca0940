"""Findings about tethered children, and about what is allowed below what."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from treering.model.drift.case import Case
from treering.model.events import Classification
from treering.model.findings import Finding, FindingType, Remedy
from treering.model.node_types import NodeType, NodeTypes
from treering.model.points import Point
from treering.model.structures import StructureParent, StructurePlace


def as_a_child(case: Case) -> Iterator[Finding]:
    structure, node_types = case.structure, case.model.node_types
    for parent in structure.parents:
        parent_type = node_types.get(parent.node_type_name)
        if parent_type:
            yield from _against_tethered_children(case, parent_type)
        own_type = node_types.get(structure.node_type_name)
        if not (parent_type and own_type) or structure.name in parent_type.tethered_children:
            continue
        if denial := _denial(node_types, parent, own_type):
            message = f"A {own_type.name} is not allowed {denial}."
            for place in structure.places:
                if place.parent_id == parent.id:
                    kind = FindingType.DISALLOWED_CHILD_NODE
                    yield case.finding(kind, Remedy.REMOVAL, message, place.point)


def _against_tethered_children(case: Case, parent_type: NodeType) -> Iterator[Finding]:
    child, parent = case.structure, parent_type.name
    found = partial(case.finding, declared_by=parent)
    declared = parent_type.tethered_children.get(child.name or "")
    if declared is None:
        if child.is_tethered:
            message = f"{parent} declares no tethered child {child.name!r}."
            yield found(FindingType.DISALLOWED_TETHERED_NODE, Remedy.REMOVAL, message)
    elif not child.is_tethered:
        message = f"{parent} needs the name {child.name!r} for a tethered child. Rename this one."
        yield found(FindingType.NODE_IS_NOT_TETHERED_BUT_SHOULD_BE, Remedy.MANUAL, message)
    elif declared.node_type_name != child.node_type_name:
        message = (
            f"It is a {child.node_type_name}, but {parent} declares {child.name!r} as a "
            f"{declared.node_type_name}. Changing the parent's type to {parent} converts it."
        )
        yield found(FindingType.TETHERED_NODE_TYPE_WRONG, Remedy.MANUAL, message)


def _denial(node_types: NodeTypes, parent: StructureParent, child: NodeType) -> str | None:
    """As for a new child: below a tethered one, the type that declares it has the last word."""
    is_declared = False
    for name in parent.parent_type_names:
        declaring = node_types.get(name)
        if declaring and (declared := declaring.tethered_children.get(parent.name or "")):
            is_declared = parent.classification is Classification.TETHERED
            if not node_types.constraints_below(declared).allows(child):
                return f"in the child {parent.name!r} of a {name}"
    if is_declared or node_types[parent.node_type_name].constraints.allows(child):
        return None
    return f"as a child of a {parent.node_type_name}"


def as_a_parent(case: Case) -> Iterator[Finding]:
    if not (declared := case.node_type.tethered_children):
        return
    for origin, places in tethering_places(case).items():
        for name, child in declared.items():
            if lacking(case, name, origin, places):
                message, remedy = f"It lacks the tethered child {name!r}.", Remedy.REPAIR
                if child.node_type_name not in case.model.node_types:
                    message += f" Declare that one's type, {child.node_type_name}."
                    remedy = Remedy.MANUAL
                yield case.finding(FindingType.TETHERED_NODE_MISSING, remedy, message, origin, name)
        if any(order_wanted(case, each) for each in places):
            message = f"Its tethered children are not in the order {', '.join(declared)}."
            kind = FindingType.TETHERED_NODE_WRONGLY_ORDERED
            yield case.finding(kind, Remedy.REPAIR, message, origin)


def tethering_places(case: Case) -> dict[Point, list[StructurePlace]]:
    """Each origin that its tethered children should have, with the places that go with it."""
    structure, dimensions = case.structure, case.model.dimensions
    if structure.is_root:
        origins = [x for x in dimensions.root_generalizations() if x in structure.covered_points]
    else:
        origins = [each.origin for each in structure.nodes if dimensions.allows(each.origin)]
    by_point = {each.point: each for each in structure.places}
    return {
        origin: [
            by_point[point]
            for point in dimensions.specializations(origin)
            if point in by_point and (structure.is_root or by_point[point].origin == origin)
        ]
        for origin in origins
    }


def lacking(case: Case, name: str, origin: Point, places: list[StructurePlace]) -> list[Point]:
    """The points at which no child has that name."""
    holders = {each.id for each in case.structure.children if each.name == name}
    points = [each.point for each in places if holders.isdisjoint(each.child_ids)]
    # What a root's child lacks in a fallback, the shine-through brings.
    return [] if case.structure.is_root and origin not in points else points


def order_wanted(case: Case, place: StructurePlace) -> list[str]:
    """The ids of its tethered children there as declared, or none if that is their order."""
    declared = list(case.node_type.tethered_children)
    rank = {
        each.id: declared.index(each.name)
        for each in case.structure.children
        if each.classification is Classification.TETHERED
    }
    present = [id_ for id_ in place.child_ids if id_ in rank]
    wanted = sorted(present, key=rank.__getitem__)
    return [] if wanted == present else wanted
