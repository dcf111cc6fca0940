"""Keeping a job's counts and statuses true."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from command_service.flows.documents.entities import Disagreement
from command_service.flows.jobs.store import now
from treering._wire.secrecy import masked
from treering.flows import Difference, ItemError, Job, JobStatus, StepResponse, StepStatus
from treering.model.values import printable

_LISTED = 10
_MESSAGE_LENGTH = 1_000


def item_error(step: int, message: str, uri: str = "", file: str = "", line: int = 0) -> ItemError:
    message, uri = (printable(each[:_MESSAGE_LENGTH]) for each in (masked(message), uri))
    return ItemError(step_number=step, message=message, uri=uri, file=file, line=line)


def difference(step: int, found: Disagreement) -> Difference:
    return Difference(
        step_number=step,
        workspace_name=found.workspace_name,
        uri=found.uri,
        point=dict(found.point),
        property=found.name,
        editors_value=_shortened(found.editors_value),
        source_value=_shortened(found.source_value),
        overwritten=found.overwritten,
    )


def _shortened(value: Any) -> Any:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return value if len(text) <= _MESSAGE_LENGTH else text[:_MESSAGE_LENGTH] + "…"


def response_of(job: Job, step: int) -> StepResponse:
    return next(each for each in job.step_responses if each.step_number == step)


def _with_response(job: Job, step: int, **fields: Any) -> Job:
    steps = (replace(x, **fields) if x.step_number == step else x for x in job.step_responses)
    return replace(job, step_responses=tuple(steps))


def begun(job: Job, step: int, name: str) -> Job:
    if any(each.step_number == step for each in job.step_responses):
        return job
    steps = (*job.step_responses, StepResponse(step_number=step, name=name, time_started=now()))
    return replace(job, status=JobStatus.RUNNING, last_attempted_step=step, step_responses=steps)


def counted(job: Job, step: int, errors: Sequence[ItemError] = (), **more: int) -> Job:
    response = response_of(job, step)
    counts = {name: getattr(response, name) + count for name, count in more.items()}
    listed = (*response.errors, *errors)[:_LISTED]
    total = response.error_count + len(errors)
    return _with_response(job, step, errors=listed, error_count=total, **counts)


def with_differences(job: Job, step: int, found: Sequence[Difference]) -> Job:
    response = response_of(job, step)
    listed, total = (
        (*response.differences, *found)[:_LISTED],
        response.difference_count + len(found),
    )
    return _with_response(job, step, differences=listed, difference_count=total)


def without_values(job: Job) -> Job:
    """For a caller who may not read every document."""
    steps = tuple(replace(each, differences=()) for each in job.step_responses)
    return replace(job, step_responses=steps)


def step_ended(job: Job, step: int) -> Job:
    response = response_of(job, step)
    status = StepStatus.COMPLETED
    if response.error_count:
        is_partial = response.successful_items and response.done_items == response.total_items
        status = StepStatus.COMPLETED_WITH_ERRORS if is_partial else StepStatus.FAILED
    if status is not StepStatus.FAILED:
        job = replace(job, last_completed_step=max(step, job.last_completed_step))
    return _with_response(job, step, status=status, time_ended=now())


def ended(job: Job, was_stopped: bool = False) -> Job:
    statuses = {each.status for each in job.step_responses}
    status = JobStatus.FINISHED_WITH_ERRORS
    if was_stopped:
        status = JobStatus.STOP_ON_ERROR
    elif statuses == {StepStatus.COMPLETED}:
        status = JobStatus.FINISHED
    elif statuses == {StepStatus.FAILED}:
        status = JobStatus.FAILED
    return replace(job, status=status, time_ended=now())
