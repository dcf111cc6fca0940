"""Takes applications' own views along to the copy that serves.

PostgreSQL binds a view to the very object that it reads, and only its owner may redefine it. So the
former view that it reads is pointed at the new table. That takes a lock, for which nothing waits
long: what a reader or a backup holds is tried again later.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from psycopg import errors, sql

from projection_worker import schemas
from projection_worker.subscriptions.grants import make_grants_equal
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements

_SQL = Statements(__package__, "outside_readers.sql")
_REDEFINE = sql.SQL("CREATE OR REPLACE VIEW {} WITH (security_invoker = {}) AS SELECT {} FROM {}")


class _Column(NamedTuple):
    name: str
    type: str
    collation: int


class OutsideReaders:
    def __init__(self, connection: Connection, repository: str, subscription: str) -> None:
        self._connection = connection
        self._views = schemas.serving_schema(repository, subscription)
        self._key = {"repository": repository, "subscription": subscription}

    def left_behind(self) -> list[str]:
        """The names of those that read a copy which no longer serves."""
        return [name for (name,) in self._connection.execute(_SQL("left_behind"), self._key)]

    def take_along(self) -> None:
        """In a transaction that holds the lock on the views."""
        for schema, view, used in self._connection.execute(_SQL("used_views"), self._key):
            with self._if_possible():
                self._take_along(schema, view, used)

    def _take_along(self, schema: str, view: str, used: list[int]) -> None:
        former, serving = sql.Identifier(schema, view), sql.Identifier(self._views, view)
        old, new = self._columns(former), self._columns(serving)
        source = self._source(serving)
        if source is None or any(old[number - 1] not in new for number in used if number):
            return
        is_extended = new[: len(old)] == old
        if self._source(former) != source:
            tables, has_policies = source
            values = sql.SQL(", ").join(_value(x, new) for x in (new if is_extended else old))
            table = sql.Identifier(tables, view)
            self._connection.execute(_REDEFINE.format(former, has_policies, values, table))
        make_grants_equal(self._connection, former.as_string(), serving.as_string())
        if self._columns(former) == new:
            # It gets its name back, unless the new view has readers of its own by now.
            with self._if_possible():
                self._connection.execute(_SQL("drop_view", self._views, view=view))
                self._connection.execute(_SQL("move_view", schema, view=view, new=self._views))

    def need(self, schema: str) -> bool:
        """Whether a retired schema has to stay."""
        return bool(
            self._connection.execute(_SQL("is_used"), self._key | {"name": schema}).rowcount
        )

    def drop_unused_views(self, schema: str) -> None:
        """From a schema that has to stay. They would hold on to their copy."""
        for (view,) in self._connection.execute(_SQL("unused_views"), self._key | {"name": schema}):
            with self._if_possible():
                self._connection.execute(_SQL("drop_view", schema, view=view))

    def _columns(self, view: sql.Identifier) -> list[_Column]:
        return [_Column(*x) for x in self._connection.execute(_SQL("columns"), [view.as_string()])]

    def _source(self, view: sql.Identifier) -> tuple[str, bool] | None:
        return self._connection.execute(_SQL("source"), [view.as_string()]).fetchone()

    @contextmanager
    def _if_possible(self) -> Iterator[None]:
        obstacles = (
            errors.LockNotAvailable,
            errors.DependentObjectsStillExist,
            errors.InvalidTableDefinition,
            errors.InsufficientPrivilege,
            # Another replica has dropped it.
            errors.UndefinedTable,
        )
        with suppress(*obstacles), self._connection.transaction():
            ((usual, _),) = self._connection.execute(_SQL("set_patience"), ["100ms"])
            yield
            self._connection.execute(_SQL("set_patience"), [usual])


def _value(column: _Column, available: list[_Column]) -> sql.Composable:
    """A view cannot lose a column, so one that has gone, and that nobody reads, stays empty."""
    name = sql.Identifier(column.name)
    if column in available:
        return name
    return sql.SQL("NULL::{} AS {}").format(sql.SQL(column.type), name)
