"""Calls to an address from the configuration. No error quotes the address, a header or an answer,
because any of them may hold a secret."""

from __future__ import annotations

import asyncio
import base64
import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import httpx

from projection_worker.outbound.failures import seconds_in
from projection_worker.outbound.proxies import proxy_for
from treering._server.config.endpoints import EndpointSettings, reveal, reveal_headers
from treering._server.config.reading import Place
from treering._server.telemetry import tracing
from treering.hooks.subscribers import DeliveryFailed

# They describe the body as it is sent.
_BODY_HEADERS = ("content-length", "content-encoding", "transfer-encoding")
_DEFAULT_HEADERS = {"accept": "*/*", "user-agent": "Treering"}
_IDLE_CONNECTION_SECONDS = 60
# An answer's body is read only so that its connection can be used again, which is worth this much.
_LONGEST_BODY_BYTES = 1024 * 1024
_LONGEST_BODY_SECONDS = 1
_GRACE_SECONDS = 2


@dataclass(frozen=True)
class Endpoint:
    """For one thread at a time. Only asynchronous calls can be given one deadline for all their
    steps, so it has an event loop of its own."""

    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    timeout: float | None

    @staticmethod
    def of(
        settings: EndpointSettings, place: Place, timeout: float | None, reserved: Collection[str]
    ) -> Endpoint:
        """The `reserved` headers are those that the caller sets anew for each call."""
        url = reveal(settings.url, place / "url")
        try:
            parsed = httpx.URL(url)
            is_valid = parsed.scheme in ("http", "https") and bool(parsed.host)
        except (httpx.InvalidURL, ValueError):
            is_valid = False
        if not is_valid:
            raise (place / "url").error("Expected a URL that begins with http:// or https://.")
        headers = reveal_headers(settings, place, (*reserved, *_BODY_HEADERS))
        if parsed.userinfo:
            if "authorization" in headers:
                raise (place / "headers").error(
                    "Give either the header Authorization or a user in the URL, not both."
                )
            user = base64.b64encode(f"{parsed.username}:{parsed.password}".encode()).decode()
            headers["authorization"] = f"Basic {user}"
        try:
            _transport_to(parsed)
        except (httpx.InvalidURL, ValueError, ImportError):
            raise place.error(
                "HTTP_PROXY, HTTPS_PROXY or ALL_PROXY must hold an http:// or https:// URL."
            ) from None
        except OSError as error:
            raise place.error(f"Cannot read the certificates in SSL_CERT_FILE: {error}") from None
        return Endpoint(url, headers, timeout)

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.new_event_loop()

    @cached_property
    def _transport(self) -> httpx.AsyncHTTPTransport:
        return _transport_to(httpx.URL(self.url))

    def send(self, method: str, headers: Mapping[str, str], body: bytes = b"") -> None:
        require_success(self.call(method, headers, body))

    def call(self, method: str, headers: Mapping[str, str], body: bytes) -> httpx.Response:
        """The names are in lower case. A configured header wins over one of the same name."""
        headers = {**_DEFAULT_HEADERS, **tracing.headers(), **headers, **self.headers}
        request = httpx.Request(method, self.url, headers=headers, content=body)
        try:
            return self._loop.run_until_complete(self._exchange(request))
        except TimeoutError:
            within = f" within {self.timeout:g} s" if self.timeout else ""
            raise DeliveryFailed(f"No answer{within}.") from None
        except (httpx.HTTPError, OSError) as error:
            is_of_network = isinstance(error, httpx.NetworkError | OSError)
            cause = f": {error}" if is_of_network and str(error) else ""
            raise DeliveryFailed(f"No answer: {type(error).__name__}{cause}") from None

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        deadline = self._loop.time() + (self.timeout or math.inf)
        async with asyncio.timeout(self.timeout):
            response = await self._ask(request)
        await _discard_body(response, min(deadline - self._loop.time(), _LONGEST_BODY_SECONDS))
        return response

    async def _ask(self, request: httpx.Request) -> httpx.Response:
        has_connected = False

        async def note(step: str, details: object) -> None:
            nonlocal has_connected
            has_connected |= step == "connection.connect_tcp.started"

        request.extensions["trace"] = note
        try:
            return await self._transport.handle_async_request(request)
        except (httpx.NetworkError, httpx.RemoteProtocolError):
            if has_connected:
                raise
        # The receiver closed the idle connection just as it was used again.
        return await self._transport.handle_async_request(request)


def with_grace(timeout: float | None) -> float | None:
    """An endpoint ends its own call in time, so that its thread or process need not be given up."""
    return timeout and timeout + _GRACE_SECONDS


def require_success(response: httpx.Response) -> None:
    if not httpx.codes.is_success(status := response.status_code):
        hint = " Redirects are not followed." if httpx.codes.is_redirect(status) else ""
        least = 1 if status == httpx.codes.TOO_MANY_REQUESTS else 0
        seconds = seconds_in(response.headers.get("retry-after")) or least
        raise DeliveryFailed(f"The answer was HTTP {status}.{hint}", seconds)


def _transport_to(url: httpx.URL) -> httpx.AsyncHTTPTransport:
    """Unlike a client, it follows no redirect, keeps no cookie and logs no URL."""
    limits = httpx.Limits(keepalive_expiry=_IDLE_CONNECTION_SECONDS)
    return httpx.AsyncHTTPTransport(proxy=proxy_for(url), limits=limits)


async def _discard_body(response: httpx.Response, seconds: float) -> None:
    """The status has decided, whatever becomes of the body."""
    with suppress(TimeoutError, httpx.HTTPError, OSError):
        async with asyncio.timeout(seconds):
            async for _ in response.aiter_raw():
                if response.num_bytes_downloaded > _LONGEST_BODY_BYTES:
                    break
    await response.aclose()
