"""The log's requests, and the graph between them, as far back as the history window."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from command_service.log.event_log import schema_of
from treering._server.graph.stored import StoredGraph
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements
from treering.errors import PositionNoLongerKept, PositionNotFound
from treering.model import events as e

SQL = Statements(__package__, "past.sql")

# A longer one would leave the calendar.
_LONGEST_WINDOW = timedelta(days=365_000)


class Span(NamedTuple):
    """The positions before a request and at its end."""

    after: int
    until: int


def past_schema(repository: str) -> str:
    return f"treering_{repository}__past"


class HistoryWindow:
    def __init__(self, connection: Connection, repository: str, window: timedelta) -> None:
        self._connection = connection
        self._repository = repository
        self._window = window

    def _rows(self, statement: str, parameters: Any = None) -> list[tuple[Any, ...]]:
        text = SQL(statement, past_schema(self._repository), log=schema_of(self._repository))
        return self._connection.execute(text, parameters).fetchall()

    def _position(self, statement: str, *parameters: Any) -> int:
        return int(next(iter(self._rows(statement, parameters)), [0])[0])

    def graph(self, position: int) -> StoredGraph:
        """It can read aggregates, children and what has changed, but cannot search."""
        return StoredGraph(self._connection, past_schema(self._repository), position)

    # Positions

    def at(self, when: int | datetime) -> int:
        """The last request's end that is not after a position or time, as a read takes it."""
        if isinstance(when, datetime):
            when = self._position("last_recorded_until", when)
        return self._position("last_end_until", when)

    def window_start(self) -> int:
        ((now,),) = self._rows("now")
        return self.at(now - min(self._window, _LONGEST_WINDOW))

    def require_kept(self, position: int) -> None:
        if position < (oldest := max(self.window_start(), self._position("kept"))):
            raise PositionNoLongerKept(
                f"That lies before the history window. The oldest position kept is {oldest}.",
                oldest_position=oldest,
            )

    def has_lasted(self, workspace_name: str, position: int) -> bool:
        """Whether today's workspace of that name existed then, and was not deleted in between."""
        versions = self._rows("workspace_versions", [workspace_name, position])
        is_unbroken = all(end == start for (_, end), (start, _) in pairwise(versions))
        return bool(versions) and versions[0][0] <= position and is_unbroken

    # Requests

    def spans(self, positions: Iterable[int]) -> list[Span]:
        """Of the requests in which the positions lie, oldest first."""
        spans: list[Span] = []
        for position in sorted(positions):
            if spans and position <= spans[-1].until:
                continue
            if not (position > 0 and (until := self._position("first_end_from", position))):
                raise PositionNotFound(f"The log has no request at position {position}.")
            spans.append(Span(self.at(position - 1), until))
        return spans

    def changed_workspaces(self, span: Span) -> list[str]:
        """A publish changes its target, but not what its source shows."""
        changed: dict[str, bool] = {}
        for event in self._turning_points(span):
            match event:
                case e.WorkspaceWasPublished():
                    changed.setdefault(event.workspace_name, False)
                case e.WorkspaceWasRemoved():
                    changed.pop(event.workspace_name, None)
                case e.ContentEvent() | e.WorkspaceWasForkedAnew() | e.MigrationWasRecorded():
                    changed.setdefault(event.workspace_name, True)
        return [name for name, is_changed in changed.items() if is_changed]

    def migrations(self, span: Span, workspace_name: str) -> list[e.MigrationWasRecorded]:
        """The records that the request has made."""
        records = (x for x in self._turning_points(span) if isinstance(x, e.MigrationWasRecorded))
        return [each for each in records if each.workspace_name == workspace_name]

    def _turning_points(self, span: Span) -> list[e.Event]:
        return [e.decode_event(*row) for row in self._rows("turning_points", span._asdict())]
