"""Requests that have been given a time."""

from __future__ import annotations

from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec

from treering.errors import Conflict, PropertyViolation
from treering.model.commands import Command, UnchangedSince
from treering.model.events import Envelope, ScheduledRequestWasRefused
from treering.model.queue import Trigger, depth_of
from treering.model.record import Record

__all__ = ["Refusal", "ScheduleBacklog", "ScheduleStatus", "ScheduledRequest"]

_MODULE = "scheduler"


class ScheduleStatus(StrEnum):
    WAITING = "waiting"
    DONE = "done"
    REFUSED = "refused"
    CANCELED = "canceled"


class Refusal(Record, frozen=True, kw_only=True):
    """The error that a sender would have got, with its first 100 conflicts or violations."""

    error: str
    message: str
    details: dict[str, str]
    conflicts: tuple[Conflict, ...] = ()
    violations: tuple[PropertyViolation, ...] = ()


class ScheduledRequest(Record, frozen=True, kw_only=True):
    id: str
    at: datetime
    status: ScheduleStatus = ScheduleStatus.WAITING
    commands: tuple[Command, ...] = ()
    preconditions: tuple[UnchangedSince, ...] = ()
    request_id: str
    author: str
    # Empty without tokens.
    token_name: str
    created_at: datetime
    ended_at: datetime | None = None
    # Where its effects are readable, or where the log tells of its refusal.
    position: int | None = None
    refusal: Refusal | None = None
    # Somebody has dealt with the refusal.
    is_dismissed: bool = False

    @property
    def initiated_at(self) -> datetime:
        """The time that its events bear as the author's, however late it runs."""
        return max(self.at, self.created_at)

    @property
    def summary(self) -> str:
        """Such as "PublishWorkspace in launch"."""
        first, more = self.commands[0], len(self.commands) - 1
        text = f"{type(first).__name__} in {first.workspace_name}"
        return f"{text} and {more:,} more" if more else text


class ScheduleBacklog(Record, frozen=True, kw_only=True):
    waiting: int
    # Without those that have been dismissed.
    refused: int
    # How long the oldest waiting request has been due.
    overdue_seconds: float


def as_line(command: Command) -> dict[str, Any]:
    """As `treering send` reads it."""
    return {"command": type(command).__name__, "fields": command}


def refusal_trigger(event: ScheduledRequestWasRefused, envelope: Envelope) -> Trigger:
    """What subscribers get."""
    return Trigger(
        module=_MODULE,
        event="refused",
        data_json=msgspec.json.encode(event).decode(),
        publisher=_MODULE,
        depth=depth_of(envelope.request_id),
    )
