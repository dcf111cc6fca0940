"""Pages and their URLs: the records, and the read interface of the client and of hooks."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, Protocol

from treering import limits
from treering.model.identifiers import DEFAULT_AUTHOR
from treering.model.nodes import Violation
from treering.model.points import Point
from treering.model.record import Record

__all__ = ["Outcome", "Page", "Resolution", "TargetMode", "UrlChange", "Urls"]

SEGMENT_PROPERTY = "uriPathSegment"


def is_usable_segment(value: Any) -> bool:
    """Otherwise the node's id stands in. Browsers would take the dots out of a URL."""
    return (
        isinstance(value, str) and value not in ("", ".", "..") and len(value) <= limits.NAME_LENGTH
    )


def composed(text: str) -> str:
    """The same for texts that differ only in their Unicode form."""
    return unicodedata.normalize("NFC", text)


def unicode_forms(text: str) -> list[str]:
    """As it is, composed and decomposed."""
    return list(dict.fromkeys([text, composed(text), unicodedata.normalize("NFD", text)]))


class TargetMode(StrEnum):
    FIRST_CHILD_NODE = "firstChildNode"
    PARENT_NODE = "parentNode"
    SELECTED_TARGET = "selectedTarget"


class Page(Record, frozen=True, kw_only=True):
    """A document at one point, with its own URL."""

    node_aggregate_id: str
    point: Point
    node_type_name: str
    # None for a home page.
    parent_id: str | None = None
    site: str
    # Percent-encoded, without prefix and suffix. Empty for a home page.
    path: str
    # Begins with "/" if the site has no host.
    url: str
    # It, or an ancestor, is disabled, or its site is offline.
    is_hidden: bool = False
    # Only for a shortcut.
    target_mode: TargetMode | None = None
    target: str | None = None


class Outcome(StrEnum):
    PAGE = "page"
    # A permanent redirect, and a temporary one.
    MOVED = "moved"
    SHORTCUT = "shortcut"
    NOT_FOUND = "notFound"


class Resolution(Record, frozen=True, kw_only=True):
    outcome: Outcome
    # The page that has or had the URL.
    page: Page | None = None
    # Where a redirect leads.
    location: str | None = None
    # Why a shortcut leads nowhere, or that there is no such site.
    problem: str | None = None


class UrlChange(Record, frozen=True, kw_only=True):
    """One page at one point, before and after a request. None where it has no URL."""

    before: Page | None
    after: Page | None
    workspace_name: str
    position: int
    request_id: str = ""
    author: str = DEFAULT_AUTHOR

    @property
    def old_url(self) -> str | None:
        """As a visitor saw it: a hidden page has none."""
        return _public_url(self.before)

    @property
    def new_url(self) -> str | None:
        return _public_url(self.after)


def _public_url(page: Page | None) -> str | None:
    return None if page is None or page.is_hidden else page.url


class Urls(Protocol):
    """The URLs of one workspace. Each method is also an RPC of `UrlService`."""

    def in_workspace(self, workspace_name: str, include_hidden: bool = False) -> Urls:
        """With `include_hidden`, disabled pages count like any other, as in a preview."""

    def resolve_url(self, url: str, site: str = "") -> Resolution:
        """`url` is absolute or begins with "/". `site` overrules its host."""

    def find_url(self, node_aggregate_id: str, point: Mapping[str, str]) -> str | None:
        """Where a link to the node leads, past any shortcuts. A disabled page has a URL too."""

    def find_urls(
        self, node_aggregate_ids: Sequence[str], point: Mapping[str, str]
    ) -> dict[str, str]:
        """Likewise, by id. Leaves out what is no page, and shortcuts that cannot be followed."""

    def list_urls(self, site: str = "", point: Mapping[str, str] | None = None) -> list[Page]:
        """Point by point, each in pre-order. By default, of the default site at all points."""

    def find_translations(self, node_aggregate_id: str) -> list[Page]:
        """The page at every point that it covers, fallbacks included."""

    def find_url_conflicts(self) -> list[Violation]:
        """The documents that have no URL because theirs is taken."""
