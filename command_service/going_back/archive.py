"""Where the command service keeps the past.

Its graph stays compacted, so that no rule or flow reads through old versions. Compaction moves
them to a schema of their own instead, whose views show them together with the graph's rows. So
the past is read by the graph's own statements. All of it follows from the log.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

import structlog

from command_service.going_back.past import SQL, HistoryWindow, past_schema
from command_service.log.event_log import EventLog, schema_of
from treering._server.graph.apply import EventOccasion, apply_event
from treering._server.graph.compaction import compact
from treering._server.graph.prefetching import named_aggregates, prefetch
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.postgres.connections import Connection
from treering._server.postgres.schemas import migrate
from treering.model.events import decode_event, decode_metadata

# With the column that tells one aggregate's rows apart.
_TABLES = {"nodes": "origin", "placements": "point"}

_log = structlog.get_logger()


class Archive:
    def __init__(self, connection: Connection, repository: str, window: timedelta) -> None:
        self._connection = connection
        self._repository = repository
        self._schema = past_schema(repository)
        self._past = HistoryWindow(connection, repository, window)
        self._events = EventLog(connection, repository)
        self._sql = partial(SQL, schema=self._schema, log=schema_of(repository))

    def set_up(self) -> None:
        """After the log. One that is older than its archive, as 0.1's are, is replayed once."""
        with self._connection.transaction():
            migrate(self._connection, self._schema, "command_service.going_back")
            if self._connection.execute(self._sql("has_views"), [self._schema]).fetchall():
                return
            self._connection.execute(self._sql("start_anew"), prepare=False)
            horizon, head = self._past.window_start(), self._events.head()
            self._connection.execute(self._sql("keep_from"), {"position": horizon})
            if horizon < head:
                _log.info("replaying the log for its past", repository=self._repository, head=head)
                self._fill(horizon, head)

    def _fill(self, horizon: int, head: int) -> None:
        replay = f"{self._schema}_replay"
        sql, execute = partial(self._sql, replay=replay), self._connection.execute
        migrate(self._connection, replay, "treering._server.graph")
        execute(sql("spare_replay"))
        self._replay(UnitOfWork(replay), head)
        for _ in compact(self._connection, replay, horizon):
            pass
        for table, key in _TABLES.items():
            execute(sql("archive_replayed", table=table, old_table=f"old_{table}", key=key), [head])
        execute(sql("drop_replay"))

    def _replay(self, graph: UnitOfWork, until: int) -> None:
        graph.begin(self._connection, None)
        position = 0
        while page := [x for x in self._events.events_after(position) if x.position <= until]:
            events = [decode_event(each.type, each.payload) for each in page]
            prefetch(graph, named_aggregates(events))
            for stored, event in zip(page, events, strict=True):
                position, recorded_at = stored.position, stored.recorded_at
                initiated_at = decode_metadata(stored.metadata).initiating_timestamp or recorded_at
                occasion = EventOccasion(position, recorded_at, initiated_at)
                apply_event(graph, event, occasion, stored.payload)
        graph.write_pending()

    def tidy(self) -> Iterator[None]:
        """In small steps. A position is given up before its rows, so a reader that finds it still
        kept when it is done has missed nothing."""
        log_schema, execute = schema_of(self._repository), self._connection.execute
        yield from compact(self._connection, log_schema, self._events.head(), archive=self._schema)
        horizon = self._past.window_start()
        execute(self._sql("keep_from"), {"position": horizon})
        for table in _TABLES:
            while execute(self._sql("drop_archived", old_table=f"old_{table}"), [horizon]).rowcount:
                yield
