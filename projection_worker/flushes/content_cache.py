"""The built-in hook that keeps caches of reads from going stale."""

from __future__ import annotations

from projection_worker.content_graph.requests import GraphRequest
from projection_worker.content_graph.stale_tags import StaleTags
from treering.hooks import CatchUpHook
from treering.model.cache_tags import past_tag, permissions_tag, workspace_list_tag


class ContentCacheHook(CatchUpHook[GraphRequest]):
    _stale: StaleTags | None = None

    def on_after_request(self, request: GraphRequest) -> None:
        repository = self.context.repository
        self._stale = self._stale or StaleTags(request.journal, self.context.model)
        tags = self._stale.of_request()
        tags.add(workspace_list_tag(repository))
        if request.may_change_who_sees_what():
            tags.add(permissions_tag(repository))
        if request.erasure():
            tags.add(past_tag(repository))
        self.context.flush(*tags)

    def on_before_commit(self) -> None:
        self._stale = None
