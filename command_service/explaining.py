"""The RPC of StoryService: a request, as the log and its notes tell it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from command_service.event_servicer import add_events
from command_service.log.event_log import EventLog, StoredEvent, schema_of
from command_service.log.notes import LONG, NOTES_SQL, Note, Summary, summarize
from command_service.repository import Repository
from command_service.writing.hook_errors import CommandHookErrors
from treering._server.config.configuration import pick_repository
from treering._server.postgres.connections import Connection, Database
from treering._server.rpc.server import Call
from treering._wire.convert import to_message
from treering.errors import PositionNotFound
from treering.model.events import decode_event, decode_metadata
from treering.model.explanations import HandledCommand, RequestStory, checked_limit
from treering.v1 import explain_service_pb2 as pb

STORY_SERVICE = pb.DESCRIPTOR.services_by_name["StoryService"]

_FROM_EVENTS = "Its commands are read from its events, so follow-ups look like the sender's own."
_BEFORE_NOTES = (
    "Treering 0.1 stored this request. It recorded no workspace commands, nothing of what hooks "
    f"did, and not which flushes and messages a request caused. {_FROM_EVENTS}"
)
_NOTES_DROPPED = (
    f"Workspace commands and what hooks did are not kept beyond the history window. {_FROM_EVENTS}"
)
_MORE_CRASHES = "Command hooks have crashed on it more often than is shown."


class StoryServicer:
    def __init__(self, repositories: Mapping[str, Repository], database: Database) -> None:
        self._repositories = repositories
        self._database = database

    def explain_request(
        self, request: pb.ExplainRequestRequest, call: Call
    ) -> pb.ExplainRequestResponse:
        repository = pick_repository(self._repositories, request.repository)
        limit, response = checked_limit(request.limit), pb.ExplainRequestResponse()
        with self._database.borrow() as connection:
            logged = LoggedRequest(connection, repository.id, request.position)
            story, events = logged.story(limit, repository.hook_errors)
        add_events(response.events, events)
        return to_message({"story": story}, response)


class LoggedRequest:
    """The one that has an event at a position."""

    def __init__(self, connection: Connection, repository: str, position: int) -> None:
        self._connection = connection
        self._schema = schema_of(repository)
        self._log = EventLog(connection, repository)
        self._position = position
        head = self._log.head()
        if not 0 < position <= head:
            has = f"Its positions are 1 to {head}." if head else "It is empty."
            raise PositionNotFound(f"The log has no position {position}. {has}")
        if found := self._rows("summary_at", position=position):
            ((self._first, self._last, summary),) = found
            self._summary = msgspec.json.decode(summary, type=Summary)
        else:
            positions, types, names = zip(
                *self._rows("short_request_at", position=position), strict=True
            )
            self._first, self._last = positions[0], positions[-1]
            notes = self._notes(self._first, LONG)
            self._summary = summarize(set(filter(None, names)), types, notes)

    def _rows(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        return self._connection.execute(NOTES_SQL(statement, self._schema), parameters).fetchall()

    def _notes(self, start: int, limit: int) -> list[Note]:
        # A command without events may have come before the first one.
        until = 0 if start == self._first else start
        rows = self._rows("notes_from", request=self._first, until=until, limit=limit)
        return [Note(msgspec.json.decode(text, type=HandledCommand), end) for text, end in rows]

    def _events(self, start: int, limit: int) -> list[StoredEvent]:
        return self._log.events_after(start - 1, min(limit, self._last - start + 1))

    def story(
        self, limit: int, errors: CommandHookErrors
    ) -> tuple[RequestStory, list[StoredEvent]]:
        is_in_the_middle = self._first + limit <= self._position < self._last
        start = self._position if is_in_the_middle else self._first
        events, notes = self._events(start, limit), self._notes(start, limit + 1)
        end = events[-1].position
        shown = [each for each in notes if (each.command.position or each.until) <= end]
        commands = _in_order(shown, events)
        is_covered = max([end, *(each.until for each in shown)]) == self._last
        crashes = errors.of_request(self._connection, events[0].request_id, limit + 1)
        story = RequestStory(
            first_position=self._first,
            last_position=self._last,
            recorded_at=events[0].recorded_at,
            request_id=events[0].request_id,
            author=self._sender(events),
            workspace_names=self._summary.workspace_names,
            commands=tuple(commands[:limit]),
            has_more_commands=len(commands) > limit or shown != notes or not is_covered,
            event_counts=self._summary.event_counts,
            hook_counts=self._summary.hook_counts,
            errors=crashes[:limit],
            gaps=(*self._gaps(), *([_MORE_CRASHES] if len(crashes) > limit else ())),
        )
        return story, events

    def _sender(self, shown: Sequence[StoredEvent]) -> str | None:
        first = shown[:1] if shown[0].position == self._first else self._events(self._first, 1)
        if commands := _in_order(self._notes(self._first, 1), first):
            return commands[0].author
        # Without notes, a publish has only its own event to say so, which is often its last.
        return next(filter(None, map(_sent_by, [*shown, *self._events(self._last, 1)])), None)

    def _gaps(self) -> Iterator[str]:
        """Read after the notes, which may be dropped at any time."""
        ((began_after, dropped_until),) = self._rows("kept")
        if self._first <= began_after:
            yield _BEFORE_NOTES
        elif self._first <= dropped_until:
            yield _NOTES_DROPPED


def _in_order(notes: Sequence[Note], events: Sequence[StoredEvent]) -> list[HandledCommand]:
    """The noted commands, and those that only their events tell of."""
    spans = [range(x.command.position, x.until + 1) for x in notes if x.command.position]
    plain = [
        Note(command, each.position)
        for each in events
        if not any(each.position in span for span in spans) and (command := _command_of(each))
    ]
    # The sort is stable, so one without events stays behind the command that it followed.
    return [each.command for each in sorted([*plain, *notes], key=lambda note: note.until)]


def _command_of(stored: StoredEvent) -> HandledCommand | None:
    name = decode_metadata(stored.metadata).command_class
    if not (name and (author := _sent_by(stored))):
        return None
    event = decode_event(stored.type, stored.payload)
    return HandledCommand(
        type=name,
        workspace_name=getattr(event, "workspace_name", ""),
        node_aggregate_id=getattr(event, "node_aggregate_id", None),
        author=author,
        position=stored.position,
    )


def _sent_by(event: StoredEvent) -> str | None:
    """None for an event that was imported, published or rebased, which keeps its first time."""
    metadata = decode_metadata(event.metadata)
    is_own = metadata.initiating_timestamp == event.recorded_at and not metadata.published_from
    return metadata.initiating_user_id if is_own else None
