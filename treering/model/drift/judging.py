"""All the findings about one aggregate."""

from __future__ import annotations

from collections.abc import Iterator

from treering.model.content_model import ContentModel
from treering.model.drift.case import Case
from treering.model.drift.coverage import coverage_findings
from treering.model.drift.tree import as_a_child, as_a_parent
from treering.model.drift.values import value_findings
from treering.model.findings import Finding, FindingType, Remedy
from treering.model.structures import NodeStructure
from treering.model.values import suggestion


def child_names(model: ContentModel) -> dict[str, list[str]]:
    """By node type, the children that a structure has to describe."""
    declaring = (each for each in model.node_types.values() if each.tethered_children)
    return {each.name: list(each.tethered_children) for each in declaring}


def findings_about(structure: NodeStructure, model: ContentModel) -> Iterator[Finding]:
    case, name = Case(model, structure), structure.node_type_name
    if name not in model.node_types:
        message = f"Its type {name} is not declared.{suggestion(name, model.node_types)}"
        yield case.finding(FindingType.NODE_TYPE_MISSING, Remedy.REMOVAL, message)
        yield from as_a_child(case)
        return
    yield from _of_its_type(case)
    yield from as_a_child(case)
    yield from as_a_parent(case)
    yield from value_findings(case)
    yield from coverage_findings(case)


def _of_its_type(case: Case) -> Iterator[Finding]:
    structure, node_type = case.structure, case.node_type
    # A tethered child gets whichever type is declared for it.
    if node_type.abstract and not structure.is_tethered:
        message = f"Its type {node_type.name} is abstract. Give it one of the subtypes."
        yield case.finding(FindingType.NODE_TYPE_ABSTRACT, Remedy.MANUAL, message)
    if node_type.is_root != structure.is_root:
        it, its_type = ("a", "no") if structure.is_root else ("no", "a")
        message = f"It is {it} root, but {node_type.name} is {its_type} root type."
        yield case.finding(FindingType.ROOT_NODE_TYPE_WRONG, Remedy.MANUAL, message)


def inherited_findings(structure: NodeStructure, model: ContentModel) -> list[Finding]:
    """Those that a draft had when it was forked, about values that are still the same."""
    if (before := structure.at_fork) is None:
        return []
    found = findings_about(before, model)
    return [each for each in found if value_in(before, each) == value_in(structure, each)]


def value_in(structure: NodeStructure, finding: Finding) -> object:
    """What the finding's property or reference holds."""
    node = structure.node(finding.dimension_space_point)
    if not (node and finding.name) or finding.type is FindingType.TETHERED_NODE_MISSING:
        return None
    return node.properties.get(finding.name, node.links(finding.name) or None)
