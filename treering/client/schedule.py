"""`client.schedule`: requests that run at a given time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

from treering._wire.convert import from_message, to_message
from treering._wire.schedule import read_scheduled
from treering.client.peer import Peer
from treering.client.seen import Seen
from treering.client.sending import (
    Request,
    new_request_id,
    refuse_in_catch_up_hooks,
    to_request_message,
)
from treering.errors import InvalidArgumentException
from treering.model.arguments import separate
from treering.model.commands import Command, UnchangedSince
from treering.model.schedule import ScheduleBacklog, ScheduledRequest, ScheduleStatus
from treering.model.values import parse, storable
from treering.v1 import schedule_service_pb2 as pb
from treering.v1.schedule_service_pb2_grpc import ScheduleServiceStub

__all__ = ["Schedule"]


class Schedule:
    """A token sees the requests that it has scheduled, and `admin` sees all."""

    def __init__(self, peer: Peer, repository: str, author: str, seen: Seen) -> None:
        self._peer = peer
        self._stub = ScheduleServiceStub(peer.channel)
        self._repository = repository
        self._author = author
        self._seen = seen

    def send(
        self,
        *commands: Command,
        at: datetime,
        request_id: str = "",
        author: str = "",
        preconditions: Sequence[UnchangedSince] = (),
    ) -> ScheduledRequest:
        """As `client.send`, but at that time. One without an offset is this machine's."""
        refuse_in_catch_up_hooks()
        if not isinstance(at, datetime):
            raise InvalidArgumentException(f"`at` must be a datetime, not {at!r:.40}.")
        commands = separate(commands, "commands")
        plain = Request(commands, request_id or new_request_id(), author, preconditions)
        sent = to_request_message(plain, self._repository, self._author, self._seen)
        request = pb.ScheduleRequestRequest(
            repository=self._repository,
            commands=sent.commands,
            request_id=sent.request_id,
            author=sent.author,
            preconditions=sent.preconditions,
        )
        response = self._peer.call(self._stub.ScheduleRequest, to_message({"at": at}, request))
        return read_scheduled(response.request)

    def get(self, id_: str) -> ScheduledRequest:
        request = pb.GetScheduledRequestRequest(repository=self._repository, id=storable(id_))
        return read_scheduled(self._peer.call(self._stub.GetScheduledRequest, request).request)

    def requests(
        self, *statuses: ScheduleStatus | str, with_dismissed: bool = False, page_size: int = 0
    ) -> Iterator[ScheduledRequest]:
        """Those with one of these statuses, or all, in the order in which they run."""
        request = pb.ListScheduledRequestsRequest(
            repository=self._repository, with_dismissed=with_dismissed, page_size=page_size
        )
        to_message({"statuses": parse(statuses, list[ScheduleStatus])}, request)
        for response in self._peer.pages(self._stub.ListScheduledRequests, request):
            yield from map(read_scheduled, response.requests)

    def cancel(self, id_: str) -> ScheduledRequest:
        """If this returns, it never runs. Otherwise it raises `ScheduledRequestHasEnded`."""
        request = pb.CancelScheduledRequestRequest(repository=self._repository, id=storable(id_))
        return read_scheduled(self._peer.call(self._stub.CancelScheduledRequest, request).request)

    def dismiss(self, id_: str = "", *, everything: bool = False) -> int:
        """Mark a refusal as dealt with, or all of them. Returns how many were not yet."""
        request = pb.DismissRefusalsRequest(
            repository=self._repository, id=storable(id_), all=everything
        )
        return self._peer.call(self._stub.DismissRefusals, request).count

    def backlog(self) -> ScheduleBacklog:
        """For `admin`."""
        request = pb.GetScheduleBacklogRequest(repository=self._repository)
        response = self._peer.call(self._stub.GetScheduleBacklog, request)
        return from_message(response, ScheduleBacklog)
