"""The worker's copy of the graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NoReturn, cast

import msgspec

from projection_worker.content_graph.moments import MOMENTS
from projection_worker.content_graph.requests import RequestTracker
from treering.graph.apply import Moment, apply_event, named_aggregates, prefetch
from treering.graph.queries.graph import LocalGraph
from treering.graph.queries.reading import Reading
from treering.graph.source import GraphSource
from treering.graph.stored import StoredGraph
from treering.graph.unit_of_work import UnitOfWork
from treering.hooks import CompletedRequest, Projection, ProjectionContext
from treering.model.events import Envelope, Event
from treering.model.queries import Graph
from treering.postgres.schemas import migrate


class _NotYet:
    def __getattr__(self, name: str) -> NoReturn:
        raise RuntimeError("The graph can be read in the hook's methods, not while it is built.")


class ContentGraphProjection(Projection):
    def __init__(self, context: ProjectionContext) -> None:
        super().__init__(context)
        self._reading = Reading(cast(GraphSource, _NotYet()), context.model)
        self._graph = UnitOfWork("")
        self._tracker = RequestTracker(self._graph, context.node_types)
        self._moments: list[tuple[int, datetime]] = []

    @property
    def state(self) -> Graph:
        return LocalGraph(self._reading)

    def set_up(self, is_new: bool) -> None:
        migrate(self.context.connection, self.context.batch.schema, "treering.graph")

    def before_batch(self, position: int) -> None:
        self._graph.schema = self.context.batch.schema
        self._graph.begin(self.context.connection, position)
        self._reading.source = self._graph

    def prefetch(self, events: Sequence[Event]) -> None:
        prefetch(self._graph, named_aggregates(events))

    def apply(self, event: Event, envelope: Envelope) -> None:
        self._tracker.before(event, envelope)
        moment = Moment(envelope.position, envelope.recorded_at, envelope.initiated_at)
        apply_event(self._graph, event, moment, size=len(msgspec.json.encode(event)))
        if envelope.ends_request:
            self._moments.append((envelope.position, envelope.recorded_at))

    def completed_request(self) -> CompletedRequest:
        return self._tracker

    def checkpoint(self) -> Callable[[], None]:
        """A hook's query may write pending rows inside its savepoint; they are written again."""
        written = self._graph.written
        return lambda: setattr(self._graph, "written", written)

    def before_commit(self) -> None:
        writes = self._graph.writes()
        writes.insert(MOMENTS, self._moments)
        self._graph.write_until(self._graph.recorded, along=writes)
        self._moments = []

    def after_commit(self, position: int) -> None:
        self._graph.committed(position)
        # Without the lock, another replica may be writing already.
        self._reading.source = StoredGraph(
            self.context.connection, self.context.batch.schema, position
        )
