"""Hands Connect's calls to the handlers that gRPC calls, and so to the same rules and servicers."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing
from typing import Any, NoReturn

import grpc
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext
from connectrpc.server import ConnectASGIApplication, Endpoint
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor

from treering import limits
from treering._server.access.tokens import Tokens
from treering._server.rpc.calls import as_reported
from treering._server.rpc.http import caching, messages
from treering._server.rpc.http.messages import Received
from treering._server.telemetry import rpcs
from treering._wire.status import to_status

# Set by an endpoint for the front, since `connectrpc` knows no status 304.
NOT_MODIFIED = "not-modified"

Handlers = Mapping[MethodDescriptor, "grpc.RpcMethodHandler[Any, Any]"]
_Request = RequestContext[Any, Any]


class ConnectApplication(ConnectASGIApplication[None]):
    path = "/"

    def __init__(
        self, handlers: Handlers, tokens: Tokens | None, sharing_seconds: Callable[[str], float]
    ) -> None:
        endpoints: dict[str, Any] = {
            path_of(method): _Rpc(method, handler, tokens, sharing_seconds).endpoint()
            for method, handler in handlers.items()
            if not method.client_streaming
        }
        super().__init__(
            service=None,
            endpoints=lambda _: endpoints,
            read_max_bytes=limits.REQUEST_BYTES,
            compressions=[messages.Gzip(level=3)],
            codecs=[messages.PassingCodec("json"), messages.PassingCodec("proto")],
        )


def path_of(method: MethodDescriptor) -> str:
    return f"/{method.containing_service.full_name}/{method.name}"


class _Context:
    """As much of gRPC's `ServicerContext` as handlers and metrics use."""

    def __init__(self, request: _Request) -> None:
        self._request = request
        self._code: grpc.StatusCode | None = None

    def invocation_metadata(self) -> Any:
        return self._request.request_headers.items()

    def time_remaining(self) -> float | None:
        milliseconds = self._request.timeout_ms
        return None if milliseconds is None else max(0, milliseconds / 1000)

    def code(self) -> grpc.StatusCode | None:
        return self._code

    async def abort(self, code: grpc.StatusCode, details: str, trailers: Any = ()) -> NoReturn:
        self._code = code
        raise messages.connect_error(code, details, trailers)


class _Rpc:
    def __init__(
        self,
        method: MethodDescriptor,
        handler: Any,
        tokens: Tokens | None,
        sharing_seconds: Callable[[str], float],
    ) -> None:
        self._method, self._handler = method, handler
        self._tokens, self._sharing_seconds = tokens, sharing_seconds
        self._name = f"{method.containing_service.name}/{method.name}"
        self._input = message_factory.GetMessageClass(method.input_type)
        self._output = message_factory.GetMessageClass(method.output_type)

    def endpoint(self) -> Endpoint[Any, Any]:
        method, levels = self._method, IdempotencyLevel
        info: MethodInfo[Any, Any] = MethodInfo(
            name=method.name,
            service_name=method.containing_service.full_name,
            input=Received,
            output=bytes,
            idempotency_level=levels.NO_SIDE_EFFECTS if caching.is_read(method) else levels.UNKNOWN,
            stream_type=StreamType.SERVER_STREAM if method.server_streaming else StreamType.UNARY,
        )
        if method.server_streaming:
            return Endpoint.server_stream(info, self._answer_stream)
        return Endpoint.unary(info, self._answer_once)

    async def _answer_once(self, received: Received, http: _Request) -> bytes:
        context, started = _Context(http), time.monotonic()
        with rpcs.observed(self._name, context, rpcs.CONNECT, is_timed=True):
            request = await self._parse(received, http, context)
            response = await self._handler.unary_unary(request, context)
            binary = self._handler.response_serializer(response)
            if http.http_method != "GET":
                return await self._encode(received, binary, context)
            version = caching.Version.of(self._output.FromString(binary), received.is_json)
            if version.is_among(http.request_headers.get("if-none-match", "")):
                http.response_headers[NOT_MODIFIED] = ""
                body = b""
            else:
                body = await self._encode(received, binary, context)
            may_be_shared = self._may_be_shared(request, http, time.monotonic() - started)
            http.response_headers.update(version.headers(may_be_shared))
            return body

    async def _answer_stream(self, received: Received, http: _Request) -> AsyncIterator[bytes]:
        context = _Context(http)
        with rpcs.observed(self._name, context, rpcs.CONNECT):
            request = await self._parse(received, http, context)
            async with aclosing(self._handler.unary_stream(request, context)) as responses:
                async for response in responses:
                    binary = self._handler.response_serializer(response)
                    yield await self._encode(received, binary, context)

    async def _parse(self, received: Received, http: _Request, context: _Context) -> Any:
        try:
            if self._tokens:
                # Early, so that a stranger cannot have megabytes of JSON parsed.
                self._tokens.identify(http.request_headers.get("authorization", ""))
            binary = await received.as_binary(self._input)
            return messages.deserialized(self._handler.request_deserializer, binary, self._input)
        except Exception as error:
            await self._abort(context, error)

    async def _encode(self, received: Received, binary: bytes, context: _Context) -> bytes:
        try:
            return await received.answer(binary, self._output)
        except Exception as error:
            await self._abort(context, error)

    async def _abort(self, context: _Context, error: Exception) -> NoReturn:
        status = to_status(as_reported(error, self._method.name))
        await context.abort(status.code, status.details, status.trailing_metadata)

    def _may_be_shared(self, request: Any, http: _Request, seconds: float) -> bool:
        """Only what the tokens file grants to everybody, and only while a purge is sure to follow.

        An edit after the read is purged twice. An answer that took long could arrive after both.
        """
        if self._tokens is None or "authorization" in http.request_headers:
            return False
        return seconds < self._sharing_seconds(getattr(request, "scope", request).repository)
