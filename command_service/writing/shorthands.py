"""Commands that stand for others."""

from __future__ import annotations

from functools import partial

from msgspec.structs import replace

from command_service.document_guard import DocumentGuard
from command_service.log.ids import new_id
from command_service.log.transaction import Transaction
from command_service.rules.situation import Situation
from command_service.rules.translating import translation
from treering._server.graph.source import require_workspace
from treering.model.commands import NodeCommand, TranslatePage


def spelled_out(
    transaction: Transaction, command: TranslatePage, guard: DocumentGuard | None
) -> list[NodeCommand]:
    workspace = require_workspace(transaction.graph, command.workspace_name)
    view = transaction.graph.view(workspace)
    situation = Situation(transaction.model, workspace, view, transaction.now, new_id)
    if guard:
        situation = replace(situation, withheld=partial(guard.withheld, workspace.name))
    return translation(situation, command)
