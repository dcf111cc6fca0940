"""Every way in which the client waits.

The client's logic is written once, as code that blocks. `AsyncClient` runs that code with another
`Waiting`, which gives way to the event loop. So the logic never sleeps, starts a thread or waits
by other means, and holds a plain lock only for steps that do not wait.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

import grpc

from treering._wire.channels import Credentials, open_channel

T = TypeVar("T")


class Waiting:
    """By blocking the thread."""

    def open_channel(self, address: str, credentials: Credentials) -> grpc.Channel:
        return open_channel(address, credentials)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def condition(self) -> threading.Condition:
        return threading.Condition()

    def result(self, future: Future[T]) -> T:
        """Of a `promise`. A caller that is cancelled cancels any other future."""
        return future.result()

    def start(self, work: Callable[[], object], name: str) -> None:
        """In the background. The work does not keep the process alive."""
        threading.Thread(target=work, name=name, daemon=True).start()

    def on_disk(self, work: Callable[..., T], *arguments: object) -> T:
        """For reading and writing files."""
        return work(*arguments)


BLOCKING = Waiting()


def promise() -> Future[Any]:
    """A future that none of those who wait for it can cancel."""
    future = Future[Any]()
    future.set_running_or_notify_cancel()
    return future


class FirstAlone:
    """Lets steps run one at a time until one has succeeded, and then all at once."""

    def __init__(self, waiting: Waiting) -> None:
        self._is_taken = self._has_succeeded = False
        self._changed = waiting.condition()

    def run(self, step: Callable[[], T]) -> T:
        with self._changed:
            self._changed.wait_for(lambda: self._has_succeeded or not self._is_taken)
            self._is_taken = True
        try:
            result = step()
            self._has_succeeded = True
            return result
        finally:
            with self._changed:
                self._is_taken = False
                self._changed.notify_all()


class Mailbox(Generic[T]):
    """A queue without a limit."""

    def __init__(self, waiting: Waiting) -> None:
        self._items = deque[T]()
        self._changed = waiting.condition()

    def put(self, item: T) -> None:
        with self._changed:
            self._items.append(item)
            self._changed.notify_all()

    def get(self) -> T:
        with self._changed:
            while not self._items:
                self._changed.wait()
            return self._items.popleft()
