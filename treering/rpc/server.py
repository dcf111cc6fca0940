"""Runs a service behind gRPC, with health, reflection and a clean shutdown.

The front is asynchronous, so an open stream holds no thread. Work that blocks goes to a pool.
"""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import Any, NoReturn, Protocol

import grpc
import psycopg
import structlog
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from treering import limits
from treering.errors import ConfigurationError, TreeringError
from treering.model.identifiers import snake_case
from treering.postgres.connections import POOL_SIZE, unavailable
from treering.rpc.status import to_status
from treering.telemetry import rpcs

Call = grpc.aio.ServicerContext[Any, Any]

_GRACE_SECONDS = 5
_OPTIONS = [
    ("grpc.max_receive_message_length", limits.REQUEST_BYTES),
    # Otherwise a second server could take the same port unnoticed.
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 1_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.keepalive_time_ms", 30_000),
]
_log = structlog.get_logger()


class Service(Protocol):
    name: str
    # Where it listens. Set before `start`.
    address: str
    # Set when the shutdown begins. Streams that would go on for ever end then.
    stopping: asyncio.Event

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def wake_streams(self) -> None: ...

    def is_healthy(self) -> bool: ...

    def servicers(self) -> Mapping[ServiceDescriptor, object]:
        """Each has a method for each RPC, named in snake_case, that takes (request, call)."""


async def serve(
    service: Service, address: str, on_listening: Callable[[int], object] = lambda port: None
) -> None:
    """Until `service.stopping` is set. `on_listening` gets the port, in case 0 was asked for."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(POOL_SIZE, "calls"))
    server = grpc.aio.server(options=_OPTIONS, interceptors=rpcs.interceptors())
    try:
        port = server.add_insecure_port(address)
    except RuntimeError:
        raise ConfigurationError(
            f"The {service.name} cannot listen on {address}. Is the port in use?"
        ) from None
    service.address = f"{address.rpartition(':')[0]}:{port}"
    health_servicer = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(health_servicer, server)
    try:
        await asyncio.to_thread(service.start)
        names = [_register(server, *each) for each in service.servicers().items()]
        reflection.enable_server_reflection(
            [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        await server.start()
        _log.info("listening", service=service.name, address=service.address)
        reporter = asyncio.create_task(_report_health(service, health_servicer, ["", *names]))
        await asyncio.sleep(0)
        on_listening(port)
        await service.stopping.wait()
        service.wake_streams()
        reporter.cancel()
        await health_servicer.enter_graceful_shutdown()
    finally:
        await server.stop(_GRACE_SECONDS)
        await asyncio.to_thread(service.stop)
    _log.info("stopped", service=service.name)


async def _report_health(service: Service, servicer: Any, names: list[str]) -> None:
    statuses, reported = health_pb2.HealthCheckResponse, None
    while True:
        if (is_healthy := service.is_healthy()) != reported:
            for name in names:
                await servicer.set(name, statuses.SERVING if is_healthy else statuses.NOT_SERVING)
            reported = is_healthy
        await asyncio.sleep(0.5)


def _register(server: grpc.aio.Server, descriptor: ServiceDescriptor, servicer: object) -> str:
    handlers = {
        method.name: _handler(method, getattr(servicer, snake_case(method.name)))
        for method in descriptor.methods
    }
    generic = grpc.method_handlers_generic_handler(descriptor.full_name, handlers)
    server.add_generic_rpc_handlers([generic])
    return descriptor.full_name


def _handler(method: MethodDescriptor, answer: Any) -> grpc.RpcMethodHandler[Any, Any]:
    """A plain function runs in the pool."""

    async def answer_once(request: Any, call: Call) -> Any:
        try:
            if is_async:
                return await answer(request, call)
            return await asyncio.to_thread(answer, request, call)
        except Exception as error:
            await _abort(call, error, method.name)

    async def answer_stream(request: Any, call: Call) -> AsyncIterator[Any]:
        try:
            async with aclosing(answer(request, call)) as responses:
                async for response in responses:
                    yield response
        except Exception as error:
            await _abort(call, error, method.name)

    is_async = inspect.iscoroutinefunction(answer)
    kinds = ["stream" if x else "unary" for x in (method.client_streaming, method.server_streaming)]
    make: Callable[..., Any] = getattr(grpc, f"{kinds[0]}_{kinds[1]}_rpc_method_handler")
    behaviour: Callable[..., Awaitable[Any] | AsyncIterator[Any]]
    behaviour = answer_stream if method.server_streaming else answer_once
    return make(  # type: ignore[no-any-return]
        behaviour,
        request_deserializer=message_factory.GetMessageClass(method.input_type).FromString,
        response_serializer=message_factory.GetMessageClass(method.output_type).SerializeToString,
    )


async def _abort(call: Call, error: Exception, method: str) -> NoReturn:
    status = to_status(as_reported(error, method))
    await call.abort(status.code, status.details, status.trailing_metadata)


def as_reported(error: Exception, during: str) -> TreeringError:
    """What a caller is told. Anything unforeseen is logged with its trace."""
    if isinstance(error, TreeringError):
        return error
    if isinstance(error, psycopg.OperationalError):
        return unavailable(error)
    _log.error("unexpected error", during=during, exc_info=error)
    return TreeringError(f"Unexpected {type(error).__name__}; the service's log has the details.")
