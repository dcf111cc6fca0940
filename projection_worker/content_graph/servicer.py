"""The RPCs of QueryService. Each is the method of the same name in the read interface."""

from __future__ import annotations

from google.protobuf.message import Message

from projection_worker.content_graph.answers import Answers
from projection_worker.resources import Resources
from treering._server.rpc.server import Call
from treering.model.queries import ContentGraph, Graph, Subgraph


class QueryServicer:
    def __init__(self, resources: Resources) -> None:
        answers = Answers(resources)
        self._answer, self.caches = answers.to, answers.caches

    async def find_node_by_id(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_node_by_id, request, call)

    async def find_nodes_by_ids(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_nodes_by_ids, request, call)

    async def find_root_nodes(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_root_nodes, request, call)

    async def find_root_node_by_type(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_root_node_by_type, request, call)

    async def find_parent_node(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_parent_node, request, call)

    async def find_node_by_path(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_node_by_path, request, call)

    async def find_node_by_absolute_path(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_node_by_absolute_path, request, call)

    async def retrieve_node_path(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.retrieve_node_path, request, call)

    async def find_child_nodes(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_child_nodes, request, call)

    async def count_child_nodes(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.count_child_nodes, request, call)

    async def find_preceding_sibling_nodes(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_preceding_sibling_nodes, request, call)

    async def find_succeeding_sibling_nodes(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_succeeding_sibling_nodes, request, call)

    async def find_ancestor_nodes(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_ancestor_nodes, request, call)

    async def count_ancestor_nodes(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.count_ancestor_nodes, request, call)

    async def find_closest_node(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_closest_node, request, call)

    async def find_descendant_nodes(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_descendant_nodes, request, call)

    async def count_descendant_nodes(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.count_descendant_nodes, request, call)

    async def find_subtree(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_subtree, request, call)

    async def find_references(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_references, request, call)

    async def count_references(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.count_references, request, call)

    async def find_back_references(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.find_back_references, request, call)

    async def count_back_references(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.count_back_references, request, call)

    async def count_nodes(self, request: Message, call: Call) -> Message:
        return await self._answer(Subgraph.count_nodes, request, call)

    async def find_node_aggregate_by_id(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.find_node_aggregate_by_id, request, call)

    async def find_node_aggregates_by_ids(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.find_node_aggregates_by_ids, request, call)

    async def find_node_aggregates_by_type(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.find_node_aggregates_by_type, request, call)

    async def find_node_aggregates_tagged_by(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.find_node_aggregates_tagged_by, request, call)

    async def find_root_node_aggregates(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.find_root_node_aggregates, request, call)

    async def find_parent_node_aggregates(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.find_parent_node_aggregates, request, call)

    async def find_parent_node_aggregate_by_child_origin(
        self, request: Message, call: Call
    ) -> Message:
        return await self._answer(
            ContentGraph.find_parent_node_aggregate_by_child_origin, request, call
        )

    async def find_ancestor_node_aggregate_ids(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.find_ancestor_node_aggregate_ids, request, call)

    async def find_child_node_aggregates(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.find_child_node_aggregates, request, call)

    async def get_covered_dimensions_tagged_by(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.get_covered_dimensions_tagged_by, request, call)

    async def find_used_node_type_names(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.find_used_node_type_names, request, call)

    async def count_all_nodes(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.count_all_nodes, request, call)

    async def find_unpublished_changes(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.find_unpublished_changes, request, call)

    async def find_unpublished_edits(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.find_unpublished_edits, request, call)

    async def find_integrity_violations(self, request: Message, call: Call) -> Message:
        return await self._answer(ContentGraph.find_integrity_violations, request, call)

    async def find_workspaces(self, request: Message, call: Call) -> Message:
        return await self._answer(Graph.find_workspaces, request, call)

    async def list_node_types(self, request: Message, call: Call) -> Message:
        return await self._answer(Graph.list_node_types, request, call)

    async def list_dimensions(self, request: Message, call: Call) -> Message:
        return await self._answer(Graph.list_dimensions, request, call)

    async def list_points(self, request: Message, call: Call) -> Message:
        return await self._answer(Graph.list_points, request, call)
