"""The RPCs of FlushService."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import AsyncIterator, Hashable
from contextlib import nullcontext

import msgspec

from projection_worker.content_graph.snapshot import Snapshot
from projection_worker.flushes.requested import requested_tags
from projection_worker.flushes.tail import Tails
from projection_worker.flushes.visible import VisibleFlushes
from projection_worker.freshness import Wanted
from projection_worker.publishing.flush_feed import FlushFeed, FlushPage
from projection_worker.resources import Resources
from treering._server.rpc.server import Call
from treering._wire.convert import to_message
from treering.errors import ServiceUnavailable
from treering.model.cache_tags import everything_tag
from treering.model.subscriptions import Flush
from treering.v1 import flush_service_pb2 as pb


class FlushServicer:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._tails = Tails(resources)

    def publish_flush(self, request: pb.PublishFlushRequest, call: Call) -> pb.PublishFlushResponse:
        repository = self._resources.repository(request.repository)
        model = repository.model
        with self._resources.database.borrow() as connection:
            snapshot = Snapshot(connection, repository, Wanted())
            tags = requested_tags(request, snapshot, model)
            feed = FlushFeed(connection, model.repository)
            sequence = feed.publish([(snapshot.position, tags)])
            feed.announce(self._resources.wakeups.notification(model.repository))
        self._resources.wakeups.wake(model.repository)
        return pb.PublishFlushResponse(sequence=sequence, tag_count=len(tags))

    async def stream_flushes(
        self, request: pb.StreamFlushesRequest, call: Call
    ) -> AsyncIterator[pb.StreamFlushesResponse]:
        resources, repository = self._resources, self._resources.repository(request.repository).id
        sequence = await asyncio.to_thread(self._start, repository, request)
        above = request.after_position if request.HasField("after_position") else -1
        access = call.identity.access(repository)
        visible = VisibleFlushes(resources.repository(repository).model, access, resources.database)
        sight = _digest(access.sight)
        with self._tails.of(repository) if request.follow else nullcontext() as tail:
            shared = None
            while not resources.stopping.is_set():
                # Taken first, so that a look which ends meanwhile is not waited past.
                look = tail.next_look if tail else None
                if shared is None:
                    flushes, is_last = await asyncio.to_thread(self._next, repository, sequence)
                else:
                    flushes, is_last = shared, True
                sequence = flushes[-1].sequence if flushes else sequence
                # Subscriptions advance independently, so positions do not rise with sequences.
                wanted = [each for each in flushes if each.position > above or each.everything]
                if wanted and visible.leaves_some_out:
                    wanted = await asyncio.to_thread(visible.of, wanted)
                response = pb.StreamFlushesResponse(sequence=sequence, sight=sight)
                yield to_message({"flushes": wanted}, response) if wanted else response
                if is_last:
                    if not (tail and look):
                        return
                    await look.wait()
                    shared = tail.after(sequence)
        raise ServiceUnavailable("The worker is shutting down.")

    def _start(self, repository: str, request: pb.StreamFlushesRequest) -> int:
        if request.HasField("after_sequence"):
            return request.after_sequence
        with self._resources.database.borrow() as connection:
            feed = FlushFeed(connection, repository)
            if request.HasField("after_position"):
                return feed.sequence_before_position(request.after_position)
            return feed.last_sequence()

    def _next(self, repository: str, sequence: int) -> FlushPage:
        with self._resources.database.borrow() as connection:
            feed = FlushFeed(connection, repository)
            if (page := feed.after(sequence)) is not None:
                return page
            # In this order: the position must cover every flush that is skipped.
            last, position = feed.last_sequence(), feed.readable_position()
        tags = (everything_tag(repository),)
        everything = Flush(sequence=last, position=position, tags=tags, everything=True)
        return FlushPage([everything], is_last=False)


def _digest(sight: Hashable) -> str:
    """The same on every replica."""
    return hashlib.sha256(msgspec.json.encode(sight, order="sorted")).hexdigest()[:16]
