"""Switches on what the operator has asked for, for the whole process."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from treering.telemetry import tracing
from treering.telemetry.collector import configured_collector


@contextmanager
def telemetry(service_name: str, metrics_address: str | None) -> Iterator[None]:
    """Enter it after importing the service, which declares its metrics, and before starting it."""
    with ExitStack() as stack:
        if collector := configured_collector(os.environ):
            from treering.telemetry.otlp import OtlpTracer

            tracing.tracer = OtlpTracer(collector, f"treering-{service_name.replace(' ', '-')}")
            stack.callback(tracing.tracer.close)
            stack.callback(setattr, tracing, "tracer", None)
        if metrics_address:
            from treering.telemetry.exposition import serving_metrics

            stack.enter_context(serving_metrics(metrics_address))
        yield
