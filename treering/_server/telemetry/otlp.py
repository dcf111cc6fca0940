"""Spans through OpenTelemetry's SDK, which reads most of the OTEL_* variables itself."""

from __future__ import annotations

import logging
import threading
from importlib.metadata import version

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from treering._server.telemetry.collector import Collector
from treering._server.telemetry.tracing import HEADER, Attributes, Kind

# A collector that is down must not hold up a shutdown.
_CLOSE_SECONDS = 3
_PROPAGATOR = TraceContextTextMapPropagator()


class OtlpSpan:
    def __init__(self, span: trace.Span) -> None:
        context = span.get_span_context()
        self.traceparent = (
            f"00-{context.trace_id:032x}-{context.span_id:016x}-{context.trace_flags:02x}"
        )
        self._span = span

    def annotate(self, attributes: Attributes) -> None:
        self._span.set_attributes(attributes)

    def fail(self, reason: str) -> None:
        self._span.set_status(trace.StatusCode.ERROR, reason)

    def end(self) -> None:
        self._span.end()


class OtlpTracer:
    """Leaves OpenTelemetry's global provider to the user's own code."""

    def __init__(self, collector: Collector, service_name: str) -> None:
        logging.getLogger("opentelemetry.util.re").addFilter(_without_the_header)
        own = {"service.name": service_name, "service.version": version("treering")}
        resource = Resource.create(own).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(_exporter(collector)))
        self._tracer = self._provider.get_tracer("treering")

    def start(
        self,
        name: str,
        kind: Kind,
        parent: str | None,
        attributes: Attributes,
        *,
        since_ns: int | None = None,
        link: str | None = None,
    ) -> OtlpSpan | None:
        linked = [trace.get_current_span(_context(link)).get_span_context()] if link else []
        span = self._tracer.start_span(
            name,
            _context(parent),
            trace.SpanKind[kind.upper()],
            attributes,
            [trace.Link(each) for each in linked],
            since_ns,
        )
        return OtlpSpan(span) if span.get_span_context().trace_flags.sampled else None

    def close(self) -> None:
        """Sends the spans that are left."""
        closing = threading.Thread(target=self._provider.shutdown, name="spans", daemon=True)
        closing.start()
        closing.join(_CLOSE_SECONDS)


def _context(traceparent: str | None) -> Context:
    return _PROPAGATOR.extract({HEADER: traceparent}) if traceparent else Context()


def _exporter(collector: Collector) -> SpanExporter:
    if collector.speaks_grpc:
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        # A URL's scheme decides, whatever OTEL_EXPORTER_OTLP_INSECURE says.
        insecure = True if collector.endpoint.startswith("http://") else None
        return over_grpc.OTLPSpanExporter(collector.endpoint, insecure)
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

    return over_http.OTLPSpanExporter(collector.endpoint)


def _without_the_header(record: logging.LogRecord) -> bool:
    """The SDK would quote a malformed header, which is likely to be an API key."""
    record.msg, record.args = "Left out a header of OTEL_*_HEADERS that is not name=value.", ()
    return True
