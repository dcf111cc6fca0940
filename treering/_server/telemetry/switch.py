"""Switches on what the operator has asked for, for the whole process."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import structlog

from treering._server.telemetry import tracing
from treering._server.telemetry.collector import configured_collector, names_an_endpoint
from treering._server.telemetry.variables import only_these, usable_variables

if TYPE_CHECKING:
    from treering._server.telemetry.otlp import OtlpTracer

_log = structlog.get_logger()


@contextmanager
def telemetry(service_name: str, metrics_address: str | None) -> Iterator[None]:
    """Enter it after importing the service, which declares its metrics, and before starting it."""
    with ExitStack() as stack:
        if names_an_endpoint(os.environ) and (tracer := _tracer(service_name)):
            tracing.tracer = tracer
            stack.callback(tracer.close)
            stack.callback(setattr, tracing, "tracer", None)
        if metrics_address:
            from treering._server.telemetry.exposition import serving_metrics

            stack.enter_context(serving_metrics(metrics_address))
        yield


def _tracer(service_name: str) -> OtlpTracer | None:
    variables = usable_variables(os.environ)
    if not (collector := configured_collector(variables)):
        return None
    for name in ("opentelemetry.context", "opentelemetry.sdk.resources"):
        logging.getLogger(name).addFilter(_without_the_traceback)
    try:
        with only_these(variables):
            from treering._server.telemetry.otlp import OtlpTracer

            return OtlpTracer(collector, f"treering-{service_name.replace(' ', '-')}")
    except Exception as error:
        # As when a variable of the SDK's own names a plug-in that is not installed.
        _log.warning("tracing is off, because its SDK refuses a setting", error=repr(error))
        return None


def _without_the_traceback(record: logging.LogRecord) -> bool:
    """The SDK adds one to its note that it goes on without a plug-in."""
    record.exc_info = None
    return True
