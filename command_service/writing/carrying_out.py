"""Runs a command that has passed the hooks, and notes what they had to do with it."""

from __future__ import annotations

from datetime import timedelta
from typing import NamedTuple

from command_service.document_guard import DocumentGuard
from command_service.going_back.commands import go_back
from command_service.log.transaction import Transaction
from command_service.rules.decide import decide
from command_service.workspaces.commands import handle_workspace_command
from command_service.workspaces.migrating.ledger import require_source_migrated
from command_service.writing.hook_effects import Effects, subject_of
from treering.errors import Conflict
from treering.model.commands import (
    Command,
    CopyNodesRecursively,
    NodeCommand,
    RestoreNodes,
    UndoRequests,
)
from treering.model.events import Metadata
from treering.model.explanations import HandledCommand
from treering.model.identifiers import DEFAULT_AUTHOR


class Provenance(NamedTuple):
    """What hooks have had to do with a command so far."""

    effects: Effects = ()
    # For a follow-up.
    added_by: str | None = None
    depth: int = 0


AS_SENT = Provenance()
_GOING_BACK = (RestoreNodes, UndoRequests)


def carry_out(
    transaction: Transaction,
    command: Command,
    origin: Metadata,
    guard: DocumentGuard | None,
    provenance: Provenance,
    history_window: timedelta,
) -> list[Conflict]:
    start, skipped = transaction.position, []
    if isinstance(command, CopyNodesRecursively):
        require_source_migrated(transaction, command)
    if isinstance(command, _GOING_BACK):
        go_back(transaction, command, origin, guard, history_window)
    elif isinstance(command, NodeCommand):
        transaction.run(command, origin, rules=guard.decide if guard else decide)
        if provenance == AS_SENT and transaction.position > start:
            return []
    else:
        skipped = handle_workspace_command(transaction, command, origin, guard)
    note_handled(transaction, command, origin, provenance, start)
    return skipped


def note_handled(
    transaction: Transaction,
    command: Command,
    origin: Metadata,
    provenance: Provenance,
    start: int,
) -> None:
    handled = HandledCommand(
        type=type(command).__name__,
        workspace_name=command.workspace_name,
        node_aggregate_id=subject_of(command),
        author=origin.initiating_user_id or DEFAULT_AUTHOR,
        **provenance._asdict(),
    )
    transaction.note(handled, start)
