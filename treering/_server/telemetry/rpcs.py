"""Counts, times and traces the calls that a service answers."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from typing import Any, Protocol

import grpc

from treering._server.telemetry import tracing
from treering._server.telemetry.metrics import Counter, Durations
from treering._wire.status import code_of
from treering.errors import TreeringError

RPCS = Counter("treering_rpcs_total", "Calls that have ended.", "method", "code")
SECONDS = Durations("treering_rpc_duration_seconds", "Calls with a single answer.", "method")

_PACKAGE = "/treering.v1."
# These set something off. All others are traced only as part of their caller's trace.
_BEGIN_A_TRACE = {
    "CommandService/Send",
    "CommandService/SendStream",
    "FlushService/PublishFlush",
    "QueueService/Trigger",
}
# The codes that OpenTelemetry's conventions count as the server's fault.
_FAULTS = {"UNKNOWN", "DEADLINE_EXCEEDED", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS"}

# OpenTelemetry's names for the protocols.
GRPC, CONNECT = "grpc", "connect_rpc"

_Call = grpc.aio.ServicerContext[Any, Any]


class Observed(Protocol):
    def invocation_metadata(self) -> Any: ...

    def code(self) -> Any: ...


def interceptors() -> list[grpc.aio.ServerInterceptor]:
    """None while there is nobody to tell. They go first, to see the calls that others refuse."""
    return [_Observer()] if RPCS.live or tracing.tracer else []


class _Observer(grpc.aio.ServerInterceptor):
    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], details: grpc.HandlerCallDetails
    ) -> Any:
        handler = await continuation(details)
        # Made-up methods have no handler, and so never become labels.
        if handler is None or not details.method.startswith(_PACKAGE):
            return handler
        method = details.method.removeprefix(_PACKAGE)
        streams = (handler.request_streaming, handler.response_streaming)
        kind = "_".join("stream" if each else "unary" for each in streams)
        answer = getattr(handler, kind)

        async def answer_once(request: Any, call: _Call) -> Any:
            with observed(method, call, GRPC, is_timed=True):
                return await answer(request, call)

        async def answer_stream(request: Any, call: _Call) -> AsyncIterator[Any]:
            with observed(method, call, GRPC):
                async with aclosing(answer(request, call)) as responses:
                    async for response in responses:
                        yield response

        return getattr(grpc, f"{kind}_rpc_method_handler")(
            answer_stream if handler.response_streaming else answer_once,
            handler.request_deserializer,
            handler.response_serializer,
        )


@contextmanager
def observed(method: str, call: Observed, system: str, is_timed: bool = False) -> Iterator[None]:
    span, code, started = _span_for(method, call, system), "OK", time.monotonic()
    if tracing.tracer:
        # Each call has a task to itself while it lasts, so there is nothing to put back.
        tracing.current.set(span.traceparent if span else None)
    try:
        yield
    except (asyncio.CancelledError, GeneratorExit):
        code = "CANCELLED"
        raise
    except TreeringError as error:
        code = code_of(error).name
        raise
    except Exception:
        code = getattr(call.code(), "name", "UNKNOWN")
        raise
    finally:
        RPCS.add(1, method, code)
        if is_timed:
            SECONDS.observe_since(started, method)
        if span:
            span.annotate({"rpc.grpc.status_code": grpc.StatusCode[code].value[0]})
            if code in _FAULTS:
                span.fail(code)
            span.end()


def traceparent_of(call: Observed) -> str:
    sent = (value for key, value in call.invocation_metadata() or () if key == tracing.HEADER)
    return str(next(sent, ""))


def _span_for(method: str, call: Observed, system: str) -> tracing.Span | None:
    if tracing.tracer is None:
        return None
    parent = traceparent_of(call)
    if not parent and method not in _BEGIN_A_TRACE:
        return None
    service, _, name = f"{_PACKAGE[1:]}{method}".partition("/")
    attributes = {"rpc.system": system, "rpc.service": service, "rpc.method": name}
    return tracing.tracer.start(f"{service}/{name}", "server", parent, attributes)
