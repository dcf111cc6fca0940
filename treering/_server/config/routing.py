"""The options of the projection `urls`: how a site, a point and a path are spelt as a URL."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote

from msgspec import field

from treering._server.config.reading import Place, Settings
from treering.model.content_model import ContentModel
from treering.model.points import Point
from treering.model.urls import is_usable_segment
from treering.model.values import suggestion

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
_SUFFIX = re.compile(r"/|[A-Za-z0-9._-]*")
_OPTIONS = Place(Path(URLS), ("options",))


class RoutingSettings(Settings, frozen=True, kw_only=True):
    # By site. Its URLs have the first; the others resolve too.
    hosts: dict[str, list[str] | str] = field(default_factory=dict)
    scheme: Literal["https", "http"] = "https"
    default_site: str | None = None
    # By dimension and value. Default: the value itself.
    prefixes: dict[str, dict[str, str | None]] = field(default_factory=dict)
    suffix: str = ".html"
    shortcut_type: str = "Neos.Neos:Shortcut"
    asset_url: str = "asset://{id}"


def encoded(segment: str) -> str:
    return quote(segment, safe="")


class Routing:
    def __init__(
        self, options: Mapping[str, Any], model: ContentModel, place: Place = _OPTIONS
    ) -> None:
        self.model = model
        self.settings = place.read(dict(options), RoutingSettings)
        self._origins: dict[str, str] = {}
        self._sites_by_host: dict[str, str] = {}
        self._points_by_prefix: dict[str, Point] = {}
        self._read_hosts(place / "hosts")
        self._read_prefixes(place / "prefixes")
        if not _SUFFIX.fullmatch(self.settings.suffix):
            raise (place / "suffix").error("Give an ending such as .html, or / or ''.")
        if "{id}" not in self.settings.asset_url:
            raise (place / "assetUrl").error("It must contain {id}.")
        if (name := options.get("shortcutType")) and name not in model.node_types:
            hint = suggestion(name, model.node_types)
            raise (place / "shortcutType").error(f"There is no node type {name!r}.{hint}")

    def _read_hosts(self, place: Place) -> None:
        for name, hosts in self.settings.hosts.items():
            site = name.lower()
            for host in map(str.lower, [hosts] if isinstance(hosts, str) else hosts):
                if not (match := _HOST.fullmatch(host)):
                    raise (place / name).error(
                        f"{host!r} is no host like www.example.com or localhost:8080."
                    )
                if (other := self._sites_by_host.setdefault(match[1], site)) != site:
                    raise (place / name).error(f"{match[1]} belongs to {other!r} already.")
                self._origins.setdefault(site, f"{self.settings.scheme}://{host}")

    def _read_prefixes(self, place: Place) -> None:
        dimensions = self.model.dimensions.values
        for name, prefixes in self.settings.prefixes.items():
            if name not in dimensions:
                raise (place / name).error(f"This is no dimension.{suggestion(name, dimensions)}")
            for value, prefix in prefixes.items():
                if value not in dimensions[name]:
                    hint = suggestion(value, dimensions[name])
                    raise (place / name / value).error(f"This is no value of {name}.{hint}")
                if prefix and ("/" in prefix or not is_usable_segment(prefix)):
                    raise (place / name / value).error("Give one path segment, without slashes.")
        for point in self.model.dimensions.points:
            prefix = self._prefix(point)
            if (other := self._points_by_prefix.setdefault(prefix, point)) != point:
                raise place.error(f"{other} and {point} would both have the prefix {prefix!r}.")

    def _prefix(self, point: Point) -> str:
        values = ((name, point.get(name, "")) for name in self.model.dimensions.values)
        parts = (self.settings.prefixes.get(name, {}).get(value, value) for name, value in values)
        return "_".join(filter(None, parts))

    def has_host(self, site: str) -> bool:
        return site in self._origins

    def site_of(self, host: str) -> str | None:
        return self._sites_by_host.get(host.removesuffix("."))

    def is_prefix(self, point: Point, first_segment: str) -> bool:
        """Whether a path that begins so would be read as another point's."""
        return first_segment in self._points_by_prefix and not self._prefix(point)

    def url(self, site: str, point: Point, path: str) -> str:
        parts = (encoded(self._prefix(point)), path and path + self.settings.suffix)
        return f"{self._origins.get(site, '')}/{'/'.join(filter(None, parts))}"

    def split(self, url_path: str) -> tuple[Point, list[str]] | None:
        """The point and the decoded segments; None if no page could have this path."""
        rest = url_path.removeprefix("/")
        first, _, after_first = rest.partition("/")
        if first and unquote(first) in self._points_by_prefix:
            point, rest = self._points_by_prefix[unquote(first)], after_first
        elif "" in self._points_by_prefix:
            point = self._points_by_prefix[""]
        else:
            return None
        if not rest:
            return point, []
        if not rest.endswith(self.settings.suffix):
            return None
        return point, [unquote(each) for each in rest.removesuffix(self.settings.suffix).split("/")]
