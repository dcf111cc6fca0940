"""A process's hold on a job. Whatever it writes commits only if the job is still its own.

Every write raises the job's version. So if a failover loses one, the next finds another version,
and the job is taken up again from what is stored.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

import psycopg
from msgspec.structs import replace

from command_service.flows.documents.changes import Change
from command_service.flows.documents.entities import Disagreement
from command_service.flows.documents.stored import StoredDocuments
from command_service.flows.documents.writing import DocumentWriter, Policy
from command_service.flows.jobs.store import JobState, JobStore, StoredJob, batch_id
from command_service.log.transaction import Transaction
from command_service.repository import Repository
from command_service.writing.handling import CommandHandler
from command_service.writing.requests import Request
from treering._server.outages import OUTAGES
from treering._server.postgres.connections import Connection, Database
from treering.errors import Conflict, ServiceUnavailable, TreeringError
from treering.flows import BatchRecord, Difference, ItemError
from treering.model.content_model import ContentModel
from treering.model.queue import with_depth

Records = Collection[ItemError | BatchRecord | Difference]

_CHECK_SECONDS = 0.5


class Interrupted(BaseException):
    """The job was canceled or taken over, the service is stopping, or its database is away.

    No `Exception`, so that nothing takes it for the failure of an item.
    """


class _NotOurs(TreeringError):
    """Refuses a request of a process that has lost its job."""


def is_passing(error: psycopg.Error) -> bool:
    """An outage, as opposed to a limit that the next attempt would pass again."""
    return isinstance(error, OUTAGES) and not (error.sqlstate or "").startswith("54")


class Lease:
    def __init__(
        self,
        repository: Repository,
        database: Database,
        stored: StoredJob,
        stopping: threading.Event,
    ) -> None:
        self.repository = repository
        self.state, self.version = stored
        self._database = database
        self._stopping = stopping
        self._checked_at = time.monotonic()
        self._was_cut_off = False

    @contextmanager
    def held(self) -> Iterator[None]:
        """Around all work on the job."""
        yield

    def documents(self, model: ContentModel, workspace_name: str) -> StoredDocuments:
        return StoredDocuments(self.borrow, model, workspace_name, self.state.confining_roles)

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        with self._noting_outages(), self._database.borrow() as connection:
            yield connection

    @contextmanager
    def _noting_outages(self) -> Iterator[None]:
        """Users' code may catch the error of an outage, but then its results count for nothing."""
        try:
            yield
        except OUTAGES as error:
            self._was_cut_off |= is_passing(error)
            raise

    def check(self) -> None:
        """Cheap enough for every row of a long loop."""
        if self._stopping.is_set() or self._was_cut_off:
            raise Interrupted
        if time.monotonic() - self._checked_at > _CHECK_SECONDS:
            with self.borrow() as connection:
                if not self._is_held(JobStore(connection, self.repository.id)):
                    raise Interrupted
            self._checked_at = time.monotonic()

    def _is_held(self, store: JobStore, lock: bool = False) -> bool:
        return store.is_held(self.state.job.job_id, self.version, self._database.process_id, lock)

    def _under_lock(self, run: Callable[[Transaction, JobStore], object], id_: str = "") -> None:
        """`run` must raise the stored version."""

        def guarded(transaction: Transaction) -> Sequence[Conflict]:
            store = JobStore(transaction.connection, self.repository.id)
            if not self._is_held(store, lock=True):
                raise _NotOurs("The job has changed hands.")
            request_id = id_ or batch_id(self.state.job.job_id, self.version)
            transaction.request_id = with_depth(request_id, self.state.depth)
            run(transaction, store)
            return ()

        self.check()
        (outcome,) = self.repository.writer.submit([Request(guarded, id_)]).result()
        if isinstance(outcome, _NotOurs | ServiceUnavailable):
            # Whether it has committed shows when the job is read anew.
            raise Interrupted
        if isinstance(outcome, TreeringError):
            raise outcome
        if not outcome.repeated:
            self.version += 1

    def write_scratch(self, write: Callable[[JobStore], object]) -> None:
        """Without the repository's lock."""

        def counted(store: JobStore) -> None:
            write(store)
            store.run("count_change", job=self.state.job.job_id)

        self._with_store(counted)

    def _with_store(self, write: Callable[[JobStore], object]) -> None:
        """`write` must raise the stored version."""
        self.check()
        with self.borrow() as connection, connection.transaction():
            store = JobStore(connection, self.repository.id)
            if not self._is_held(store, lock=True):
                raise Interrupted
            write(store)
        self.version += 1

    @property
    def _handler(self) -> CommandHandler:
        return self.repository.handler

    def _position_of(self, transaction: Transaction) -> int:
        return transaction.position

    def writer(self, transaction: Transaction, policy: Policy, author: str = "") -> DocumentWriter:
        author, caller = author or self.state.job.user, self.state.caller
        is_confined = not self.state.caller_sees_everything
        return DocumentWriter(transaction, self._handler, author, policy, caller, is_confined)

    def write(
        self, changes: Sequence[Change], policy: Policy, author: str, request_id: str
    ) -> list[Disagreement]:
        """As a request of their own."""
        found: list[Disagreement] = []

        def run(transaction: Transaction, store: JobStore) -> None:
            writer = self.writer(transaction, policy, author)
            writer.prefetch(changes)
            writer.apply(changes)
            found[:] = writer.disagreements
            store.run("count_change", job=self.state.job.job_id)

        self._under_lock(run, request_id)
        return found

    def advance(self, step: Callable[[Transaction, JobStore], tuple[JobState, Records]]) -> None:
        """What `step` writes and the state that it returns commit as one request."""
        reached = []

        def run(transaction: Transaction, store: JobStore) -> None:
            state, records = step(transaction, store)
            job = replace(state.job, position=self._position_of(transaction))
            reached.append(replace(state, job=job))
            # Last, because a refusal would not undo it.
            store.save(reached[-1], records)

        self._under_lock(run)
        self.state = reached[-1]

    def save(self, state: JobState, records: Records = ()) -> None:
        self.advance(lambda *_: (state, records))
