"""Metrics, as the services declare them. They do nothing until `exposition` serves them.

Label values come from the configuration or from Treering's own code, never from a request.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Source = Callable[[], Iterable["Sample"]]


class Instrument:
    """Is told of things as they happen."""

    def __init__(self, name: str, help_: str, *labels: str) -> None:
        self.name, self.help, self.labels = name, help_, labels
        # prometheus-client's counterpart, while metrics are served.
        self.live: Any = None
        instruments.append(self)


class Counter(Instrument):
    def add(self, amount: float, *labels: str) -> None:
        if self.live:
            self.live.labels(*labels).inc(amount)


class Durations(Instrument):
    """A histogram of seconds."""

    def observe_since(self, started: float, *labels: str) -> None:
        """`started` is a reading of `time.monotonic`."""
        if self.live:
            self.live.labels(*labels).observe(time.monotonic() - started)


@dataclass(frozen=True, eq=False)
class Lookup:
    """Is looked up when Prometheus asks."""

    name: str
    help: str
    labels: tuple[str, ...] = ()
    kind: Literal["gauge", "counter"] = "gauge"

    def of(self, value: float, *labels: str) -> Sample:
        return Sample(self, labels, value)


class Sample(NamedTuple):
    lookup: Lookup
    labels: tuple[str, ...]
    value: float


instruments: list[Instrument] = []
sources: list[Source] = []


@contextmanager
def scraped(*added: Source) -> Iterator[None]:
    """While the block runs, each scrape asks these too. They must not block for long."""
    sources.extend(added)
    try:
        yield
    finally:
        for each in added:
            sources.remove(each)
