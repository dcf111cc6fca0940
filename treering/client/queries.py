"""`Subgraph` and `ContentGraph` over gRPC. Each method calls the RPC of its name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from treering._wire.queries import QUERIES
from treering.model.changes import NodeChange
from treering.model.filters import ALL_NODES, ALL_REFERENCES, NodeFilter, ReferenceFilter
from treering.model.nodes import Node, NodeAggregate, Reference, SubtreeEntry, Violation
from treering.model.pages import UnpublishedChange
from treering.model.points import Point
from treering.model.queries import ContentGraph, Subgraph

T = TypeVar("T")
P = ParamSpec("P")


class _Remote:
    def __init__(self, ask: Callable[..., Any]) -> None:
        self._ask_in_scope = ask

    def _ask(self, method: Callable[P, T], *arguments: P.args, **named: P.kwargs) -> T:
        """Takes the method itself, so that its arguments and its result keep their types."""
        result: T = self._ask_in_scope(QUERIES[method.__name__], *arguments, **named)
        return result


class RemoteSubgraph(_Remote, Subgraph):
    def find_node_by_id(self, node_aggregate_id: str) -> Node | None:
        return self._ask(self.find_node_by_id, node_aggregate_id)

    def find_nodes_by_ids(self, node_aggregate_ids: Sequence[str]) -> list[Node]:
        return self._ask(self.find_nodes_by_ids, node_aggregate_ids)

    def find_root_nodes(self) -> list[Node]:
        return self._ask(self.find_root_nodes)

    def find_root_node_by_type(self, node_type_name: str) -> Node | None:
        return self._ask(self.find_root_node_by_type, node_type_name)

    def find_parent_node(self, node_aggregate_id: str) -> Node | None:
        return self._ask(self.find_parent_node, node_aggregate_id)

    def find_node_by_path(self, node_aggregate_id: str, path: str) -> Node | None:
        return self._ask(self.find_node_by_path, node_aggregate_id, path)

    def find_node_by_absolute_path(self, path: str) -> Node | None:
        return self._ask(self.find_node_by_absolute_path, path)

    def retrieve_node_path(self, node_aggregate_id: str) -> str:
        return self._ask(self.retrieve_node_path, node_aggregate_id)

    def find_child_nodes(
        self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES
    ) -> list[Node]:
        return self._ask(self.find_child_nodes, node_aggregate_id, filter)

    def count_child_nodes(self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES) -> int:
        return self._ask(self.count_child_nodes, node_aggregate_id, filter)

    def find_preceding_sibling_nodes(
        self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES
    ) -> list[Node]:
        return self._ask(self.find_preceding_sibling_nodes, node_aggregate_id, filter)

    def find_succeeding_sibling_nodes(
        self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES
    ) -> list[Node]:
        return self._ask(self.find_succeeding_sibling_nodes, node_aggregate_id, filter)

    def find_ancestor_nodes(self, node_aggregate_id: str, node_types: str = "") -> list[Node]:
        return self._ask(self.find_ancestor_nodes, node_aggregate_id, node_types)

    def count_ancestor_nodes(self, node_aggregate_id: str, node_types: str = "") -> int:
        return self._ask(self.count_ancestor_nodes, node_aggregate_id, node_types)

    def find_closest_node(self, node_aggregate_id: str, node_types: str = "") -> Node | None:
        return self._ask(self.find_closest_node, node_aggregate_id, node_types)

    def find_descendant_nodes(
        self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES
    ) -> list[Node]:
        return self._ask(self.find_descendant_nodes, node_aggregate_id, filter)

    def count_descendant_nodes(self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES) -> int:
        return self._ask(self.count_descendant_nodes, node_aggregate_id, filter)

    def find_subtree(
        self,
        node_aggregate_id: str,
        node_types: str = "",
        maximum_levels: int | None = None,
        only_present_references: bool = False,
    ) -> list[SubtreeEntry]:
        return self._ask(
            self.find_subtree,
            node_aggregate_id,
            node_types,
            maximum_levels,
            only_present_references,
        )

    def find_references(
        self, node_aggregate_id: str, filter: ReferenceFilter = ALL_REFERENCES
    ) -> list[Reference]:
        return self._ask(self.find_references, node_aggregate_id, filter)

    def count_references(
        self, node_aggregate_id: str, filter: ReferenceFilter = ALL_REFERENCES
    ) -> int:
        return self._ask(self.count_references, node_aggregate_id, filter)

    def find_back_references(
        self, node_aggregate_id: str, filter: ReferenceFilter = ALL_REFERENCES
    ) -> list[Reference]:
        return self._ask(self.find_back_references, node_aggregate_id, filter)

    def count_back_references(
        self, node_aggregate_id: str, filter: ReferenceFilter = ALL_REFERENCES
    ) -> int:
        return self._ask(self.count_back_references, node_aggregate_id, filter)

    def count_nodes(self) -> int:
        return self._ask(self.count_nodes)


class RemoteContentGraph(_Remote, ContentGraph):
    def find_node_aggregate_by_id(self, node_aggregate_id: str) -> NodeAggregate | None:
        return self._ask(self.find_node_aggregate_by_id, node_aggregate_id)

    def find_node_aggregates_by_ids(self, node_aggregate_ids: Sequence[str]) -> list[NodeAggregate]:
        return self._ask(self.find_node_aggregates_by_ids, node_aggregate_ids)

    def find_node_aggregates_by_type(self, node_type_name: str) -> list[NodeAggregate]:
        return self._ask(self.find_node_aggregates_by_type, node_type_name)

    def find_node_aggregates_tagged_by(self, tag: str) -> list[NodeAggregate]:
        return self._ask(self.find_node_aggregates_tagged_by, tag)

    def find_root_node_aggregates(self, node_type_name: str | None = None) -> list[NodeAggregate]:
        return self._ask(self.find_root_node_aggregates, node_type_name)

    def find_parent_node_aggregates(self, node_aggregate_id: str) -> list[NodeAggregate]:
        return self._ask(self.find_parent_node_aggregates, node_aggregate_id)

    def find_parent_node_aggregate_by_child_origin(
        self, node_aggregate_id: str, origin: Point
    ) -> NodeAggregate | None:
        return self._ask(self.find_parent_node_aggregate_by_child_origin, node_aggregate_id, origin)

    def find_ancestor_node_aggregate_ids(self, node_aggregate_id: str) -> list[str]:
        return self._ask(self.find_ancestor_node_aggregate_ids, node_aggregate_id)

    def find_child_node_aggregates(
        self, node_aggregate_id: str, name: str | None = None, only_tethered: bool = False
    ) -> list[NodeAggregate]:
        return self._ask(self.find_child_node_aggregates, node_aggregate_id, name, only_tethered)

    def get_covered_dimensions_tagged_by(
        self, node_aggregate_id: str, tag: str, without_inherited: bool = False
    ) -> list[Point]:
        return self._ask(
            self.get_covered_dimensions_tagged_by, node_aggregate_id, tag, without_inherited
        )

    def find_used_node_type_names(self) -> list[str]:
        return self._ask(self.find_used_node_type_names)

    def count_all_nodes(self) -> int:
        return self._ask(self.count_all_nodes)

    def find_unpublished_changes(self) -> list[NodeChange]:
        return self._ask(self.find_unpublished_changes)

    def find_unpublished_edits(self) -> list[UnpublishedChange]:
        return self._ask(self.find_unpublished_edits)

    def find_integrity_violations(self) -> list[Violation]:
        return self._ask(self.find_integrity_violations)
