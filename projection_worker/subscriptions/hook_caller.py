"""Calls into a projection and its hooks, and what each may do to the transaction."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import psycopg
import structlog
from msgspec.structs import replace
from psycopg.pq import TransactionStatus

from projection_worker.publishing.flush_feed import require_valid_tags
from projection_worker.schemas import serving_schema
from projection_worker.subscriptions.copies import PROJECTION, ProjectionCopies, ProjectionCopy
from projection_worker.subscriptions.failures import CATCHING_UP, Halt, failure_of
from projection_worker.subscriptions.notices import Notices
from projection_worker.subscriptions.timeouts import TimedOutCall, Timeouts, note_timeout
from projection_worker.users_sql.connection import LentConnection
from projection_worker.users_sql.guard import Guard, Target
from treering._server.postgres.connections import Connection
from treering._server.runtime.calling import CallFailed, CallTimedOut, UsersCode
from treering.hooks import CatchUpHook
from treering.model.changes import NodeChange
from treering.model.queue import Trigger, depth_of
from treering.model.subscriptions import Failure

GIVEN_UP = "This context has been given up, since a call has outlasted its timeout."

_AFTER_THE_COMMIT = ("on_after_batch_completed", "on_after_catch_up")
_log = structlog.get_logger()


class Bound(NamedTuple):
    """One hook's method."""

    name: str
    method: str
    function: Callable[..., Any]
    hook: CatchUpHook


class HookCaller:
    """Is the `batch` of the contexts that the projection and its hooks are built with."""

    def __init__(
        self, subscription: str, codes: Mapping[str, UsersCode], halting: Collection[str]
    ) -> None:
        """`codes` are by hook, and the projection's is under the empty name."""
        self.failures: list[Failure] = []
        self.tags: set[str] = set()
        self.has_content_subscribers = False
        # Of the request in hand.
        self.request_id = ""
        # Of the event in hand or, around a batch, of the last one committed.
        self.event_id = ""
        # The JSON of the event in hand.
        self.payload = ""
        self.timeouts = Timeouts()
        self.checkpoint: Callable[[], Callable[[], None]] = lambda: lambda: None
        self._subscription = subscription
        self._codes = codes
        self._halting = halting
        self._target: tuple[ProjectionCopies, ProjectionCopy] | None = None
        self._is_revoked = False
        self._has_old_events = True
        self._owed: frozenset[str] = frozenset()
        self._hook: str | None = None
        self._arguments: tuple[Any, ...] = ()
        self._position: int | None = None
        self._guard = Guard(lambda: self.checkpoint())
        self._lent: dict[str, LentConnection] = {}
        self._valid_tags: set[str] = set()
        self._logged: set[tuple[str | None, str]] = set()

    def begin(
        self, copies: ProjectionCopies, copy: ProjectionCopy, owed: frozenset[str] = frozenset()
    ) -> None:
        """`owed` are the hooks to which a rebuild's next events are new."""
        self._target, self.event_id = (copies, copy), copy.last_event_id
        self.timeouts = Timeouts()
        self._has_old_events, self._owed = copy.is_booting, owed
        self._logged.clear()
        self._valid_tags.clear()
        # A deferred constraint fails the commit, where no call is to blame. This attempt finds it.
        is_strict = copy.error is not None and copy.error.method == CATCHING_UP
        self._guard.point_at(Target(copies.connection, copy.schema, is_strict=is_strict))

    def committed(self, copies: ProjectionCopies, copy: ProjectionCopy) -> None:
        self._target, self.event_id = (copies, copy), copy.last_event_id
        self._guard.point_at(Target(copies.connection, copy.schema, partial(copies.enter, copy)))

    def _current(self) -> tuple[ProjectionCopies, ProjectionCopy]:
        if self._is_revoked:
            raise RuntimeError(GIVEN_UP)
        if self._target is None:
            raise RuntimeError(
                "SQL and state are available in the hook's methods, not while it is built."
            )
        return self._target

    # What contexts offer

    @property
    def schema(self) -> str:
        return self._current()[1].schema

    @property
    def lasting_schema(self) -> str:
        """For reads after the commit, during which a rebuilt copy may take this one's place."""
        _, copy = self._current()
        return (
            serving_schema(copy.repository, copy.subscription) if copy.is_serving else copy.schema
        )

    @property
    def is_booting(self) -> bool:
        self._current()
        return self._has_old_events and self._hook not in self._owed

    def connection(self, owner: str = "") -> LentConnection:
        self._current()
        if owner not in self._lent:
            self._lent[owner] = LentConnection(self._guard)
        return self._lent[owner]

    @property
    def own_connection(self) -> Connection:
        """For the built-in projections, whose statements need no guard."""
        return self._current()[0].connection

    def flush(self, tags: Iterable[str]) -> None:
        if not self.is_booting:
            new = set(tags)
            # Most come again with each request.
            require_valid_tags(unseen := new - self._valid_tags)
            self._valid_tags |= unseen
            if self.tags:
                self.tags |= new
            else:
                self.tags = new

    def trigger(self, trigger: Trigger) -> None:
        if not self.is_booting:
            trigger = replace(trigger, depth=depth_of(self.request_id), cause=self._position)
            self._guard.open()
            Notices(self.own_connection, self._current()[1]).trigger(trigger)

    # Calling

    def create_tables(self, copies: ProjectionCopies, schema: str, statements: str) -> None:
        self._guard.point_at(Target(copies.connection, schema))
        self.set_up(LentConnection(self._guard).execute, statements.encode())

    def set_up(self, method: Callable[..., Any], *arguments: Any) -> None:
        """If it raises, the caller rolls back."""
        self._guard.begin_call(is_hook=False)
        try:
            method(*arguments)
            self._guard.keep_call()
            self._guard.before_commit()
        finally:
            self._guard.end_call()

    def projection(self, method: Callable[..., Any], position: int | None, *arguments: Any) -> None:
        self._arguments, self._position = arguments, position
        if self.timeouts.awaited:
            self._has_timed_out_before(None, method.__name__)
        self._guard.begin_call(is_hook=False)
        try:
            self._codes[PROJECTION].run(method, arguments, method.__name__, position)
            self._guard.keep_call(position is not None)
            if position is None and method.__name__ == "before_commit":
                self._guard.before_commit()
        except Exception as error:
            failure = self._failure(error, None, method.__name__, position)
            self._guard.undo_call()
            raise Halt(failure) from None
        finally:
            self._guard.end_call()

    def hooks(self, hooks: Iterable[Bound], position: int | None, *arguments: Any) -> None:
        self._arguments, self._position = arguments, position
        guard, timeouts = self._guard, self.timeouts
        for name, method, function, _ in hooks:
            if name in timeouts.suspended or (
                timeouts.awaited and self._has_timed_out_before(name, method)
            ):
                continue
            guard.begin_call(True)
            self._hook = name
            try:
                self._codes[name].run(function, arguments, method, position)
                guard.keep_call()
            except Exception as error:
                self._take_back(self._failure(error, name, method, position))
            finally:
                self._hook = None
                guard.end_call()
            if name in timeouts.in_a_row:
                timeouts.note_return(name, method)

    def _take_back(self, failure: Failure) -> None:
        self._guard.undo_call()
        # Without a savepoint, a failed read of the graph has ended the transaction.
        is_broken = self.own_connection.info.transaction_status == TransactionStatus.INERROR
        if is_broken or self._halts(failure):
            raise Halt(failure) from None
        self.failures.append(failure)

    def _halts(self, failure: Failure) -> bool:
        hook = failure.hook
        return hook is None or (hook in self._halting and failure.method not in _AFTER_THE_COMMIT)

    def _failure(
        self, error: Exception, hook: str | None, method: str, position: int | None
    ) -> Failure:
        if self.own_connection.closed:
            raise psycopg.OperationalError("The connection to the database was lost.")
        # A broken hook fails on every event; once a batch is enough for the log.
        if (hook, method) not in self._logged:
            self._logged.add((hook, method))
            raised = error.error if isinstance(error, CallFailed) else error
            self._log_failure(hook, method=method, position=position, exc_info=raised)
        self._codes[hook or PROJECTION].count_error()
        failure = failure_of(error, self._subscription, hook, method, position)
        match self._arguments:
            case [NodeChange(node=node)]:
                return replace(failure, node_aggregate_id=node.id)
        return failure

    def _log_failure(self, hook: str | None, **details: Any) -> None:
        event = "hook failed" if hook else "projection failed"
        _log.error(event, subscription=self._subscription, hook=hook, **details)

    # Timeouts

    @property
    def _occasion(self) -> str:
        """Tells the latest call from the others of its method, on any replica, in any history."""
        match self._arguments:
            case [NodeChange(node=node)]:
                return f"{self.event_id} {node.workspace_name} {node.id} {node.point.key}"
        return self.event_id

    def recall_timeouts(self) -> None:
        """A call without an event may never come again, so it fails as the next batch begins."""
        copies, copy = self._current()
        self.timeouts.read(copies.connection, copy)
        for call in self.timeouts.awaited.values():
            if call.failure.position is None:
                self._fail(call)

    def _has_timed_out_before(self, hook: str | None, method: str) -> bool:
        """If so, it fails here."""
        call = self.timeouts.awaited.pop((hook, method, self._occasion), None)
        if call and call.failure.position is not None:
            self._fail(call)
        return call is not None

    def _fail(self, call: TimedOutCall) -> None:
        if self._halts(call.failure):
            raise Halt(call.failure, call.id)
        self.failures.append(call.failure)
        # Suspended, a hook that is registered to halt would miss events after all.
        self.timeouts.count(call, may_suspend=call.failure.hook not in self._halting)

    def revoke(self) -> None:
        """From another thread. The contexts refuse all further use."""
        self._is_revoked = True
        self._guard.revoke(GIVEN_UP)

    def note_timeout(self, connection: Connection, timeout: CallTimedOut) -> None:
        """From another thread, once the call's own is abandoned."""
        assert self._target is not None
        call, hook = timeout.call, timeout.call.name.name or None
        call.code.count_error()
        where: dict[str, Any] = {"method": call.method, "position": call.position}
        self._log_failure(hook, **where, error=timeout.reason, trace=timeout.trace)
        failure = failure_of(timeout, self._subscription, hook, **where)
        note_timeout(connection, self._target[1].id, self._occasion, failure)
