"""The graph as one caller sees it. Queries run on it unchanged, so none can forget to filter."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from treering._server.access.restrictions import Present, Restrictions, has_restrictions
from treering._server.access.rights import Access, Right, may_read
from treering._server.graph.fields import Field
from treering._server.graph.lookups import Lookups
from treering._server.graph.records import Aggregate, NodeRecord, Placement, WorkspaceRecord
from treering._server.graph.source import View
from treering._server.graph.stored import StoredGraph
from treering._server.graph.traversal import chunks
from treering.errors import PermissionDenied
from treering.model.content_model import ContentModel
from treering.model.documents import DOCUMENT_TYPE
from treering.model.points import Point


def minds_permissions(access: Access, model: ContentModel) -> bool:
    """Only a repository with flows has documents."""
    return not access.sees_everything and DOCUMENT_TYPE in model.node_types


@dataclass(frozen=True)
class Reader:
    # One that walks the tree names a tag that it excludes. The places of withheld documents get
    # that tag, so that paging, descendants and cache tags work as they do for a disabled node.
    hiding_tag: str | None = None
    # The answer rests on permissions for which none of the reader's own cache tags stands.
    on_permissions: Callable[[], object] = lambda: None
    on_hidden: Callable[[], object] = lambda: None


def visible_graph(
    graph: StoredGraph, access: Access, model: ContentModel, latest: int, reader: Reader
) -> StoredGraph:
    """Without the workspaces and documents that the caller may not read.

    What it shows of documents also depends on the `latest` position, whichever one is read.
    """
    if access.sees_everything:
        return graph
    if not minds_permissions(access, model):
        return _VisibleGraph(graph, access, lambda view, workspace: view)
    return _VisibleGraph(graph, access, Sight(access.roles, graph, latest, reader).narrow)


def require_whole_sight(graph: StoredGraph, workspace: WorkspaceRecord) -> None:
    """The graph is one from `visible_graph`."""
    if isinstance(view := graph.view(workspace), _VisibleView) and any(view.all_hidden()):
        raise PermissionDenied(
            f"{workspace.name!r} holds a document that no role of the token may read, and this "
            "must see every node. Use a token with the right `events`."
        )


class Sight:
    """What some roles see of the documents in a graph."""

    def __init__(
        self, roles: frozenset[str], graph: StoredGraph, latest: int, reader: Reader | None = None
    ) -> None:
        self._roles = roles
        self._graph = graph
        self._reader = reader or Reader()
        is_latest = latest == graph.position
        self._today = graph if is_latest else StoredGraph(graph.connection, graph.schema, latest)

    @cached_property
    def _has_restrictions(self) -> bool:
        return has_restrictions(self._graph)

    def narrow(self, view: View, workspace: WorkspaceRecord) -> View:
        today, position = self._today, self._graph.position
        if workspace.inherited or position != today.position or not self._reader.hiding_tag:
            self._reader.on_permissions()
        if not self._has_restrictions:
            return view
        present = Present(self._roles, today, workspace, position)
        return _VisibleView(view, self._roles, present, self._reader)


class _VisibleGraph(StoredGraph):
    def __init__(
        self, whole: StoredGraph, access: Access, narrow: Callable[[View, WorkspaceRecord], View]
    ) -> None:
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
        return self._narrow(self._whole.view(workspace), workspace)

    def view_at_fork(self, workspace: WorkspaceRecord) -> View:
        return self._narrow(self._whole.view_at_fork(workspace), workspace)


class _VisibleView:
    def __init__(self, view: View, roles: frozenset[str], present: Present, reader: Reader) -> None:
        self._view = view
        self._roles = roles
        self._present = present
        self._restrictions = Restrictions(roles, view, present.withheld)
        self._reader = reader

    def _closed_among(self, nodes: Collection[tuple[str, NodeRecord]]) -> set[str]:
        """For a reader that walks the tree, and so comes upon the ancestors by itself."""
        closed = {id_ for id_, node in nodes if not may_read(self._roles, node.properties)}
        closed |= self._present.withheld({id_ for id_, _ in nodes} - closed)
        if closed:
            self._reader.on_hidden()
        return closed

    def _seen(self, found: Collection[Aggregate]) -> list[Aggregate]:
        if self._reader.hiding_tag:
            hidden = self._closed_among([(x.id, node) for x in found for node in x.nodes.values()])
        else:
            hidden = self._restrictions.withheld([each.id for each in found])
        return [each for each in found if each.id not in hidden]

    def _hidden_among(self, placements: Iterable[Placement]) -> set[str]:
        hidden: set[str] = set()
        for chunk in chunks(placements, 256, 256) if self._reader.hiding_tag else ():
            ids = (each.aggregate_id for each in chunk)
            hidden |= self._closed_among(list(zip(ids, self._view.nodes(chunk), strict=True)))
        return hidden

    def _marked(self, placement: Placement, hidden: set[str]) -> Placement:
        if placement.aggregate_id in hidden:
            return replace(placement, tags=(*placement.tags, self._reader.hiding_tag))
        return placement

    # Whole aggregates are left out.

    def aggregate(self, aggregate_id: str) -> Aggregate | None:
        return self.aggregates([aggregate_id]).get(aggregate_id)

    def aggregates(self, ids: Collection[str]) -> dict[str, Aggregate]:
        return {each.id: each for each in self._seen(self._view.aggregates(ids).values())}

    def named_children(self, parent_id: str, name: str) -> list[Aggregate]:
        return self._seen(self._view.named_children(parent_id, name))

    def all_aggregates(
        self, node_type_name: str | None = None, after: str = ""
    ) -> Iterator[Aggregate]:
        return self._not_withheld(self._view.all_aggregates(node_type_name, after))

    def tagged_aggregates(self, tag: str, after: str = "") -> Iterator[Aggregate]:
        return self._not_withheld(self._view.tagged_aggregates(tag, after))

    def aggregates_with_field(self, name: str) -> Iterator[Aggregate]:
        return self._not_withheld(self._view.aggregates_with_field(name))

    def _not_withheld(self, found: Iterable[Aggregate]) -> Iterator[Aggregate]:
        """They come from an index, so no reader has passed their ancestors."""
        for chunk in chunks(found, 8):
            hidden = self._restrictions.withheld([each.id for each in chunk])
            yield from (each for each in chunk if each.id not in hidden)

    def referrers(self, target_id: str, after: tuple[str, str]) -> Iterator[tuple[str, str]]:
        """The read's cache tags name each of these."""
        for chunk in chunks(self._view.referrers(target_id, after)):
            seen = self.aggregates({id_ for _, id_ in chunk})
            yield from (each for each in chunk if each[1] in seen)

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

    def as_shown(self, placements: list[Placement]) -> list[Placement]:
        hidden = self._hidden_among(placements)
        return [self._marked(each, hidden) for each in placements]

    def nodes(self, placements: Sequence[Placement]) -> list[NodeRecord]:
        """Should a reader overlook the mark, it still gets no content."""
        return [
            x if may_read(self._roles, x.properties) else replace(x, properties={}, links=())
            for x in self._view.nodes(placements)
        ]

    # Candidates then go through the methods above.

    @property
    def lookups(self) -> Lookups:
        return self._view.lookups

    def child_ids(self, parent_id: str) -> list[str]:
        return self._view.child_ids(parent_id)

    def ids_with_properties(self, properties: Mapping[str, Any], limit: int) -> list[str]:
        return self._view.ids_with_properties(properties, limit)

    def ids_with_value(self, field: Field, limit: int) -> list[str]:
        return self._view.ids_with_value(field, limit)

    def ids_referring_to(self, target_ids: Collection[str]) -> list[str]:
        return self._view.ids_referring_to(target_ids)

    def doubled_placements(self) -> list[tuple[str, Point]]:
        return self._view.doubled_placements()

    # Counts leave them out.

    def count_placements(self, point: Point) -> int:
        hidden = sum(point in each.placements for each in self.all_hidden())
        return self._view.count_placements(point) - hidden

    def count_nodes_by_type(self) -> dict[str, int]:
        counts = self._view.count_nodes_by_type()
        for each in self.all_hidden():
            counts[each.node_type_name] -= len(each.nodes)
        return {name: count for name, count in counts.items() if count}

    def all_hidden(self) -> Iterator[Aggregate]:
        hidden = set(self._restrictions.among(self._present.suspects()))
        for ids in chunks(hidden, 256):
            yield from self._view.aggregates(ids).values()
