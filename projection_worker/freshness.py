"""Holds a read back until the worker has the caller's write, and knows when it never will."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

import grpc

from projection_worker.resources import Resources
from treering._server.postgres.connections import Connection
from treering._server.rpc.server import Call
from treering._wire.channels import answer_of
from treering._wire.convert import to_plain
from treering._wire.paging import Cursor
from treering.errors import (
    EventLogMismatch,
    InvalidArgumentException,
    PositionNotReached,
    ServiceUnavailable,
    SubscriptionIsParked,
)
from treering.model.bookmarks import Bookmark
from treering.v1.event_service_pb2 import GetStampRequest, GetStampResponse

T = TypeVar("T")

_DEFAULT_WAIT_SECONDS = 30
# Time for the refusal to reach the caller before the call's deadline.
_DEADLINE_MARGIN_SECONDS = 0.2
# A write is usually there by then. If not, the log is asked whether it still has it.
_DOUBT_SECONDS = 0.5
_ASKING_SECONDS = 1
# While the command service does not answer, reads must not each wait for it.
_NOT_ASKING_SECONDS = 3


class Wanted(NamedTuple):
    """The state that a read asks for."""

    at_least: Bookmark = Bookmark()
    # Or else the newest.
    at: Bookmark | datetime | None = None

    @classmethod
    def of(cls, scope: Any, cursor: Cursor | None = None) -> Wanted:
        """From a `Scope` or a `UrlScope`. A further page stays with its first."""
        at: Bookmark | datetime | None = None
        if cursor:
            at = Bookmark(cursor.position, cursor.stamp)
        elif scope.HasField("at_position"):
            at = Bookmark(scope.at_position, scope.at_stamp)
        elif hasattr(scope, "at_time") and scope.HasField("at_time"):
            at = to_plain(scope)["atTime"]
        if isinstance(at, Bookmark) and at.position < 0:
            raise InvalidArgumentException("A position cannot be negative.")
        return cls(Bookmark(scope.min_position, scope.min_stamp), at)

    @property
    def bookmarks(self) -> list[Bookmark]:
        return [each for each in self if isinstance(each, Bookmark) and each.position > 0]


class Freshness:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._ask_again_at = 0.0

    async def read(
        self, repository: str, call: Call, wanted: Wanted, read: Callable[[Wanted, Connection], T]
    ) -> T:
        """While `read` raises `PositionNotReached`, try again after each batch."""
        if call.identity.is_anonymous:
            # A page token names a position, and so would be a way into the past.
            wanted = wanted._replace(at=None)
        resources, remaining, now = self._resources, call.time_remaining(), time.monotonic()
        deadline = now + (
            _DEFAULT_WAIT_SECONDS if remaining is None else remaining - _DEADLINE_MARGIN_SECONDS
        )
        doubt_at = now + _DOUBT_SECONDS
        with resources.wakeups.alarm(repository) as alarm:
            while True:
                try:
                    if wanted.at_least.position > 0 and not wanted.at_least.stamp:
                        stamped = await self._stamped(repository, wanted.at_least.position)
                        wanted = wanted._replace(at_least=stamped)
                    return await resources.reads.run(partial(read, wanted))
                except SubscriptionIsParked:
                    if call.identity.access(repository).sees_everything:
                        raise
                    # The cause may quote any content.
                    raise SubscriptionIsParked(
                        "A projection has failed, so this cannot be read yet. "
                        "See `treering status`."
                    ) from None
                except PositionNotReached:
                    if resources.stopping.is_set():
                        raise ServiceUnavailable("The worker is shutting down.") from None
                    if (now := time.monotonic()) >= deadline:
                        raise
                if now >= doubt_at:
                    await self._require_in_log(repository, wanted)
                    doubt_at = time.monotonic() + _DOUBT_SECONDS
                await alarm.wait_async(min(deadline, doubt_at) - now)

    async def _stamped(self, repository: str, position: int) -> Bookmark:
        """A worker that is ahead of the log has this position too, but not the caller's write."""
        if (log := await self._ask(repository, position)) is None:
            return Bookmark(position)
        if not log.stamp:
            raise PositionNotReached(
                f"The log is at position {log.head}, not yet at {position}.", position=log.head
            )
        return Bookmark(position, log.stamp)

    async def _require_in_log(self, repository: str, wanted: Wanted) -> None:
        for position, stamp in wanted.bookmarks:
            if stamp and (log := await self._ask(repository, position)) and log.stamp != stamp:
                raise lost(position, head=log.head, head_stamp=log.head_stamp)

    async def _ask(self, repository: str, position: int) -> GetStampResponse | None:
        if time.monotonic() < self._ask_again_at:
            return None
        request = GetStampRequest(repository=repository, position=position)
        try:
            return await answer_of(
                self._resources.events.GetStamp.future(request, timeout=_ASKING_SECONDS)
            )
        except grpc.RpcError as failure:
            if failure.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                self._ask_again_at = time.monotonic() + _NOT_ASKING_SECONDS
            return None


def not_reached(subscription: str, position: int, wanted: int) -> PositionNotReached:
    where = (
        f"is at position {position}, not yet at {wanted}"
        if position < wanted
        else "has events that the log has lost, and has yet to be rebuilt"
    )
    return PositionNotReached(f"{subscription} {where}. See `treering status`.", position=position)


def lost(position: int, **details: object) -> EventLogMismatch:
    return EventLogMismatch(
        f"The log has lost position {position}, in a failover or a restore.",
        lost_position=position,
        **details,
    )
