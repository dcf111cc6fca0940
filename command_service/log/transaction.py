"""One transaction under the repository's lock: appends events and keeps the graph in step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any

import msgspec

from command_service.log.event_log import (
    ERASURES_KEY,
    EVENTS,
    SQL,
    EventLog,
    StoredEvent,
    registry_key,
)
from command_service.log.ids import new_id
from command_service.log.notes import Note, Notebook
from command_service.rules.decide import decide
from command_service.rules.limits import check_limits
from command_service.rules.situation import Decision, Situation
from treering import limits
from treering._server.graph.apply import EventOccasion, apply_event
from treering._server.graph.source import require_workspace
from treering._server.graph.unit_of_work import Mark, UnitOfWork
from treering._server.postgres.connections import Connection
from treering._server.postgres.writes import Writes
from treering._server.telemetry.tracing import with_traceparent
from treering.errors import CallerHasLeft, LimitExceeded
from treering.model.bookmarks import Bookmark, stamp_at
from treering.model.commands import NodeCommand
from treering.model.content_model import ContentModel
from treering.model.events import ContentEvent, Event, Metadata, RegistryEvent, ValuesWereErased
from treering.model.explanations import HandledCommand

Rules = Callable[[Situation, NodeCommand], Decision]

_PENDING_BYTES = 8 * limits.MIB
_ENDS_REQUEST = StoredEvent._fields.index("ends_request")


class _Attempt:
    """Not a generator's context, which would take several times as long for each request."""

    __slots__ = ("_end", "has_savepoint", "mark", "notes", "position")

    def __init__(
        self, position: int, mark: Mark, notes: int, end: Callable[[BaseException | None], None]
    ) -> None:
        self.position, self.mark, self.notes, self._end = position, mark, notes, end
        self.has_savepoint = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._end(error)


class Transaction:
    def __init__(
        self,
        connection: Connection,
        graph: UnitOfWork,
        model: ContentModel,
        not_before: datetime | None = None,
    ) -> None:
        """Takes the lock; the connection must be inside a transaction."""
        self.connection = connection
        self.graph = graph
        self.model = model
        ((position, stamp, now),) = connection.execute(SQL("lock_head", graph.schema), [not_before])
        self._head = Bookmark(position, stamp)
        # Of the last event, pending ones included.
        self.position: int = position
        self.now: datetime = now
        self.request_id = ""
        # When the author of the request in hand has acted. For a scheduled one, its time.
        self.initiated_at: datetime = now
        self.traceparent: str | None = None
        self.listener: Callable[[StoredEvent], None] | None = None
        # Raises if nobody waits for the request in hand any more.
        self.require_caller: Callable[[], None] = lambda: None
        self.notebook = Notebook()
        self._decided_events = 0
        self._pending: list[list[Any]] = []
        self._pending_bytes = 0
        self._attempts: list[_Attempt] = []
        self._now_text, self._stamp = self.now.isoformat(), stamp_at(self.now)
        graph.begin(connection, self._head)
        graph.before_writing = self._take_savepoints
        # Reads alone can fill the cache, and then nothing could be fetched ahead.
        graph.trim()

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(self.position, self.stamp)

    @property
    def stamp(self) -> int:
        return self._head.stamp if self.position == self._head.position else self._stamp

    def begin_request(self, id_: str, traceparent: str | None) -> None:
        self.request_id, self.traceparent, self._decided_events = id_, traceparent, 0
        self.initiated_at = self.now
        self.notebook.begin_request()

    # Appending

    def run(
        self,
        command: NodeCommand,
        origin: Metadata,
        recorded: Sequence[ContentEvent] | None = None,
        rules: Rules = decide,
    ) -> None:
        """Decide a node command and append its events. No hook runs here."""
        workspace = require_workspace(self.graph, command.workspace_name)
        view, now = self.graph.view(workspace), origin.initiating_timestamp or self.now
        gaps = self.graph.cache_of(workspace).gaps
        situation = Situation(self.model, workspace, view, now, new_id, recorded, gaps=gaps)
        decision = rules(situation, command)
        metadata = msgspec.structs.replace(
            origin,
            command_class=type(command).__name__,
            command_payload=msgspec.Raw(msgspec.json.encode(decision.command)),
        )
        for event in decision.events:
            if recorded is None:
                self._count_event()
            check_limits(view, event)
            self.append(event, metadata, now)
            metadata = origin

    def _count_event(self) -> None:
        """What a workspace command replays, or an import brings, has been counted before."""
        self._decided_events += 1
        if self._decided_events > limits.REQUEST_EVENTS:
            raise LimitExceeded(
                f"A request may make {limits.REQUEST_EVENTS:,} events at most. Send it in parts."
            )

    def append(
        self, event: Event, metadata: Any, initiated_at: datetime | None, id_: str = ""
    ) -> None:
        self.require_caller()
        payload_json, metadata_json = msgspec.json.encode(event), msgspec.json.encode(metadata)
        size = len(payload_json) + len(metadata_json)
        if size > limits.EVENT_BYTES:
            raise LimitExceeded("An event with its metadata would exceed the limit of 3 MiB.")
        if self.traceparent:
            metadata_json = with_traceparent(metadata_json, self.traceparent)
        stream = aggregate_id = None
        if isinstance(event, ContentEvent):
            stream = require_workspace(self.graph, event.workspace_name).stream
            aggregate_id = getattr(event, "node_aggregate_id", "")
        elif isinstance(event, RegistryEvent):
            aggregate_id = registry_key(event)
        elif isinstance(event, ValuesWereErased):
            aggregate_id = ERASURES_KEY
        if self._pending_bytes > _PENDING_BYTES:
            self._write_events()
        position = self.position + 1
        occasion = EventOccasion(position, self.now, initiated_at or self.now)
        apply_event(self.graph, event, occasion, payload := payload_json.decode())
        self.position = position
        texts = (
            id_ or new_id(),
            type(event).__name__,
            payload,
            metadata_json.decode(),
        )
        row = [position, *texts, self._now_text, self.request_id, False, size, stream, aggregate_id]
        self._pending.append(row)
        self._pending_bytes += size + 500
        self.notebook.count(event)
        if self.listener:
            self.listener(StoredEvent(position, *texts, self.now, self.request_id, False))

    def note(self, command: HandledCommand, since: int) -> None:
        """For one that has just run from that position on, and that its events do not tell of."""
        first = since + 1 if self.position > since else None
        noted = Note(msgspec.structs.replace(command, position=first), self.position)
        self.notebook.notes.append(noted)

    def end_request(self) -> None:
        """After a request that has appended something."""
        if self._pending:
            self._pending[-1][_ENDS_REQUEST] = True
        else:
            self.connection.execute(SQL("end_request", self.graph.schema), [self.position])
        if self.graph.is_worth_writing:
            self.graph.write(self._events_until(self.position), wait=False)

    def write_ahead(self) -> None:
        """Within a long request: lets the server write what has gathered while this goes on."""
        if self.graph.is_worth_writing:
            self._take_savepoints()
            self.graph.write(self._events_until(self.position), wait=False)

    def log(self) -> EventLog:
        """With all that has been appended so far."""
        self._write_events()
        return EventLog(self.connection, self.model.repository)

    def page_after(self, position: int) -> list[tuple[str, str]]:
        """The types and payloads of the next few events. Pending ones stay pending."""
        if (count := self.position - position) <= len(self._pending):
            return [(row[2], row[3]) for row in self._pending[len(self._pending) - count :]]
        return [(each.type, each.payload) for each in self.log().events_after(position)]

    def write_pending(self, along: Writes | None = None) -> None:
        self._take_savepoints()
        self.graph.write(self._events_until(self.position, along))

    def _write_events(self) -> None:
        if self._pending:
            self._take_savepoints()
            self._events_until(self.position).send()

    def _events_until(self, position: int, along: Writes | None = None) -> Writes:
        """They are pending no more, so the caller must send them."""
        writes = along or self.graph.writes()
        if (count := len(self._pending) - (self.position - position)) > 0:
            writes.insert(EVENTS, self._pending[:count])
            del self._pending[:count]
            self._pending_bytes = 0
        return writes

    # Undoing

    def attempt(self) -> AbstractContextManager[None]:
        """If the block raises, what it appended is gone and all before it stays.

        That costs nothing in the database, unless some of its rows had to be written early.
        """
        notes = len(self.notebook.notes)
        attempt = _Attempt(self.position, self.graph.mark(), notes, self._end_attempt)
        self._attempts.append(attempt)
        return attempt

    def _end_attempt(self, error: BaseException | None) -> None:
        attempt = self._attempts.pop()
        if error is None:
            if attempt.has_savepoint:
                self.connection.execute("RELEASE attempt")
        elif isinstance(error, Exception | CallerHasLeft):
            self._undo(attempt)

    def _take_savepoints(self) -> None:
        for attempt in self._attempts:
            if not attempt.has_savepoint:
                # What came before the attempt must lie before its savepoint.
                self.graph.write(self._events_until(attempt.position), until=attempt.mark)
                self.connection.execute("SAVEPOINT attempt")
                attempt.has_savepoint = True

    def _undo(self, attempt: _Attempt) -> None:
        if attempt.has_savepoint:
            self.connection.execute("ROLLBACK TO attempt; RELEASE attempt")
            self._pending.clear()
        else:
            del self._pending[len(self._pending) - (self.position - attempt.position) :]
        self.graph.roll_back(attempt.mark)
        self.notebook.take_back(self.position - attempt.position, attempt.notes)
        self.position = attempt.position


class TakeBack(Exception):
    """Raised to leave an attempt that was only a trial."""
