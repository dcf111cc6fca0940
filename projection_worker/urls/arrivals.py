"""New pages that compete with nobody for their paths.

They leave all other URLs as they are. So while a workspace gets nothing else, a batch keeps its
sitemaps from one request to the next, and a new page costs the same at any depth.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from projection_worker.urls.outline import Entry, Outline
from projection_worker.urls.sitemap import Sitemap
from projection_worker.urls.tables import UrlTables
from treering._server.config.routing import Routing
from treering._server.graph.records import NO_PARENT, Aggregate
from treering._server.graph.source import require_workspace
from treering.model.points import Point
from treering.model.urls import Page


class Arrivals:
    def __init__(self, tables: UrlTables, routing: Routing) -> None:
        self._tables = tables
        self._routing = routing
        # By workspace. The second holds those that lack the present request.
        self._current: dict[str, dict[Point, Sitemap]] = {}
        self._outdated: dict[str, dict[Point, Sitemap]] = {}

    def note_request(self, workspace_names: Iterable[str]) -> None:
        """These have changed. Their sitemaps are lost unless `pages` brings them up to date."""
        self._outdated = {name: self._current.pop(name, {}) for name in workspace_names}

    def pages(self, workspace_name: str, created: Sequence[Aggregate]) -> list[Page] | None:
        """For a request that has only created these. None if other URLs may have changed too."""
        sitemaps, pages = self._outdated.pop(workspace_name, {}), []
        for point in sorted({point for each in created for point in each.placements}, key=str):
            if point not in sitemaps:
                sitemaps[point] = self._sitemap(workspace_name, point)
            sitemap = sitemaps[point]
            entries = list(filter(None, map(sitemap.outline.add, created)))
            if not all(_is_alone(sitemap.outline, each) for each in entries):
                return None
            pages += [page for each in entries if (page := sitemap.page(each.id))]
        self._current[workspace_name] = sitemaps
        return pages

    def _sitemap(self, workspace_name: str, point: Point) -> Sitemap:
        graph, routing = self._tables.graph, self._routing
        view = graph.view(require_workspace(graph, workspace_name))
        outline = Outline(view, point, self._tables, routing.model)
        return Sitemap(outline, routing.with_imported(self._tables.imported_sites(workspace_name)))


def _is_alone(outline: Outline, entry: Entry) -> bool:
    """Sites compete across roots, and a root may find orphans waiting. So neither counts."""
    if entry.parent_id == NO_PARENT:
        return False
    if (parent := outline.entry(entry.parent_id)) is None:
        return True
    return parent.parent_id != NO_PARENT and len(outline.claimants(parent.id, entry.segment)) == 1
