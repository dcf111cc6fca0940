"""Command hooks run in the command service, under the repository's lock."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from treering.hooks.context import Context
from treering.model.commands import Command
from treering.model.events import Event
from treering.model.queries import Graph
from treering.model.record import Record


class Caller(Record, frozen=True, kw_only=True):
    author: str
    request_id: str = ""
    # Nothing will be stored, so a hook should leave the outside world alone too.
    dry_run: bool = False
    # Of the caller's token, which may have named another author. Empty without tokens.
    token_name: str = ""
    roles: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class CommandContext(Context):
    # Includes the earlier commands of the same request.
    graph: Graph
    current_caller: Callable[[], Caller]
    former_graph: Callable[[], Graph]

    @property
    def caller(self) -> Caller:
        """Who sent the request that is being handled."""
        return self.current_caller()

    @property
    def graph_before(self) -> Graph:
        """Only in `on_before_commit`: the content as it was before those events."""
        return self.former_graph()


class CommandHook:
    """Override any method. If one raises, the request is refused and nothing is stored."""

    # The hook is called for these and their subclasses only.
    command_types: ClassVar[tuple[type[Command], ...]] = (Command,)
    # Is recorded for its follow-ups. By default, that is the author of their cause.
    follow_up_author: str | None = None

    def __init__(self, context: CommandContext) -> None:
        self.context = context

    def on_before_handle(self, command: Command) -> Command:
        """Return the command, or another in its place. Raise `CommandRefused` to turn it down."""
        return command

    def on_after_handle(
        self, command: Command, events: Sequence[Event]
    ) -> Iterable[Command] | None:
        """Return follow-up commands. They pass the hooks too, and commit with their cause."""
        return None

    def on_before_commit(self, events: Iterable[Event]) -> None:
        """The last chance to refuse a request or an import, with all of its events."""
