"""One service, as the client calls it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import grpc

from treering.errors import ServiceUnavailable, TreeringError
from treering.rpc.channels import Credentials, open_channel
from treering.rpc.status import from_rpc_error

T = TypeVar("T")

_RETRY_PAUSE_SECONDS = 0.1


class Peer:
    def __init__(
        self,
        name: str,
        address: str,
        credentials: Credentials,
        timeout: float,
        retry_seconds: float,
    ) -> None:
        self.channel = open_channel(address, credentials)
        self._description = f"The {name} at {address}"
        self._timeout = timeout
        self._retry_seconds = retry_seconds

    def error_of(self, failure: grpc.RpcError) -> TreeringError:
        return from_rpc_error(failure, self._description)

    def call(self, method: Callable[..., T], request: Any) -> T:
        """For calls that are safe to repeat."""
        give_up_at = time.monotonic() + self._retry_seconds
        while True:
            try:
                return method(request, timeout=self._timeout)
            except grpc.RpcError as failure:
                error = from_rpc_error(failure, self._description)
            if not isinstance(error, ServiceUnavailable) or time.monotonic() >= give_up_at:
                raise error
            time.sleep(_RETRY_PAUSE_SECONDS)

    def stream(self, method: Callable[..., Iterator[T]], request: Any) -> Iterator[T]:
        responses: Any = method(request)
        try:
            yield from responses
        except grpc.RpcError as failure:
            raise from_rpc_error(failure, self._description) from None
        finally:
            responses.cancel()

    def resuming(
        self, method: Callable[..., Iterator[T]], request: Callable[[], Any]
    ) -> Iterator[T]:
        """Once it has been answered, the stream outlasts any absence of the service."""
        give_up_at = time.monotonic() + self._retry_seconds
        while True:
            try:
                for response in self.stream(method, request()):
                    give_up_at = float("inf")
                    yield response
                return
            except ServiceUnavailable:
                if time.monotonic() >= give_up_at:
                    raise
            time.sleep(_RETRY_PAUSE_SECONDS)


class Seen:
    """The newest position that a client has written."""

    position = 0

    def note(self, position: int) -> None:
        self.position = max(self.position, position)
