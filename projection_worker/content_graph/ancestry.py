"""The cache tags that a node shares with its siblings, built once for all of them."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from treering._server.graph.records import NO_PARENT, Aggregate, Placement
from treering.model.point_tags import DOCUMENTS, TOP_LINE, PointTags, mark, tags_at
from treering.model.points import Point
from treering.model.queries import HIDDEN_TAGS
from treering.model.sorts import Sorts


class Parent:
    """A node at one point, with what its children get from it and from its ancestors."""

    __slots__ = ("_around", "_is_hidden", "_point", "_scope", "is_content", "line")

    def __init__(
        self, scope: str, point: Point, line: str, is_hidden: bool = False, is_content: bool = False
    ) -> None:
        self._scope = scope
        self._point = point
        self.line = line
        self._is_hidden = is_hidden
        # Neither a document nor a root.
        self.is_content = is_content
        self._around: dict[tuple[str, str, bool], set[str]] = {}

    def scope(self, is_hidden: bool) -> PointTags:
        return tags_at(self._scope, self._point, is_hidden)

    def hides(self, child: Placement) -> bool:
        return self._is_hidden or not HIDDEN_TAGS.isdisjoint(child.tags)

    def around(self, sort: str, aspect: str, is_hidden: bool) -> set[str]:
        """Of each part of the tree that holds a child."""
        key = sort, aspect, is_hidden
        if (tags := self._around.get(key)) is None:
            tags = self._around[key] = self.scope(is_hidden).around(sort, self.line, aspect)
        return tags


class Ancestry:
    """Of one workspace. It holds for as long as no node gets another place, type or tag."""

    def __init__(
        self, scope: str, sorts: Sorts, aggregate: Callable[[str], Aggregate | None]
    ) -> None:
        self._scope = scope
        self._sorts = sorts
        # For those that are not known yet.
        self.aggregate = aggregate
        # The tags that new nodes share with those of their type in the same places.
        self.of_newcomers: dict[Hashable, set[str]] = {}
        self._known: dict[tuple[str, Point], Parent] = {}

    def parent(self, id_: str, point: Point) -> Parent:
        return self._known.get((id_, point)) or self._learn(id_, point)

    def _learn(self, id_: str, point: Point) -> Parent:
        upwards: dict[str, Aggregate] = {}
        while (parent := self._known.get((id_, point))) is None:
            found = None if id_ == NO_PARENT or id_ in upwards else self.aggregate(id_)
            if found is None or point not in found.placements:
                # Orphans may lie below a root that has left the point.
                line = TOP_LINE if id_ == NO_PARENT else mark(id_) + TOP_LINE
                parent = Parent(self._scope, point, line)
                break
            upwards[id_] = found
            id_ = found.placements[point].parent_id
        for each in reversed(upwards.values()):
            placement = each.placements[point]
            is_document = self._sorts.of(each.node_type_name)[0] == DOCUMENTS
            parent = self._known[each.id, point] = Parent(
                self._scope,
                point,
                mark(each.id) + parent.line,
                is_hidden=parent.hides(placement),
                is_content=not is_document and placement.parent_id != NO_PARENT,
            )
        return parent
