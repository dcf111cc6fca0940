"""What is noted of a request beyond its events, so that it can be explained.

A node command that ran as it was sent needs no note, since its first event holds it. A long request
gets a summary, so that nobody has to read its events to find its ends or to count them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta
from typing import Any, NamedTuple

from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json
from treering._server.postgres.writes import Table, Writes
from treering.model.events import Event
from treering.model.explanations import EventCount, HandledCommand, HookCount
from treering.model.record import Record

NOTES_SQL = Statements(__package__, "notes.sql")
# A request with more events or notes than this has a summary.
LONG = 200

_COMMAND_NOTES = Table(
    "command_notes", request="bigint", until="bigint", number="integer", command="json"
)
_SUMMARIES = Table("request_summaries", first="bigint", last="bigint", summary="json")


class Note(NamedTuple):
    command: HandledCommand
    # The log's position when the command had run, before its follow-ups.
    until: int


class Summary(Record, frozen=True, kw_only=True):
    workspace_names: tuple[str, ...]
    event_counts: tuple[EventCount, ...]
    hook_counts: tuple[HookCount, ...] = ()


def summarize(
    workspace_names: Collection[str], event_types: Iterable[str], notes: Collection[Note]
) -> Summary:
    commands = [each.command for each in notes]
    changed = Counter(x.hook for each in commands for x in each.effects if x.changes)
    added = Counter(each.added_by for each in commands if each.added_by)
    return Summary(
        workspace_names=tuple(sorted(workspace_names)),
        event_counts=tuple(EventCount(type=x, count=n) for x, n in Counter(event_types).items()),
        hook_counts=tuple(
            HookCount(hook=x, changed=changed[x], added=added[x]) for x in changed | added
        ),
    )


class Notebook:
    """Of one transaction. Its rows go out with the last statement, behind all savepoints."""

    def __init__(self) -> None:
        # These three are of the request in hand.
        self.notes: list[Note] = []
        self._event_types: list[str] = []
        self._workspace_names: set[str] = set()
        self._note_rows: list[tuple[Any, ...]] = []
        self._summary_rows: list[tuple[Any, ...]] = []

    def begin_request(self) -> None:
        self.notes, self._event_types, self._workspace_names = [], [], set()

    def count(self, event: Event) -> None:
        self._event_types.append(type(event).__name__)
        if name := getattr(event, "workspace_name", None):
            self._workspace_names.add(name)

    def take_back(self, events: int, notes_kept: int) -> None:
        del self._event_types[len(self._event_types) - events :]
        del self.notes[notes_kept:]

    def end_request(self, last: int) -> None:
        first = last - len(self._event_types) + 1
        for number, each in enumerate(self.notes):
            self._note_rows.append((first, each.until, number, as_json(each.command)))
        if len(self._event_types) > LONG or len(self.notes) > LONG:
            summary = summarize(self._workspace_names, self._event_types, self.notes)
            self._summary_rows.append((first, last, as_json(summary)))

    def write(self, writes: Writes) -> None:
        writes.insert(_COMMAND_NOTES, self._note_rows)
        writes.insert(_SUMMARIES, self._summary_rows)


def drop_old_notes(connection: Connection, schema: str, window: timedelta) -> Iterator[None]:
    """In small steps. They may hold values that a hook has kept out of the log."""
    while connection.execute(NOTES_SQL("drop_old", schema), [window]).rowcount:
        yield
