"""Runs a repository's jobs, one at a time across all replicas, and takes over those of the dead."""

from __future__ import annotations

import time
from collections.abc import Mapping

import structlog

from command_service.command_servicer import PROCESS_SCHEMA
from command_service.flows.definitions.flow import Flow
from command_service.flows.jobs.dry_lease import DryLease
from command_service.flows.jobs.lease import Interrupted, Lease
from command_service.flows.jobs.store import JobStore, StoredJob
from command_service.flows.running.run import run_job
from command_service.log.event_log import schema_of
from command_service.repository import Repository
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.postgres.connections import Connection, Database
from treering._server.postgres.heartbeat import living_processes
from treering._server.postgres.schemas import migrate
from treering._server.runtime.code_thread import CodeThread
from treering._server.runtime.tasks import SupervisedTask
from treering._server.safe_copy import copied_at

_PAUSE_SECONDS = 0.2
_FORGET_SECONDS = 3_600

_log = structlog.get_logger()


class JobRunner:
    def __init__(
        self,
        repository: Repository,
        configuration: RepositoryConfiguration,
        flows: Mapping[str, Flow],
        database: Database,
    ) -> None:
        self.repository = repository
        self.model = configuration.model
        self.flows = flows
        self._configuration = configuration
        self._database = database
        self._forget_at = 0.0
        self._task = SupervisedTask(f"jobs {repository.id}", 0, self._run_next)
        self._code_thread = CodeThread(f"flows {repository.id}")

    def set_up(self, connection: Connection) -> None:
        migrate(connection, schema_of(self.repository.id), "command_service.flows.jobs")

    def start(self) -> None:
        with self._database.borrow() as connection:
            self.set_up(connection)
        if self.flows:
            self._task.start()

    def stop(self) -> None:
        self._task.stop()
        self._code_thread.close()

    def wake(self) -> None:
        self._task.alarm.ring()

    def _run_next(self) -> None:
        if not (stored := self._claim()):
            self._task.alarm.wait()
            return
        lease = self._lease(stored)
        log = _log.bind(job=stored.state.job.job_id, flow=stored.state.job.flow)
        log.info("running a job")
        try:
            with lease.held():
                run_job(lease, self.flows, self.model, self._code_thread)
            log.info("job ended", status=str(lease.state.job.status))
        except Interrupted:
            log.info("job interrupted")
            self._task.stopping.wait(_PAUSE_SECONDS)

    def _lease(self, stored: StoredJob) -> Lease:
        repository, database, stopping = self.repository, self._database, self._task.stopping
        if stored.state.job.dry_run:
            return DryLease(repository, self._configuration, database, stored, stopping)
        return Lease(repository, database, stored, stopping)

    def _claim(self) -> StoredJob | None:
        own_id = self._database.process_id
        with self._database.borrow() as connection:
            store = JobStore(connection, self.repository.id)
            store.drop_scratch_of_ended_jobs()
            if time.monotonic() > self._forget_at:
                store.forget_old()
                self._forget_at = time.monotonic() + _FORGET_SECONDS
            if not (waiting := store.next_job()):
                return None
            job_id, owner, version = waiting
            if (copied := copied_at(connection)) and (
                store.get(job_id).state.job.time_started < copied
            ):
                store.cancel(job_id)
                self.wake()
                return None
            if owner not in (None, own_id) and owner in living_processes(
                connection, PROCESS_SCHEMA
            ):
                return None
            return store.claim(job_id, version, own_id)
