"""The worker's copy of the graph, and what it shares with other projections that keep one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NoReturn, cast

from projection_worker.content_graph.draft_edits import (
    DRAFT_EDITS,
    erase_author,
    row_for,
    rows_for_renewal,
)
from projection_worker.content_graph.hooks_graph import HooksGraph
from projection_worker.content_graph.journal import Journal
from projection_worker.content_graph.positions import POSITIONS
from projection_worker.content_graph.requests import GraphRequest
from projection_worker.content_graph.stale_tags import ContentGraphRequest, StaleTags
from projection_worker.subscriptions.hook_caller import HookCaller
from treering._server.graph.apply import EventOccasion, apply_event
from treering._server.graph.leaves import prefetch_leaves, removed_aggregates
from treering._server.graph.listed import fill_listed
from treering._server.graph.prefetching import named_aggregates, prefetch
from treering._server.graph.queries.context import QueryContext
from treering._server.graph.source import GraphSource, require_workspace
from treering._server.graph.stored import StoredGraph
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.graph.versions import Layout
from treering._server.postgres.connections import Connection
from treering._server.postgres.schemas import migrate
from treering._server.postgres.writes import Table, Writes
from treering.hooks import CompletedRequest, ContentRequest, Projection, ProjectionContext
from treering.model.events import (
    AssetVariantWasRegistered,
    ContentEvent,
    Envelope,
    Event,
    ScheduledRequestWasRefused,
    ValuesWereErased,
    WorkspaceWasForkedAnew,
)
from treering.model.queries import Graph
from treering.model.schedule import refusal_trigger

_ASSET_VARIANTS = Table("asset_variants", variant="text", position="bigint", original="text")


class GraphProjection(Projection):
    """Keeps a graph, so its hooks can hear of node changes. Subclasses give them a `state`."""

    handles_erasure = True

    def __init__(self, context: ProjectionContext) -> None:
        super().__init__(context)
        self._caller = cast(HookCaller, context.batch)
        self.graph = UnitOfWork("")
        self.journal = Journal(self.graph)
        self._positions: list[tuple[int, datetime]] = []
        self._prefetched: Sequence[Event] = ()

    @property
    def connection(self) -> Connection:
        """The worker's own, where `context.connection` is the guarded one for users' SQL."""
        return self._caller.own_connection

    def read_from(self, source: UnitOfWork | StoredGraph) -> None:
        """Point `state` at this source. Hooks keep the object that they were built with."""
        raise NotImplementedError

    def refuse_reads(self, reason: str) -> None:
        self.read_from(cast(StoredGraph, _Unreadable(reason)))

    def set_up(self, is_new: bool) -> None:
        migrate(self.connection, self.context.batch.schema, "treering._server.graph")

    def before_batch(self, position: int) -> None:
        self.graph.schema = self.context.batch.schema
        self.graph.begin(self.connection, position)
        if position == 0:
            self.graph.note_empty_tables()
        self.journal.batch_start = position
        self.read_from(self.graph)

    def prefetch(self, events: Sequence[Event]) -> None:
        self._load(events)
        self._prefetched = events

    def _load(self, events: Sequence[Event]) -> None:
        prefetch(self.graph, named_aggregates(events), with_ancestors=True)
        prefetch_leaves(self.graph, removed_aggregates(events))

    def change_graph(
        self, event: Event, envelope: Envelope, initiated_at: datetime, json: str
    ) -> None:
        self.note(event, envelope)
        occasion = EventOccasion(envelope.position, envelope.recorded_at, initiated_at)
        apply_event(self.graph, event, occasion, json)
        if isinstance(event, ValuesWereErased):
            self.journal.note_erasure(event)
        if self._prefetched and self.graph.is_empty:
            # It has run over. Only once, since these events alone may be too much for it.
            events, self._prefetched = self._prefetched, ()
            self._load(events)
        elif self.graph.is_worth_writing:
            self._write(wait=False)

    def note(self, event: Event, envelope: Envelope) -> None:
        """All that an event needs if it is to leave the graph as it is."""
        self.journal.note_event(event, envelope)
        if envelope.ends_request:
            self._positions.append((envelope.position, envelope.recorded_at))

    def completed_request(self) -> CompletedRequest:
        return GraphRequest(self.journal, self.context.node_types)

    def checkpoint(self) -> Callable[[], None]:
        """A hook's query may write pending rows inside its savepoint; they are written again."""
        mark = self.graph.mark()
        return lambda: self.graph.roll_back_writes(mark)

    def before_commit(self) -> None:
        self._write(wait=True)

    def _write(self, wait: bool) -> None:
        self.graph.write(self._rows_beside_graph(), wait=wait)

    def _rows_beside_graph(self) -> Writes:
        """They are pending no more."""
        writes = self.graph.writes()
        writes.insert(POSITIONS, self._positions)
        self._positions = []
        return writes

    def after_commit(self, position: int) -> None:
        self.graph.committed(position)
        self._prefetched = ()
        # Without the lock, another replica may be writing already.
        self.read_from(StoredGraph(self.connection, self._caller.lasting_schema, position))


class _Unreadable:
    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __getattr__(self, name: str) -> NoReturn:
        raise RuntimeError(self._reason)


class ContentGraphProjection(GraphProjection):
    def __init__(self, context: ProjectionContext) -> None:
        super().__init__(context)
        self.graph.layout = Layout(is_listed=True)
        not_yet = _Unreadable("The graph can be read in the hook's methods, not while it is built.")
        self._query_context = QueryContext(
            cast(GraphSource, not_yet), context.model, is_listed=True
        )
        self._stale_tags = StaleTags(self.journal, context.model)
        self._asset_variants: list[tuple[str, int, str]] = []
        self._draft_edits: list[tuple[Any, ...]] = []

    @property
    def state(self) -> Graph:
        return HooksGraph(self._query_context)

    def read_from(self, source: UnitOfWork | StoredGraph) -> None:
        self._query_context.source = source

    def completed_request(self) -> ContentRequest:
        return ContentGraphRequest(self.journal, self.context.node_types, self._stale_tags)

    def set_up(self, is_new: bool) -> None:
        super().set_up(is_new)
        migrate(self.connection, self.context.batch.schema, "projection_worker.content_graph")
        fill_listed(self.connection, self.context.batch.schema)

    def apply(self, event: Event, envelope: Envelope) -> None:
        if isinstance(event, ContentEvent):
            workspace = self.graph.workspace(event.workspace_name)
            if workspace and workspace.inherited:
                self._draft_edits.append(row_for(workspace.stream, event, envelope))
        elif isinstance(event, WorkspaceWasForkedAnew) and event.renewal:
            stream = require_workspace(self.graph, event.workspace_name).stream
            self._draft_edits += rows_for_renewal(stream, event.renewal, envelope)
        elif isinstance(event, AssetVariantWasRegistered):
            variant = event.variant
            row = (variant.identifier, envelope.position, variant.original_asset_identifier)
            self._asset_variants.append(row)
        elif isinstance(event, ScheduledRequestWasRefused):
            self.context.batch.trigger(refusal_trigger(event, envelope))
        elif isinstance(event, ValuesWereErased) and event.erased_author:
            # Rows that are still pending may have the name too.
            self._write(wait=True)
            erase_author(self.connection, self.graph.schema, event.erased_author)
        self.change_graph(event, envelope, envelope.initiated_at, self._caller.payload)

    def _rows_beside_graph(self) -> Writes:
        writes = super()._rows_beside_graph()
        writes.insert(_ASSET_VARIANTS, self._asset_variants)
        writes.insert(DRAFT_EDITS, self._draft_edits)
        self._asset_variants, self._draft_edits = [], []
        return writes
