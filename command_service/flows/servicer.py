"""The RPCs of FlowService."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, TypeVar

import psycopg

from command_service.flows.documents.nodes import matches, workspace_named
from command_service.flows.documents.stored import StoredDocuments
from command_service.flows.jobs import responses
from command_service.flows.jobs.differences import readable
from command_service.flows.jobs.store import JobStore
from command_service.flows.running.runner import JobRunner
from command_service.flows.running.submission import Submission, require_all_documents
from command_service.flows.unmerging import unmerge
from command_service.log.transaction import Transaction
from command_service.permissions import caller_for
from command_service.repository import require_label
from command_service.writing.requests import Request
from treering import limits
from treering._server.access.rights import Right
from treering._server.config.configuration import pick_repository
from treering._server.graph.traversal import chunks
from treering._server.postgres.connections import Connection, Database
from treering._server.postgres.read_lanes import ReadLanes
from treering._server.postgres.wakeups import Wakeups
from treering._server.rpc.server import Call
from treering._wire.convert import M, to_message, to_plain
from treering._wire.paging import Cursor, fill_page, from_token, page_size
from treering.errors import (
    Conflict,
    InvalidArgumentException,
    JobNotFound,
    ServiceUnavailable,
)
from treering.flows import BatchRecord, Difference, ItemError, Job, Query
from treering.model.values import parse, storable
from treering.v1 import flow_service_pb2 as pb

T = TypeVar("T")
# Takes where to begin and how many, and returns numbered records.
_ReadPage = Callable[[Connection, int, int], Sequence[tuple[int, Any]]]

_WATCH_PAUSE_SECONDS = 0.05


class FlowServicer:
    def __init__(
        self,
        runners: Mapping[str, JobRunner],
        database: Database,
        wakeups: Wakeups,
        stopping: asyncio.Event,
    ) -> None:
        self._runners = runners
        self._database = database
        self._reads = ReadLanes(database)
        self._wakeups = wakeups
        self._stopping = stopping

    def close(self) -> None:
        self._reads.close()

    def _runner(self, request: Any) -> JobRunner:
        return pick_repository(self._runners, request.repository)

    def _with_store(self, request: Any, use: Callable[[JobStore], T]) -> T:
        with self._database.borrow() as connection:
            return use(JobStore(connection, self._runner(request).repository.id))

    def _job(self, request: Any, call: Call) -> Job:
        """A token that does not see everything knows only the jobs that it has started."""
        state = self._with_store(request, lambda store: store.get(request.job_id)).state
        is_own = state.caller and state.caller.token_name == call.identity.name
        if not (is_own or call.identity.access(request.repository).sees_everything):
            raise JobNotFound(f"There is no job {request.job_id!r:.80}.")
        return _as_seen(state.job, request, call)

    def list_flows(self, request: pb.ListFlowsRequest, call: Call) -> pb.ListFlowsResponse:
        response = pb.ListFlowsResponse()
        for flow in self._runner(request).flows.values():
            message = response.flows.add(name=flow.name, description=flow.description)
            for number, step in flow.steps.items():
                message.steps.add(step_number=number, name=step.name, type=step.type)
        return response

    async def start_job(
        self, messages: AsyncIterator[pb.StartJobRequest], call: Call
    ) -> pb.StartJobResponse:
        messages = aiter(messages)
        first = message = await anext(messages, pb.StartJobRequest())
        runner = self._runner(first)
        submission = await asyncio.to_thread(Submission, runner, to_plain(first), call.identity)

        async def in_thread(use: Callable[[JobStore], T]) -> T:
            return await asyncio.to_thread(lambda: self._with_store(first, use))

        def queue() -> Job:
            with self._database.borrow() as connection:
                return submission.queue(connection)

        try:
            while True:
                piece = partial(submission.receive, file_name=message.file_name, data=message.data)
                await in_thread(piece)
                if message.last:
                    break
                if (following := await anext(messages, None)) is None:
                    raise InvalidArgumentException(
                        "The upload ended without a message that has `last`."
                    )
                message = following
            submission.require_files()
        except BaseException:
            with suppress(psycopg.Error):
                await in_thread(submission.abandon)
            raise
        job = await asyncio.to_thread(queue)
        runner.wake()
        return to_message({"job": _as_seen(job, first, call)}, pb.StartJobResponse())

    def get_job(self, request: pb.GetJobRequest, call: Call) -> pb.GetJobResponse:
        return to_message({"job": self._job(request, call)}, pb.GetJobResponse())

    async def watch_job(
        self, request: pb.WatchJobRequest, call: Call
    ) -> AsyncIterator[pb.WatchJobResponse]:
        topic, sent = self._runner(request).repository.id, None
        with self._wakeups.alarm(topic) as alarm:
            while not self._stopping.is_set():
                if (job := await asyncio.to_thread(self._job, request, call)) != sent:
                    yield to_message({"job": (sent := job)}, pb.WatchJobResponse())
                if job.time_ended:
                    return
                await asyncio.sleep(_WATCH_PAUSE_SECONDS)
                await alarm.wait_async()
        raise ServiceUnavailable("The command service is shutting down.")

    def cancel_job(self, request: pb.CancelJobRequest, call: Call) -> pb.CancelJobResponse:
        workspace = self._job(request, call).workspace_name
        if (access := call.identity.access(request.repository)).sees_everything:
            # It may be another's job.
            access.require(Right.WRITE, workspace)
        job = self._with_store(request, lambda store: store.cancel(request.job_id))
        self._wakeups.wake(self._runner(request).repository.id)
        return to_message({"job": _as_seen(job, request, call)}, pb.CancelJobResponse())

    def list_jobs(self, request: pb.ListJobsRequest, call: Call) -> pb.ListJobsResponse:
        repository = self._runner(request).repository.id
        starter = None if call.identity.access(repository).sees_everything else call.identity.name

        def read(connection: Connection, *span: int) -> Sequence[tuple[int, Job]]:
            jobs = JobStore(connection, repository).jobs(request.flow, starter, *span)
            return [(number, _as_seen(job, request, call)) for number, job in jobs]

        return self._page(request, pb.ListJobsResponse(), "jobs", read)

    def list_job_errors(
        self, request: pb.ListJobErrorsRequest, call: Call
    ) -> pb.ListJobErrorsResponse:
        read = self._records(request, call, ItemError)
        return self._page(request, pb.ListJobErrorsResponse(), "errors", read)

    def list_job_batches(
        self, request: pb.ListJobBatchesRequest, call: Call
    ) -> pb.ListJobBatchesResponse:
        read = self._records(request, call, BatchRecord)
        return self._page(request, pb.ListJobBatchesResponse(), "batches", read)

    def list_job_differences(
        self, request: pb.ListJobDifferencesRequest, call: Call
    ) -> pb.ListJobDifferencesResponse:
        read_all, model = self._records(request, call, Difference), self._runner(request).model
        access = call.identity.access(request.repository)

        def read(connection: Connection, after: int, limit: int) -> list[tuple[int, Difference]]:
            found: list[tuple[int, Difference]] = []
            while len(found) < limit and (rows := read_all(connection, after, limit)):
                found += readable(rows, connection, model, access)
                after = rows[-1][0]
            return found[:limit]

        return self._page(request, pb.ListJobDifferencesResponse(), "differences", read)

    def _records(self, request: Any, call: Call, kind: type[Any]) -> _ReadPage:
        id_, repository = self._job(request, call).job_id, self._runner(request).repository.id
        return lambda connection, *span: JobStore(connection, repository).records(id_, kind, *span)

    def _page(self, request: Any, response: M, field: str, read: _ReadPage) -> M:
        after = (from_token(request) or Cursor(0)).position
        with self._database.borrow() as connection:
            rows = read(connection, after, page_size(request) + 1)
        return fill_page(request, response, field, ((x, Cursor(number)) for number, x in rows))

    async def find_documents(
        self, request: pb.FindDocumentsRequest, call: Call
    ) -> AsyncIterator[pb.FindDocumentsResponse]:
        query = parse(storable(to_plain(request)["query"]), Query)
        model, workspace = self._runner(request).model, workspace_named(request.database)
        (access := call.identity.access(request.repository)).require(Right.READ, workspace)
        roles = None if access.sees_everything else access.roles

        async def read(ask: Callable[..., T], *arguments: Any) -> T:
            def on(connection: Connection) -> T:
                stored = StoredDocuments(lambda: nullcontext(connection), model, workspace, roles)
                return ask(stored, *arguments)

            return await self._reads.run(on)

        # Only the ids are kept, so that a slow client holds no transaction open.
        for ids in chunks(await read(StoredDocuments.candidate_ids, query), 100, 100):
            response, size = pb.FindDocumentsResponse(), 0
            for each in (await read(StoredDocuments.with_ids, ids)).values():
                if matches(each, query):
                    plain = {"uri": each.uri, "value": each.value, "context": each.context}
                    size += to_message(plain, response.documents.add()).ByteSize()
                if size > limits.MIB:
                    yield response
                    response, size = pb.FindDocumentsResponse(), 0
            # An empty one would tell that hidden documents match.
            if response.documents:
                yield response

    async def unmerge(self, request: pb.UnmergeRequest, call: Call) -> pb.UnmergeResponse:
        require_label("author", request.author)
        require_label("request_id", request.request_id)
        runner, workspace = self._runner(request), workspace_named(request.database)
        (access := call.identity.access(request.repository)).require(Right.WRITE, workspace)
        require_all_documents(access)
        caller = caller_for(call.identity, request.author)

        def run(transaction: Transaction) -> Sequence[Conflict]:
            transaction.request_id = request.request_id
            unmerge(runner, workspace, request.uri, not request.allow_remerge, caller, transaction)
            return ()

        own_id = call.identity.own_id(request.request_id)
        outcome = await runner.repository.submit(Request(run, own_id), request.ByteSize())
        return pb.UnmergeResponse(position=outcome.position, event_count=outcome.event_count)


def _as_seen(job: Job, request: Any, call: Call) -> Job:
    sees_everything = call.identity.access(request.repository).sees_everything
    return job if sees_everything else responses.without_values(job)
