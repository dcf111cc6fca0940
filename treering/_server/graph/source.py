"""The few reads on which rules and queries are built, apart from where the rows come from."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Protocol

from treering._server.graph.fields import Field
from treering._server.graph.lookups import Lookups
from treering._server.graph.records import Aggregate, Layer, NodeRecord, Placement, WorkspaceRecord
from treering.errors import WorkspaceDoesNotExist
from treering.model.points import Point


class AggregateView(Protocol):
    def aggregates(self, ids: Collection[str]) -> dict[str, Aggregate]: ...

    def lineages(self, point: Point, ids: Collection[str]) -> dict[str, Placement]:
        """The placements of these aggregates and of all their ancestors."""


class View(AggregateView, Protocol):
    """One workspace, seen through its layers."""

    def aggregate(self, aggregate_id: str) -> Aggregate | None: ...

    def nodes(self, placements: Sequence[Placement]) -> list[NodeRecord]: ...

    def children(
        self, point: Point, after: Mapping[str, str], limit: int, backwards: bool = False
    ) -> dict[str, list[Placement]]:
        """For each parent, the next children past a sort key; past "" means from the start."""

    def child_ids(self, parent_id: str) -> list[str]:
        """Candidates, at any point. Here and below, that may include some that do not match."""

    def named_children(self, parent_id: str, name: str) -> list[Aggregate]: ...

    def ids_with_properties(self, properties: Mapping[str, Any], limit: int) -> list[str]:
        """Candidates whose properties contain these, nested values too."""

    def ids_with_value(self, field: Field, limit: int) -> list[str]: ...

    def ids_referring_to(self, target_ids: Collection[str]) -> list[str]: ...

    def referrers(self, target_id: str, after: tuple[str, str]) -> Iterator[tuple[str, str]]:
        """Candidates in the order of back references, each a `link_place` and an id."""

    @property
    def lookups(self) -> Lookups: ...

    def as_shown(self, placements: list[Placement]) -> list[Placement]:
        """Those from `lookups`, as `children` would give them."""

    def all_aggregates(
        self, node_type_name: str | None = None, after: str = ""
    ) -> Iterator[Aggregate]:
        """By id."""

    def tagged_aggregates(self, tag: str, after: str = "") -> Iterator[Aggregate]:
        """Those that have the tag explicitly at some point, by id."""

    def aggregates_with_field(self, name: str) -> Iterator[Aggregate]:
        """Candidates, in no order, for a reader that needs few."""

    def count_placements(self, point: Point) -> int: ...

    def count_nodes_by_type(self) -> dict[str, int]: ...

    def doubled_placements(self) -> list[tuple[str, Point]]: ...


class GraphSource(Protocol):
    """A repository's graph at one position."""

    def workspace(self, name: str) -> WorkspaceRecord | None: ...

    def workspaces(self) -> list[WorkspaceRecord]: ...

    def view(self, workspace: WorkspaceRecord) -> View: ...

    def view_at_fork(self, workspace: WorkspaceRecord) -> View:
        """What the workspace would show without its own changes."""

    def changed_ids(self, layer: Layer, after: int, is_root: bool) -> list[str]:
        """The aggregates that the layer's stream changed after a position, by id."""


def require_workspace(source: GraphSource, name: str) -> WorkspaceRecord:
    if workspace := source.workspace(name):
        return workspace
    raise WorkspaceDoesNotExist(f"The workspace {name!r} does not exist.", workspace_name=name)
