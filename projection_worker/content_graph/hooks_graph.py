"""The graph as catch-up hooks read it. What most of them ask for each event takes a short way."""

from __future__ import annotations

from treering._server.graph.queries.context import to_node
from treering._server.graph.queries.graph import LocalGraph
from treering._server.graph.queries.subgraph import LocalSubgraph
from treering._server.graph.source import require_workspace
from treering._server.graph.traversal import Visit
from treering._server.graph.unit_of_work import UnitOfWork
from treering.model.nodes import Node


class _Subgraph(LocalSubgraph):
    def find_node_by_id(self, node_aggregate_id: str) -> Node | None:
        """In a batch, the node and its ancestors are in memory, and nobody asks for cache tags."""
        graph, (workspace_name, point, excluded_tags) = self._context.source, self._address
        if not isinstance(graph, UnitOfWork):
            return super().find_node_by_id(node_aggregate_id)
        view = graph.view(require_workspace(graph, workspace_name))
        aggregate = view.aggregate(node_aggregate_id)
        if aggregate is None or (own := aggregate.placements.get(point)) is None:
            return None
        above: frozenset[str] = frozenset()
        for each in (ancestors := view.lineages(point, (own.parent_id,))).values():
            above = above.union(each.tags) if each.tags else above
        if excluded_tags and not excluded_tags.isdisjoint(above.union(own.tags)):
            return None
        visit = Visit(own, len(ancestors), above)
        return to_node(workspace_name, visit, aggregate.nodes[own.origin])


class HooksGraph(LocalGraph):
    _subgraph = _Subgraph
