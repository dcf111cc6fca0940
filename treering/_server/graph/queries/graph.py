"""The queries of `treering.model.queries.Graph`, which documents them."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from treering._server.graph.queries.content_graph import LocalContentGraph
from treering._server.graph.queries.context import QueryContext, detached
from treering._server.graph.queries.subgraph import LocalSubgraph
from treering.model.identifiers import LIVE
from treering.model.nodes import (
    DimensionDescription,
    DimensionValueDescription,
    NodeTypeDescription,
    Workspace,
    WorkspaceStatus,
)
from treering.model.points import Point
from treering.model.queries import ContentGraph, Subgraph


class LocalGraph:
    _subgraph = LocalSubgraph

    def __init__(self, context: QueryContext) -> None:
        self._context = context

    def subgraph(
        self,
        point: Mapping[str, str],
        workspace_name: str = LIVE,
        excluded_tags: Collection[str] | None = None,
    ) -> Subgraph:
        point = point if isinstance(point, Point) else Point.of(point)
        return self._subgraph(self._context, workspace_name, point, frozenset(excluded_tags or ()))

    def content_graph(self, workspace_name: str = LIVE) -> ContentGraph:
        return LocalContentGraph(self._context, workspace_name)

    def find_workspaces(self) -> list[Workspace]:
        if self._context.dependencies:
            self._context.dependencies.lists_workspaces = True
        records = {each.name: each for each in self._context.source.workspaces()}
        return self._context.pager.take(
            Workspace(
                name=each.name,
                base_name=each.base_name,
                status=WorkspaceStatus.OUTDATED
                if each.is_outdated(records.get(each.base_name or ""))
                else WorkspaceStatus.UP_TO_DATE,
                has_changes=each.base_name is not None and each.has_changes,
            )
            for each in records.values()
        )

    def list_node_types(self) -> list[NodeTypeDescription]:
        return self._context.pager.take(
            NodeTypeDescription(
                name=name,
                abstract=node_type.abstract,
                super_types=tuple(node_type.distances)[1:],
                declaration=detached(dict(node_type.declaration)),
            )
            for name, node_type in sorted(self._context.model.node_types.items())
        )

    def list_dimensions(self) -> list[DimensionDescription]:
        dimensions = self._context.model.dimensions
        return self._context.pager.take(
            DimensionDescription(
                name,
                tuple(
                    DimensionValueDescription(x.value, x.generalization, x.label)
                    for x in values.values()
                ),
                dimensions.labels[name],
            )
            for name, values in dimensions.values.items()
        )

    def list_points(self) -> list[Point]:
        return self._context.pager.take(self._context.model.dimensions.points)
