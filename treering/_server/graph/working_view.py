"""A workspace inside a unit of work.

Reads by id, of parents and of children come from memory where they can. Any other read first
writes what is pending.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Protocol

from treering._server.graph.records import (
    LATEST,
    NO_PARENT,
    Aggregate,
    NodeRecord,
    Placement,
    WorkspaceRecord,
)
from treering._server.graph.sort_keys import key_between
from treering._server.graph.stored import StoredGraph, StoredView, in_sibling_order
from treering._server.graph.stream_cache import SMALL_FAMILY, StreamCache
from treering.model.points import Point

# Roughly what a cached aggregate takes beside its properties.
AGGREGATE_BYTES = 2_000
_NAMES_KEPT = 16
_NONE_LOADED: Mapping[str, Aggregate] = {}


class CachingGraph(Protocol):
    """What a view needs of its unit of work."""

    stored: StoredGraph

    @property
    def is_full(self) -> bool: ...

    def weigh(self, size: int) -> None: ...

    def workspace(self, name: str) -> WorkspaceRecord | None: ...

    def cache_of(self, workspace: WorkspaceRecord) -> StreamCache: ...

    def view(self, workspace: WorkspaceRecord) -> WorkingView: ...

    def require_written(self, change_number: int) -> None: ...

    def rows_after_writing(
        self, statement: str, parameters: dict[str, Any]
    ) -> list[tuple[Any, ...]]: ...


class WorkingView(StoredView):
    def __init__(self, graph: CachingGraph, workspace: WorkspaceRecord) -> None:
        self._graph = graph
        self._show(workspace)

    def _show(self, workspace: WorkspaceRecord) -> None:
        graph, layers = self._graph, workspace.layers(LATEST)
        super().__init__(graph.rows_after_writing, layers)
        self._workspace = workspace
        # For rows that no pending change touches.
        self._untouched = StoredView(self._rows_without_writing, layers)
        self._as_written = StoredView(lambda *asked: graph.stored.rows(*asked), layers)

    @cached_property
    def _cache(self) -> StreamCache:
        was = self._workspace
        now = self._graph.workspace(was.name) if was.inherited else None
        # A renewal keeps the stream. Through the old layers, this would spoil the shared cache.
        if now and now.stream == was.stream and now.inherited != was.inherited:
            self._show(now)
        cache = self._graph.cache_of(self._workspace)
        cache.on_drop.append(partial(delattr, self, "_cache"))
        return cache

    def _rows_without_writing(
        self, statement: str, values: dict[str, Any]
    ) -> list[tuple[Any, ...]]:
        self._graph.require_written(self._cache.rests_on)
        return self._graph.stored.rows(statement, values)

    def aggregate(self, aggregate_id: str) -> Aggregate | None:
        cached = self._cache.aggregates
        if aggregate_id in cached:
            return cached[aggregate_id]
        return super().aggregate(aggregate_id)

    def aggregates(self, ids: Collection[str]) -> dict[str, Aggregate]:
        cached, loaded = self._cache.aggregates, {}
        if missing := [id_ for id_ in ids if id_ not in cached]:
            loaded = self._load(dict.fromkeys(missing))
            if not self._graph.is_full:
                cached.update({id_: loaded.get(id_) for id_ in missing})
                self._graph.weigh(200 * len(missing))
        return {id_: found for id_ in ids if (found := cached.get(id_) or loaded.get(id_))}

    def _load(self, ids: dict[str, None]) -> dict[str, Aggregate]:
        found = {}
        if (fork := self._cache.fork) and (unchanged := fork.unchanged(ids)):
            found = self._graph.view(fork.base).aggregates(unchanged)
            for id_ in unchanged:
                del ids[id_]
        if ids and not self._cache.misses_nothing:
            self._untouched.weight_read = 0
            found |= (stored := self._untouched.aggregates(ids))
            if not self._graph.is_full:
                self._graph.weigh(self._untouched.weight_read + AGGREGATE_BYTES * len(stored))
        return found

    def lineages(self, point: Point, ids: Collection[str]) -> dict[str, Placement]:
        found: dict[str, Placement] = {}
        cached, loaded = self._cache.aggregates, _NONE_LOADED
        while ids:
            missing = set()
            for id_ in ids:
                while id_ != NO_PARENT and id_ not in found:
                    aggregate = cached.get(id_) or loaded.get(id_)
                    if aggregate is None and id_ not in cached:
                        missing.add(id_)
                    if aggregate is None or not (placement := aggregate.placements.get(point)):
                        break
                    found[id_], id_ = placement, placement.parent_id
            ids = loaded = self.aggregates(missing) if missing else {}
        return found

    def nodes(self, placements: Sequence[Placement]) -> list[NodeRecord]:
        cached = self._cache.aggregates
        missing = [each for each in placements if not cached.get(each.aggregate_id)]
        loaded = iter(self._untouched.nodes(missing) if missing else ())
        return [
            found.nodes[each.origin] if (found := cached.get(each.aggregate_id)) else next(loaded)
            for each in placements
        ]

    def children(
        self, point: Point, after: Mapping[str, str], limit: int, backwards: bool = False
    ) -> dict[str, list[Placement]]:
        cache = self._cache
        families = cache.families
        found, unknown = {}, {}
        for parent_id, key in after.items():
            if (family := cache.known_family(parent_id)) and family.is_in_memory(point):
                found[parent_id] = self._known_children(point, parent_id, key, backwards)[:limit]
            else:
                unknown[parent_id] = key
        if not unknown:
            return found
        self._graph.require_written(max(map(cache.needed_for_children, unknown)))
        found |= self._as_written.children(point, unknown, limit, backwards)
        for parent_id, key in unknown.items():
            children = found[parent_id]
            if not key and len(children) < min(limit, SMALL_FAMILY) and not self._graph.is_full:
                families[parent_id].complete_at += (point,)
                for child in children:
                    families[parent_id].add(child)
                self._graph.weigh(500 + 200 * len(children))
        return found

    def _known_children(
        self, point: Point, parent_id: str, after: str, backwards: bool
    ) -> list[Placement]:
        ids = set().union(*self._cache.families[parent_id].members.values())
        placements = [
            each
            for aggregate in self.aggregates(ids).values()
            if (each := aggregate.placements.get(point)) and each.parent_id == parent_id
            if not after or (each.sort_key < after if backwards else each.sort_key > after)
        ]
        return in_sibling_order(placements, backwards)

    def child_ids(self, parent_id: str) -> list[str]:
        family = self._cache.family(parent_id)
        stored = [] if family.complete_everywhere else self._untouched.child_ids(parent_id)
        return list(set(stored).union(*family.members.values()))

    def _named_child_ids(self, parent_id: str, name: str) -> Collection[str]:
        family = self._cache.family(parent_id)
        if not family.complete_everywhere and name not in family.complete_names:
            below = self._graph.view(fork.base) if (fork := self._cache.fork) else self._untouched
            stored = below._named_child_ids(parent_id, name)
            if stored:
                family.add_named(name, stored)
                family.complete_names = (name, *family.complete_names[:_NAMES_KEPT])
                self._graph.weigh(500)
        return set(family.members.get(name, ()))

    def take_sort_key(self, point: Point, parent_id: str, before: str) -> str:
        """A key directly before another, or before "" for the end. The caller must use it."""
        family = self._cache.family(parent_id)
        known = family.key_before.get(point) or family.key_before.setdefault(point, {})
        lower = known.get(before)
        if lower is None and (family.size or not family.complete_everywhere):
            previous = self.children(point, {parent_id: before}, 1, backwards=True)[parent_id]
            lower = previous[0].sort_key if previous else None
        key = known[before] = key_between(lower, before or None)
        return key
