"""One scheduled request, when its time has come.

It is marked as done or refused in the transaction that appends its events, and only if it is still
waiting there. So it runs once, however many replicas try and whenever one of them dies.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from command_service.log.transaction import Transaction
from command_service.permissions import PUBLISHING, require_named_workspaces
from command_service.remote_hooks import RemoteHooks
from command_service.repository import Repository
from command_service.scheduling.review import Review, Reviewer
from command_service.scheduling.store import Reviews, ScheduleStore, Stored
from command_service.writing.hook_effects import Effects
from command_service.writing.requests import Request
from treering._server.access.rights import ANYONE, Identity
from treering._server.access.tokens import Tokens
from treering._server.access.visible_graph import minds_permissions
from treering._wire.convert import from_message
from treering._wire.status import to_refusal
from treering.errors import Conflict, ServiceUnavailable, TreeringError, Unauthenticated
from treering.hooks.command import Caller
from treering.model.commands import Command
from treering.model.events import Metadata, ScheduledRequestWasRefused
from treering.model.schedule import Refusal

_MOST_LISTED = 100


class DueRequest:
    def __init__(self, repository: Repository, stored: Stored, tokens: Tokens | None) -> None:
        # Known before the lock is taken.
        self.refusal: TreeringError | None = None
        self._repository = repository
        self._stored = stored
        self._request = stored.request
        self._tokens = tokens
        self._commands = list(stored.request.commands)
        self._effects: dict[int, Effects] = {}
        self._outcome = ""

    async def ask(self, remote_hooks: RemoteHooks) -> None:
        try:
            _, caller = self._sender()
            self._commands, self._effects = await remote_hooks.before_handle(
                self._repository, caller, self._commands
            )
        except TreeringError as refusal:
            self.refusal = refusal

    def _sender(self) -> tuple[Identity, Caller]:
        """With the rights that the token has now."""
        request, name = self._request, self._request.token_name
        identity = self._tokens.named(name) if self._tokens else None if name else ANYONE
        if identity is None:
            raise Unauthenticated(
                f"The token {name!r}, which scheduled this, is no longer known."
                if name
                else "This was scheduled without a token, and the service now needs one."
            )
        access = identity.access(self._repository.id)
        require_named_workspaces(access, request.commands, request.preconditions)
        return identity, Caller(
            author=identity.author(request.author),
            request_id=request.request_id or request.id,
            token_name=name,
            roles=identity.roles,
        )

    def for_the_writer(self) -> Request:
        return Request(self._run, commands=self._commands, counts_as=lambda: self._outcome)

    def _run(self, transaction: Transaction) -> Sequence[Conflict]:
        self._outcome = "repeated"
        request, store = self._request, ScheduleStore(transaction.connection, self._repository.id)
        if not (waiting := store.lock_if_waiting(request.id)):
            return ()
        revision, reviews = waiting
        if revision != self._stored.revision:
            raise ServiceUnavailable("An erasure has changed the request; it is read again.")
        transaction.request_id = request.request_id or request.id
        transaction.initiated_at = request.initiated_at
        try:
            with transaction.attempt():
                self._handle(transaction, store, reviews)
        except TreeringError as refusal:
            self._refuse(transaction, store, refusal)
            self._outcome = "refused"
        else:
            store.end(request.id, transaction.now, transaction.position)
            self._outcome = "accepted"
        return ()

    def _handle(self, transaction: Transaction, store: ScheduleStore, reviews: Reviews) -> None:
        if self.refusal:
            raise self.refusal
        identity, caller = self._sender()
        check = partial(self._require_as_reviewed, transaction, store, identity, caller, reviews)
        self._repository.handle(
            identity.access(self._repository.id),
            caller,
            self._commands,
            self._request.preconditions,
            self._effects,
            transaction,
            before_each=check,
        )

    def _require_as_reviewed(
        self,
        transaction: Transaction,
        store: ScheduleStore,
        identity: Identity,
        caller: Caller,
        reviews: Reviews,
        index: int,
        command: Command,
    ) -> None:
        if not isinstance(command, PUBLISHING):
            return
        forerunners = store.forerunners(self._stored)
        reviewer = Reviewer(
            transaction,
            caller,
            minds_permissions(identity.access(self._repository.id), transaction.model),
            self._repository.handler.with_safe_defaults,
            own_times={self._request.initiated_at, *(time for time, _ in forerunners)},
        )
        others = (review for _, each in forerunners for review in each.values())
        reviewer.require_as_reviewed(command, reviews.get(index, Review()), others)

    def _refuse(self, transaction: Transaction, store: ScheduleStore, error: TreeringError) -> None:
        """The event tells subscribers. It leaves out the message, which may quote content."""
        request, message = self._request, to_refusal(error)
        del message.conflicts[_MOST_LISTED:], message.violations[_MOST_LISTED:]
        event = ScheduledRequestWasRefused(
            scheduled_request_id=request.id,
            at=request.at,
            workspace_name=request.commands[0].workspace_name,
            error=message.error,
        )
        origin = Metadata(initiating_user_id=request.author, initiating_timestamp=transaction.now)
        transaction.append(event, origin, None)
        store.end(request.id, transaction.now, transaction.position, from_message(message, Refusal))
