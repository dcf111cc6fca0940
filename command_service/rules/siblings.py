"""Where a node goes among its siblings, at points other than the one it was placed at."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from command_service.rules.situation import Situation
from treering._server.graph.records import Aggregate, Placement
from treering._server.graph.source import View
from treering._server.graph.traversal import children_of, chunks, siblings_beyond
from treering.model.events import Sibling
from treering.model.points import Point

# The steps of a search.
_WORTH_REMEMBERING = 16


def beyond(view: View, start: Placement | None, backwards: bool = False) -> Iterator[Aggregate]:
    """The siblings past a placement, nearest first. Nothing is read until one is needed."""
    return _aggregates(view, siblings_beyond(view, start, backwards) if start else ())


def _aggregates(view: View, placements: Iterable[Placement]) -> Iterator[Aggregate]:
    for chunk in chunks(placements, first=4):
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
    situation: Situation, start: Placement | None, points: list[Point]
) -> tuple[Sibling, ...]:
    """At each point, before the first of the siblings past `start` that is there too."""
    if start is None:
        return last_everywhere(points)
    found = (_first_present(situation, start, point) for point in points)
    return tuple(
        Sibling(p, x.aggregate_id if x else None) for p, x in zip(points, found, strict=True)
    )


def _first_present(situation: Situation, start: Placement, point: Point) -> Placement | None:
    if gap := situation.gaps.after(start, point):
        if gap.until is None:
            return None
        end = situation.view.aggregate(gap.until.aggregate_id)
        if end and _as_sibling(end, start, point) == gap.until:
            return gap.until
    found, steps = _search(situation.view, start, point)
    if steps > _WORTH_REMEMBERING:
        situation.gaps.remember(start, point, found)
    return found


def _search(view: View, start: Placement, point: Point) -> tuple[Placement | None, int]:
    """Goes through the siblings past `start` and those at the point, in step. Either list gives
    the answer when it is through, so this costs the shorter."""
    there = _aggregates(view, children_of(view, point, start.parent_id))
    following, steps = [], 0
    for steps, candidate in enumerate(beyond(view, start)):
        if found := _as_sibling(candidate, start, point):
            return found, steps
        if (other := next(there, None)) is None:
            break
        if (found := _as_sibling(other, start, point)) and found.sort_key > start.sort_key:
            following.append(found)
    return min(following, key=lambda each: each.sort_key, default=None), steps


def _as_sibling(aggregate: Aggregate, start: Placement, point: Point) -> Placement | None:
    """Its placement beside `start`, if it has that parent at the other point too."""
    here, there = aggregate.placements.get(start.point), aggregate.placements.get(point)
    return here if here and there and here.parent_id == there.parent_id == start.parent_id else None


def last_everywhere(points: Iterable[Point]) -> tuple[Sibling, ...]:
    return tuple(map(Sibling, points))
