"""What a restore or an undo is to make of a workspace."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from command_service.going_back.sibling_order import SiblingOrder
from treering._server.graph.records import NO_PARENT, Aggregate, Placement
from treering._server.graph.source import View
from treering._server.graph.stored import StoredView
from treering._server.graph.traversal import Visit, chunks, families_of
from treering.model.points import Point


@dataclass
class Goal:
    present: View
    earlier: View
    # The aggregates that change, as they are to be. Their sort keys mean nothing.
    wanted: dict[str, Aggregate | None] = field(default_factory=dict)
    order: SiblingOrder = field(init=False)

    def put_back(self, places: Iterable[Placement]) -> None:
        """These earlier placements are to lie among their siblings as they did."""
        self.order = SiblingOrder(self.earlier, self.present, places)
        for id_ in self.order.misplaced_ids:
            if id_ not in self.wanted:
                self.wanted[id_] = self.present.aggregate(id_)

    def pairs(self, ids: Iterable[str]) -> Iterator[tuple[Aggregate | None, Aggregate | None]]:
        """Each as it is when its turn comes, and as it is wanted."""
        for chunk in chunks(ids):
            self.present.aggregates(chunk)
            yield from ((self.present.aggregate(id_), self.wanted[id_]) for id_ in chunk)

    def losses(self) -> list[Placement]:
        """The placements that are to go."""
        return [
            each
            for present, wanted in self.pairs(self.wanted)
            for point, each in (present.placements.items() if present else ())
            if not (wanted and point in wanted.placements)
        ]

    def top_down(self) -> list[str]:
        """Those that stay or return, each after its ancestors. Raises `CycleError`."""
        outcome, parents = Outcome(self), dict[str, list[str]]()
        level = [id_ for id_, each in self.wanted.items() if each]
        while level:
            parents.update((x.id, x.parent_ids) for x in outcome.aggregates(level).values())
            above = (id_ for each in level for id_ in parents.get(each, ()))
            level = [id_ for id_ in dict.fromkeys(above) if id_ not in parents]
        return [id_ for id_ in TopologicalSorter(parents).static_order() if self.wanted.get(id_)]


class Outcome(StoredView):
    """The aggregates of a workspace that has reached the goal."""

    def __init__(self, goal: Goal) -> None:
        self._goal = goal

    def aggregates(self, ids: Collection[str]) -> dict[str, Aggregate]:
        wanted = self._goal.wanted
        others = self._goal.present.aggregates([id_ for id_ in ids if id_ not in wanted])
        return {id_: found for id_ in ids if (found := wanted.get(id_) or others.get(id_))}


def line_in(view: View, id_: str, point: Point) -> Iterator[Placement]:
    """From the aggregate upwards, in a view that has only aggregates, and no circle."""
    while id_ != NO_PARENT and (found := view.aggregate(id_)) and point in found.placements:
        yield found.placements[point]
        id_ = found.placements[point].parent_id


def children_below(view: View, parents: Iterable[Placement]) -> Iterator[Placement]:
    by_point: dict[Point, list[Visit]] = {}
    for each in parents:
        by_point.setdefault(each.point, []).append(Visit(each))
    for visits in by_point.values():
        yield from (child for _, family in families_of(view, visits) for child in family)
