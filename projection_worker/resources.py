"""What all parts of one worker process share."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from treering._server.config.configuration import (
    Configuration,
    RepositoryConfiguration,
    pick_repository,
)
from treering._server.postgres.connections import Connection, Database
from treering._server.postgres.read_lanes import ReadLanes
from treering._server.postgres.wakeups import Wakeups
from treering._wire.channels import Credentials
from treering.v1.event_service_pb2 import GetHeadRequest
from treering.v1.event_service_pb2_grpc import EventServiceStub

T = TypeVar("T")


@dataclass(frozen=True)
class Resources:
    configuration: Configuration
    database: Database
    # For what callers ask about content, which may be slow.
    reads: ReadLanes
    # The topic is the repository; every batch's commit wakes it.
    wakeups: Wakeups
    events: EventServiceStub
    command_address: str
    credentials: Credentials
    stopping: asyncio.Event

    def repository(self, name: str) -> RepositoryConfiguration:
        return pick_repository(self.configuration.repositories, name)

    def head(self, repository: str, seconds: float = 1) -> int:
        """Of the log. Raises `grpc.RpcError` if the command service does not answer in time."""
        return self.events.GetHead(GetHeadRequest(repository=repository), timeout=seconds).position

    async def query(self, read: Callable[[Connection], T]) -> T:
        def with_connection() -> T:
            with self.database.borrow() as connection:
                return read(connection)

        return await asyncio.to_thread(with_connection)
