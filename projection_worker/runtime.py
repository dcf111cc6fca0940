"""What all parts of one worker process share."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from treering.config.configuration import Configuration, RepositoryConfiguration, pick_repository
from treering.errors import PositionNotReached, ServiceUnavailable, SubscriptionIsParked
from treering.postgres.connections import Connection, Database
from treering.postgres.wakeups import Wakeups
from treering.rpc.channels import Credentials
from treering.rpc.server import Call
from treering.v1.event_service_pb2_grpc import EventServiceStub

T = TypeVar("T")

_DEFAULT_WAIT_SECONDS = 30
# Time for the refusal to reach the caller before the call's deadline.
_DEADLINE_MARGIN_SECONDS = 0.2


@dataclass(frozen=True)
class Runtime:
    configuration: Configuration
    database: Database
    # The topic is the repository; every batch's commit wakes it.
    wakeups: Wakeups
    events: EventServiceStub
    command_address: str
    credentials: Credentials
    stopping: asyncio.Event

    def repository(self, name: str) -> RepositoryConfiguration:
        return pick_repository(self.configuration.repositories, name)

    async def query(self, read: Callable[[Connection], T]) -> T:
        def with_connection() -> T:
            with self.database.borrow() as connection:
                return read(connection)

        return await asyncio.to_thread(with_connection)

    async def once_caught_up(
        self, repository: str, call: Call, read: Callable[[Connection], T]
    ) -> T:
        """While `read` raises `PositionNotReached`, try again after each batch."""
        remaining = call.time_remaining()
        patience = (
            _DEFAULT_WAIT_SECONDS if remaining is None else remaining - _DEADLINE_MARGIN_SECONDS
        )
        deadline = time.monotonic() + patience
        while True:
            ticket = self.wakeups.ticket(repository)
            try:
                return await self.query(read)
            except SubscriptionIsParked:
                if call.identity.access(repository).sees_everything:
                    raise
                # The cause may quote any content.
                raise SubscriptionIsParked(
                    "A projection has failed, so this cannot be read yet. See `treering status`."
                ) from None
            except PositionNotReached:
                if self.stopping.is_set():
                    raise ServiceUnavailable("The worker is shutting down.") from None
                if (left := deadline - time.monotonic()) <= 0:
                    raise
            await self.wakeups.wait(ticket, left)


def not_reached(subscription: str, position: int, wanted: int) -> PositionNotReached:
    return PositionNotReached(
        f"{subscription} is at position {position}, not yet at {wanted}. See `treering status`.",
        position=position,
    )
