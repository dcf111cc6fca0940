"""Requests that follow one another closely share a call, which saves a third of their cost.

Such a line is kept for a second at most. So its deadline, its token and its replica are as good as
those of a call of its own, and an idle client holds nothing open.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc
from google.protobuf.message import Message

from treering._wire.queries import Query
from treering.client.waiting import Waiting
from treering.v1.command_service_pb2 import SendRequest, SendResponse
from treering.v1.command_service_pb2_grpc import CommandServiceStub
from treering.v1.query_service_pb2_grpc import QueryServiceStub
from treering.v1.read_service_pb2 import QueryEachRequest
from treering.v1.read_service_pb2_grpc import ReadServiceStub

_LIFETIME_SECONDS = 1.0
# By how much a request may outlast its timeout.
_SHARE_OF_TIMEOUT = 0.01
# A line pays if it is likely to carry so many requests.
_WORTH_A_LINE = 4
_MOST_LINES = 16
_DECLINED_SECONDS = 60
_FORK_SECONDS = 0.1
# A proxy may let only the calls through that it knows, and a visitor gets no line. If the request
# itself is not allowed, a call of its own will say so.
_NOT_LET_THROUGH = (
    grpc.StatusCode.UNIMPLEMENTED,
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
)


class _Lines:
    def __init__(self, open_call: Callable[..., Any], waiting: Waiting) -> None:
        self._open_call = open_call
        self._waiting = waiting
        # A caller takes one of these places out, and so has its line alone.
        self._free: list[_Line | None] = [None] * _MOST_LINES
        self._answered_at = self._declined_until = float("-inf")

    def _on_a_line(self, request: Message, timeout: float) -> Any:
        """None if it needs a call of its own."""
        now, lifetime = time.monotonic(), min(_LIFETIME_SECONDS, _SHARE_OF_TIMEOUT * timeout)
        if now > self._answered_at + lifetime / _WORTH_A_LINE or now < self._declined_until:
            return None
        try:
            line = self._free.pop()
        except IndexError:
            return None
        try:
            if line and (response := line.ask(request)):
                return response
            line = _Line(self._open_call, self._waiting, lifetime, timeout)
            if not (response := line.ask(request)):
                self._declined_until = now + _DECLINED_SECONDS
            return response
        finally:
            self._free.append(line)


class CommandLines(_Lines):
    def __init__(self, stub: CommandServiceStub, waiting: Waiting) -> None:
        super().__init__(stub.SendEach, waiting)
        self._stub = stub

    def send(self, request: SendRequest, timeout: float) -> SendResponse:
        """As the RPC `Send`, but a refusal may be in the response. It must be safe to repeat."""
        response: SendResponse | None = self._on_a_line(request, timeout)
        response = response or self._stub.Send(request, timeout=timeout)
        self._answered_at = time.monotonic()
        return response


class QueryLines(_Lines):
    def __init__(self, stub: QueryServiceStub, reads: ReadServiceStub, waiting: Waiting) -> None:
        super().__init__(reads.QueryEach, waiting)
        self._stub = stub

    def ask(self, query: Query, request: Any, timeout: float) -> Any:
        """As the query's own RPC."""
        method, packed = query.rpc.name, request.SerializeToString()
        asked = QueryEachRequest(repository=request.scope.repository, method=method, request=packed)
        if answer := self._on_a_line(asked, timeout):
            response = query.response_class.FromString(answer.response)
        else:
            response = getattr(self._stub, method)(request, timeout=timeout)
        self._answered_at = time.monotonic()
        return response


class _Line:
    """One call of `SendEach` or `QueryEach`."""

    def __init__(
        self, open_call: Callable[..., Any], waiting: Waiting, lifetime: float, timeout: float
    ) -> None:
        self.has_ended = threading.Event()
        self._closes_at = time.monotonic() + lifetime
        self._changed = waiting.condition()
        self._unsent: Message | None = None
        self._is_open = self._is_idle = True
        self._responses = open_call(self._requests(), timeout=lifetime + timeout)
        _under_way.add(self)
        self._responses.add_done_callback(self._note_end)

    def ask(self, request: Message) -> Any:
        """None if the line has closed without handling it."""
        # Without the lock, which a thread of the parent may have held when this process was forked.
        if not self._is_idle or time.monotonic() > self._closes_at:
            return None
        with self._changed:
            if not self._is_idle:
                return None
            self._is_idle, self._unsent = False, request
            self._changed.notify_all()
        response = None
        try:
            response = next(self._responses, None)
        except grpc.RpcError as failure:
            if failure.code() not in _NOT_LET_THROUGH:
                raise
        finally:
            if response is None:
                # If the caller was interrupted, this stops its request.
                self._responses.cancel()
        with self._changed:
            self._is_idle = response is not None and self._is_open
        return response

    def cut_if_idle(self) -> bool:
        with self._changed:
            was_idle, self._is_idle = self._is_idle, False
        if was_idle:
            self._responses.cancel()
        return was_idle

    def _requests(self) -> Iterator[Message]:
        while True:
            with self._changed:
                left = self._closes_at - time.monotonic()
                self._changed.wait_for(lambda: self._unsent or not self._is_open, left)
                request, self._unsent = self._unsent, None
                if request is None:
                    self._is_open = self._is_idle = False
                    return
            yield request

    def _note_end(self, _: object) -> None:
        with self._changed:
            self._is_open = self._is_idle = False
            self._changed.notify_all()
        _under_way.discard(self)
        self.has_ended.set()


_under_way: set[_Line] = set()


def _make_way_for_a_fork() -> None:
    """While a call is open, gRPC cannot make its channels safe for the child."""
    for each in [x for x in _under_way.copy() if x.cut_if_idle()]:
        each.has_ended.wait(_FORK_SECONDS)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_make_way_for_a_fork, after_in_child=_under_way.clear)
