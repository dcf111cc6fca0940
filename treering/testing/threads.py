"""A service inside the test's own process, so that a test and its hooks share their objects."""

from __future__ import annotations

import asyncio
import threading
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache

import uvloop

from treering._server.rpc.listening import Listening
from treering._server.rpc.server import Service, serve

_HOST = "127.0.0.1"


@cache
def _shared_loop() -> asyncio.AbstractEventLoop:
    """One for all, because gRPC's asyncio layer shares one poller between loops."""
    loop = uvloop.new_event_loop()
    threading.Thread(target=loop.run_forever, name="services", daemon=True).start()
    return loop


class RunningService:
    def __init__(self, service: Service, listening: Listening) -> None:
        """Returns when it listens, or raises what kept it from starting."""
        self.service = service
        port: Future[int] = Future()
        self._ended = asyncio.run_coroutine_threadsafe(
            serve(service, listening, port.set_result), _shared_loop()
        )
        wait([port, self._ended], return_when=FIRST_COMPLETED)  # type: ignore[arg-type]
        if not port.done():
            self._ended.result()
        self.address = f"{_HOST}:{port.result()}"
        # Such as http://127.0.0.1:7420, if it listens for HTTP.
        self.url = (
            service.http_address and f"http{'s' * bool(listening.tls)}://{service.http_address}"
        )

    def ask_to_stop(self) -> None:
        _shared_loop().call_soon_threadsafe(self.service.stopping.set)

    def stop(self) -> None:
        self.ask_to_stop()
        self._ended.result()
