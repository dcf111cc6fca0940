"""The cache of `AsyncClient`."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future
from typing import Self, TypeVar

from treering.aio.fibers import on_fiber
from treering.aio.mirror import blocking
from treering.aio.reads import AsyncReads
from treering.aio.waiting import FIBERS
from treering.client.cache import Cache, Entry
from treering.client.waiting import promise

T = TypeVar("T")


class AsyncCache:
    """As `Cache`. It begins to follow the flushes at its first use, and serves any loops."""

    def __init__(self, open_cache: Callable[[], Cache]) -> None:
        self._open_cache = open_cache
        self._opening: Future[Cache] | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    @property
    def sequence(self) -> int:
        """Of the last flush that has been handled."""
        opening = self._opening
        return opening.result().sequence if opening and opening.done() else 0

    async def get(self, key: Hashable, render: Callable[[AsyncReads], Awaitable[T]]) -> T:
        """The cached value, or what `render` makes of the reads that it is given."""
        return (await self.lookup(key, render)).value

    async def lookup(self, key: Hashable, render: Callable[[AsyncReads], Awaitable[T]]) -> Entry[T]:
        """As `get`, with the value's tags and position, and whether the cache had it."""
        return await on_fiber(lambda: self._cache().lookup(key, blocking(render)))

    async def close(self) -> None:
        self._is_closed = True
        if opening := self._opening:
            opening.add_done_callback(_close_opened)

    async def __aenter__(self) -> Self:
        await on_fiber(self._cache)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _cache(self) -> Cache:
        with self._lock:
            if not (opening := self._opening):
                opening = self._opening = promise()
                # Not on this fiber, whose caller may be cancelled while others wait.
                FIBERS.start(lambda: self._open(opening), "cache")
        return FIBERS.result(opening)

    def _open(self, opening: Future[Cache]) -> None:
        if self._is_closed:
            opening.add_done_callback(_close_opened)
        try:
            opening.set_result(self._open_cache())
        except Exception as error:
            self._opening = None
            opening.set_exception(error)


def _close_opened(opening: Future[Cache]) -> None:
    if not opening.exception():
        opening.result().close()
