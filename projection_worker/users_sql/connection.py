"""The worker's connection, as a hook or a user's projection gets it."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import psycopg
from psycopg import sql
from psycopg.adapt import AdaptersMap
from psycopg.rows import tuple_row

from projection_worker.users_sql.guard import Guard
from projection_worker.users_sql.steps import (
    USE_A_BLOCK,
    USE_ANOTHER_CONNECTION,
    Kind,
    SqlRefused,
    Step,
)
from projection_worker.users_sql.tokens import stored_name


class LentConnection(psycopg.Connection[Any]):
    """A psycopg connection on the worker's session, with row factory and adapters of its own.

    Its cursors and blocks lead back to it, never to the worker's. It may be kept, and then belongs
    to whichever call is running.
    """

    # As plain attributes, they can be set without changing how the worker prepares.
    prepare_threshold = prepared_max = None

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._lock = threading.Lock()
        self._adapters = AdaptersMap(guard.connection.adapters)
        self._num_transactions = 0
        self.row_factory = tuple_row
        self.cursor_factory = psycopg.Cursor
        self.server_cursor_factory = psycopg.ServerCursor

    def __getattr__(self, name: str) -> Any:
        """The rest of the state is that of the worker's connection."""
        return getattr(self._guard.connection, name)

    def __del__(self, *_: Any) -> None:
        pass

    @property
    def _pipeline(self) -> Any:
        return self._guard.connection._pipeline

    @_pipeline.setter
    def _pipeline(self, pipeline: Any) -> None:
        self._guard.connection._pipeline = pipeline

    @property
    def lock(self) -> threading.Lock:  # type: ignore[override]
        """psycopg takes it before it sends anything."""
        self._guard.lend()
        return self._lock

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        """Every exchange with the server comes through here."""
        if (text := _text_sent_by(gen)) is not None:
            self._guard.admit(text, is_awaited=gen.__name__ == "_execute_gen")
        try:
            result = self._guard.connection.wait(gen, *arguments, **options)
        except psycopg.Error:
            self._guard.statement_failed()
            raise
        self._guard.statement_ran()
        return result

    @contextmanager
    def transaction(
        self, savepoint_name: str | None = None, force_rollback: bool = False
    ) -> Iterator[psycopg.Transaction]:
        name = stored_name(savepoint_name or f"treering_block_{self._num_transactions}")
        self._guard.lend()
        with super().transaction(name, force_rollback) as block:
            self._guard.follow([Step(Kind.SAVEPOINT, name)])
            ending = [Step(Kind.ROLLBACK_TO, name), Step(Kind.RELEASE, name)]
            try:
                yield block
                if not block.force_rollback:
                    del ending[0]
            finally:
                self._guard.follow(ending)

    def commit(self) -> None:
        self.execute("COMMIT", prepare=False)

    def rollback(self) -> None:
        self.execute("ROLLBACK", prepare=False)

    def set_autocommit(self, value: bool) -> None:
        """Either way, statements join the worker's transaction."""

    def _refuse(self, what: str, instead: str = USE_ANOTHER_CONNECTION) -> NoReturn:
        self._guard.refuse(SqlRefused(f"{what} is refused: the connection is lent. {instead}"))

    def close(self) -> NoReturn:
        self._refuse("close()", "Leave it open.")

    def __enter__(self) -> NoReturn:
        self._refuse("`with context.connection:`", USE_A_BLOCK)

    def _change_mode(self, value: Any) -> NoReturn:
        self._refuse("Changing the mode of transactions")

    set_isolation_level = set_read_only = set_deferrable = _change_mode

    def _in_two_phases(self, xid: Any = None) -> NoReturn:
        self._refuse("A two-phase commit")

    tpc_begin = tpc_prepare = tpc_commit = tpc_rollback = _in_two_phases


def _text_sent_by(operation: Any) -> bytes | None:
    """Users may build cursors of any class on a connection. All have in common that they hand it
    a generator to run, whose arguments hold the statement."""
    if not inspect.isgenerator(operation):
        return None
    given = inspect.getgeneratorlocals(operation)
    cursor, query = given.get("self"), given.get("query", given.get("statement"))
    if query is None:
        return None
    if isinstance(cursor, psycopg.ClientCursor) and "params" in given:
        query = cursor.mogrify(query, given["params"])
    elif isinstance(query, sql.Composable):
        query = query.as_bytes(cursor)
    elif not isinstance(query, str | bytes):
        query = sql.as_bytes(query, cursor)
    return query.encode() if isinstance(query, str) else bytes(query)
