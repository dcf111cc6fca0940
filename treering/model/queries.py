"""The read interface. Hooks of both kinds and the client all offer exactly this.

Each method is also an RPC of `QueryService`, with the same name and arguments. Unknown nodes give
empty results. A node type, property or reference that resembles a declared one, and that no node of
the workspace has, is refused with a suggestion.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from treering.model.changes import NodeChange
from treering.model.filters import ALL_NODES, ALL_REFERENCES, NodeFilter, ReferenceFilter
from treering.model.identifiers import DISABLED, LIVE, REMOVED
from treering.model.nodes import (
    DimensionDescription,
    Node,
    NodeAggregate,
    NodeTypeDescription,
    Reference,
    SubtreeEntry,
    Violation,
    Workspace,
)
from treering.model.pages import UnpublishedChange
from treering.model.points import Point

# What a visitor of the site must not see.
HIDDEN_TAGS = frozenset({DISABLED, REMOVED})


class Subgraph(Protocol):
    """One workspace at one point. A node with an excluded tag, inherited too, is absent."""

    def find_node_by_id(self, node_aggregate_id: str) -> Node | None: ...

    def find_nodes_by_ids(self, node_aggregate_ids: Sequence[str]) -> list[Node]:
        """Those that are present, in the order asked."""

    def find_root_nodes(self) -> list[Node]: ...

    def find_root_node_by_type(self, node_type_name: str) -> Node | None: ...

    def find_parent_node(self, node_aggregate_id: str) -> Node | None: ...

    def find_node_by_path(self, node_aggregate_id: str, path: str) -> Node | None:
        """Descend from a node by names, as in `a/b`."""

    def find_node_by_absolute_path(self, path: str) -> Node | None:
        """Descend from a root, as in `/<Acme:Sites>/a/b`."""

    def retrieve_node_path(self, node_aggregate_id: str) -> str:
        """The absolute path. Fails if the node is absent, or it or an ancestor has no name."""

    def find_child_nodes(
        self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES
    ) -> list[Node]: ...

    def count_child_nodes(self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES) -> int: ...

    def find_preceding_sibling_nodes(
        self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES
    ) -> list[Node]:
        """Nearest first."""

    def find_succeeding_sibling_nodes(
        self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES
    ) -> list[Node]:
        """Nearest first."""

    def find_ancestor_nodes(self, node_aggregate_id: str, node_types: str = "") -> list[Node]:
        """Parent first, root last."""

    def count_ancestor_nodes(self, node_aggregate_id: str, node_types: str = "") -> int: ...

    def find_closest_node(self, node_aggregate_id: str, node_types: str = "") -> Node | None:
        """The first match among the node and its ancestors."""

    def find_descendant_nodes(
        self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES
    ) -> list[Node]:
        """By depth, then index among siblings, then the parents' order."""

    def count_descendant_nodes(
        self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES
    ) -> int: ...

    def find_subtree(
        self,
        node_aggregate_id: str,
        node_types: str = "",
        maximum_levels: int | None = None,
        only_present_references: bool = False,
    ) -> list[SubtreeEntry]:
        """In pre-order, from the node itself at level 0. Another type cuts off its branch."""

    def find_references(
        self, node_aggregate_id: str, filter: ReferenceFilter = ALL_REFERENCES
    ) -> list[Reference]:
        """By name, then list position."""

    def count_references(
        self, node_aggregate_id: str, filter: ReferenceFilter = ALL_REFERENCES
    ) -> int: ...

    def find_back_references(
        self, node_aggregate_id: str, filter: ReferenceFilter = ALL_REFERENCES
    ) -> list[Reference]:
        """By name, list position, then source id."""

    def count_back_references(
        self, node_aggregate_id: str, filter: ReferenceFilter = ALL_REFERENCES
    ) -> int: ...

    def count_nodes(self) -> int:
        """Hidden nodes count too."""


class ContentGraph(Protocol):
    """One workspace at all points, whatever the visibility."""

    def find_node_aggregate_by_id(self, node_aggregate_id: str) -> NodeAggregate | None: ...

    def find_node_aggregates_by_ids(self, node_aggregate_ids: Sequence[str]) -> list[NodeAggregate]:
        """Those that exist, in the order asked."""

    def find_node_aggregates_by_type(self, node_type_name: str) -> list[NodeAggregate]:
        """Of exactly this type, by id."""

    def find_node_aggregates_tagged_by(self, tag: str) -> list[NodeAggregate]:
        """Those that have the tag themselves at some point, by id."""

    def find_root_node_aggregates(
        self, node_type_name: str | None = None
    ) -> list[NodeAggregate]: ...

    def find_parent_node_aggregates(self, node_aggregate_id: str) -> list[NodeAggregate]: ...

    def find_parent_node_aggregate_by_child_origin(
        self, node_aggregate_id: str, origin: Point
    ) -> NodeAggregate | None: ...

    def find_ancestor_node_aggregate_ids(self, node_aggregate_id: str) -> list[str]:
        """Its parents at any point, their parents at any point, and so on; nearest first."""

    def find_child_node_aggregates(
        self, node_aggregate_id: str, name: str | None = None, only_tethered: bool = False
    ) -> list[NodeAggregate]: ...

    def get_covered_dimensions_tagged_by(
        self, node_aggregate_id: str, tag: str, without_inherited: bool = False
    ) -> list[Point]:
        """The points at which the aggregate has the tag, itself or from an ancestor there."""

    def find_used_node_type_names(self) -> list[str]: ...

    def count_all_nodes(self) -> int:
        """Each variant counts once."""

    def find_unpublished_changes(self) -> list[NodeChange]:
        """What the workspace would publish: how it differs from its base when it was forked."""

    def find_unpublished_edits(self) -> list[UnpublishedChange]:
        """The same, each with its page. Clients also learn who changed what, and when."""

    def find_integrity_violations(self) -> list[Violation]: ...


class Graph(Protocol):
    """A repository's content."""

    def subgraph(
        self,
        point: Mapping[str, str],
        workspace_name: str = LIVE,
        excluded_tags: Collection[str] | None = None,
    ) -> Subgraph:
        """By default, hooks see everything and clients exclude `HIDDEN_TAGS`."""

    def content_graph(self, workspace_name: str = LIVE) -> ContentGraph: ...

    def find_workspaces(self) -> list[Workspace]: ...

    def list_node_types(self) -> list[NodeTypeDescription]: ...

    def list_dimensions(self) -> list[DimensionDescription]: ...

    def list_points(self) -> list[Point]:
        """The allowed points, in configuration order."""
