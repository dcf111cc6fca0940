"""Sets a service's schemas up again when its database has been replaced under it.

A backup or a standby may be from before a migration, or before a repository, projection or
subscriber was configured. The replica that started last does it, since during a rollout that one
has the newest configuration.
"""

from __future__ import annotations

from collections.abc import Callable

import structlog

from treering._server.postgres.connections import Connection, Database
from treering._server.postgres.heartbeat import BEAT_SECONDS, SILENCE
from treering._server.postgres.statements import Statements
from treering._server.postgres.upgrades import take_over
from treering._server.runtime.tasks import SupervisedTask

_SQL = Statements(__package__, "restores.sql")
# By then, each living replica has beaten on the new server.
_LOOKS = 3

_log = structlog.get_logger()


class RestoreWatch:
    def __init__(self, database: Database, schema: str, set_up: Callable[[], None]) -> None:
        """Start it after the first `set_up`."""
        self._database = database
        self._schema = schema
        self._set_up = set_up
        self._looks = 0
        self._task = SupervisedTask("restores", BEAT_SECONDS, self._look)

    def start(self) -> None:
        with self._database.borrow() as connection:
            self._note(connection, self._instance(connection))
        self._task.start()

    def stop(self) -> None:
        self._task.stop()

    def _look(self) -> None:
        with self._database.borrow() as connection:
            instance = self._instance(connection)
            is_due = instance is not None and instance != self._last_set_up(connection)
            self._looks = self._looks + 1 if is_due else 0
            if self._looks >= _LOOKS and self._is_newest(connection):
                _log.info("the database was restarted or replaced; setting it up again")
                take_over(self._database, self._schema, SILENCE)
                self._set_up()
                self._note(connection, instance)

    def _instance(self, connection: Connection) -> str | None:
        """None while the database is empty, or a restore is filling it."""
        ((instance,),) = connection.execute(_SQL("instance"), [f"{self._schema}.processes_pkey"])
        return instance and str(instance)

    def _last_set_up(self, connection: Connection) -> str | None:
        ((table,),) = connection.execute("SELECT to_regclass(%s)", [f"{self._schema}.format"])
        return table and str(connection.execute(_SQL("set_up_on", self._schema)).fetchall()[0][0])

    def _is_newest(self, connection: Connection) -> bool:
        newest = connection.execute(_SQL("newest", self._schema), [SILENCE]).fetchone()
        return newest == (self._database.process_id,)

    def _note(self, connection: Connection, instance: str | None) -> None:
        connection.execute(_SQL("note", self._schema), [instance])
