"""`AsyncClient`, and the clients of its features."""

from __future__ import annotations

from collections.abc import AsyncIterable, Iterable
from functools import partial
from typing import Self

from treering.aio.cache import AsyncCache
from treering.aio.fibers import on_fiber
from treering.aio.mirror import Mirror
from treering.aio.reads import AsyncGraph
from treering.aio.streams import AsyncOutcomes
from treering.aio.waiting import FIBERS
from treering.client.client import Client
from treering.client.drift import Drift
from treering.client.flows import Flows
from treering.client.migration_calls import MigrationCalls
from treering.client.pages import Pages
from treering.client.queue import Queue
from treering.client.schedule import Schedule
from treering.client.sending import Request
from treering.client.trash import Trash
from treering.errors import TreeringError
from treering.model.commands import Command


class AsyncDrift(Mirror, of=Drift): ...


class AsyncFlows(Mirror, of=Flows): ...


class AsyncMigrationCalls(Mirror, of=MigrationCalls):
    workspace_name: str


class AsyncPages(Mirror, of=Pages): ...


class AsyncQueue(Mirror, of=Queue): ...


class AsyncSchedule(Mirror, of=Schedule): ...


class AsyncTrash(Mirror, of=Trash): ...


class _ClientOnFibers(Client):
    _waiting = FIBERS


class AsyncClient(Mirror, of=_ClientOnFibers):
    """`Client` for asyncio. It may be made before a loop runs, and used from any number of loops.

    Cancelling a call cancels its RPC, though a request that has arrived may still commit.
    """

    repository: str
    graph: AsyncGraph

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await on_fiber(self._blocking.__exit__, *failure)

    def send_all(
        self,
        requests: Iterable[Command | Request | TreeringError]
        | AsyncIterable[Command | Request | TreeringError],
        keep_going: bool = False,
    ) -> AsyncOutcomes:
        """For bulk work: sends each as a request of its own. Iterate the result, or await it.

        Unless `keep_going`, nothing after the first refusal is handled. A refusal that nobody reads
        is logged as an error.
        """
        return AsyncOutcomes(partial(self._blocking.send_all, keep_going=keep_going), requests)

    def cache(self, max_entries: int = 10_000) -> AsyncCache:
        """A cache in this process that follows the flush stream, until it or the client closes."""
        return AsyncCache(partial(self._blocking.cache, max_entries))
