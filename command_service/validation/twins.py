"""The rule `unique`: no two aggregates of a type have the same value at one point."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from command_service.validation.declared import Rule
from command_service.validation.validators import Unique
from treering.hooks import CommandContext
from treering.model.documents import PERMISSIONS
from treering.model.filters import NodeFilter
from treering.model.identifiers import REMOVED
from treering.model.nodes import Node
from treering.model.queries import Subgraph

# So that the filter stays within its limit.
_LONGEST_LITERAL = 1_000


class Twins:
    def __init__(self, context: CommandContext, rules: Mapping[str, Sequence[Rule]]) -> None:
        self._context = context
        self._unique = {
            (name, rule.name)
            for name, each in rules.items()
            for rule in each
            if isinstance(rule.validator, Unique)
        }

    def fault(self, rule: Rule, node: Node) -> str | None:
        if (value := node.properties.get(rule.name)) in (None, ""):
            return None
        subgraph = self._context.graph.subgraph(node.point, node.workspace_name, {REMOVED})
        if not (twin := self._twin(subgraph, node, rule.name, value)):
            return None
        lineage = [twin, *subgraph.find_ancestor_nodes(twin.id)]
        is_restricted = any(each.properties.get(PERMISSIONS) for each in lineage)
        other = "Another node" if is_restricted else f"The node {twin.id!r}"
        return rule.validator.validation_error_message or f"{other} has the same value."

    def _twin(self, subgraph: Subgraph, node: Node, name: str, value: Any) -> Node | None:
        # The types that have the rule from a common supertype share their values.
        lineage = self._context.node_types.lineage(node.node_type_name)
        kinds = ",".join(each for each in lineage if (each, name) in self._unique)
        comparison, is_exact = _comparison(value)
        wanted = NodeFilter(node_types=kinds, property_value=f"{name} {comparison}")
        for root in subgraph.find_root_nodes():
            for other in subgraph.find_descendant_nodes(root.id, wanted):
                is_bound = (other.node_type_name, name) in self._unique
                if (
                    is_bound
                    and other.id != node.id
                    and (is_exact or other.properties[name] == value)
                ):
                    return other
        return None


def _comparison(value: Any) -> tuple[str, bool]:
    """And whether it finds only equal values. Some texts cannot be quoted whole."""
    if not isinstance(value, str):
        literal = str(value).lower() if isinstance(value, bool) else f"{Decimal(str(value)):f}"
        return f"= {literal}", True
    quote = '"' if "'" in value else "'"
    start = value[:_LONGEST_LITERAL].partition(quote)[0]
    return f"{'=' if start == value else '^='} {quote}{start}{quote}", start == value
