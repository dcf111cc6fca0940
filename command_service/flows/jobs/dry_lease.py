"""The hold on a dry run. The job's own record commits as ever, and all else is rehearsed."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from command_service.flows.documents.stored import StoredDocuments
from command_service.flows.jobs.lease import Lease, Records
from command_service.flows.jobs.preview import preview_of
from command_service.flows.jobs.rehearsal import SCHEMA, Rehearsal
from command_service.flows.jobs.store import JobState, JobStore, Progress, StoredJob
from command_service.log.transaction import Transaction
from command_service.repository import Repository
from command_service.writing.handling import CommandHandler
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.postgres.connections import Connection, Database
from treering.errors import TreeringError
from treering.model.content_model import ContentModel


class DryLease(Lease):
    def __init__(
        self,
        repository: Repository,
        configuration: RepositoryConfiguration,
        database: Database,
        stored: StoredJob,
        stopping: threading.Event,
    ) -> None:
        super().__init__(repository, database, stored, stopping)
        self._rehearsal = Rehearsal(configuration, database, self.check)

    @contextmanager
    def held(self) -> Iterator[None]:
        """What another attempt has rehearsed is gone, so the job begins anew."""
        job = replace(
            self.state.job, step_responses=(), last_attempted_step=0, last_completed_step=0
        )
        start = replace(
            self.state, job=job, stage=0, progress=Progress(), load_plans=(), whole_loads={}
        )

        def begin_anew(store: JobStore) -> None:
            store.run("drop_results", job=job.job_id)
            store.save(start)

        self._with_store(begin_anew)
        self.state = start
        try:
            yield
        finally:
            self._rehearsal.close()

    @property
    def _handler(self) -> CommandHandler:
        return self._rehearsal.handler

    def documents(self, model: ContentModel, workspace_name: str) -> StoredDocuments:
        @contextmanager
        def borrow() -> Iterator[Connection]:
            with self._noting_outages():
                yield self._rehearsal.connection()

        return StoredDocuments(borrow, model, workspace_name, self.state.confining_roles, SCHEMA)

    def _under_lock(self, run: Callable[[Transaction, JobStore], object], id_: str = "") -> None:
        self._with_store(lambda store: self._rehearsal.request(lambda each: run(each, store)))

    def _position_of(self, transaction: Transaction) -> int:
        return 0

    def save(self, state: JobState, records: Records = ()) -> None:
        """Also when the rehearsal has failed."""
        if state.job.time_ended:
            with suppress(TreeringError), self._noting_outages():
                preview = self._rehearsal.request(lambda x: preview_of(x.graph, self.check))
                state = replace(state, job=replace(state.job, preview=preview))
        self._with_store(lambda store: store.save(state, records))
        self.state = state
