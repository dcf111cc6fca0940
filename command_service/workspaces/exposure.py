"""Whether a publish brings online, takes offline or re-addresses more than it was asked to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from command_service.workspaces.facts import VALUES, Aspect, Fact, differs
from command_service.workspaces.piece import Piece
from command_service.workspaces.recorded import RecordedCommand
from command_service.workspaces.rehearsal import Rehearsal
from command_service.workspaces.selection import Selection
from treering._server.graph.queries.differences import Place
from treering._server.graph.records import NO_PARENT, Placement
from treering._server.graph.source import View
from treering._server.graph.traversal import lineage
from treering.model.identifiers import DISABLED, REMOVED
from treering.model.points import Point
from treering.model.urls import SEGMENT_PROPERTY, composed, is_usable_segment


class _Look(NamedTuple):
    exists: bool = False
    is_online: bool = False
    # What an online document's URL is made of.
    address: tuple[object, ...] = ()


class _Claim(NamedTuple):
    """A page's claim to a segment below its parent."""

    path: tuple[Point, str, str]
    is_enabled: bool

    def exceeds(self, other: _Claim | None) -> bool:
        return other is None or self.path != other.path or self.is_enabled > other.is_enabled


class Exposure:
    """Compares the base before and after. A node that no command has touched does what its parent
    does, so only the others are looked at."""

    def __init__(self, whole: Rehearsal, published: Piece, selection: Selection) -> None:
        # Where a node changes that is not selected, and by which command.
        self.unasked: dict[Place, RecordedCommand] = {}
        # Where the base lacks a change, and would thus show what the draft does not.
        self.unlike_draft: list[Fact] = []
        self._base, self._after, self._draft = whole.stage.base, published.view, whole.view
        self._published = published
        self._selection = selection
        if any(x.aspect not in VALUES or x.name == SEGMENT_PROPERTY for x in published.writers):
            places = list(self._places((*published.writers, *whole.writers)))
            for place in places:
                self._judge(*place)
            self._find_lingering_rivals(places)

    def _places(self, facts: Iterable[Fact]) -> Iterator[Place]:
        for id_ in dict.fromkeys(each.id for each in facts):
            states = filter(None, (self._base.aggregate(id_), self._after.aggregate(id_)))
            yield from dict.fromkeys((id_, point) for each in states for point in each.placements)

    def _judge(self, id_: str, point: Point) -> None:
        before, after = self._look(self._base, id_, point), self._look(self._after, id_, point)
        if before == after:
            return
        line = lineage(self._after, point, id_) or lineage(self._base, point, id_)
        if before.is_online != after.is_online != self._look(self._draft, id_, point).is_online:
            shown = line if after.exists else lineage(self._draft, point, id_) or line
            self.unlike_draft += self._first_difference(shown, self._draft, with_address=False)
        elif line[0].parent_id != NO_PARENT and not self._selection.includes(id_, point):
            self._judge_unselected(line, after)

    def _judge_unselected(self, line: list[Placement], after: _Look) -> None:
        """It may follow a selected ancestor, if it does so in the draft too."""
        ids, point = [each.aggregate_id for each in line], line[0].point
        selected = [id_ for id_ in ids if self._selection.selects(id_, point)]
        for own_change in self._first_difference(line[:1], self._base):
            cause = self._published.last_writer(own_change) or self._published.cause_of(own_change)
            if cause and cause.node_aggregate_id not in selected:
                self.unasked[ids[0], point] = cause
                return
        if selected and after.is_online:
            way_down = line[: ids.index(selected[0])]
            self.unlike_draft += self._first_difference(way_down, self._draft, bool(after.address))

    def _find_lingering_rivals(self, places: Iterable[Place]) -> None:
        """A page that arrives gets no URL, or a number for good, while a sibling holds a segment
        that it has given up only in the draft."""
        claims = {place: claim for place in places if (claim := self._claim(self._after, *place))}
        arrivals = defaultdict(set)
        for place, claim in claims.items():
            if claim.exceeds(self._claim(self._base, *place)):
                arrivals[claim.path].add(place)
        for (id_, point), claim in claims.items():
            is_wanted = any(each != (id_, point) for each in arrivals.get(claim.path, ()))
            if is_wanted and claim.exceeds(self._claim(self._draft, id_, point)):
                own = lineage(self._after, point, id_)[:1]
                self.unlike_draft += self._first_difference(own, self._draft)

    def _claim(self, view: View, id_: str, point: Point) -> _Claim | None:
        aggregate = view.aggregate(id_)
        if not (aggregate and self._step(view, id_, point)):
            return None
        own = aggregate.placements[point]
        # A home page's segment is no part of a URL.
        if REMOVED in own.tags or not self._step(view, own.parent_id, point):
            return None
        given = aggregate.nodes[own.origin].properties.get(SEGMENT_PROPERTY)
        segment = composed(str(given)) if is_usable_segment(given) else id_
        return _Claim((point, own.parent_id, segment), DISABLED not in own.tags)

    def _look(self, view: View, id_: str, point: Point) -> _Look:
        line = lineage(view, point, id_)
        tags = {tag for each in line for tag in each.tags}
        if not line or tags & {REMOVED, DISABLED}:
            return _Look(exists=bool(line) and REMOVED not in tags)
        is_document = self._step(view, id_, point) is not None
        steps = (self._step(view, each.aggregate_id, point) for each in line if is_document)
        return _Look(True, True, tuple(steps))

    def _step(self, view: View, id_: str, point: Point) -> object:
        """A document's part in a URL."""
        aggregate = view.aggregate(id_)
        own = aggregate.placements.get(point) if aggregate else None
        if not (aggregate and own and self._selection.pages.is_document(aggregate)):
            return None
        return id_, aggregate.nodes[own.origin].properties.get(SEGMENT_PROPERTY)

    def _first_difference(
        self, line: Iterable[Placement], other: View, with_address: bool = True
    ) -> list[Fact]:
        facts = (fact for own in line for fact in self._facts(own, other, with_address))
        return list(islice((each for each in facts if differs(each, self._after, other)), 1))

    def _facts(self, own: Placement, other: View, with_address: bool) -> Iterator[Fact]:
        """Those that its look depends on."""
        id_, point = own.aggregate_id, own.point
        yield Fact(Aspect.PRESENCE, id_, point)
        yield Fact(Aspect.PLACE, id_, point)
        yield Fact(Aspect.TAG, id_, point, REMOVED)
        yield Fact(Aspect.TAG, id_, point, DISABLED)
        if with_address and self._step(self._after, id_, point) != self._step(other, id_, point):
            yield Fact(Aspect.ORIGIN, id_, point)
            yield Fact(Aspect.PROPERTY, id_, own.origin, SEGMENT_PROPERTY)
            yield Fact(Aspect.TYPE, id_)
