"""A job from its first message until it is queued."""

from __future__ import annotations

import uuid
from pathlib import PurePosixPath
from typing import Any

from msgspec.structs import replace

from command_service.flows.documents.nodes import STAGING, workspace_named
from command_service.flows.jobs.run import pick_flow
from command_service.flows.jobs.runner import JobRunner
from command_service.flows.jobs.stages import steps_of
from command_service.flows.jobs.store import JobState, JobStore, now
from command_service.flows.steps.catalog import require_no_misspelling
from command_service.flows.steps.ingestion import IngestionStep
from command_service.repository import require_label
from treering.errors import ConfigurationError, InvalidArgumentException, LimitExceeded
from treering.flows import Job
from treering.model.identifiers import DEFAULT_AUTHOR
from treering.model.values import storable

_MOST_FILES = 100_000
_NAME_LENGTH = 500


class Submission:
    def __init__(self, runner: JobRunner, request: dict[str, Any]) -> None:
        """Refuses a wrong request before any file has been sent."""
        flow = pick_flow(runner.flows, request["flow"])
        require_label("author", request["author"])
        job = Job(
            job_id=str(uuid.uuid4()),
            flow=flow.name,
            user=request["author"] or DEFAULT_AUTHOR,
            workspace_name=workspace_named(request["workspaceName"] or flow.workspace),
            time_started=now(),
        )
        if job.workspace_name == STAGING:
            raise InvalidArgumentException(f"{STAGING!r} cannot stand for `final`.")
        numbers = tuple(sorted(set(request["stepNumbers"] or flow.steps)))
        self._state = JobState(job=job, step_numbers=numbers, options=storable(request["options"]))
        try:
            self._steps = steps_of(flow, self._state, runner.model)
            for step in (each.configured for each in self._steps):
                own = flow.steps[step.number].options
                require_no_misspelling(step.options, step.type, step.place, also_known=own)
        except ConfigurationError as error:
            raise InvalidArgumentException(f"With these options: {error}") from None
        self._names: list[str] = []
        self._pieces = 0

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
            store.run("add_piece", job=self._state.job.job_id, data=data, **place)
            self._pieces += 1

    def require_files(self) -> None:
        taken = set()
        for step in self._steps:
            if isinstance(step, IngestionStep):
                step.require_files(self._names)
                taken.update(step.choose_files(self._names))
        if self._names and not taken:
            raise InvalidArgumentException("None of these steps takes files.")
        job = replace(self._state.job, ignored_files=len(self._names) - len(taken))
        self._state = replace(self._state, job=job)

    def queue(self, store: JobStore) -> Job:
        is_listed = not all(each.options.disable_job_output for each in self._steps)
        store.add(self._state, self._names, is_listed)
        return self._state.job

    def abandon(self, store: JobStore) -> None:
        store.run("drop_scratch", job=self._state.job.job_id)
