"""The RPCs of ScheduleService."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from command_service.command_servicer import parse_request
from command_service.permissions import require_named_workspaces
from command_service.repository import require_well_formed
from command_service.scheduling.admission import Admission
from command_service.scheduling.scheduler import Scheduler
from command_service.scheduling.store import START, Place, ScheduleStore, Stored
from command_service.writing.requests import Request
from treering._server.config.configuration import pick_repository
from treering._server.postgres.connections import Database
from treering._server.rpc.server import Call
from treering._wire.convert import read_timestamp, to_message, to_plain
from treering._wire.paging import Cursor, from_token, page_size, to_token
from treering._wire.schedule import write_scheduled
from treering.errors import InvalidArgumentException
from treering.model.comparing import instant
from treering.model.schedule import ScheduleStatus
from treering.model.values import parse
from treering.v1 import schedule_service_pb2 as pb

SCHEDULE_SERVICE = pb.DESCRIPTOR.services_by_name["ScheduleService"]


class ScheduleServicer:
    def __init__(self, schedulers: Mapping[str, Scheduler], database: Database) -> None:
        self._schedulers = schedulers
        self._database = database

    async def schedule_request(
        self, request: pb.ScheduleRequestRequest, call: Call
    ) -> pb.ScheduleRequestResponse:
        scheduler = pick_repository(self._schedulers, request.repository)
        repository = scheduler.repository
        if not request.HasField("at"):
            raise InvalidArgumentException("A scheduled request needs its time, `at`.")
        caller, commands, preconditions = parse_request(request, call.identity)
        require_named_workspaces(call.identity.access(repository.id), commands, preconditions)
        require_well_formed(caller, commands)
        at = read_timestamp(request.at)
        admission = Admission(repository, call.identity, caller, commands, preconditions, at)
        prepared = Request(admission.run, counts_as=admission.counts_as)
        await repository.submit(prepared, request.ByteSize())
        scheduler.wake()
        assert admission.result
        response = pb.ScheduleRequestResponse(repeated=admission.is_repeated)
        write_scheduled(admission.result, response.request)
        return response

    @contextmanager
    def _store(self, request: Any, call: Call) -> Iterator[tuple[ScheduleStore, str | None]]:
        """With the owner whose requests the caller may see."""
        name = pick_repository(self._schedulers, request.repository).repository.id
        owner = None if call.identity.access(name).is_admin else call.identity.name
        with self._database.borrow() as connection:
            yield ScheduleStore(connection, name), owner

    def get_scheduled_request(
        self, request: pb.GetScheduledRequestRequest, call: Call
    ) -> pb.GetScheduledRequestResponse:
        response = pb.GetScheduledRequestResponse()
        with self._store(request, call) as (store, owner):
            write_scheduled(store.get(request.id, owner), response.request)
        return response

    def list_scheduled_requests(
        self, request: pb.ListScheduledRequestsRequest, call: Call
    ) -> pb.ListScheduledRequestsResponse:
        statuses = parse(to_plain(request)["statuses"], list[ScheduleStatus]) or [*ScheduleStatus]
        response = pb.ListScheduledRequestsResponse()
        with self._store(request, call) as (store, owner):

            def page(after: Place, limit: int) -> list[Stored]:
                dismissed = request.with_dismissed
                return store.page(statuses, after, limit, owner=owner, with_dismissed=dismissed)

            found = page(_place_of(from_token(request)), page_size(request))
            for each in found:
                write_scheduled(each.request, response.requests.add())
            for last in found[-1:]:
                if page((last.request.at, last.number), 1):
                    cursor = Cursor(last.number, last_id=last.request.at.isoformat())
                    response.next_page_token = to_token(cursor, request)
        return response

    def cancel_scheduled_request(
        self, request: pb.CancelScheduledRequestRequest, call: Call
    ) -> pb.CancelScheduledRequestResponse:
        response = pb.CancelScheduledRequestResponse()
        with self._store(request, call) as (store, owner):
            write_scheduled(store.cancel(request.id, owner), response.request)
        return response

    def dismiss_refusals(
        self, request: pb.DismissRefusalsRequest, call: Call
    ) -> pb.DismissRefusalsResponse:
        if bool(request.id) == request.all:
            raise InvalidArgumentException("Name either a scheduled request, or all.")
        with self._store(request, call) as (store, owner):
            if request.id and not (found := store.get(request.id, owner)).refusal:
                raise InvalidArgumentException(
                    f"The request {found.id} is {found.status}, and has no refusal to dismiss."
                )
            return pb.DismissRefusalsResponse(count=store.dismiss(request.id or None, owner))

    def get_schedule_backlog(
        self, request: pb.GetScheduleBacklogRequest, call: Call
    ) -> pb.GetScheduleBacklogResponse:
        with self._store(request, call) as (store, _):
            return to_message(store.backlog(), pb.GetScheduleBacklogResponse())


def _place_of(cursor: Cursor | None) -> Place:
    at = instant(cursor.last_id or "") if cursor else None
    return (at, cursor.position) if at and cursor else START
