"""Triggers and flushes on their way out of a copy.

A rebuild holds its own until it switches. Only then can subscribers read the rows that they tell
of, and a rebuild that is given up must leave nothing behind, since the next makes them all again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from projection_worker.publishing.flush_feed import FlushFeed
from projection_worker.publishing.queue_items import publish
from projection_worker.subscriptions.copies import ProjectionCopy
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json
from treering.model.queue import Trigger

# A log position with its tags.
Flush = tuple[int, set[str]]

_SQL = Statements(__package__, "notices.sql")
TRIGGER, _FLUSH = "trigger", "flush"


class Notices:
    def __init__(self, connection: Connection, copy: ProjectionCopy) -> None:
        self._connection = connection
        self._copy = copy
        self._feed = FlushFeed(connection, copy.repository)

    def trigger(self, trigger: Trigger) -> None:
        if not self._hold(TRIGGER, [trigger]):
            publish(self._connection, self._copy.repository, trigger)

    def flush(self, flushes: Sequence[Flush], traceparent_at: Callable[[int], str | None]) -> None:
        if not self._hold(_FLUSH, flushes):
            self._feed.publish(flushes, traceparent_at, are_caused=True)

    def _hold(self, kind: str, notices: Sequence[object]) -> bool:
        """False if they are to be published."""
        if self._copy.is_serving:
            return False
        # In a call after the commit, another replica may have switched to the copy, or given it up.
        found = self._connection.execute(_SQL("lock_copy"), [self._copy.id]).fetchone()
        if found and found[0]:
            return False
        for each in notices if found else ():
            self._connection.execute(_SQL("hold"), [self._copy.id, kind, as_json(each)])
        return True

    def release(self) -> None:
        """In the switch's transaction. Flushes last, as all subscriptions share their lock."""
        for triggers in self._held(TRIGGER, Trigger):
            with self._connection.pipeline():
                for each in triggers:
                    publish(self._connection, self._copy.repository, each)
        for flushes in self._held(_FLUSH, Flush):
            self._feed.publish(flushes, are_caused=True)
        self.drop_held()

    def drop_held(self) -> None:
        self._connection.execute(_SQL("drop_held"), [self._copy.id])

    def _held(self, kind: str, type_: Any) -> Iterator[list[Any]]:
        decode, after = msgspec.json.Decoder(type_).decode, 0
        statement = _SQL("next_held")
        while rows := self._connection.execute(statement, [self._copy.id, kind, after]).fetchall():
            yield [decode(body) for _, body in rows]
            after = rows[-1][0]
