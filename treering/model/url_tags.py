"""The cache tags of URL reads.

They share none with other reads but `Everything`: the two subscriptions advance independently, so
a flush from one says nothing about what the other can show yet.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from urllib.parse import unquote

import msgspec

from treering import limits
from treering.model.cache_tags import everything_tag
from treering.model.points import Point
from treering.model.urls import Page, composed

_ANY = "AnyUrl"
_WHOLE = "Urls"


def _digest(*parts: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=8).hexdigest()


class UrlTags:
    """Of one workspace. Each says when it is flushed."""

    def __init__(self, repository: str, workspace_name: str) -> None:
        self._scope = _digest(repository, workspace_name)
        # The workspace changed as a whole.
        self.whole = f"{_WHOLE}_{self._scope}"
        # With each of the tags below.
        self.any_url = f"{_ANY}_{self._scope}"
        # A document changed in a way that routing may see, even one that has no URL.
        self.conflicts = f"UrlConflicts_{self._scope}"
        self.of_every_read = (everything_tag(repository), self.whole)

    def _tag(self, kind: str, *subject: str | None) -> str:
        return f"{kind}_{self._scope}_{_digest(*subject)}"

    def address(self, site: str, point: Point, path: str) -> str:
        """A page came to this URL, left it or changed there, in any Unicode form."""
        return self._tag("Url", site, point.key, composed(unquote(path)))

    def page(self, node_aggregate_id: str, point: Point) -> str:
        return self._tag("UrlOf", node_aggregate_id, point.key)

    def translations(self, node_aggregate_id: str) -> str:
        """The page changed at any point."""
        return self._tag("UrlsOf", node_aggregate_id)

    def children(self, parent_id: str | None, point: Point) -> str:
        """A child page changed, or their order. Home pages are the children of None."""
        return self._tag("UrlsBelow", parent_id, point.key)

    def site(self, site: str, point: Point) -> str:
        """Likewise, any page of the site."""
        return self._tag("UrlsIn", site, point.key)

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


def url_permissions_tag(repository: str) -> str:
    """Flushed when a request may have changed who sees which documents, in any workspace."""
    return f"PagePermissions_{repository}"


def url_tags_within_limits(tags: Collection[str]) -> list[str]:
    """Sorted; if there are too many, coarser ones that are flushed whenever they would be."""
    if len(tags) > limits.CACHE_TAGS:
        parts = {tag: tag.split("_") for tag in tags}
        tags = {
            f"{_ANY}_{each[1]}" if each[0].startswith("Url") and len(each) == 3 else tag
            for tag, each in parts.items()
        }
    return sorted(tags)
