"""What a client knows of the log: its own last write, and the stamps of recent positions."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from treering.errors import EventLogMismatch
from treering.model.bookmarks import Bookmark

_REMEMBERED_STAMPS = 10_000
_IN_TIME = attrgetter("stamp", "position")


class Seen:
    def __init__(self) -> None:
        # Reads show at least this.
        self.written = Bookmark()
        # The highest position that the log is known to have had.
        self.horizon = 0
        # How often the log has been found to have lost events.
        self.losses = 0
        self._stamps = OrderedDict[int, int]()
        self._lock = threading.Lock()

    def note_read(self, bookmark: Bookmark) -> None:
        with self._lock:
            self._remember(*bookmark)

    def _remember(self, position: int, stamp: int) -> None:
        self.horizon = max(self.horizon, position)
        if stamp:
            self._stamps[position] = stamp
            self._stamps.move_to_end(position)
            if len(self._stamps) > _REMEMBERED_STAMPS:
                self._stamps.popitem(last=False)

    def note_write(self, bookmark: Bookmark, must_exceed: int = -1) -> None:
        """New events lie past the horizon of the moment when they were sent, unless it was lost."""
        if bookmark.position <= must_exceed:
            self._note_loss(bookmark)
        with self._lock:
            self._remember(*bookmark)
            self.written = max(self.written, bookmark, key=_IN_TIME)

    def stamp_of(self, position: int) -> int:
        with self._lock:
            if stamp := self._stamps.get(position, 0):
                self._stamps.move_to_end(position)
            return stamp

    def read(self, call: Callable[[Any], Any], request: Any) -> Any:
        """Has the request's scope wait for this client's writes, as far as the log has them."""
        while True:
            written = request.scope.min_position, request.scope.min_stamp = self.written
            try:
                response = call(request)
            except EventLogMismatch as mismatch:
                details = mismatch.details
                if details.get("lost_position") != str(written.position) or "head" not in details:
                    raise
                head = Bookmark(int(details["head"]), int(details["head_stamp"]))
                self._note_loss(head)
                with self._lock:
                    # The head covers each write of this client that the log has kept.
                    self.written = head if self.written == written else self.written
            else:
                self.note_read(Bookmark(response.read.position, response.read.stamp))
                return response

    def _note_loss(self, head: Bookmark) -> None:
        # It takes longer to import than all else that a read needs.
        from structlog import get_logger

        get_logger().warning("the log has lost events that this client had seen")
        with self._lock:
            self.horizon, self.losses = head.position, self.losses + 1
