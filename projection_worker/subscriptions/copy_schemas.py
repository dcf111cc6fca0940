"""The schemas of a subscription's copies, changed only in ways that a running backup survives.

pg_dump lists the tables at its start, locks them, and copies each by name much later. So a table is
never renamed or moved, and not dropped while a backup runs. Readers go through a schema of views
instead, which a switch exchanges by renaming: that takes no table's lock, and views have no rows.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
import structlog

from projection_worker import schemas
from projection_worker.subscriptions.grants import carry_grants
from projection_worker.subscriptions.outside_readers import OutsideReaders
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements

_log = structlog.get_logger()
_SQL = Statements(__package__, "copy_schemas.sql")


class _BackupIsRunning(Exception):
    pass


class CopySchemas:
    def __init__(self, connection: Connection, repository: str, subscription: str) -> None:
        self._connection = connection
        self.outside_readers = OutsideReaders(connection, repository, subscription)
        self._names = (repository, subscription)
        self._views = schemas.serving_schema(*self._names)
        self._key = {"repository": repository, "subscription": subscription, "views": self._views}

    def create(self, copy_id: int) -> None:
        self._connection.execute(_SQL("create", schemas.copy_schema(*self._names, copy_id)))

    def lock_views(self) -> None:
        """Until the transaction ends, no other copy begins to serve."""
        self._connection.execute(_SQL("lock_views"), self._key)

    def show(self, copy_id: int) -> None:
        """Readers get this copy from now on. One that is under way finds the same rows there."""
        self.lock_views()
        if not self._connection.execute(_SQL("has_views"), self._key).rowcount:
            self.complete_views(copy_id)
            return
        former = schemas.former_views_schema(*self._names, copy_id)
        self._connection.execute(_SQL("rename", self._views, new=former))
        self._retire(former)
        self.complete_views(copy_id)
        carry_grants(self._connection, former, self._views)
        self.outside_readers.take_along()
        if names := self.outside_readers.left_behind():
            _log.warning(
                "these still read an old copy, which is kept for them: one that is in use follows "
                "later, and one whose columns have changed must be created again",
                readers=names,
                schema=self._views,
            )

    def complete_views(self, copy_id: int) -> None:
        tables = schemas.copy_schema(*self._names, copy_id)
        self._connection.execute(_SQL("complete_views"), self._key | {"tables": tables})

    def retire(self, copy_id: int) -> None:
        self._retire(schemas.copy_schema(*self._names, copy_id))

    def _retire(self, name: str) -> None:
        self._connection.execute(_SQL("retire"), self._key | {"name": name})

    def drop_retired(self) -> None:
        """What a backup or a reader still needs is left for the next time."""
        retired = self._connection.execute(_SQL("retired"), self._key).fetchall()
        with suppress(_BackupIsRunning, psycopg.errors.LockNotAvailable):
            if retired:
                with self._between_backups():
                    self.lock_views()
                    self.outside_readers.take_along()
            for (name,) in retired:
                with self._between_backups():
                    self._drop(name)

    def _drop(self, name: str) -> None:
        if self.outside_readers.need(name):
            self.outside_readers.drop_unused_views(name)
        elif self._connection.execute(_SQL("take_retired"), [name]).rowcount:
            self._connection.execute(_SQL("drop", name))

    @contextmanager
    def _between_backups(self) -> Iterator[None]:
        with self._connection.transaction():
            self._connection.execute(_SQL("give_way"))
            self._require_no_backup()
            yield
            # One that has just begun has listed these tables, and has yet to lock them.
            self._require_no_backup()

    def _require_no_backup(self) -> None:
        self._connection.execute(_SQL("forget_sessions"))
        if self._connection.execute(_SQL("backups")).rowcount:
            raise _BackupIsRunning
