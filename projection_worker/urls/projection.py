"""The URI path projection.

It keeps a graph of its own, without the properties and references that routing ignores. Paths are
not stored but follow from that graph when they are read. So drafts resolve, a fork writes one row,
and changed node types or routing need no rebuild.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from projection_worker.content_graph.projection import GraphProjection
from projection_worker.urls.arrivals import Arrivals
from projection_worker.urls.claims import Claims
from projection_worker.urls.original_requests import PartedJournal, begins_original_request
from projection_worker.urls.requests import UrlRequest
from projection_worker.urls.router import Router
from projection_worker.urls.slim_events import changes_permissions, concerns_routing, slimmed
from projection_worker.urls.tables import UrlTables, forget_departures, served_by_0_1
from treering._server.config.routing import Routing
from treering._server.graph.source import require_workspace
from treering._server.graph.stored import StoredGraph
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.graph.versions import Layout
from treering._server.postgres.schemas import migrate
from treering.hooks import ProjectionContext
from treering.model import events as e
from treering.model.identifiers import LIVE
from treering.model.urls import Urls


class UrlProjection(GraphProjection):
    journal: PartedJournal
    _arrivals: Arrivals

    def __init__(self, context: ProjectionContext) -> None:
        super().__init__(context)
        self.graph.layout = Layout(has_fields=False)
        self.journal = PartedJournal(self.graph)
        self._routing = Routing(context.options, context.model)
        self._tables = UrlTables(self.graph)
        self._claims = Claims(self.graph, context.model)

    @property
    def state(self) -> Urls:
        return Router(self._tables, self._routing)

    def read_from(self, source: UnitOfWork | StoredGraph) -> None:
        self._tables.read_from(source)

    def set_up(self, is_new: bool) -> None:
        super().set_up(is_new)
        migrate(self.connection, self.context.batch.schema, "projection_worker.urls")

    def before_batch(self, position: int) -> None:
        super().before_batch(position)
        self._arrivals = Arrivals(self._tables, self._routing)

    def prefetch(self, events: Sequence[e.Event]) -> None:
        super().prefetch([each for each in events if concerns_routing(each)])

    def apply(self, event: e.Event, envelope: e.Envelope) -> None:
        if not self.journal.is_in_request:
            self._claims.begin_request(envelope.position - 1)
        elif begins_original_request(envelope):
            self._add_departures(envelope.position - 1)
            self._claims.begin_request(envelope.position - 1)
            self.journal.begin_part()
            # It brings redirects, which no page's net change would tell of.
            self.journal.wholly_changed.update(self.journal.touches)
        if concerns_routing(event):
            self._change_graph(event, envelope)
        else:
            self.note(event, envelope)
        match event:
            case e.DimensionEvent():
                # It takes redirects along, which no page's change would tell of either.
                self.journal.wholly_changed.add(event.workspace_name)
                if event.workspace_name == LIVE:
                    self._tables.copy_departures(event.source, event.target)
            case e.NodePropertiesWereSet() if changes_permissions(event):
                # No page changes, but some callers gain or lose it, with all below it.
                self.journal.wholly_changed.add(event.workspace_name)
            case e.SitesWereImported():
                # Its hosts now lead elsewhere.
                self.journal.wholly_changed.add(event.workspace_name)
                stream = require_workspace(self.graph, event.workspace_name).stream
                self._tables.add_imported_sites(stream, event.sites, envelope.position)
            case e.ValuesWereErased():
                forget_departures(self.connection, self.graph.schema, event.nodes)
                return
        if envelope.ends_request:
            self._add_departures(envelope.position)

    def _change_graph(self, event: e.Event, envelope: e.Envelope) -> None:
        workspace = old = None
        if isinstance(event, e.NodeEvent) and not self._is_from_0_1(envelope):
            workspace = self.graph.workspace(event.workspace_name)
            old = workspace and self.graph.view(workspace).aggregate(event.node_aggregate_id)
        event = slimmed(event, envelope.position, len(workspace.fork) if workspace else 0)
        # No URL depends on when an editor acted, and what is left of the event weighs nothing.
        self.change_graph(event, envelope, envelope.recorded_at, "")
        if workspace and old:
            self._claims.renew(workspace, old, envelope.position)

    def _is_from_0_1(self, envelope: e.Envelope) -> bool:
        """Then the older page won, and the URLs that it won are in use."""
        if self._served_by_0_1 is None:
            return False
        position, upgraded_at = self._served_by_0_1
        return envelope.position <= position and envelope.recorded_at <= upgraded_at

    @cached_property
    def _served_by_0_1(self) -> tuple[int, datetime] | None:
        return served_by_0_1(self.connection, self.context.model.repository)

    def _add_departures(self, position: int) -> None:
        if self.journal.part.has_replaced_in(LIVE):
            request = UrlRequest(self.journal.part, self._tables, self._routing, self._arrivals)
            self._tables.add_departures(request.departures(), position)

    def completed_request(self) -> UrlRequest:
        request = UrlRequest(self.journal, self._tables, self._routing, self._arrivals)
        self._arrivals.note_request(request.routed_workspaces())
        return request
