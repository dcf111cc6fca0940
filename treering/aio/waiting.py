"""How the client's logic waits when it runs on fibers."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar, cast

import grpc

from treering._wire.channels import Credentials, open_channel
from treering.aio.channel import FiberChannel
from treering.aio.fibers import is_on_fiber, on_fiber, park, start_at_home
from treering.client.waiting import Waiting, promise

T = TypeVar("T")


class FiberWaiting(Waiting):
    def open_channel(self, address: str, credentials: Credentials) -> grpc.Channel:
        return open_channel(address, credentials, cast(Any, FiberChannel))

    def sleep(self, seconds: float) -> None:
        park(asyncio.sleep(seconds))

    def condition(self) -> threading.Condition:
        return _Condition()

    def result(self, future: Future[T]) -> T:
        return _result(future)

    def start(self, work: Callable[[], object], name: str) -> None:
        start_at_home(on_fiber(work))

    def on_disk(self, work: Callable[..., T], *arguments: object) -> T:
        return park(asyncio.to_thread(work, *arguments))


FIBERS = FiberWaiting()


def _result(future: Future[T], timeout: float | None = None) -> T:
    if future.done() or not is_on_fiber():
        return future.result(timeout)
    return park(_within(timeout, future))


async def _within(seconds: float | None, future: Future[T]) -> T:
    async with asyncio.timeout(seconds):
        return await asyncio.wrap_future(future)


class _Condition(threading.Condition):
    """For threads, and for fibers on any loops."""

    def __init__(self) -> None:
        super().__init__()
        self._sleepers: list[Future[None]] = []

    def wait(self, timeout: float | None = None) -> bool:
        self._sleepers.append(woken := promise())
        self.release()
        try:
            with suppress(TimeoutError):
                _result(woken, timeout)
        finally:
            self.acquire()
            if not woken.done():
                self._sleepers.remove(woken)
        return woken.done()

    def notify(self, n: int = 1) -> None:
        self.notify_all()

    def notify_all(self) -> None:
        sleepers, self._sleepers = self._sleepers, []
        for each in sleepers:
            each.set_result(None)
