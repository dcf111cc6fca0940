"""Wakes those who wait for a commit. Only a hint: waiters look again after a second anyway."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from psycopg import sql

from treering._server.postgres.connections import Connection, Database, OwnConnection
from treering._server.runtime.tasks import SupervisedTask

POLL_SECONDS = 1.0
_POOLED_POLL_SECONDS = 0.1


class Wakeups:
    """By topic, within this process and, through LISTEN and NOTIFY, between replicas.

    A pooler passes no notifications on. Behind one, any commit on the server wakes every topic.
    """

    def __init__(self, database: Database, channel: str) -> None:
        self._channel = channel
        self._process_id = database.process_id
        self._connection = OwnConnection(database)
        self._listener = (
            SupervisedTask("listener", _POOLED_POLL_SECONDS, self._look_for_commits)
            if database.is_pooled
            else SupervisedTask("listener", 0, self._listen)
        )
        self._snapshot = ""
        self._listening_on: Connection | None = None
        self._next: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._callbacks: dict[str, list[Callable[[], object]]] = {}
        self._loop: asyncio.AbstractEventLoop | None = None

    def start(self) -> None:
        self._listener.start()

    def stop(self) -> None:
        self._listener.stop()
        self._connection.close()

    def notification(self, topic: str) -> dict[str, str]:
        """For `pg_notify(%(channel)s, %(notification)s)` in the transaction that commits."""
        return {"channel": self._channel, "notification": f"{self._process_id} {topic}"}

    def on(self, topic: str, callback: Callable[[], object]) -> None:
        """For a thread that waits. The callback must not block."""
        self._callbacks.setdefault(topic, []).append(callback)

    def wake(self, topic: str) -> None:
        """From any thread, after the commit."""
        for callback in self._callbacks.get(topic, ()):
            callback()
        if self._loop is not None and topic in self._next:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._fire, topic)

    def wake_all(self) -> None:
        for topic in list(self._next):
            self.wake(topic)

    def ticket(self, topic: str) -> asyncio.Event:
        """Take it before looking, and `wait` with it afterwards, so no commit slips between."""
        self._loop = asyncio.get_running_loop()
        return self._next[topic]

    @staticmethod
    async def wait(ticket: asyncio.Event, seconds: float = POLL_SECONDS) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, POLL_SECONDS)):
                await ticket.wait()

    def _fire(self, topic: str) -> None:
        if ticket := self._next.pop(topic, None):
            ticket.set()

    def _look_for_commits(self) -> None:
        # It changes when a transaction that has written ends, and asking for it reads no table.
        ((snapshot,),) = self._connection.get().execute("SELECT pg_current_snapshot()::text")
        if snapshot != self._snapshot:
            self._snapshot = snapshot
            for topic in {*self._next, *self._callbacks}:
                self.wake(topic)

    def _listen(self) -> None:
        connection = self._connection.get()
        if connection is not self._listening_on:
            connection.execute(sql.SQL("LISTEN {}").format(sql.Identifier(self._channel)))
            self._listening_on = connection
        for notification in connection.notifies(timeout=0.2):
            sender, _, topic = notification.payload.partition(" ")
            if sender != self._process_id:
                self.wake(topic)
