"""A draft that a program fills, for a person to review or for itself to publish."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from treering.client.core import CoreClient
from treering.client.sending import Sent
from treering.client.whole import newest_reads
from treering.errors import (
    InvalidArgumentException,
    PermissionDenied,
    TreeringError,
    WorkspaceIsNotEmptyException,
)
from treering.model import commands as c
from treering.model.events import (
    ContentEvent,
    WorkspaceEvent,
    WorkspaceWasForkedAnew,
    decode_metadata,
)
from treering.model.nodes import Workspace, WorkspaceStatus


class Draft:
    """It is created with its first command, so a run with nothing to do leaves no trace."""

    def __init__(self, client: CoreClient, name: str, base_name: str) -> None:
        self.name = name
        self.base_name = base_name
        self.exists = False
        self._client = client
        self._is_own = False
        self._creation = c.validated(
            c.CreateWorkspace(workspace_name=name, base_workspace_name=base_name)
        )

    @property
    def has_changes(self) -> bool:
        return self.exists and (state := self._state()) is not None and state.has_changes

    @property
    def is_outdated(self) -> bool:
        return (state := self._state()) is not None and state.status is WorkspaceStatus.OUTDATED

    def take_up(self, may_hold: Collection[type[c.NodeCommand]] = ()) -> None:
        """Brings a workspace of that name up to date, if it holds only such commands."""
        if (state := self._state()) is None:
            return
        if state.base_name != self.base_name:
            raise InvalidArgumentException(
                f"{self.name!r} is no draft on {self.base_name!r}. Name another target workspace."
            )
        if state.has_changes and not (may_hold and self._holds_only(may_hold)):
            raise WorkspaceIsNotEmptyException(
                f"{self.name!r} has changes already. Publish or discard them first, or name "
                "another target workspace."
            )
        if state.status is WorkspaceStatus.OUTDATED:
            self._client.send(c.RebaseWorkspace(workspace_name=self.name))
        self.exists = True

    def send(self, commands: Sequence[c.NodeCommand]) -> list[Sent | TreeringError]:
        """Each commits or is refused by itself."""
        if commands and not self.exists:
            self._client.send(self._creation)
            self.exists = self._is_own = True
        addressed = [replace(each, workspace_name=self.name) for each in commands]
        return list(self._client.send_all(addressed, keep_going=True)) if commands else []

    def publish(self, rebase: bool) -> Sent:
        """A draft that was created here goes with the same request."""
        commands: list[c.Command] = [c.PublishWorkspace(workspace_name=self.name, rebase=rebase)]
        if self._is_own:
            commands.append(c.DeleteWorkspace(workspace_name=self.name))
        sent = self._client.send(*commands)
        self.exists, self._is_own = not self._is_own, False
        return sent

    def delete_if_own(self) -> None:
        if self._is_own:
            self._client.send(c.DeleteWorkspace(workspace_name=self.name))
            self.exists = self._is_own = False

    def _state(self) -> Workspace | None:
        workspaces = newest_reads(self._client).find_workspaces()
        return next((each for each in workspaces if each.name == self.name), None)

    def _holds_only(self, kinds: Collection[type[c.NodeCommand]]) -> bool:
        """Only the log tells, so without the right `events` the answer is no."""
        try:
            events = self._client.events()
        except PermissionDenied:
            return False
        names = {None, *(each.__name__ for each in kinds)}
        # The aggregates that have other commands.
        others: set[str] = set()
        for event, envelope in events:
            if getattr(event, "workspace_name", None) != self.name:
                continue
            if isinstance(event, WorkspaceWasForkedAnew) and event.renewal:
                others.difference_update(event.renewal.node_aggregate_ids)
            elif isinstance(event, WorkspaceEvent):
                others.clear()
            elif isinstance(event, ContentEvent) and (
                decode_metadata(envelope.metadata_json).command_class not in names
            ):
                others.add(getattr(event, "node_aggregate_id", ""))
        return not others
