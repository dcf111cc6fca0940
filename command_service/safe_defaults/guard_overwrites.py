"""Keeps a draft from undoing what someone else has changed in its base meanwhile."""

from __future__ import annotations

from msgspec.structs import replace

from treering.hooks import CommandHook
from treering.model import commands as c


class GuardOverwrites(CommandHook):
    """It only asks. No hook sees the commands that a workspace command runs again."""

    command_types = (
        c.PublishWorkspace,
        c.PublishIndividualNodesFromWorkspace,
        c.DiscardIndividualNodesFromWorkspace,
        c.RebaseWorkspace,
    )

    def on_before_handle(self, command: c.Command) -> c.Command:
        return replace(command, guard_overwrites=True)
