"""Splits a draft into the commands for its base and those that stay.

The split holds if the base gets the selected changes as the draft shows them, exposes nothing else,
and the commands that stay give the same draft on top of it. Until it does, the selection grows.
What it has grown by is then the refusal's advice, unless nobody could notice it in the base.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from command_service.workspaces.advice import Advice
from command_service.workspaces.blame import Blame
from command_service.workspaces.exposure import Exposure
from command_service.workspaces.facts import GONE, VALUES, Aspect, Fact, changed_facts, value_of
from command_service.workspaces.order import DraftOrder
from command_service.workspaces.piece import Piece
from command_service.workspaces.recorded import RecordedCommand
from command_service.workspaces.rehearsal import Rehearsal
from command_service.workspaces.selection import Selection
from command_service.workspaces.sketch import placement
from treering._server.graph.queries.differences import Place
from treering._server.graph.traversal import lineage
from treering.model import commands as c
from treering.model.identifiers import REMOVED


class Split(NamedTuple):
    published: Piece
    staying: Piece


def split_draft(
    whole: Rehearsal, nodes: Sequence[c.NodeSelection], pages: Sequence[c.PageSelection]
) -> Split:
    """`whole` is the draft, run on its base without a failure."""
    splitter = _Splitter(whole, Selection(whole, nodes, pages))
    while (split := splitter.attempt()) is None:
        splitter.advice.end_round()
    splitter.advice.refuse_if_any()
    return split


def require_nothing_exposed(
    whole: Rehearsal, nodes: Sequence[c.NodeSelection], pages: Sequence[c.PageSelection]
) -> None:
    """`whole` is all to be published, and must reach no further than the selection."""
    splitter = _Splitter(whole, Selection(whole, nodes, pages))
    splitter.judge_all()
    splitter.advice.refuse_if_any()


class _Splitter:
    def __init__(self, whole: Rehearsal, selection: Selection) -> None:
        self.advice = Advice(whole, selection.nodes, "publish")
        self._whole = whole
        self._base = whole.stage.base
        self._selection = selection
        self._taken: set[RecordedCommand] = set()

    def attempt(self) -> Split | None:
        """Without a split, the selection has grown."""
        whole, order = self._whole, DraftOrder(self._whole.view, self._base)
        self._taken.update(filter(self._selection.takes, whole.played))
        left = [each for each in whole.played if each not in self._taken]
        published = Piece(whole, (x for x in whole.played if x in self._taken), self._base, order)
        blame = Blame(whole, left)
        if wrong := published.align(self._promised(published)):
            self._need(blame.for_base(wrong, published), "the selected changes build on its own")
        elif (exposure := Exposure(whole, published, self._selection)).unlike_draft:
            why = "without its changes, the base would show or hide what the draft does not"
            self._need(blame.for_draft(exposure.unlike_draft, published), why)
        elif exposure.unasked:
            self._ask_for(exposure.unasked, published)
        else:
            staying = Piece(whole, left, published.view, order)
            if not (wrong := staying.align(self._all_facts(published, staying))):
                return Split(published, staying)
            self._need(blame.for_draft(wrong, staying), "its changes could not stay behind")
        return None

    def judge_all(self) -> None:
        whole = self._whole
        published = Piece(whole, whole.played, self._base, DraftOrder(whole.view, self._base))
        self._ask_for(Exposure(whole, published, self._selection).unasked, published)

    def _promised(self, published: Piece) -> list[Fact]:
        """What the taken commands change, in the draft or in the base, must be as drafted."""
        whole = self._whole
        facts = dict.fromkeys(
            x for each in whole.played if each in self._taken for x in whole.facts[each]
        )
        facts |= dict.fromkeys(published.writers)
        promised = [each for each in facts if not self._is_overruled(each)]
        promised += [*self._selection.facts_of_pages(), *self._implied(facts, published)]
        return [each for each in dict.fromkeys(promised) if not published.is_beside_the_point(each)]

    def _is_overruled(self, fact: Fact) -> bool:
        """Whether its last value comes from an edit that is not selected, as inside a copy."""
        if fact.aspect not in (Aspect.TAG, *VALUES):
            return False
        writer = self._whole.last_writer(fact)
        is_left = writer is not None and writer not in self._taken
        return is_left and not self._selection.includes(fact.id, fact.point)

    def _implied(self, facts: Iterable[Fact], published: Piece) -> Iterator[Fact]:
        """A node arrives with the tags that the draft shows, and not at all if that has lost it."""
        for fact in facts:
            if fact.aspect is Aspect.PLACE and fact.point is not None:
                presence = fact._replace(aspect=Aspect.PRESENCE)
                if value_of(fact, self._whole.view) is GONE:
                    yield presence
                elif value_of(fact, self._base) is GONE:
                    views = self._whole.view, published.view
                    placements = filter(None, (placement(x, fact.id, fact.point) for x in views))
                    for tag in sorted({tag for each in placements for tag in each.tags}):
                        yield Fact(Aspect.TAG, fact.id, fact.point, tag)

    def _all_facts(self, published: Piece, staying: Piece) -> list[Fact]:
        """Those that may differ between the draft as it was and as it would be."""
        facts = [each for each in self._whole.writers if each.aspect is Aspect.PLACE]
        rehearsals = (self._whole, published, staying)
        for id_ in dict.fromkeys(fact.id for each in rehearsals for fact in each.writers):
            facts += changed_facts(
                id_, staying.view.aggregate(id_), self._whole.view.aggregate(id_)
            )
        return list(dict.fromkeys(facts))

    def _need(self, commands: Iterable[RecordedCommand], why: str) -> None:
        free = {each: self._is_unnoticed(each) for each in commands}
        # Those that cost nothing may be enough.
        if any(free.values()):
            self._taken.update(each for each, is_free in free.items() if is_free)
        else:
            for each in free:
                self.advice.add_command(each, why)

    def _is_unnoticed(self, needed: RecordedCommand) -> bool:
        id_, point = needed.node_aggregate_id, needed.point
        if id_ is None:
            return False
        is_arranging = isinstance(needed.command, c.CoverageCommand | c.MoveNodeAggregate)
        if is_arranging and self._selection.includes(id_, point):
            return True
        if self._base.aggregate(id_):
            return False
        shown = self._whole.view.aggregate(id_)
        lines = (lineage(self._whole.view, p, id_) for p in (shown.placements if shown else ()))
        if all(any(REMOVED in each.tags for each in line) for line in lines):
            return True
        # It comes with a copy anyway, and had better come as the draft shows it.
        makers = self._whole.writers.get(Fact(Aspect.TYPE, id_), ())
        comes_along = any(x in self._taken and x.node_aggregate_id != id_ for x in makers)
        return comes_along and not isinstance(needed.command, c.CreateNodeVariant)

    def _ask_for(self, unasked: Mapping[Place, RecordedCommand], published: Piece) -> None:
        """It names the node that the command was given for, and those below follow that one."""
        # A point comes before those that fall back to it, which then need no entry.
        rank = {point: n for n, point in enumerate(self._whole.stage.model.dimensions.points)}
        for (id_, point), cause in sorted(unasked.items(), key=lambda x: rank.get(x[0][1], 0)):
            line = lineage(published.view, point, id_) or lineage(self._base, point, id_)
            above = (each.aggregate_id for each in line)
            top = next((each for each in above if each == cause.node_aggregate_id), id_)
            if not self._selection.selects(top, point):
                why = "it would come online, go offline or get another URL"
                self.advice.add(top, point, cause, why)
