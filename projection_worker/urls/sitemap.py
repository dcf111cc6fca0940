"""Which node has which URL, in one workspace at one point. Worked out as it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from projection_worker.urls.outline import Entry, Outline
from treering._server.config.routing import Routing
from treering._server.config.url_spelling import encoded
from treering._server.graph.records import NO_PARENT
from treering._server.graph.traversal import Visit, lineage, pre_order, visits_along
from treering.errors import InvalidArgumentException
from treering.model.urls import Page, TargetMode


class Route(NamedTuple):
    """An entry that can be reached, with what follows from its ancestors."""

    entry: Entry
    # None for a root.
    site: str | None
    path: str
    is_hidden: bool
    # Its sort key, after those of the ancestors between it and the next page above.
    order: tuple[str, ...]
    # None for a root or an undeclared type, which are only passed through.
    page: Page | None

    @property
    def inheritance(self) -> tuple[object, ...]:
        """All that its children's routes take from it."""
        return self.site, self.path, self.is_hidden, () if self.page else self.order


class Sitemap:
    def __init__(self, outline: Outline, routing: Routing) -> None:
        self.outline = outline
        self.point = outline.point
        self._routing = routing
        self._routes: dict[str, Route | None] = {}

    def page(self, id_: str) -> Page | None:
        route = self.route(id_)
        return route.page if route else None

    def route(self, id_: str) -> Route | None:
        line: list[Entry] = []
        above = id_
        while above != NO_PARENT and above not in self._routes:
            self._routes[above] = None
            if entry := self.outline.entry(above):
                line.append(entry)
                above = entry.parent_id
        for entry in reversed(line):
            if entry.parent_id == NO_PARENT:
                order = (entry.placement.sort_key,)
                self._routes[entry.id] = Route(entry, None, "", entry.is_disabled, order, None)
            elif (parent := self._routes[entry.parent_id]) and self._holds_place(parent, entry):
                self._routes[entry.id] = self._below(parent, entry)
        return self._routes.get(id_)

    def _holds_place(self, parent: Route, entry: Entry) -> bool:
        site_at_home = None if parent.path else parent.site
        if site_at_home and self._routing.is_prefix(site_at_home, self.point, entry.segment):
            return False
        return self.outline.holder_for(entry) == entry

    def _below(self, parent: Route, entry: Entry) -> Route:
        if parent.site is None:
            site, path = entry.site_name, ""
        else:
            site, path = parent.site, f"{parent.path}/{encoded(entry.segment)}".removeprefix("/")
        is_hidden = parent.is_hidden or entry.is_disabled or not self._routing.is_online(site)
        order = (*(() if parent.page else parent.order), entry.placement.sort_key)
        page = self._page(entry, site, path, is_hidden) if entry.is_document else None
        return Route(entry, site, path, is_hidden, order, page)

    def _page(self, entry: Entry, site: str, path: str, is_hidden: bool) -> Page:
        routing, mode = self._routing, None
        shortcut_type = routing.spelling(site).settings.shortcut_type
        if routing.model.node_types.is_of_type(entry.node_type_name, shortcut_type):
            known = (each for each in TargetMode if each == entry.target_mode)
            mode = next(known, TargetMode.FIRST_CHILD_NODE)
        return Page(
            node_aggregate_id=entry.id,
            point=self.point,
            node_type_name=entry.node_type_name,
            parent_id=entry.parent_id if path else None,
            site=site,
            path=path,
            url=routing.url(site, self.point, path),
            is_hidden=is_hidden,
            target_mode=mode,
            target=entry.target if mode is TargetMode.SELECTED_TARGET else None,
        )

    def pages_at(self, site: str, segments: Sequence[str]) -> list[Page]:
        """In any Unicode form. There is seldom more than one, and the exact one comes first."""
        outline = self.outline
        level = list(filter(None, [outline.site_holder(site)]))
        for segment in segments:
            level = [x for above in level for x in outline.holders_in_any_form(above.id, segment)]
        path = "/".join(map(encoded, segments))
        pages = filter(None, (self.page(each.id) for each in level))
        return sorted(pages, key=lambda page: (page.path != path, page.path))

    def child_pages(self, parent_id: str) -> Iterator[Page]:
        documents = (each for each in self.outline.children(parent_id) if each.is_document)
        return filter(None, (self.page(each.id) for each in documents))

    def home_pages(self) -> Iterator[Page]:
        return (page for root in self.outline.roots() for page in self.child_pages(root.id))

    def walk(
        self,
        top: Entry,
        after_id: str | None = None,
        on_unreachable: Callable[[Entry], object] = lambda entry: None,
    ) -> Iterator[Page]:
        """The pages below an entry in pre-order, from the start or past one of them."""

        def admit(visits: list[Visit]) -> list[Visit]:
            entries = self.outline.entries_at([each.placement for each in visits])
            self.outline.find_holders((each.parent_id, each.segment) for each in entries)
            for entry in entries:
                if self.route(entry.id) is None:
                    on_unreachable(entry)
            return [each for each in visits if self.route(each.id)]

        view = self.outline.view
        line = visits_along(lineage(view, self.point, after_id or top.id))
        ids = [each.id for each in line]
        if top.id in ids:
            for visit in pre_order(view, line[ids.index(top.id) :: -1], admit):
                if page := self.page(visit.id):
                    yield page
        elif after_id:
            # A caller without a token reads each page of a list at the newest state.
            raise InvalidArgumentException("The list has changed. Begin again at its first page.")
