"""Walks over one subgraph, without recursion and with few round trips."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import msgspec

from treering._server.graph.records import NO_PARENT, Aggregate, Placement
from treering._server.graph.source import View
from treering.model.points import Point

T = TypeVar("T")

FIRST_CHILDREN = 32
_CHILDREN_AT_ONCE = 256
_PARENTS_AT_ONCE = 64


class Visit(msgspec.Struct, frozen=True, gc=False):
    """A placement with what follows from its ancestors."""

    placement: Placement
    level: int = 0
    # The ancestors' explicit tags.
    tags_above: frozenset[str] = frozenset()
    parent: Visit | None = None

    @property
    def id(self) -> str:
        return self.placement.aggregate_id

    def child(self, placement: Placement) -> Visit:
        own = self.placement.tags
        tags = self.tags_above.union(own) if own else self.tags_above
        return Visit(placement, self.level + 1, tags, self)


def chunks(items: Iterable[T], first: int = 32, largest: int = 512) -> Iterator[list[T]]:
    """Growing, because most readers want only the first few, and some want all."""
    remaining, size = iter(items), first
    while chunk := list(islice(remaining, size)):
        yield chunk
        size = min(2 * size, largest)


def line_of(placements: Mapping[str, Placement], aggregate_id: str) -> list[Placement]:
    """From the aggregate up to its root, as far as the placements reach."""
    line: list[Placement] = []
    # The length bounds the walk even in a damaged graph with a cycle.
    while aggregate_id in placements and len(line) < len(placements):
        line.append(placements[aggregate_id])
        aggregate_id = line[-1].parent_id
    return line


def lineage(view: View, point: Point, aggregate_id: str) -> list[Placement]:
    return line_of(view.lineages(point, [aggregate_id]), aggregate_id)


def ancestor_ids(view: View, ids: Iterable[str]) -> set[str]:
    """These aggregates and all that lie above them, at any mix of points."""
    found = set(ids) - {NO_PARENT}
    frontier = list(found)
    while frontier:
        aggregate = view.aggregate(frontier.pop())
        for placement in aggregate.placements.values() if aggregate else ():
            if (parent_id := placement.parent_id) not in found and parent_id != NO_PARENT:
                found.add(parent_id)
                frontier.append(parent_id)
    return found


def visits_along(line: Sequence[Placement]) -> list[Visit]:
    """In the line's order; the root has level 0."""
    visits: list[Visit] = []
    for placement in reversed(line):
        visits.append(visits[-1].child(placement) if visits else Visit(placement))
    return visits[::-1]


def children_of(
    view: View, point: Point, parent_id: str, after: str = "", backwards: bool = False
) -> Iterator[Placement]:
    limit = FIRST_CHILDREN
    while True:
        children = view.children(point, {parent_id: after}, limit, backwards)[parent_id]
        yield from children
        if len(children) < limit:
            return
        after, limit = children[-1].sort_key, min(4 * limit, 2048)


def siblings_beyond(view: View, start: Placement, backwards: bool = False) -> Iterator[Placement]:
    """Nearest first."""
    return children_of(view, start.point, start.parent_id, start.sort_key, backwards)


def child_aggregates(view: View, parent_id: str) -> list[Aggregate]:
    """At any point, in sibling order; where points disagree, by the foremost place."""
    keyed = [
        (min(keys), child.id, child)
        for ids in chunks(view.child_ids(parent_id))
        for child in view.aggregates(ids).values()
        if (keys := [x.sort_key for x in child.placements.values() if x.parent_id == parent_id])
    ]
    return [child for *_, child in sorted(keyed, key=lambda each: each[:2])]


def families_of(view: View, parents: Iterable[Visit]) -> Iterator[tuple[Visit, list[Placement]]]:
    """Each parent with all its children."""
    for chunk in chunks(parents, _CHILDREN_AT_ONCE, _CHILDREN_AT_ONCE):
        point = chunk[0].placement.point
        found = view.children(point, {parent.id: "" for parent in chunk}, _CHILDREN_AT_ONCE)
        for parent in chunk:
            children = found[parent.id]
            if len(children) == _CHILDREN_AT_ONCE:
                children += siblings_beyond(view, children[-1])
            yield parent, children


def levels_below(view: View, top: Placement) -> Iterator[list[Placement]]:
    level = [top]
    while level := [c for _, family in families_of(view, map(Visit, level)) for c in family]:
        yield level


class _Rest(NamedTuple):
    """A parent's children past a sort key."""

    parent: Visit
    after: str


def pre_order(
    view: View,
    path: Sequence[Visit],
    admit: Callable[[list[Visit]], list[Visit]] = lambda visits: visits,
    last_level: int | None = None,
) -> Iterator[Visit]:
    """All that follows `path[-1]` in the subtree of `path[0]`, to which the path leads down."""
    keys = [visit.placement.sort_key for visit in path[1:]] + [""]
    stack: list[Visit | _Rest] = [_Rest(*each) for each in zip(path, keys, strict=True)]
    # Parents that will be reached soon, nearest last. Their children are fetched along.
    upcoming: dict[str, _Rest] = {}
    fetched: dict[str, list[Visit | _Rest]] = {}

    def fetch(needed: _Rest) -> None:
        upcoming.pop(needed.parent.id, None)
        rests = [needed]
        rests += [upcoming.popitem()[1] for _ in range(min(len(upcoming), _PARENTS_AT_ONCE))]
        after = {rest.parent.id: rest.after for rest in rests}
        found = view.children(needed.parent.placement.point, after, _CHILDREN_AT_ONCE)
        admitted = admit([r.parent.child(c) for r in rests for c in found[r.parent.id]])
        fetched.update((rest.parent.id, []) for rest in rests)
        for parent, _ in rests:
            if len(found[parent.id]) == _CHILDREN_AT_ONCE:
                fetched[parent.id].append(_Rest(parent, found[parent.id][-1].sort_key))
        for visit in reversed(admitted):
            fetched[visit.placement.parent_id].append(visit)
            if visit.level != last_level:
                upcoming[visit.id] = _Rest(visit, "")

    while stack:
        top = stack.pop()
        if isinstance(top, Visit):
            yield top
            stack.append(_Rest(top, ""))
        elif top.parent.level != last_level:
            if top.parent.id not in fetched:
                fetch(top)
            stack += fetched.pop(top.parent.id)
