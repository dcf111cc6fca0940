"""How one site spells a point and a path as the path of a URL."""

from __future__ import annotations

import re
from typing import Literal
from urllib.parse import quote, unquote

from msgspec import field

from treering._server.config.reading import Place, Settings
from treering.model.content_model import ContentModel
from treering.model.points import Point
from treering.model.urls import composed, is_usable_segment
from treering.model.values import alternatives, suggestion

_SUFFIX = re.compile(r"/|[A-Za-z0-9._-]*")


class SpellingSettings(Settings, frozen=True, kw_only=True):
    """The options that a site can override."""

    # Default: that of an imported domain, or else https.
    scheme: Literal["https", "http"] | None = None
    # By dimension and value. Default: the value itself.
    prefixes: dict[str, dict[str, str | None]] = field(default_factory=dict)
    # Default: all dimensions, in their own order.
    prefix_order: list[str] | None = None
    # Default: "_". Only that one may be part of a prefix too, as it is of en_US.
    prefix_separator: str | None = None
    suffix: str = ".html"
    home_suffix: Literal["", "/"] = ""
    default_point: dict[str, str] | None = None
    shortcut_type: str = "Neos.Neos:Shortcut"
    asset_url: str = "asset://{id}"


def encoded(segment: str) -> str:
    return quote(segment, safe="")


class Spelling:
    def __init__(self, settings: SpellingSettings, model: ContentModel, place: Place) -> None:
        self.settings = settings
        self._dimensions = model.dimensions
        self._check_prefixes(place / "prefixes")
        self._check_order(place / "prefixOrder")
        self._check_separator(place / "prefixSeparator")
        self._points_by_prefix = self._read_points(place)
        default_point = self._read_default_point(place / "defaultPoint")
        # Its home page is "/". A point without a prefix has no other URL for that, so it wins.
        self._point_at_entrance = self._points_by_prefix.get("", default_point)
        if not _SUFFIX.fullmatch(settings.suffix):
            raise (place / "suffix").error("Give an ending such as .html, or / or ''.")
        if "{id}" not in settings.asset_url:
            raise (place / "assetUrl").error("It must contain {id}.")

    # Reading the options

    def _require_dimension(self, name: str, place: Place) -> None:
        if name not in (known := self._dimensions.values):
            raise place.error(f"{name!r} is no dimension.{alternatives(name, known)}")

    def _require_value(self, name: str, value: str, place: Place) -> None:
        if value not in (known := self._dimensions.values[name]):
            raise place.error(f"This is no value of {name}.{suggestion(value, known)}")

    def _check_prefixes(self, place: Place) -> None:
        for name, prefixes in self.settings.prefixes.items():
            self._require_dimension(name, place / name)
            for value, prefix in prefixes.items():
                self._require_value(name, value, place / name / value)
                if prefix and ("/" in prefix or not is_usable_segment(prefix)):
                    raise (place / name / value).error("Give one path segment, without slashes.")

    def _check_order(self, place: Place) -> None:
        order = self.settings.prefix_order or []
        for name in order:
            self._require_dimension(name, place)
            if order.count(name) > 1:
                raise place.error(f"{name!r} is named twice.")

    def _check_separator(self, place: Place) -> None:
        if not (separator := self.settings.prefix_separator):
            return
        if "/" in separator:
            raise place.error("It cannot contain a slash, because a prefix is one path segment.")
        for point in self._dimensions.points:
            for part in self._parts(point):
                if separator in part:
                    raise place.error(
                        f"The prefix {part!r} contains the separator {separator!r}. Choose "
                        "another separator, or another prefix under `prefixes`."
                    )

    def _read_points(self, place: Place) -> dict[str, Point]:
        points: dict[str, Point] = {}
        for point in self._dimensions.points:
            prefix = self._prefix(point)
            if (other := points.setdefault(composed(prefix), point)) != point:
                problem = f"{other} and {point} would both have the prefix {prefix!r}."
                if any(other[name] != point[name] for name in self._order):
                    raise (place / "prefixes").error(problem)
                raise (place / "prefixOrder").error(f"{problem} Name all dimensions.")
        return points

    def _read_default_point(self, place: Place) -> Point | None:
        if (coordinates := self.settings.default_point) is None:
            return None
        for name, value in coordinates.items():
            self._require_dimension(name, place / name)
            self._require_value(name, value, place / name)
        if missing := [name for name in self._dimensions.values if name not in coordinates]:
            raise place.error(f"Give a value for {', '.join(missing)} too.")
        if not self._dimensions.allows(point := Point.of(coordinates)):
            raise place.error(f"The dimensions' constraints do not allow {point}.")
        return point

    # Prefixes

    @property
    def _order(self) -> list[str]:
        given = self.settings.prefix_order
        return list(self._dimensions.values) if given is None else given

    def _parts(self, point: Point) -> list[str]:
        values = ((name, point.get(name, "")) for name in self._order)
        parts = (self.settings.prefixes.get(name, {}).get(value, value) for name, value in values)
        return list(filter(None, parts))

    def _prefix(self, point: Point) -> str:
        separator = self.settings.prefix_separator
        return ("_" if separator is None else separator).join(self._parts(point))

    def is_prefix(self, point: Point, first_segment: str) -> bool:
        """Whether a path that begins so would be read as another point's."""
        return composed(first_segment) in self._points_by_prefix and not self._prefix(point)

    # Both ways

    def url_path(self, point: Point, path: str) -> str:
        prefix = encoded(self._prefix(point))
        if path:
            return (prefix and f"/{prefix}") + f"/{path}{self.settings.suffix}"
        if not prefix or point == self._point_at_entrance:
            return "/"
        return f"/{prefix}{self.settings.home_suffix}"

    def split(self, url_path: str) -> tuple[Point, list[str]] | None:
        """The point and the decoded segments; None if no page could have this path."""
        if url_path == "/":
            return None if self._point_at_entrance is None else (self._point_at_entrance, [])
        segments = [unquote(each) for each in url_path.removeprefix("/").split("/")]
        if segments[0] and (prefix := composed(segments[0])) in self._points_by_prefix:
            point, segments = self._points_by_prefix[prefix], segments[1:]
            if segments in ([], [""]):
                return None if point == self._point_at_entrance else (point, [])
        elif "" in self._points_by_prefix:
            point = self._points_by_prefix[""]
        else:
            return None
        *above, last = segments
        if self.settings.suffix == "/":
            return None if last else (point, above)
        if last.endswith(self.settings.suffix):
            return point, [*above, last.removesuffix(self.settings.suffix)]
        return None
