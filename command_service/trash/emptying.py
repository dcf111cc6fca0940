"""Which of the trash's entries may go."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from command_service.trash.bin import Bin
from command_service.trash.needs import needed_by_drafts
from treering._server.access.rights import Access, Right
from treering._server.graph.records import Aggregate
from treering._server.graph.traversal import ancestor_ids
from treering.model.commands import RemoveNodeAggregate
from treering.model.dimensions import Dimensions
from treering.model.events import Classification
from treering.model.points import Point
from treering.model.trash import TrashEntry


@dataclass(frozen=True)
class Verdict:
    """On the old entries of one aggregate. It has either commands or a reason."""

    entries: Sequence[TrashEntry]
    commands: Sequence[RemoveNodeAggregate] = ()
    reason: str = ""
    depth: int = 0


class Emptier:
    def __init__(
        self, bin_: Bin, dimensions: Dimensions, before: datetime, access: Access, keeps_order: bool
    ) -> None:
        self._dimensions = dimensions
        self._before = before
        self._access = access
        self._keeps_order = keeps_order
        self._position = bin_.log.head()
        self._needed = needed_by_drafts(bin_, keeps_order)

    def judge(self, bin_: Bin, aggregate: Aggregate) -> list[Verdict]:
        return self._judge(bin_, aggregate, self._needed)

    def still_holds(self, bin_: Bin, verdict: Verdict) -> bool:
        """With all that has happened since it was reached."""
        aggregate = bin_.view.aggregate(verdict.entries[0].node_aggregate_id)
        newly_needed = needed_by_drafts(bin_, self._keeps_order, after=self._position)
        return aggregate is not None and verdict in self._judge(bin_, aggregate, newly_needed)

    def _judge(self, bin_: Bin, aggregate: Aggregate, needs: dict[str, str]) -> list[Verdict]:
        if not (old := [x for x in bin_.entries(aggregate) if x.arrived_at <= self._before]):
            return []
        if aggregate.classification is not Classification.REGULAR:
            return [Verdict(old, reason=f"A {aggregate.classification} node cannot be removed.")]
        if draft := needs.get(aggregate.id):
            who = f"The draft {draft!r}" if self._access.has(Right.READ, draft) else "A draft"
            return [Verdict(old, reason=f"{who} has changes that need it.")]
        commands = bin_.removing(aggregate, {point for each in old for point in each.points})
        taken = {
            point
            for each in commands
            for point in self._dimensions.specializations(each.covered_dimension_space_point)
        }
        going, staying = (
            [replace(x, points=kept) for x in old if (kept := _among(x, taken, is_in))]
            for is_in in (True, False)
        )
        reason = "A point that falls back to it is not in the trash, or not for as long."
        depth = len(ancestor_ids(bin_.view, [aggregate.id]))
        verdicts = Verdict(going, commands, depth=depth), Verdict(staying, reason=reason)
        return [each for each in verdicts if each.entries]


def _among(entry: TrashEntry, points: set[Point], is_in: bool) -> tuple[Point, ...]:
    return tuple(each for each in entry.points if (each in points) == is_in)
