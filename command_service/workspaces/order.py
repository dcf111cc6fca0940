"""Keeps siblings in a draft's order, whichever of its commands run again, and in whatever order.

A node is settled if the draft never moved it, or once it has been placed here. The settled
children of a parent are in the draft's order, because each new one goes between the right two.
So when all have been placed, the order is the draft's, and no node needs any other to be there.
"""

from __future__ import annotations

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from operator import attrgetter

from msgspec.structs import replace

from command_service.log.transaction import Rules
from command_service.rules.situation import Decision, Situation
from command_service.workspaces.recorded import parent_field, point_of
from command_service.workspaces.sketch import placement
from treering._server.graph.queries.differences import Place
from treering._server.graph.records import Aggregate, Placement
from treering._server.graph.source import View
from treering._server.graph.traversal import children_of, chunks, siblings_beyond
from treering.model import commands as c
from treering.model import events as e
from treering.model.points import Point

# The fields that name a sibling, the succeeding one first.
_NAMED_SIBLINGS: dict[type[c.NodeCommand], tuple[str, ...]] = {
    c.CreateNodeAggregateWithNode: ("succeeding_sibling_node_aggregate_id",),
    c.CopyNodesRecursively: ("target_succeeding_sibling_node_aggregate_id",),
    c.MoveNodeAggregate: (
        "new_succeeding_sibling_node_aggregate_id",
        "new_preceding_sibling_node_aggregate_id",
    ),
}
_DECIDED_SIBLINGS: dict[type[e.ContentEvent], str] = {
    e.NodeAggregateWithNodeWasCreated: "succeeding_siblings_for_coverage",
    e.NodeAggregateWasMoved: "succeeding_siblings_for_coverage",
    e.NodeSpecializationVariantWasCreated: "specialization_siblings",
    e.NodeGeneralizationVariantWasCreated: "variant_succeeding_siblings",
    e.NodePeerVariantWasCreated: "peer_succeeding_siblings",
}
# So far is a settled node looked for, on each side of the place that a command asks for.
_NEAR = 32

_sort_key = attrgetter("sort_key")


class DraftOrder:
    def __init__(self, draft: View, at_fork: View, ignored: Collection[Place] = ()) -> None:
        """The draft's order says nothing about the `ignored`."""
        self._draft = draft
        self._at_fork = at_fork
        self._ignored = ignored
        # By the draft's placements: those placed here, and the next that the draft never moved.
        self._placed: dict[tuple[Point, str], list[Placement]] = defaultdict(list)
        self._next_unmoved: dict[Place, Placement | None] = {}
        self._is_in_order: dict[Place, bool] = {}
        self._created: set[str] = set()

    def kept_by(self, rules: Rules) -> Rules:
        def decide(situation: Situation, command: c.NodeCommand) -> Decision:
            decision = rules(situation, self._with_present_sibling(situation, command))
            return Decision(
                decision.command, (self._ordered(situation, x) for x in decision.events)
            )

        return decide

    def is_settled(self, there: Placement) -> bool:
        if (shown := self._shown(there.aggregate_id, there.point, there.parent_id)) is None:
            return False
        known = self._is_in_order.get((there.aggregate_id, there.point))
        return bool(self._unmoved([shown])) if known is None else known

    def _with_present_sibling(self, situation: Situation, command: c.NodeCommand) -> c.NodeCommand:
        fields = _NAMED_SIBLINGS.get(type(command), ())
        named = [id_ for field in fields if (id_ := getattr(command, field))]
        if not (named and situation.recorded_events and (point := point_of(command)) is not None):
            return command
        view, first = situation.view, situation.recorded_events[0]
        assert isinstance(first, e.NodeEvent)
        own = placement(view, first.node_aggregate_id, point)
        parent_id = getattr(command, parent_field(command)) or (own.parent_id if own else "")
        if all(_is_child(view, id_, point, parent_id) for id_ in named):
            return command
        shown = self._shown(first.node_aggregate_id, point, parent_id)
        following = self._next_settled(view, shown) if shown else None
        return replace(command, **dict.fromkeys(fields) | {fields[0]: following})

    def _ordered(self, situation: Situation, event: e.ContentEvent) -> e.ContentEvent:
        """Just before it is applied."""
        if (field := _DECIDED_SIBLINGS.get(type(event))) is None:
            return event
        assert isinstance(event, e.NodeEvent)
        view, id_ = situation.view, event.node_aggregate_id
        asked = {x.dimension_space_point: x.node_aggregate_id for x in getattr(event, field)}
        parents = _destinations(view, event, asked)
        if isinstance(event, e.NodeAggregateWithNodeWasCreated) and not view.aggregate(id_):
            self._created.add(id_)
        elif isinstance(event, e.NodeAggregateWasMoved) and not event.new_parent_node_aggregate_id:
            # The rule leaves out a point at which it finds none of the siblings that it tries.
            parents |= _destinations(view, event, _points_moved(situation.recorded_events or ()))
        for point, parent_id in parents.items():
            if shown := self._shown(id_, point, parent_id):
                asked[point] = self._place(view, shown, asked.get(point))
            self._is_in_order[id_, point] = shown is not None
        return replace(event, **{field: tuple(e.Sibling(*each) for each in asked.items())})

    def _place(self, view: View, shown: Placement, asked: str | None) -> str | None:
        """The sibling to go before: the one asked for, unless that goes against the draft."""
        following = self._next_settled(view, shown)
        if asked != following and self._fits_before(view, shown, asked):
            following = asked
        placed = self._placed[shown.point, shown.parent_id]
        index = bisect_right(placed, shown.sort_key, key=_sort_key)
        if not (index and placed[index - 1] == shown):
            insort(placed, shown, key=_sort_key)
        return following

    def _fits_before(self, view: View, shown: Placement, sibling_id: str | None) -> bool:
        point, parent_id = shown.point, shown.parent_id
        sibling = placement(view, sibling_id, point) if sibling_id else None
        if sibling_id and not (sibling and sibling.parent_id == parent_id):
            return False
        key = sibling.sort_key if sibling else ""
        before = children_of(view, point, parent_id, key, backwards=True)
        after = chain([sibling], siblings_beyond(view, sibling)) if sibling else ()
        return self._lie_on_one_side(shown, before, follow=False) and self._lie_on_one_side(
            shown, after, follow=True
        )

    def _lie_on_one_side(self, shown: Placement, side: Iterable[Placement], follow: bool) -> bool:
        others = (each for each in side if each.aggregate_id != shown.aggregate_id)
        for each in islice(others, _NEAR):
            if self.is_settled(each):
                its = self._shown(each.aggregate_id, each.point, each.parent_id)
                return its is not None and (its.sort_key > shown.sort_key) == follow
        return next(others, None) is None

    def _next_settled(self, view: View, shown: Placement) -> str | None:
        placed = self._placed[shown.point, shown.parent_id]
        later = range(bisect_right(placed, shown.sort_key, key=_sort_key), len(placed))
        candidates = [next((placed[n] for n in later if _is_there(view, placed[n])), None)]
        if shown.parent_id not in self._created:
            candidates.append(self._find_next_unmoved(view, shown))
        nearest = min(filter(None, candidates), key=_sort_key, default=None)
        return nearest.aggregate_id if nearest else None

    def _find_next_unmoved(self, view: View, shown: Placement) -> Placement | None:
        """It remembers the answer for all that it passes, or a long new list would be quadratic."""
        passed, found = [], None
        for each, is_unmoved in chain([(shown, False)], self._following(shown)):
            place = each.aggregate_id, each.point
            if is_unmoved and _is_there(view, each):
                found = each
                break
            known = self._next_unmoved.get(place)
            if place in self._next_unmoved and (known is None or _is_there(view, known)):
                found = known
                break
            passed.append(place)
        self._next_unmoved.update(dict.fromkeys(passed, found))
        return found

    def _following(self, shown: Placement) -> Iterator[tuple[Placement, bool]]:
        for chunk in chunks(siblings_beyond(self._draft, shown), first=2):
            unmoved = self._unmoved(chunk)
            yield from ((each, each.aggregate_id in unmoved) for each in chunk)

    def _unmoved(self, shown: list[Placement]) -> set[str]:
        at_fork = self._at_fork.aggregates([each.aggregate_id for each in shown])
        return {
            each.aggregate_id
            for each in shown
            if (aggregate := at_fork.get(each.aggregate_id))
            and _had_place(aggregate, each)
            and (each.aggregate_id, each.point) not in self._ignored
        }

    def _shown(self, id_: str, point: Point, parent_id: str) -> Placement | None:
        """The draft's placement, if that is below this parent."""
        shown = None if (id_, point) in self._ignored else placement(self._draft, id_, point)
        return shown if shown and shown.parent_id == parent_id else None


def _had_place(at_fork: Aggregate, shown: Placement) -> bool:
    """At a point that a shine-through has filled since, it has the place that was copied."""
    if own := at_fork.placements.get(shown.point):
        candidates = [own]
    else:
        candidates = [each for each in at_fork.placements.values() if each.origin == shown.origin]
    return any((x.parent_id, x.sort_key) == (shown.parent_id, shown.sort_key) for x in candidates)


def _destinations(view: View, event: e.NodeEvent, points: Iterable[Point]) -> dict[Point, str]:
    """At which of the points the event places its node, and below which parent."""
    if isinstance(event, e.NodeAggregateWithNodeWasCreated):
        return dict.fromkeys(points, event.parent_node_aggregate_id)
    aggregate = view.aggregate(event.node_aggregate_id)
    assert aggregate is not None
    there = aggregate.placements
    if isinstance(event, e.NodeVariantWasCreated):
        return {p: aggregate.home(event.source_origin).parent_id for p in points if p not in there}
    assert isinstance(event, e.NodeAggregateWasMoved)
    return {
        p: event.new_parent_node_aggregate_id or there[p].parent_id for p in points if p in there
    }


def _points_moved(events: Iterable[e.ContentEvent]) -> Iterator[Point]:
    for event in events:
        if isinstance(event, e.NodeAggregateWasMoved):
            yield from (x.dimension_space_point for x in event.succeeding_siblings_for_coverage)


def _is_child(view: View, id_: str, point: Point, parent_id: str) -> bool:
    there = placement(view, id_, point)
    return there is not None and there.parent_id == parent_id


def _is_there(view: View, shown: Placement) -> bool:
    return _is_child(view, shown.aggregate_id, shown.point, shown.parent_id)
