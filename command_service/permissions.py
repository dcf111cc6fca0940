"""The rights that commands need. What hooks make of them, or add, runs on the hooks' authority."""

from __future__ import annotations

from collections.abc import Iterable

from command_service.log.transaction import Transaction
from treering._server.access.rights import Access, Identity, Right
from treering.hooks.command import Caller
from treering.model import commands as c

PUBLISHING = (c.PublishWorkspace, c.PublishIndividualNodesFromWorkspace)
# These show what the base holds now, or name it in a refusal.
_FORKING = (
    c.RebaseWorkspace,
    c.DiscardWorkspace,
    c.DiscardIndividualNodesFromWorkspace,
    c.ChangeBaseWorkspace,
)


def caller_for(
    identity: Identity, author: str, request_id: str = "", dry_run: bool = False
) -> Caller:
    return Caller(
        author=identity.author(author),
        request_id=request_id,
        dry_run=dry_run,
        token_name=identity.name,
        roles=identity.roles,
    )


def require_named_workspaces(
    access: Access, commands: Iterable[c.Command], preconditions: Iterable[c.UnchangedSince]
) -> None:
    """What shows in the request itself, before any hook hears of it."""
    for command in commands:
        access.require(Right.WRITE, command.workspace_name)
        if isinstance(command, c.CreateWorkspace | c.ChangeBaseWorkspace):
            access.require(Right.READ, command.base_workspace_name)
        elif isinstance(command, c.RestoreNodes | c.UndoRequests):
            access.require(Right.READ, command.source_workspace_name or command.workspace_name)
    for precondition in preconditions:
        access.require(Right.READ, precondition.workspace_name)


def require_rights_in_base(access: Access, transaction: Transaction, command: c.Command) -> None:
    """Under the lock and just before the command, since an earlier one may have changed a base."""
    if not isinstance(command, PUBLISHING + _FORKING):
        return
    if (workspace := transaction.graph.workspace(command.workspace_name)) and workspace.base_name:
        right = Right.PUBLISH if isinstance(command, PUBLISHING) else Right.READ
        if not access.has(right, workspace.base_name):
            # Without the base's name, which the caller may not know.
            raise access.lacks(right, f"in the base of {workspace.name!r}")
