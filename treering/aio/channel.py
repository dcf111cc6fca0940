"""A channel that looks blocking to code on a fiber. Its `grpc.aio` channel is on the home loop."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, Self

import grpc
from grpc._cython import cygrpc  # type: ignore[attr-defined]

from treering._wire.channels import connect
from treering.aio.fibers import home_loop, on_fiber, park, start_at_home


class FiberChannel:
    def __init__(self, address: str, tls: grpc.ChannelCredentials | None) -> None:
        self._connect = partial(connect, address, tls, grpc.aio)
        self._channel: Any = None
        self._is_used = self._is_closed = False

    def unary_unary(self, *method: Any, **codecs: Any) -> Callable[..., Any]:
        begin = self._method("unary_unary", method, codecs)
        return lambda request, **options: _at_home(partial(begin, request, **options))

    def unary_stream(self, *method: Any, **codecs: Any) -> Callable[..., Any]:
        begin = self._method("unary_stream", method, codecs)
        return lambda request, **options: _Stream(partial(begin, request, **options))

    def stream_unary(self, *method: Any, **codecs: Any) -> Callable[..., Any]:
        begin = self._method("stream_unary", method, codecs)
        return lambda requests, **options: _Stream(partial(begin, **options), requests).answer()

    def stream_stream(self, *method: Any, **codecs: Any) -> Callable[..., Any]:
        begin = self._method("stream_stream", method, codecs)
        return lambda requests, **options: _Stream(partial(begin, **options), requests)

    def _method(self, kind: str, method: Any, codecs: dict[str, Any]) -> Callable[..., Any]:
        def begin(*request: Any, **options: Any) -> Any:
            self._is_used = True
            if self._is_closed:
                raise ValueError("Cannot invoke RPC on closed channel!")
            self._channel = self._channel or self._connect()
            return getattr(self._channel, kind)(*method, **codecs)(*request, **options)

        return begin

    def close(self) -> None:
        """Cancels the calls that are under way."""
        self._is_closed = True
        if self._is_used:
            start_at_home(self._close())

    async def _close(self) -> None:
        if self._channel:
            await self._channel.close()


def _at_home(work: Callable[[], Awaitable[Any]]) -> Any:
    """Parks meanwhile. Cancelling the caller cancels the work."""

    async def outcome() -> Any:
        # A failure is returned, because asyncio logs one that is raised after its caller has left.
        try:
            return await work()
        except asyncio.CancelledError:
            no_metadata = grpc.aio.Metadata()
            return grpc.aio.AioRpcError(grpc.StatusCode.CANCELLED, no_metadata, no_metadata)
        except Exception as error:
            return error

    result = park(asyncio.wrap_future(asyncio.run_coroutine_threadsafe(outcome(), home_loop())))
    if isinstance(result, Exception):
        raise result
    return result


class _Stream:
    """A call with many requests or responses. It begins when its first response is asked for."""

    def __init__(self, begin: Callable[[], Any], requests: Iterator[Any] | None = None) -> None:
        self._begin = begin
        self._requests = requests
        self._call: Any = None
        self._responses: AsyncIterator[Any] | None = None
        self._is_cancelled = False
        self._code = Future[grpc.StatusCode]()
        self._source_failure: Exception | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if (response := self._await(self._read)) is None:
            raise StopIteration
        return response

    def answer(self) -> Any:
        try:
            return self._await(self._begun)
        finally:
            self.cancel()

    def cancel(self) -> None:
        self._is_cancelled = True
        if self._call:
            # Not by `home_loop()`, whose lock a finalizer may find taken by its own thread.
            self._loop.call_soon_threadsafe(self._call.cancel)

    def code(self) -> grpc.StatusCode:
        return self._code.result(timeout=0)

    def add_done_callback(self, callback: Callable[[Self], object]) -> None:
        self._code.add_done_callback(lambda _: callback(self))

    def _await(self, work: Callable[[], Awaitable[Any]]) -> Any:
        try:
            return _at_home(work)
        except grpc.RpcError as failure:
            raise self._source_failure or failure from None

    # The rest runs on the home loop.

    def _begun(self) -> Any:
        if not self._call:
            self._loop = asyncio.get_running_loop()
            self._call = self._begin()
            start_at_home(self._attend())
            if self._is_cancelled:
                self._call.cancel()
        return self._call

    async def _read(self) -> Any:
        self._responses = self._responses or aiter(self._begun())
        return await anext(self._responses, None)

    async def _attend(self) -> None:
        writing = self._requests and asyncio.create_task(self._write(self._requests))
        self._code.set_result(await self._call.code())
        if writing:
            writing.cancel()

    async def _write(self, requests: Iterator[Any]) -> None:
        call = self._call
        try:
            # Either means that the call has ended, and its status tells the reader why.
            with suppress(grpc.RpcError, cygrpc.InternalError):
                await call.wait_for_connection()
                while (request := await on_fiber(next, requests, None)) is not None:
                    # `call.write` would put INTERNAL in the place of that status.
                    await call._cython_call.send_serialized_message(request.SerializeToString())
                await call.done_writing()
        except Exception as error:
            self._source_failure = error
            call.cancel()
