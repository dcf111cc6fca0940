"""The form in which `treering status` tells of anything that is wrong."""

from __future__ import annotations

from enum import StrEnum

from treering.model.processes import Process
from treering.model.record import Record


class Kind(StrEnum):
    NO_ANSWER = "noAnswer"
    SLOW_CALL = "slowCall"
    ABANDONED_THREADS = "abandonedThreads"
    DEAD_TASK = "deadTask"
    FAILING_TASK = "failingTask"
    WORKER_CUT_OFF = "workerCutOff"
    SUBSCRIPTION_ERROR = "subscriptionError"
    REBUILD = "rebuild"
    REBUILD_ERROR = "rebuildError"
    STALLED = "stalled"
    HOOK_ERRORS = "hookErrors"
    SUSPENDED_HOOK = "suspendedHook"
    STALE_READER = "staleReader"
    FAILED_ITEMS = "failedItems"
    HELD_KEYS = "heldKeys"
    OLD_ITEMS = "oldItems"
    STOPPED_SUBSCRIBER = "stoppedSubscriber"
    FAILING_PURGER = "failingPurger"
    STOPPED_PURGER = "stoppedPurger"
    REFUSED_REQUEST = "refusedRequest"
    OVERDUE_REQUESTS = "overdueRequests"
    CONFIGURATIONS_DIFFER = "configurationsDiffer"


class Finding(Record, frozen=True):
    kind: Kind
    # The name of the service, task, hook, subscription, subscriber, purger or setting.
    subject: str
    message: str
    # What to do. Empty while it is expected to mend itself.
    remedy: str = ""
    needs_attention: bool = False
    # The id of the process, if it concerns one.
    process: str | None = None
    trace: str = ""


def finding(
    kind: Kind,
    subject: str,
    message: str,
    remedy: str = "",
    *,
    once: bool = True,
    process: Process | None = None,
    trace: str = "",
) -> Finding:
    """With a remedy it needs attention, `once` that holds."""
    remedy = remedy if once else ""
    process_id = process.id if process else None
    return Finding(kind, subject, message, remedy, bool(remedy), process_id, trace)
