"""The built-in hook that keeps caches of reads from going stale."""

from __future__ import annotations

from treering.hooks import CatchUpHook, ContentRequest
from treering.model.cache_tags import past_tag, permissions_tag, workspace_list_tag


class ContentCacheHook(CatchUpHook[ContentRequest]):
    def on_after_request(self, request: ContentRequest) -> None:
        repository, tags = self.context.repository, request.cache_tags()
        tags.add(workspace_list_tag(repository))
        if request.may_change_who_sees_what():
            tags.add(permissions_tag(repository))
        if request.erasure():
            tags.add(past_tag(repository))
        self.context.batch.flush(tags)
