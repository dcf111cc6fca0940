"""A job from its first message until it is queued."""

from __future__ import annotations

import uuid
from pathlib import PurePosixPath
from typing import Any

import psycopg
from msgspec.structs import replace

from command_service.flows.checking.effects import require_effective
from command_service.flows.definitions.artifacts import StepType
from command_service.flows.definitions.flow import Flow, pick_flow
from command_service.flows.documents.nodes import STAGING, workspace_named
from command_service.flows.jobs.store import JobState, JobStore, now
from command_service.flows.running.runner import JobRunner
from command_service.flows.running.stages import stages_of, steps_of, with_pruning
from command_service.flows.steps.ingestion import IngestionStep
from command_service.flows.steps.step import parse_permissions
from command_service.permissions import caller_for
from command_service.repository import require_label
from treering._server.access.rights import Access, Identity, Right
from treering._server.postgres.connections import Connection
from treering.errors import (
    ConfigurationError,
    InvalidArgumentException,
    LimitExceeded,
    PermissionDenied,
    ServiceUnavailable,
)
from treering.flows import Job
from treering.model.documents import PERMISSIONS
from treering.model.identifiers import LIVE
from treering.model.queue import depth_of
from treering.model.values import storable

_JOB_IDS = uuid.UUID("5c1d7a0e-3b64-4f0b-9a57-d2e8c41f6b93")
_MOST_FILES = 100_000
_NAME_LENGTH = 500


class Submission:
    def __init__(self, runner: JobRunner, request: dict[str, Any], identity: Identity) -> None:
        """Refuses a wrong request before any file has been sent."""
        flow = pick_flow(runner.flows, request["flow"])
        require_label("author", request["author"])
        require_label("request_id", request["requestId"])
        caller, own_id = (
            caller_for(identity, request["author"]),
            identity.own_id(request["requestId"]),
        )
        self._repository = runner.repository.id
        # Attempts at one job may overlap, so each keeps its files apart until it is queued.
        self._upload_id = str(uuid.uuid4())
        job = Job(
            job_id=str(uuid.uuid5(_JOB_IDS, own_id)) if own_id else self._upload_id,
            flow=flow.name,
            user=caller.author,
            workspace_name=workspace_named(request["workspaceName"] or flow.workspace),
            time_started=now(),
            dry_run=request["dryRun"],
        )
        if job.workspace_name == STAGING:
            raise InvalidArgumentException(f"{STAGING!r} cannot stand for `final`.")
        numbers = tuple(sorted(set(request["stepNumbers"] or flow.steps)))
        options = storable(request["options"])
        access = identity.access(self._repository)
        self._state = JobState(
            job=job,
            step_numbers=numbers,
            options=options,
            caller=replace(caller, dry_run=job.dry_run),
            caller_sees_everything=access.sees_everything,
            depth=depth_of(request["requestId"]),
        )
        try:
            self._steps = steps_of(flow, self._state, runner.model)
        except ConfigurationError as error:
            raise InvalidArgumentException(f"With these options: {error}") from None
        require_effective(options, flow, self._steps)
        self._state = with_pruning(self._state, self._steps, runner.flows)
        self._require_rights(access)
        self._require_permissions_kept(flow, access)
        self._flow_takes_files = any(x.type is StepType.INGESTION for x in flow.steps.values())
        self._names: list[str] = []
        # Of the last file, and of all.
        self._pieces = self._all_pieces = 0

    def _require_rights(self, access: Access) -> None:
        final = self._state.job.workspace_name
        if final != LIVE:
            # It is forked from there if need be.
            access.require(Right.READ, LIVE)
            access.require(Right.WRITE, final)
        for stage in stages_of(self._steps, self._state):
            access.require(Right.WRITE, stage.target)
            if not isinstance(stage.step, IngestionStep):
                require_all_documents(access)
            if stage.step.owns_mastering:
                access.require(Right.WRITE, stage.source)

    def _require_permissions_kept(self, flow: Flow, access: Access) -> None:
        """Later steps hand a record's permissions on, also to documents that exist already."""
        for step in self._steps:
            defined = flow.steps[step.configured.number]
            permissions = parse_permissions(defined.options.get("permissions") or "", defined.place)
            if step.permissions != permissions and not access.sees_node({PERMISSIONS: permissions}):
                raise PermissionDenied(
                    f"No role of the token may read what step {defined.number} writes, "
                    "so it cannot set the option `permissions`."
                )

    def receive(self, store: JobStore, file_name: str, data: bytes) -> None:
        if file_name:
            if len(self._names) == _MOST_FILES or len(file_name) > _NAME_LENGTH:
                limit = f"{_MOST_FILES:,} files, with names of up to {_NAME_LENGTH} characters"
                raise LimitExceeded(f"A job may have {limit}.")
            self._names.append(str(PurePosixPath(storable(file_name))).lstrip("/"))
            self._pieces = 0
        if data and not self._names:
            raise InvalidArgumentException("The first message of a file needs a `file_name`.")
        if data:
            place = {"file": len(self._names) - 1, "piece": self._pieces}
            store.run("add_piece", job=self._upload_id, data=data, **place)
            self._pieces += 1
            self._all_pieces += 1

    def require_files(self) -> None:
        taken = set()
        for step in self._steps:
            if isinstance(step, IngestionStep):
                step.require_files(self._names)
                taken.update(step.choose_files(self._names))
        if self._names and not self._flow_takes_files:
            problem = f"No step of this flow takes files, such as {self._names[0]!r}."
            raise InvalidArgumentException(problem)
        job = replace(self._state.job, ignored_files=len(self._names) - len(taken))
        self._state = replace(self._state, job=job)

    def queue(self, connection: Connection) -> Job:
        """Or, for a repeated request id, return the first job."""
        store, id_ = JobStore(connection, self._repository), self._state.job.job_id
        is_listed = not all(each.options.disable_job_output for each in self._steps)
        try:
            with connection.transaction():
                store.add(self._state, self._names, is_listed)
                adopted = store.run("adopt_upload", job=id_, upload=self._upload_id).rowcount
                if adopted != self._all_pieces:
                    raise ServiceUnavailable(
                        "The database has lost a part of the files, in a failover or a restore. "
                        "Start the job again."
                    )
        except psycopg.errors.UniqueViolation:
            self.abandon(store)
            return store.get(id_).state.job
        return self._state.job

    def abandon(self, store: JobStore) -> None:
        store.run("drop_scratch", job=self._upload_id)


def require_all_documents(access: Access) -> None:
    """Steps read documents whatever their permissions, and can copy or quote them anywhere."""
    if not access.sees_everything:
        raise access.lacks(Right.EVENTS, "that it takes to run a step on stored documents")
