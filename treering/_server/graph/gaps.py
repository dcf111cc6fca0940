"""Stretches of one point's siblings that another point lacks.

Without them, translating a long list item by item would search the same stretch for each item.
"""

from __future__ import annotations

from typing import NamedTuple

from treering._server.graph.records import Aggregate, Placement
from treering.model.points import Point


class Gap(NamedTuple):
    """Open at both ends."""

    after: str
    # The sibling that ended it when it was found, or None for the end of the list.
    until: Placement | None

    def reaches(self, sort_key: str) -> bool:
        return self.after <= sort_key and (self.until is None or sort_key < self.until.sort_key)


class Gaps:
    def __init__(self) -> None:
        # By parent, then by the point that has the siblings and the point that lacks them.
        self._known: dict[str, dict[tuple[Point, Point], Gap]] = {}

    def after(self, start: Placement, lacking: Point) -> Gap | None:
        gap = self._known.get(start.parent_id, {}).get((start.point, lacking))
        return gap if gap and gap.reaches(start.sort_key) else None

    def remember(self, start: Placement, lacking: Point, until: Placement | None) -> None:
        gaps = self._known.setdefault(start.parent_id, {})
        gaps[start.point, lacking] = Gap(start.sort_key, until)

    def note(self, aggregate: Aggregate) -> None:
        """Of a gap that the aggregate now divides, the later part is kept."""
        for parent_id in aggregate.parent_ids if self._known else ():
            gaps = self._known.get(parent_id, {})
            for (point, lacking), gap in gaps.items():
                here = aggregate.placements.get(point)
                if not (here and lacking in aggregate.placements):
                    continue
                if here.parent_id == parent_id and gap.reaches(here.sort_key):
                    gaps[point, lacking] = Gap(here.sort_key, gap.until)
