"""What one batch tells of itself: its time, and a span in each trace that it takes further."""

from __future__ import annotations

import time
from collections.abc import Iterable

from projection_worker.subscriptions.copies import ProjectionCopy
from treering._server.telemetry import tracing
from treering._server.telemetry.metrics import Counter, Durations
from treering.model.events import Envelope
from treering.model.subscriptions import Failure

_LABELS = ("repository", "subscription", "phase")

SECONDS = Durations(
    "treering_catch_up_batch_duration_seconds",
    "A batch with events, from getting its lock until the commit.",
    *_LABELS,
)
EVENTS = Counter("treering_catch_up_events_total", "Events applied and committed.", *_LABELS)


class BatchObserver:
    """A batch that is rolled back did not happen, and so tells nothing."""

    def __init__(self, copy: ProjectionCopy) -> None:
        self._before = copy
        self._started = time.monotonic()
        # The traces of old events are long over.
        self._tracer = None if copy.is_booting else tracing.tracer
        self._by_parent: dict[str, tracing.Span | None] = {}
        self._by_position: dict[int, tracing.Span] = {}
        tracing.current.set(None)

    def enter(self, envelope: Envelope) -> None:
        """What hooks queue from now on belongs to this event's trace."""
        if self._tracer is None:
            return
        parent, span = tracing.traceparent_of(envelope.metadata_json), None
        if parent:
            if parent not in self._by_parent:
                self._by_parent[parent] = self._start(self._tracer, parent, envelope)
            if span := self._by_parent[parent]:
                self._by_position[envelope.position] = span
        tracing.current.set(span.traceparent if span else None)

    def _start(self, tracer: tracing.Tracer, parent: str, first: Envelope) -> tracing.Span | None:
        copy = self._before
        attributes: tracing.Attributes = {
            "treering.repository": copy.repository,
            "treering.subscription": copy.subscription,
            "treering.first_position": first.position,
        }
        return tracer.start(f"catch up {copy.subscription}", "consumer", parent, attributes)

    def traceparent_at(self, position: int) -> str | None:
        return span.traceparent if (span := self._by_position.get(position)) else None

    def note(self, failures: Iterable[Failure]) -> None:
        """Without the message, which may quote content; `treering status` has it."""
        for failure in failures:
            if span := self._by_position.get(failure.position or 0):
                span.fail(f"The hook {failure.hook!r} failed in {failure.method}.")

    def committed(self, position: int) -> None:
        before = self._before
        if position > before.position:
            phase = "booting" if before.is_booting else "active"
            SECONDS.observe_since(self._started, before.repository, before.subscription, phase)
            EVENTS.add(position - before.position, before.repository, before.subscription, phase)
        for span in filter(None, self._by_parent.values()):
            span.end()
        self._by_position.clear()
        tracing.current.set(None)
