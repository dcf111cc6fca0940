"""Running recorded commands again, on another state."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from command_service.document_guard import DocumentGuard
from command_service.log.transaction import Transaction
from command_service.rules.decide import decide
from command_service.workspaces.recorded import RecordedCommand
from treering._server.graph.apply import named_aggregates, prefetch
from treering._server.graph.source import View, require_workspace
from treering._server.graph.traversal import chunks
from treering.errors import Conflict, TreeringError
from treering.model.commands import NodeCommand
from treering.model.identifiers import DEFAULT_AUTHOR


class Replay:
    """Goes on after a failure, so that all conflicts can be reported at once."""

    def __init__(self, transaction: Transaction, guard: DocumentGuard | None) -> None:
        self.conflicts: list[Conflict] = []
        self._transaction = transaction
        self._rules = guard.decide if guard else decide
        self._first_failure: TreeringError | None = None

    def run(
        self,
        commands: Iterable[RecordedCommand],
        workspace_name: str,
        published_from: str | None = None,
        adjust: Callable[[RecordedCommand, View], NodeCommand] = lambda each, view: each.command,
    ) -> None:
        """`adjust` gives the command to run, by the state that it is about to meet."""
        graph = self._transaction.graph
        view = graph.view(require_workspace(graph, workspace_name))
        for chunk in chunks(commands, 128, 128):
            named = named_aggregates(each.command for each in chunk)
            prefetch(graph, ((workspace_name, id_) for _, id_ in named))
            for recorded in chunk:
                command = replace(adjust(recorded, view), workspace_name=workspace_name)
                origin = replace(recorded.origin, published_from=published_from)
                try:
                    with self._transaction.attempt():
                        self._transaction.run(command, origin, recorded.events, self._rules)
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
