"""The errors of hooks that nobody has dealt with yet. Each service has such a table."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements
from treering._wire.secrecy import masked
from treering.errors import InvalidArgumentException
from treering.model.subscriptions import Failure, HookErrors, decode_failure
from treering.model.values import alternatives, storable

_SQL = Statements(__package__, "hook_errors.sql")


class StoredErrors:
    def __init__(
        self, connection: Connection, schema: str, repository: str, subscription: str
    ) -> None:
        self._connection = connection
        self._schema = schema
        self._key = {"repository": repository, "subscription": subscription}

    def by_hook(self) -> list[HookErrors]:
        return self._summary("by_hook")

    def counts(self, configured: Iterable[str]) -> dict[str, int]:
        """By hook. One that is no longer configured may have left errors."""
        return dict.fromkeys(configured, 0) | {each.hook: each.count for each in self.by_hook()}

    def clear(self, hook: str, through: int | None, configured: Iterable[str]) -> list[HookErrors]:
        """One statement removes them and tells of them, so none goes untold."""
        if through is not None and through < 1:
            raise InvalidArgumentException("Errors are numbered from 1.")
        if storable(hook) and hook not in (known := sorted(self.counts(configured))):
            raise InvalidArgumentException(
                f"{self._key['subscription']} has no hook {hook!r:.80}.{alternatives(hook, known)}"
            )
        return self._summary("clear", hook=hook or None, through=through)

    def _summary(self, statement: str, **parameters: Any) -> list[HookErrors]:
        rows = self._connection.execute(_SQL(statement, self._schema), self._key | parameters)
        return [
            HookErrors(
                hook=hook,
                count=count,
                newest=without_secrets(decode_failure(newest)),
                newest_number=number,
            )
            for hook, count, newest, number in rows
        ]


def without_secrets(failure: Failure) -> Failure:
    return replace(failure, message=masked(failure.message), trace=masked(failure.trace))
