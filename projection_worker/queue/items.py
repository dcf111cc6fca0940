"""A repository's items, as an operator sees and handles them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any

import msgspec
from psycopg import Cursor

from projection_worker.queue.leases import Lines
from treering import limits
from treering.errors import ItemNotFound
from treering.model.queue import Item, ItemStatus
from treering.postgres.connections import Connection
from treering.postgres.statements import Statements, integer_array, text_array

_SQL = Statements(__package__, "items.sql")
_ID = re.compile(r"([0-9]{1,18})-([0-9a-f]{8})")
_decode_item = msgspec.json.Decoder(Item).decode


def number_of(item: Item) -> int:
    return int(item.message.id.partition("-")[0])


class Items:
    def __init__(self, connection: Connection, repository: str) -> None:
        self._connection = connection
        self._repository = repository

    def _run(self, statement: str, **parameters: Any) -> Cursor[tuple[Any, ...]]:
        parameters["repository"] = self._repository
        return self._connection.execute(_SQL(statement), parameters)

    def get(self, id_: str) -> Item:
        parts = _ID.fullmatch(id_)
        if parts and (row := self._run("find", number=int(parts[1]), salt=parts[2]).fetchone()):
            return _decode_item(row[0])
        raise ItemNotFound(f"The queue has no item {id_!r:.80}.")

    def page(
        self, subscriber: str, statuses: Iterable[ItemStatus], after: int, limit: int
    ) -> list[Item]:
        """An empty `subscriber` means all."""
        rows = self._run(
            "list", subscriber=subscriber, statuses=text_array(statuses), after=after, limit=limit
        )
        return [_decode_item(text) for (text,) in rows]

    def counts(self) -> dict[str, dict[str, Any]]:
        """By subscriber, as fields of `SubscriberSummary`."""
        found: dict[str, dict[str, Any]] = defaultdict(dict)
        rows = self._run("counts", statuses=text_array(list(ItemStatus)))
        for subscriber, status, count, oldest in rows:
            fields = found[subscriber]
            fields[status] = count
            if oldest:
                fields["oldest_at"] = min(oldest, fields.get("oldest_at", oldest))
        return found

    def retry(self, items: Sequence[Item]) -> int:
        return self._change("retry", items)

    def drop(self, items: Sequence[Item], statuses: Sequence[ItemStatus]) -> int:
        """Only those that still have one of the statuses."""
        return self._change("drop", items, statuses=text_array(statuses))

    def _change(self, statement: str, items: Sequence[Item], **parameters: Any) -> int:
        count = 0
        for subscriber in {each.message.subscriber for each in items}:
            numbers = (number_of(x) for x in items if x.message.subscriber == subscriber)
            lines = Lines(self._connection, self._repository, subscriber)
            with lines.settling():
                rows = self._run(statement, numbers=integer_array(numbers), **parameters).fetchall()
                lines.advance(rows)
                lines.wake()
            count += len(rows)
        return count

    def drop_old(self, lifetime: timedelta = limits.DONE_ITEM_LIFETIME) -> Iterator[None]:
        while self._run("drop_old", lifetime=lifetime).rowcount:
            yield
        while self._run("drop_old_requests", lifetime=limits.REQUEST_ID_LIFETIME).rowcount:
            yield
