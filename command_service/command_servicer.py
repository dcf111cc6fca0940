"""The RPCs of CommandService."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NoReturn

from command_service.event_servicer import add_events
from command_service.log.event_log import EventLog
from command_service.remote_hooks import RemoteHooks
from command_service.repository import Repository
from command_service.writing.requests import Chain, Outcome, Request
from treering import limits
from treering.config.configuration import pick_repository
from treering.errors import LimitExceeded, ServiceUnavailable, TreeringError
from treering.hooks.command import Caller
from treering.model.commands import Command, UnchangedSince
from treering.model.identifiers import DEFAULT_AUTHOR, LIVE
from treering.model.values import parse
from treering.postgres.connections import Database
from treering.postgres.heartbeat import living_processes
from treering.postgres.processes import introduced
from treering.rpc.convert import command_from_message, to_message, to_plain
from treering.rpc.server import Call
from treering.rpc.status import to_refusal
from treering.v1 import command_service_pb2 as pb

PROCESS_SCHEMA = "treering_command"

# How many of a stream's messages may wait for the writer.
_STREAM_WINDOW = 4
_JOB_REQUESTS = 250
# With slow remote hooks, a job ends by time rather than by size.
_JOB_SECONDS = 0.1

_Submitted = asyncio.Future[list[Outcome]]


class CommandServicer:
    def __init__(
        self, repositories: Mapping[str, Repository], database: Database, remote_hooks: RemoteHooks
    ) -> None:
        self._remote_hooks = remote_hooks
        self._repositories = repositories
        self._database = database

    async def send(self, request: pb.SendRequest, call: Call) -> pb.SendResponse:
        repository = pick_repository(self._repositories, request.repository)
        submitted = repository.writer.submit([await self._prepare(repository, request)])
        (outcome,) = await asyncio.wrap_future(submitted)
        if isinstance(outcome, TreeringError) and (
            not request.dry_run or isinstance(outcome, ServiceUnavailable)
        ):
            raise outcome
        return _response(outcome)

    async def send_stream(
        self, messages: AsyncIterator[pb.SendStreamRequest], call: Call
    ) -> AsyncIterator[pb.SendStreamResponse]:
        window: asyncio.Queue[_Submitted | None] = asyncio.Queue(_STREAM_WINDOW)
        chain = Chain()
        reader = asyncio.create_task(self._submit_all(messages, chain, window))
        try:
            while (submitted := await window.get()) is not None:
                outcomes = await submitted
                for response in _in_messages(outcomes):
                    yield response
                if any(map(chain.ends_with, outcomes)):
                    return
            await reader
        finally:
            chain.is_broken = True
            reader.cancel()

    async def _submit_all(
        self,
        messages: AsyncIterator[pb.SendStreamRequest],
        chain: Chain,
        window: asyncio.Queue[_Submitted | None],
    ) -> None:
        previous: tuple[str, _Submitted] | None = None
        try:
            async for message in messages:
                if previous is None:
                    chain.stops_on_refusal = not message.keep_going
                for name, requests in groupby(message.requests, lambda each: each.repository):
                    repository = pick_repository(self._repositories, name)
                    if previous and previous[0] != name:
                        # Another writer would not keep the order.
                        await asyncio.wait([previous[1]])
                    async for job in self._jobs(repository, requests):
                        previous = name, asyncio.wrap_future(repository.writer.submit(job, chain))
                        await window.put(previous[1])
        except Exception:
            await window.put(None)
            raise
        await window.put(None)

    async def _jobs(
        self, repository: Repository, requests: Iterable[pb.SendRequest]
    ) -> AsyncIterator[list[Request | TreeringError]]:
        job: list[Request | TreeringError] = []
        due = time.monotonic() + _JOB_SECONDS
        for request in requests:
            job.append(await self._prepare(repository, request))
            if len(job) == _JOB_REQUESTS or time.monotonic() > due:
                yield job
                job, due = [], time.monotonic() + _JOB_SECONDS
        if job:
            yield job

    async def _prepare(
        self, repository: Repository, request: pb.SendRequest
    ) -> Request | TreeringError:
        try:
            caller, commands, preconditions = _parse(request)
            as_sent = repository.request(caller, commands, preconditions)
        except TreeringError as refusal:
            return refusal
        try:
            changed = await self._remote_hooks.before_handle(repository.id, caller, commands)
        except TreeringError as refusal:
            # The writer refuses it, unless its id is known: then the first result stands.
            return replace(as_sent, run=partial(_refuse, refusal))
        if changed is commands:
            return as_sent
        return repository.request(caller, changed, preconditions)

    def get_writer_status(
        self, request: pb.GetWriterStatusRequest, call: Call
    ) -> pb.GetWriterStatusResponse:
        name = pick_repository(self._repositories, request.repository).id
        with self._database.borrow() as connection:
            head = EventLog(connection, name).head()
            reports = living_processes(connection, PROCESS_SCHEMA)
        running = [x["running"][name] for x in reports.values() if x["running"].get(name)]
        status = {"head": head, "running": running, "processes": introduced(reports, name)}
        return to_message(status, pb.GetWriterStatusResponse())


def _parse(request: pb.SendRequest) -> tuple[Caller, list[Command], list[UnchangedSince]]:
    if len(request.commands) > limits.REQUEST_COMMANDS:
        raise LimitExceeded(f"A request may have {limits.REQUEST_COMMANDS:,} commands at most.")
    author = request.author or DEFAULT_AUTHOR
    caller = Caller(author=author, request_id=request.request_id, dry_run=request.dry_run)
    preconditions = [
        parse(to_plain(each) | {"workspaceName": each.workspace_name or LIVE}, UnchangedSince)
        for each in request.preconditions
    ]
    return caller, list(map(command_from_message, request.commands)), preconditions


def _refuse(refusal: TreeringError, transaction: object) -> NoReturn:
    raise refusal


def _response(outcome: Outcome) -> pb.SendResponse:
    if isinstance(outcome, TreeringError):
        return pb.SendResponse(refusal=to_refusal(outcome))
    response = pb.SendResponse(
        position=outcome.position, event_count=outcome.event_count, repeated=outcome.repeated
    )
    if outcome.skipped:
        to_message({"skipped": outcome.skipped}, response)
    add_events(response.events, outcome.dry_run_events)
    return response


def _in_messages(outcomes: list[Outcome]) -> list[pb.SendStreamResponse]:
    messages, size = [pb.SendStreamResponse()], 0
    for response in map(_response, outcomes):
        size += response.ByteSize()
        if size > limits.PAGE_BYTES and messages[-1].responses:
            messages.append(pb.SendStreamResponse())
            size = response.ByteSize()
        messages[-1].responses.append(response)
    return messages
