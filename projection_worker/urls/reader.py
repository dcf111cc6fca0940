"""Runs queries of URLs on one snapshot, as one caller sees it."""

from __future__ import annotations

from collections.abc import Mapping

from projection_worker.content_graph.snapshot import Snapshot
from projection_worker.urls.router import Router
from projection_worker.urls.sitemap import Sitemap
from projection_worker.urls.tables import UrlTables
from treering._server.access.rights import Access
from treering._server.access.visible_graph import Reader, visible_graph
from treering._server.config.configuration import Configuration, RepositoryConfiguration
from treering._server.config.routing import URLS, Routing
from treering._server.graph.pages import is_document
from treering._server.graph.source import View
from treering.errors import SubscriptionNotFound
from treering.model.cache_tags import past_tag
from treering.model.identifiers import REMOVED
from treering.model.points import Point
from treering.model.url_tags import UrlTags, url_permissions_tag
from treering.model.urls import Page


class Routings:
    def __init__(self, configuration: Configuration) -> None:
        self._by_repository = {
            each.id: Routing(each.projections[URLS].component.settings.options, each.model)
            for each in configuration.repositories.values()
            if URLS in each.projections
        }

    def of(self, repository: RepositoryConfiguration) -> Routing:
        if routing := self._by_repository.get(repository.id):
            return routing
        raise SubscriptionNotFound(
            f"The repository {repository.id!r} has no URLs. Either the projection `urls` is "
            f"disabled, or the `documentType` {repository.model.document_type} is not declared."
        )


class UrlReader(Router):
    """A snapshot never changes, so its queries share what they have worked out."""

    def __init__(
        self,
        snapshot: Snapshot,
        access: Access,
        routing: Routing,
        workspace_name: str,
        include_hidden: bool,
    ) -> None:
        model = routing.model
        tags = self.cache_tags = {past_tag(model.repository)} if snapshot.is_past else set()

        def on_hidden() -> None:
            # A rival may have the hidden page's URL, which no other tag would tell of.
            tags.add(UrlTags(model.repository, workspace_name).conflicts)

        reader = Reader(REMOVED, lambda: tags.add(url_permissions_tag(model.repository)), on_hidden)
        graph = visible_graph(snapshot.graph, access, model, snapshot.latest.position, reader)
        super().__init__(UrlTables(graph), routing, workspace_name, include_hidden, tags.add)
        self._fixed_routing, self._fixed_view = super()._routing, super()._view
        self._sitemaps: dict[Point, Sitemap] = {}
        self._is_anonymous = access.is_anonymous

    @property
    def _routing(self) -> Routing:
        return self._fixed_routing

    @property
    def _view(self) -> View:
        return self._fixed_view

    def _sitemap(self, coordinates: Mapping[str, str]) -> Sitemap:
        point = coordinates if isinstance(coordinates, Point) else Point.of(coordinates)
        if point not in self._sitemaps:
            self._sitemaps[point] = super()._sitemap(point)
        return self._sitemaps[point]

    def _page(self, sitemap: Sitemap, id_: str) -> Page | None:
        """`find_url` tells a disabled page's URL, but only to a caller with a token."""
        page = super()._page(sitemap, id_)
        return None if page and page.is_hidden and self._is_anonymous else page

    def is_document(self, node_type_name: str) -> bool:
        return is_document(self._configured.model, node_type_name)

    def home_id(self, page: Page) -> str:
        home = self._sitemap(page.point).outline.site_holder(page.site)
        return home.id if home else ""
