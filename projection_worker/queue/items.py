"""A repository's items, as an operator sees and handles them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec
from psycopg import Cursor

from projection_worker.queue.leases import Lines
from treering import limits
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, text_array
from treering.errors import ItemNotFound
from treering.model.queue import Item, ItemStatus

_SQL = Statements(__package__, "items.sql")
_ID = re.compile(r"([0-9]{1,18})-([0-9a-f]{8})")
_HELD_KEYS_NAMED = 20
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

    def caused_between(self, first: int, last: int, limit: int) -> list[Item]:
        """By the events at these positions."""
        rows = self._run("caused_between", first=first, last=last, limit=limit)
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
        for subscriber, count, keys in self._run("held_keys", limit=_HELD_KEYS_NAMED):
            found[subscriber] |= {"held_key_count": count, "held_keys": tuple(keys)}
        return found

    def stops(self) -> dict[str, datetime]:
        """By subscriber: when its webhook answered that it is gone."""
        return dict(self._run("stops").fetchall())

    def retry(self, items: Sequence[Item]) -> int:
        return self._change(items, Lines.retry)

    def drop(self, items: Sequence[Item], statuses: Sequence[ItemStatus]) -> int:
        """Only those that still have one of the statuses."""
        return self._change(items, lambda lines, numbers: lines.drop(numbers, statuses))

    def _change(self, items: Sequence[Item], change: Callable[[Lines, list[int]], int]) -> int:
        numbers: dict[str, list[int]] = defaultdict(list)
        for each in items:
            numbers[each.message.subscriber].append(number_of(each))
        return sum(
            change(Lines(self._connection, self._repository, subscriber), own)
            for subscriber, own in numbers.items()
        )

    def drop_old(self, lifetime: timedelta = limits.DONE_ITEM_LIFETIME) -> Iterator[None]:
        while self._run("drop_old", lifetime=lifetime).rowcount:
            yield
        while self._run("drop_old_requests", lifetime=limits.REQUEST_ID_LIFETIME).rowcount:
            yield
