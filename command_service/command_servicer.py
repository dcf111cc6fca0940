"""The RPCs of CommandService."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import aclosing
from functools import partial
from itertools import groupby

from msgspec.structs import replace

from command_service.event_servicer import add_events
from command_service.log.event_log import EventLog
from command_service.permissions import caller_for, require_named_workspaces
from command_service.remote_hooks import RemoteHooks
from command_service.repository import Repository
from command_service.writing.requests import Chain, Outcome, Request, refusing
from treering import limits
from treering._server.access.rights import Identity
from treering._server.access.rules import rule_for
from treering._server.config.configuration import pick_repository
from treering._server.postgres.connections import Database
from treering._server.postgres.heartbeat import living_processes
from treering._server.rpc.server import Call
from treering._server.rpc.streams import next_while_admitted, until
from treering._server.telemetry import rpcs
from treering._server.telemetry.processes import introduced
from treering._wire.convert import command_from_message, to_message, to_plain
from treering._wire.status import to_refusal
from treering.errors import LimitExceeded, ServiceUnavailable, TreeringError
from treering.hooks.command import Caller
from treering.model.commands import Command, UnchangedSince
from treering.model.identifiers import LIVE
from treering.model.subscriptions import CodeKind
from treering.model.values import parse
from treering.v1 import command_service_pb2 as pb
from treering.v1.schedule_service_pb2 import ScheduleRequestRequest

PROCESS_SCHEMA = "treering_command"

# How many of a stream's groups may wait to be decided, and how many for their answers. So the next
# ones are parsed while the writer waits for a commit, and does not need the interpreter.
_UNDECIDED_GROUPS = 6
_STREAM_WINDOW = 2 * _UNDECIDED_GROUPS
_GROUP_REQUESTS = 250
# With slow remote hooks, a group ends by time rather than by size.
_GROUP_SECONDS = 0.1

_SEND = "CommandService/Send"
_MAY_SEND = rule_for("CommandService", "Send")

_Submitted = asyncio.Future[list[Outcome]]
# With whether the caller may see the events of a dry run.
_Turn = tuple[_Submitted, bool]


class CommandServicer:
    def __init__(
        self,
        repositories: Mapping[str, Repository],
        database: Database,
        remote_hooks: RemoteHooks,
        stopping: asyncio.Event,
    ) -> None:
        self._stopping = stopping
        self._remote_hooks = remote_hooks
        self._repositories = repositories
        self._database = database

    async def send(self, request: pb.SendRequest, call: Call) -> pb.SendResponse:
        repository = pick_repository(self._repositories, request.repository)
        leave = repository.writer.waiting_room.enter(request.ByteSize())
        try:
            prepared = await self._prepare(repository, request, call)
            (outcome,) = await repository.writer.submit_for_caller([prepared])
        finally:
            leave()
        if isinstance(outcome, TreeringError) and (
            not request.dry_run or isinstance(outcome, ServiceUnavailable)
        ):
            raise outcome
        return _response(outcome, call.identity.access(repository.id).sees_everything)

    async def send_each(
        self, requests: AsyncIterator[pb.SendRequest], call: Call
    ) -> AsyncIterator[pb.SendResponse]:
        # It would put all of the requests into the trace of the first.
        if rpcs.traceparent_of(call.context):
            return
        async with aclosing(until(self._stopping, requests)) as coming:
            while request := await next_while_admitted(coming):
                try:
                    with rpcs.observed(_SEND, call.context, rpcs.GRPC, is_timed=True):
                        _MAY_SEND(call.identity, request)
                        response = await self.send(request, call)
                except ServiceUnavailable:
                    raise
                except TreeringError as refusal:
                    response = pb.SendResponse(refusal=to_refusal(refusal))
                yield response

    async def send_stream(
        self, messages: AsyncIterator[pb.SendStreamRequest], call: Call
    ) -> AsyncIterator[pb.SendStreamResponse]:
        window: asyncio.Queue[_Turn | None] = asyncio.Queue(_STREAM_WINDOW)
        chain = Chain()
        unanswered: set[_Submitted] = set()
        reader = asyncio.create_task(self._submit_all(messages, call, chain, window, unanswered))
        try:
            while (turn := await window.get()) is not None:
                outcomes = await turn[0]
                for response in _in_messages(outcomes, shows_events=turn[1]):
                    yield response
                if any(map(chain.ends_with, outcomes)):
                    return
            await reader
        finally:
            chain.is_broken = True
            reader.cancel()
            for each in list(unanswered):
                each.cancel()

    async def _submit_all(
        self,
        messages: AsyncIterator[pb.SendStreamRequest],
        call: Call,
        chain: Chain,
        window: asyncio.Queue[_Turn | None],
        unanswered: set[_Submitted],
    ) -> None:
        previous_name, is_first = None, True
        decisions = deque[asyncio.Event]()
        try:
            async for message in until(self._stopping, messages):
                if is_first:
                    chain.stops_on_refusal, is_first = not message.keep_going, False
                if not message.requests:
                    (nothing := _Submitted()).set_result([])
                    await window.put((nothing, False))
                for name, requests in groupby(message.requests, lambda each: each.repository):
                    access = call.identity.access(name)
                    repository = pick_repository(self._repositories, name)
                    if unanswered and previous_name != name:
                        # Another writer would not keep the order.
                        await asyncio.wait(unanswered)
                    previous_name = name
                    async for group, size in self._groups(repository, requests, call):
                        submitted, decided = await _submit(
                            repository, group, size, chain, unanswered
                        )
                        await window.put((submitted, access.sees_everything))
                        decisions.append(decided)
                        if len(decisions) == _UNDECIDED_GROUPS:
                            await decisions.popleft().wait()
        except Exception:
            await window.put(None)
            raise
        await window.put(None)

    async def _groups(
        self, repository: Repository, requests: Iterable[pb.SendRequest], call: Call
    ) -> AsyncIterator[tuple[list[Request | TreeringError], int]]:
        """Each with its size in bytes."""
        group: list[Request | TreeringError] = []
        size, due = 0, time.monotonic() + _GROUP_SECONDS
        for request in requests:
            group.append(await self._prepare(repository, request, call))
            size += request.ByteSize()
            if len(group) == _GROUP_REQUESTS or time.monotonic() > due:
                yield group, size
                group, size, due = [], 0, time.monotonic() + _GROUP_SECONDS
        if group:
            yield group, size

    async def _prepare(
        self, repository: Repository, request: pb.SendRequest, call: Call
    ) -> Request | TreeringError:
        try:
            caller, commands, preconditions = parse_request(request, call.identity, request.dry_run)
            if not (access := call.identity.access(repository.id)).is_admin:
                require_named_workspaces(access, commands, preconditions)
            as_sent = repository.request(caller, commands, preconditions, call.identity)
        except TreeringError as refusal:
            return refusal
        try:
            changed, effects = await self._remote_hooks.before_handle(repository, caller, commands)
        except TreeringError as refusal:
            return replace(as_sent, run=refusing(refusal))
        if not effects:
            return as_sent
        return repository.request(caller, changed, preconditions, call.identity, effects)

    def get_writer_status(
        self, request: pb.GetWriterStatusRequest, call: Call
    ) -> pb.GetWriterStatusResponse:
        repository = pick_repository(self._repositories, request.repository)
        with self._database.borrow() as connection:
            head = EventLog(connection, repository.id).head()
            errors = repository.hook_errors.stored(connection).by_hook()
            reports = living_processes(connection, PROCESS_SCHEMA)
        processes = introduced(reports, repository.id)
        running = [x for each in processes for x in each.calls if x.kind is CodeKind.COMMAND_HOOK]
        status = {
            "head": head,
            "running": running,
            "processes": processes,
            "unclearedErrors": errors,
        }
        return to_message(status, pb.GetWriterStatusResponse())

    def clear_command_hook_errors(
        self, request: pb.ClearCommandHookErrorsRequest, call: Call
    ) -> pb.ClearCommandHookErrorsResponse:
        repository = pick_repository(self._repositories, request.repository)
        through = request.through_number if request.HasField("through_number") else None
        with self._database.borrow() as connection:
            errors = repository.hook_errors.stored(connection)
            cleared = errors.clear(request.hook, through, repository.hook_names)
        return to_message({"cleared": cleared}, pb.ClearCommandHookErrorsResponse())


async def _submit(
    repository: Repository,
    group: list[Request | TreeringError],
    size: int,
    chain: Chain,
    unanswered: set[_Submitted],
) -> tuple[_Submitted, asyncio.Event]:
    """A stream's group takes one place. While the room is full, its own earlier ones make way."""
    while unanswered and not repository.writer.waiting_room.has_room(size):
        await asyncio.wait(unanswered, return_when=asyncio.FIRST_COMPLETED)
    leave = repository.writer.waiting_room.enter(size)
    decided = asyncio.Event()
    on_decided = partial(asyncio.get_running_loop().call_soon_threadsafe, decided.set)
    unanswered.add(submitted := repository.writer.submit_for_caller(group, chain, on_decided))
    submitted.add_done_callback(lambda _: decided.set())
    submitted.add_done_callback(leave)
    submitted.add_done_callback(unanswered.discard)
    return submitted, decided


def parse_request(
    request: pb.SendRequest | ScheduleRequestRequest, identity: Identity, dry_run: bool = False
) -> tuple[Caller, list[Command], list[UnchangedSince]]:
    if len(request.commands) > limits.REQUEST_COMMANDS:
        raise LimitExceeded(f"A request may have {limits.REQUEST_COMMANDS:,} commands at most.")
    named = sum(max(1, len(each.node_aggregate_ids)) for each in request.preconditions)
    if named > limits.PRECONDITION_AGGREGATES:
        raise LimitExceeded(
            f"A request's preconditions may name {limits.PRECONDITION_AGGREGATES:,} nodes at most."
        )
    caller = caller_for(identity, request.author, request.request_id, dry_run)
    preconditions = [
        parse(to_plain(each) | {"workspaceName": each.workspace_name or LIVE}, UnchangedSince)
        for each in request.preconditions
    ]
    return caller, list(map(command_from_message, request.commands)), preconditions


def _response(outcome: Outcome, shows_events: bool) -> pb.SendResponse:
    if isinstance(outcome, TreeringError):
        return pb.SendResponse(refusal=to_refusal(outcome))
    response = pb.SendResponse(
        position=outcome.position,
        stamp=outcome.stamp,
        event_count=outcome.event_count,
        repeated=outcome.repeated,
    )
    if outcome.skipped:
        to_message({"skipped": outcome.skipped}, response)
    if shows_events:
        add_events(response.events, outcome.dry_run_events)
    return response


def _in_messages(outcomes: list[Outcome], shows_events: bool) -> list[pb.SendStreamResponse]:
    messages, size = [pb.SendStreamResponse()], 0
    for response in (_response(each, shows_events) for each in outcomes):
        size += response.ByteSize()
        if size > limits.PAGE_BYTES and messages[-1].responses:
            messages.append(pb.SendStreamResponse())
            size = response.ByteSize()
        messages[-1].responses.append(response)
    return messages
