"""The built-in hook that turns node changes into content events."""

from __future__ import annotations

from projection_worker.queue.outbox import Outbox
from treering.hooks import CatchUpContext, CatchUpHook, CompletedRequest


class ContentEventsHook(CatchUpHook):
    def __init__(self, context: CatchUpContext) -> None:
        super().__init__(context)
        self._outbox: Outbox | None = None

    def on_after_request(self, request: CompletedRequest) -> None:
        if self.context.batch.has_content_subscribers and not self.context.batch.is_booting:
            self._outbox = self._outbox or Outbox(self.context.connection, self.context.repository)
            self._outbox.add_changes(request)

    def on_before_commit(self) -> None:
        outbox, self._outbox = self._outbox, None
        if outbox:
            outbox.write()
