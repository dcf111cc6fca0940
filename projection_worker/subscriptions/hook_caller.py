"""Calls into a projection and its hooks, and what each may do to the transaction."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any

import psycopg
import structlog
from msgspec.structs import replace
from psycopg.pq import TransactionStatus

from projection_worker.publishing.flush_feed import require_valid_tags
from projection_worker.schemas import serving_schema
from projection_worker.subscriptions.copies import ProjectionCopies, ProjectionCopy
from projection_worker.subscriptions.notices import Notices
from projection_worker.users_sql.connection import LentConnection
from projection_worker.users_sql.guard import Guard, Target
from treering._server.postgres.connections import Connection
from treering._server.runtime.calling import CallFailed, UsersCode
from treering.model.queue import Trigger, depth_of
from treering.model.subscriptions import Failure
from treering.model.values import printable

# The `method` of a failure outside all calls.
CATCHING_UP = "catching up"

_log = structlog.get_logger()


class Halt(Exception):
    """The batch must be rolled back."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(str(failure))
        self.failure = failure


class HookCaller:
    """Is the `batch` of the contexts that the projection and its hooks are built with."""

    def __init__(self, subscription: str, codes: Mapping[str, UsersCode]) -> None:
        """`codes` are by hook, and the projection's is under the empty name."""
        self.failures: list[Failure] = []
        self.tags: set[str] = set()
        self.has_content_subscribers = False
        # Of the request in hand.
        self.request_id = ""
        self.checkpoint: Callable[[], Callable[[], None]] = lambda: lambda: None
        self._subscription = subscription
        self._codes = codes
        self._target: tuple[ProjectionCopies, ProjectionCopy] | None = None
        self._is_committed = False
        self._has_old_events = True
        self._owed: frozenset[str] = frozenset()
        self._hook: str | None = None
        self._guard = Guard(lambda: self.checkpoint())
        self._lent: dict[str, LentConnection] = {}
        self._logged: set[tuple[str | None, str]] = set()

    def begin(
        self, copies: ProjectionCopies, copy: ProjectionCopy, owed: frozenset[str] = frozenset()
    ) -> None:
        """`owed` are the hooks to which a rebuild's next events are new."""
        self._target, self._is_committed = (copies, copy), False
        self._has_old_events, self._owed = copy.is_booting, owed
        self._logged.clear()
        # A deferred constraint fails the commit, where no call is to blame. This attempt finds it.
        is_strict = copy.error is not None and copy.error.method == CATCHING_UP
        self._guard.point_at(Target(copies.connection, copy.schema, is_strict=is_strict))

    def committed(self, copies: ProjectionCopies, copy: ProjectionCopy) -> None:
        self._target, self._is_committed = (copies, copy), True
        self._guard.point_at(Target(copies.connection, copy.schema, partial(copies.enter, copy)))

    def _current(self) -> tuple[ProjectionCopies, ProjectionCopy]:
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
            new = set(tags) - self.tags
            require_valid_tags(new)
            self.tags |= new

    def trigger(self, trigger: Trigger) -> None:
        if not self.is_booting:
            trigger = replace(trigger, depth=depth_of(self.request_id))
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
        self._guard.begin_call(is_hook=False)
        try:
            self._codes[""].call(method, *arguments, position=position)
            self._guard.keep_call(may_wait=position is not None)
            if method.__name__ == "before_commit":
                self._guard.before_commit()
        except BaseException as error:
            failure = self._failure(error, None, method.__name__, position)
            self._guard.undo_call()
            raise Halt(failure) from None
        finally:
            self._guard.end_call()

    def hook(
        self,
        name: str,
        halts: bool,
        method: Callable[..., Any],
        position: int | None,
        *arguments: Any,
    ) -> None:
        self._guard.begin_call(is_hook=True)
        self._hook = name
        try:
            self._codes[name].call(method, *arguments, position=position)
            self._guard.keep_call()
        except BaseException as error:
            failure = self._failure(error, name, method.__name__, position)
            self._guard.undo_call()
            # Without a savepoint, a failed read of the graph has ended the transaction.
            is_broken = self.own_connection.info.transaction_status == TransactionStatus.INERROR
            if is_broken or (halts and not self._is_committed):
                raise Halt(failure) from None
            self.failures.append(failure)
        finally:
            self._hook = None
            self._guard.end_call()

    def _failure(
        self, error: BaseException, hook: str | None, method: str, position: int | None
    ) -> Failure:
        if self._current()[0].connection.closed:
            raise psycopg.OperationalError("The connection to the database was lost.")
        self._codes[hook or ""].count_error()
        if isinstance(error, CallFailed) and error.error:
            error = error.error
        failure = describe(error, self._subscription, hook, method, position)
        # A broken hook fails on every event; once a batch is enough for the log.
        if (hook, method) not in self._logged:
            self._logged.add((hook, method))
            where = {"subscription": self._subscription, "hook": hook, "position": position}
            _log.error(
                "hook failed" if hook else "projection failed",
                method=method,
                **where,
                exc_info=error,
            )
        return failure


def describe(
    error: BaseException, subscription: str, hook: str | None, method: str, position: int | None
) -> Failure:
    message = f"{type(error).__name__}: {error}"[:1_000]
    # This class covers unknown tables and columns, and too many values for a row.
    if isinstance(error, psycopg.Error) and (error.sqlstate or "").startswith("42"):
        message += "\nIf `tables` has changed, raise `version`: only a rebuild makes them anew."
    return Failure(
        subscription=subscription,
        hook=hook,
        method=method,
        position=position,
        message=printable(message),
        trace=printable("".join(traceback.format_exception(error, limit=-5))[-4_000:]),
        at=datetime.now(UTC),
    )
