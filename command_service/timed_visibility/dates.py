"""What a node's dates say, and whether an editor has said otherwise since."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from treering._server.graph.records import NodeRecord
from treering.model import events as e
from treering.model.comparing import Kind, classified
from treering.model.identifiers import DISABLED
from treering.model.points import Point
from treering.model.timeable import DATES, DISABLE_AFTER, ENABLE_AFTER


class Verdict(NamedTuple):
    """Of two that have passed, the greater holds. So a tie hides."""

    date: datetime
    hides: bool
    property_name: str

    @property
    def is_embargo(self) -> bool:
        return self.hides and self.property_name == ENABLE_AFTER


def verdict_on(node: NodeRecord, now: datetime) -> Verdict | None:
    start, end = (_date(node.properties.get(x), node.property_types.get(x, "")) for x in DATES)
    if start and start > now:
        return Verdict(start, True, ENABLE_AFTER)
    passed = [Verdict(start, False, ENABLE_AFTER)] if start else []
    if end and end <= now:
        passed.append(Verdict(end, True, DISABLE_AFTER))
    return max(passed, default=None)


def _date(value: Any, type_name: str) -> datetime | None:
    """As the table `fields` has it, by which the scheduler learns that it has passed."""
    kind, moment = classified(value, type_name)
    return moment.replace(microsecond=0) if kind is Kind.TIME else None


class Moment(NamedTuple):
    """When somebody acted. The position tells the commands of one request apart."""

    time: datetime = datetime.min.replace(tzinfo=UTC)
    position: int = 0


class _ByHand(NamedTuple):
    hid: bool
    acted: Moment
    # If a restore or undo has brought the tag back: the time that it is from.
    as_of: datetime | None


class Past:
    """When one aggregate got its dates, and when it was last hidden or shown by hand."""

    def __init__(self) -> None:
        self._written: dict[Point, dict[str, tuple[datetime | None, Moment]]] = {}
        self._by_hand: dict[Point, _ByHand] = {}

    def overrules(self, verdict: Verdict, origin: Point, point: Point) -> bool:
        """A date has its say once: when it passes or, if that is later, when it is written."""
        if verdict.is_embargo or point not in self._by_hand:
            return False
        if self.is_outdated(verdict, point):
            return False
        hid, acted, _ = self._by_hand[point]
        _, written = self._written.get(origin, {}).get(verdict.property_name, (None, Moment()))
        return hid != verdict.hides and acted > max(Moment(verdict.date), written)

    def is_outdated(self, verdict: Verdict, point: Point) -> bool:
        """Whether a restore or undo has brought back the state from before the date."""
        last = self._by_hand.get(point)
        return bool(last and last.as_of and last.as_of < verdict.date)

    def note(self, event: e.Event, moment: Moment, as_of: datetime | None = None) -> None:
        match event:
            case e.NodeAggregateWithNodeWasCreated(origin_dimension_space_point=origin):
                self._written[origin] = {}
                self._note_values(origin, event.initial_property_values, moment)
                for each in event.succeeding_siblings_for_coverage:
                    self._by_hand.pop(each.dimension_space_point, None)
            case e.NodePropertiesWereSet(origin_dimension_space_point=origin):
                self._note_values(origin, event.property_values, moment)
                for name in event.properties_to_unset:
                    self._written[origin].pop(name, None)
            case e.NodeVariantWasCreated():
                points = [each.dimension_space_point for each in event.siblings]
                self._hand_down(event.source_origin, event.target_origin, points)
            case e.DimensionSpacePointWasMoved():
                self._hand_down(event.source, event.target, [event.target])
            case e.DimensionShineThroughWasAdded():
                self._hand_down(event.source, event.source, [event.target])
            case e.SubtreeWasTagged() | e.SubtreeWasUntagged() if event.tag == DISABLED:
                change = _ByHand(isinstance(event, e.SubtreeWasTagged), moment, as_of)
                self._by_hand |= dict.fromkeys(event.affected_dimension_space_points, change)
            case e.NodeAggregateWasRemoved():
                for point in event.affected_covered_dimension_space_points:
                    self._by_hand.pop(point, None)

    def _note_values(
        self, origin: Point, values: Mapping[str, e.PropertyValue], moment: Moment
    ) -> None:
        written = self._written.setdefault(origin, {})
        for name in values.keys() & DATES:
            date = _date(values[name].value, values[name].type)
            # A form saves its unchanged fields too.
            if name not in written or written[name][0] != date:
                written[name] = date, moment

    def _hand_down(self, source: Point, origin: Point, points: list[Point]) -> None:
        self._written[origin] = dict(self._written.get(source, {}))
        for point in points if source in self._by_hand else ():
            self._by_hand.setdefault(point, self._by_hand[source])
