"""Judges what a request has written to root workspaces, as it stands at the request's end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec

from command_service.validation.declared import Rule, rules_by_type
from command_service.validation.twins import Twins
from command_service.validation.validators import Unique
from treering import limits
from treering.errors import PropertyViolation, ValidationFailed, WorkspaceDoesNotExist
from treering.hooks import CommandContext, CommandHook
from treering.model import events as e
from treering.model.identifiers import REMOVED
from treering.model.nodes import Node, Variant
from treering.model.points import Point
from treering.model.queries import Subgraph

# Stands for all of a node's properties and references.
_ALL = ""
# By aggregate, the origins and names that were written. No origin means each.
_Written = dict[str, set[tuple[Point | None, str]]]


class Validate(CommandHook):
    """Values that a request leaves alone are not judged, so old faults block no other work."""

    def __init__(self, context: CommandContext) -> None:
        super().__init__(context)
        self._rules = rules_by_type(context.node_types)
        self._twins = Twins(context, self._rules)

    def on_before_commit(self, events: Iterable[e.Event]) -> None:
        found = (
            violation
            for workspace_name, written in self._written_to_roots(events).items()
            for id_, parts in written.items()
            for violation in self._violations(workspace_name, id_, parts)
        )
        if listed := tuple(islice(found, limits.LISTED_VIOLATIONS)):
            raise _refusal(listed, unlisted=sum(1 for _ in found))

    def _written_to_roots(self, events: Iterable[e.Event]) -> dict[str, _Written]:
        written: dict[str, _Written] = defaultdict(lambda: defaultdict(set))
        roots = {each.name for each in self.context.graph.find_workspaces() if not each.base_name}
        for event in events:
            if isinstance(event, e.NodeEvent) and event.workspace_name in roots:
                for id_, origin, part in self._written_by(event):
                    written[event.workspace_name][id_].add((origin, part))
        return written

    def _written_by(self, event: e.NodeEvent) -> Iterator[tuple[str, Point | None, str]]:
        id_ = event.node_aggregate_id
        match event:
            case e.NodeAggregateWithNodeWasCreated() if event.node_type_name in self._rules:
                yield id_, None, _ALL
            case e.NodeAggregateTypeWasChanged():
                yield id_, None, _ALL
            case e.NodeVariantWasCreated():
                yield id_, event.target_origin, _ALL
            case e.NodePropertiesWereSet():
                for name in (*event.property_values, *event.properties_to_unset):
                    yield id_, event.origin_dimension_space_point, name
            case e.NodeReferencesWereSet():
                for origin in event.affected_source_origin_dimension_space_points:
                    yield from ((id_, origin, x.reference_name) for x in event.references)
            case e.SubtreeWasUntagged(tag=tag) if tag == REMOVED:
                for point in event.affected_dimension_space_points:
                    yield from self._brought_back(event, point)
            case e.NodeAggregateWasMoved() if event.new_parent_node_aggregate_id and self._rules:
                for sibling in event.succeeding_siblings_for_coverage:
                    if self._was_in_trash(event, sibling.dimension_space_point):
                        yield from self._brought_back(event, sibling.dimension_space_point)

    def _brought_back(self, event: e.NodeEvent, point: Point) -> Iterator[tuple[str, Point, str]]:
        subtree = self._present(event.workspace_name, point).find_subtree(event.node_aggregate_id)
        return ((x.node.id, x.node.origin, _ALL) for x in subtree)

    def _was_in_trash(self, event: e.NodeEvent, point: Point) -> bool:
        try:
            subgraph = self.context.graph_before.subgraph(point, event.workspace_name)
            node = subgraph.find_node_by_id(event.node_aggregate_id)
        except WorkspaceDoesNotExist:
            return False
        return node is not None and node.has_tag(REMOVED)

    def _present(self, workspace_name: str, point: Point) -> Subgraph:
        return self.context.graph.subgraph(point, workspace_name, excluded_tags={REMOVED})

    def _violations(
        self, workspace_name: str, id_: str, written: set[tuple[Point | None, str]]
    ) -> Iterator[PropertyViolation]:
        aggregate = self.context.graph.content_graph(workspace_name).find_node_aggregate_by_id(id_)
        if not (aggregate and (rules := self._rules.get(aggregate.node_type_name))):
            return
        for variant in aggregate.variants:
            names = {name for origin, name in written if origin in (None, variant.origin)}
            due = [each for each in rules if names & {_ALL, each.name}]
            if due and (nodes := self._appearances(workspace_name, id_, variant)):
                for rule in due:
                    if message := self._fault(rule, nodes):
                        yield _violation(rule, nodes[0], message)

    def _appearances(self, workspace_name: str, id_: str, variant: Variant) -> list[Node]:
        """What lies in the trash is judged when it comes back."""
        subgraphs = (self._present(workspace_name, each) for each in variant.covered_points)
        return [node for each in subgraphs if (node := each.find_node_by_id(id_))]

    def _fault(self, rule: Rule, nodes: list[Node]) -> str | None:
        if isinstance(rule.validator, Unique):
            return next(filter(None, (self._twins.fault(rule, each) for each in nodes)), None)
        return next(filter(None, map(rule.validator.fault, self._values(rule, nodes[0]))), None)

    def _values(self, rule: Rule, node: Node) -> list[Any]:
        reference = self.context.node_types[node.node_type_name].references.get(rule.name)
        if reference is None:
            return [node.properties.get(rule.name)]
        links = [each for each in node.references if each.name == rule.name]
        if rule.reference_property:
            return [(each.properties or {}).get(rule.reference_property) for each in links]
        targets = [each.target for each in links]
        return [next(iter(targets), None) if reference.max_items == 1 else targets]


def _violation(rule: Rule, node: Node, message: str) -> PropertyViolation:
    options = msgspec.to_builtins(rule.validator)
    return PropertyViolation(
        node_aggregate_id=node.id,
        point=dict(node.origin),
        property_name=".".join(filter(None, [rule.name, rule.reference_property])),
        rule=type(rule.validator).__name__,
        message=message,
        options={key: value for key, value in options.items() if value not in (None, "")},
    )


def _refusal(listed: tuple[PropertyViolation, ...], unlisted: int) -> ValidationFailed:
    more = len(listed) + unlisted - 1
    refusal = ValidationFailed(
        f"{listed[0]}" + (f" That is the first of {more + 1:,} violations." if more else ""),
        **({"omitted_violations": unlisted} if unlisted else {}),
    )
    refusal.violations = listed
    return refusal
