"""Keeps a draft as it looks while it is published, discarded or rebased piece by piece."""

from __future__ import annotations

from msgspec.structs import replace

from treering.hooks import CommandHook
from treering.model import commands as c


class KeepOrder(CommandHook):
    """It only asks. No hook sees the commands that a workspace command runs again."""

    command_types = (
        c.PublishWorkspace,
        c.PublishIndividualNodesFromWorkspace,
        c.DiscardIndividualNodesFromWorkspace,
        c.RebaseWorkspace,
    )

    def on_before_handle(self, command: c.Command) -> c.Command:
        return replace(command, keep_order=True)
