"""The making of one cache entry, which others may wait for or build on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from treering.client.reads import Reads, RemoteGraph
from treering.client.waiting import promise
from treering.errors import EventLogMismatch

_current: ContextVar[Rendering | None] = ContextVar("rendering", default=None)


class Source(NamedTuple):
    """The reads of one render."""

    tags: tuple[str, ...]
    position: int


@dataclass
class Rendered:
    value: Any
    error: Exception | None
    # Its own reads, and those of the entries that it has used.
    sources: Sequence[Source]
    # How many flushes had been heard when its reads began, or when it was last found valid.
    heard: int

    @property
    def is_tracked(self) -> bool:
        """Whether its tags stand for all that it depends on. A read that fails gives none."""
        return bool(self.sources) and self.error is None

    @cached_property
    def tags(self) -> tuple[str, ...]:
        return tuple(sorted({tag for each in self.sources for tag in each.tags}))


class Rendering:
    def __init__(self, graph: RemoteGraph, number: int, heard: int) -> None:
        self.number = number
        self.written = graph.seen.written
        # None if it was cancelled.
        self.outcome: Future[Rendered | None] = promise()
        self._graph = graph
        self._heard = heard
        self._used: set[Source] = set()
        self._needs: list[Rendering] = []

    @staticmethod
    def current() -> Rendering | None:
        """The one on whose behalf this code runs."""
        rendering = _current.get()
        return None if rendering is None or rendering.outcome.done() else rendering

    def may_wait_for(self, other: Rendering) -> bool:
        """Not if that one waits for this one, however indirectly."""
        # Noted first, so that of two that close a circle together, at least one sees it.
        self._needs.append(other)
        reached, ahead = set(), [other]
        while ahead:
            if (each := ahead.pop()) not in reached:
                reached.add(each)
                ahead += each._needs
        return self not in reached

    def use(self, rendered: Rendered, repository: str) -> None:
        if repository == self._graph.repository:
            self._used.update(rendered.sources)

    def run(self, render: Callable[[Reads], Any]) -> Rendered:
        if outer := self.current():
            outer._needs.append(self)
        token = _current.set(self)
        value, failure = None, None
        try:
            try:
                value = render(reads := Reads(self._graph, None))
            except EventLogMismatch:
                # The log has lost the position of its first read.
                self._used.clear()
                value = render(reads := Reads(self._graph, None))
        except Exception as error:
            failure = error
        finally:
            _current.reset(token)
        return Rendered(value, failure, self._sources(reads), self._heard)

    def _sources(self, reads: Reads) -> list[Source]:
        used, position = list(self._used), reads.position
        if position is None:
            # It may still have tags of its own.
            position = max((each.position for each in used), default=None)
        return [] if position is None else [Source(tuple(reads.cache_tags), position), *used]
