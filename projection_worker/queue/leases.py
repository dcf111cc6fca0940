"""One subscriber's items, as they are claimed and settled.

Only the first item of a line can be claimed. A claim sets the others aside, so that no later claim
has to pass over them, and finishing an item makes the next one due. Were these two to overlap, an
item could be set aside just after its turn had come, and wait for ever. So claims share a lock,
and whoever finishes an item holds it alone. Publishers never take it.

A content event that has become an error stays in its line. A line whose first item has failed is
stuck, and only then may a takedown overtake; even so, one item of a line is busy at a time.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import msgspec
from psycopg import Cursor

from projection_worker.outbound.failures import LONGEST_DELAY_SECONDS, Failed
from projection_worker.publishing.queue_items import wake
from projection_worker.queue.old_errors import bring_up_to_date
from projection_worker.queue.takedowns import Waiting, ways_through
from treering import limits
from treering._server.config.queue import SubscriberConfiguration
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json, integer_array, text_array
from treering._server.runtime.backoff import Backoff
from treering.errors import InvalidArgumentException
from treering.model.changes import NodeChange
from treering.model.queue import CONTENT, ItemStatus, Message, SubscriberKind, decode_change
from treering.model.values import printable

_SQL = Statements(__package__, "leases.sql")
_RECEIPT = re.compile(r"([0-9]{1,18})\.([0-9]{1,9})")
_SET_ASIDE_AT_ONCE = 1_000
_decode_messages = msgspec.json.Decoder(list[Message]).decode
_decode_line = msgspec.json.Decoder(list[Waiting]).decode


class Lines:
    def __init__(self, connection: Connection, repository: str, subscriber: str) -> None:
        self._connection = connection
        self._scope: dict[str, Any] = {"repository": repository, "subscriber": subscriber}

    def _run(self, statement: str, **parameters: Any) -> Cursor[tuple[Any, ...]]:
        return self._connection.execute(_SQL(statement), self._scope | parameters)

    @contextmanager
    def settling(self) -> Iterator[None]:
        with self._connection.transaction():
            self._run("lock_for_settling")
            yield

    def advance(self, left: Iterable[tuple[Any, ...]]) -> None:
        """While `settling`, after items with these modules and keys have left their lines."""
        lines = {(module, key) for module, key in left if key is not None}
        if of_content := [line for line in lines if line[0] == CONTENT]:
            self._make_way_for_takedowns(of_content)
        if lines and self._run("advance", lines=as_json(lines)).rowcount:
            self.wake()

    def _make_way_for_takedowns(self, lines: list[tuple[str, str]]) -> None:
        stuck = self._run("stuck_with_takedowns", lines=as_json(lines))
        if ways := [way for (line,) in stuck for way in ways_through(_decode_line(line))]:
            self._run("supersede", numbers=integer_array(x for y in ways for x in y.superseded))
            self._run("let_overtake", numbers=integer_array(way.takedown for way in ways))

    def retry(self, numbers: Collection[int]) -> int:
        """Counts those that are queued again, and so not those that are superseded instead."""
        with self.settling():
            bring_up_to_date(self._connection, self._scope["repository"], numbers)
            outdated = self._run("outdated", numbers=integer_array(numbers))
            gone = self._run("supersede", numbers=integer_array(x for (x,) in outdated)).fetchall()
            queued = self._run("retry", numbers=integer_array(numbers)).fetchall()
            self.advance(gone + queued)
            self.wake()
        return len(queued)

    def drop(self, numbers: Collection[int], statuses: Collection[ItemStatus]) -> int:
        with self.settling():
            rows = self._run("drop", numbers=integer_array(numbers), statuses=text_array(statuses))
            self.advance(dropped := rows.fetchall())
        return len(dropped)

    def stop(self) -> None:
        self._run("stop")

    def resume(self) -> bool:
        """False if it was not stopped."""
        was_stopped = self._run("resume").rowcount > 0
        self.wake()
        return was_stopped

    def wake(self) -> None:
        wake(self._connection, self._scope["repository"], self._scope["subscriber"])


class Leases(Lines):
    def __init__(
        self, connection: Connection, repository: str, subscriber: SubscriberConfiguration
    ) -> None:
        super().__init__(connection, repository, subscriber.name)
        self._subscriber = subscriber
        self._scope["is_webhook"] = subscriber.kind is SubscriberKind.WEBHOOK

    def seconds_until_due(self) -> float:
        row = self._run("seconds_until_due").fetchone()
        return float(row[0]) if row else float("inf")

    def claim(self, limit: int, lease: timedelta) -> list[Message]:
        """May come back empty although something is due; then ask again."""
        with self._connection.transaction():
            self._run("lock_for_claiming")
            claimed = self._run("claim", limit=limit, lease=lease, bytes=limits.PAGE_BYTES)
            messages = _decode_messages(claimed.fetchall()[0][0])
            is_full = len(messages) == limit
            waiting = [] if is_full else self._run("set_aside", limit=_SET_ASIDE_AT_ONCE).fetchall()
        if takedowns := [number for number, is_held_up in waiting if is_held_up]:
            with self.settling():
                self.advance(self._run("set_takedowns_aside", numbers=integer_array(takedowns)))
        elif not (messages or waiting):
            # Another claim has what is due. Wait for it rather than spin; if its process is
            # frozen, waiting is also what makes the heartbeat end its connection.
            with self.settling():
                pass
        return messages

    def superseded_before(self, message: Message) -> Iterator[NodeChange]:
        """The changes at its place that were never delivered, newest first."""
        number = int(message.receipt.partition(".")[0])
        return (decode_change(data) for (data,) in self._run("superseded_before", number=number))

    def acknowledge(self, receipts: Collection[str]) -> int:
        return self._settle("acknowledge", receipts)

    def fail(self, receipts: Collection[str], failed: Failed) -> int:
        if not receipts:
            return 0
        backoff = Backoff(self._subscriber.retry_delay.total_seconds(), LONGEST_DELAY_SECONDS, 0.25)
        delays = {
            str(number): max(failed.retry_after, backoff.after(attempts))
            for number, attempts in self._run("attempts", **_held(receipts))
        }
        return self._settle(
            "fail",
            receipts,
            reason=printable(failed.reason[:1_000]),
            trace=printable(failed.trace[-4_000:]),
            attempts=0 if failed.is_too_deep else self._subscriber.settings.attempts,
            is_too_deep=failed.is_too_deep,
            delays=as_json(delays),
        )

    def _settle(self, statement: str, receipts: Collection[str], **parameters: Any) -> int:
        if not receipts:
            return 0
        with self.settling():
            settled = self._run(statement, **_held(receipts), **parameters).fetchall()
            self.advance(settled)
        return len(settled)

    def release(self, receipts: Collection[str]) -> None:
        """They were not tried, so the attempt does not count."""
        if receipts:
            with self.settling():
                self._run("release", **_held(receipts))
                self.wake()

    def extend(self, receipts: Collection[str], lease: timedelta) -> int:
        with self.settling():
            return self._run("extend", **_held(receipts), lease=lease).rowcount

    def fail_abandoned(self, limit: int) -> None:
        """Of the next items, those whose attempt was never answered, if it was their last or a
        takedown waits for them."""
        rows = self._run("abandoned", limit=limit, attempts=self._subscriber.settings.attempts)
        self.fail([x for (x,) in rows], Failed("It was not acknowledged within its lease."))


def _held(receipts: Collection[str]) -> dict[str, str]:
    pairs = []
    for receipt in receipts:
        if not (found := _RECEIPT.fullmatch(receipt)):
            raise InvalidArgumentException(f"{receipt!r:.80} is not the `receipt` of a message.")
        pairs.append((int(found[1]), int(found[2])))
    return {
        "numbers": integer_array(number for number, _ in pairs),
        "claims": integer_array(claims for _, claims in pairs),
    }
