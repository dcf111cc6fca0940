"""Running recorded commands again, on another state."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import tee
from operator import attrgetter

from msgspec.structs import replace

from command_service.document_guard import DocumentGuard
from command_service.log.transaction import Rules, Transaction
from command_service.rules.situation import Decision, Situation
from command_service.workspaces.recorded import Marks, RecordedCommand
from treering._server.graph.prefetching import named_aggregates, prefetch
from treering._server.graph.traversal import chunks
from treering.errors import BaseValueWouldBeOverwritten, Conflict, TreeringError
from treering.model.commands import NodeCommand
from treering.model.events import ContentEvent


class Replay:
    """Goes on after a failure, so that all conflicts can be reported at once."""

    def __init__(self, transaction: Transaction, rules: Rules) -> None:
        self.conflicts: list[Conflict] = []
        self._transaction = transaction
        self._rules = rules
        self._events: Iterable[ContentEvent] = ()
        self._first_failure: TreeringError | None = None

    def run(
        self,
        commands: Iterable[RecordedCommand],
        workspace_name: str,
        published_from: str | None = None,
        marks: Marks | None = None,
    ) -> None:
        deque(self.running(commands, workspace_name, published_from, marks), maxlen=0)

    def running(
        self,
        commands: Iterable[RecordedCommand],
        workspace_name: str,
        published_from: str | None = None,
        marks: Marks | None = None,
    ) -> Iterator[RecordedCommand]:
        """Yields those that pass, with their new events. Their earlier marks are not kept."""
        for chunk in chunks(commands, 128, 512):
            named = named_aggregates(each.command for each in chunk)
            prefetch(self._transaction.graph, ((workspace_name, id_) for _, id_ in named))
            for recorded in chunk:
                command = replace(recorded.command, workspace_name=workspace_name)
                contested = marks.get(recorded, ()) if marks else ()
                origin = replace(
                    recorded.origin, published_from=published_from, contested=contested
                )
                try:
                    with self._transaction.attempt():
                        self._transaction.run(command, origin, recorded.events, self._decide)
                except TreeringError as failure:
                    self._first_failure = self._first_failure or failure
                    self.conflicts.append(recorded.as_conflict(failure.name, failure.message))
                else:
                    self._transaction.write_ahead()
                    yield RecordedCommand(recorded.position, command, origin, list(self._events))

    def _decide(self, situation: Situation, command: NodeCommand) -> Decision:
        decision = self._rules(situation, command)
        events, self._events = tee(decision.events)
        return Decision(decision.command, events)

    def add_overwrites(self, conflicts: Iterable[Conflict]) -> None:
        """Not those of a command that has failed: the caller may be denied the base's value."""
        failed = {each.position for each in self.conflicts}
        if told := [each for each in conflicts if each.position not in failed]:
            self._first_failure = self._first_failure or BaseValueWouldBeOverwritten(
                f"{told[0].message} Discard that change, or let it win with `overwrite`.",
                node_aggregate_id=told[0].node_aggregate_id,
            )
            self.conflicts = sorted(self.conflicts + told, key=attrgetter("position"))

    def refuse_on_conflict(self, refusal: TreeringError | None = None) -> None:
        """By default, with the first failing command's own error."""
        if self._first_failure:
            refusal = refusal or self._first_failure
            refusal.conflicts = tuple(self.conflicts)
            raise refusal


def as_rehearsed(guard: DocumentGuard | None) -> Rules:
    """For commands that have just been decided on the very state that they meet."""

    def repeat(situation: Situation, command: NodeCommand) -> Decision:
        events: Iterable[ContentEvent]
        events = (replace(each, **situation.address) for each in situation.recorded_events or ())
        return Decision(command, map(guard.checked, events) if guard else events)

    return repeat
