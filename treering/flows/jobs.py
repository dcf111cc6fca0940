"""What is known of flows and their runs."""

from __future__ import annotations

from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec

from treering.model.record import Record


class JobStatus(StrEnum):
    STARTED = "started"
    RUNNING = "running"
    FINISHED = "finished"
    FINISHED_WITH_ERRORS = "finishedWithErrors"
    FAILED = "failed"
    STOP_ON_ERROR = "stopOnError"
    CANCELED = "canceled"


class StepStatus(StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"
    COMPLETED_WITH_ERRORS = "completedWithErrors"
    FAILED = "failed"
    CANCELED = "canceled"


class BatchStatus(StrEnum):
    FINISHED = "finished"
    FINISHED_WITH_ERRORS = "finishedWithErrors"
    FAILED = "failed"


class ItemError(Record, frozen=True, kw_only=True):
    """Without a file and a URI, it concerns the whole step."""

    step_number: int
    message: str
    uri: str = ""
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.line else self.file or self.uri
        return f"{place or f'Step {self.step_number}'}: {self.message}"


class Difference(Record, frozen=True, kw_only=True):
    """A value of an entity in which editors and source differ."""

    step_number: int
    workspace_name: str
    uri: str
    point: dict[str, str]
    # Or reference, whose value is a list of node ids.
    property: str
    # Of a value beyond 1,000 characters, there is only the beginning.
    editors_value: Any = None
    source_value: Any = None
    # The job has replaced the editors' value. Otherwise it has kept it.
    overwritten: bool = False

    def __str__(self) -> str:
        editors, source = (
            "nothing" if each is None else msgspec.json.encode(each).decode()
            for each in (self.editors_value, self.source_value)
        )
        place = ", ".join([self.uri, *self.point.values(), self.property])
        if self.overwritten:
            return f"{place}: The source's {source} replaces the editors' {editors}."
        return f"{place}: Editors have {editors}, which stays. The source has {source}."


class StepResponse(Record, frozen=True, kw_only=True):
    step_number: int
    name: str
    status: StepStatus = StepStatus.RUNNING
    time_started: datetime
    time_ended: datetime | None = None
    total_items: int = 0
    successful_items: int = 0
    failed_items: int = 0
    # Removed by an interceptor or hook before the step's module, or deleted meanwhile.
    skipped_items: int = 0
    successful_batches: int = 0
    failed_batches: int = 0
    # Only those that differed from what was stored.
    written_documents: int = 0
    # Disabled or removed because the file no longer has them.
    retired_documents: int = 0
    error_count: int = 0
    # The first ten.
    errors: tuple[ItemError, ...] = ()
    difference_count: int = 0
    # The first ten, for a token with the right `events`.
    differences: tuple[Difference, ...] = ()

    @property
    def done_items(self) -> int:
        return self.successful_items + self.failed_items + self.skipped_items


class Tally(Record, frozen=True, kw_only=True):
    count: int = 0
    # The URIs of up to ten.
    sample: tuple[str, ...] = ()


class Preview(Record, frozen=True, kw_only=True):
    """What a dry run's steps would do to entities, taken together."""

    created: Tally
    changed: Tally
    # Disabled as missing, or removed.
    retired: Tally


class Job(Record, frozen=True, kw_only=True):
    job_id: str
    flow: str
    user: str
    # The workspace that stands for the database `final`.
    workspace_name: str
    status: JobStatus = JobStatus.STARTED
    time_started: datetime
    time_ended: datetime | None = None
    last_attempted_step: int = 0
    last_completed_step: int = 0
    step_responses: tuple[StepResponse, ...] = ()
    # Wait for this log position to read what the job has written.
    position: int = 0
    # How many of the files that were sent belong to no step.
    ignored_files: int = 0
    dry_run: bool = False
    # Once a dry run has come to its end.
    preview: Preview | None = None


class BatchRecord(Record, frozen=True, kw_only=True):
    step_number: int
    batch_number: int
    status: BatchStatus
    uris: tuple[str, ...]
    time_started: datetime
    time_ended: datetime
    error: str = ""


class StepDescription(Record, frozen=True, kw_only=True):
    step_number: int
    name: str
    type: str


class FlowDescription(Record, frozen=True, kw_only=True):
    name: str
    description: str
    steps: tuple[StepDescription, ...]
