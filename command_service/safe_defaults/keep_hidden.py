"""Keeps a translation or a copy from showing what its source hides."""

from __future__ import annotations

from msgspec.structs import replace

from treering.hooks import CommandHook
from treering.model.commands import Command, CopyNodesRecursively, CreateNodeVariant


class KeepHidden(CommandHook):
    """It marks the command. Follow-ups could be published apart from it, and would not follow
    what the base has hidden by the time of a rebase."""

    command_types = (CreateNodeVariant, CopyNodesRecursively)

    def on_before_handle(self, command: Command) -> Command:
        return replace(command, keep_hidden=True)
