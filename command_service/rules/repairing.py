"""Mending one finding of the model check.

The command says what is wrong, not what to write, and the aggregate is judged anew whenever it
runs. So in a rebase it does nothing where someone else has mended the fault. One that deletes
keeps a digest of what it took, and does nothing either if that has been edited since.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import msgspec
from msgspec.structs import replace

from command_service.rules import dimensions, tethering
from command_service.rules.properties import default_of, stored_type_name
from command_service.rules.situation import Decision, Situation, by_hash
from treering._server.graph.records import Aggregate
from treering._server.graph.structures import structures_of
from treering._server.graph.traversal import Visit, chunks, lineage, pre_order
from treering.errors import TreeringError
from treering.model import commands as c
from treering.model import events as e
from treering.model.drift.case import Case
from treering.model.drift.coverage import coverage_findings
from treering.model.drift.judging import findings_about, value_in
from treering.model.drift.values import fitting_links
from treering.model.findings import Finding, FindingType, Remedy
from treering.model.points import Point

Events = Iterable[e.ContentEvent]


def repair(situation: Situation, command: c.RepairNodeAggregate) -> Decision:
    if (aggregate := situation.view.aggregate(command.node_aggregate_id)) is None:
        return Decision(command, [])
    case = _case(situation, aggregate, command.finding_type)
    asked = command.finding_type, command.dimension_space_point, command.name
    found = findings_about(case.structure, situation.model)
    finding = next((x for x in found if (x.type, x.dimension_space_point, x.name) == asked), None)
    if finding is None or not finding.remedy.is_within(command.allow_removal):
        return Decision(command, [])
    mend = _REPAIRS[finding.type]
    if finding.remedy is Remedy.REMOVAL:
        is_of_nodes = mend is _remove
        at_stake = (
            _subtrees(situation, finding) if is_of_nodes else [value_in(case.structure, finding)]
        )
        if command.content_digest not in ("", digest := _digest(at_stake)):
            return Decision(command, [])
        command = replace(command, content_digest=digest)
    try:
        return Decision(command, list(mend(situation, case, finding)))
    except TreeringError:
        # What has become impossible is for the next check to report, and holds up no rebase.
        if situation.recorded_events is None:
            raise
        return Decision(command, [])


def _case(situation: Situation, aggregate: Aggregate, type_: FindingType) -> Case:
    node_type = situation.model.node_types.get(aggregate.node_type_name)
    needs_children = _REPAIRS.get(type_) in (tethering.provide, tethering.put_in_order)
    names = {node_type.name: node_type.tethered_children} if node_type and needs_children else {}
    return Case(situation.model, *structures_of(situation.view, [aggregate], names))


def _digest(values: Iterable[object]) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for each in values:
        digest.update(msgspec.json.encode(each, order="sorted"))
    return digest.hexdigest()


# Nodes


def _doomed(situation: Situation, finding: Finding) -> list[Point]:
    if (point := finding.dimension_space_point) is not None:
        return [point]
    return by_hash(situation.existing(finding.node_aggregate_id).placements)


def _subtrees(situation: Situation, finding: Finding) -> Iterator[object]:
    view, top = situation.view, situation.existing(finding.node_aggregate_id)
    for point in _doomed(situation, finding):
        start = Visit(top.placements[point])
        for visits in chunks(chain([start], pre_order(view, [start]))):
            placements = [each.placement for each in visits]
            for placement, node in zip(placements, view.nodes(placements), strict=True):
                yield placement.aggregate_id, placement.origin, node.properties, node.links


def _remove(situation: Situation, case: Case, finding: Finding) -> Events:
    points = tuple(_doomed(situation, finding))
    yield e.NodeAggregateWasRemoved(
        **situation.address,
        node_aggregate_id=finding.node_aggregate_id,
        affected_occupied_dimension_space_points=tuple(filter(case.structure.node, points)),
        affected_covered_dimension_space_points=points,
    )


# Values. Whatever their scope, only the one node is written: its variants are judged by themselves.


def _mend_property(situation: Situation, case: Case, finding: Finding) -> Events:
    origin, name, node_type = finding.dimension_space_point, finding.name, case.node_type
    assert origin is not None and name is not None
    aggregate, declaration = situation.existing(case.structure.id), node_type.properties.get(name)
    held, values = aggregate.nodes[origin].properties, {}
    if declaration and name in held and finding.remedy is Remedy.REPAIR:
        values[name] = e.PropertyValue(held[name], stored_type_name(declaration))
    elif declaration and declaration.default is not None:
        values[name] = default_of(name, declaration, node_type.name, situation.now)
    yield e.NodePropertiesWereSet(
        **situation.address,
        node_aggregate_id=aggregate.id,
        origin_dimension_space_point=origin,
        affected_dimension_space_points=tuple(situation.coverage(aggregate, origin)),
        property_values=values,
        properties_to_unset=() if values else (name,),
    )


def _mend_reference(situation: Situation, case: Case, finding: Finding) -> Events:
    node, name = case.structure.node(finding.dimension_space_point), finding.name
    assert node is not None and name is not None
    kept = []
    if declaration := case.node_type.references.get(name):
        for link in fitting_links(case, declaration, node.links(name))[0]:
            values = {
                key: e.PropertyValue(value, stored_type_name(declaration.properties[key]))
                for key, value in (link.properties or {}).items()
            }
            kept.append(e.StoredReference(link.target, values))
    yield e.NodeReferencesWereSet(
        **situation.address,
        node_aggregate_id=case.structure.id,
        affected_source_origin_dimension_space_points=(node.origin,),
        references=(e.ReferenceGroup(name, tuple(kept)),),
    )


# Whole points


def _update_root(situation: Situation, case: Case, finding: Finding) -> Events:
    point = case.structure.places[0].point
    top = lineage(situation.view, point, case.structure.id)[-1]
    # An update by 0.1 may have left the top without its root at that point.
    update = c.UpdateRootNodeAggregateDimensions(
        node_aggregate_id=top.parent_id or top.aggregate_id
    )
    return dimensions.update_root(situation, update).events


def _shine_through(situation: Situation, case: Case, finding: Finding) -> Events:
    target = finding.dimension_space_point
    assert target is not None
    candidates = situation.model.dimensions.direct_generalizations(target)
    missing = {x.dimension_space_point for x in coverage_findings(case) if x.type is finding.type}
    # A new point that falls back only to other new ones has to wait for those.
    if not (sources := [each for each in candidates if each not in missing]):
        return []
    source = _richest(situation, sources)
    addition = c.AddDimensionShineThrough(source=source, target=target)
    return dimensions.add_shine_through(situation, addition).events


def _richest(situation: Situation, points: list[Point]) -> Point:
    """The one that most origins in use reach. For German in Switzerland: English there."""
    if len(points) == 1:
        return points[0]
    origins = {origin for each in situation.view.all_aggregates() for origin in each.nodes}
    reach = [situation.model.dimensions.specializations(each) for each in origins]
    return max(points, key=lambda point: sum(point in each for each in reach))


_REPAIRS: dict[FindingType, Callable[[Situation, Case, Finding], Events]] = {
    FindingType.TETHERED_NODE_MISSING: tethering.provide,
    FindingType.TETHERED_NODE_WRONGLY_ORDERED: tethering.put_in_order,
    FindingType.DISALLOWED_TETHERED_NODE: _remove,
    FindingType.NODE_TYPE_MISSING: _remove,
    FindingType.DISALLOWED_CHILD_NODE: _remove,
    FindingType.OBSOLETE_PROPERTY: _mend_property,
    FindingType.NON_DESERIALIZABLE_PROPERTY: _mend_property,
    FindingType.MISSING_DEFAULT_VALUE: _mend_property,
    FindingType.OBSOLETE_REFERENCE: _mend_reference,
    FindingType.DISALLOWED_REFERENCE: _mend_reference,
    FindingType.NODE_COVERS_GENERALIZATION_OR_PEERS: _update_root,
    FindingType.ORIGIN_NOT_ALLOWED: _update_root,
    FindingType.ROOT_COVERAGE_WRONG: _update_root,
    FindingType.FALLBACK_COVERAGE_MISSING: _shine_through,
}
