"""What the request in hand has done to URLs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, partial

from projection_worker.content_graph.journal import Journal, Touch
from projection_worker.content_graph.node_changes import Rewound
from projection_worker.content_graph.requests import GraphRequest
from projection_worker.urls.arrivals import Arrivals
from projection_worker.urls.claims import takes_part
from projection_worker.urls.outline import Entry, Outline
from projection_worker.urls.sitemap import Sitemap
from projection_worker.urls.tables import Departure, UrlTables
from treering._server.config.routing import Routing
from treering._server.graph.queries.differences import differing_places
from treering._server.graph.records import NO_PARENT
from treering._server.graph.traversal import chunks
from treering.model.identifiers import LIVE
from treering.model.points import Point
from treering.model.urls import Page, UrlChange

# With the state before.
_Difference = tuple[Outline, Page | None, Page | None]


class UrlRequest(GraphRequest):
    """Is the `RoutedRequest` that hooks get."""

    def __init__(
        self, journal: Journal, tables: UrlTables, routing: Routing, arrivals: Arrivals
    ) -> None:
        super().__init__(journal, routing.model.node_types)
        self._tables = tables
        self._routing = routing
        self._arrivals = arrivals
        self._arrived: dict[str, list[Page] | None] = {}
        # By workspace: the touches of roots and pages, or None for a change of the whole.
        self._routed: dict[str, list[Touch] | None] = {}
        for name, touches in journal.touches.items():
            # Nothing tells any more which URLs an erased segment was part of.
            if name in journal.wholly_changed or journal.erasure:
                self._routed[name] = None
            elif routed := list(filter(self._is_routed, touches.values())):
                self._routed[name] = routed

    def _is_routed(self, touch: Touch) -> bool:
        old, new, model = touch.old, touch.new, self._routing.model
        return (new is not None and takes_part(model, new.node_type_name)) or (
            old is not None and takes_part(model, old.node_type_name)
        )

    def routed_workspaces(self) -> Mapping[str, bool]:
        return {name: touches is None for name, touches in self._routed.items()}

    def url_changes(
        self, workspace_name: str = LIVE, reordered: bool = False
    ) -> Iterator[UrlChange]:
        if workspace_name not in self._routed:
            return
        last, allows = self.last, self._routing.model.dimensions.allows
        author = last.author
        for point, before, after in self._pages(workspace_name):
            if allows(point) and (reordered or before != after):
                yield UrlChange(
                    before=before,
                    after=after,
                    workspace_name=workspace_name,
                    position=last.position,
                    request_id=last.request_id,
                    author=author,
                )

    def _pages(self, name: str) -> Iterable[tuple[Point, Page | None, Page | None]]:
        if name not in self._arrived:
            touches = self._routed[name] or ()
            created = [each.new for each in touches if each.new and not each.old]
            only_creates = 0 < len(created) == len(touches)
            self._arrived[name] = self._arrivals.pages(name, created) if only_creates else None
        if (arrived := self._arrived[name]) is not None:
            return [(page.point, None, page) for page in arrived]
        differences = self._differences(name, with_new_nodes=True)
        return ((outline.point, before, after) for outline, before, after in differences)

    def departures(self) -> Iterator[Departure]:
        """The pages that have left their URL in live, as they were."""
        touches = self._routed.get(LIVE, ())
        if touches is None or any(each.old for each in touches):
            for before, old, new in self._differences(LIVE, with_new_nodes=False):
                if old and (new is None or (old.site, old.path) != (new.site, new.path)):
                    yield Departure(old, before.segments_of(old.node_aggregate_id))

    def _differences(self, name: str, with_new_nodes: bool) -> Iterator[_Difference]:
        if (span := self.journal.span(name)) is None:
            return
        stored, earlier, now, ids = span
        if self.journal.erasure:
            # Their old URLs must not be told, so the pages count as new.
            earlier = dict.fromkeys(earlier)
        rewound, model, tables = Rewound(stored, earlier), self._routing.model, self._tables
        if not with_new_nodes:
            # An import begins with nothing, so none of its nodes need be looked up.
            if not earlier and not stored.child_ids(NO_PARENT):
                return
            ids = (id_ for chunk in chunks(ids, 512) for id_ in rewound.aggregates(chunk))

        routing = self._routing.with_imported(tables.imported_sites(name))

        @cache
        def comparison(point: Point) -> _Comparison:
            before = Sitemap(Outline(stored, point, tables, model, earlier), routing)
            after = Sitemap(Outline(now, point, tables, model), routing)
            return _Comparison(before, after)

        for places in chunks(differing_places(rewound, now, ids, partial(takes_part, model))):
            by_point: dict[Point, list[str]] = defaultdict(list)
            for id_, point in places:
                by_point[point].append(id_)
            for point, changed in by_point.items():
                yield from comparison(point).following_from(changed)


class _Comparison:
    """Two states of one point. It reports each page once."""

    def __init__(self, before: Sitemap, after: Sitemap) -> None:
        self._before = before
        self._after = after
        self._seen: set[str] = set()

    def following_from(self, changed_ids: Collection[str]) -> Iterator[_Difference]:
        """These nodes, the siblings that lose a path to them or win one, and all below those."""
        sitemaps = (self._before, self._after)
        level = [entry for each in sitemaps for entry in each.outline.entries(changed_ids)]
        level += self._rivals(level)
        roots = {entry.id for entry in level if entry.parent_id == NO_PARENT}
        while level:
            parents = []
            for id_ in (entry.id for entry in level if entry.id not in self._seen):
                self._seen.add(id_)
                old, new = self._before.route(id_), self._after.route(id_)
                pages = (old.page if old else None, new.page if new else None)
                is_reordered = old and new and old.order != new.order
                if any(pages) and (pages[0] != pages[1] or is_reordered):
                    yield self._before.outline, *pages
                if (old and old.inheritance) != (new and new.inheritance):
                    parents.append(id_)
            level = [child for each in sitemaps for child in each.outline.all_children(parents)]
            # Sites compete across roots.
            level += self._rivals([entry for entry in level if entry.parent_id in roots])

    def _rivals(self, claims: list[Entry]) -> list[Entry]:
        outlines = (self._before.outline, self._after.outline)
        return list(filter(None, (each.holder_for(x) for x in claims for each in outlines)))
