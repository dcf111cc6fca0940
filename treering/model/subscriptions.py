"""What the worker reports about its subscriptions, and what it publishes to caches."""

from __future__ import annotations

from datetime import datetime
from enum import StrEnum

from treering.model.record import Record


class SubscriptionStatus(StrEnum):
    # Working through events that are older than this copy of the projection.
    BOOTING = "booting"
    ACTIVE = "active"
    # Parked at the last good request, and retried with backoff.
    ERROR = "error"
    # No longer configured.
    DETACHED = "detached"


class Failure(Record, frozen=True, kw_only=True):
    subscription: str
    # None if the projection itself failed.
    hook: str | None = None
    method: str
    position: int | None = None
    message: str
    trace: str = ""
    at: datetime

    def __str__(self) -> str:
        culprit = f"{self.subscription}.{self.hook}" if self.hook else self.subscription
        event = f" on event {self.position}" if self.position else ""
        return f"{culprit} failed in {self.method}{event}: {' '.join(self.message.split())}"


class RunningCall(Record, frozen=True, kw_only=True):
    hook: str | None = None
    method: str
    position: int | None = None
    seconds: float
    trace: str


class Subscription(Record, frozen=True, kw_only=True):
    name: str
    status: SubscriptionStatus
    position: int
    lag: int
    error: Failure | None = None
    hook_error_count: int
    hook_errors: tuple[Failure, ...]
    running: RunningCall | None = None
    rebuild_position: int | None = None
    rebuild_error: Failure | None = None


class Flush(Record, frozen=True, kw_only=True):
    """Drop cache entries with one of these tags, and refuse those read before `position`."""

    sequence: int
    position: int
    tags: tuple[str, ...]
    everything: bool = False
    # The span that caused it, if that was traced.
    traceparent: str | None = None
