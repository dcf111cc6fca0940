"""The cache tags of URL reads.

They share none with other reads but `Everything`: the two subscriptions advance independently, so
a flush from one says nothing about what the other can show yet.
"""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache
from urllib.parse import unquote
from zlib import crc32

import msgspec

from treering.model.point_tags import Step, mark
from treering.model.points import Point
from treering.model.urls import Page, composed

_ANY = "AnyUrl"
_WHOLE = "Urls"
_OF_A_PART = re.compile(r"Url[A-Za-z]*_([0-9a-f]{16})_.*")
_OF_FOUND = re.compile(r"Url(Found|sBeside)_([0-9a-f]{16}_[0-9a-f]{6}_\d+)_([0-9a-f]{6}).*")


@lru_cache(maxsize=1024)
def _scope(repository: str, workspace_name: str) -> str:
    text = msgspec.json.encode((repository, workspace_name))
    return hashlib.blake2b(text, digest_size=8).hexdigest()


def _digest(text: str) -> str:
    """Two texts with one digest only cause a flush too many."""
    return f"{crc32(text.encode(errors='replace')):08x}"


class UrlTags:
    """Of one workspace. Each says when it is flushed."""

    def __init__(self, repository: str, workspace_name: str) -> None:
        self._scope = _scope(repository, workspace_name)
        # The workspace changed as a whole. Every read of it carries this.
        self.whole = f"{_WHOLE}_{self._scope}"
        # With each of the tags below.
        self.any_url = f"{_ANY}_{self._scope}"
        # A document changed in a way that routing may see, even one that has no URL.
        self.conflicts = f"UrlConflicts_{self._scope}"

    def _tag(self, kind: str, point: Point, subject: str) -> str:
        return f"{kind}_{self._scope}_{mark(point.key)}_{subject}"

    def address(self, site: str, point: Point, path: str) -> str:
        """A page came to this URL, left it or changed there, in any Unicode form."""
        return self._tag("Url", point, _digest(f"{site}/{composed(unquote(path))}"))

    def page(self, node_aggregate_id: str, point: Point) -> str:
        """The page came, went or changed."""
        return self._tag("UrlOf", point, _digest(node_aggregate_id))

    def found(self, page: Page) -> str:
        """The page went or changed. Unlike `page`, this can be made coarser in small steps."""
        depth = page.path.count("/") + bool(page.path)
        line = mark(page.parent_id or "") + mark(page.node_aggregate_id)
        return self._tag("UrlFound", page.point, f"{depth}_{line}")

    def translations(self, node_aggregate_id: str) -> str:
        """The page changed at any point."""
        return f"UrlsOf_{self._scope}_{_digest(node_aggregate_id)}"

    def children(self, parent_id: str | None, point: Point) -> str:
        """A child page changed, or their order. Home pages are the children of None."""
        return self._tag("UrlsBelow", point, mark(parent_id or ""))

    def site(self, site: str, point: Point) -> str:
        """Likewise, any page of the site."""
        return self._tag("UrlsIn", point, _digest(site))

    def of_place(self, page: Page) -> list[str]:
        """What to flush when the page gets another place among its siblings."""
        return [
            self.any_url,
            self.children(page.parent_id, page.point),
            self.site(page.site, page.point),
        ]

    def of_page(self, page: Page) -> list[str]:
        """What to flush when the page comes, goes or changes."""
        return [
            *self.of_place(page),
            self.address(page.site, page.point, page.path),
            self.page(page.node_aggregate_id, page.point),
            self.translations(page.node_aggregate_id),
        ]

    def of_former(self, page: Page) -> list[str]:
        """What to flush as well when a page is no longer as it was."""
        tag = self.found(page)
        return [tag, *filter(None, (coarser(tag, Step.NEXT), coarser(tag, Step.COUSINS)))]


def url_permissions_tag(repository: str) -> str:
    """Flushed when a request may have changed who sees which documents, in any workspace."""
    return f"PagePermissions_{repository}"


def coarser(tag: str, step: Step) -> str | None:
    """For a page that was found: the tag of its siblings, or of all pages at its depth."""
    if step < Step.NEXT or not (match := _OF_FOUND.fullmatch(tag)):
        return None
    kind, scope, parent = match.groups()
    is_next = step == Step.NEXT and kind == "Found"
    return f"UrlsBeside_{scope}_{parent}" if is_next else f"UrlsAtDepth_{scope}"


def coarsest(tag: str) -> str | None:
    return f"{_ANY}_{match[1]}" if (match := _OF_A_PART.fullmatch(tag)) else None
