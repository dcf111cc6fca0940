"""Blocking iterators as asynchronous ones, and the reverse."""

from __future__ import annotations

import asyncio
import warnings
import weakref
from collections import deque
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Callable,
    Collection,
    Generator,
    Iterable,
    Iterator,
)
from typing import Any, Self, TypeVar, cast

from treering.aio.fibers import on_fiber, park
from treering.aio.waiting import FIBERS
from treering.client.bulk import Outcome, Outcomes
from treering.client.waiting import BLOCKING
from treering.errors import TreeringError

T = TypeVar("T")

_END: Any = object()
_READ_AHEAD = 250


class AsyncStream(AsyncIterator[T]):
    """It begins when it is first iterated, or before that with `await` or `async with`.

    It ends with `aclose`, with the `async with`, or when it is dropped or its reader is cancelled.
    """

    def __init__(self, begin: Callable[[], Iterator[T]]) -> None:
        self._begin = begin
        self._items: Iterator[T] | None = None
        self._was_cancelled = False

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await self._run(self._begun)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def __anext__(self) -> T:
        if self._was_cancelled:
            # A quiet end would pass for the end of the data.
            raise RuntimeError("This stream ended when its reader was cancelled. Open it anew.")
        item: T = await self._run(lambda: next(self._begun(), _END))
        if item is _END:
            await self.aclose()
            raise StopAsyncIteration
        return item

    async def aclose(self) -> None:
        await on_fiber(self._close)

    async def _run(self, step: Callable[[], Any]) -> Any:
        try:
            return await on_fiber(step)
        except BaseException as error:
            self._was_cancelled = isinstance(error, asyncio.CancelledError)
            await self.aclose()
            raise

    def _begun(self) -> Iterator[T]:
        if self._items is None:
            self._items = self._begin()
        return self._items

    def _close(self) -> None:
        items, self._items = self._items, iter(())
        if close := getattr(items, "close", None):
            close()


class AsyncOutcomes(AsyncStream[Outcome]):
    """Iterate it for each answer as it comes, or await it until all is sent and iterate then."""

    def __init__(
        self, send_all: Callable[[Iterable[T]], Outcomes], source: Iterable[T] | AsyncIterable[T]
    ) -> None:
        feed = _Feed(source)
        is_at_hand = isinstance(source, Collection) and not isinstance(source, AsyncIterable)
        super().__init__(lambda: send_all(cast(Any, source) if is_at_hand else feed.opened()))
        self._close_feed = weakref.finalize(self, feed.close)

    def __await__(self) -> Generator[Any, None, Self]:
        yield from self._run(self._finish).__await__()
        return self

    def __del__(self) -> None:
        if self._items is None:
            message = "`send_all` was neither awaited nor iterated, so it has sent nothing"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def _finish(self) -> None:
        if isinstance(outcomes := self._begun(), Outcomes):
            outcomes.finish()
        self._close_feed()

    def _close(self) -> None:
        super()._close()
        self._close_feed()


class _Feed(Iterator[T]):
    """Brings a source to the home loop, where it may not be read itself.

    An asynchronous one is read by a task on its own loop. Any other may block, so it gets a thread.
    """

    def __init__(self, source: Iterable[T] | AsyncIterable[T]) -> None:
        self._source = source
        self._items = deque[T]()
        self._changed = FIBERS.condition()
        self._has_ended = False
        self._failure: Exception | None = None
        self._stop_reading: Callable[[], object] = lambda: None

    def opened(self) -> Self:
        if isinstance(source := self._source, AsyncIterable):
            reading = on_fiber(self._fill, _each(aiter(source)))
            loop = asyncio.get_running_loop()
            self._stop_reading = asyncio.run_coroutine_threadsafe(reading, loop).cancel
        else:
            items = iter(source)
            BLOCKING.start(lambda: self._fill(items), "send_all source")
        return self

    def __next__(self) -> T:
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._has_ended)
            if not self._items:
                raise self._failure or StopIteration
            if len(self._items) == _READ_AHEAD // 2:
                self._changed.notify_all()
            return self._items.popleft()

    def close(self) -> None:
        self._end()
        self._stop_reading()

    def _fill(self, items: Iterator[T]) -> None:
        try:
            for item in items:
                with self._changed:
                    if not self._items:
                        self._changed.notify_all()
                    self._items.append(item)
                    self._changed.wait_for(self._has_room)
                    if self._has_ended:
                        break
            self._end()
        except Exception as error:
            self._end(error)
        finally:
            self._end(TreeringError("The source of `send_all` was cancelled."))

    def _has_room(self) -> bool:
        return len(self._items) < _READ_AHEAD or self._has_ended

    def _end(self, failure: Exception | None = None) -> None:
        with self._changed:
            if not self._has_ended:
                self._has_ended, self._failure = True, failure
                self._changed.notify_all()


def _each(source: AsyncIterator[T]) -> Iterator[T]:
    while (item := park(anext(source, _END))) is not _END:
        yield item
