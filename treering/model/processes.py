"""The running processes of both services, and how their configurations differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

from treering.model.record import Record
from treering.model.subscriptions import HookErrors, RunningCall, Subscription

# A task that has failed for this long is not expected to recover by itself.
FAILING_SECONDS = 10


class FailureCause(StrEnum):
    # An outage, which the task waits out.
    DATABASE = "database"
    # A worker gets no events from it.
    COMMAND_SERVICE = "commandService"
    OTHER = "other"


class TaskFailure(Record, frozen=True, kw_only=True):
    cause: FailureCause
    message: str
    trace: str
    at: datetime


class Task(Record, frozen=True, kw_only=True):
    """Something that a process does in the background, such as writing or purging."""

    name: str
    is_dead: bool = False
    last_failure: TaskFailure | None = None
    # None once it has recovered.
    failing_since: datetime | None = None

    @property
    def failing_seconds(self) -> float:
        """From the first of its present failures to the latest."""
        if self.failing_since is None or self.last_failure is None:
            return 0
        return (self.last_failure.at - self.failing_since).total_seconds()

    @property
    def keeps_failing(self) -> bool:
        is_outage = self.last_failure and self.last_failure.cause is FailureCause.DATABASE
        return self.failing_seconds >= FAILING_SECONDS and not is_outage


class Process(Record, frozen=True, kw_only=True):
    id: str
    host: str
    pid: int
    address: str
    version: str
    started_at: datetime
    # A digest for each key of the repository's configuration. Empty if it lacks the repository.
    configuration: dict[str, str]
    # Those of the repository, and of the process as a whole.
    tasks: tuple[Task, ...] = ()
    # Calls of users' code that have run for over a second; the longest of each hook or function.
    calls: tuple[RunningCall, ...] = ()
    # Those whose calls have timed out and have still not returned.
    abandoned_threads: int = 0
    is_on_safe_copy: bool = False


class CommandServiceStatus(Record, frozen=True, kw_only=True):
    head: int
    # The command hooks that have been holding up writes for over a second.
    running: tuple[RunningCall, ...]
    processes: tuple[Process, ...]
    # For each command hook that has crashed or timed out.
    uncleared_errors: tuple[HookErrors, ...] = ()


class WorkerStatus(Record, frozen=True, kw_only=True):
    head: int
    subscriptions: tuple[Subscription, ...]
    processes: tuple[Process, ...]
    # By the clock of its database.
    now: datetime


def differences(processes: Sequence[Process]) -> dict[str, list[list[Process]]]:
    """For each key on which they disagree, the groups that agree, the largest first."""
    configured = [each for each in processes if each.configuration]
    found = {}
    for key in sorted({key for each in configured for key in each.configuration}):
        groups = defaultdict(list)
        for each in configured:
            # Another version of Treering may not know the key.
            if key in each.configuration:
                groups[each.configuration[key]].append(each)
        if len(groups) > 1:
            found[key] = sorted(groups.values(), key=len, reverse=True)
    return found
