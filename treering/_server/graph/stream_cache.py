"""What a unit of work remembers of one stream.

A fork begins as its base was. So if the cache has seen the fork being made, it answers for the fork
with what it knows of the base, and a draft that is published again and again stays in memory.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

import msgspec

from treering._server.graph.gaps import Gaps
from treering._server.graph.records import NO_PARENT, Aggregate, Placement, WorkspaceRecord
from treering._server.graph.versions import AggregateChange
from treering.model.points import Point

# Above this many children, the index finds a few of them faster than memory does.
SMALL_FAMILY = 128


class Family(msgspec.Struct, gc=False):
    """What is known about one parent's children."""

    # By name, those that were seen below it, or seen to leave. So it holds for forks as well.
    members: dict[str | None, set[str]] = msgspec.field(default_factory=dict)
    size: int = 0
    # Where `members` misses nobody: everywhere if the parent was created in this cache.
    complete_everywhere: bool = False
    complete_at: tuple[Point, ...] = ()
    # The names under which it misses nobody.
    complete_names: tuple[str, ...] = ()
    # At each point, the sort key before a key, or before "" for the end.
    key_before: dict[Point, dict[str, str]] = msgspec.field(default_factory=dict)
    last_change: int = 0

    def add(self, placement: Placement) -> None:
        if placement.name not in self.members:
            self.members[placement.name] = set()
        if placement.aggregate_id not in (ids := self.members[placement.name]):
            self.size += 1
            ids.add(placement.aggregate_id)

    def add_named(self, name: str | None, aggregate_ids: Collection[str]) -> None:
        ids = self.members.setdefault(name, set())
        self.size += len(set(aggregate_ids) - ids)
        ids.update(aggregate_ids)

    def learn_members(self, in_base: Family) -> None:
        if self.complete_everywhere or in_base.size > SMALL_FAMILY:
            return
        points = tuple(point for point in in_base.complete_at if point not in self.complete_at)
        if points or in_base.complete_everywhere:
            for name, ids in in_base.members.items():
                self.add_named(name, ids)
            self.complete_everywhere = in_base.complete_everywhere
            self.complete_at += points

    def note_departure(self, placement: Placement) -> None:
        """The last key is kept if it can be, so that appending between removals asks nothing."""
        last = self.key_before.pop(placement.point, {}).get("")
        if last and last != placement.sort_key:
            self.key_before[placement.point] = {"": last}

    def is_in_memory(self, point: Point) -> bool:
        complete = self.complete_everywhere or point in self.complete_at
        return complete and self.size <= SMALL_FAMILY


class Fork(NamedTuple):
    base: WorkspaceRecord
    cache_of_base: StreamCache
    position: int

    def unchanged(self, ids: Collection[str]) -> list[str]:
        """Those that the base still has as they were."""
        changed_at = self.cache_of_base.changed_at
        return [id_ for id_ in ids if changed_at.get(id_, 0) < self.position]


class StreamCache:
    def __init__(self, rests_on: int) -> None:
        # How many changes must be written before this stream's rows can be read. For a fork that
        # was seen being made, all until then.
        self.rests_on = rests_on
        self.fork: Fork | None = None
        self.aggregates: dict[str, Aggregate | None] = {}
        # It has seen the stream from its start, so an aggregate that it lacks does not exist.
        self.misses_nothing = False
        # The position of each one's last change, which may have been rolled back.
        self.changed_at: dict[str, int] = {}
        self.families: dict[str, Family] = defaultdict(Family)
        self.gaps = Gaps()
        # Lets the views that use it know when it is dropped.
        self.on_drop: list[Callable[[], None]] = []

    def drop(self) -> None:
        while self.on_drop:
            self.on_drop.pop()()

    def known_family(self, parent_id: str) -> Family | None:
        if self.fork and (in_base := self.fork.cache_of_base.known_family(parent_id)):
            family = self.families[parent_id]
            family.learn_members(in_base)
            if in_base.last_change <= self.rests_on and not (
                family.last_change or family.key_before
            ):
                family.key_before = {point: dict(x) for point, x in in_base.key_before.items()}
        return self.families.get(parent_id)

    def family(self, parent_id: str) -> Family:
        return (self.fork and self.known_family(parent_id)) or self.families[parent_id]

    def needed_for_children(self, parent_id: str) -> int:
        """How many changes must be written before they can be read from the tables."""
        below = (
            self.fork.cache_of_base.needed_for_children(parent_id) if self.fork else self.rests_on
        )
        family = self.families.get(parent_id)
        return max(below, family.last_change if family else 0)

    def record(self, change: AggregateChange, number: int) -> None:
        old, new = change.old, change.new
        self.aggregates[change.id], self.changed_at[change.id] = new, change.position
        before, after = old.placements if old else {}, new.placements if new else {}
        if before is after:
            return
        if new:
            self.gaps.note(new)
        for point, placement in before.items():
            now = after.get(point)
            if now is not placement:
                family = self.families[placement.parent_id]
                family.add(placement)
                family.last_change = number
                if not now or (now.parent_id, now.sort_key) != (
                    placement.parent_id,
                    placement.sort_key,
                ):
                    family.note_departure(placement)
        for point, placement in after.items():
            if before.get(point) is not placement:
                family = self.families[placement.parent_id]
                family.add(placement)
                family.last_change = number
        # A root may find orphans waiting, left by an earlier root of its id.
        if old is None and new and placement.parent_id != NO_PARENT:
            self.families[change.id].complete_everywhere = True

    def undo(self, change: AggregateChange) -> None:
        self.aggregates[change.id] = change.old
        if change.old:
            self.gaps.note(change.old)
        if change.old is None:
            self.families[change.id].complete_everywhere = False
        for aggregate in filter(None, (change.old, change.new)):
            for placement in aggregate.placements.values():
                self.families[placement.parent_id].key_before.clear()
