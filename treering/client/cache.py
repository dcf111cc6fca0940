"""A cache in the client's process that follows the flush stream."""

from __future__ import annotations

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar, cast

import structlog
from cachetools import LRUCache

from treering.client.reads import Reads, RemoteGraph
from treering.errors import EventLogMismatch
from treering.model.bookmarks import Bookmark
from treering.model.cache_tags import workspace_list_tag
from treering.v1.flush_service_pb2 import StreamFlushesRequest, StreamFlushesResponse
from treering.v1.flush_service_pb2_grpc import FlushServiceStub

T = TypeVar("T")

# The stream speaks every second. After this much silence, flushes may be going unheard.
_SILENCE_SECONDS = 3.0
_RETRY_SECONDS = 1.0
_MOST_FLUSHED_TAGS = 50_000
_log = structlog.get_logger()


@dataclass
class _Entry:
    value: Any
    tags: Sequence[str]
    position: int
    # How many flushes had been heard when its reads began, or when it was last found valid.
    heard: int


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
        self._entries = LRUCache[Hashable, _Entry](max(max_entries, 1))
        self._marks = OrderedDict[str, _Mark]()
        # Stands for every tag: those that are forgotten, and flushes of everything.
        self._floor = _Mark()
        self._heard = 0
        self._heard_at = 0.0
        self._flushed_until = 0
        self._losses = graph.seen.losses
        self._sight = ""
        self._lock = threading.Lock()
        self._is_closed = False
        self._request = StreamFlushesRequest(repository=graph.repository, follow=True)
        self._stub = FlushServiceStub(graph.peer.channel)
        responses = self._responses()
        # No read may begin before the stream does.
        self._hear(next(responses))
        threading.Thread(target=self._follow, args=[responses], name="flushes", daemon=True).start()

    @property
    def sequence(self) -> int:
        """Of the last flush that has been handled."""
        return self._request.after_sequence

    def get(self, key: Hashable, render: Callable[[Reads], T]) -> T:
        """The cached value, or what `render` makes of the reads that it is given."""
        with self._lock:
            self._mind_losses()
            entry, heard = self._entries.get(key), self._heard
            if entry and self._may_answer(entry) and self._is_valid(entry):
                entry.heard = heard
                return cast(T, entry.value)
            self._entries.pop(key, None)
        try:
            value = render(reads := Reads(self._graph, None))
        except EventLogMismatch:
            # The log has lost the position of its first read.
            value = render(reads := Reads(self._graph, None))
        if reads.position is not None:
            entry = _Entry(value, reads.cache_tags, reads.position, heard)
            with self._lock:
                self._mind_losses()
                # A read can be overtaken by its own flush.
                if self._is_valid(entry):
                    self._entries[key] = entry
        return value

    def close(self) -> None:
        """The stream ends with its next message."""
        self._is_closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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

    def _may_answer(self, entry: _Entry) -> bool:
        is_listening = time.monotonic() - self._heard_at < _SILENCE_SECONDS and not self._is_closed
        shows_own_writes = (
            max(entry.position, self._flushed_until) >= self._graph.seen.written.position
        )
        return is_listening and shows_own_writes

    def _is_valid(self, entry: _Entry) -> bool:
        marks = [self._floor, *filter(None, map(self._marks.get, entry.tags))]
        return all(x.position <= entry.position and x.number <= entry.heard for x in marks)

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
            time.sleep(_RETRY_SECONDS)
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
