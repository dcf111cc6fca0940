"""Flushes without the tags of workspaces that the caller may not read."""

from __future__ import annotations

import re

from msgspec.structs import replace

from projection_worker.schemas import serving_schema
from treering._server.access.rights import Access, Right
from treering._server.access.visible_graph import minds_permissions
from treering._server.config.settings import CONTENT_GRAPH
from treering._server.postgres.connections import Database
from treering._server.postgres.statements import Statements
from treering.model.cache_tags import CONTENT_KINDS, TagKind, WorkspaceTags, asset_usage_tag
from treering.model.content_model import ContentModel
from treering.model.subscriptions import Flush
from treering.model.url_tags import UrlTags

_SQL = Statements(__package__, "visible.sql")
_OF_CONTENT = re.compile(rf"(?:{'|'.join(CONTENT_KINDS)})_([0-9a-f]{{12}})(?:_|\Z)")
_OF_URLS = re.compile(r"(?:AnyUrl|Url[A-Za-z]*)_([0-9a-f]{16})(?:_|\Z)")


class VisibleFlushes:
    def __init__(self, model: ContentModel, access: Access, database: Database) -> None:
        self._repository = model.repository
        self._access = access
        self._database = database
        self._reads_everywhere = access.has_everywhere(Right.READ)
        self.leaves_some_out = not self._reads_everywhere or minds_permissions(access, model)
        # By the tag that flushes a whole workspace.
        self._may_read: dict[str, bool] = {}

    def of(self, flushes: list[Flush]) -> list[Flush]:
        """Only needed if it `leaves_some_out`."""
        if self._reads_everywhere:
            return [replace(x, tags=self._visible(x.tags, dict.fromkeys(x.tags))) for x in flushes]
        wholes = {tag: _whole_of(tag) for each in flushes for tag in each.tags}
        if set(filter(None, wholes.values())) - self._may_read.keys():
            self._learn_workspaces()
        return [replace(each, tags=self._visible(each.tags, wholes)) for each in flushes]

    def _learn_workspaces(self) -> None:
        schema = serving_schema(self._repository, CONTENT_GRAPH)
        with self._database.borrow() as connection:
            names = connection.execute(_SQL("workspace_names", schema)).fetchall()
        self._may_read = {
            whole: self._access.has(Right.READ, name)
            for (name,) in names
            for whole in (
                WorkspaceTags(self._repository, name).tag(TagKind.WORKSPACE),
                UrlTags(self._repository, name).whole,
            )
        }

    def _visible(self, tags: tuple[str, ...], wholes: dict[str, str | None]) -> tuple[str, ...]:
        # An asset's tag does not say which workspace or document uses it. This caller's reads of
        # assets carry coarser tags as well.
        of_an_asset = f"{asset_usage_tag(self._repository)}_"
        kept = set()
        for tag in tags:
            if (whole := wholes[tag]) is None:
                if not tag.startswith(of_an_asset):
                    kept.add(tag)
            elif whole not in self._may_read:
                # The content graph may not know a workspace yet, or no longer. Flushing all of it
                # keeps caches right, and names no node.
                kept.add(whole)
            elif self._may_read[whole]:
                kept.add(tag)
        return tuple(sorted(kept))


def _whole_of(tag: str) -> str | None:
    """None for a tag that belongs to no workspace."""
    if found := _OF_CONTENT.match(tag):
        return f"{TagKind.WORKSPACE}_{found[1]}"
    return f"Urls_{found[1]}" if (found := _OF_URLS.match(tag)) else None
