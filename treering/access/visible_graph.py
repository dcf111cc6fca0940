"""The graph as one caller sees it. Queries run on it unchanged, so none can forget to filter."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from treering.access.rights import Access, Right
from treering.flows.node_types import DOCUMENT_TYPE, PERMISSIONS
from treering.graph.records import LATEST, Aggregate, NodeRecord, Placement, WorkspaceRecord
from treering.graph.source import View
from treering.graph.stored import StoredGraph
from treering.graph.traversal import chunks
from treering.model.content_model import ContentModel
from treering.model.points import Point


def minds_permissions(access: Access, model: ContentModel) -> bool:
    """Only a repository with flows has documents, and only there is each node looked at."""
    return not access.sees_everything and DOCUMENT_TYPE in model.node_types


def visible_graph(
    graph: StoredGraph,
    access: Access,
    model: ContentModel,
    hiding_tag: str | None = None,
    on_hidden: Callable[[], object] = lambda: None,
) -> StoredGraph:
    """Without the workspaces and documents that the caller may not read.

    A reader that walks the tree names a tag that it excludes. The places of such documents get
    that tag, so that paging, descendants and cache tags work as they do for a disabled node.
    """
    if access.sees_everything:
        return graph
    if not minds_permissions(access, model):
        return _VisibleGraph(graph, access, lambda view: view)
    return _VisibleGraph(graph, access, lambda x: _VisibleView(x, access, hiding_tag, on_hidden))


class _VisibleGraph(StoredGraph):
    def __init__(self, whole: StoredGraph, access: Access, narrow: Callable[[View], View]) -> None:
        super().__init__(whole.connection, whole.schema, whole.position)
        self._whole = whole
        self._access = access
        self._narrow = narrow

    def workspace(self, name: str) -> WorkspaceRecord | None:
        found = self._whole.workspace(name) if self._access.has(Right.READ, name) else None
        return found and self._as_seen(found)

    def workspaces(self) -> list[WorkspaceRecord]:
        found = self._whole.workspaces()
        return [self._as_seen(each) for each in found if self._access.has(Right.READ, each.name)]

    def _as_seen(self, workspace: WorkspaceRecord) -> WorkspaceRecord:
        if workspace.base_name and not self._access.has(Right.READ, workspace.base_name):
            return replace(workspace, base_name=None)
        return workspace

    def view(self, workspace: WorkspaceRecord) -> View:
        return self._narrow(self._whole.view(workspace))

    def view_at_fork(self, workspace: WorkspaceRecord) -> View:
        return self._narrow(self._whole.view_at_fork(workspace))


class _VisibleView:
    def __init__(
        self, view: View, access: Access, hiding_tag: str | None, on_hidden: Callable[[], object]
    ) -> None:
        self._view = view
        self._access = access
        self._hiding_tag = hiding_tag
        self._on_hidden = on_hidden

    def _sees(self, aggregate: Aggregate) -> bool:
        is_seen = all(self._access.sees_node(x.properties) for x in aggregate.nodes.values())
        if not is_seen:
            self._on_hidden()
        return is_seen

    def _hidden_among(self, placements: Iterable[Placement]) -> set[str]:
        hidden = {
            placement.aggregate_id
            for chunk in (chunks(placements, 256, 256) if self._hiding_tag else ())
            for placement, node in zip(chunk, self._view.nodes(chunk), strict=True)
            if not self._access.sees_node(node.properties)
        }
        if hidden:
            self._on_hidden()
        return hidden

    def _marked(self, placement: Placement, hidden: set[str]) -> Placement:
        if placement.aggregate_id in hidden:
            return replace(placement, tags=(*placement.tags, self._hiding_tag))
        return placement

    # Whole aggregates are left out.

    def aggregate(self, aggregate_id: str) -> Aggregate | None:
        return self.aggregates([aggregate_id]).get(aggregate_id)

    def aggregates(self, ids: Collection[str]) -> dict[str, Aggregate]:
        return {id_: each for id_, each in self._view.aggregates(ids).items() if self._sees(each)}

    def named_children(self, parent_id: str, name: str) -> list[Aggregate]:
        return list(filter(self._sees, self._view.named_children(parent_id, name)))

    def all_aggregates(
        self, node_type_name: str | None = None, after: str = ""
    ) -> Iterator[Aggregate]:
        return filter(self._sees, self._view.all_aggregates(node_type_name, after))

    def ids_referring_to(self, target_id: str) -> list[str]:
        """The read's cache tags name each of these."""
        found = self._view.ids_referring_to(target_id)
        seen = {id_ for ids in chunks(found, 256) for id_ in self.aggregates(ids)}
        return [id_ for id_ in found if id_ in seen]

    # Places are marked.

    def lineages(self, point: Point, ids: Collection[str]) -> dict[str, Placement]:
        found = self._view.lineages(point, ids)
        hidden = self._hidden_among(found.values())
        if not hidden.isdisjoint(ids):
            # Otherwise the read's cache tags would name the ancestors of what is not there.
            found = self._view.lineages(point, [id_ for id_ in ids if id_ not in hidden])
        return {id_: self._marked(each, hidden) for id_, each in found.items()}

    def children(
        self, point: Point, after: Mapping[str, str], limit: int, backwards: bool = False
    ) -> dict[str, list[Placement]]:
        found = self._view.children(point, after, limit, backwards)
        hidden = self._hidden_among(child for family in found.values() for child in family)
        return {id_: [self._marked(x, hidden) for x in family] for id_, family in found.items()}

    def nodes(self, placements: Sequence[Placement]) -> list[NodeRecord]:
        """Should a reader overlook the mark, it still gets no content."""
        return [
            x if self._access.sees_node(x.properties) else replace(x, properties={}, links=())
            for x in self._view.nodes(placements)
        ]

    # Candidates are only ids, which are then looked up above.

    def child_ids(self, parent_id: str) -> list[str]:
        return self._view.child_ids(parent_id)

    def ids_with_properties(self, properties: Mapping[str, Any], limit: int) -> list[str]:
        return self._view.ids_with_properties(properties, limit)

    def doubled_placements(self) -> list[tuple[str, Point]]:
        return self._view.doubled_placements()

    # Counts leave them out.

    def count_placements(self, point: Point) -> int:
        hidden = sum(point in each.placements for each in self._all_hidden())
        return self._view.count_placements(point) - hidden

    def count_nodes_by_type(self) -> dict[str, int]:
        counts = self._view.count_nodes_by_type()
        for each in self._all_hidden():
            counts[each.node_type_name] -= len(each.nodes)
        return {name: count for name, count in counts.items() if count}

    def _all_hidden(self) -> Iterator[Aggregate]:
        for ids in chunks(set(self._view.ids_with_properties({PERMISSIONS: {}}, LATEST)), 256):
            yield from (x for x in self._view.aggregates(ids).values() if not self._sees(x))
