"""The nodes that a list is taken from, and their order where no ordering decides."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import groupby, tee
from typing import Protocol

from treering._server.graph.queries.breadth_first import BreadthFirst
from treering._server.graph.queries.visible_tree import VisibleTree
from treering._server.graph.records import NO_PARENT, Placement
from treering._server.graph.traversal import Visit, chunks, families_of


class Scope(Protocol):
    def walk(self) -> Iterator[Visit]:
        """All of them in order, read as they are needed."""

    def note_order(self, found: Collection[Visit] | None = None) -> None:
        """For the cache tags: the answer rests on the order of the walk.

        With `found`, which are all the matches, only on their order.
        """

    def among(self, ids: Collection[str]) -> list[Visit]: ...

    def may_have(self, placement: Placement) -> bool:
        """Without looking anything up."""

    def at(self, placements: list[Placement]) -> list[Visit]:
        """Like `among`, for those that it may have."""

    def arranged(self, visits: Sequence[Visit]) -> Sequence[Visit]:
        """In the order of the walk."""

    def past(self, visit: Visit) -> Scope:
        """Without some or all of those before this one."""


@dataclass
class Children:
    """Those past a sort key. Without a parent, the roots."""

    tree: VisibleTree
    parent: Visit | None
    after: str = ""
    backwards: bool = False
    # The one at the key `after`, if it belongs to them.
    first: Visit | None = None

    def note_order(self, found: Collection[Visit] | None = None) -> None:
        """The tags of any list of children cover it."""

    def walk(self) -> Iterator[Visit]:
        if self.first:
            yield self.first
        if self.parent:
            yield from self.tree.children(self.parent, self.after, self.backwards)
        else:
            yield from self.tree.roots(self.after, self.backwards)

    def among(self, ids: Collection[str]) -> list[Visit]:
        found = (line[0] for line in self.tree.lines(ids, tracked=False).values())
        return [each for each in found if self.may_have(each.placement)]

    def may_have(self, placement: Placement) -> bool:
        if placement.parent_id != (self.parent.id if self.parent else NO_PARENT):
            return False
        if placement.sort_key == self.after:
            return self.first is not None
        return not self.after or (placement.sort_key < self.after) == self.backwards

    def at(self, placements: list[Placement]) -> list[Visit]:
        return self.tree.visits_at(placements)

    def arranged(self, visits: Sequence[Visit]) -> Sequence[Visit]:
        return sorted(visits, key=lambda each: each.placement.sort_key, reverse=self.backwards)

    def past(self, visit: Visit) -> Scope:
        return Children(self.tree, self.parent, visit.placement.sort_key, self.backwards, visit)


class Descendants:
    """By depth, then index among siblings, then the parents' order."""

    def __init__(self, tree: VisibleTree, top: Visit) -> None:
        self._tree = tree
        self._top = top
        walk = BreadthFirst(tree, top)
        self._indexes = walk.indexes
        (self._walk,) = tee(walk, 1)

    def note_order(self, found: Collection[Visit] | None = None) -> None:
        if found is None:
            self._tree.notes.tree_order(self._top)
        else:
            self._tree.notes.ranked(self._top, found, self._tree.view)

    def walk(self) -> Iterator[Visit]:
        """Several walks share what they read."""
        return copy(self._walk)

    def among(self, ids: Collection[str]) -> list[Visit]:
        lines = self._tree.lines(ids, tracked=False).values()
        return [line[0] for line in lines if self._has(line[0])]

    def may_have(self, placement: Placement) -> bool:
        return True

    def at(self, placements: list[Placement]) -> list[Visit]:
        return list(filter(self._has, self._tree.visits_at(placements)))

    def _has(self, visit: Visit) -> bool:
        while visit.parent and visit.parent.level > self._top.level:
            visit = visit.parent
        return visit.placement.parent_id == self._top.id

    def arranged(self, visits: Sequence[Visit]) -> Sequence[Visit]:
        self.note_order(visits)
        by_depth = groupby(sorted(visits, key=_level), key=_level)
        return [visit for _, level in by_depth for visit in self._arranged_level(list(level))]

    def _arranged_level(self, level: list[Visit]) -> list[Visit]:
        """From the ancestors that are siblings downwards. Only below those does an index count."""
        levels = [level]
        while len(parents := {x.parent.id: x.parent for x in levels[-1] if x.parent}) > 1:
            levels.append(list(parents.values()))
        level = sorted(levels.pop(), key=lambda each: each.placement.sort_key)
        for below in reversed(levels):
            self._learn_indexes(below)
            ranks = {parent.id: rank for rank, parent in enumerate(level)}
            level = sorted(below, key=lambda x: (self._indexes[x.id], ranks[x.placement.parent_id]))
        return level

    def _learn_indexes(self, visits: Sequence[Visit]) -> None:
        parents = {x.parent.id: x.parent for x in visits if x.parent and x.id not in self._indexes}
        for _, family in families_of(self._tree.view, parents.values()):
            shown = filter(self._tree.shows, family)
            self._indexes.update((child.aggregate_id, index) for index, child in enumerate(shown))

    def past(self, visit: Visit) -> Scope:
        return self


def _level(visit: Visit) -> int:
    return visit.level


@dataclass
class Referrers:
    """Those that may refer to a node, in no order that counts."""

    tree: VisibleTree
    target_id: str

    def note_order(self, found: Collection[Visit] | None = None) -> None:
        """Their references break the ties."""

    def walk(self) -> Iterator[Visit]:
        seen: set[str] = set()
        for chunk in chunks(self.tree.view.referrers(self.target_id, ("", ""))):
            ids = dict.fromkeys(id_ for _, id_ in chunk if id_ not in seen)
            seen.update(ids)
            yield from self.tree.visits(ids)

    def among(self, ids: Collection[str]) -> list[Visit]:
        """Only those that do are looked up, since the read's cache tags then name them."""
        referring = (
            each.id
            for each in self.tree.view.aggregates(ids).values()
            if any(x.target == self.target_id for node in each.nodes.values() for x in node.links)
        )
        return list(self.tree.visits(referring))

    def may_have(self, placement: Placement) -> bool:
        return True

    def at(self, placements: list[Placement]) -> list[Visit]:
        return self.among([each.aggregate_id for each in placements])

    def arranged(self, visits: Sequence[Visit]) -> Sequence[Visit]:
        return visits

    def past(self, visit: Visit) -> Scope:
        return self
