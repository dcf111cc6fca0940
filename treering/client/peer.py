"""One service, as the client calls it."""

from __future__ import annotations

import math
import random
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeVar

import grpc

from treering._wire.channels import Credentials, addresses_in
from treering._wire.status import from_rpc_error
from treering.client.waiting import Waiting
from treering.errors import ServiceOverloaded, ServiceUnavailable, TreeringError

T = TypeVar("T")

_RETRY_PAUSE_SECONDS = 0.1


class Patience:
    """For one outage. It counts from the first failure, since a call may wait long before that."""

    def __init__(self, seconds: float, replicas: int, waiting: Waiting) -> None:
        self._waiting = waiting
        self._seconds = seconds
        self._untried = replicas
        self._ends_at: float | None = None

    def pause_or_raise(self, error: TreeringError) -> None:
        now = time.monotonic()
        self._ends_at = self._ends_at or now + self._seconds
        self._untried -= 1
        if not isinstance(error, ServiceUnavailable) or (
            now >= self._ends_at and self._untried < 1
        ):
            raise error from None
        # Those who were turned away together must not all come back together.
        spread = random.uniform(1, 10) if isinstance(error, ServiceOverloaded) else 1
        self._waiting.sleep(_RETRY_PAUSE_SECONDS * spread)


class Peer:
    def __init__(
        self,
        name: str,
        address: str,
        credentials: Credentials,
        timeout: float,
        retry_seconds: float,
        waiting: Waiting,
    ) -> None:
        self.waiting = waiting
        self.channel = waiting.open_channel(address, credentials)
        self.is_closed = False
        self._description = f"The {name} at {address}"
        self._replicas = len(addresses_in(address))
        self._timeout = timeout
        self._retry_seconds = retry_seconds

    def close(self) -> None:
        self.is_closed = True
        self.channel.close()

    def patience(self) -> Patience:
        return Patience(self._retry_seconds, self._replicas, self.waiting)

    def error_of(self, failure: grpc.RpcError) -> TreeringError:
        return from_rpc_error(failure, self._description)

    def call(self, method: Callable[..., T], request: Any) -> T:
        """For calls that are safe to repeat."""
        patience = None
        while True:
            try:
                return method(request, timeout=self._timeout)
            except grpc.RpcError as failure:
                is_late = failure.code() is grpc.StatusCode.DEADLINE_EXCEEDED
                if is_late and self._timeout >= self._retry_seconds:
                    raise self.error_of(failure) from None
                patience = patience or self.patience()
                patience.pause_or_raise(self.error_of(failure))

    def pages(self, method: Callable[..., Any], request: Any) -> Iterator[Any]:
        """Each response in turn. The request is given each page's token."""
        while True:
            yield (response := self.call(method, request))
            if not response.next_page_token:
                return
            request.page_token = response.next_page_token

    def upload(self, method: Callable[..., T], messages: Callable[[], Iterator[Any]]) -> T:
        """Likewise, with no time limit. Each attempt asks for the messages anew."""
        patience = self.patience()
        while True:
            try:
                return method(messages())
            except grpc.RpcError as failure:
                patience.pause_or_raise(self.error_of(failure))

    def stream(self, method: Callable[..., Iterator[T]], request: Any) -> Iterator[T]:
        responses: Any = method(request)
        try:
            yield from responses
        except grpc.RpcError as failure:
            raise self.error_of(failure) from None
        finally:
            responses.cancel()

    def resuming(
        self, method: Callable[..., Iterator[T]], request: Callable[[], Any], for_ever: bool = True
    ) -> Generator[T, None, None]:
        """With `for_ever`, a stream that has been answered outlasts any absence of the service."""
        patience, endless = self.patience(), Patience(math.inf, 1, self.waiting)
        while True:
            try:
                for response in self.stream(method, request()):
                    patience = endless if for_ever else self.patience()
                    yield response
                return
            except ServiceUnavailable as error:
                patience.pause_or_raise(error)
