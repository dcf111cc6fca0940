"""Reading a caller's stream for as long as the service runs."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from typing import TypeVar

from treering.errors import ServiceUnavailable

T = TypeVar("T")


async def until(stopping: asyncio.Event, messages: AsyncIterator[T]) -> AsyncGenerator[T, None]:
    """Fails between two messages, so that the caller knows what to send to another replica."""
    reading: asyncio.Timeout | None = None
    messages, stopped = aiter(messages), asyncio.ensure_future(stopping.wait())
    stopped.add_done_callback(lambda _: reading.reschedule(0) if reading else None)
    try:
        while not stopping.is_set():
            try:
                async with asyncio.timeout(None) as reading:
                    message = await anext(messages, None)
            except TimeoutError:
                break
            finally:
                reading = None
            if message is None:
                return
            yield message
        raise ServiceUnavailable("The service is shutting down.", resumable="true")
    finally:
        stopped.cancel()


async def next_while_admitted(requests: AsyncIterator[T]) -> T | None:
    """At a shutdown or a change of the token, the stream just ends, and the client calls anew."""
    with suppress(ServiceUnavailable):
        return await anext(requests, None)
    return None
