"""What the service keeps running for one repository."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from command_service.document_guard import DocumentGuard
from command_service.going_back.archive import Archive
from command_service.log.event_log import SQL, schema_of, set_up
from command_service.log.notes import drop_old_notes
from command_service.log.transaction import Transaction
from command_service.permissions import require_rights_in_base
from command_service.writing.handling import CommandHandler
from command_service.writing.hook_effects import Effects
from command_service.writing.requests import Accepted, Request, refusing
from command_service.writing.writer import Writer
from treering import limits
from treering._server.access.rights import ANYONE, Access, Identity
from treering._server.access.visible_graph import minds_permissions
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.postgres.connections import Connection, Database
from treering._server.postgres.wakeups import Wakeups
from treering.errors import Conflict, InvalidArgumentException, LimitExceeded, TreeringError
from treering.hooks.command import Caller
from treering.model.commands import Command, UnchangedSince
from treering.model.explanations import HandledCommand
from treering.model.identifiers import LIVE, WorkspaceName
from treering.model.values import parse


class Repository:
    def __init__(
        self, configuration: RepositoryConfiguration, database: Database, wakeups: Wakeups
    ) -> None:
        self.id = configuration.id
        self.history_window = configuration.history_window
        with database.borrow() as connection:
            self.set_up(connection)
        self.writer = Writer(configuration, database, wakeups)
        self.hook_errors = self.writer.workbench.hook_errors
        self.hook_names = [each.name for each in configuration.command_hooks]
        self.hook_names += (each.name for each in configuration.remote_command_hooks)

    def set_up(self, connection: Connection) -> None:
        set_up(connection, self.id)
        Archive(connection, self.id, self.history_window).set_up()

    @property
    def handler(self) -> CommandHandler:
        """For one run of a request, since a timeout replaces it."""
        return self.writer.workbench.handler

    def request(
        self,
        caller: Caller,
        commands: Sequence[Command],
        preconditions: Sequence[UnchangedSince] = (),
        identity: Identity = ANYONE,
        remote_effects: Mapping[int, Effects] | None = None,
    ) -> Request:
        """For `writer.submit`. The commands must have been validated."""
        require_well_formed(caller, commands)
        run = partial(
            self.handle, identity.access(self.id), caller, commands, preconditions, remote_effects
        )
        request = Request(run, caller.request_id, caller.dry_run, commands)
        return as_sent_by(identity, request)

    async def submit(self, request: Request, size: int) -> Accepted:
        """Raises its refusal."""
        (outcome,) = await self.writer.submit_if_room([request], size)
        if isinstance(outcome, TreeringError):
            raise outcome
        return outcome

    def handle(
        self,
        access: Access,
        caller: Caller,
        commands: Sequence[Command],
        preconditions: Sequence[UnchangedSince],
        remote_effects: Mapping[int, Effects] | None,
        transaction: Transaction,
        before_each: Callable[[int, Command], None] | None = None,
    ) -> Sequence[Conflict]:
        """Within the writer's work. `before_each` gets a command's index, and may refuse it."""
        is_guarded = minds_permissions(access, transaction.model)
        guard = DocumentGuard(transaction, caller) if is_guarded else None

        def check(index: int, command: Command) -> None:
            require_rights_in_base(access, transaction, command)
            if guard:
                guard.start_anew()
                guard.require_named(command)
            if before_each:
                before_each(index, command)

        since = transaction.position
        skipped = self.handler.handle(
            transaction,
            caller,
            commands,
            preconditions,
            before_each if access.is_admin else check,
            guard,
            remote_effects,
        )
        self.handler.conclude(transaction, caller, since)
        return skipped

    def request_to_import(
        self,
        append: Callable[[Transaction], None],
        workspace_name: str,
        caller: Caller,
        identity: Identity,
    ) -> Request:
        """For events that no command has made, which hooks see only at the end."""

        def run(transaction: Transaction) -> Sequence[Conflict]:
            since = transaction.position
            append(transaction)
            import_ = HandledCommand(
                type="Import", workspace_name=workspace_name, author=caller.author
            )
            transaction.note(import_, since)
            self.handler.conclude(transaction, caller, since)
            return ()

        return as_sent_by(identity, Request(run, caller.request_id))

    def tidy(self, connection: Connection) -> Iterator[None]:
        """In small steps."""
        schema = schema_of(self.id)
        forget = SQL("forget_requests", schema)
        while connection.execute(forget, [limits.REQUEST_ID_LIFETIME]).rowcount:
            yield
        self.hook_errors.drop_old(connection)
        yield from drop_old_notes(connection, schema, self.history_window)
        yield from Archive(connection, self.id, self.history_window).tidy()


def as_sent_by(identity: Identity, request: Request) -> Request:
    """Remembered under an id that is the caller's own. The events carry the id as it was sent."""
    if (own_id := identity.own_id(request.id)) == request.id:
        return request

    def run(transaction: Transaction) -> Sequence[Conflict]:
        transaction.request_id = request.id
        return request.run(transaction)

    return replace(request, run=run, id=own_id)


def refused(identity: Identity, caller: Caller, refusal: TreeringError) -> Request:
    return as_sent_by(identity, Request(refusing(refusal), caller.request_id, caller.dry_run))


def named_workspace(request: Any) -> str:
    return parse(request.workspace_name or LIVE, WorkspaceName)


def require_well_formed(caller: Caller, commands: Sequence[Command]) -> None:
    if not commands:
        raise InvalidArgumentException("A request needs at least one command.")
    require_label("request_id", caller.request_id)
    require_label("author", caller.author)


def require_label(field: str, text: str) -> None:
    if len(text) > limits.LABEL_LENGTH:
        raise LimitExceeded(f"`{field}` may have {limits.LABEL_LENGTH} characters at most.")
    if "\0" in text:
        raise InvalidArgumentException(f"`{field}` holds a NUL character; remove it.")
