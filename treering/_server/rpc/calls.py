"""One call on its way to a servicer: who makes it, whether they may, and what a failure says."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, NoReturn

import grpc
import structlog
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor

from treering._server.access.rights import ANYONE, Identity
from treering._server.access.rules import rule_for
from treering._server.access.tokens import Tokens
from treering._server.outages import as_outage
from treering._wire.status import to_status
from treering.errors import ServiceUnavailable, TreeringError

_Context = grpc.aio.ServicerContext[Any, Any]

_log = structlog.get_logger()


@dataclass(slots=True)
class Call:
    context: _Context
    identity: Identity

    def time_remaining(self) -> float | None:
        return self.context.time_remaining()

    def require_valid_token(self) -> None:
        """For a call that waits for long."""
        _require_valid(self.identity)


def handler(
    method: MethodDescriptor, answer: Any, tokens: Tokens | None
) -> grpc.RpcMethodHandler[Any, Any]:
    """A plain function runs in the pool."""

    async def admit(request: Any, context: _Context) -> tuple[Any, Call]:
        if tokens is None:
            return request, Call(context, ANYONE)
        identity = tokens.identify(_authorization(context))
        if method.client_streaming:
            messages = aiter(request)
            first = await anext(messages, request_class())
            rule(identity, first)
            request = _while_valid(identity, first, messages)
        else:
            rule(identity, request)
        return request, Call(context, identity)

    async def answer_once(request: Any, context: _Context) -> Any:
        try:
            request, call = await admit(request, context)
            if is_async:
                return await answer(request, call)
            return await asyncio.to_thread(answer, request, call)
        except Exception as error:
            await _abort(context, error, method.name)

    async def answer_stream(request: Any, context: _Context) -> AsyncIterator[Any]:
        try:
            request, call = await admit(request, context)
            async with aclosing(answer(request, call)) as responses:
                async for response in responses:
                    # What was taken from a stream of requests is still answered.
                    if not method.client_streaming:
                        _require_valid(call.identity)
                    yield response
        except Exception as error:
            await _abort(context, error, method.name)

    rule = rule_for(method.containing_service.name, method.name)
    request_class = message_factory.GetMessageClass(method.input_type)
    is_async = inspect.iscoroutinefunction(answer)
    kinds = ["stream" if x else "unary" for x in (method.client_streaming, method.server_streaming)]
    make: Callable[..., Any] = getattr(grpc, f"{kinds[0]}_{kinds[1]}_rpc_method_handler")
    behaviour: Callable[..., Awaitable[Any] | AsyncIterator[Any]]
    behaviour = answer_stream if method.server_streaming else answer_once
    return make(  # type: ignore[no-any-return]
        behaviour,
        request_deserializer=request_class.FromString,
        response_serializer=message_factory.GetMessageClass(method.output_type).SerializeToString,
    )


def _authorization(context: _Context) -> str:
    metadata: Any = context.invocation_metadata() or ()
    return next((value for key, value in metadata if key == "authorization"), "")


async def _while_valid(
    identity: Identity, first: Any, rest: AsyncIterator[Any]
) -> AsyncIterator[Any]:
    yield first
    async for message in rest:
        _require_valid(identity)
        yield message


def _require_valid(identity: Identity) -> None:
    """A client resumes the stream, and so is admitted or refused by the token as it is now."""
    if identity.is_outdated:
        raise ServiceUnavailable("The token has changed; call again.", resumable="true")


async def _abort(context: _Context, error: Exception, method: str) -> NoReturn:
    status = to_status(as_reported(error, method))
    await context.abort(status.code, status.details, status.trailing_metadata)


def as_reported(error: Exception, during: str) -> TreeringError:
    """What a caller is told. Anything unforeseen is logged with its trace."""
    if isinstance(error, TreeringError):
        return error
    if outage := as_outage(error):
        return outage
    _log.error("unexpected error", during=during, exc_info=error)
    return TreeringError(f"Unexpected {type(error).__name__}; the service's log has the details.")
