"""The built-in hook that turns node changes into content events."""

from __future__ import annotations

import msgspec

from projection_worker.queue.outbox import Outbox
from treering.hooks import CatchUpContext, CatchUpHook, CompletedRequest
from treering.model.queue import AFTER_ERASE, ERASURE


class ContentEventsHook(CatchUpHook):
    def __init__(self, context: CatchUpContext) -> None:
        super().__init__(context)
        self._outbox: Outbox | None = None

    def on_after_request(self, request: CompletedRequest) -> None:
        if self.context.batch.has_content_subscribers and not self.context.batch.is_booting:
            self._outbox = self._outbox or Outbox(self.context.connection, self.context.repository)
            self._outbox.add_changes(request)
        if erasure := request.erasure():
            nodes = [
                {"nodeAggregateId": each.node_aggregate_id, "properties": list(each.names)}
                for each in erasure.nodes
            ]
            author = msgspec.to_builtins(erasure.erased_author)
            data = {"nodes": nodes, "erasedAuthor": author, "reason": erasure.reason}
            self.context.trigger(ERASURE, AFTER_ERASE, data)

    def on_before_commit(self) -> None:
        outbox, self._outbox = self._outbox, None
        if outbox:
            outbox.write()
