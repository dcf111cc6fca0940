"""Connections to a Treering service."""

from __future__ import annotations

import asyncio
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import grpc

from treering._wire.secrecy import keep_secret
from treering._wire.tls import ClientTls
from treering.errors import ConfigurationError
from treering.limits import MIB

T = TypeVar("T")

DEFAULT_PORT = 7410
COMMAND_ADDRESS = f"127.0.0.1:{DEFAULT_PORT}"
WORKER_ADDRESS = f"127.0.0.1:{DEFAULT_PORT + 1}"

_OPTIONS = [
    # A page stays under 4 MiB, but one aggregate with many large variants may not.
    ("grpc.max_receive_message_length", 256 * MIB),
    # Notice a peer that is frozen or cut off, and come back soon after it does.
    ("grpc.keepalive_time_ms", 5_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    # A name may stand for several replicas, which come and go. Each client stays with one.
    ("grpc.dns_min_time_between_resolutions_ms", 1_000),
    ("grpc.service_config", '{"loadBalancingConfig":[{"pick_first":{"shuffleAddressList":true}}]}'),
    ("grpc.use_local_subchannel_pool", 1),
    # The services are each other's neighbours; a proxy for the web is not meant for them.
    ("grpc.enable_http_proxy", 0),
]
_TOKEN = re.compile(r"[!-~]+")
_TOKEN_FILE_SECONDS = 1

Metadata = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Credentials:
    """How a client proves who it is, and checks whom it talks to."""

    token: str = field(default="", repr=False)
    # Counts if there is no `token`, and is read again when it changes.
    token_file: str | Path | None = None
    tls: ClientTls | None = None

    @classmethod
    def from_environment(cls) -> Credentials:
        return cls(
            os.environ.get("TREERING_TOKEN", ""),
            os.environ.get("TREERING_TOKEN_FILE"),
            ClientTls.from_environment(),
        )


def connect(address: str, tls: grpc.ChannelCredentials | None, api: Any = grpc) -> Any:
    """To one replica. `api` may be `grpc.aio`."""
    if tls is None:
        return api.insecure_channel(address, _OPTIONS)
    return api.secure_channel(address, tls, _OPTIONS)


def open_channel(
    address: str,
    credentials: Credentials | None = None,
    open_one: Callable[[str, grpc.ChannelCredentials | None], grpc.Channel] = connect,
) -> grpc.Channel:
    """`address` may list several replicas, with commas between them."""
    credentials = credentials or Credentials()
    bearer = _Bearer(credentials) if credentials.token or credentials.token_file else None
    channels = [open_one(each, _tls_for(each, credentials.tls)) for each in addresses_in(address)]
    if len(channels) == 1 and bearer is None:
        return channels[0]
    return _Link(channels, bearer.metadata if bearer else tuple)


async def answer_of(call: grpc.Future[T]) -> T:
    """No thread waits for it, however many calls hang. Cancelling this cancels the call."""
    loop, is_done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(is_done.set)

    call.add_done_callback(wake)
    try:
        await is_done.wait()
        return call.result()
    finally:
        call.cancel()


def addresses_in(address: str) -> list[str]:
    # These forms are gRPC's own lists.
    if address.startswith(("ipv4:", "ipv6:")):
        return [address]
    return [each.strip() for each in address.split(",") if each.strip()] or [address]


def _tls_for(address: str, tls: ClientTls | None) -> grpc.ChannelCredentials | None:
    # A Unix socket never leaves the machine, and has no name that a certificate could state.
    return None if tls is None or address.startswith("unix:") else tls.credentials()


class _Bearer:
    def __init__(self, credentials: Credentials) -> None:
        self._file = None if credentials.token else credentials.token_file
        self._take(credentials.token or self._read())

    def metadata(self) -> Metadata:
        if self._file and time.monotonic() > self._read_again_at:
            # While the file is being replaced, the former token is the best there is.
            with suppress(ConfigurationError):
                self._take(self._read())
        return self._metadata

    def _read(self) -> str:
        self._read_again_at = time.monotonic() + _TOKEN_FILE_SECONDS
        try:
            return Path(self._file or "").read_text("utf-8-sig", errors="replace")
        except OSError as error:
            raise ConfigurationError(f"The token file cannot be read: {error.strerror}.") from None

    def _take(self, token: str) -> None:
        if not _TOKEN.fullmatch(token := token.strip()):
            raise ConfigurationError("A token must be one word of ASCII characters.")
        keep_secret(token)
        self._metadata: Metadata = (("authorization", f"Bearer {token}"),)


class _Link(grpc.Channel):
    """Adds the token to each call. Stays with one replica until that is unavailable."""

    def __init__(self, channels: list[grpc.Channel], metadata: Callable[[], Metadata]) -> None:
        self._channels = channels
        self._metadata = metadata
        self._current = 0

    def unary_unary(self, *arguments: Any, **options: Any) -> Any:
        return self._method([x.unary_unary(*arguments, **options) for x in self._channels])

    def unary_stream(self, *arguments: Any, **options: Any) -> Any:
        return self._method([x.unary_stream(*arguments, **options) for x in self._channels])

    def stream_unary(self, *arguments: Any, **options: Any) -> Any:
        return self._method([x.stream_unary(*arguments, **options) for x in self._channels])

    def stream_stream(self, *arguments: Any, **options: Any) -> Any:
        return self._method([x.stream_stream(*arguments, **options) for x in self._channels])

    def _method(self, by_replica: list[Any]) -> Callable[..., Any]:
        def call(
            request: Any, metadata: Metadata | None = None, as_future: bool = False, **options: Any
        ) -> Any:
            index, metadata = self._current, (*self._metadata(), *(metadata or ()))
            try:
                method = by_replica[index].future if as_future else by_replica[index]
                answer = method(request, metadata=metadata, **options)
            except grpc.RpcError as failure:
                self._note(index, failure.code())
                raise
            if len(by_replica) > 1 and hasattr(answer, "add_done_callback"):
                answer.add_done_callback(lambda x: self._note(index, cast(grpc.Call, x).code()))
            return answer

        call.future = partial(call, as_future=True)  # type: ignore[attr-defined]
        return call

    def _note(self, index: int, code: grpc.StatusCode) -> None:
        if code is grpc.StatusCode.UNAVAILABLE and index == self._current:
            self._current = (index + 1) % len(self._channels)

    def subscribe(self, callback: Any, try_to_connect: bool = False) -> None:
        for channel in self._channels:
            channel.subscribe(callback, try_to_connect)

    def unsubscribe(self, callback: Any) -> None:
        for channel in self._channels:
            channel.unsubscribe(callback)

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
