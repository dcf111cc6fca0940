"""Matches in the order of their values. An index only proposes; Python compares.

The index has the nodes of the whole workspace, so it races a walk that ends in sorting them all.
Where many nodes share a key, gathering them races the next ordering's index, and at last the walk.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from operator import attrgetter
from typing import Any

from treering._server.graph.fields import field
from treering._server.graph.lookups import ABOVE_ALL, BELOW_ALL, MISSING, Entry, Key, SortIndex
from treering._server.graph.queries.matching import Match, Matcher
from treering._server.graph.queries.scopes import Scope
from treering._server.graph.queries.steps import Gathering, Steps, counted, gathered, items_of, race
from treering._server.graph.records import NodeRecord, Placement
from treering._server.graph.traversal import Visit, chunks
from treering.model.comparing import Kind
from treering.model.filters import Ordering
from treering.model.property_filter import parse_property_filter

# A list of up to so many nodes is simply sorted.
_SHORT_LIST = 128
_FIRST_STEP = 16
_LONGEST_STEP = 256
_FIRST_OF_A_KEY = 128

_id_of = attrgetter("id")
# The keys of the first orderings.
_Keys = tuple[Key, ...]


def sort_values(ordering: Sequence[Ordering], record: NodeRecord) -> list[Any]:
    properties, types = record.properties, record.property_types
    return [each.sort_value(properties, types, record.timestamps) for each in ordering]


def sort(items: list[Any], ordering: Sequence[Ordering]) -> None:
    """By their `sort_values`. Ties keep their order."""
    for index in reversed(range(len(ordering))):
        items.sort(key=lambda each: each.sort_values[index], reverse=ordering[index].descending)


class Sorting:
    def __init__(self, matcher: Matcher, scope: Scope, start: NodeRecord | None = None) -> None:
        """With `start`, it leaves out the nodes whose values come before that one's. Without, those
        before the filter's offset may come in any order, and with no values."""
        self._matcher = matcher
        self._scope = scope
        self._ordering = ordering = matcher.filter.ordering
        tree = matcher.tree
        self._is_listed = tree.context.is_listed
        self._indexes = [
            SortIndex(tree.view.lookups, tree.point, each, lambda: matcher.stored_types)
            for each in ordering
            if self._is_listed
        ]
        self._to_skip = 0 if start else matcher.filter.offset
        self._start_values = sort_values(ordering, start) if start else []
        self._start_keys = tuple(each.key_of(start) for each in self._indexes) if start else ()

    def steps(self) -> Steps[Match]:
        # Without an index, the walk has a head start that it never uses up.
        head_start = _SHORT_LIST if self._is_listed else math.inf
        for each in race(self._with_keys(()), self._all(), _id_of, head_start):
            self._to_skip -= isinstance(each, Match)
            yield each

    def _all(self) -> Gathering[Steps[Match]]:
        visits = yield from gathered(self._matcher.candidates(self._scope, in_order=False))
        return self._sorted(counted(visits), ())

    # From the indexes

    def _with_keys(self, keys: _Keys) -> Steps[Match]:
        """Each of these keys stands for a single value."""
        if len(keys) == len(self._ordering):
            self._scope.note_order()
            yield from self._having(self._matcher.candidates(self._scope, in_order=True), keys)
            return
        ordering = self._ordering[len(keys)]
        is_at_start = self._start_keys and self._start_keys[: len(keys)] == keys
        start = self._start_keys[len(keys)] if is_at_start else None
        spans = _spans(ordering, self._matcher.filter.property_value)
        for span in reversed(spans) if ordering.descending else spans:
            if span is None:
                if start in (None, MISSING) or ordering.descending:
                    yield from self._sharing((*keys, MISSING))
                continue
            first, last = span[::-1] if ordering.descending else span
            if start and span[0] < start < span[1]:
                yield from self._sharing((*keys, start))
                first = start
            elif start and (start <= span[0]) == ordering.descending:
                continue
            yield from self._between(keys, first, last)

    def _between(self, keys: _Keys, after: Key, end: Key) -> Steps[Match]:
        index, limit = self._indexes[len(keys)], _FIRST_STEP
        low, high = sorted((after, end))
        while True:
            entries = list(takewhile(lambda x: low < x.key < high, index.past(after, limit)))
            is_last = len(entries) < limit
            # The last key may have further entries.
            whole = entries if is_last else [x for x in entries if x.key != entries[-1].key]
            if whole:
                yield from self._in_entries(whole, keys)
            elif entries:
                yield from self._sharing((*keys, entries[0].key))
            if is_last:
                return
            after, limit = (whole or entries)[-1].key, min(2 * limit, _LONGEST_STEP)

    def _in_entries(self, entries: Sequence[Entry], keys: _Keys) -> Steps[Match]:
        visits = self._visits(self._placements(entries))
        if not keys and self._can_skip(entries):
            matches = list(map(Match, visits))
            yield from matches
        else:
            # A draft may have changed a node's value, which then has an entry elsewhere too.
            index, covered = self._indexes[len(keys)], {each.key for each in entries}
            matches = [
                each
                for each in items_of(self._having(visits, keys))
                if each.record and index.key_of(each.record) in covered
            ]
            yield from self._in_order(matches)
        # What is of use gives the walk no turn.
        yield len(entries) - len(matches)

    def _can_skip(self, entries: Sequence[Entry]) -> bool:
        """Whether they lie before the offset, and it takes no node to tell which of them match."""
        filter = self._matcher.filter
        return (
            self._to_skip >= len(entries)
            and not (filter.property_value or filter.search_term)
            and self._indexes[0].has_own_name
            and all(each.node_type_name or not each.placement for each in entries)
        )

    def _placements(self, entries: Iterable[Entry]) -> list[Placement]:
        """Of those that may match, each once."""
        has_type, may_have = self._matcher.has_type, self._scope.may_have
        by_id = {
            placement.aggregate_id: placement
            for _, placement, type_name in entries
            if placement and may_have(placement) and (type_name is None or has_type(type_name))
        }
        return list(by_id.values())

    def _visits(self, placements: Iterable[Placement]) -> Iterator[Visit]:
        for chunk in chunks(placements, 32, _LONGEST_STEP):
            yield from self._scope.at(chunk)

    def _sharing(self, keys: _Keys) -> Steps[Match]:
        """The last of the keys may be that of any number of nodes, and of several values."""
        is_exact = self._indexes[len(keys) - 1].is_exact(keys[-1])
        head_start = 0 if is_exact else math.inf
        return race(self._with_keys(keys), self._all_sharing(keys, is_exact), _id_of, head_start)

    def _all_sharing(self, keys: _Keys, is_exact: bool) -> Gathering[Steps[Match]]:
        index, limit = self._indexes[len(keys) - 1], _FIRST_OF_A_KEY
        while len(entries := index.at(keys[-1], limit)) == limit:
            yield limit // 4 + 1
            limit *= 4
        placements = self._placements(entries)
        if not is_exact or len(keys) < len(self._ordering):
            return self._sorted(counted(self._visits(placements)), keys)
        if len({each.parent_id for each in placements}) > 1:
            return self._having(counted(self._scope.arranged(list(self._visits(placements)))), keys)
        # As one request creates them. Only the first of these siblings may be needed.
        placements.sort(key=attrgetter("sort_key"))
        return self._having(counted(self._visits(placements)), keys)

    # Judging

    def _having(self, visits: Steps[Visit], keys: _Keys) -> Steps[Match]:
        for each in self._matcher.matches_in(visits):
            if isinstance(each, int):
                yield each
            elif (record := each.record) and all(
                index.key_of(record) == key for index, key in zip(self._indexes, keys, strict=False)
            ):
                values = sort_values(self._ordering, record)
                if not self._is_before_start(values):
                    yield Match(each.visit, record, values)

    def _is_before_start(self, values: Sequence[Any]) -> bool:
        for ordering, value, start in zip(self._ordering, values, self._start_values, strict=False):
            if value != start:
                return bool(value < start) != ordering.descending
        return False

    def _sorted(self, visits: Steps[Visit], keys: _Keys) -> Steps[Match]:
        matches: list[Match] = []
        for each in self._having(visits, keys):
            if isinstance(each, int):
                yield each
            else:
                is_kept = len(matches) < _SHORT_LIST
                matches.append(each if is_kept else Match(each.visit, None, each.sort_values))
        yield from self._in_order(matches)

    def _in_order(self, matches: list[Match]) -> Iterator[Match]:
        sort(matches, self._ordering)
        for _, group in groupby(matches, key=attrgetter("sort_values")):
            tied = {each.id: each for each in group}
            if len(tied) == 1:
                yield from tied.values()
            else:
                visits = self._scope.arranged([each.visit for each in tied.values()])
                yield from (tied[each.id] for each in visits)


def _spans(ordering: Ordering, expression: str) -> list[tuple[Key, Key] | None]:
    """Ascending: between which keys the matches lie, and None for those without a value."""
    bounds = parse_property_filter(expression).bounds if expression.strip() else ()
    own = [each for each in bounds if each.name == ordering.property_name]
    if not own:
        return [None, (BELOW_ALL, ABOVE_ALL)]
    kind, low, high = own[0].kind, -math.inf, math.inf
    for each in own:
        if each.kind is kind:
            number = field(each.name, kind, each.value).number
            low, high = (low, min(high, number)) if each.is_upper else (max(low, number), high)
    below, above = math.nextafter(low, -math.inf), math.nextafter(high, math.inf)
    spans: list[tuple[Key, Key] | None] = [((kind, below, ""), (kind, above, ""))]
    if low > high:
        spans = []
    # A time is compared with text as it was written.
    if kind is Kind.TIME:
        spans.append(((Kind.TEXT, -1, ""), (Kind.TEXT, 1, "")))
    return spans
