"""The schemas of a subscription's copies, changed only in ways that a running backup survives.

pg_dump lists the tables at its start, locks them, and copies each by name much later. So a table is
never renamed or moved, and not dropped while a backup runs. Readers go through a schema of views
instead, which a switch exchanges by renaming: that takes no table's lock, and views have no rows.
"""

from __future__ import annotations

from contextlib import suppress

import psycopg

from projection_worker import schemas
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements

_SQL = Statements(__package__, "copy_schemas.sql")


class _BackupIsRunning(Exception):
    pass


class CopySchemas:
    def __init__(self, connection: Connection, repository: str, subscription: str) -> None:
        self._connection = connection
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
        if self._connection.execute(_SQL("has_views"), self._key).rowcount:
            former = schemas.former_views_schema(*self._names, copy_id)
            self._connection.execute(_SQL("rename", self._views, new=former))
            self._retire(former)
        self.complete_views(copy_id)

    def complete_views(self, copy_id: int) -> None:
        tables = schemas.copy_schema(*self._names, copy_id)
        self._connection.execute(_SQL("complete_views"), self._key | {"tables": tables})

    def retire(self, copy_id: int) -> None:
        self._retire(schemas.copy_schema(*self._names, copy_id))

    def _retire(self, name: str) -> None:
        self._connection.execute(_SQL("retire"), self._key | {"name": name})

    def drop_retired(self) -> None:
        """What a backup or a reader still needs is left for the next time."""
        with suppress(_BackupIsRunning, psycopg.errors.LockNotAvailable):
            while self._drop_one():
                pass

    def _drop_one(self) -> bool:
        with self._connection.transaction():
            for (name,) in self._connection.execute(_SQL("take_retired"), self._key).fetchall():
                self._require_no_backup()
                self._connection.execute(_SQL("drop", name))
                # One that has just begun has listed these tables, and has yet to lock them.
                self._require_no_backup()
                return True
        return False

    def _require_no_backup(self) -> None:
        self._connection.execute(_SQL("forget_sessions"))
        if self._connection.execute(_SQL("backups")).rowcount:
            raise _BackupIsRunning
