"""What the worker reports about its subscriptions, and what it publishes to caches."""

from __future__ import annotations

from datetime import datetime
from enum import StrEnum

import msgspec

from treering.model.record import Record

# Stands for the subscription in the errors of command hooks. No projection can have this name.
COMMAND_HOOKS = "command-hooks"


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
    # The node whose change was being handled, if any.
    node_aggregate_id: str | None = None

    def __str__(self) -> str:
        culprit = f"{self.subscription}.{self.hook}" if self.hook else self.subscription
        event = f" on event {self.position}" if self.position else ""
        return f"{culprit} failed in {self.method}{event}: {' '.join(self.message.split())}"


decode_failure = msgspec.json.Decoder(Failure).decode


class HookErrors(Record, frozen=True, kw_only=True):
    """The stored errors of one hook."""

    hook: str
    count: int
    newest: Failure
    # Errors are numbered as they are stored.
    newest_number: int


class Suspension(Record, frozen=True, kw_only=True):
    """A catch-up hook has timed out three times in a row, and waits to be reactivated."""

    hook: str
    # It misses the events after this one.
    after_position: int
    # The last of those timeouts.
    cause: Failure


class CodeKind(StrEnum):
    COMMAND_HOOK = "commandHook"
    REMOTE_HOOK = "remoteHook"
    CATCH_UP_HOOK = "catchUpHook"
    PROJECTION = "projection"
    CALLBACK = "callback"
    WEBHOOK = "webhook"
    PURGER = "purger"
    # An interceptor, a step's module or a matching step's action.
    FLOW_FUNCTION = "flowFunction"
    CUSTOM_HOOK = "customHook"
    # The constructor of any of them, or a projection's `set_up`.
    SET_UP = "setUp"


class RunningCall(Record, frozen=True, kw_only=True):
    kind: CodeKind
    subscription: str = ""
    # The name of the hook, subscriber, purger or function. None for a projection.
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
    # All that there have ever been, also those that were cleared.
    hook_error_count: int
    hook_errors: tuple[Failure, ...]
    running: RunningCall | None = None
    rebuild_position: int | None = None
    rebuild_error: Failure | None = None
    uncleared_errors: tuple[HookErrors, ...] = ()
    # Whether the error has outlasted the first quick retries.
    is_parked: bool = False
    is_rebuild_parked: bool = False
    # Set while it is rebuilt because the log has lost its events after this one.
    fork_position: int | None = None
    # For how long it, or its rebuild, has had work to do without getting on.
    stalled_seconds: float = 0
    suspensions: tuple[Suspension, ...] = ()
    # Applications' own views, functions and policies that still read a copy which no longer serves.
    stale_readers: tuple[str, ...] = ()


class Flush(Record, frozen=True, kw_only=True):
    """Drop cache entries with one of these tags, and refuse those read before `position`."""

    sequence: int
    position: int
    tags: tuple[str, ...]
    everything: bool = False
    # The span that caused it, if that was traced.
    traceparent: str | None = None
