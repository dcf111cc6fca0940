"""The built-in hook that turns node changes into content events."""

from __future__ import annotations

from typing import cast

from projection_worker.subscriptions.hook_caller import HookCaller
from treering.hooks import CatchUpHook, CompletedRequest


class ContentEventsHook(CatchUpHook):
    def on_after_request(self, request: CompletedRequest) -> None:
        if not self.context.batch.is_booting:
            cast(HookCaller, self.context.batch).outbox.add_changes(request)
