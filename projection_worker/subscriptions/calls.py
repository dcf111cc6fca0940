"""Calls into a projection and its hooks, and what each may do to the transaction."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, cast

import psycopg
import structlog
from msgspec.structs import replace
from psycopg.pq import TransactionStatus

from projection_worker.flushes.feed import require_valid_tags
from projection_worker.queue.outbox import Outbox
from projection_worker.queue.publishing import publish
from projection_worker.subscriptions.copies import Copies, Copy
from projection_worker.subscriptions.hook_connection import HookConnection
from treering.hooks.activity import Activity
from treering.model.queue import Trigger, depth_of
from treering.model.subscriptions import Failure
from treering.model.values import printable
from treering.postgres.connections import Connection

_log = structlog.get_logger()


class Halt(Exception):
    """The batch must be rolled back."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(str(failure))
        self.failure = failure


class Calls:
    """Is the `batch` of the contexts that the projection and its hooks are built with."""

    outbox: Outbox

    def __init__(self, subscription: str, activity: Activity) -> None:
        self.failures: list[Failure] = []
        self.tags: set[str] = set()
        # Of the request in hand.
        self.request_id = ""
        self.checkpoint: Callable[[], Callable[[], None]] = lambda: lambda: None
        self._subscription = subscription
        self._activity = activity
        self._target: tuple[Copies, Copy] | None = None
        self._is_committed = False
        self._in_hook = False
        # Set while the present call has a savepoint or, after the commit, a transaction.
        self._restore: Callable[[], None] | None = None
        self._logged: set[tuple[str | None, str]] = set()

    def begin(self, copies: Copies, copy: Copy) -> None:
        self._target, self._is_committed = (copies, copy), False
        self._logged.clear()

    def committed(self, copies: Copies, copy: Copy) -> None:
        self._target, self._is_committed = (copies, copy), True

    def _current(self) -> tuple[Copies, Copy]:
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
    def is_booting(self) -> bool:
        return self._current()[1].is_booting

    def connection(self) -> Connection:
        copies, copy = self._current()
        if self._in_hook and self._restore is None:
            if self._is_committed:
                copies.connection.execute("BEGIN")
                copies.enter(copy)
                self._restore = lambda: None
            else:
                copies.connection.execute("SAVEPOINT hook")
                self._restore = self.checkpoint()
        if self._in_hook and not self._is_committed:
            return cast(Connection, HookConnection(copies.connection, self.checkpoint))
        return copies.connection

    def flush(self, tags: Iterable[str]) -> None:
        if not self.is_booting:
            new = set(tags) - self.tags
            require_valid_tags(new)
            self.tags |= new

    def trigger(self, trigger: Trigger) -> None:
        if not self.is_booting:
            trigger = replace(trigger, depth=depth_of(self.request_id))
            publish(self.connection(), self._current()[1].repository, trigger)

    # Calling

    def projection(self, method: Callable[..., Any], position: int | None, *arguments: Any) -> None:
        self._activity.enter(None, method.__name__, position)
        try:
            method(*arguments)
            self._require_usable_transaction()
        except BaseException as error:
            raise Halt(self._failure(error, None, method.__name__, position)) from None
        finally:
            self._activity.leave()

    def hook(
        self,
        name: str,
        halts: bool,
        method: Callable[..., Any],
        position: int | None,
        *arguments: Any,
    ) -> None:
        self._activity.enter(name, method.__name__, position)
        self._in_hook = True
        try:
            method(*arguments)
            if self._restore:
                self._require_usable_transaction()
                ending = "COMMIT" if self._is_committed else "RELEASE hook"
                self._current()[0].connection.execute(ending)
        except BaseException as error:
            failure = self._failure(error, name, method.__name__, position)
            connection = self._current()[0].connection
            if self._restore:
                connection.execute(
                    "ROLLBACK" if self._is_committed else "ROLLBACK TO hook; RELEASE hook"
                )
                self._restore()
            # Without a savepoint, a failed read of the graph has ended the transaction.
            is_broken = connection.info.transaction_status == TransactionStatus.INERROR
            if is_broken or (halts and not self._is_committed):
                raise Halt(failure) from None
            self.failures.append(failure)
        finally:
            self._in_hook, self._restore = False, None
            self._activity.leave()

    def _require_usable_transaction(self) -> None:
        if self._current()[0].connection.pgconn.transaction_status == TransactionStatus.INERROR:
            raise RuntimeError(
                "A statement failed and the error was caught. Wrap a statement that may fail in "
                "`with context.connection.transaction():`."
            )

    def _failure(
        self, error: BaseException, hook: str | None, method: str, position: int | None
    ) -> Failure:
        if self._current()[0].connection.closed:
            raise psycopg.OperationalError("The connection to the database was lost.")
        self._activity.errors[hook] += 1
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
