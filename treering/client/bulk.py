"""What `send_all` returns, and the thread that sends whether or not anyone reads that."""

from __future__ import annotations

import logging
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator

from treering._wire.secrecy import masked
from treering.client.sending import Sent
from treering.client.waiting import BLOCKING, Waiting
from treering.errors import TreeringError

Outcome = Sent | TreeringError

# Sending pauses when so many answers wait for a reader.
_MOST_UNREAD = 10_000
# Unlike structlog, this writes to standard error in a program that has set up no logging.
_log = logging.getLogger(__name__)


class Outcomes(Iterator[Outcome]):
    """For each request in turn, its `Sent` or its refusal. Any other failure is raised.

    Whoever drops this after reading a part, as `break` does, stops the sending.
    """

    def __init__(self, sending: BulkSend) -> None:
        self._sending = sending
        weakref.finalize(self, sending.abandon)

    def __next__(self) -> Outcome:
        return self._sending.take()

    def finish(self) -> None:
        """Waits until all is sent. The answers can be read afterwards."""
        self._sending.finish()

    def close(self) -> None:
        """Sends nothing further. What is on its way may still commit."""
        self._sending.stop()


class BulkSend:
    """Keeps the answers until they are read, and logs the failures among those that never are."""

    def __init__(
        self,
        outcomes: Iterator[Outcome],
        stop_sending: Callable[[], None],
        waiting: Waiting = BLOCKING,
    ) -> None:
        self._stop_sending = stop_sending
        self._caller = threading.current_thread()
        self._changed = waiting.condition()
        self._unread: deque[Outcome] = deque()
        self._taken = 0
        self._failure: Exception | None = None
        self._is_read = self._is_abandoned = self._has_ended = False
        self._may_pause = True
        waiting.start(lambda: self._send(outcomes), "send_all")

    def take(self) -> Outcome:
        with self._changed:
            self._is_read = True
            self._changed.wait_for(lambda: self._unread or self._has_ended)
            if self._unread:
                self._changed.notify_all()
                return self._pop()
            failure, self._failure = self._failure, None
        raise failure or StopIteration

    def finish(self) -> None:
        """Waits until all is sent."""
        try:
            with self._changed:
                self._may_pause = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._has_ended)
        finally:
            # The wait may have been interrupted.
            self.stop()

    def finish_unless_read(self) -> None:
        if self._is_read:
            self.stop(TreeringError("The client was closed while `send_all` was sending."))
        else:
            self.finish()

    def stop(self, failure: Exception | None = None) -> None:
        if self._end(failure):
            self._stop_sending()

    def abandon(self) -> None:
        """Nobody can read any further."""
        with self._changed:
            self._is_abandoned = True
            self._log_unread()
            self._changed.notify_all()
        if self._is_read:
            self.stop()
        # The garbage collector may call this on any thread, even one that the sending needs.
        elif threading.current_thread() in (self._caller, threading.main_thread()):
            self.finish()

    def _send(self, outcomes: Iterator[Outcome]) -> None:
        try:
            for outcome in outcomes:
                with self._changed:
                    self._changed.wait_for(self._has_room)
                    if self._has_ended:
                        return
                    self._unread.append(outcome)
                    self._log_unread()
                    self._changed.notify_all()
        except Exception as error:
            self._end(error)
        finally:
            self._end()

    def _has_room(self) -> bool:
        return len(self._unread) < _MOST_UNREAD or self._has_ended or not self._may_pause

    def _end(self, failure: Exception | None = None) -> bool:
        """False if it had ended already."""
        with self._changed:
            if self._has_ended:
                return False
            self._has_ended, self._failure = True, failure
            self._log_unread()
            self._changed.notify_all()
            return True

    def _pop(self) -> Outcome:
        self._taken += 1
        return self._unread.popleft()

    def _log_unread(self) -> None:
        if not self._is_abandoned:
            return
        while self._unread:
            if isinstance(outcome := self._pop(), TreeringError):
                _log.error("send_all: request %d was refused: %s", self._taken, _told(outcome))
        if failure := self._failure:
            self._failure = None
            _log.error("send_all: failed after %d requests: %s", self._taken, _told(failure))


def _told(error: Exception) -> str:
    return masked(repr(error))
