"""The newest position, a workspace and one node's surroundings, read in a single round trip."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from treering._server.graph.records import Layer, NodeRecord, Placement, WorkspaceRecord
from treering._server.graph.source import View
from treering._server.graph.stored import (
    StoredGraph,
    StoredView,
    decode_node,
    decode_workspace,
    in_sibling_order,
    placement_of,
)
from treering._server.graph.traversal import FIRST_CHILDREN
from treering._server.postgres.connections import Connection
from treering.model.points import Point


class Focus(NamedTuple):
    """Where a query is about to begin. A wrong guess costs time, and changes no answer."""

    workspace_name: str
    point: Point
    aggregate_id: str
    # Its first children's nodes will be read, rather than its own.
    on_children: bool

    @property
    def statement(self) -> str:
        return "children_with_surroundings" if self.on_children else "node_with_surroundings"

    def parameters(self) -> dict[str, Any]:
        return {
            "workspace": self.workspace_name,
            "point": self.point.key,
            "id": self.aggregate_id,
            "limit": FIRST_CHILDREN,
        }


class PreloadedGraph(StoredGraph):
    """Answers from the rows of the focus's statement where it can."""

    def __init__(
        self, connection: Connection, schema: str, focus: Focus, rows: Sequence[Sequence[Any]]
    ) -> None:
        position, workspace, *_ = rows[0]
        super().__init__(connection, schema, position)
        self._workspaces[focus.workspace_name] = workspace and decode_workspace(workspace)
        self._focus = focus
        self._near = rows

    def view(self, workspace: WorkspaceRecord) -> View:
        if workspace.name != self._focus.workspace_name:
            return super().view(workspace)
        return _PreloadedView(self, workspace.layers(self.position), self._focus, self._near)


class _PreloadedView(StoredView):
    def __init__(
        self,
        graph: StoredGraph,
        layers: Sequence[Layer],
        focus: Focus,
        near: Sequence[Sequence[Any]],
    ) -> None:
        super().__init__(graph.rows, layers)
        self._focus = focus
        self._line: dict[str, Placement] = {}
        self._children: list[Placement] = []
        self._bodies: dict[tuple[str, Point], str] = {}
        for _, _, is_child, id_, origin, parent, name, key, tags, body in near:
            if id_ is None:
                continue
            placement = placement_of(focus.point, id_, origin, parent, name, key, tags)
            if is_child:
                self._children.append(placement)
            else:
                self._line[id_] = placement
            if body is not None:
                self._bodies[id_, placement.origin] = body

    def _is_focus(self, point: Point, ids: Collection[str]) -> bool:
        return point == self._focus.point and list(ids) == [self._focus.aggregate_id]

    def lineages(self, point: Point, ids: Collection[str]) -> dict[str, Placement]:
        return dict(self._line) if self._is_focus(point, ids) else super().lineages(point, ids)

    def nodes(self, placements: Sequence[Placement]) -> list[NodeRecord]:
        try:
            return [decode_node(self._bodies[x.aggregate_id, x.origin]) for x in placements]
        except KeyError:
            return super().nodes(placements)

    def children(
        self, point: Point, after: Mapping[str, str], limit: int, backwards: bool = False
    ) -> dict[str, list[Placement]]:
        are_first = limit <= FIRST_CHILDREN and not backwards and not any(after.values())
        if self._focus.on_children and are_first and self._is_focus(point, after):
            return {self._focus.aggregate_id: in_sibling_order(self._children, False)[:limit]}
        return super().children(point, after, limit, backwards)
