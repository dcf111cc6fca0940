"""Carries wake-ups between replicas, so that those who wait for a commit need not poll."""

from __future__ import annotations

from psycopg import sql

from treering._server.postgres.connections import Connection, Database, OwnConnection
from treering._server.runtime.tasks import SupervisedTask
from treering._server.runtime.waiting import Alarms

_POOLED_POLL_SECONDS = 0.1


class Wakeups(Alarms):
    """Also rings the alarms of a topic that another replica names in a NOTIFY.

    A pooler passes no notifications on. Behind one, any commit on the server wakes every topic.
    """

    def __init__(self, database: Database, channel: str) -> None:
        super().__init__()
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

    def start(self) -> None:
        self._listener.start()

    def stop(self) -> None:
        self._listener.stop()
        self._connection.close()

    def notification(self, topic: str) -> dict[str, str]:
        """For `pg_notify(%(channel)s, %(notification)s)` in the transaction that commits.

        It is needless while `%(sender)s` is the only one in the service's table of processes.
        """
        sender = self._process_id
        return {"channel": self._channel, "notification": f"{sender} {topic}", "sender": sender}

    def _look_for_commits(self) -> None:
        # It changes when a transaction that has written ends, and asking for it reads no table.
        ((snapshot,),) = self._connection.get().execute("SELECT pg_current_snapshot()::text")
        if snapshot != self._snapshot:
            self._snapshot = snapshot
            self.wake_all()

    def _listen(self) -> None:
        connection = self._connection.get()
        if connection is not self._listening_on:
            connection.execute(sql.SQL("LISTEN {}").format(sql.Identifier(self._channel)))
            self._listening_on = connection
        for notification in connection.notifies(timeout=0.2):
            sender, _, topic = notification.payload.partition(" ")
            if sender != self._process_id:
                self.wake(topic)
