"""An optional command hook that gives each page a path segment which no sibling has."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from anyascii import anyascii

from treering import limits
from treering.errors import WorkspaceDoesNotExist
from treering.hooks import CommandHook
from treering.model import commands as c
from treering.model import events as e
from treering.model.content_model import ContentModel
from treering.model.filters import NodeFilter
from treering.model.identifiers import REMOVED
from treering.model.nodes import Node, NodeAggregate, Variant, Workspace, WorkspaceStatus
from treering.model.points import Point
from treering.model.queries import Subgraph
from treering.model.urls import SEGMENT_PROPERTY, composed, is_usable_segment, unicode_forms

_SLUG_LENGTH = 100
# Numbers up to this one are tried in turn.
_COUNTED = 10
# These can leave a page at the path that it had.
_MAY_STAY = (
    c.SetNodeProperties,
    c.CreateNodeVariant,
    c.MoveNodeAggregate,
    c.ChangeNodeAggregateType,
)
_PUBLISHES = (c.PublishWorkspace, c.PublishIndividualNodesFromWorkspace)


class _Held(NamedTuple):
    """What a page asked for before the command. Where it asks for the same, it has not arrived."""

    parent_ids: set[str]
    segments: dict[Point, object]


class UniquePathSegments(CommandHook):
    """It answers events rather than commands, and so covers copies and tethered pages too."""

    _held: Mapping[str, _Held | None]

    def on_before_handle(self, command: c.Command) -> c.Command:
        self._held = {}
        # The rules refuse that in their own words.
        with suppress(WorkspaceDoesNotExist):
            if isinstance(command, _PUBLISHES):
                self._held = self._held_in_base(command.workspace_name)
            elif isinstance(command, _MAY_STAY) and not (
                isinstance(command, c.SetNodeProperties)
                and SEGMENT_PROPERTY not in command.property_values
            ):
                id_ = command.node_aggregate_id
                self._held = {id_: self._held_by(command.workspace_name, id_)}
        return command

    def on_after_handle(self, command: c.Command, events: Sequence[e.Event]) -> list[c.Command]:
        if isinstance(command, c.NodeCommand):
            return self._corrections_for(events)
        if not isinstance(command, _PUBLISHES):
            return []
        name = command.workspace_name
        corrections = self._corrections_for(
            each for each in events if getattr(each, "workspace_name", name) != name
        )
        return corrections + self._catching_up(name) if corrections else []

    def _catching_up(self, name: str) -> list[c.Command]:
        """So that a draft shows the segments that its pages get in the base."""
        draft = self._workspace(name)
        if not draft.has_changes:
            return [c.RebaseWorkspace(workspace_name=name)]
        if draft.status is WorkspaceStatus.OUTDATED:
            # It is held back, and sees nothing new of its base.
            return []
        # Unlike a rebase, discarding nothing works whatever conflicts the rest has.
        return [c.DiscardIndividualNodesFromWorkspace(workspace_name=name)]

    def _corrections_for(self, events: Iterable[e.Event]) -> list[c.Command]:
        by_node = {
            (each.node_aggregate_id, each.origin_dimension_space_point): each
            for event in events
            if isinstance(event, e.NodeEvent) and (points := self._claimed_at(event)) != ()
            for each in self._corrections(event, points)
        }
        return list(by_node.values())

    def _workspace(self, name: str) -> Workspace:
        return next(each for each in self.context.graph.find_workspaces() if each.name == name)

    def _held_in_base(self, name: str) -> dict[str, _Held | None]:
        changes = self.context.graph.content_graph(name).find_unpublished_changes()
        ids = {
            each.before.id
            for each in changes
            if each.before and self._has_segment(each.before.node_type_name)
        }
        base = self._workspace(name).base_name
        return {id_: self._held_by(base, id_) for id_ in ids} if base else {}

    def _held_by(self, workspace_name: str, id_: str) -> _Held | None:
        graph = self.context.graph.content_graph(workspace_name)
        aggregate = graph.find_node_aggregate_by_id(id_)
        if aggregate is None or not self._has_segment(aggregate.node_type_name):
            return None
        segments = {
            point: variant.properties.get(SEGMENT_PROPERTY)
            for variant in aggregate.variants
            for point in variant.covered_points
        }
        return _Held({each.id for each in graph.find_parent_node_aggregates(id_)}, segments)

    def _claimed_at(self, event: e.NodeEvent) -> Sequence[Point] | None:
        """Where the event makes a node ask for a path; None means wherever it is."""
        match event:
            case e.NodeAggregateWithNodeWasCreated() if self._has_segment(event.node_type_name):
                return _points_of(event.succeeding_siblings_for_coverage)
            case e.NodePropertiesWereSet() if SEGMENT_PROPERTY in (
                *event.property_values,
                *event.properties_to_unset,
            ):
                return event.affected_dimension_space_points
            case e.NodeVariantWasCreated():
                return _points_of(event.siblings)
            case e.NodeAggregateWasMoved() if event.new_parent_node_aggregate_id:
                return _points_of(event.succeeding_siblings_for_coverage)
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

    def _corrections(
        self, event: e.NodeEvent, points: Sequence[Point] | None
    ) -> Iterator[c.SetNodeProperties]:
        workspace_name, id_ = event.workspace_name, event.node_aggregate_id
        aggregate = self.context.graph.content_graph(workspace_name).find_node_aggregate_by_id(id_)
        if aggregate is None or not self._has_segment(aggregate.node_type_name):
            return
        for variant in aggregate.variants:
            claimed = {x for x in variant.covered_points if points is None or x in points}
            given = variant.properties.get(SEGMENT_PROPERTY)
            if is_usable_segment(given):
                claimed -= self._unchanged(event, given)
            if claimed and (segment := self._better_segment(aggregate, variant, claimed)):
                yield c.SetNodeProperties(
                    workspace_name=workspace_name,
                    node_aggregate_id=id_,
                    origin_dimension_space_point=variant.origin,
                    property_values={SEGMENT_PROPERTY: segment},
                )

    def _unchanged(self, event: e.NodeEvent, segment: object) -> set[Point]:
        """Where the page had this path already. It must not give way to one that came later."""
        held = self._held.get(event.node_aggregate_id)
        if held is None or isinstance(event, e.SubtreeWasUntagged):
            return set()
        if isinstance(event, e.NodeAggregateWasMoved) and held.parent_ids != {
            event.new_parent_node_aggregate_id
        }:
            return set()
        return {point for point, each in held.segments.items() if each == segment}

    def _better_segment(
        self, aggregate: NodeAggregate, variant: Variant, claimed: Collection[Point]
    ) -> str | None:
        families = {}
        for point in variant.covered_points:
            subgraph = self.context.graph.subgraph(
                point, aggregate.workspace_name, excluded_tags=()
            )
            parent = subgraph.find_parent_node(aggregate.id)
            # A home page needs no segment.
            if parent and parent.parent_id:
                families[point] = _Siblings(self.context.model, subgraph, parent, aggregate.id)
        given = variant.properties.get(SEGMENT_PROPERTY)
        if is_usable_segment(given):
            wanted = str(given)
            if not any(families[x].rule_out(wanted) for x in families if x in claimed):
                return None
        elif families:
            wanted = _slug(variant.properties.get("title") or aggregate.name) or aggregate.id
        else:
            return None
        return _free(wanted, lambda segment: any(x.rule_out(segment) for x in families.values()))


class _Siblings:
    """Of one page at one point. However many they are, few are read."""

    def __init__(self, model: ContentModel, subgraph: Subgraph, parent: Node, id_: str) -> None:
        self._model = model
        self._subgraph = subgraph
        self._parent = parent
        self._id = id_

    def rule_out(self, segment: str) -> bool:
        return self._is_prefix(segment) or any(
            self._is_rival(each) and composed(_segment_of(each)) == composed(segment)
            for each in self._candidates(segment)
        )

    def _is_prefix(self, segment: str) -> bool:
        home = self._parent
        if not self._model.is_url_prefix(home.name or home.id, home.point, segment):
            return False
        above = self._subgraph.find_parent_node(home.id)
        return above is not None and not above.parent_id

    def _is_rival(self, node: Node) -> bool:
        # A node of an undeclared type has no URL, but those of the pages below it have its segment.
        node_type = self._model.node_types.get(node.node_type_name)
        return (
            node.parent_id == self._parent.id
            and node.id != self._id
            and REMOVED not in node.tags
            and (node_type is None or node_type.is_of_type(self._model.document_type))
        )

    def _candidates(self, segment: str) -> list[Node]:
        quote = "'" if '"' in segment else '"'
        terms = (f"{SEGMENT_PROPERTY} = {quote}{each}{quote}" for each in unicode_forms(segment))
        expression = " OR ".join(terms)
        if quote in segment or len(expression.encode()) > limits.FILTER_BYTES:
            # No filter can spell it.
            expression = ""
        having_it = NodeFilter(property_value=expression)
        # A node without a segment goes by its id.
        by_id = self._subgraph.find_nodes_by_ids([segment])
        return by_id + self._subgraph.find_child_nodes(self._parent.id, having_it)


def _points_of(siblings: Sequence[e.Sibling]) -> list[Point]:
    return [each.dimension_space_point for each in siblings]


def _segment_of(node: Node) -> str:
    segment = node.properties.get(SEGMENT_PROPERTY)
    return str(segment) if is_usable_segment(segment) else node.id


def _slug(text: object) -> str:
    plain = anyascii(str(text or "")[: 4 * _SLUG_LENGTH]).lower().replace("'", "")
    return "-".join(re.findall("[a-z0-9]+", plain))[:_SLUG_LENGTH].rstrip("-")


def _free(wanted: str, is_taken: Callable[[str], bool]) -> str:
    """With a number if need be. The end of a long run of them is found by doubling and halving."""

    def numbered(number: int) -> str:
        ending = f"-{number}" if number > 1 else ""
        return wanted[: limits.NAME_LENGTH - len(ending)] + ending

    taken, free = 0, 1
    while is_taken(numbered(free)):
        taken, free = free, free + 1 if free < _COUNTED else 2 * free
    return numbered(
        bisect_left(range(free), True, taken + 1, key=lambda x: not is_taken(numbered(x)))
    )
