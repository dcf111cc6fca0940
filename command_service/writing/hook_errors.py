"""Crashes and timeouts of a repository's command hooks, stored for every replica to show."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from datetime import UTC, datetime

import structlog

from command_service.log.event_log import schema_of
from treering._server.postgres.connections import Connection, Database
from treering._server.postgres.hook_errors import StoredErrors, without_secrets
from treering._server.postgres.statements import Statements, as_json
from treering.model.subscriptions import COMMAND_HOOKS, Failure, decode_failure

_SQL = Statements(__package__, "hook_errors.sql")
_MOST_KEPT = 10_000
_log = structlog.get_logger()


class CommandHookErrors:
    """They get a transaction of their own, since their request's may be rolled back."""

    def __init__(self, database: Database, repository: str) -> None:
        self._database = database
        self._repository = repository
        self._schema = schema_of(repository)
        self._unstored: deque[tuple[str, Failure]] = deque(maxlen=_MOST_KEPT)

    def note(
        self,
        request_id: str,
        hook: str,
        method: str,
        message: str,
        trace: str = "",
        node_id: str | None = None,
    ) -> None:
        """From any thread. The texts must be fit to show."""
        failure = Failure(
            subscription=COMMAND_HOOKS,
            hook=hook,
            method=method,
            node_aggregate_id=node_id,
            message=message,
            trace=trace,
            at=datetime.now(UTC),
        )
        self._unstored.append((request_id, failure))

    def store_noted(self) -> None:
        """From any thread. It never raises, since requests may have committed just before."""
        if not self._unstored:
            return
        noted = []
        with suppress(IndexError):
            while True:
                noted.append(self._unstored.popleft())
        try:
            with self._database.borrow() as connection:
                values = [self._repository, COMMAND_HOOKS, as_json(noted)]
                connection.execute(_SQL("store", self._schema), values)
        except Exception as error:
            _log.warning("hook errors were not stored", count=len(noted), error=str(error))

    def stored(self, connection: Connection) -> StoredErrors:
        return StoredErrors(connection, self._schema, self._repository, COMMAND_HOOKS)

    def of_request(
        self, connection: Connection, request_id: str, limit: int
    ) -> tuple[Failure, ...]:
        rows = connection.execute(_SQL("of_request", self._schema), [request_id, limit])
        return tuple(without_secrets(decode_failure(text)) for (text,) in rows)

    def drop_old(self, connection: Connection) -> None:
        connection.execute(_SQL("drop_old", self._schema), [_MOST_KEPT])
