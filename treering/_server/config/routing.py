"""The options of the projection `urls`: which site has which hosts, and which spelling."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any, TypeVar

from msgspec import field

from treering._server.config.reading import Place
from treering._server.config.url_spelling import Spelling, SpellingSettings
from treering.model.content_model import ContentModel
from treering.model.points import Point
from treering.model.sites import Domain, Site
from treering.model.values import deep_merge, suggestion

URLS = "urls"
URL_PROJECTION = {
    "class": "projection_worker.urls.projection:UrlProjection",
    "timeout": None,
    "catchUpHooks": {
        "routerCache": {
            "class": "projection_worker.urls.router_cache:RouterCacheHook",
            "timeout": None,
            "onError": "halt",
        },
    },
}

_HOST = re.compile(r"([a-z0-9_-]+(\.[a-z0-9_-]+)*)(:[0-9]{1,5})?")
_DEFAULT_PORTS = {"https": 443, "http": 80}
_OPTIONS = Place(Path(URLS), ("options",))

S = TypeVar("S", bound=SpellingSettings)


class SiteSettings(SpellingSettings, frozen=True, kw_only=True):
    hosts: list[str] | str | None = None
    # Default: true, unless it was imported as offline and is given no hosts here.
    online: bool | None = None


class RoutingSettings(SpellingSettings, frozen=True, kw_only=True):
    # By site. Its URLs have the first; the others resolve too.
    hosts: dict[str, list[str] | str] = field(default_factory=dict)
    default_site: str | None = None
    # By site: `SiteSettings`, which are merged over the options beside this one.
    sites: dict[str, Any] = field(default_factory=dict)


class Routing:
    def __init__(
        self, options: Mapping[str, Any], model: ContentModel, place: Place = _OPTIONS
    ) -> None:
        self.model = model
        self.settings, self._common = self._read(dict(options), RoutingSettings, place)
        self._spellings: dict[str, Spelling] = {}
        self._online: dict[str, bool] = {}
        self._origins: dict[str, str] = {}
        self._sites_by_host: dict[str, str] = {}
        common = {x: options[x] for x in SpellingSettings.__struct_encode_fields__ if x in options}
        hosts = {name: (each, place / "hosts" / name) for name, each in self.settings.hosts.items()}
        for name, own in self.settings.sites.items():
            at = place / "sites" / name
            if (site := name.lower()) in self._spellings:
                raise at.error("This site is named twice. Letter case makes no difference.")
            at.read(own, SiteSettings)
            merged = deep_merge(common, own or {})
            settings, self._spellings[site] = self._read(merged, SiteSettings, at)
            if settings.online is not None:
                self._online[site] = settings.online
            if settings.hosts is not None:
                hosts = {other: each for other, each in hosts.items() if other.lower() != site}
                hosts[site] = (settings.hosts, at / "hosts")
        for name, (named, at) in hosts.items():
            self._read_hosts(name.lower(), [named] if isinstance(named, str) else named, at)

    def _read(self, options: dict[str, Any], kind: type[S], place: Place) -> tuple[S, Spelling]:
        settings = place.read(options, kind)
        if (name := options.get("shortcutType")) and name not in self.model.node_types:
            hint = suggestion(name, self.model.node_types)
            raise (place / "shortcutType").error(f"There is no node type {name!r}.{hint}")
        return settings, Spelling(settings, self.model, place)

    def _read_hosts(self, site: str, hosts: list[str], place: Place) -> None:
        for host in map(str.lower, hosts):
            if not (match := _HOST.fullmatch(host)):
                raise place.error(f"{host!r} is no host like www.example.com or localhost:8080.")
            if (other := self._sites_by_host.setdefault(match[1], site)) != site:
                raise place.error(f"{match[1]} belongs to {other!r} already.")
            scheme = self.spelling(site).settings.scheme or "https"
            self._origins.setdefault(site, f"{scheme}://{host}")

    # Imported sites

    def with_imported(self, sites: Sequence[Site]) -> Routing:
        """They fill in what the options leave open."""
        if not sites:
            return self
        whole = copy(self)
        whole._online, whole._origins = dict(self._online), dict(self._origins)
        whole._sites_by_host = dict(self._sites_by_host)
        for site in sites:
            if not self.has_host(site.node_name):
                whole._online.setdefault(site.node_name, site.online)
                for domain in site.active_domains:
                    whole._add_domain(site.node_name, domain)
        return whole

    def _add_domain(self, site: str, domain: Domain) -> None:
        if self._sites_by_host.setdefault(domain.hostname, site) == site:
            scheme = self.spelling(site).settings.scheme or domain.scheme or "https"
            is_usual = domain.port in (None, _DEFAULT_PORTS[domain.scheme or scheme])
            port = "" if is_usual else f":{domain.port}"
            self._origins.setdefault(site, f"{scheme}://{domain.hostname}{port}")

    # Questions

    @property
    def spellings(self) -> list[Spelling]:
        return [self._common, *self._spellings.values()]

    def spelling(self, site: str) -> Spelling:
        return self._spellings.get(site, self._common)

    def is_online(self, site: str) -> bool:
        return self._online.get(site, True)

    def has_host(self, site: str) -> bool:
        return site in self._origins

    def site_of(self, host: str) -> str | None:
        return self._sites_by_host.get(host.removesuffix("."))

    def is_prefix(self, site: str, point: Point, first_segment: str) -> bool:
        return self.spelling(site).is_prefix(point, first_segment)

    def url(self, site: str, point: Point, path: str) -> str:
        return self._origins.get(site, "") + self.spelling(site).url_path(point, path)
