"""A cache in the client's process that follows the flush stream."""

from __future__ import annotations

import itertools
import math
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, NamedTuple, Self, TypeVar

import grpc
import structlog
from cachetools import LRUCache

from treering.client.reads import Reads, RemoteGraph
from treering.client.rendering import Rendered, Rendering
from treering.errors import SubscriptionNotFound
from treering.model.bookmarks import Bookmark
from treering.model.cache_tags import workspace_list_tag
from treering.v1.flush_service_pb2 import StreamFlushesRequest, StreamFlushesResponse
from treering.v1.flush_service_pb2_grpc import FlushServiceStub
from treering.v1.subscription_service_pb2 import WaitForPositionRequest
from treering.v1.subscription_service_pb2_grpc import SubscriptionServiceStub

T = TypeVar("T")

# The stream speaks every second. After this much silence, flushes may be going unheard.
_SILENCE_SECONDS = 3.0
_RETRY_SECONDS = 1.0
# For each step of hearing what an own write has flushed. After that, entries are rendered anew.
_CATCH_UP_SECONDS = 0.5
_MOST_FLUSHED_TAGS = 50_000
_log = structlog.get_logger()


@dataclass(frozen=True)
class Entry(Generic[T]):
    """If the value changes after `position`, one of the `tags` is flushed."""

    value: T
    tags: Sequence[str]
    # None if nothing was read for it. Such a value is not kept.
    position: int | None
    # False if the caller has rendered it, or has waited for another who did.
    was_cached: bool


class _Mark(NamedTuple):
    """A tag's highest flushed position, and the number of its last flush among those heard."""

    position: int = 0
    number: int = 0

    def joined(self, other: _Mark) -> _Mark:
        return _Mark(*map(max, self, other))


class Cache:
    """Safe to share between threads. Values are handed out as they are, so do not change them."""

    def __init__(self, graph: RemoteGraph, max_entries: int) -> None:
        self._graph = graph
        self._entries = LRUCache[Hashable, Rendered](max(max_entries, 1))
        self._renderings: dict[Hashable, Rendering] = {}
        # Puts questions and renderings in order.
        self._numbers = itertools.count()
        self._marks = OrderedDict[str, _Mark]()
        # Stands for every tag: those that are forgotten, and flushes of everything.
        self._floor = _Mark()
        self._heard = 0
        self._heard_at = 0.0
        self._flushed_until = 0
        # The last own write whose flushes were waited for, and the last for which they came.
        self._awaited = self._caught_up = graph.seen.written
        self._losses = graph.seen.losses
        self._sight = ""
        self._lock = graph.peer.waiting.condition()
        self._is_closed = False
        self._request = StreamFlushesRequest(repository=graph.repository, follow=True)
        self._stub = FlushServiceStub(graph.peer.channel)
        responses = self._responses()
        # No read may begin before the stream does.
        self._hear(next(responses))
        graph.peer.waiting.start(lambda: self._follow(responses), "flushes")

    @property
    def sequence(self) -> int:
        """Of the last flush that has been handled."""
        return self._request.after_sequence

    def get(self, key: Hashable, render: Callable[[Reads], T]) -> T:
        """The cached value, or what `render` makes of the reads that it is given.

        Those who ask for a missing entry together share one rendering, or its failure.
        """
        return self.lookup(key, render).value

    def lookup(self, key: Hashable, render: Callable[[Reads], T]) -> Entry[T]:
        """As `get`, with the value's tags and position, and whether the cache had it."""
        rendered, was_cached = self._find(key, render)
        if outer := Rendering.current():
            outer.use(rendered, self._graph.repository)
        if rendered.error is not None:
            raise rendered.error
        return Entry(rendered.value, rendered.tags, self._position_of(rendered), was_cached)

    def close(self) -> None:
        """The stream ends with its next message."""
        self._is_closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _find(self, key: Hashable, render: Callable[[Reads], object]) -> tuple[Rendered, bool]:
        """A rendering that began after the question always answers it. An earlier one does if its
        result would also do as an entry. So however many ask, each sees two renderings at most."""
        outer, written, asked = Rendering.current(), self._graph.seen.written, next(self._numbers)
        if written != self._awaited and self._is_listening():
            self._catch_up(written)
        while True:
            with self._lock:
                self._mind_losses()
                if (entry := self._entries.get(key)) and self._may_answer(entry, written):
                    entry.heard = self._heard
                    return entry, True
                self._entries.pop(key, None)
                other = self._renderings.get(key)
                if not (
                    other
                    and (other.number > asked or other.written == written)
                    and (outer is None or outer.may_wait_for(other))
                ):
                    own = Rendering(self._graph, next(self._numbers), self._heard)
                    self._renderings[key] = own
                    break
            shared = self._graph.peer.waiting.result(other.outcome)
            with self._lock:
                self._mind_losses()
                if shared and (other.number > asked or self._may_answer(shared, written)):
                    return shared, False
        return self._render(key, own, render), False

    def _catch_up(self, written: Bookmark) -> None:
        """Hears all that an own write has flushed, so that the other entries can stay."""
        with suppress(grpc.RpcError):
            if self._has_worker_handled(written):
                request = StreamFlushesRequest(repository=self._graph.repository)
                last, *_ = self._stub.StreamFlushes(request, timeout=_CATCH_UP_SECONDS)
                with self._lock:
                    if self._lock.wait_for(
                        lambda: self.sequence >= last.sequence, _CATCH_UP_SECONDS
                    ):
                        self._caught_up = written
        self._awaited = written

    def _has_worker_handled(self, written: Bookmark) -> bool:
        """Content and URLs are flushed by two subscriptions, of which the second is optional."""
        wait = SubscriptionServiceStub(self._graph.peer.channel).WaitForPosition
        request = WaitForPositionRequest(
            repository=self._graph.repository,
            position=written.position,
            stamp=written.stamp,
            subscriptions=["contentGraph", "urls"],
        )
        try:
            return not wait(request, timeout=_CATCH_UP_SECONDS).errors
        except grpc.RpcError as failure:
            if not isinstance(self._graph.peer.error_of(failure), SubscriptionNotFound):
                raise
        del request.subscriptions[-1]
        return not wait(request, timeout=_CATCH_UP_SECONDS).errors

    def _render(
        self, key: Hashable, rendering: Rendering, render: Callable[[Reads], object]
    ) -> Rendered:
        rendered = None
        try:
            rendered = rendering.run(render)
            return rendered
        finally:
            with self._lock:
                self._mind_losses()
                if self._renderings.get(key) is rendering:
                    del self._renderings[key]
                # A read can be overtaken by its own flush, and by a later rendering.
                if rendered and rendered.is_tracked and self._is_valid(rendered):
                    self._entries.setdefault(key, rendered)
            rendering.outcome.set_result(rendered)

    def _position_of(self, rendered: Rendered) -> int | None:
        """An old part that is still valid holds at a later position too."""
        positions = [each.position for each in rendered.sources]
        if len(positions) > 1:
            with self._lock:
                if self._is_valid(rendered):
                    return min(max(positions), max(min(positions), self._flushed_until))
        return min(positions, default=None)

    def _mind_losses(self) -> None:
        """A write can show that positions have begun lower, before the worker flushes for it."""
        if self._losses != self._graph.seen.losses:
            self._losses = self._graph.seen.losses
            self._drop_all()

    def _drop_all(self, position: int = 0) -> None:
        self._heard += 1
        # Not joined: after a restore, positions begin lower.
        self._floor, self._flushed_until = _Mark(position, self._heard), 0
        self._marks.clear()
        self._entries.clear()

    def _is_listening(self) -> bool:
        return time.monotonic() - self._heard_at < _SILENCE_SECONDS and not self._is_closed

    def _may_answer(self, entry: Rendered, written: Bookmark) -> bool:
        shows_own_writes = written == self._caught_up or all(
            each.position >= written.position for each in entry.sources
        )
        return self._is_listening() and shows_own_writes and self._is_valid(entry)

    def _is_valid(self, entry: Rendered) -> bool:
        if not entry.is_tracked:
            return entry.heard == self._heard
        return all(
            mark.position <= position and mark.number <= entry.heard
            for tags, position in entry.sources
            for mark in (self._floor, *filter(None, map(self._marks.get, tags)))
        )

    def _responses(self) -> Iterator[StreamFlushesResponse]:
        return self._graph.peer.resuming(self._stub.StreamFlushes, lambda: self._request)

    def _follow(self, responses: Iterator[StreamFlushesResponse]) -> None:
        """Until the cache or its client is closed. Whatever breaks the stream may pass."""
        is_broken = False
        while not self._is_closed:
            try:
                for response in responses:
                    if self._is_closed:
                        return
                    self._hear(response)
                    is_broken = False
            except Exception as error:
                self._heard_at = -math.inf
                if self._graph.peer.is_closed:
                    self.close()
                if not (is_broken or self._is_closed):
                    _log.warning("the cache is bypassed until it hears flushes", error=str(error))
                is_broken = True
            self._graph.peer.waiting.sleep(_RETRY_SECONDS)
            responses = self._responses()

    def _hear(self, response: StreamFlushesResponse) -> None:
        with self._lock:
            if response.sight != self._sight:
                # The token has gained or lost a role or a workspace.
                self._sight = response.sight
                self._drop_all()
            for flush in response.flushes:
                self._heard += 1
                mark = _Mark(flush.position, self._heard)
                if flush.everything:
                    self._drop_all(flush.position)
                for tag in flush.tags:
                    self._marks[tag] = mark.joined(self._marks.pop(tag, mark))
                # Each request flushes this tag, which sorts after the graph's others.
                if workspace_list_tag(self._graph.repository) in flush.tags:
                    self._flushed_until = max(self._flushed_until, flush.position)
                    self._graph.seen.note_read(Bookmark(flush.position))
            while len(self._marks) > _MOST_FLUSHED_TAGS:
                self._floor = self._floor.joined(self._marks.popitem(last=False)[1])
            self._request.after_sequence, self._heard_at = response.sequence, time.monotonic()
            self._lock.notify_all()
