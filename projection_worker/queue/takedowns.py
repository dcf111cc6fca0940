"""How takedowns get past the failure that their line is stuck on.

A line has all events of one node, in whichever workspace and at whichever point. A takedown tells
the state at one such place, so it supersedes only what lies before it there. The items of other
places it overtakes: removing a translation must not lose a failed edit of the original.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from treering.model.changes import ChangeKind, NodeChange


class Waiting(NamedTuple):
    position: int
    number: int
    place: str
    is_takedown: bool
    has_failed: bool


class Way(NamedTuple):
    takedown: int
    superseded: list[int]


def is_takedown(change: NodeChange) -> bool:
    return change.erased or ChangeKind.REMOVED in change.kinds or ChangeKind.HIDDEN in change.kinds


def ways_through(line: Iterable[Waiting]) -> Iterator[Way]:
    """For each place with a takedown: which one goes next, and which items never will."""
    places: dict[str, list[Waiting]] = defaultdict(list)
    for each in sorted(line):
        places[each.place].append(each)
    for items in places.values():
        if last := max((each for each in items if each.is_takedown), default=None):
            kept = next(each for each in items if not _gives_way(each, last))
            yield Way(kept.number, [each.number for each in items if _gives_way(each, last)])


def _gives_way(item: Waiting, takedown: Waiting) -> bool:
    if not item.is_takedown:
        return item < takedown
    # At one position, they are the two events of a published takedown, and both are owed.
    return item.has_failed and item.position < takedown.position
