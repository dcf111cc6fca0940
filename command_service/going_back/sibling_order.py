"""Puts nodes back among their siblings, and moves as few as it can.

A sibling is settled if it lies in the earlier order with all other settled ones. Each remaining
node goes directly behind the settled one that came before it then, and is settled too. What has
been added since thus stays in front of the sibling that it was put before.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, takewhile
from operator import attrgetter

from command_service.workspaces.sketch import placement
from treering._server.graph.queries.differences import Place
from treering._server.graph.records import Placement
from treering._server.graph.source import View
from treering._server.graph.traversal import children_of, chunks, siblings_beyond
from treering.model.points import Point

# So many of its former siblings on each side have a say in a node's place.
_NEAR = 16

_sort_key = attrgetter("sort_key")


class SiblingOrder:
    def __init__(self, earlier: View, present: View, places: Iterable[Placement]) -> None:
        """All placements here are the earlier view's, but for those in `_followers`."""
        self._earlier = earlier
        self._present = present
        self._misplaced: dict[Place, Placement] = {}
        self._settled: dict[tuple[Point, str], list[Placement]] = defaultdict(list)
        # What follows a node that was just placed. Asking would make a long list slow.
        self._followers: dict[Place, Placement | None] = {}
        families: dict[tuple[Point, str], list[Placement]] = defaultdict(list)
        for each in places:
            families[each.point, each.parent_id].append(each)
        for members in families.values():
            self._settle(members)

    @property
    def misplaced_ids(self) -> list[str]:
        return list(dict.fromkeys(id_ for id_, _ in self._misplaced))

    def is_misplaced(self, id_: str, point: Point) -> bool:
        return (id_, point) in self._misplaced

    def take_place(self, id_: str, point: Point) -> str | None:
        """The sibling to go before. The caller must put the node there."""
        if (own := self._misplaced.pop((id_, point), None)) is None:
            return None
        settled = self._settled[point, own.parent_id]
        index = bisect_left(settled, own.sort_key, key=_sort_key)
        follower = self._follower(own, settled[index - 1].aggregate_id if index else "")
        self._followers[id_, point] = follower
        settled.insert(index, own)
        return follower.aggregate_id if follower else None

    def _follower(self, own: Placement, previous_id: str) -> Placement | None:
        point, view = own.point, self._present
        if (previous_id, point) in self._followers:
            known = self._followers.pop((previous_id, point))
            if known is None or (
                known.aggregate_id != own.aggregate_id
                and placement(view, known.aggregate_id, point) == known
            ):
                return known
        previous = placement(view, previous_id, point) if previous_id else None
        if not view.aggregate(own.parent_id):
            return None
        following = children_of(view, point, own.parent_id, previous.sort_key if previous else "")
        return next((each for each in following if each.aggregate_id != own.aggregate_id), None)

    # Who is settled at the start

    def _settle(self, members: Sequence[Placement]) -> None:
        keys = {each.aggregate_id: key for each, key in self._still_there(members)}
        others = dict(self._neighbours(members))
        keys |= {each.aggregate_id: key for each, key in others.items()}
        settled = self._settled[members[0].point, members[0].parent_id]
        # The others cannot be moved, so they go first. And all that has its old key is in order.
        for group in (others, [each for each in members if each.aggregate_id in keys]):
            for has_moved in (False, True):
                candidates = [x for x in group if (keys[x.aggregate_id] != x.sort_key) == has_moved]
                fitting = [x for x in sorted(candidates, key=_sort_key) if _fits(x, settled, keys)]
                for each in _longest_in_order(fitting, keys):
                    insort(settled, each, key=_sort_key)
        in_place = {each.aggregate_id for each in settled}
        for each in members:
            if each.aggregate_id not in in_place:
                self._misplaced[each.aggregate_id, each.point] = each

    def _neighbours(self, members: Sequence[Placement]) -> Iterator[tuple[Placement, str]]:
        """It reads the whole family only if that is not much larger."""
        ids, first = {each.aggregate_id for each in members}, members[0]

        def is_other(sibling: Placement) -> bool:
            return sibling.aggregate_id not in ids

        if not placement(self._present, first.parent_id, first.point) and first.parent_id:
            return
        most = 2 * _NEAR * len(members)
        family = list(islice(children_of(self._earlier, first.point, first.parent_id), most))
        if len(family) < most:
            yield from self._still_there(filter(is_other, family))
            return
        for each in members:
            for backwards in (True, False):
                side = takewhile(is_other, siblings_beyond(self._earlier, each, backwards))
                yield from islice(self._still_there(side), _NEAR)

    def _still_there(self, siblings: Iterable[Placement]) -> Iterator[tuple[Placement, str]]:
        """Those that have the same parent today, each with today's sort key."""
        for chunk in chunks(siblings, first=_NEAR):
            found = self._present.aggregates([each.aggregate_id for each in chunk])
            for each in chunk:
                aggregate = found.get(each.aggregate_id)
                now = aggregate.placements.get(each.point) if aggregate else None
                if now and now.parent_id == each.parent_id:
                    yield each, now.sort_key


def _fits(sibling: Placement, settled: Sequence[Placement], keys: Mapping[str, str]) -> bool:
    index, key = bisect_left(settled, sibling.sort_key, key=_sort_key), keys[sibling.aggregate_id]
    return (index == 0 or keys[settled[index - 1].aggregate_id] < key) and (
        index == len(settled) or key < keys[settled[index].aggregate_id]
    )


def _longest_in_order(siblings: Sequence[Placement], keys: Mapping[str, str]) -> list[Placement]:
    """A longest subsequence whose keys of today rise too."""
    # By length, the run that ends with the lowest key, and each sibling's predecessor in its run.
    ends: list[Placement] = []
    previous: dict[str, Placement | None] = {}
    for each in siblings:
        length = bisect_left(ends, keys[each.aggregate_id], key=lambda x: keys[x.aggregate_id])
        previous[each.aggregate_id] = ends[length - 1] if length else None
        ends[length : length + 1] = [each]
    run, last = [], ends[-1] if ends else None
    while last:
        run.append(last)
        last = previous[last.aggregate_id]
    return run[::-1]
