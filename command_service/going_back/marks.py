"""Edits that an undo gives back to a draft still have to face what their editors never saw.

A discard forks the draft anew. Without a mark, the returning edit would count as replacing the
value at that newer fork, and a publish would overwrite it unasked.
"""

from __future__ import annotations

from collections.abc import Iterator

from command_service.going_back.contents import differing, facts_of
from command_service.going_back.undoing import Around
from command_service.log.event_log import EventLog
from command_service.log.past import Past
from command_service.workspaces.facts import VALUES, Aspect
from treering._server.graph.records import WorkspaceRecord
from treering._server.graph.values import Slot
from treering.model.events import Contested


class ReturningEdits:
    """Of a draft as it was at a position, just before a request forked it anew."""

    def __init__(
        self, log: EventLog, draft: WorkspaceRecord, position: int, around: Around
    ) -> None:
        self._own = Past(log, draft.layers(position)[:1])
        self._inherited = Past(log, draft.inherited)
        self._around = around

    def marks(self, id_: str) -> Iterator[Contested]:
        old, new = (each.aggregate(id_) for each in self._around.forks)
        if new is None:
            return
        in_base = facts_of(new)
        unseen = set(differing(facts_of(old), in_base))
        for fact in differing(facts_of(self._around.before.aggregate(id_)), in_base):
            if fact.aspect not in VALUES or fact.point is None or fact.point not in new.nodes:
                continue
            slot = Slot(fact.name, fact.aspect is Aspect.REFERENCE)
            if mark := self._own.mark(id_, fact.point, slot):
                yield mark
            elif fact in unseen:
                given = self._inherited.setting(id_, fact.point, slot).event
                yield Contested(fact.point, *slot, given.position if given else 0)
