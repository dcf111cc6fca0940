"""Notes the cache tags of a query in one subgraph. `treering.model.point_tags` has the scheme.

What a list rests on follows from its start and its filter, however its nodes are then fetched.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

from treering._server.graph.pages import has_documents
from treering._server.graph.queries.context import QueryContext
from treering._server.graph.records import NO_PARENT, NodeRecord, Placement
from treering._server.graph.source import View
from treering._server.graph.traversal import Visit
from treering.model.cache_tags import Dependencies, TagKind
from treering.model.filters import ALL_NODES, NodeFilter, TimestampField, property_names
from treering.model.point_tags import (
    BRANCH,
    CONTENT,
    DEEPEST_LEVEL,
    DOCUMENTS,
    EDITS,
    FRAME,
    MEMBERS,
    ORDER,
    PLACE,
    TOP_LINE,
    aspect_of,
    mark,
    tags_at,
)
from treering.model.points import Point
from treering.model.queries import HIDDEN_TAGS

_FAMILIES = (DOCUMENTS, CONTENT)
_MODIFIED = (TimestampField.LAST_MODIFIED, TimestampField.ORIGINAL_LAST_MODIFIED)
# With more properties than this, a read rests on any edit.
_MOST_PROPERTIES = 6

# For each family.
_Aspects = Mapping[str, Sequence[str]]
_ANY_EDIT: _Aspects = dict.fromkeys(_FAMILIES, (EDITS,))


class Notes:
    def __init__(
        self,
        context: QueryContext,
        dependencies: Dependencies,
        workspace_name: str,
        point: Point,
        excluded_tags: frozenset[str],
    ) -> None:
        self._add = dependencies.other_tags.add
        self._workspace = dependencies.workspace(workspace_name)
        self._sorts = context.model.sorts
        self._has_documents = has_documents(context.model)
        self._visible = tags_at(self._workspace.scope, point)
        self._hidden = tags_at(self._workspace.scope, point, True)
        sees_hidden = not excluded_tags >= HIDDEN_TAGS
        self._scopes = (self._visible, self._hidden) if sees_hidden else (self._visible,)
        wanted = context.properties
        self._shown = _ANY_EDIT if wanted is None else _of_properties(wanted, FRAME)
        # Unless a list's tags stand for all the nodes that it returns.
        self._names_each_node = True

    # Single nodes

    def lines(self, ids: Iterable[str], placements: Mapping[str, Placement]) -> None:
        """Whether these nodes are there, and what they inherit."""
        lines = {NO_PARENT: TOP_LINE}
        for id_ in ids:
            upwards: dict[str, None] = {}
            while id_ not in lines and id_ not in upwards and id_ in placements:
                upwards[id_] = None
                id_ = placements[id_].parent_id
            if id_ not in lines:
                self._add(self._workspace.tag(TagKind.ARRIVAL, id_))
            for each in reversed(upwards):
                above = lines.get(id_) or mark(id_) + TOP_LINE
                line = lines[each] = mark(each) + above[: len(TOP_LINE)]
                id_ = each
                self._add(self._visible.node("", line, PLACE))

    def place(self, visit: Visit) -> None:
        self._add(self._visible.node("", _line(visit), PLACE))

    def returned(self, visit: Visit, record: NodeRecord) -> None:
        if self._names_each_node:
            self._node(visit, record, self._shown)

    def examined(self, visit: Visit, record: NodeRecord, filter: NodeFilter) -> None:
        """The filter has judged it by its values, or has sorted it by them."""
        self._node(visit, record, _of_filter(filter))

    def followed(self, visit: Visit, record: NodeRecord) -> None:
        """Its references."""
        self._node(visit, record, dict.fromkeys(_FAMILIES, (FRAME,)))

    def _node(self, visit: Visit, record: NodeRecord, aspects: _Aspects) -> None:
        is_visible = HIDDEN_TAGS.isdisjoint((*visit.placement.tags, *visit.tags_above))
        tags = self._visible if is_visible else self._hidden
        sort = self._sorts.of(record.node_type_name)
        for aspect in aspects[sort[0]]:
            self._add(tags.node(sort, _line(visit), aspect))

    # Lists

    def children(self, parent: Visit | None, filter: NodeFilter = ALL_NODES) -> None:
        """Without a parent, the roots."""
        self._level(1, parent, self._listed(filter))

    def child_count(self, parent: Visit | None, filter: NodeFilter = ALL_NODES) -> None:
        self._level(1, parent, self._counted(filter))

    def siblings(self, visit: Visit, filter: NodeFilter) -> None:
        self.child_count(visit.parent, filter)
        self.child_order(visit.parent)

    def child_order(self, parent: Visit | None) -> None:
        self._level(1, parent, [(family, ORDER) for family in _FAMILIES])

    def descendants(self, top: Visit, filter: NodeFilter) -> None:
        """Where the tree decides their order, `ranked` or `tree_order` has to follow."""
        self._below(top, [*self._listed(filter), (DOCUMENTS, BRANCH)])

    def descendant_count(self, top: Visit, filter: NodeFilter) -> None:
        self._below(top, [*self._counted(filter), (DOCUMENTS, BRANCH)])

    def ranked(self, top: Visit, visits: Collection[Visit], view: View) -> None:
        """Descendants in the order of the tree, which any sibling of theirs has a say in."""
        if len({each.placement.parent_id for each in visits}) <= 1:
            return
        parents: dict[str, Placement] = {}
        for visit in visits:
            while visit.level > top.level and visit.parent and visit.parent.id not in parents:
                visit = visit.parent
                parents[visit.id] = visit.placement
        records = view.nodes([x for x in parents.values() if x.parent_id != NO_PARENT])
        self.tree_order(top, any(self._sorts.of(x.node_type_name)[0] == CONTENT for x in records))

    def tree_order(self, top: Visit, within_content: bool = True) -> None:
        """The tags of documents also tell of content that lies directly in one, or in a root."""
        families = _FAMILIES if within_content else (DOCUMENTS,)
        self._below(top, [(family, aspect) for family in families for aspect in (MEMBERS, ORDER)])

    def subtree(
        self,
        top: Visit,
        node_types: str,
        levels: int | None,
        members: Iterable[tuple[Visit, NodeRecord]],
    ) -> Iterator[tuple[Visit, NodeRecord]]:
        """Passes the members on, which come in pre-order."""
        sorts = self._sorts.selected_by(node_types)
        wanted = self._listed(NodeFilter(node_types=node_types))
        is_covered = True
        if sorts == (DOCUMENTS,) and levels is not None and levels <= DEEPEST_LEVEL:
            for depth in range(1, levels + 1):
                self._level(depth, top, wanted)
        elif sorts == (DOCUMENTS,) or (levels is None and not node_types):
            self._below(top, wanted)
        else:
            is_covered = False
        is_all_content = sorts == (CONTENT,) and levels is None and self._has_documents
        # Of the member whose tag stands for all below it.
        covering_level: int | None = None
        for visit, record in members:
            if visit is top:
                self._node(visit, record, self._shown)
            is_below_cover = covering_level is not None and visit.level > covering_level
            if not (is_covered or is_below_cover or visit.level - top.level == levels):
                # A document has other documents below it, whose content is cut off.
                is_content = self._sorts.of(record.node_type_name)[0] == CONTENT
                if is_all_content and is_content and visit.parent:
                    covering_level = visit.level
                    self._below(visit, wanted)
                else:
                    covering_level = None
                    self._level(1, visit, wanted)
            yield visit, record

    def referrers(self, target_id: str, filter: NodeFilter) -> None:
        """The filter is the one for the referring nodes."""
        self._add(self._visible.referrers(mark(target_id), MEMBERS))
        if any(_of_filter(filter).values()):
            self._add(self._visible.referrers(mark(target_id), EDITS))

    def node_count(self) -> None:
        """Hidden nodes count too."""
        for family in _FAMILIES:
            for tags in (self._visible, self._hidden):
                self._add(tags.anywhere(family, MEMBERS))

    def _counted(self, filter: NodeFilter, is_ordered: bool = False) -> list[tuple[str, str]]:
        judged = _of_filter(filter, is_ordered)
        sorts = self._sorts.selected_by(filter.node_types)
        return [(sort, aspect) for sort in sorts for aspect in (MEMBERS, *judged[sort[0]])]

    def _listed(self, filter: NodeFilter) -> list[tuple[str, str]]:
        """The sorts and aspects."""
        # An edit of a node that is left out, and stays out, must not flush the list.
        self._names_each_node = bool(
            filter.limit or filter.offset or filter.property_value or filter.search_term
        )
        sorts = self._sorts.selected_by(filter.node_types)
        more = [
            (sort, aspect)
            for sort in sorts
            for aspect in ((ORDER,) if self._names_each_node else self._shown[sort[0]])
        ]
        return self._counted(filter, is_ordered=True) + more

    def _level(self, depth: int, top: Visit | None, wanted: Iterable[tuple[str, str]]) -> None:
        line = _line(top) if top else TOP_LINE
        for sort, aspect in wanted:
            for tags in self._scopes:
                self._add(tags.level(depth, sort, line, aspect))

    def _below(self, top: Visit, wanted: Iterable[tuple[str, str]]) -> None:
        for sort, aspect in wanted:
            is_content = sort[0] == CONTENT
            # Content has no tag for both its type and its part of the tree. A site is nearly all.
            is_anywhere = top.level <= (is_content and sort != CONTENT)
            for tags in self._scopes:
                if is_anywhere:
                    self._add(tags.anywhere(sort, aspect))
                else:
                    self._add(tags.below(CONTENT if is_content else sort, mark(top.id), aspect))


class _NoNotes:
    def subtree(self, *arguments: Any) -> Any:
        return arguments[-1]

    def __getattr__(self, name: str) -> Callable[..., None]:
        setattr(self, name, ignore := lambda *arguments: None)
        return ignore


_NO_NOTES = cast(Notes, _NoNotes())


def notes_for(
    context: QueryContext, workspace_name: str, point: Point, excluded_tags: frozenset[str]
) -> Notes:
    """Where nobody asks for cache tags, as in a hook, they do nothing."""
    if context.dependencies is None:
        return _NO_NOTES
    return Notes(context, context.dependencies, workspace_name, point, excluded_tags)


def _line(visit: Visit) -> str:
    """As far as a tag needs it."""
    line = mark(visit.id)
    while len(line) <= len(TOP_LINE):
        line += mark(visit.placement.parent_id)
        if visit.parent is None:
            return line + TOP_LINE
        visit = visit.parent
    return line


def _of_properties(names: Collection[str], *always: str) -> _Aspects:
    if len(names) > _MOST_PROPERTIES:
        return _ANY_EDIT
    return {DOCUMENTS: (*always, *map(aspect_of, names)), CONTENT: (EDITS,) if names else always}


def _of_filter(filter: NodeFilter, is_ordered: bool = True) -> _Aspects:
    """The edits that may change whether it accepts a node, or where it puts it."""
    ordering = filter.ordering if is_ordered else ()
    if filter.search_term or any(each.timestamp_field in _MODIFIED for each in ordering):
        return _ANY_EDIT
    names = {*property_names(filter.property_value)}
    names.update(each.property_name for each in ordering if each.property_name is not None)
    by_creation = [FRAME] if any(each.timestamp_field for each in ordering) else []
    return _of_properties(names, *by_creation)
