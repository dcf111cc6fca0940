"""Takes some commands out of a draft, so that the others still do what they did."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from command_service.workspaces.advice import Advice
from command_service.workspaces.blame import Blame
from command_service.workspaces.facts import GONE, Aspect, Fact, value_of
from command_service.workspaces.order import DraftOrder
from command_service.workspaces.piece import Piece
from command_service.workspaces.recorded import RecordedCommand
from command_service.workspaces.rehearsal import Rehearsal
from command_service.workspaces.selection import Nodes
from treering.model import commands as c
from treering.model.events import Classification
from treering.model.identifiers import DISABLED, REMOVED


def without_selected(whole: Rehearsal, nodes: Sequence[c.NodeSelection]) -> Piece:
    """`whole` is the draft, run on its base. It refuses if other work would be lost."""
    selected = Nodes(whole.stage.model.dimensions, nodes)
    advice, dropped = Advice(whole, selected, "discard"), set[RecordedCommand]()
    while True:
        dropped.update(filter(selected.takes, whole.played))
        remainder = _Remainder(whole, selected, dropped)
        if not (lost := remainder.lost_commands()):
            advice.refuse_if_any()
            return remainder.piece
        if going_along := [each for each in lost if remainder.goes_with_its_parent(each)]:
            dropped.update(going_along)
            continue
        for each in lost:
            advice.add_command(each, "its changes cannot stay without the selected ones")
        advice.end_round()


class _Remainder:
    def __init__(
        self, whole: Rehearsal, selected: Nodes, dropped: Collection[RecordedCommand]
    ) -> None:
        self._whole = whole
        self._selected = selected
        self._dropped = dropped
        self._kept = [each for each in whole.played if each not in dropped]
        going_back = {
            (fact.id, fact.point)
            for fact, writers in whole.writers.items()
            if fact.aspect is Aspect.PLACE and fact.point is not None and writers[-1] in dropped
        }
        base = whole.stage.base
        self.piece = Piece(whole, self._kept, base, DraftOrder(whole.view, base, going_back))

    def lost_commands(self) -> list[RecordedCommand]:
        facts = dict.fromkeys((*self._whole.writers, *self.piece.writers))
        if not (wrong := self.piece.align([each for each in facts if self._must_stay(each)])):
            return []
        # A removal that stays can meet a node that was moved out of its way.
        by_position = {each.position: each for each in self._kept}
        culprits = (self.piece.last_writer(x) for x in wrong if x not in self._whole.writers)
        if removals := [
            by_position[x.position] for x in culprits if x and x.position in by_position
        ]:
            return removals
        return Blame(self._whole, self._kept).for_draft(wrong, self.piece)

    def _must_stay(self, fact: Fact) -> bool:
        writer, shown = self._whole.last_writer(fact), value_of(fact, self._whole.view)
        if self.piece.is_beside_the_point(fact):
            return False
        if writer and writer in self._dropped:
            return shown is True and self._hides_elsewhere(fact, writer)
        if fact.aspect in (Aspect.PRESENCE, Aspect.NODE):
            return writer.is_given_for(fact.id, fact.point) if writer else shown is not GONE
        return True

    def _hides_elsewhere(self, fact: Fact, dropped: RecordedCommand) -> bool:
        """Whether it is a hiding tag that the command has set at a point which is not selected."""
        return (
            isinstance(dropped.command, c.CoverageCommand)
            and fact.name in (DISABLED, REMOVED)
            and fact.point is not None
            and self._whole.stage.model.dimensions.allows(fact.point)
            and value_of(fact, self.piece.view) is not GONE
            and not self._selected.reaches(fact.id, fact.point)
        )

    def goes_with_its_parent(self, lost: RecordedCommand) -> bool:
        id_, point = lost.node_aggregate_id or "", lost.point
        aggregate = self._whole.view.aggregate(id_)
        is_tethered = aggregate is not None and aggregate.classification is Classification.TETHERED
        made = Fact(Aspect.NODE if lost.is_edit else Aspect.PRESENCE, id_, point)
        return is_tethered and self._whole.last_writer(made) in self._dropped
