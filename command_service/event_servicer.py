"""The RPCs of EventService."""

from __future__ import annotations

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from command_service.exchange.exporting import Export
from command_service.exchange.importing import Import
from command_service.exchange.registry import register_variants
from command_service.log.event_log import EventLog, Follower, StoredEvent, schema_of
from command_service.permissions import caller_for
from command_service.repository import Repository, as_sent_by, named_workspace, require_label
from command_service.writing.requests import Request
from treering import limits
from treering._server.config.configuration import pick_repository
from treering._server.graph.records import WorkspaceRecord
from treering._server.graph.source import require_workspace
from treering._server.graph.stored import StoredGraph
from treering._server.postgres.connections import Database
from treering._server.postgres.wakeups import Wakeups
from treering._server.rpc.server import Call
from treering._wire.convert import to_plain, write_timestamp
from treering._wire.paging import Cursor, from_token, page_size, to_token
from treering.errors import (
    EventLogMismatch,
    InvalidArgumentException,
    LimitExceeded,
    ServiceUnavailable,
    TreeringError,
)
from treering.model.assets import AssetVariant
from treering.model.bookmarks import Bookmark, stamp_at
from treering.model.identifiers import LIVE, NodeId
from treering.model.values import parse, storable
from treering.v1 import event_service_pb2 as pb

T = TypeVar("T")

_PROGRESS_SECONDS = 0.25
# While requests come faster than they are streamed, fewer and larger messages save the reader
# most of its transactions. So a message is followed by a pause for each request, unless it has one.
_PAUSE_FOR_A_REQUEST, _SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 0.03, 0.1


class EventServicer:
    def __init__(
        self,
        repositories: Mapping[str, Repository],
        database: Database,
        wakeups: Wakeups,
        stopping: asyncio.Event,
    ) -> None:
        self._repositories = repositories
        self._database = database
        self._wakeups = wakeups
        self._stopping = stopping

    def _repository(self, request: Any) -> Repository:
        return pick_repository(self._repositories, request.repository)

    async def _read(self, request: Any, read: Callable[[EventLog], T]) -> T:
        def with_log() -> T:
            with self._database.borrow() as connection:
                return read(EventLog(connection, self._repository(request).id))

        return await asyncio.to_thread(with_log)

    def _workspace(self, request: Any, position: int) -> WorkspaceRecord:
        with self._database.borrow() as connection:
            graph = StoredGraph(connection, schema_of(self._repository(request).id), position)
            return require_workspace(graph, request.workspace_name or LIVE)

    async def get_head(self, request: pb.GetHeadRequest, call: Call) -> pb.GetHeadResponse:
        head = await self._read(request, EventLog.head_bookmark)
        return pb.GetHeadResponse(position=head.position, stamp=head.stamp)

    async def get_stamp(self, request: pb.GetStampRequest, call: Call) -> pb.GetStampResponse:
        def read(log: EventLog) -> pb.GetStampResponse:
            stamp, head = log.stamp_at(request.position), log.head_bookmark()
            return pb.GetStampResponse(stamp=stamp, head=head.position, head_stamp=head.stamp)

        return await self._read(request, read)

    async def stream_events(
        self, request: pb.StreamEventsRequest, call: Call
    ) -> AsyncIterator[pb.StreamEventsResponse]:
        topic = self._repository(request).id
        start = Bookmark(request.after_position, request.after_stamp)
        follower = Follower(start, request.after_event_id, request.log_id)

        def next_response(log: EventLog) -> pb.StreamEventsResponse:
            nonlocal follower
            # Compared each time, because the log may lose its end while the stream is open.
            events, head, log_id = log.continuation(follower)
            response = pb.StreamEventsResponse(head=head, log_id=log_id)
            add_events(response.events, events)
            for last in events[-1:]:
                follower = Follower(Bookmark(last.position, stamp_at(last.recorded_at)), last.id)
            follower = follower._replace(log_id=log_id)
            return response

        with self._wakeups.alarm(topic) as alarm:
            while not self._stopping.is_set():
                response = await self._read(request, next_response)
                yield response
                if follower.bookmark.position >= response.head:
                    if pause := _pause_after(response.events):
                        await asyncio.sleep(pause)
                    await alarm.wait_async()
        raise ServiceUnavailable("The command service is shutting down.")

    async def list_node_events(
        self, request: pb.ListNodeEventsRequest, call: Call
    ) -> pb.ListNodeEventsResponse:
        id_, size = parse(request.node_aggregate_id, NodeId), page_size(request)
        cursor = from_token(request) or Cursor(await self._read(request, EventLog.head))
        workspace = await asyncio.to_thread(self._workspace, request, cursor.position)

        def page(log: EventLog) -> pb.ListNodeEventsResponse:
            response = pb.ListNodeEventsResponse()
            events = log.node_events(workspace, cursor.position, id_, cursor.offset, size)
            add_events(response.events, events)
            if events and log.node_events(workspace, cursor.position, id_, events[-1].position, 1):
                response.next_page_token = to_token(
                    Cursor(cursor.position, events[-1].position), request
                )
            return response

        return await self._read(request, page)

    async def import_events(
        self, messages: AsyncIterator[pb.ImportEventsRequest], call: Call
    ) -> AsyncIterator[pb.ImportEventsResponse]:
        # Spooled before the lock is taken, so that a slow client holds nobody up.
        with tempfile.TemporaryFile() as spool:
            first, is_whole = None, False
            others: dict[str, bytes] = {}
            async for message in messages:
                first, is_whole = first or message, message.last
                repository = self._repository(first)
                others.update((each.path, each.content) for each in message.files)
                await asyncio.to_thread(spool.write, message.data)
            if first is None or not is_whole:
                raise InvalidArgumentException(
                    "The upload ended without a message that has `last`."
                )
            require_label("request_id", first.request_id)
            workspace_name = named_workspace(first)
            import_ = Import(spool, others, workspace_name, not first.regenerate_event_ids)
            await asyncio.to_thread(import_.check_files)
            caller = caller_for(call.identity, "", first.request_id)
            request = repository.request_to_import(
                import_.run, workspace_name, caller, call.identity
            )
            done = repository.writer.submit_for_caller([request])
            try:
                while not (await asyncio.wait([done], timeout=_PROGRESS_SECONDS))[0]:
                    yield pb.ImportEventsResponse(events=import_.done, total_events=import_.total)
            finally:
                done.cancel()
            (outcome,) = done.result()
        if isinstance(outcome, TreeringError):
            raise outcome
        events = outcome.event_count
        yield pb.ImportEventsResponse(
            events=events, total_events=events, done=True, position=outcome.position
        )

    async def export_events(
        self, request: pb.ExportEventsRequest, call: Call
    ) -> AsyncIterator[pb.ExportEventsResponse]:
        head = await self._read(request, EventLog.head)
        workspace = await asyncio.to_thread(self._workspace, request, head)
        if workspace.base_name is not None:
            raise InvalidArgumentException(f"{workspace.name!r} is not a root workspace.")
        if not 0 <= (position := request.position or head) <= head:
            raise EventLogMismatch(f"The log has no position {position}; it ends at {head}.")
        export = await self._read(request, lambda log: Export(log, workspace, position))
        while data := await self._read(request, export.next_lines):
            for start in range(0, len(data), limits.MIB):
                piece = data[start : start + limits.MIB]
                yield pb.ExportEventsResponse(data=piece, position=position)

    async def register_asset_variants(
        self, request: pb.RegisterAssetVariantsRequest, call: Call
    ) -> pb.RegisterAssetVariantsResponse:
        if not request.variants:
            raise InvalidArgumentException("Name at least one variant.")
        if len(request.variants) > limits.PAGE_ITEMS:
            raise LimitExceeded(f"One call may register {limits.PAGE_ITEMS:,} variants at most.")
        require_label("request_id", request.request_id)
        require_label("author", author := call.identity.author(request.author))
        variants = parse(storable(list(map(to_plain, request.variants))), list[AssetVariant])
        prepared = Request(partial(register_variants, variants, author), request.request_id)
        repository = self._repository(request)
        outcome = await repository.submit(as_sent_by(call.identity, prepared), request.ByteSize())
        return pb.RegisterAssetVariantsResponse(
            position=outcome.position, stamp=outcome.stamp, event_count=outcome.event_count
        )


def _pause_after(events: Sequence[pb.Event]) -> float:
    if (requests := sum(each.ends_request for each in events)) < 2:
        return 0
    return min(max(_SHORTEST_PAUSE, requests * _PAUSE_FOR_A_REQUEST), _LONGEST_PAUSE)


def add_events(messages: Any, events: Iterable[StoredEvent]) -> None:
    for event in events:
        message = messages.add(
            position=event.position,
            id=event.id,
            type=event.type,
            payload=event.payload,
            metadata=event.metadata,
            request_id=event.request_id,
            ends_request=event.ends_request,
        )
        write_timestamp(message.recorded_at, event.recorded_at)
