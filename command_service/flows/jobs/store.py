"""The jobs of one repository, as they are stored."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, TypeVar

import msgspec
import psycopg
from msgspec.structs import replace

from command_service.log.event_log import schema_of
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json, copy_rows
from treering.errors import JobNotFound
from treering.flows import BatchRecord, Difference, ItemError, Job, JobStatus, StepStatus
from treering.hooks.command import Caller
from treering.model.record import Record
from treering.model.values import printable

R = TypeVar("R", ItemError, BatchRecord, Difference)

_SQL = Statements(__package__, "jobs.sql")

_JOB_LIFETIME = timedelta(days=30)


class Progress(Record, frozen=True, kw_only=True):
    """Within a stage."""

    # 0 until the stage's items are collected.
    plan: int = 0
    items: int = 0
    after_turn: int = 0


class JobState(Record, frozen=True, kw_only=True):
    """All that is needed to go on with a job."""

    job: Job
    step_numbers: tuple[int, ...]
    options: dict[str, Any]
    # Who started it.
    caller: Caller | None = None
    caller_sees_everything: bool = True
    # Of the subscriber that started it. Its requests pass that on.
    depth: int = 0
    stage: int = 0
    progress: Progress = msgspec.field(default_factory=Progress)
    # The plans of its ingestion steps, which know the file and line of each URI.
    load_plans: tuple[int, ...] = ()
    # By step, the plan that has all of its input. Without one, the step retires nothing.
    whole_loads: dict[int, int] = msgspec.field(default_factory=dict)
    # By the name of each load that retires, in any flow: `disable` or `remove`.
    on_missing: dict[str, str] = msgspec.field(default_factory=dict)
    # The steps that retire what the records of those loads no longer yield.
    pruning_steps: tuple[int, ...] = ()

    @property
    def confining_roles(self) -> frozenset[str] | None:
        """A job reads the documents that its token may. None stands for all."""
        return self.caller.roles if self.caller and not self.caller_sees_everything else None


class StoredJob(NamedTuple):
    state: JobState
    version: int


def batch_id(job_id: str, number: int | str) -> str:
    """The request id by which an undo finds a job's events."""
    return f"{job_id}/batch-{number}"


def now() -> datetime:
    return datetime.now(UTC)


class JobStore:
    def __init__(self, connection: Connection, repository: str) -> None:
        self._connection = connection
        self._schema = schema_of(repository)

    def run(self, statement: str, **parameters: Any) -> psycopg.Cursor[tuple[Any, ...]]:
        return self._connection.execute(_SQL(statement, self._schema), parameters)

    def copy(self, statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
        copy_rows(self._connection, _SQL(statement, self._schema), rows)

    def add(self, state: JobState, file_names: list[str], is_listed: bool) -> None:
        texts = {"state": as_json(state), "file_names": as_json(file_names)}
        self.run("add_job", job=state.job.job_id, flow=state.job.flow, is_listed=is_listed, **texts)

    def get(self, job_id: str, lock: bool = False) -> StoredJob:
        if row := self.run("lock_job" if lock else "job", job=printable(job_id)).fetchone():
            return _stored(row)
        raise JobNotFound(f"There is no job {job_id!r:.80}.")

    def is_held(self, job_id: str, version: int, owner: str, lock: bool = False) -> bool:
        statement = "lock_held_job" if lock else "held_job"
        return bool(self.run(statement, job=job_id, version=version, owner=owner).fetchall())

    def save(
        self, state: JobState, records: Collection[ItemError | BatchRecord | Difference] = ()
    ) -> None:
        """The job must be locked."""
        id_ = state.job.job_id
        self.run("save_job", job=id_, state=as_json(state), ended_at=state.job.time_ended)
        if records:
            self.copy("copy_records", ((id_, type(x).__name__, as_json(x)) for x in records))

    def cancel(self, job_id: str) -> Job:
        with self._connection.transaction():
            state = self.get(job_id, lock=True).state
            if state.job.time_ended:
                return state.job
            steps = tuple(
                x if x.time_ended else replace(x, status=StepStatus.CANCELED, time_ended=now())
                for x in state.job.step_responses
            )
            job = replace(
                state.job, status=JobStatus.CANCELED, time_ended=now(), step_responses=steps
            )
            self.save(replace(state, job=job))
            return job

    def next_job(self) -> tuple[str, str | None, int] | None:
        """The id, owner and version of the job that runs, or else of the oldest that waits."""
        row = self.run("next_job").fetchone()
        return (row[0], row[1], row[2]) if row else None

    def claim(self, job_id: str, version: int, owner: str) -> StoredJob | None:
        """None if another process was faster, with this job or another."""
        try:
            row = self.run("claim_job", job=job_id, version=version, owner=owner).fetchone()
        except psycopg.errors.UniqueViolation:
            return None
        return _stored(row) if row else None

    def jobs(
        self, flow: str, token_name: str | None, before: int, limit: int
    ) -> list[tuple[int, Job]]:
        """With a token's name, only those that it has started."""
        rows = self.run(
            "list_jobs", flow=printable(flow), token=token_name, before=before or 2**62, limit=limit
        )
        return [(number, msgspec.json.decode(body, type=Job)) for number, body in rows]

    def records(self, job_id: str, kind: type[R], after: int, limit: int) -> list[tuple[int, R]]:
        self.get(job_id)
        rows = self.run("list_records", job=job_id, kind=kind.__name__, after=after, limit=limit)
        return [(number, msgspec.json.decode(body, type=kind)) for number, body in rows]

    def drop_scratch_of_ended_jobs(self) -> None:
        for (job_id,) in self.run("ended_jobs_with_scratch").fetchall():
            self.run("drop_scratch", job=job_id)

    def forget_old(self) -> None:
        self.run("forget_old", lifetime=_JOB_LIFETIME)


def _stored(row: tuple[Any, ...]) -> StoredJob:
    return StoredJob(msgspec.json.decode(row[0], type=JobState), row[1])
