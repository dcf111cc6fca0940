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

from projection_worker.queue.callback_process import READY, Assignment, Callback
from projection_worker.queue.leases import Failed
from treering.child_process import connect_to_parent
from treering.client import Client
from treering.client.depth import reacting_to
from treering.config.components import Services
from treering.errors import QueueDepthExceeded
from treering.hooks.subscribers import CallbackContext, DeliveryFailed
from treering.logs import configure_logging
from treering.model.queue import Message
from treering.secrecy import keep_secret, masked
from treering.telemetry import tracing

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
            if failed and failed.retry_after:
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
    except DeliveryFailed as failure:
        return Failed(masked(str(failure)), retry_after=failure.retry_after)
    except (Exception, SystemExit) as error:
        return Failed(
            masked(f"{type(error).__name__}: {error}"),
            masked("".join(traceback.format_exception(error, limit=-5))),
            is_final=isinstance(error, QueueDepthExceeded),
        )
    return Failed("The callback returned False.") if result is False else None


# One loop for all calls, so that an async callback can keep its connections.
_runner = asyncio.Runner()

if __name__ == "__main__":
    try:
        main()
    except (EOFError, ConnectionError):
        sys.exit(1)
