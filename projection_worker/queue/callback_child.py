"""The process in which a callback or webhook runs. `CallbackProcess` is its other end."""

from __future__ import annotations

import asyncio
import inspect
import pkgutil
import sys
import time
import traceback
from collections.abc import Callable

import structlog

from projection_worker.outbound.failures import Failed, delay_of, reason_of
from projection_worker.outbound.webhook import ReceiverGone
from projection_worker.queue.callback_process import READY, Assignment, Callback
from treering._server.config.components import Services
from treering._server.runtime.child_process import connect_to_parent
from treering._server.telemetry import tracing
from treering._wire.secrecy import keep_secret, masked
from treering.client import Client
from treering.client.depth import reacting_to
from treering.errors import QueueDepthExceeded
from treering.hooks.subscribers import CallbackContext, DeliveryFailed
from treering.logs import configure_logging
from treering.model.queue import Message

Handler = Callable[[Message], object]


def main() -> None:
    worker = connect_to_parent()
    assignment: Assignment = worker.recv()
    for secret in assignment.secrets:
        keep_secret(secret)
    configure_logging(assignment.log_level)
    handler = _handler(assignment)
    worker.send(READY)
    while True:
        messages, start_by = worker.recv()
        for index, message in enumerate(messages):
            if index and time.monotonic() > start_by:
                break
            worker.send(failed := _attempt(handler, message))
            if failed and (failed.retry_after or failed.is_gone):
                break
        worker.send(READY)


def _handler(assignment: Assignment) -> Handler:
    if not isinstance(callback := assignment.target, Callback):
        return callback
    function = pkgutil.resolve_name(callback.reference)
    if len(inspect.signature(function).parameters) < 2:
        return function  # type: ignore[no-any-return]
    context = CallbackContext(
        name=assignment.subscriber,
        options=callback.options,
        services=Services(callback.services),
        client=Client(repository=assignment.repository, author=assignment.subscriber),
        log=structlog.get_logger(
            repository=assignment.repository, subscriber=assignment.subscriber
        ),
    )
    return lambda message: function(message, context)


def _attempt(handler: Handler, message: Message) -> Failed | None:
    reacting_to(message)
    tracing.current.set(message.traceparent)
    try:
        result = handler(message)
        if inspect.iscoroutine(result):
            result = _runner.run(result)
    except BaseException as error:
        return _failure(error)
    return Failed("The callback returned False.") if result is False else None


def _failure(error: BaseException) -> Failed:
    reason = reason_of(error)
    if isinstance(error, DeliveryFailed):
        return Failed(reason, retry_after=delay_of(error), is_gone=isinstance(error, ReceiverGone))
    trace = masked("".join(traceback.format_exception(error, limit=-5)))
    return Failed(reason, trace, is_too_deep=isinstance(error, QueueDepthExceeded))


# One loop for all calls, so that an async callback can keep its connections.
_runner = asyncio.Runner()

if __name__ == "__main__":
    try:
        main()
    except (EOFError, ConnectionError):
        sys.exit(1)
