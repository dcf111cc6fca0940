"""One reader at the end of a repository's feed, for all the streams of this process."""

from __future__ import annotations

import asyncio
import contextvars
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from projection_worker.publishing.flush_feed import FlushFeed, FlushPage
from projection_worker.resources import Resources
from treering.model.subscriptions import Flush

# A stream that is further behind reads the feed itself.
_TAGS_KEPT = 20_000


class Look:
    """One reading of the feed."""

    def __init__(self) -> None:
        self.error: Exception | None = None
        self.has_ended = asyncio.Event()

    async def wait(self) -> None:
        """A stream's every message says that the feed could be read, so it shares a failure."""
        await self.has_ended.wait()
        if self.error:
            raise self.error.with_traceback(None)


class Tail:
    """Looks with each wake-up and once a second, and keeps the latest flushes."""

    def __init__(self, resources: Resources, repository: str) -> None:
        self.next_look = Look()
        self._resources = resources
        self._repository = repository
        # They have no gaps, and lead up to `_last`.
        self._flushes: deque[Flush] = deque()
        self._tag_count = 0
        self._last: int | None = None

    def after(self, sequence: int) -> list[Flush] | None:
        """As of the last look. None if they are not all here."""
        if self._last is None or not 0 <= self._last - sequence <= len(self._flushes):
            return None
        return list(islice(reversed(self._flushes), self._last - sequence))[::-1]

    async def follow(self) -> None:
        with self._resources.wakeups.alarm(self._repository) as alarm:
            while True:
                is_at_end = True
                try:
                    is_at_end = await self._look()
                except Exception as error:
                    self.next_look.error = error
                self.next_look.has_ended.set()
                self.next_look = Look()
                if is_at_end:
                    await alarm.wait_async()

    async def _look(self) -> bool:
        found = await asyncio.to_thread(self._read)
        if isinstance(found, int):
            self._flushes, self._tag_count, self._last = deque(), 0, found
            return True
        for flush in found.flushes:
            self._flushes.append(flush)
            self._tag_count, self._last = self._tag_count + len(flush.tags), flush.sequence
        while self._tag_count > _TAGS_KEPT:
            self._tag_count -= len(self._flushes.popleft().tags)
        return found.is_last

    def _read(self) -> FlushPage | int:
        """At first, and after a gap, only the sequence from which to go on."""
        with self._resources.database.borrow() as connection:
            feed = FlushFeed(connection, self._repository)
            page = None if self._last is None else feed.after(self._last)
            return feed.last_sequence() if page is None else page


class Tails:
    """A repository has one for as long as a stream follows it. For the event loop only."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._running: dict[str, tuple[Tail, asyncio.Task[None]]] = {}
        self._followers: Counter[str] = Counter()

    @contextmanager
    def of(self, repository: str) -> Iterator[Tail]:
        if repository not in self._running:
            tail = Tail(self._resources, repository)
            # It outlives this call, and so belongs to no trace.
            task = asyncio.create_task(tail.follow(), context=contextvars.Context())
            self._running[repository] = tail, task
        self._followers[repository] += 1
        try:
            yield self._running[repository][0]
        finally:
            self._followers[repository] -= 1
            if not self._followers[repository]:
                self._running.pop(repository)[1].cancel()
