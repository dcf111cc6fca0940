"""The built-in hook that keeps caches of URL reads from going stale."""

from __future__ import annotations

from collections.abc import Iterable

from treering.hooks import CatchUpContext, CatchUpHook, RoutedRequest
from treering.model.cache_tags import MOST_FLUSHED, past_tag
from treering.model.url_tags import UrlTags, url_permissions_tag
from treering.model.urls import UrlChange


class RouterCacheHook(CatchUpHook[RoutedRequest]):
    def __init__(self, context: CatchUpContext) -> None:
        super().__init__(context)
        # By name, the workspaces that a backlog has changed as a whole, each with its tag. That is
        # flushed again as the batch ends, so what else happens to them need not be worked out.
        self._dropped: dict[str, str] = {}

    def on_after_request(self, request: RoutedRequest) -> None:
        model = self.context.model
        if request.may_change_who_sees_what():
            self.context.flush(url_permissions_tag(model.repository))
        if request.erasure():
            self.context.flush(past_tag(model.repository))
        for workspace_name, is_whole in request.routed_workspaces().items():
            if workspace_name in self._dropped:
                continue
            tags = UrlTags(model.repository, workspace_name)
            if is_whole and not request.has_changed_little(workspace_name):
                self.context.flush(tags.whole)
                if request.is_in_backlog:
                    self._dropped[workspace_name] = tags.whole
            else:
                changes = request.url_changes(workspace_name, reordered=True)
                self.context.flush(tags.conflicts, *_stale(tags, changes))

    def on_before_commit(self) -> None:
        dropped, self._dropped = self._dropped, {}
        self.context.flush(*dropped.values())


def _stale(tags: UrlTags, changes: Iterable[UrlChange]) -> set[str]:
    stale: set[str] = set()
    for change in changes:
        tags_of = tags.of_place if change.before == change.after else tags.of_page
        for page in filter(None, (change.before, change.after)):
            stale.update(tags_of(page))
        if change.before and change.before != change.after:
            stale.update(tags.of_former(change.before))
        if len(stale) > MOST_FLUSHED:
            return {tags.whole}
    return stale
