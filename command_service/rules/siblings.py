"""Where a node goes among its siblings, at points other than the one it was placed at."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from treering.graph.records import Aggregate, Placement
from treering.graph.source import View
from treering.graph.traversal import chunks, siblings_beyond
from treering.model.events import Sibling
from treering.model.points import Point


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
    candidates: Iterable[Aggregate], points: list[Point]
) -> tuple[Sibling, ...]:
    found = first_fitting(candidates, points)
    return tuple(Sibling(p, found[p].aggregate_id if p in found else None) for p in points)


def last_everywhere(points: Iterable[Point]) -> tuple[Sibling, ...]:
    return tuple(map(Sibling, points))
