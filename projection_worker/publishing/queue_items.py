"""Adds items to the queue, in the caller's transaction. It waits for no subscriber."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
import structlog
from psycopg import Connection

from treering import limits
from treering._server.postgres.statements import Statements, as_json
from treering._server.telemetry import tracing
from treering.model.points import Point
from treering.model.queue import Trigger

_SQL = Statements(__package__, "queue_items.sql")
_DEPTH = {
    "deepest": limits.QUEUE_DEPTH,
    "too_deep": f"More than {limits.QUEUE_DEPTH} subscribers in a row led to this item. "
    "Does one trigger itself?",
}
_log = structlog.get_logger()


class ContentItem(msgspec.Struct, frozen=True):
    subscriber: str
    event: str
    key: str
    position: int
    # None for a publication.
    place: tuple[str, Point] | None
    is_takedown: bool
    data: msgspec.Raw
    publisher: str
    depth: int
    traceparent: str | None = msgspec.field(default_factory=tracing.current.get)


def topic(repository: str, subscriber: str) -> str:
    """Is woken when the subscriber may have something to claim."""
    return f"queue {repository} {subscriber}"


def wake(connection: Connection[Any], repository: str, subscriber: str) -> None:
    connection.execute(_SQL("wake_one"), {"repository": repository, "subscriber": subscriber})


def publish(
    connection: Connection[Any], repository: str, trigger: Trigger, request_id: str = ""
) -> None:
    scope: dict[str, Any] = {"repository": repository, "request_id": request_id, "due_at": None}
    scope["traceparent"] = tracing.current.get()
    added = connection.execute(_SQL("trigger"), msgspec.structs.asdict(trigger) | scope | _DEPTH)
    _log.debug("triggered", name=f"{trigger.module}.{trigger.event}", items=added.rowcount)


def add_content_items(
    connection: Connection[Any],
    repository: str,
    items: Sequence[ContentItem],
    due_at: datetime | None = None,
    are_caused: bool = False,
) -> None:
    """`are_caused` says that the requests at their positions have led to them."""
    parameters = {"repository": repository, "items": as_json(items), "due_at": due_at}
    connection.execute(_SQL("add_changes"), parameters | {"are_caused": are_caused} | _DEPTH)
