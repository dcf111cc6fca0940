"""The hooks that no replica calls, since they keep timing out or cannot be built."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import structlog
from msgspec.structs import replace

from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json
from treering.model.subscriptions import Failure, Suspension, decode_failure

_SQL = Statements(__package__, "suspensions.sql")
_log = structlog.get_logger()


class Suspensions:
    def __init__(self, connection: Connection, repository: str, subscription: str) -> None:
        self._connection = connection
        self._key: dict[str, Any] = {"repository": repository, "subscription": subscription}

    def all(self) -> list[Suspension]:
        return [
            Suspension(hook=hook, after_position=position, cause=decode_failure(cause))
            for hook, position, cause in self._connection.execute(_SQL("all"), self._key)
        ]

    def add(self, cause: Failure, after_position: int | None) -> None:
        """Without a position, from where the serving copy stands."""
        values = {"hook": cause.hook, "position": after_position, "cause": as_json(cause)}
        self._connection.execute(_SQL("add"), self._key | values)
        _log.error("hook suspended", hook=cause.hook, **self._key)

    def end(self, hooks: Iterable[str]) -> None:
        self._connection.execute(_SQL("end"), self._key | {"hooks": list(hooks)})

    def rewind(self, position: int) -> None:
        """The log has lost the later positions, and will give them to other events."""
        self._connection.execute(_SQL("rewind"), self._key | {"position": position})


def still_suspended(suspension: Suspension, position: int) -> Failure:
    """For whoever waits for that position. One stored for each would crowd out other errors."""
    message = "It is suspended, and was not called. See `treering status`."
    return replace(suspension.cause, position=position, message=message, trace="")


def was_suspended(suspension: Suspension, until: int) -> Failure:
    """Is stored when the suspension ends, so that the gap shows until somebody has seen to it."""
    message = f"It was suspended, and has missed events {suspension.after_position + 1} to {until}."
    return replace(suspension.cause, position=None, message=message, trace="", at=datetime.now(UTC))
