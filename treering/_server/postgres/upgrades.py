"""Keeps versions of Treering that differ in schemas, events or cache tags from running together."""

from __future__ import annotations

import time
from datetime import timedelta

from treering._server.postgres.connections import Connection, Database
from treering._server.postgres.schemas import migrate
from treering._server.postgres.statements import Statements
from treering.errors import ConfigurationError

# Raise it with the first such change after a release. 0.1 has format 1.
FORMAT = 2
_SQL = Statements(__package__, "upgrades.sql")


class _OlderProcessesAlive(ConfigurationError):
    pass


def take_over(database: Database, schema: str, silence: timedelta) -> None:
    """Before a service's other migrations. From then on, an older version refuses to start."""
    # One that was killed a moment ago still looks alive.
    deadline = time.monotonic() + silence.total_seconds() + 1
    while True:
        try:
            with database.borrow() as connection, connection.transaction():
                migrate(connection, schema, "treering._server.postgres")
                return _raise_format(connection, schema, silence, database.is_pooled)
        except _OlderProcessesAlive as alive:
            if time.monotonic() > deadline:
                raise ConfigurationError(alive.message) from None
        time.sleep(0.5)


def _raise_format(connection: Connection, schema: str, silence: timedelta, is_pooled: bool) -> None:
    ((stored,),) = connection.execute(_SQL("format", schema))
    if stored > FORMAT:
        raise ConfigurationError(
            f"A newer Treering has upgraded the schema {schema}. Upgrade this process."
        )
    if stored < FORMAT:
        parameters = {"format": FORMAT, "silence": silence, "is_pooled": is_pooled}
        if older := [name for (name,) in connection.execute(_SQL("older", schema), parameters)]:
            raise _OlderProcessesAlive(
                f"An older Treering is still running on this database: {', '.join(older)}. This "
                "version changes what is stored, so stop all older processes first. Nothing was "
                "migrated."
            )
        connection.execute(_SQL("set_format", schema), [FORMAT])
