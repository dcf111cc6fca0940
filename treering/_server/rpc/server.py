"""Runs a service behind gRPC and, if asked, HTTP, with health, reflection and a clean shutdown.

The front is asynchronous, so an open stream holds no thread. Work that blocks goes to a pool.
"""

from __future__ import annotations

import asyncio
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import grpc
import psycopg
import structlog
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from treering import limits
from treering._server.access.tokens import Tokens
from treering._server.outages import as_start_failure
from treering._server.rpc.calls import Call, as_reported, handler
from treering._server.rpc.listening import Listening
from treering._server.runtime.vitals import Vitals
from treering._server.telemetry import rpcs
from treering._server.telemetry.metrics import scraped
from treering._server.telemetry.vitals import vital_samples
from treering.errors import ConfigurationError
from treering.logs import ensure_safe_logging
from treering.model.identifiers import snake_case

if TYPE_CHECKING:
    from treering._server.rpc.http.server import HttpServer

__all__ = ["LIVENESS", "Call", "Service", "as_reported", "serve"]

# The health check's name for "it is fit to go on". Every other name means "ready for calls".
LIVENESS = "liveness"

_GRACE_SECONDS = 5
_THREADS = 6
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
    # Where it listens, and where its own child processes reach it. Set before `start`.
    address: str
    local_address: str
    # Likewise, if it listens for HTTP.
    http_address: str | None
    # Likewise. For what it does in a token's name when no call is open.
    tokens: Tokens | None
    # Set when the shutdown begins. Streams that would go on for ever end then.
    stopping: asyncio.Event
    vitals: Vitals

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def wake_streams(self) -> None: ...

    def is_healthy(self) -> bool: ...

    def sharing_seconds(self, repository: str) -> float:
        """How long a read may take, if a shared cache is still to keep its answer."""

    def servicers(self) -> Mapping[ServiceDescriptor, object]:
        """Each has a method for each RPC, named in snake_case, that takes (request, call)."""


async def serve(
    service: Service,
    listening: Listening,
    on_listening: Callable[[int], object] = lambda port: None,
    leaving: asyncio.Event | None = None,
) -> None:
    """Until `service.stopping` is set or, with time to drain, `leaving`.

    `on_listening` gets the port, in case 0 was asked for.
    """
    ensure_safe_logging()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS, "calls"))
    server = grpc.aio.server(options=_OPTIONS, interceptors=rpcs.interceptors())
    status = _Health()
    credentials = listening.tls.credentials() if listening.tls else None
    port = _bind(server, service, listening.address, credentials)
    address = f"{listening.address.rpartition(':')[0]}:{port}"
    service.address = service.local_address = address
    service.tokens = listening.tokens
    await status.join(server)
    async with AsyncExitStack() as stack:
        stack.enter_context(service.vitals.covering())
        stack.enter_context(scraped(partial(vital_samples, service.vitals)))
        if listening.tls:
            # The certificate need not name this very replica, so callbacks come another way.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="treering-"))
            service.local_address = f"unix:{folder}/socket"
            _bind(server, service, service.local_address)
        if listening.health_address:
            probes = grpc.aio.server(options=_OPTIONS)
            _bind(probes, service, listening.health_address)
            await status.join(probes)
            await probes.start()
            stack.push_async_callback(probes.stop, None)
        http = _http_server(listening)
        service.http_address = http.address if http else None
        stack.push_async_callback(asyncio.to_thread, service.stop)
        stack.push_async_callback(_stop, server, http)
        try:
            await asyncio.to_thread(service.start)
        except psycopg.Error as error:
            raise as_start_failure(error) from None
        handlers = {
            method: handler(method, getattr(servicer, snake_case(method.name)), listening.tokens)
            for descriptor, servicer in service.servicers().items()
            for method in descriptor.methods
        }
        names = _register(server, handlers)
        reflection.enable_server_reflection(
            [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        await server.start()
        summary = listening.summary()
        if http:
            http.start(handlers, service.sharing_seconds, status.is_ready)
            summary["http"] = http.address
        _log.info("listening", service=service.name, address=address, **summary)
        status.names += names
        await status.set_ready(service.is_healthy())
        on_listening(port)
        ends = [service.stopping, leaving or service.stopping]
        while not await _any_set(ends, seconds=0.5):
            service.vitals.revive_tasks()
            await status.set_alive(service.vitals.is_alive)
            await status.set_ready(service.is_healthy())
            if listening.tokens:
                listening.tokens.refresh()
        await status.set_ready(False)
        # Load balancers take a while to notice, and go on sending calls until then.
        await _any_set([service.stopping], listening.drain_seconds)
        service.stopping.set()
        service.wake_streams()
    _log.info("stopped", service=service.name)


def _http_server(listening: Listening) -> HttpServer | None:
    if listening.http is None:
        return None
    try:
        from treering._server.rpc.http.server import HttpServer
    except ModuleNotFoundError as error:
        raise ConfigurationError(
            f"--http-listen needs {error.name}. Install Treering with its extra: treering[http]."
        ) from None
    return HttpServer(listening.http, listening.tokens, listening.tls)


async def _stop(*servers: grpc.aio.Server | HttpServer | None) -> None:
    await asyncio.gather(*(each.stop(_GRACE_SECONDS) for each in servers if each))


async def _any_set(events: list[asyncio.Event], seconds: float) -> bool:
    waits = [asyncio.create_task(each.wait()) for each in events]
    await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    for each in waits:
        each.cancel()
    return any(each.is_set() for each in events)


def _bind(
    server: grpc.aio.Server,
    service: Service,
    address: str,
    credentials: grpc.ServerCredentials | None = None,
) -> int:
    with suppress(RuntimeError):
        if credentials:
            return server.add_secure_port(address, credentials)
        return server.add_insecure_port(address)
    raise ConfigurationError(f"The {service.name} cannot listen on {address}. Is the port in use?")


class _Health:
    def __init__(self) -> None:
        self.names = [""]
        self._servicer = health.aio.HealthServicer()
        self._is_ready: bool | None = None
        self._is_alive = True

    def is_ready(self) -> bool:
        return bool(self._is_ready)

    async def join(self, server: grpc.aio.Server) -> None:
        health_pb2_grpc.add_HealthServicer_to_server(self._servicer, server)
        await self._servicer.set(LIVENESS, health_pb2.HealthCheckResponse.SERVING)
        await self._servicer.set("", health_pb2.HealthCheckResponse.NOT_SERVING)

    async def set_alive(self, is_alive: bool) -> None:
        if is_alive != self._is_alive:
            self._is_alive, statuses = is_alive, health_pb2.HealthCheckResponse
            await self._servicer.set(
                LIVENESS, statuses.SERVING if is_alive else statuses.NOT_SERVING
            )

    async def set_ready(self, is_ready: bool) -> None:
        if is_ready != self._is_ready:
            self._is_ready, statuses = is_ready, health_pb2.HealthCheckResponse
            status = statuses.SERVING if is_ready else statuses.NOT_SERVING
            for name in self.names:
                await self._servicer.set(name, status)


def _register(
    server: grpc.aio.Server, handlers: Mapping[MethodDescriptor, grpc.RpcMethodHandler[Any, Any]]
) -> list[str]:
    """Returns the services' names."""
    services: dict[str, dict[str, grpc.RpcMethodHandler[Any, Any]]] = {}
    for method, each in handlers.items():
        services.setdefault(method.containing_service.full_name, {})[method.name] = each
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(*each) for each in services.items()]
    )
    return list(services)
