"""Which cache tags the change of one aggregate flushes. Queries choose theirs in `notes.py`.

This runs for each event of a catch-up, so it takes most tags ready made from an `Ancestry`.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec

from projection_worker.content_graph.ancestry import Ancestry
from treering._server.graph.records import Aggregate, NodeRecord, Placement
from treering._server.graph.source import View
from treering.model.cache_tags import TagKind, WorkspaceTags, safe
from treering.model.documents import PERMISSIONS
from treering.model.point_tags import (
    BRANCH,
    DOCUMENTS,
    EDITS,
    FRAME,
    MEMBERS,
    ORDER,
    PLACE,
    aspect_of,
    mark,
    tags_at,
)
from treering.model.points import Point
from treering.model.sorts import Sorts

# Limits on looking at what a node takes along.
_MOST_WALKED = 64
_MOST_POINTS_WALKED = 8


class ChangeTags:
    """Gathers them in `tags`, for one workspace."""

    def __init__(self, workspace: WorkspaceTags, sorts: Sorts, view: View) -> None:
        self.tags: set[str] = set()
        # The state after the change.
        self.view = view
        # Whether fewer flushes are worth some statements.
        self.has_time = False
        self.before = self.after = Ancestry(workspace.scope, sorts, view.aggregate)
        self._scope = workspace.scope
        self._sorts = sorts
        self._node = workspace.prefix(TagKind.NODE)
        self._place = workspace.prefix(TagKind.PLACE)
        self._arrival = workspace.prefix(TagKind.ARRIVAL)
        self._child_of = workspace.prefix(TagKind.CHILD_OF)
        self._node_type = workspace.prefix(TagKind.NODE_TYPE)
        self._any_node = workspace.tag(TagKind.ANY_NODE)
        self._any_place = workspace.tag(TagKind.ANY_PLACE)
        self._of_roots = workspace.tag(TagKind.CHILD_OF)

    def created(self, new: Aggregate, has_new_parent: bool = False) -> None:
        name, id_, placements = new.node_type_name, new.id, new.placements.values()
        key = name, has_new_parent, *[(x.point.key, x.parent_id, x.tags) for x in placements]
        if (shared := self.after.of_newcomers.get(key)) is None:
            shared = self.after.of_newcomers[key] = {self._any_place}
            for each in placements:
                shared.update(self._of_family(each, name))
                shared |= _as_member(self.after, each, self._sorts.of(name), has_new_parent)
        self.tags.update(shared, (self._node + id_, self._place + id_, self._arrival + id_))
        for origin, node in new.nodes.items():
            for point in new.coverage(origin) if node.links else ():
                self._referrers(point, (x.target for x in node.links), MEMBERS)

    def edited(self, aggregate: Aggregate) -> None:
        """As if all of its values had changed."""
        self.tags.add(self._node + safe(aggregate.id))
        sort = self._sorts.of(aggregate.node_type_name)
        for placement in aggregate.placements.values():
            node = aggregate.nodes[placement.origin]
            self.tags.update(self._of_family(placement, node.node_type_name))
            self._edit(placement, sort, node, (EDITS, FRAME, *map(aspect_of, node.properties)))

    def erased(self, aggregate: Aggregate) -> None:
        """Nothing tells any more which values it had, so it counts as gone."""
        self.changed(aggregate, None)

    def changed(self, old: Aggregate, new: Aggregate | None) -> None:
        nodes, placements = (new.nodes, new.placements) if new else ({}, {})
        is_replaced = placements is not old.placements and placements != old.placements
        if not is_replaced and _is_same(old.nodes, nodes):
            return
        # For some readers, it comes or goes with its permissions, and at all points.
        guards = _permissions(old.nodes)
        is_reguarded = guards != _permissions(nodes) or (is_replaced and bool(guards))
        id_ = safe(old.id)
        self.tags.add(self._node + id_)
        if is_replaced or is_reguarded:
            self.tags.update((self._place + id_, self._any_place))
            if is_reguarded or placements.keys() - old.placements.keys():
                self.tags.add(self._arrival + id_)
        # Points that show one node share its aspects.
        aspects: dict[tuple[Point, Point], list[str]] = {}
        name, parent_id = old.node_type_name, None
        sort = self._sorts.of(name)
        for point, was in old.placements.items():
            node, now = old.nodes[was.origin], placements.get(point)
            if was.parent_id != parent_id:
                parent_id = was.parent_id
                self.tags.update(self._of_family(was, name))
            if now is None:
                self._leave(was, sort, node)
                continue
            later = nodes[now.origin]
            if is_reguarded or later.node_type_name != name or not _is_alike(was, now):
                self._leave(was, sort, node)
                self._enter(now, later)
                self._take_along(was, now, sort, len(placements))
                continue
            if (origins := (was.origin, now.origin)) not in aspects:
                aspects[origins] = _aspects(node, later, sort, was.origin != now.origin)
            if was.sort_key != now.sort_key:
                self._edit(was, sort, node, (EDITS, FRAME))
                self._reorder(was, sort)
            if aspects[origins]:
                self._edit(was, sort, node, aspects[origins])
                if node.links is not later.links:
                    self._referrers(point, _retargeted(node, later), MEMBERS)
        if is_replaced:
            for point in placements.keys() - old.placements.keys():
                self._enter(placements[point], nodes[placements[point].origin])

    def _of_family(self, placement: Placement, node_type_name: str) -> tuple[str, ...]:
        """For the reads of whole aggregates."""
        return (
            self._child_of + safe(placement.parent_id) if placement.parent_id else self._of_roots,
            self._node_type + safe(node_type_name),
            self._any_node,
        )

    def _enter(self, placement: Placement, node: NodeRecord) -> None:
        self.tags.update(self._of_family(placement, node.node_type_name))
        self._member(self.after, placement, self._sorts.of(node.node_type_name), node)

    def _leave(self, placement: Placement, sort: str, node: NodeRecord) -> None:
        self._member(self.before, placement, sort, node)
        parent = self.before.parent(placement.parent_id, placement.point)
        line = mark(placement.aggregate_id) + parent.line
        self.tags.add(parent.scope(False).node("", line, PLACE))
        self.tags |= parent.around("", PLACE, False)

    def _member(
        self, ancestry: Ancestry, placement: Placement, sort: str, node: NodeRecord
    ) -> None:
        self.tags |= _as_member(ancestry, placement, sort)
        if node.links:
            self._referrers(placement.point, (x.target for x in node.links), MEMBERS)

    def _reorder(self, placement: Placement, sort: str) -> None:
        parent = self.before.parent(placement.parent_id, placement.point)
        is_hidden = parent.hides(placement)
        self.tags |= parent.around(sort, ORDER, is_hidden)
        if not parent.is_content:
            self.tags |= parent.around(DOCUMENTS, ORDER, is_hidden)

    def _take_along(self, was: Placement, now: Placement, sort: str, point_count: int) -> None:
        """Its descendants have not changed themselves, but their lists have."""
        below = self._sorts_below(now, sort) if point_count <= _MOST_POINTS_WALKED else None
        for ancestry, each in ((self.before, was), (self.after, now)):
            parent = ancestry.parent(each.parent_id, each.point)
            scope = parent.scope(parent.hides(each))
            if below is None:
                self.tags |= scope.above(DOCUMENTS, parent.line, BRANCH)
            for found in below or ():
                self.tags |= scope.above(found, parent.line, MEMBERS)

    def _sorts_below(self, top: Placement, sort: str) -> set[str] | None:
        """None if it would take too long to find out."""
        if not self.has_time and sort[0] == DOCUMENTS:
            return None
        found: list[Placement] = []
        level, room = [top], _MOST_WALKED if self.has_time else 0
        while level:
            parents = {each.aggregate_id: "" for each in level}
            families = self.view.children(top.point, parents, room - len(found) + 1).values()
            found += (level := [child for family in families for child in family])
            if len(found) > room:
                return None
        nodes = self.view.nodes(found) if found else ()
        return {self._sorts.of(each.node_type_name) for each in nodes}

    def _edit(
        self, placement: Placement, sort: str, node: NodeRecord, aspects: Iterable[str]
    ) -> None:
        parent = self.before.parent(placement.parent_id, placement.point)
        is_hidden = parent.hides(placement)
        scope, line = parent.scope(is_hidden), mark(placement.aggregate_id) + parent.line
        for aspect in aspects:
            self.tags.add(scope.node(sort, line, aspect))
            self.tags |= parent.around(sort, aspect, is_hidden)
        if node.links:
            self._referrers(placement.point, (x.target for x in node.links), EDITS)

    def _referrers(self, point: Point, target_ids: Iterable[str], aspect: str) -> None:
        scope = tags_at(self._scope, point)
        if tags := [scope.referrers(mark(id_), aspect) for id_ in target_ids]:
            self.tags.update(tags, [scope.referrers("", aspect)])


def _as_member(
    ancestry: Ancestry, placement: Placement, sort: str, has_new_parent: bool = False
) -> set[str]:
    parent = ancestry.parent(placement.parent_id, placement.point)
    is_hidden = parent.hides(placement)
    tags = parent.around(sort, MEMBERS, is_hidden)
    if parent.is_content or has_new_parent or sort[0] == DOCUMENTS:
        return tags
    # It counts among the siblings by which documents are ranked.
    return tags | parent.around(DOCUMENTS, ORDER, is_hidden)


def _is_alike(was: Placement, now: Placement) -> bool:
    """Apart from its origin, and its place among its siblings."""
    return was is now or (was.parent_id, was.name, was.tags) == (now.parent_id, now.name, now.tags)


def _permissions(nodes: dict[Point, NodeRecord]) -> dict[Point, Any]:
    return {k: x.properties[PERMISSIONS] for k, x in nodes.items() if PERMISSIONS in x.properties}


def _is_same(one: Any, other: Any) -> bool:
    """In Python, `True == 1`."""
    return one is other or (one == other and repr(one) == repr(other))


def _aspects(old: NodeRecord, new: NodeRecord, sort: str, has_other_origin: bool) -> list[str]:
    if not has_other_origin and _is_same(old, new):
        return []
    aspects = [EDITS]
    if has_other_origin or _birth(old) != _birth(new) or not _is_same(old.links, new.links):
        aspects.append(FRAME)
    if sort[0] == DOCUMENTS:
        aspects += (
            aspect_of(name)
            for name in old.properties.keys() | new.properties.keys()
            if not _is_same(old.properties.get(name, ...), new.properties.get(name, ...))
            or old.property_types.get(name) != new.property_types.get(name)
        )
    return aspects


def _birth(node: NodeRecord) -> tuple[object, ...]:
    return node.classification, node.timestamps.created, node.timestamps.original_created


def _retargeted(old: NodeRecord, new: NodeRecord) -> set[str]:
    """Those whose references come, go, change, or get another place in their list."""
    before, after = (
        {
            (link.target, link.name, index, msgspec.json.encode(link.properties))
            for _, group in groupby(node.links, key=attrgetter("name"))
            for index, link in enumerate(group)
        }
        for node in (old, new)
    )
    return {target for target, *_ in before ^ after}
