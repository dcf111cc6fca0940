"""The errors of a subscription's hooks that nobody has dealt with yet."""

from __future__ import annotations

from typing import Any

import msgspec

from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements
from treering.model.subscriptions import Failure, HookErrors

_SQL = Statements(__package__, "hook_errors.sql")
_decode_failure = msgspec.json.Decoder(Failure).decode


class StoredErrors:
    def __init__(self, connection: Connection, repository: str, subscription: str) -> None:
        self._connection = connection
        self._key = {"repository": repository, "subscription": subscription}

    def by_hook(self) -> list[HookErrors]:
        return self._summary("by_hook")

    def clear(self, hook: str | None, through: int | None) -> list[HookErrors]:
        """One statement removes them and tells of them, so none goes untold."""
        return self._summary("clear", hook=hook, through=through)

    def _summary(self, statement: str, **parameters: Any) -> list[HookErrors]:
        rows = self._connection.execute(_SQL(statement), self._key | parameters)
        return [
            HookErrors(hook=hook, count=count, newest=_decode_failure(newest), newest_number=number)
            for hook, count, newest, number in rows
        ]
