"""An optional command hook that gives each page a path segment which no sibling has."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain, count

from anyascii import anyascii

from treering import limits
from treering.hooks import CommandHook
from treering.model import events as e
from treering.model.commands import Command, NodeCommand, SetNodeProperties
from treering.model.filters import NodeFilter
from treering.model.identifiers import REMOVED
from treering.model.nodes import Node
from treering.model.points import Point
from treering.model.urls import SEGMENT_PROPERTY, is_usable_segment

_SLUG_LENGTH = 100


class UniquePathSegments(CommandHook):
    """It answers events rather than commands, and so covers copies and tethered pages too."""

    def on_after_handle(self, command: Command, events: Sequence[e.Event]) -> Iterator[Command]:
        # What a publish or rebase replays has been seen, and may be linked to, as it is.
        if isinstance(command, NodeCommand):
            for event in events:
                if isinstance(event, e.NodeEvent) and (points := self._claimed_at(event)) != ():
                    yield from self._corrections(event, points)

    def _claimed_at(self, event: e.NodeEvent) -> Sequence[Point] | None:
        """Where the event makes a node ask for a path; None means wherever it is."""
        match event:
            case e.NodeAggregateWithNodeWasCreated() if self._has_segment(event.node_type_name):
                return [event.origin_dimension_space_point]
            case e.NodePropertiesWereSet() if SEGMENT_PROPERTY in (
                *event.property_values,
                *event.properties_to_unset,
            ):
                return [event.origin_dimension_space_point]
            case e.NodeVariantWasCreated():
                return [event.target_origin]
            case e.NodeAggregateWasMoved() if event.new_parent_node_aggregate_id:
                return [x.dimension_space_point for x in event.succeeding_siblings_for_coverage]
            case e.SubtreeWasUntagged() if event.tag == REMOVED:
                return event.affected_dimension_space_points
            case e.NodeAggregateTypeWasChanged():
                return None
        return ()

    def _has_segment(self, node_type_name: str) -> bool:
        node_type = self.context.node_types.get(node_type_name)
        return (
            node_type is not None
            and node_type.is_of_type(self.context.model.document_type)
            and SEGMENT_PROPERTY in node_type.properties
        )

    def _corrections(self, event: e.NodeEvent, points: Sequence[Point] | None) -> Iterator[Command]:
        workspace_name, id_ = event.workspace_name, event.node_aggregate_id
        aggregate = self.context.graph.content_graph(workspace_name).find_node_aggregate_by_id(id_)
        if aggregate is None or not self._has_segment(aggregate.node_type_name):
            return
        for variant in aggregate.variants:
            if points is not None and set(points).isdisjoint(variant.covered_points):
                continue
            if (taken := self._taken(workspace_name, id_, variant.covered_points)) is None:
                continue
            given = variant.properties.get(SEGMENT_PROPERTY)
            title = variant.properties.get("title")
            wanted = (
                str(given) if is_usable_segment(given) else _slug(title or aggregate.name) or id_
            )
            if (segment := _first_free(wanted, taken)) != given:
                yield SetNodeProperties(
                    workspace_name=workspace_name,
                    node_aggregate_id=id_,
                    origin_dimension_space_point=variant.origin,
                    property_values={SEGMENT_PROPERTY: segment},
                )

    def _taken(self, workspace_name: str, id_: str, points: Sequence[Point]) -> set[str] | None:
        """By its siblings at any of the points. None for a home page, which needs no segment."""
        documents = NodeFilter(node_types=self.context.model.document_type)
        taken: set[str] | None = None
        for point in points:
            subgraph = self.context.graph.subgraph(point, workspace_name, excluded_tags={REMOVED})
            parent = subgraph.find_parent_node(id_)
            if parent and parent.parent_id:
                siblings = (
                    x for x in subgraph.find_child_nodes(parent.id, documents) if x.id != id_
                )
                taken = (taken or set()).union(map(_segment_of, siblings))
        return taken


def _segment_of(node: Node) -> str:
    segment = node.properties.get(SEGMENT_PROPERTY)
    return str(segment) if is_usable_segment(segment) else node.id


def _slug(text: object) -> str:
    plain = anyascii(str(text or "")[: 4 * _SLUG_LENGTH]).lower().replace("'", "")
    return "-".join(re.findall("[a-z0-9]+", plain))[:_SLUG_LENGTH].rstrip("-")


def _first_free(wanted: str, taken: set[str]) -> str:
    endings = (f"-{number}" for number in count(2))
    numbered = (wanted[: limits.NAME_LENGTH - len(ending)] + ending for ending in endings)
    return next(each for each in chain([wanted], numbered) if each not in taken)
