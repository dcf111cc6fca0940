"""Runs blocking code on an event loop.

The code runs on a fiber, a greenlet that belongs to one task. Where it would block, it parks: the
task awaits in its place, and resumes it with the result. A cancellation is raised where it parked.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context
from functools import cache
from typing import Any, ParamSpec, TypeVar

from greenlet import getcurrent, greenlet

T = TypeVar("T")
P = ParamSpec("P")

_starting = threading.Lock()
# A loop refers to its tasks only weakly.
_tasks = set[asyncio.Task[Any]]()


class _Fiber(greenlet):  # type: ignore[misc]
    pass


async def on_fiber(work: Callable[P, T], /, *arguments: P.args, **named: P.kwargs) -> T:
    fiber = _Fiber(work)
    fiber.gr_context = getcurrent().gr_context
    step: Any = fiber.switch(*arguments, **named)
    while not fiber.dead:
        try:
            answer = await step
        except BaseException as error:
            step = fiber.throw(type(error), error, error.__traceback__)
        else:
            step = fiber.switch(answer)
    result: T = step
    return result


def is_on_fiber() -> bool:
    return isinstance(getcurrent(), _Fiber)


def park(awaitable: Awaitable[T]) -> T:
    """`await`, for code on a fiber."""
    fiber = getcurrent()
    if not (isinstance(fiber, _Fiber) and fiber.parent):
        raise RuntimeError("This would block the event loop.")
    result: T = fiber.parent.switch(awaitable)
    return result


def home_loop() -> asyncio.AbstractEventLoop:
    """One for the process, on a thread of its own, for all that must outlive the callers' loops.

    It starts when it is first needed, so a server may still fork after it has made its clients.
    """
    with _starting:
        return _started_loop()


@cache
def _started_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="treering", daemon=True).start()
    return loop


def start_at_home(work: Coroutine[Any, Any, object]) -> None:
    def begin() -> None:
        _tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(_tasks.discard)

    home_loop().call_soon_threadsafe(begin, context=Context())
