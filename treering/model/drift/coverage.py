"""Findings about the points at which an aggregate shows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from treering.model.drift.case import Case
from treering.model.findings import Finding, FindingType, Remedy
from treering.model.points import Point
from treering.model.structures import StructureNode, StructureParent

_IF_RENAMED = "If it was renamed, send MoveDimensionSpacePoint."
_MOST_LISTED = 5


def coverage_findings(case: Case) -> Iterator[Finding]:
    if case.structure.is_root:
        yield from _of_root(case)
        return
    for node in case.structure.nodes:
        yield from _of_node(case, node.origin)
    for parent in case.structure.parents:
        if parent.root_points:
            yield from _of_new_fallbacks(case, parent)


def _of_root(case: Case) -> Iterator[Finding]:
    allowed, covered = case.model.dimensions.points, case.structure.covered_points
    kind = FindingType.ROOT_COVERAGE_WRONG
    if dropped := _dropped(case, covered):
        remedy = Remedy.MANUAL if dropped == covered else Remedy.REMOVAL
        message = f"It covers {_listed(dropped)}, which is not allowed. {_IF_RENAMED}"
        yield case.finding(kind, remedy, message)
    elif missing := sorted(set(allowed) - set(covered), key=str):
        yield case.finding(kind, Remedy.REPAIR, f"It does not cover {_listed(missing)}.")


def _of_node(case: Case, origin: Point) -> Iterator[Finding]:
    dimensions = case.model.dimensions
    covered = [each.point for each in case.structure.places_of(origin)]
    if not dimensions.allows(origin):
        kind, stray = FindingType.ORIGIN_NOT_ALLOWED, covered
        message = f"Its origin {origin} is not allowed."
    elif stray := [x for x in covered if x not in dimensions.specializations(origin)]:
        kind = FindingType.NODE_COVERS_GENERALIZATION_OR_PEERS
        message = f"It shows at {_listed(stray)}, which does not fall back to {origin}."
    else:
        return
    if needed := [each for each in stray if dimensions.allows(each)]:
        advice = f"Give it a variant at {_listed(needed)}, or remove it there."
        yield case.finding(kind, Remedy.MANUAL, f"{message} {advice}", origin)
    else:
        yield case.finding(kind, Remedy.REMOVAL, f"{message} {_IF_RENAMED}", origin)


def _of_new_fallbacks(case: Case, root: StructureParent) -> Iterator[Finding]:
    # A dropped point may be the new one's old name, and could not be moved there afterwards.
    remedy = Remedy.REMOVAL if _dropped(case, root.root_points) else Remedy.REPAIR
    unreached = (point for node in case.structure.nodes for point in _unreached(case, node, root))
    for point in dict.fromkeys(unreached):
        message = f"It does not show at {point}, which is new and falls back to it."
        yield case.finding(FindingType.FALLBACK_COVERAGE_MISSING, remedy, message, point)


def _unreached(case: Case, node: StructureNode, root: StructureParent) -> Iterator[Point]:
    """At a point that is not new, a node is absent because an editor has removed it there."""
    structure, dimensions = case.structure, case.model.dimensions
    settled = {*structure.covered_points, *set(root.root_points).difference(node.later_points)}
    reached = {x.point for x in structure.places_of(node.origin) if x.parent_id == root.id}
    for point in dimensions.specializations(node.origin)[1:]:
        if point not in settled and reached.intersection(dimensions.direct_generalizations(point)):
            reached.add(point)
            yield point


def _dropped(case: Case, points: Iterable[Point]) -> list[Point]:
    return [each for each in points if not case.model.dimensions.allows(each)]


def _listed(points: list[Point]) -> str:
    more = f" and {len(points) - _MOST_LISTED} more" if len(points) > _MOST_LISTED else ""
    return ", ".join(map(str, islice(points, _MOST_LISTED))) + more
