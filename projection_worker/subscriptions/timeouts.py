"""What follows from a call that has outlasted its timeout.

The call is lost with its batch, and is noted before that batch's lock is freed. Whichever replica
runs the batch again finds the note, and has the call fail there without making it. So a timeout
takes the same way as an exception, and its error and a suspension commit with the batch.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from projection_worker.subscriptions.copies import ProjectionCopy
from projection_worker.subscriptions.suspensions import Suspensions
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json
from treering.model.subscriptions import Failure, decode_failure

TIMEOUTS_IN_A_ROW = 3

_SQL = Statements(__package__, "timeouts.sql")


class TimedOutCall(NamedTuple):
    id: int
    failure: Failure


def note_timeout(connection: Connection, copy_id: int, occasion: str, failure: Failure) -> None:
    connection.execute(_SQL("add"), [copy_id, occasion, as_json(failure)])


def forget_timeouts(connection: Connection, ids: Collection[int]) -> None:
    if ids:
        connection.execute(_SQL("forget"), [list(ids)])


class Timeouts:
    """One batch's account of them.

    A hook's timeouts are in a row until their own method returns in time. Otherwise a quick
    `on_before_event` would excuse an `on_after_event` that hangs on every event.
    """

    def __init__(self) -> None:
        self.suspended: set[str] = set()
        # By hook, method and occasion: the calls that are yet to fail.
        self.awaited: dict[tuple[str | None, str, str], TimedOutCall] = {}
        self.has_counted_any = False
        self._start = 0
        self.in_a_row: dict[str, list[TimedOutCall]] = {}
        # What is yet to be written.
        self._reported: set[int] = set()
        self._settled: set[int] = set()
        self._causes: list[Failure] = []

    def read(self, connection: Connection, copy: ProjectionCopy) -> None:
        """Under the copy's lock."""
        suspensions = Suspensions(connection, copy.repository, copy.subscription)
        self._start = copy.position
        self.suspended = {each.hook for each in suspensions.all()}
        for id_, occasion, text, is_reported in connection.execute(_SQL("of_copy"), [copy.id]):
            call = TimedOutCall(id_, failure := decode_failure(text))
            key = failure.hook, failure.method, occasion
            if key in self.awaited or failure.hook in self.suspended:
                self._settled.add(id_)
            elif is_reported:
                self.in_a_row.setdefault(failure.hook or "", []).append(call)
            else:
                self.awaited[key] = call

    def count(self, call: TimedOutCall, may_suspend: bool) -> None:
        """It is being stored as an error."""
        hook, self.has_counted_any = call.failure.hook or "", True
        if not may_suspend:
            self._settled.add(call.id)
            return
        self._reported.add(call.id)
        self.in_a_row.setdefault(hook, []).append(call)
        if len(self.in_a_row[hook]) >= TIMEOUTS_IN_A_ROW:
            self.suspended.add(hook)
            self._causes.append(call.failure)
            self._settled.update(each.id for each in self.in_a_row.pop(hook))

    def note_return(self, hook: str, method: str) -> None:
        if calls := self.in_a_row.get(hook):
            self._settled.update(x.id for x in calls if x.failure.method == method)
            self.in_a_row[hook] = [x for x in calls if x.failure.method != method]

    @property
    def has_changes(self) -> bool:
        return bool(self._reported or self._settled)

    def write(self, connection: Connection, copy: ProjectionCopy) -> None:
        # These calls did not come again, as when the log has lost their event.
        for key, call in list(self.awaited.items()):
            if 0 < (call.failure.position or 0) <= copy.position:
                self._settled.add(self.awaited.pop(key).id)
        if self._reported:
            connection.execute(_SQL("report"), [list(self._reported)])
        forget_timeouts(connection, self._settled)
        for cause in self._causes:
            after = copy.position if cause.position else self._start
            suspensions = Suspensions(connection, copy.repository, copy.subscription)
            suspensions.add(cause, after if copy.is_serving else None)
        self._reported, self._settled, self._causes = set(), set(), []
