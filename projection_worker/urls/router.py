"""The queries of `treering.model.urls.Urls`, which documents them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from urllib.parse import urlsplit

from projection_worker.urls.outline import Entry, Outline
from projection_worker.urls.sitemap import Sitemap
from projection_worker.urls.tables import UrlTables
from projection_worker.urls.targets import Target
from treering._server.config.routing import Routing
from treering._server.config.url_spelling import Spelling, encoded
from treering._server.graph.source import View, require_workspace
from treering.errors import (
    DimensionSpacePointNotFound,
    InvalidArgumentException,
    LimitExceeded,
    ShortcutCannotBeFollowed,
    SiteNotFound,
)
from treering.model.cache_tags import everything_tag
from treering.model.identifiers import LIVE
from treering.model.nodes import Violation
from treering.model.points import Point
from treering.model.url_tags import UrlTags
from treering.model.urls import Outcome, Page, Resolution, TargetMode
from treering.model.values import alternatives, printable

_URL_LENGTH = 16 * 1024
_SHORTCUT_HOPS = 50
_NOT_FOUND = Resolution(outcome=Outcome.NOT_FOUND)


class Router:
    """`depend` is given each cache tag that an answer rests on."""

    def __init__(
        self,
        tables: UrlTables,
        routing: Routing,
        workspace_name: str = LIVE,
        include_hidden: bool = False,
        depend: Callable[[str], object] = lambda tag: None,
    ) -> None:
        self._tables = tables
        self._configured = routing
        self._workspace_name = workspace_name
        self._include_hidden = include_hidden
        self._depend = depend
        self._tags = UrlTags(routing.model.repository, workspace_name)
        self._points = routing.model.dimensions.points
        depend(everything_tag(routing.model.repository))
        depend(self._tags.whole)

    def in_workspace(self, workspace_name: str, include_hidden: bool = False) -> Router:
        return Router(self._tables, self._configured, workspace_name, include_hidden, self._depend)

    @property
    def _routing(self) -> Routing:
        # Not kept: a hook keeps this object while the tables change.
        return self._configured.with_imported(self._tables.imported_sites(self._workspace_name))

    @property
    def _view(self) -> View:
        graph = self._tables.graph
        return graph.view(require_workspace(graph, self._workspace_name))

    def _sitemap(self, coordinates: Mapping[str, str]) -> Sitemap:
        # One for each query: a hook keeps this object while the graph changes.
        model, point = self._routing.model, Point.of(coordinates)
        if not model.dimensions.allows(point):
            raise DimensionSpacePointNotFound(f"{point} is not among the configured points.")
        return Sitemap(Outline(self._view, point, self._tables, model), self._routing)

    def _shows(self, page: Page) -> bool:
        return self._include_hidden or not page.is_hidden

    def _page(self, sitemap: Sitemap, id_: str) -> Page | None:
        page = sitemap.page(id_)
        self._depend(self._tags.found(page) if page else self._tags.page(id_, sitemap.point))
        return page

    def _site(self, sitemap: Sitemap, named: str | None) -> str | None:
        if named := named or self._routing.settings.default_site:
            return named.lower()
        self._depend(self._tags.children(None, sitemap.point))
        online = (x for x in sitemap.home_pages() if self._routing.is_online(x.site))
        return next((home.site for home in chain(online, sitemap.home_pages())), None)

    def _unknown_site(self, named: str) -> str:
        """What to say if no point has it. A site that is only untranslated is no mistake."""
        if not named:
            return ""
        sitemaps = [self._sitemap(point) for point in self._points]
        for each in sitemaps:
            self._depend(self._tags.children(None, each.point))
            if each.outline.site_holder(named.lower()):
                return ""
        known = set()
        for each in sitemaps:
            for home in each.home_pages():
                self._depend(self._tags.page(home.node_aggregate_id, each.point))
                known |= {home.site} if self._shows(home) else set()
        return f"There is no site {named!r:.80}.{alternatives(named, sorted(known))}"

    # From URL to page

    def resolve_url(self, url: str, site: str = "") -> Resolution:
        host, url_path = _host_and_path(url)
        routing = self._routing
        if named := site or routing.site_of(host) or routing.settings.default_site:
            spellings = [routing.spelling(named.lower())]
        else:
            # Which site comes first depends on the point, and that on the site's spelling.
            spellings = routing.spellings
        require_workspace(self._tables.graph, self._workspace_name)
        for spelling in spellings:
            if found := self._resolve(url_path, spelling, named):
                return found
        # No error: an editor may have removed the site, and its visitors then get a 404.
        problem = self._unknown_site(site)
        return Resolution(outcome=Outcome.NOT_FOUND, problem=problem) if problem else _NOT_FOUND

    def _resolve(self, url_path: str, spelling: Spelling, site: str | None) -> Resolution | None:
        address = spelling.split(url_path)
        # Where no point has "/", it leads to the first one's home page.
        is_entrance = address is None and url_path == "/" and bool(self._points)
        if address is None and not is_entrance:
            return None
        point, segments = address or (self._points[0], [])
        sitemap = self._sitemap(point)
        name = self._site(sitemap, site)
        if name is None or self._routing.spelling(name) is not spelling:
            return None
        path = "/".join(map(encoded, segments))
        self._depend(self._tags.address(name, point, path))
        if not all(each and each == printable(each) for each in segments):
            return None
        if page := next(filter(self._shows, sitemap.pages_at(name, segments)), None):
            return self._answer(sitemap, page, Outcome.SHORTCUT if is_entrance else Outcome.PAGE)
        if page := self._former_holder(sitemap, name, path):
            return self._answer(sitemap, page, Outcome.SHORTCUT if is_entrance else Outcome.MOVED)
        return None

    def _former_holder(self, sitemap: Sitemap, site: str, path: str) -> Page | None:
        if self._workspace_name != LIVE:
            return None
        for id_ in self._tables.former_holders(site, sitemap.point, path):
            page = self._page(sitemap, id_)
            # Without a host, another site's URL would be asked of this one, and might lead back.
            if (
                page
                and self._shows(page)
                and (page.site == site or self._routing.has_host(page.site))
            ):
                return page
        return None

    def _answer(self, sitemap: Sitemap, page: Page, outcome: Outcome) -> Resolution:
        if outcome is Outcome.PAGE and not page.target_mode:
            return Resolution(outcome=outcome, page=page)
        try:
            location = self._follow(sitemap, page)
        except ShortcutCannotBeFollowed as problem:
            return Resolution(outcome=Outcome.NOT_FOUND, page=page, problem=problem.message)
        outcome = Outcome.SHORTCUT if page.target_mode else outcome
        return Resolution(outcome=outcome, page=page, location=location)

    # From page to URL

    def find_url(self, node_aggregate_id: str, point: Mapping[str, str]) -> str | None:
        sitemap = self._sitemap(point)
        page = self._page(sitemap, node_aggregate_id)
        return self._follow(sitemap, page) if page else None

    def find_urls(
        self, node_aggregate_ids: Sequence[str], point: Mapping[str, str]
    ) -> dict[str, str]:
        return self._urls_of(node_aggregate_ids, point, lambda page: True)

    def links_to(self, ids: Sequence[str], point: Mapping[str, str]) -> dict[str, str]:
        """Only those that the reader can follow."""
        return self._urls_of(ids, point, self._shows)

    def _urls_of(
        self, ids: Sequence[str], point: Mapping[str, str], counts: Callable[[Page], bool]
    ) -> dict[str, str]:
        sitemap, urls = self._sitemap(point), {}
        _prepare(sitemap, ids)
        for id_ in ids:
            if (page := self._page(sitemap, id_)) and counts(page):
                with suppress(ShortcutCannotBeFollowed):
                    urls[id_] = self._follow(sitemap, page)
        return urls

    def _follow(self, sitemap: Sitemap, start: Page) -> str:
        page, target = start, Target()
        for _ in range(_SHORTCUT_HOPS + 1):
            if page.target_mode is None:
                return str(target.leading_to(page.url))
            selected = (page.target or "").strip()
            target = target.leading_to(selected)
            if (asset_id := target.id_in("asset")) is not None:
                pattern = self._routing.spelling(page.site).settings.asset_url
                return str(target.leading_to(pattern.replace("{id}", encoded(asset_id))))
            if (node_id := target.id_in("node")) is None and selected:
                return str(target)
            page = self._next(sitemap, page, node_id or "")
        raise _broken(start, f"leads in a circle, or over more than {_SHORTCUT_HOPS} shortcuts")

    def _next(self, sitemap: Sitemap, shortcut: Page, selected_id: str) -> Page:
        if shortcut.target_mode is TargetMode.FIRST_CHILD_NODE:
            self._depend(self._tags.children(shortcut.node_aggregate_id, sitemap.point))
            for child in filter(self._shows, sitemap.child_pages(shortcut.node_aggregate_id)):
                return child
            raise _broken(shortcut, "has no visible child page")
        to_parent = shortcut.target_mode is TargetMode.PARENT_NODE
        if not (target_id := shortcut.parent_id if to_parent else selected_id):
            raise _broken(shortcut, "has no target")
        if (page := self._page(sitemap, target_id)) and self._shows(page):
            return page
        raise _broken(shortcut, f"leads to {target_id!r:.80}, which is no visible page")

    # Lists

    def list_urls(self, site: str = "", point: Mapping[str, str] | None = None) -> list[Page]:
        return list(self.iterate_urls(site, point))

    def iterate_urls(self, site: str, point: Mapping[str, str] | None) -> Iterator[Page]:
        return self.pages_of(site, self._points if point is None else [Point.of(point)])

    def pages_of(
        self, site: str, points: Sequence[Point], after_id: str | None = None
    ) -> Iterator[Page]:
        """At the first of the points, it goes on past `after_id`."""
        for point in points:
            sitemap = self._sitemap(point)
            if name := self._site(sitemap, site):
                self._depend(self._tags.site(name, point))
                if top := sitemap.outline.site_holder(name):
                    home = None if after_id else sitemap.page(top.id)
                    pages = chain([home] if home else (), sitemap.walk(top, after_id))
                    yield from filter(self._shows, pages)
                elif problem := self._unknown_site(site):
                    raise SiteNotFound(problem)
            after_id = None

    def find_translations(self, node_aggregate_id: str) -> list[Page]:
        self._depend(self._tags.translations(node_aggregate_id))
        aggregate = self._view.aggregate(node_aggregate_id)
        covered = [each for each in self._points if aggregate and each in aggregate.placements]
        pages = (self._sitemap(point).page(node_aggregate_id) for point in covered)
        return [page for page in pages if page and self._shows(page)]

    def find_url_conflicts(self) -> list[Violation]:
        self._depend(self._tags.conflicts)
        return [each for point in self._points for each in _conflicts(self._sitemap(point))]


def _prepare(sitemap: Sitemap, ids: Sequence[str]) -> None:
    """Reads the nodes and their ancestors level by level, rather than one by one."""
    seen = set(ids)
    level = seen.copy()
    while level := {each.parent_id for each in sitemap.outline.entries(level)} - seen - {""}:
        seen |= level


def _conflicts(sitemap: Sitemap) -> Iterator[Violation]:
    unreachable: list[Entry] = []
    for root in sitemap.outline.roots():
        for _ in sitemap.walk(root, on_unreachable=unreachable.append):
            pass
    for entry in unreachable:
        if entry.is_document:
            holder = sitemap.outline.holder_for(entry)
            if page := holder and sitemap.page(holder.id):
                cause = f"{page.url} belongs to {page.node_aggregate_id!r}"
            else:
                cause = f"its segment {entry.segment!r} is a dimension prefix"
            yield Violation(
                rule="uniqueUrl",
                notice=True,
                node_aggregate_id=entry.id,
                point=sitemap.point,
                message=f"It and the pages below it have no URL, because {cause}.",
            )


def _host_and_path(url: str) -> tuple[str, str]:
    if len(url) > _URL_LENGTH:
        raise LimitExceeded(f"A URL may have {_URL_LENGTH:,} characters at most.")
    try:
        # A path may begin with two slashes, which must not make a host of its first segment.
        parts = urlsplit(f"//{url}" if url.startswith("/") else url)
        if url.startswith("/") or parts.netloc:
            return parts.hostname or "", parts.path or "/"
    except ValueError:
        pass
    raise InvalidArgumentException(
        f"{url!r:.80} is no URL like https://www.example.com/a.html or /a.html."
    )


def _broken(shortcut: Page, problem: str) -> ShortcutCannotBeFollowed:
    id_ = shortcut.node_aggregate_id
    return ShortcutCannotBeFollowed(
        f"The shortcut {id_!r} at {shortcut.point} {problem}.", node_aggregate_id=id_
    )
