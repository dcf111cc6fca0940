"""Takes a request into the schedule, under the lock, so that its review sees one state."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from command_service.document_guard import DocumentGuard
from command_service.log.ids import new_id
from command_service.log.transaction import TakeBack, Transaction
from command_service.permissions import PUBLISHING, require_rights_in_base
from command_service.repository import Repository
from command_service.scheduling.review import Review, Reviewer
from command_service.scheduling.store import Reviews, ScheduleStore
from treering import limits
from treering._server.access.rights import Access, Identity
from treering._server.access.visible_graph import minds_permissions
from treering.errors import Conflict, InvalidArgumentException, PermissionDenied, TreeringError
from treering.hooks.command import Caller
from treering.model.commands import Command, PublishWorkspace, UnchangedSince
from treering.model.schedule import ScheduledRequest


@dataclass
class Admission:
    """Its `run` is a request for the writer. Whether the commands fit is decided at their time."""

    repository: Repository
    identity: Identity
    caller: Caller
    commands: Sequence[Command]
    preconditions: Sequence[UnchangedSince]
    at: datetime
    result: ScheduledRequest | None = None
    is_repeated: bool = False

    @property
    def _access(self) -> Access:
        return self.identity.access(self.repository.id)

    def run(self, transaction: Transaction) -> Sequence[Conflict]:
        store = ScheduleStore(transaction.connection, self.repository.id)
        own_id = self.identity.own_id(self.caller.request_id)
        self.result = store.repeated(own_id, self.at)
        self.is_repeated = self.result is not None
        if not self.is_repeated:
            self._require_allowed(transaction)
            self.result = request = self._new_request(transaction.now)
            reviews = self._reviews(transaction, store, request)
            # Takes the savepoint that undoes the row, should the caller leave.
            transaction.write_pending()
            store.add(request, own_id, reviews)
        return ()

    def counts_as(self) -> str:
        return "repeated" if self.is_repeated else "accepted"

    def _require_allowed(self, transaction: Transaction) -> None:
        for command in self.commands:
            require_rights_in_base(self._access, transaction, command)
            if minds_permissions(self._access, transaction.model):
                DocumentGuard(transaction, self.caller).require_named(command)

    def _new_request(self, now: datetime) -> ScheduledRequest:
        if now - self.at > limits.SCHEDULED_IN_THE_PAST:
            raise InvalidArgumentException(
                f"The time {self.at:%Y-%m-%d %H:%M}Z has passed; it is {now:%Y-%m-%d %H:%M}Z. "
                "Check its date and offset, or send the request without a time."
            )
        return ScheduledRequest(
            id=new_id(),
            at=self.at,
            # Nobody is there to rebase it when the base has changed elsewhere.
            commands=tuple(
                replace(each, rebase=True) if isinstance(each, PublishWorkspace) else each
                for each in self.commands
            ),
            preconditions=tuple(self.preconditions),
            request_id=self.caller.request_id,
            author=self.caller.author,
            token_name=self.caller.token_name,
            created_at=now,
        )

    def _reviews(
        self, transaction: Transaction, store: ScheduleStore, request: ScheduledRequest
    ) -> Reviews:
        """Each publish is tried after the commands before it. Raises if one could never work."""
        publishes = [n for n, each in enumerate(request.commands) if isinstance(each, PUBLISHING)]
        if not publishes:
            return {}
        reviewer = Reviewer(
            transaction,
            self.caller,
            minds_permissions(self._access, transaction.model),
            self.repository.handler.with_safe_defaults,
            own_times=[request.initiated_at],
        )
        transaction.initiated_at = request.initiated_at
        reviews, has_gaps = dict.fromkeys(publishes, Review()), False
        with suppress(TakeBack), transaction.attempt():
            for index, command in enumerate(request.commands[: publishes[-1] + 1]):
                require_rights_in_base(self._access, transaction, command)
                try:
                    if index in reviews:
                        reviews[index] = reviewer.review(command)
                    if index < publishes[-1]:
                        with transaction.attempt():
                            reviewer.run(command)
                except PermissionDenied:
                    raise
                except TreeringError:
                    # A hook, or what is scheduled before, may yet make it fit.
                    is_open = has_gaps or index not in reviews
                    if not (is_open or store.has_earlier_work_in(command.workspace_name, request)):
                        raise
                    has_gaps = True
            raise TakeBack
        return reviews
