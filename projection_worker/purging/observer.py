"""What one pass of a purger tells of itself.

A request can carry one traceparent, but a pass merges the flushes of many traces. So the first
trace has a span for each request, and each other one a span for the pass, with a link to it.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from treering._server.runtime.calling import CallFailed
from treering._server.telemetry import tracing
from treering._server.telemetry.metrics import Durations
from treering.model.subscriptions import Flush

SECONDS = Durations(
    "treering_purge_duration_seconds", "Calls of a purger.", "repository", "purger", "outcome"
)


class PassObserver:
    def __init__(
        self, repository: str, purger: str, is_repeat: bool, flushes: Iterable[Flush] = ()
    ) -> None:
        self._labels = (repository, purger)
        self._name = f"purge {purger}"
        self._attributes: tracing.Attributes = {
            "treering.repository": repository,
            "treering.purger": purger,
            "treering.repeat": is_repeat,
        }
        self._parents = list(dict.fromkeys(x.traceparent for x in flushes if x.traceparent))
        self._since_ns = time.time_ns()

    @contextmanager
    def sending(self, is_last: bool) -> Iterator[None]:
        tracer, span = tracing.tracer, None
        if tracer and self._parents:
            span = tracer.start(self._name, "client", self._parents[0], self._attributes)
        sent_as = span.traceparent if span else None
        started, outcome, previous = time.monotonic(), "ok", tracing.current.set(sent_as)
        try:
            yield
        except BaseException as error:
            outcome = "failed"
            if span:
                cause = error.error if isinstance(error, CallFailed) else None
                span.fail(type(cause or error).__name__)
            raise
        finally:
            tracing.current.reset(previous)
            SECONDS.observe_since(started, *self._labels, outcome)
            if span:
                span.end()
        if tracer and is_last:
            self._tell_the_others(tracer, sent_as)

    def _tell_the_others(self, tracer: tracing.Tracer, link: str | None) -> None:
        for parent in self._parents[1:]:
            if span := tracer.start(
                self._name, "consumer", parent, self._attributes, since_ns=self._since_ns, link=link
            ):
                span.end()
