"""The ASGI application: what is refused before a body is read, and the headers of every answer."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qs

from google.protobuf.descriptor import MethodDescriptor

from treering import limits
from treering._server.rpc.http import browsers, messages, openapi
from treering._server.rpc.http.caching import is_read
from treering._server.rpc.http.endpoints import NOT_MODIFIED, ConnectApplication, Handlers, path_of
from treering._server.rpc.listening import HttpListening
from treering.errors import InvalidArgumentException, LimitExceeded, PermissionDenied, TreeringError

_Event = dict[str, Any]
_Receive = Callable[[], Awaitable[_Event]]
_Send = Callable[[_Event], Awaitable[None]]

# `connectrpc` takes the first of each parameter, so these only fill gaps.
_QUERY_DEFAULTS = b"&encoding=json&message="
_PARAMETERS = frozenset({"message", "encoding", "base64", "compression", "connect"})
_HEALTH_PATH = "/health"
_VARY = "Accept-Encoding, Authorization, Origin"


class _Refused(Exception):
    def __init__(self, status: HTTPStatus, code: str, error: TreeringError, **headers: str) -> None:
        self.status, self.code, self.error, self.headers = status, code, error, headers


class Front:
    def __init__(
        self,
        connect: ConnectApplication,
        handlers: Handlers,
        listening: HttpListening,
        is_ready: Callable[[], bool],
    ) -> None:
        self._is_ready = is_ready
        self._connect: Any = connect
        self._methods = {path_of(each): each for each in handlers}
        self._browsers = browsers.Browsers(listening)

    async def __call__(self, scope: _Event, receive: _Receive, send: _Send) -> None:
        headers = _joined(scope["headers"])
        verb = "GET" if scope["method"] == "HEAD" else scope["method"]
        reply = _Reply(send)
        try:
            reply.headers |= self._admit(headers)
            if verb == "OPTIONS":
                reply.headers |= browsers.preflight(headers)
                await reply.whole(HTTPStatus.NO_CONTENT)
            elif (verb, scope["path"]) == ("GET", openapi.PATH):
                await reply.whole(HTTPStatus.OK, await openapi.of_paths(self._methods))
            elif (verb, scope["path"]) == ("GET", _HEALTH_PATH):
                is_ready = self._is_ready()
                await reply.whole(HTTPStatus.OK if is_ready else HTTPStatus.SERVICE_UNAVAILABLE)
            else:
                self._check(verb, scope["path"], headers)
                _check_query(scope["query_string"], self._methods[scope["path"]])
                await self._connect(
                    _passed_on(scope, verb, headers), _within_limit(receive), reply.pass_on
                )
        except _Refused as refused:
            reply.headers |= refused.headers
            await reply.whole(refused.status, messages.as_json(refused.error, refused.code))

    def _admit(self, headers: dict[str, str]) -> dict[str, str]:
        try:
            return self._browsers.admit(headers)
        except PermissionDenied as error:
            raise _Refused(HTTPStatus.FORBIDDEN, "permission_denied", error) from None

    def _check(self, verb: str, path: str, headers: dict[str, str]) -> None:
        """With the statuses that the protocol asks for, and words that `connectrpc` would omit."""

        def refused(status: HTTPStatus, message: str, **more: str) -> _Refused:
            return _Refused(status, "unimplemented", InvalidArgumentException(message), **more)

        if (method := self._methods.get(path)) is None:
            raise refused(
                HTTPStatus.NOT_FOUND,
                f"There is no {path!r:.100} here; see {openapi.PATH}. Is the port right?",
            )
        if method.client_streaming:
            raise refused(HTTPStatus.NOT_IMPLEMENTED, f"{method.name} is only offered over gRPC.")
        if verb != "POST" and not (verb == "GET" and is_read(method)):
            allow = "GET, HEAD, POST" if is_read(method) else "POST"
            raise refused(HTTPStatus.METHOD_NOT_ALLOWED, f"Use {allow}.", allow=allow)
        prefix = "application/connect+" if method.server_streaming else "application/"
        given = headers.get("content-type", "").partition(";")[0].strip().lower()
        if verb == "POST" and given not in (f"{prefix}json", f"{prefix}proto"):
            raise refused(
                HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
                f"The Content-Type must be {prefix}json or {prefix}proto.",
            )
        # A stream's message says its own length, and its refusal has another form.
        if not method.server_streaming:
            try:
                messages.require_within_limit(int(headers.get("content-length", "0")))
            except LimitExceeded as error:
                raise _Refused(HTTPStatus.TOO_MANY_REQUESTS, "resource_exhausted", error) from None


class _Reply:
    def __init__(self, send: _Send) -> None:
        self._send = send
        self._start: _Event | None = None
        # Only a read that has succeeded says otherwise about caching.
        self.headers = {"cache-control": "no-store", **browsers.NOT_FOR_EMBEDDING}

    async def whole(self, status: int, body: bytes = b"") -> None:
        if body:
            self.headers["content-type"] = "application/json"
        await self._begin(status, len(body))
        await self._send({"type": "http.response.body", "body": body})

    async def pass_on(self, event: _Event) -> None:
        """The head waits for the first of the body, to give its length if that is all."""
        if event["type"] == "http.response.start":
            self._start = event
            return
        if self._start:
            status = self._start["status"]
            given, self._start = _joined(self._start["headers"]), None
            # A call can still fail after the endpoint has said how to cache its answer.
            is_ok = status == HTTPStatus.OK
            self.headers |= {x: y for x, y in given.items() if is_ok or x == "content-type"}
            if self.headers.get("content-encoding") == "identity":
                del self.headers["content-encoding"]
            if self.headers.pop(NOT_MODIFIED, None) is not None:
                self.headers.pop("content-encoding", None)
                await self.whole(HTTPStatus.NOT_MODIFIED)
                return
            await self._begin(status, None if event["more_body"] else len(event["body"]))
        await self._send(event)

    async def _begin(self, status: int, length: int | None) -> None:
        headers = self.headers | {"vary": _VARY}
        if length is not None and status not in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED):
            headers["content-length"] = str(length)
        if status == HTTPStatus.UNAUTHORIZED:
            headers["www-authenticate"] = "Bearer"
        start = {"type": "http.response.start", "status": status, "headers": _encoded(headers)}
        await self._send(start)


def _check_query(query: bytes, method: MethodDescriptor) -> None:
    if len(query) > limits.HTTP_QUERY_BYTES:
        most = limits.HTTP_QUERY_BYTES // 1024
        error: TreeringError = LimitExceeded(
            f"A URL's query may have {most} KiB at most. Use POST."
        )
        raise _Refused(HTTPStatus.REQUEST_URI_TOO_LONG, "resource_exhausted", error)
    # The protocol passes over other parameters, so `?url=/en` would count as an empty request.
    names = parse_qs(query.decode("latin-1")).keys() - _PARAMETERS
    for field in method.input_type.fields:
        if field.name in names or field.json_name in names:
            error = InvalidArgumentException(
                f"`{field.json_name}` is no parameter of the URL. Put it into the request's JSON, "
                "which a GET has in the parameter `message`."
            )
            raise _Refused(HTTPStatus.BAD_REQUEST, "invalid_argument", error)


def _passed_on(scope: _Event, verb: str, headers: dict[str, str]) -> _Event:
    if verb == "GET":
        # It could only make `connectrpc` take the request for one of another protocol.
        headers.pop("content-type", None)
    query = scope["query_string"] + _QUERY_DEFAULTS
    return scope | {"method": verb, "headers": _encoded(headers), "query_string": query}


def _within_limit(receive: _Receive) -> _Receive:
    """For a body that does not announce its length."""
    # A stream's message comes after five bytes.
    size = -5

    async def counting() -> _Event:
        nonlocal size
        event = await receive()
        size += len(event.get("body", b""))
        try:
            messages.require_within_limit(size)
        except LimitExceeded as error:
            raise messages.refusal(error) from None
        return event

    return counting


def _joined(pairs: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    """A header that comes twice counts as one list, so no check can be shown only one of them."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in pairs:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def _encoded(headers: dict[str, str]) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode("ascii", "replace")) for name, value in headers.items()]
