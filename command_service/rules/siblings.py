"""Where a node goes among its siblings, at points other than the one it was placed at."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from treering._server.graph.records import Aggregate, Placement
from treering._server.graph.source import View
from treering._server.graph.traversal import children_of, chunks, siblings_beyond
from treering.model.events import Sibling
from treering.model.points import Point

# So many siblings are tried one by one.
_NEAR = 100


def beyond(view: View, start: Placement | None, backwards: bool = False) -> Iterator[Aggregate]:
    """The siblings past a placement, nearest first. Nothing is read until one is needed."""
    if start is not None:
        for chunk in chunks(siblings_beyond(view, start, backwards), first=4):
            yield from view.aggregates([each.aggregate_id for each in chunk]).values()


def from_on(
    view: View, first: Aggregate, point: Point, backwards: bool = False
) -> Iterator[Aggregate]:
    return chain([first], beyond(view, first.placements.get(point), backwards))


def first_fitting(
    candidates: Iterable[Aggregate],
    points: Iterable[Point],
    fits: Callable[[Placement], bool] = lambda placement: True,
) -> dict[Point, Placement]:
    """For each point that has one, the placement of the first candidate that fits there."""
    found, missing, remaining = {}, set(points), iter(candidates)
    while missing and (candidate := next(remaining, None)):
        for point in missing & candidate.placements.keys():
            if fits(candidate.placements[point]):
                found[point] = candidate.placements[point]
                missing.remove(point)
    return found


def before_first_present(
    view: View, candidates: Iterator[Aggregate], start: Placement | None, points: list[Point]
) -> tuple[Sibling, ...]:
    """The candidates are the siblings from `start` on."""
    found = first_fitting(islice(candidates, _NEAR), points)
    if len(found) < len(points) and start and next(candidates, None):
        for point in set(points) - found.keys():
            found.update((point, each) for each in _following_from_the_end(view, start, point))
    return tuple(Sibling(p, found[p].aggregate_id if p in found else None) for p in points)


def _following_from_the_end(view: View, start: Placement, point: Point) -> Iterator[Placement]:
    """Those at the point that follow `start` where that is, farthest first.

    Looking on from `start` would make translating a long list, item by item, quadratic. This finds
    the same sibling as long as both points have their siblings in the same order.
    """
    for chunk in chunks(children_of(view, point, start.parent_id, backwards=True), first=4):
        for sibling in view.aggregates([each.aggregate_id for each in chunk]).values():
            there = sibling.placements.get(start.point)
            if there and there.parent_id == start.parent_id:
                if there.sort_key <= start.sort_key:
                    return
                yield sibling.placements[point]


def last_everywhere(points: Iterable[Point]) -> tuple[Sibling, ...]:
    return tuple(map(Sibling, points))
