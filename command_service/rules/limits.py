"""The limits that depend on what an event meets. Checked for commands and imports alike."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from google.protobuf.struct_pb2 import Struct

from treering import limits
from treering._server.graph.records import Placement
from treering._server.graph.source import View
from treering._server.graph.traversal import levels_below
from treering.errors import LimitExceeded
from treering.model import events as e
from treering.model.points import Point
from treering.model.values import storable

_NESTING = (dict, list)


def check_limits(view: View, event: e.ContentEvent) -> None:
    """Before the event is applied. One that does not fit the graph is for `apply` to refuse."""
    match event:
        case e.NodeAggregateWithNodeWasCreated():
            _check_properties(event.node_aggregate_id, {}, event.initial_property_values)
            if event.node_references:
                _check_references(event.node_aggregate_id, (), event.node_references)
            if event.node_aggregate_classification is not e.Classification.TETHERED:
                siblings = event.succeeding_siblings_for_coverage
                _check_room_below(view, event.parent_node_aggregate_id, siblings)
            return
        case e.NodeEvent():
            aggregate = view.aggregate(event.node_aggregate_id)
        case _:
            return
    if aggregate is None:
        return
    match event:
        case e.NodePropertiesWereSet() if event.origin_dimension_space_point in aggregate.nodes:
            own = aggregate.nodes[event.origin_dimension_space_point].properties
            kept = {k: v for k, v in own.items() if k not in event.properties_to_unset}
            _check_properties(aggregate.id, kept, event.property_values)
        case e.NodeReferencesWereSet():
            replaced = {group.reference_name for group in event.references}
            for origin in (
                aggregate.nodes.keys() & event.affected_source_origin_dimension_space_points
            ):
                others = [x for x in aggregate.nodes[origin].links if x.name not in replaced]
                _check_references(aggregate.id, others, event.references)
        case e.NodeVariantWasCreated() if event.source_origin in aggregate.nodes:
            if aggregate.classification is not e.Classification.TETHERED:
                new = [
                    x for x in event.siblings if x.dimension_space_point not in aggregate.placements
                ]
                _check_room_below(view, aggregate.home(event.source_origin).parent_id, new)
        case e.NodeAggregateWasMoved(new_parent_node_aggregate_id=str(parent_id)):
            for sibling in event.succeeding_siblings_for_coverage:
                if placement := aggregate.placements.get(sibling.dimension_space_point):
                    _check_move(view, placement, parent_id)


def _check_properties(id_: str, kept: dict[str, Any], new: Mapping[str, e.PropertyValue]) -> None:
    _check_nesting(new)
    properties = kept | {name: each.value for name, each in new.items()}
    if _exceeds(properties, limits.NODE_PROPERTY_BYTES):
        raise LimitExceeded(f"The properties of {id_!r} would exceed a node's limit of 1 MiB.")


def _check_references(id_: str, kept: Iterable[Any], groups: Iterable[e.ReferenceGroup]) -> None:
    links = [[x.name, x.target, x.properties] for x in kept]
    for group in groups:
        for each in group.references:
            _check_nesting(each.properties)
            values = {name: typed.value for name, typed in each.properties.items()}
            links.append([group.reference_name, each.target, values or None])
    if _exceeds({"": links}, limits.NODE_REFERENCE_BYTES):
        raise LimitExceeded(f"The references of {id_!r} would exceed a node's limit of 1 MiB.")


def _exceeds(values: dict[str, Any], limit: int) -> bool:
    # No Struct is ten times as large as its JSON, and building one is slow.
    if 10 * len(msgspec.json.encode(values)) <= limit:
        return False
    struct = Struct()
    struct.update(values)
    return struct.ByteSize() > limit


def _check_nesting(values: Mapping[str, e.PropertyValue]) -> None:
    for each in values.values():
        if isinstance(each.value, _NESTING):
            storable(each.value, limits.VALUE_DEPTH)


def _check_room_below(view: View, parent_id: str, siblings: Iterable[e.Sibling]) -> None:
    for sibling in siblings:
        if _depth(view, sibling.dimension_space_point, parent_id) > limits.TREE_DEPTH:
            raise _too_deep(parent_id)


def _check_move(view: View, moved: Placement, parent_id: str) -> None:
    depth = _depth(view, moved.point, parent_id)
    if depth <= _depth(view, moved.point, moved.parent_id):
        return
    if depth > limits.TREE_DEPTH:
        raise _too_deep(parent_id)
    for level, placements in enumerate(levels_below(view, moved), start=depth + 1):
        if level > limits.TREE_DEPTH and any(
            node.classification is not e.Classification.TETHERED for node in view.nodes(placements)
        ):
            raise _too_deep(parent_id)


def _depth(view: View, point: Point, id_: str) -> int:
    return len(view.lineages(point, [id_]))


def _too_deep(parent_id: str) -> LimitExceeded:
    return LimitExceeded(
        f"Below {parent_id!r}, the tree would exceed its depth limit of {limits.TREE_DEPTH}."
    )
