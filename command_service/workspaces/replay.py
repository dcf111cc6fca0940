"""Running recorded commands again, on another state."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from command_service.workspaces.recorded import RecordedCommand
from command_service.writing.transaction import Transaction
from treering.errors import Conflict, TreeringError
from treering.graph.apply import named_aggregates, prefetch
from treering.graph.traversal import chunks
from treering.model.identifiers import DEFAULT_AUTHOR


class Replay:
    """Goes on after a failure, so that all conflicts can be reported at once."""

    def __init__(self, transaction: Transaction) -> None:
        self.conflicts: list[Conflict] = []
        self._transaction = transaction
        self._first_failure: TreeringError | None = None

    def run(
        self,
        commands: Iterable[RecordedCommand],
        workspace_name: str,
        published_from: str | None = None,
    ) -> None:
        for chunk in chunks(commands, 128, 128):
            moved = [replace(each.command, workspace_name=workspace_name) for each in chunk]
            prefetch(self._transaction.graph, named_aggregates(moved))
            for recorded, command in zip(chunk, moved, strict=True):
                origin = replace(recorded.origin, published_from=published_from)
                try:
                    with self._transaction.attempt():
                        self._transaction.run(command, origin, recorded.events)
                except TreeringError as failure:
                    self._note(recorded, failure)

    def _note(self, recorded: RecordedCommand, failure: TreeringError) -> None:
        self._first_failure = self._first_failure or failure
        conflict = Conflict(
            position=recorded.position,
            command=type(recorded.command).__name__,
            node_aggregate_id=recorded.node_aggregate_id,
            author=recorded.origin.initiating_user_id or DEFAULT_AUTHOR,
            error=failure.name,
            message=failure.message,
        )
        self.conflicts.append(conflict)

    def refuse_on_conflict(self, refusal: TreeringError | None = None) -> None:
        """By default, with the first failing command's own error."""
        if self._first_failure:
            refusal = refusal or self._first_failure
            refusal.conflicts = tuple(self.conflicts)
            raise refusal
