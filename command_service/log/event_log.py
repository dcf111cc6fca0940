"""Reading one repository's log."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from treering._server.graph.records import LATEST, OPEN, Layer, WorkspaceRecord
from treering._server.graph.stored import StoredGraph, layer_parameters
from treering._server.postgres.connections import Connection, Database
from treering._server.postgres.schemas import migrate
from treering._server.postgres.statements import Statements, as_json, integer_array
from treering._server.postgres.writes import Table
from treering.errors import EventLogMismatch
from treering.limits import MIB
from treering.model.bookmarks import Bookmark
from treering.model.events import (
    AmendmentWasStaged,
    AssetVariantWasRegistered,
    AssetWasRegistered,
    ContentEvent,
    MigrationWasRecorded,
    MigrationWasStaged,
    RegistryEvent,
    decode_event,
)

SQL = Statements(__package__, "log.sql")

RECORDED_MIGRATIONS = ":migration:recorded:"
# Stands where a node's event has its aggregate.
ERASURES_KEY = ":erasure"

_PAGE = {"limit": 1_000, "bytes": MIB}


class StoredEvent(NamedTuple):
    position: int
    id: str
    type: str
    payload: str
    metadata: str
    recorded_at: datetime
    request_id: str
    ends_request: bool


class Follower(NamedTuple):
    """Where someone stands who follows the log. What is empty is not compared."""

    bookmark: Bookmark
    event_id: str = ""
    log_id: str = ""


class Continuation(NamedTuple):
    events: list[StoredEvent]
    head: int
    log_id: str


EVENTS = Table(
    "events",
    position="bigint",
    id="text",
    type="text",
    payload="json",
    metadata="json",
    recorded_at="timestamptz",
    request_id="text",
    ends_request="boolean",
    size="integer",
    stream="bigint",
    aggregate="text",
)
REQUESTS = Table(
    "requests",
    id="text",
    position="bigint",
    event_count="bigint",
    skipped="json",
    recorded_at="timestamptz",
)


def content_event(stored: StoredEvent) -> ContentEvent:
    event = decode_event(stored.type, stored.payload)
    assert isinstance(event, ContentEvent)
    return event


def registry_key(event: RegistryEvent) -> str:
    """Stands where a node's event has its aggregate. The last event with a key is what holds."""
    match event:
        case AssetWasRegistered():
            return f":asset:file:{event.asset.identifier}"
        case AssetVariantWasRegistered():
            return f":asset:variant:{event.variant.identifier}"
        case MigrationWasRecorded():
            return f"{RECORDED_MIGRATIONS}{event.stream}:{event.record.version}"
        case MigrationWasStaged():
            return run_key(event.stream)
        case AmendmentWasStaged():
            return amendments_key(event.run_id, event.stream) + event.amendment.node_aggregate_id
    return f":sites:{event.workspace_name}"


def run_key(stream: int) -> str:
    return f":migration:staged:{stream}"


def amendments_key(run_id: str, stream: int) -> str:
    return f":migration:amendment:{run_id}:{stream}:"


def _registry_event(type_name: str, payload: str) -> RegistryEvent:
    event = decode_event(type_name, payload)
    assert isinstance(event, RegistryEvent)
    return event


def schema_of(repository: str) -> str:
    """Holds the repository's log, and the command service's copy of its graph."""
    return f"treering_{repository}__log"


def set_up(connection: Connection, repository: str) -> None:
    migrate(connection, schema_of(repository), "command_service.log")
    migrate(connection, schema_of(repository), "treering._server.graph")


class EventLog:
    def __init__(self, connection: Connection, repository: str) -> None:
        self._connection = connection
        self._schema = schema_of(repository)

    def _rows(self, statement: str, parameters: Any = None) -> list[tuple[Any, ...]]:
        return self._connection.execute(SQL(statement, self._schema), parameters).fetchall()

    def _page(self, statement: str, **parameters: Any) -> list[StoredEvent]:
        return list(map(StoredEvent._make, self._rows(statement, _PAGE | parameters)))

    def head(self) -> int:
        return int(self._rows("head")[0][0])

    def head_bookmark(self) -> Bookmark:
        return Bookmark(*self._rows("head")[0])

    def stamp_at(self, position: int) -> int:
        """0 if there is no event."""
        return int(next(iter(self._rows("stamp_at", [position])), [0])[0])

    def continuation(self, follower: Follower) -> Continuation:
        """For a reader who stands on this very log."""
        position, stamp = follower.bookmark
        rows = self._rows("continuation", _PAGE | {"after": position})
        head, log_id, id_there, stamp_there, following, *_ = rows[0]
        is_there = id_there and follower.event_id in ("", id_there) and stamp in (0, stamp_there)
        if position and not is_there:
            found = "another event there" if id_there else f"only {head} events"
            mismatch = EventLogMismatch(
                f"The reader stands at position {position}, but the log has {found}. It was "
                "restored or replaced."
            )
            if stamp and follower.log_id == log_id:
                shared = self._rows("last_stamped_until", follower.bookmark._asdict())
                mismatch.details["fork_position"] = str(shared[0][0] if shared else 0)
            raise mismatch
        events = [StoredEvent._make(row[4:]) for row in rows] if following else []
        return Continuation(events, head, log_id)

    def events_after(self, position: int, limit: int = _PAGE["limit"]) -> list[StoredEvent]:
        return self._page("events_after", after=position, limit=limit)

    def stream_page(self, layer: Layer, after: int) -> list[StoredEvent]:
        return self._page("stream_events", stream=layer.stream, after=after, until=layer.position)

    def stream_events(self, layer: Layer, after: int = 0) -> Iterator[StoredEvent]:
        while page := self.stream_page(layer, after):
            yield from page
            after = page[-1].position

    def dimension_events(self, layer: Layer, after: int) -> list[ContentEvent]:
        parameters = {"aggregate": "", "after": after, **layer_parameters((layer,))}
        return list(map(content_event, self._page("node_events", **parameters)))

    def stream_length(self, layer: Layer) -> int:
        return int(self._rows("stream_length", [layer.stream, layer.position])[0][0])

    def request_beginnings(self, stream: int, positions: Collection[int]) -> set[int]:
        """Those of the stream's positions at which a request made its first event there."""
        parameters = {"stream": stream, "positions": integer_array(positions)}
        return {position for (position,) in self._rows("request_beginnings", parameters)}

    def registered(self, keys: Collection[str], after: int, until: int) -> dict[str, RegistryEvent]:
        """The last event between the positions for each `registry_key`."""
        rows = self._rows("registered", {"keys": as_json(keys), "after": after, "until": until})
        return {key: _registry_event(*event) for key, *event in rows}

    def registered_below(self, prefix: str) -> list[tuple[int, RegistryEvent]]:
        """The last event of each key that begins so, up to a colon, by its position."""
        rows = sorted(self._rows("registered_between", [prefix, f"{prefix[:-1]};"]))
        return [(position, _registry_event(*event)) for position, *event in rows]

    def registered_assets(self, until: int) -> Iterator[RegistryEvent]:
        """The last event of each asset and variant."""
        return (_registry_event(*row) for row in reversed(self._rows("registered_assets", [until])))

    def erased_after(self, position: int) -> set[str]:
        """The aggregates that have lost values since."""
        return {id_ for (id_,) in self._rows("erased_after", [ERASURES_KEY, position])}

    def node_events(
        self, workspace: WorkspaceRecord, position: int, aggregate_id: str, after: int, limit: int
    ) -> list[StoredEvent]:
        layers = layer_parameters(workspace.layers(position))
        return self._page("node_events", aggregate=aggregate_id, after=after, limit=limit, **layers)

    def taggings(self, workspace: WorkspaceRecord, aggregate_id: str) -> Iterator[StoredEvent]:
        """The events that gave an aggregate any tag, the newest first."""
        parameters = {"aggregate": aggregate_id, **layer_parameters(workspace.layers(LATEST))}
        before = OPEN
        while rows := self._rows("last_tagging", parameters | {"before": before}):
            yield (event := StoredEvent._make(rows[0]))
            before = event.position

    def event_at(self, position: int) -> StoredEvent | None:
        return next(iter(self._page("event_at", position=position)), None)

    def earlier_events(
        self, layers: Sequence[Layer], aggregate_id: str, before: int, name: str, limit: int
    ) -> list[StoredEvent]:
        """Newest first, those that make one of the aggregate's nodes or may set the named value."""
        asked = {"aggregate": aggregate_id, "before": before, "name": as_json(name), "limit": limit}
        return self._page("earlier_events", **asked, **layer_parameters(layers))

    def has_contested(self, stream: int) -> bool:
        return bool(self._rows("any_contested", [stream]))

    def last_node_events(
        self, workspace: WorkspaceRecord, position: int, ids: Collection[str], of_type: str = ""
    ) -> dict[str, int | None]:
        """The position of each aggregate's newest event that the workspace showed then."""
        layers = layer_parameters(workspace.layers(position))
        parameters = {"ids": as_json(list(ids)), "type": of_type, **layers}
        return dict(self._rows("last_node_events", parameters))


@contextmanager
def at_head(database: Database, repository: str) -> Iterator[tuple[EventLog, StoredGraph]]:
    """In one snapshot: this graph keeps no past, so its head may be compacted away at any time."""
    with database.borrow() as connection, connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        log = EventLog(connection, repository)
        yield log, StoredGraph(connection, schema_of(repository), log.head())
