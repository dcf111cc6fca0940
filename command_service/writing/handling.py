"""A request's commands on their way through hooks, rules and follow-ups."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import structlog
from msgspec.structs import replace

from command_service.document_guard import DocumentGuard
from command_service.log.event_log import StoredEvent
from command_service.log.transaction import Transaction
from command_service.timed_visibility.tagging import apply_written_dates
from command_service.writing.carrying_out import AS_SENT, Provenance, carry_out, note_handled
from command_service.writing.hangs import Hangs
from command_service.writing.hook_effects import Effects, Snapshot, effects_of, subject_of
from command_service.writing.hook_errors import CommandHookErrors
from command_service.writing.hook_methods import HookMethod, own_methods
from command_service.writing.preconditions import require_unchanged
from command_service.writing.shorthands import spelled_out
from treering import limits
from treering._server.config.command_hooks import is_built_in
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.graph.queries.context import QueryContext
from treering._server.graph.queries.graph import LocalGraph
from treering._server.graph.stored import StoredGraph
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.runtime.calling import Abandoned, CallFailed, CallTimedOut
from treering.errors import CommandHookFailed, Conflict, LimitExceeded, TreeringError
from treering.hooks.command import Caller, CommandContext, CommandHook
from treering.model.commands import (
    Command,
    NodeCommand,
    TranslatePage,
    UnchangedSince,
    validated,
)
from treering.model.events import Event, Metadata, decode_event
from treering.model.identifiers import DEFAULT_AUTHOR
from treering.model.subscriptions import CodeKind

T = TypeVar("T")

_RETIRED = "A command hook has timed out, and all of them have been built anew since."

_log = structlog.get_logger()


@dataclass(frozen=True)
class _Appended:
    """Read as they are needed, since a publish or an import may have millions."""

    read: Callable[[], Iterator[Event]]

    def __iter__(self) -> Iterator[Event]:
        return self.read()


class CommandHandler:
    """Handles commands only within the writer's work."""

    def __init__(
        self,
        repository: RepositoryConfiguration,
        graph: UnitOfWork,
        errors: CommandHookErrors | None = None,
    ) -> None:
        self._errors = errors
        self._codes = {
            each.name: each.code(CodeKind.COMMAND_HOOK, repository.id)
            for each in repository.command_hooks
        }
        self._caller = Caller(author=DEFAULT_AUTHOR)
        self._follow_ups = 0
        # Of the command that a hook was last called for, so that erasure finds its error.
        self._node_id: str | None = None
        self._window = repository.history_window
        self._hangs = Hangs()
        self._may_time_out = self.longest_timeout > 0
        self._queries = QueryContext(graph, repository.model)
        self._graph = graph
        self._former_queries = QueryContext(graph, repository.model)
        # Set while hooks judge the events after this position.
        self._since: int | None = None
        self._is_retired = False
        methods: dict[str, list[HookMethod]] = defaultdict(list)
        for component in repository.command_hooks:
            context = CommandContext(
                name=component.name,
                options=component.settings.options,
                services=repository.services,
                model=repository.model,
                graph=LocalGraph(self._queries),
                current_caller=self._current_caller,
                former_graph=self._former_graph,
            )
            for name, method in own_methods(component, component.build(CommandHook, context)):
                methods[name].append(method)
        self._built_in = {each.name for each in repository.command_hooks if is_built_in(each)}
        self._before = methods["on_before_handle"]
        self._after = methods["on_after_handle"]
        self._at_end = methods["on_before_commit"]

    @property
    def longest_timeout(self) -> float:
        return max((each.timeout or 0 for each in self._codes.values()), default=0)

    def begin_request(self, hangs: Hangs) -> None:
        if self._may_time_out:
            self._hangs = hangs
            hangs.start_over()

    def note_timeout(self, timeout: CallTimedOut) -> None:
        """When its request is decided again, the command in hand fails."""
        self._hangs.note(self._reported(timeout))

    def retire(self) -> None:
        """From any thread. A hook that goes on using its context is unwound."""
        self._is_retired = True
        self._queries.revoke(Abandoned(_RETIRED))
        self._former_queries.revoke(Abandoned(_RETIRED))

    def _current_caller(self) -> Caller:
        self._require_in_service()
        return self._caller

    def _former_graph(self) -> LocalGraph:
        self._require_in_service()
        if self._since is None:
            raise RuntimeError("`graph_before` can only be read in `on_before_commit`.")
        graph = self._graph
        graph.write_pending()
        self._former_queries.source = StoredGraph(
            graph.stored.connection, graph.schema, self._since
        )
        # It may have been retired meanwhile, and its revocation overwritten.
        self._require_in_service()
        return LocalGraph(self._former_queries)

    def _require_in_service(self) -> None:
        if self._is_retired:
            raise Abandoned(_RETIRED)

    def handle(
        self,
        transaction: Transaction,
        caller: Caller,
        commands: Sequence[Command],
        preconditions: Iterable[UnchangedSince] = (),
        check: Callable[[int, Command], None] | None = None,
        guard: DocumentGuard | None = None,
        remote_effects: Mapping[int, Effects] | None = None,
    ) -> list[Conflict]:
        """Returns what forced rebases skipped. `remote_effects` are by the commands' indexes."""
        self._caller, self._follow_ups = caller, 0
        for precondition in preconditions:
            if guard:
                guard.require_readable(precondition.workspace_name, precondition.node_aggregate_ids)
            require_unchanged(transaction, precondition)
        origin = Metadata(
            initiating_user_id=caller.author, initiating_timestamp=transaction.initiated_at
        )
        skipped = []
        for index, command in enumerate(commands):
            try:
                if check:
                    check(index, command)
                if self._may_time_out:
                    self._hangs.take_up(command)
                provenance = (
                    Provenance(remote_effects.get(index, ())) if remote_effects else AS_SENT
                )
                skipped += self._handle(transaction, command, origin, guard, provenance)
            except TreeringError as refusal:
                refusal.details["command"] = str(index)
                raise refusal.at(f"Command {index + 1}") if len(commands) > 1 else refusal from None
        return skipped

    def review(self, caller: Caller, commands: Iterable[Command]) -> list[Command]:
        """As the hooks leave them, for commands that are stored now and only run in a replay."""
        self._caller, left = caller, []
        for command in commands:
            if self._may_time_out:
                self._hangs.take_up(command)
            left.append(self._as_hooks_leave(command, AS_SENT)[0])
        return left

    def with_safe_defaults(self, caller: Caller, command: Command) -> Command:
        """As the built-in hooks mark it, for a trial of which users' hooks are not to hear."""
        self._caller = caller
        for method in self._before:
            if method.hook in self._built_in and isinstance(command, method.command_types):
                command = self._call(method, _as_command, command)
        return command

    def conclude(self, transaction: Transaction, caller: Caller, since: int) -> None:
        """After all that stands or falls together, which began at that position."""
        apply_written_dates(transaction, since)
        if not self._at_end or transaction.position == since:
            return
        self._caller = caller
        if self._may_time_out:
            self._hangs.take_up(None)
        events = _Appended(partial(self._events_after, transaction, since))
        self._since = since
        try:
            for method in self._at_end:
                self._call(method, lambda _: None, events)
        finally:
            self._since = None

    def _events_after(self, transaction: Transaction, position: int) -> Iterator[Event]:
        while position < transaction.position:
            self._require_in_service()
            page = transaction.page_after(position)
            position += len(page)
            yield from (decode_event(*each) for each in page)

    def _handle(
        self,
        transaction: Transaction,
        sent: Command,
        origin: Metadata,
        guard: DocumentGuard | None,
        provenance: Provenance,
    ) -> list[Conflict]:
        transaction.require_caller()
        command, provenance = self._as_hooks_leave(sent, provenance)
        depth = provenance.depth
        if guard and command is not sent:
            guard.allow_changes(sent, command)
        if isinstance(command, TranslatePage):
            note_handled(transaction, command, origin, provenance, transaction.position)
            skipped = []
            for each in spelled_out(transaction, command, None if depth else guard):
                own = provenance._replace(effects=())
                skipped += self._handle(transaction, each, origin, guard, own)
            return skipped
        # A follow-up is the hook's own, but the commands that a publish or rebase runs are not.
        held_by = None if depth and isinstance(command, NodeCommand) else guard
        after = [each for each in self._after if isinstance(command, each.command_types)]
        if not after:
            return carry_out(transaction, command, origin, held_by, provenance, self._window)
        appended: list[StoredEvent] = []
        transaction.listener = appended.append
        try:
            skipped = carry_out(transaction, command, origin, held_by, provenance, self._window)
        finally:
            transaction.listener = None
        # By position, so that an event that a rebase took back gives way to its successor.
        kept = {each.position: each for each in appended if each.position <= transaction.position}
        follow_ups = []
        for method in after:
            events = [decode_event(each.type, each.payload) for each in kept.values()]
            # A copy, because the graph holds on to the values of the command itself.
            returned = self._call(method, _as_commands, validated(command), events)
            follow_ups += [(method, each) for each in returned]
        for method, follow_up in follow_ups:
            self._count_follow_up(name := method.hook, depth + 1)
            author = method.follow_up_author or origin.initiating_user_id
            own_origin = replace(origin, initiating_user_id=author)
            added = Provenance(added_by=name, depth=depth + 1)
            try:
                skipped += self._handle(transaction, follow_up, own_origin, guard, added)
            except TreeringError as refusal:
                if "hook" not in refusal.details:
                    refusal.details["hook"] = name
                    refusal.at(f"{type(follow_up).__name__}, a follow-up from the hook {name!r}")
                raise
        return skipped

    def _as_hooks_leave(self, sent: Command, provenance: Provenance) -> tuple[Command, Provenance]:
        command = sent
        for method in self._before:
            if isinstance(command, method.command_types):
                # A copy, since a hook may change it in place, and the request may be decided again.
                given = validated(sent) if command is sent else command
                before = Snapshot.of(given)
                # Even the same object is checked again: its maps may have been changed in place.
                command = self._call(method, _as_command, given)
                if effects := effects_of(method.hook, before, Snapshot.of(command)):
                    provenance = provenance._replace(effects=provenance.effects + effects)
        return command, provenance

    def _count_follow_up(self, hook: str, depth: int) -> None:
        self._follow_ups += 1
        if depth > limits.FOLLOW_UP_DEPTH:
            limit = f"be nested {limits.FOLLOW_UP_DEPTH} deep"
        elif self._follow_ups > limits.REQUEST_FOLLOW_UPS:
            limit = f"number {limits.REQUEST_FOLLOW_UPS:,} in a request"
        else:
            return
        raise LimitExceeded(
            f"Follow-ups may {limit}. Does the hook {hook!r} answer its own?", hook=hook
        )

    def _call(
        self,
        method: HookMethod,
        check: Callable[[Any], T],
        subject: Command | _Appended,
        *rest: Any,
    ) -> T:
        name, hook = method.hook, method.function
        self._node_id = subject_of(subject) if isinstance(subject, Command) else None
        about = type(subject).__name__ if isinstance(subject, Command) else "events"
        try:
            return self._codes[name].call(
                lambda: check(hook(subject, *rest)), method=f"{hook.__name__}({about})"
            )
        except CallFailed as failure:
            if isinstance(refusal := failure.error, TreeringError):
                refusal.details["hook"] = name
                raise refusal.at(f"The hook {name!r}") from None
            raise self._reported(failure) from None

    def _reported(self, failure: CallFailed) -> CommandHookFailed:
        """Counts, logs and notes it too."""
        name, method = failure.call.name.name, failure.call.method.partition("(")[0]
        failure.call.code.count_error()
        if self._errors:
            self._errors.note(
                self._caller.request_id, name, method, failure.reason, failure.trace, self._node_id
            )
        log = _log.bind(hook=name, method=method)
        if failure.error is None:
            log.error("command hook timed out", error=failure.reason, trace=failure.trace)
        else:
            log.error("command hook failed", exc_info=failure.error)
        return CommandHookFailed(
            f"The hook {name!r} failed in {method}: {failure.reason}", hook=name
        )


def _as_command(returned: Command | None) -> Command:
    if returned is None:
        raise TypeError("It returned None. To let a command pass, return it.")
    return validated(returned)


def _as_commands(returned: Iterable[Command] | Command | None) -> list[Command]:
    commands = [returned] if isinstance(returned, Command) else returned or ()
    return [validated(each) for each in islice(commands, limits.REQUEST_FOLLOW_UPS + 1)]
