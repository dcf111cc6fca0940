"""Who gets which events."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace
from psycopg import Connection

from projection_worker.publishing.queue_items import wake
from treering._server.config.queue import SubscriberConfiguration
from treering._server.postgres.statements import Statements, as_json
from treering.errors import SubscriptionIsConfigured
from treering.hooks import Watch
from treering.model.identifiers import LIVE
from treering.model.queue import CONTENT, ContentEventName

_SQL = Statements(__package__, "subscriptions.sql")
_ALL_WORKSPACES = "*"
_decode_watch = msgspec.json.Decoder(Watch).decode

# The subscriber, the module and the event.
Names = tuple[str, str, str]


class QueueSubscription(msgspec.Struct, frozen=True):
    subscriber: str
    module: str
    event: str
    is_configured: bool
    watch: Watch
    after_position: int
    existing_cursor: list[str] | None
    created_at: datetime

    @property
    def names(self) -> Names:
        return self.subscriber, self.module, self.event

    @property
    def is_to_publications(self) -> bool:
        return (self.module, self.event) == (CONTENT, ContentEventName.AFTER_WORKSPACE_PUBLISH)


class QueueSubscriptions:
    def __init__(self, connection: Connection[Any], repository: str) -> None:
        self._connection = connection
        self._repository = repository

    def _run(self, statement: str, names: Names = ("", "", ""), **parameters: Any) -> list[Any]:
        named = dict(zip(("subscriber", "module", "event"), names, strict=True))
        cursor = self._connection.execute(
            _SQL(statement), named | parameters | {"repository": self._repository}
        )
        return cursor.fetchall() if cursor.description else []

    def _read(self, statement: str, names: Names = ("", "", "")) -> list[QueueSubscription]:
        rows = self._run(statement, names)
        return [replace(QueueSubscription(*row), watch=_decode_watch(row[4])) for row in rows]

    def all(self) -> list[QueueSubscription]:
        return self._read("all")

    def has(self, subscriber: str) -> bool:
        return bool(self._run("any_of_subscriber", (subscriber, "", "")))

    def of_content(self) -> list[QueueSubscription]:
        return self._read("of_content")

    def subscribe(self, wanted: Collection[Names], watch: Watch, existing: bool, head: int) -> None:
        """`head` is the log's: what lies before it is old, even if the worker has yet to see it."""
        with self._connection.transaction():
            known = self._lock()
            _refuse_configured(known, wanted)
            self._add(known, wanted, watch, existing, head, is_configured=False)

    def unsubscribe(self, unwanted: Collection[Names]) -> None:
        with self._connection.transaction():
            _refuse_configured(self._lock(), unwanted)
            self._remove(unwanted)

    def configure(self, subscribers: Iterable[SubscriberConfiguration]) -> None:
        """Make the configured subscriptions exactly these, and leave the others alone."""
        with self._connection.transaction():
            known = self._lock()
            unwanted = {names for names, each in known.items() if each.is_configured}
            for each in subscribers:
                wanted = [(each.name, module, x) for module, xs in each.events.items() for x in xs]
                watch, existing = each.settings.watch, each.settings.send_existing
                self._add(known, wanted, watch, existing, head=0, is_configured=True)
                unwanted.difference_update(wanted)
            self._remove(unwanted)

    def forget_unconfigured(self, before: datetime) -> None:
        """The older subscriptions of clients, and the items that they leave without one."""
        with self._connection.transaction():
            known = self._lock().items()
            self._remove(key for key, x in known if not x.is_configured and x.created_at < before)
            self._run("drop_unsubscribed_items", before=before)

    def _lock(self) -> dict[Names, QueueSubscription]:
        self._run("lock")
        return {each.names: each for each in self.all()}

    def _add(
        self,
        known: Collection[Names],
        wanted: Collection[Names],
        watch: Watch,
        existing: bool,
        head: int,
        is_configured: bool,
    ) -> None:
        fresh = [x for x in wanted if x[1:] == (CONTENT, ContentEventName.AFTER_ADD)]
        fresh = [x for x in fresh if existing and x not in known]
        if fresh:
            # A batch under way knows nothing of this subscription. Wait for it, so that each
            # change is either part of the existing content or reported afterwards.
            head = max(head, self._hold_catch_up())
        everywhere = _ALL_WORKSPACES in watch.workspaces
        watch = replace(watch, workspaces=() if everywhere else watch.workspaces or (LIVE,))
        for names in wanted:
            self._run(
                "subscribe",
                names,
                is_configured=is_configured,
                watch=as_json(watch),
                after_position=head,
                existing_cursor=["", ""] if names in fresh else None,
            )

    def _hold_catch_up(self) -> int:
        # There is no row to be found at the moment when a rebuilt copy takes over.
        while not (rows := self._run("hold_catch_up")):
            pass
        return int(rows[0][0])

    def _remove(self, unwanted: Iterable[Names]) -> None:
        for names in unwanted:
            self._run("unsubscribe", names)

    def awaiting_existing(self) -> list[QueueSubscription]:
        return self._read("awaiting_existing")

    def lock_awaiting_existing(self, names: Names) -> QueueSubscription | None:
        """Waits for another replica's step, and is None if that was the last."""
        return next(iter(self._read("lock_awaiting_existing", names)), None)

    def move_existing_cursor(self, names: Names, cursor: list[str] | None) -> None:
        self._run("move_existing_cursor", names, existing_cursor=cursor)
        if cursor is None:
            wake(self._connection, self._repository, names[0])


def _refuse_configured(known: dict[Names, QueueSubscription], changed: Iterable[Names]) -> None:
    for subscriber, module, event in changed:
        if (found := known.get((subscriber, module, event))) and found.is_configured:
            raise SubscriptionIsConfigured(
                f"The configuration subscribes {subscriber!r} to {event!r} of {module!r}; "
                "change it there."
            )
