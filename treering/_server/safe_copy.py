"""A copy of production's database, on which nothing of production's reaches out or goes on.

The mark lies in a schema of its own, so it can be set before the backup is loaded beside it.
"""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

import structlog

from treering._server.config.configuration import Configuration, RepositoryConfiguration
from treering._server.postgres.connections import Connection, Database
from treering._server.postgres.statements import Statements
from treering.errors import ConfigurationError
from treering.model.queue import SubscriberKind

_SQL = Statements(__package__, "safe_copy.sql")
_log = structlog.get_logger()


def set_mark(database: Database, is_copy: bool) -> None:
    with database.borrow() as connection, connection.transaction():
        is_in_use = connection.execute(_SQL("in_use"), [database.process_id]).fetchone()
        if is_in_use and is_copy != bool(copied_at(connection)):
            raise ConfigurationError(
                "Treering is running on this database, and nothing was changed. If it is the "
                "right one, stop its services first."
            )
        connection.execute(_SQL("unmark"))
        if is_copy:
            connection.execute(_SQL("mark"))


def copied_at(connection: Connection) -> datetime | None:
    """What is older is production's. None in a database that is no copy."""
    ((is_marked,),) = connection.execute(_SQL("is_marked"))
    return connection.execute(_SQL("marked_at")).fetchall()[0][0] if is_marked else None


def as_allowed_on(database: Database, configuration: Configuration) -> Configuration:
    with database.borrow() as connection:
        if not copied_at(connection):
            return configuration
    repositories = {name: _silenced(each) for name, each in configuration.repositories.items()}
    return replace(configuration, repositories=repositories, is_safe_copy=True)


def _silenced(repository: RepositoryConfiguration) -> RepositoryConfiguration:
    allowed = repository.allowed_in_copies
    silenced = replace(
        repository,
        subscribers={
            name: each
            for name, each in repository.subscribers.items()
            if name in allowed or each.kind is SubscriberKind.PULL
        },
        purgers={name: each for name, each in repository.purgers.items() if name in allowed},
        remote_command_hooks=[x for x in repository.remote_command_hooks if x.name in allowed],
    )
    off = sorted(repository.receivers - silenced.receivers)
    _log.warning("this database is a safe copy", repository=repository.id, switched_off=off)
    return silenced
