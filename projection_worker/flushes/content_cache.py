"""The built-in hook that keeps caches of reads from going stale."""

from __future__ import annotations

from treering.hooks import CatchUpContext, CatchUpHook, ContentRequest
from treering.model.cache_tags import past_tag, permissions_tag, workspace_list_tag


class ContentCacheHook(CatchUpHook[ContentRequest]):
    """Most tags come again and again, so in a backlog they are flushed once, as the batch ends.

    A flush drops all that was read before its position, and so does for the earlier requests too.
    """

    def __init__(self, context: CatchUpContext) -> None:
        super().__init__(context)
        self._repository = context.repository
        self._of_any_request = workspace_list_tag(context.repository)
        self._put_off: set[str] = set()

    def on_after_request(self, request: ContentRequest) -> None:
        if request.is_in_backlog:
            tags = request.cache_tags(self._put_off)
            # It tells a client that it has heard all until there, so it must not overtake any.
            self._put_off.add(self._of_any_request)
        else:
            tags = request.cache_tags()
            tags.add(self._of_any_request)
        if request.may_change_who_sees_what():
            tags.add(permissions_tag(self._repository))
        if request.erasure():
            tags.add(past_tag(self._repository))
        self.context.batch.flush(tags)

    def on_before_commit(self) -> None:
        tags, self._put_off = self._put_off, set()
        self.context.batch.flush(tags)
