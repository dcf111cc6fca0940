"""A workspace that exists in memory only, to try commands on."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import islice
from operator import attrgetter
from typing import Any, NoReturn, cast

from treering._server.graph.apply import EventOccasion, apply_event
from treering._server.graph.gaps import Gaps
from treering._server.graph.records import (
    NO_PARENT,
    Aggregate,
    Layer,
    NodeRecord,
    Placement,
    WorkspaceRecord,
)
from treering._server.graph.sort_keys import key_between
from treering._server.graph.source import View
from treering._server.graph.stored import Rows, StoredView
from treering._server.graph.traversal import children_of
from treering._server.graph.unit_of_work import UnitOfWork
from treering.model.events import ContentEvent
from treering.model.points import Point

# An aggregate's id, and what it was before a change and after it.
Change = tuple[str, Aggregate | None, Aggregate | None]

_sort_key = attrgetter("sort_key")


class Sketch(StoredView):
    """A view that shows another one with changes on top. That one must not change meanwhile."""

    def __init__(self, below: View, workspace: WorkspaceRecord) -> None:
        super().__init__(_no_rows, ())
        self.gaps = Gaps()
        self._below = below
        self._workspace = workspace
        self._changed: dict[str, Aggregate | None] = {}
        self._journal: list[Change] = []
        # Where an aggregate has left its place below, or had none, only `_families` lists it.
        self._relocated: set[tuple[str, Point]] = set()
        self._families: dict[tuple[Point, str], list[Placement]] = defaultdict(list)
        self._child_ids: dict[str, dict[str | None, set[str]]] = defaultdict(dict)
        self._pages_below: dict[tuple[object, ...], list[Placement]] = {}

    # Changing

    def apply(self, event: ContentEvent, occasion: EventOccasion) -> None:
        apply_event(cast(UnitOfWork, self), event, occasion, "")

    def commit(self) -> list[Change]:
        """The changes since the last commit."""
        changes, self._journal = self._journal, []
        return changes

    def roll_back(self) -> None:
        for id_, old, new in reversed(self.commit()):
            self._replace(id_, new, old)

    def _replace(self, id_: str, old: Aggregate | None, new: Aggregate | None) -> None:
        self._changed[id_] = new
        if new:
            self.gaps.note(new)
        before, after = old.placements if old else {}, new.placements if new else {}
        for point in () if before is after else before.keys() | after.keys():
            was, now = before.get(point), after.get(point)
            if now:
                self._child_ids[now.parent_id].setdefault(now.name, set()).add(id_)
            if was and now and (was.parent_id, was.sort_key) == (now.parent_id, now.sort_key):
                continue
            if was and (id_, point) in self._relocated:
                family = self._families[point, was.parent_id]
                del family[bisect_left(family, was.sort_key, key=_sort_key)]
            if now:
                insort(self._families[point, now.parent_id], now, key=_sort_key)
            self._relocated.add((id_, point))

    # What `apply_event` asks of a unit of work

    def workspace(self, name: str) -> WorkspaceRecord:
        return self._workspace

    def view(self, workspace: WorkspaceRecord) -> Sketch:
        return self

    def put(
        self, position: int, workspace: WorkspaceRecord, old: Aggregate | None, new: Aggregate
    ) -> None:
        self._journal.append(change := (new.id, old, new if new.placements else None))
        self._replace(*change)

    def take_sort_key(self, point: Point, parent_id: str, before: str) -> str:
        previous = self.children(point, {parent_id: before}, 1, backwards=True)[parent_id]
        return key_between(previous[0].sort_key if previous else None, before or None)

    def _nothing_is_stored(self, *arguments: Any, **options: Any) -> None:
        pass

    put_workspace = weigh = trim = write_pending = forget = _nothing_is_stored

    # Reading

    def aggregate(self, aggregate_id: str) -> Aggregate | None:
        if aggregate_id in self._changed:
            return self._changed[aggregate_id]
        return self._below.aggregate(aggregate_id)

    def aggregates(self, ids: Collection[str]) -> dict[str, Aggregate]:
        below = self._below.aggregates([id_ for id_ in ids if id_ not in self._changed])
        return {id_: found for id_ in ids if (found := below.get(id_) or self._changed.get(id_))}

    def lineages(self, point: Point, ids: Collection[str]) -> dict[str, Placement]:
        found: dict[str, Placement] = {}
        for id_ in ids:
            while id_ != NO_PARENT and id_ not in found and (own := placement(self, id_, point)):
                found[id_], id_ = own, own.parent_id
        return found

    def nodes(self, placements: Sequence[Placement]) -> list[NodeRecord]:
        aggregates = self.aggregates([each.aggregate_id for each in placements])
        return [aggregates[each.aggregate_id].nodes[each.origin] for each in placements]

    def children(
        self, point: Point, after: Mapping[str, str], limit: int, backwards: bool = False
    ) -> dict[str, list[Placement]]:
        pages = {parent: (point, parent, key, limit, backwards) for parent, key in after.items()}
        unread = {
            parent: key
            for parent, key in after.items()
            if pages[parent] not in self._pages_below and not self._is_new(parent)
        }
        if unread:
            for parent, page in self._below.children(point, unread, limit, backwards).items():
                self._pages_below[pages[parent]] = page

        def of(parent: str) -> Iterator[Placement]:
            page = self._pages_below.get(pages[parent], [])
            own = ((x, True) for x in self._own_children(point, parent, after[parent], backwards))
            below = ((x, False) for x in self._from(page, len(page) == limit, backwards))
            for each, is_own in merge(own, below, key=lambda x: x[0].sort_key, reverse=backwards):
                if is_own or (each.aggregate_id, point) not in self._relocated:
                    changed = self._changed.get(each.aggregate_id)
                    yield changed.placements[point] if changed else each

        return {parent: list(islice(of(parent), limit)) for parent in after}

    def _from(self, page: list[Placement], is_full: bool, backwards: bool) -> Iterator[Placement]:
        yield from page
        if is_full:
            last = page[-1]
            yield from children_of(
                self._below, last.point, last.parent_id, last.sort_key, backwards
            )

    def _own_children(
        self, point: Point, parent_id: str, after: str, backwards: bool
    ) -> Iterable[Placement]:
        family = self._families.get((point, parent_id), [])
        if backwards:
            end = bisect_left(family, after, key=_sort_key) if after else len(family)
            return (family[n] for n in reversed(range(end)))
        return (family[n] for n in range(bisect_right(family, after, key=_sort_key), len(family)))

    def _is_new(self, aggregate_id: str) -> bool:
        return aggregate_id in self._changed and not self._below.aggregate(aggregate_id)

    def child_ids(self, parent_id: str) -> list[str]:
        below = () if self._is_new(parent_id) else self._below.child_ids(parent_id)
        return list(set(below).union(*self._child_ids[parent_id].values()))

    def named_children(self, parent_id: str, name: str) -> list[Aggregate]:
        below = () if self._is_new(parent_id) else self._below.named_children(parent_id, name)
        ids = {each.id for each in below}.union(self._child_ids[parent_id].get(name, ()))
        candidates = self.aggregates(sorted(ids)).values()
        return [each for each in candidates if each.name == name and parent_id in each.parent_ids]

    def all_aggregates(
        self, node_type_name: str | None = None, after: str = ""
    ) -> Iterator[Aggregate]:
        changed = dict(self._changed)
        own = [
            each
            for id_ in sorted(changed)
            if (each := changed[id_]) and id_ > after
            if node_type_name in (None, each.node_type_name)
        ]
        below = self._below.all_aggregates(node_type_name, after)
        return merge(own, (x for x in below if x.id not in changed), key=attrgetter("id"))

    def count_placements(self, point: Point) -> int:
        ids = [id_ for id_, at in self._relocated if at == point]
        now, below = (
            sum(point in each.placements for each in view.aggregates(ids).values())
            for view in (self, self._below)
        )
        return self._below.count_placements(point) + now - below


class Remembering(StoredView):
    """Layers that do not change, with each aggregate read once."""

    def __init__(self, rows: Rows, layers: Sequence[Layer]) -> None:
        super().__init__(rows, layers)
        self._known: dict[str, Aggregate | None] = {}

    def aggregates(self, ids: Collection[str]) -> dict[str, Aggregate]:
        if missing := dict.fromkeys(id_ for id_ in ids if id_ not in self._known):
            self._known |= missing | super().aggregates(missing)
        return {id_: found for id_ in ids if (found := self._known[id_])}


def _no_rows(statement: str, parameters: dict[str, Any]) -> NoReturn:
    raise TypeError(f"A sketch answers what the rules ask, and has no index for {statement}.")


def placement(view: View, aggregate_id: str, point: Point) -> Placement | None:
    aggregate = view.aggregate(aggregate_id)
    return aggregate.placements.get(point) if aggregate else None
