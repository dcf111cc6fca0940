"""The HTTP port: uvicorn, on the service's own event loop."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn

from treering import limits
from treering._server.access.tokens import Tokens
from treering._server.rpc.http.endpoints import ConnectApplication, Handlers
from treering._server.rpc.http.front import Front
from treering._server.rpc.listening import HttpListening
from treering._wire.tls import ServerTls
from treering.errors import ConfigurationError

# Longer than proxies keep an idle connection, so that none is closed under a request.
_IDLE_SECONDS = 620


class HttpServer:
    def __init__(
        self, listening: HttpListening, tokens: Tokens | None, tls: ServerTls | None
    ) -> None:
        """Takes the port at once. Callers wait there until `start`."""
        self._listening, self._tokens, address = listening, tokens, listening.address
        self._tls = tls and tls.context()
        self._sockets = _bound(address)
        self.address = f"{address.rpartition(':')[0]}:{self._sockets[0].getsockname()[1]}"
        self._running: tuple[uvicorn.Server, asyncio.Task[None]] | None = None

    def start(
        self,
        handlers: Handlers,
        sharing_seconds: Callable[[str], float],
        is_ready: Callable[[], bool],
    ) -> None:
        connect = ConnectApplication(handlers, self._tokens, sharing_seconds)
        tls = self._tls
        config = uvicorn.Config(
            Front(connect, handlers, self._listening, is_ready),
            interface="asgi3",
            # Of uvicorn's parsers, this one limits the size of a request's head.
            http="h11",
            h11_max_incomplete_event_size=4 * limits.HTTP_QUERY_BYTES,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            # Otherwise a call could inherit the trace of the one before it on its connection.
            reset_contextvars=True,
            ssl_context_factory=(lambda *_: tls) if tls else None,
        )
        server = _WithoutSignals(config)
        self._running = server, asyncio.create_task(server.serve(self._sockets))

    async def stop(self, grace_seconds: int) -> None:
        """Takes no more calls, and cancels those that outlast the grace."""
        if self._running:
            server, serving = self._running
            server.config.timeout_graceful_shutdown = grace_seconds
            server.should_exit = True
            await serving
            for connection in list(server.server_state.connections):
                connection.transport.abort()
        for each in self._sockets:
            each.close()


class _WithoutSignals(uvicorn.Server):
    """The service decides when to stop, and drains first."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def _bound(address: str) -> list[socket.socket]:
    """As with gRPC, one of a name's addresses is enough, and `[::]` includes IPv4."""
    host, _, port = address.rpartition(":")
    sockets: list[socket.socket] = []
    cause = ""
    for family, *_, target in socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM):
        same_port = sockets[0].getsockname()[1] if sockets else int(port)
        try:
            sockets.append(
                socket.create_server(
                    (target[0], same_port), family=family, dualstack_ipv6=target[0] == "::"
                )
            )
        except (OSError, ValueError) as error:
            cause = str(error)
    if not sockets:
        raise ConfigurationError(f"The service cannot listen on {address} (--http-listen): {cause}")
    return sockets
