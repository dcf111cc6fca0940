"""What is stored of a failure in a subscription, and how it ends a batch."""

from __future__ import annotations

from datetime import UTC, datetime

import psycopg

from treering._server.runtime.calling import CallFailed, fit_to_show, reason_of, trace_of
from treering.model.subscriptions import Failure

# The `method` of a failure outside all calls.
CATCHING_UP = "catching up"


class Halt(Exception):
    """The batch must be rolled back."""

    def __init__(self, failure: Failure, timeout_id: int | None = None) -> None:
        super().__init__(str(failure))
        self.failure = failure
        # Of the note that the call has timed out, if it has.
        self.timeout_id = timeout_id


def failure_of(
    error: BaseException, subscription: str, hook: str | None, method: str, position: int | None
) -> Failure:
    if isinstance(error, CallFailed):
        message, trace, raised = error.reason, error.trace, error.error
    else:
        message, trace, raised = fit_to_show(reason_of(error)), fit_to_show(trace_of(error)), error
    # This class covers unknown tables and columns, and too many values for a row.
    if isinstance(raised, psycopg.Error) and (raised.sqlstate or "").startswith("42"):
        message += "\nIf `tables` has changed, raise `version`: only a rebuild makes them anew."
    return Failure(
        subscription=subscription,
        hook=hook,
        method=method,
        position=position,
        message=message,
        trace=trace,
        at=datetime.now(UTC),
    )
