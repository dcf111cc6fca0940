"""The URI path projection.

It keeps a graph of its own, without the properties and references that routing ignores. Paths are
not stored but follow from that graph when they are read. So drafts resolve, a fork writes one row,
and changed node types or routing need no rebuild.
"""

from __future__ import annotations

from collections.abc import Sequence

from projection_worker.content_graph.projection import ContentGraphProjection
from projection_worker.urls.requests import UrlTracker
from projection_worker.urls.router import Router
from projection_worker.urls.slim_events import concerns_routing, slimmed
from projection_worker.urls.tables import UrlTables
from treering.config.routing import Routing
from treering.graph.stored import StoredGraph
from treering.hooks import ProjectionContext
from treering.model.events import DimensionEvent, Envelope, Event
from treering.model.identifiers import LIVE
from treering.model.urls import Urls
from treering.postgres.schemas import migrate


class UrlProjection(ContentGraphProjection):
    _tracker: UrlTracker

    def __init__(self, context: ProjectionContext) -> None:
        super().__init__(context)
        self._routing = Routing(context.options, context.model)
        self._tracker = UrlTracker(self._graph, self._routing)
        self._tables = UrlTables(self._graph)

    @property
    def state(self) -> Urls:  # type: ignore[override]
        return Router(self._tables, self._routing)

    def set_up(self, is_new: bool) -> None:
        super().set_up(is_new)
        migrate(self.context.connection, self.context.batch.schema, "projection_worker.urls")

    def before_batch(self, position: int) -> None:
        super().before_batch(position)
        self._tables.graph = self._graph

    def prefetch(self, events: Sequence[Event]) -> None:
        super().prefetch([each for each in events if concerns_routing(each)])

    def apply(self, event: Event, envelope: Envelope) -> None:
        if concerns_routing(event):
            super().apply(slimmed(event, envelope.position), envelope)
        else:
            self._tracker.before(event, envelope)
            if envelope.ends_request:
                self._moments.append((envelope.position, envelope.recorded_at))
        if isinstance(event, DimensionEvent) and event.workspace_name == LIVE:
            self._tables.copy_departures(event.source, event.target)
        if envelope.ends_request:
            self._tables.add_departures(self._tracker.departures(), envelope.position)

    def after_commit(self, position: int) -> None:
        super().after_commit(position)
        self._tables.graph = StoredGraph(self.context.connection, self._graph.schema, position)
