"""The queries of `treering.model.queries.ContentGraph`, which documents them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from treering._server.graph.queries.context import QueryContext, detached, detached_links
from treering._server.graph.queries.differences import changes_at, differing_places
from treering._server.graph.queries.integrity import violations
from treering._server.graph.queries.spelling import Spelling
from treering._server.graph.queries.unpublished import explained
from treering._server.graph.records import LATEST, NO_PARENT, Aggregate, Layer
from treering._server.graph.source import View, require_workspace
from treering._server.graph.traversal import child_aggregates, chunks, line_of
from treering.model.cache_tags import TagKind
from treering.model.changes import NodeChange
from treering.model.events import Classification
from treering.model.nodes import NodeAggregate, TaggedPoints, Variant, Violation
from treering.model.pages import UnpublishedChange
from treering.model.points import Point


class LocalContentGraph:
    def __init__(self, context: QueryContext, workspace_name: str) -> None:
        self._context = context
        self._workspace_name = workspace_name

    def _view(self, depends_on: TagKind, *subjects: str) -> View:
        source = self._context.source
        self._context.depend(self._workspace_name, depends_on, subjects or ("",))
        return source.view(require_workspace(source, self._workspace_name))

    def _listed(self, found: Iterable[Aggregate], resumed: bool = False) -> list[NodeAggregate]:
        return self._context.pager.take(map(self._described, found), resumed)

    def _check_spelling(self, view: View, node_type_name: str) -> None:
        Spelling(self._context, self._workspace_name, view).check_node_types([node_type_name])

    def find_node_aggregate_by_id(self, node_aggregate_id: str) -> NodeAggregate | None:
        found = self._view(TagKind.NODE, node_aggregate_id).aggregate(node_aggregate_id)
        return self._described(found) if found else None

    def find_node_aggregates_by_ids(self, node_aggregate_ids: Sequence[str]) -> list[NodeAggregate]:
        view, ids = self._view(TagKind.NODE, *node_aggregate_ids), dict.fromkeys(node_aggregate_ids)
        return self._listed(x for chunk in chunks(ids) for x in view.aggregates(chunk).values())

    def find_node_aggregates_tagged_by(self, tag: str) -> list[NodeAggregate]:
        view, after = self._view(TagKind.ANY_PLACE), self._context.pager.last_id
        return self._listed(self._tracked(view.tagged_aggregates(tag, after or "")), resumed=True)

    def _tracked(self, found: Iterable[Aggregate]) -> Iterator[Aggregate]:
        for each in found:
            self._context.depend(self._workspace_name, TagKind.NODE, [each.id])
            yield each

    def find_node_aggregates_by_type(self, node_type_name: str) -> list[NodeAggregate]:
        view, after = self._view(TagKind.NODE_TYPE, node_type_name), self._context.pager.last_id
        self._check_spelling(view, node_type_name)
        return self._listed(view.all_aggregates(node_type_name, after or ""), resumed=True)

    def find_root_node_aggregates(self, node_type_name: str | None = None) -> list[NodeAggregate]:
        view = self._view(TagKind.CHILD_OF)
        if node_type_name:
            self._check_spelling(view, node_type_name)
        roots = child_aggregates(view, NO_PARENT)
        return self._listed(root for root in roots if node_type_name in (None, root.node_type_name))

    def find_parent_node_aggregates(self, node_aggregate_id: str) -> list[NodeAggregate]:
        child = self._view(TagKind.PLACE, node_aggregate_id).aggregate(node_aggregate_id)
        ids = child.parent_ids if child else []
        return self._listed(self._view(TagKind.NODE, *ids).aggregates(ids).values())

    def find_parent_node_aggregate_by_child_origin(
        self, node_aggregate_id: str, origin: Point
    ) -> NodeAggregate | None:
        child = self._view(TagKind.PLACE, node_aggregate_id).aggregate(node_aggregate_id)
        if child is None or Point.of(origin) not in child.nodes:
            return None
        return self.find_node_aggregate_by_id(child.home(Point.of(origin)).parent_id)

    def find_ancestor_node_aggregate_ids(self, node_aggregate_id: str) -> list[str]:
        return self._context.pager.take(x.id for x in self._with_ancestors(node_aggregate_id)[1:])

    def get_covered_dimensions_tagged_by(
        self, node_aggregate_id: str, tag: str, without_inherited: bool = False
    ) -> list[Point]:
        if without_inherited:
            view = self._view(TagKind.PLACE, node_aggregate_id)
            found = list(view.aggregates([node_aggregate_id]).values())
        else:
            found = self._with_ancestors(node_aggregate_id)

        def is_tagged_at(point: Point) -> bool:
            placements = {x.id: x.placements[point] for x in found if point in x.placements}
            return any(tag in each.tags for each in line_of(placements, node_aggregate_id))

        covered = sorted(found[0].placements, key=lambda point: point.key) if found else []
        return self._context.pager.take(filter(is_tagged_at, covered))

    def _with_ancestors(self, aggregate_id: str) -> list[Aggregate]:
        """The aggregate, then what lies above it at any mix of points, nearest first."""
        view = self._view(TagKind.PLACE, aggregate_id)
        found: list[Aggregate] = []
        asked, level = {aggregate_id}, [aggregate_id]
        while level:
            aggregates = view.aggregates(level).values()
            found += aggregates
            level = sorted({id_ for each in aggregates for id_ in each.parent_ids} - asked)
            asked.update(level)
        self._context.depend(self._workspace_name, TagKind.PLACE, asked)
        return found

    def find_child_node_aggregates(
        self, node_aggregate_id: str, name: str | None = None, only_tethered: bool = False
    ) -> list[NodeAggregate]:
        view = self._view(TagKind.CHILD_OF, node_aggregate_id)
        if node_aggregate_id == NO_PARENT:
            return []
        if name is None:
            children = child_aggregates(view, node_aggregate_id)
        else:
            children = view.named_children(node_aggregate_id, name.lower())
        if only_tethered:
            children = [x for x in children if x.classification is Classification.TETHERED]
        return self._listed(children)

    def find_used_node_type_names(self) -> list[str]:
        return self._context.pager.take(sorted(self._view(TagKind.ANY_NODE).count_nodes_by_type()))

    def count_all_nodes(self) -> int:
        return sum(self._view(TagKind.ANY_PLACE).count_nodes_by_type().values())

    def find_unpublished_changes(self) -> list[NodeChange]:
        return self._context.pager.take(each.change for each in self._unpublished())

    def find_unpublished_edits(self) -> list[UnpublishedChange]:
        return self._context.pager.take(self._unpublished())

    def _unpublished(self) -> Iterable[UnpublishedChange]:
        source, view = self._context.source, self._view(TagKind.ANY_NODE)
        workspace = require_workspace(source, self._workspace_name)
        if not workspace.inherited:
            return []
        ids = source.changed_ids(Layer(workspace.stream, LATEST), after=0, is_root=False)
        base = source.view_at_fork(workspace)
        changes = changes_at(workspace.name, base, view, differing_places(base, view, ids))
        edits_of = partial(self._context.edits_in, workspace.stream)
        return explained(changes, self._context.model, base, view, edits_of)

    def find_integrity_violations(self) -> list[Violation]:
        return self._context.pager.take(violations(self._view(TagKind.ANY_NODE)))

    def _described(self, aggregate: Aggregate) -> NodeAggregate:
        placements = sorted(aggregate.placements.values(), key=lambda each: each.point.key)
        return NodeAggregate(
            workspace_name=self._workspace_name,
            id=aggregate.id,
            node_type_name=aggregate.node_type_name,
            name=aggregate.name,
            classification=aggregate.classification,
            variants=tuple(
                Variant(
                    origin=origin,
                    covered_points=tuple(aggregate.coverage(origin)),
                    properties=detached(aggregate.nodes[origin].properties),
                    references=detached_links(aggregate.nodes[origin].links),
                    timestamps=aggregate.nodes[origin].timestamps,
                )
                for origin in aggregate.origins
            ),
            tagged_points=tuple(
                TaggedPoints(tag, tuple(each.point for each in placements if tag in each.tags))
                for tag in sorted({tag for each in placements for tag in each.tags})
            ),
        )
