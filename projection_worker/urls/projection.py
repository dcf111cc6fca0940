"""The URI path projection.

It keeps a graph of its own, without the properties and references that routing ignores. Paths are
not stored but follow from that graph when they are read. So drafts resolve, a fork writes one row,
and changed node types or routing need no rebuild.
"""

from __future__ import annotations

from collections.abc import Sequence

from projection_worker.content_graph.projection import GraphProjection
from projection_worker.urls.requests import UrlRequest
from projection_worker.urls.router import Router
from projection_worker.urls.slim_events import changes_permissions, concerns_routing, slimmed
from projection_worker.urls.tables import UrlTables
from treering._server.config.routing import Routing
from treering._server.graph.stored import StoredGraph
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.postgres.schemas import migrate
from treering.hooks import ProjectionContext
from treering.model.events import DimensionEvent, Envelope, Event, NodePropertiesWereSet
from treering.model.identifiers import LIVE
from treering.model.urls import Urls


class UrlProjection(GraphProjection):
    def __init__(self, context: ProjectionContext) -> None:
        super().__init__(context)
        self._routing = Routing(context.options, context.model)
        self._tables = UrlTables(self.graph)

    @property
    def state(self) -> Urls:
        return Router(self._tables, self._routing)

    def read_from(self, source: UnitOfWork | StoredGraph) -> None:
        self._tables.graph = source

    def set_up(self, is_new: bool) -> None:
        super().set_up(is_new)
        migrate(self.connection, self.context.batch.schema, "projection_worker.urls")

    def prefetch(self, events: Sequence[Event]) -> None:
        super().prefetch([each for each in events if concerns_routing(each)])

    def apply(self, event: Event, envelope: Envelope) -> None:
        if concerns_routing(event):
            super().apply(slimmed(event, envelope.position), envelope)
        else:
            self.note(event, envelope)
        if isinstance(event, DimensionEvent):
            # It takes redirects along, which no page's change would tell of.
            self.journal.wholly_changed.add(event.workspace_name)
            if event.workspace_name == LIVE:
                self._tables.copy_departures(event.source, event.target)
        elif isinstance(event, NodePropertiesWereSet) and changes_permissions(event):
            # No page changes, but some callers gain or lose it, with all below it.
            self.journal.wholly_changed.add(event.workspace_name)
        if envelope.ends_request:
            self._tables.add_departures(self.completed_request().departures(), envelope.position)

    def completed_request(self) -> UrlRequest:
        return UrlRequest(self.journal, self._tables, self._routing)
