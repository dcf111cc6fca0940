"""The RPCs of QueueService with which an operator looks after the queue."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from projection_worker.purging.progress import Progress
from projection_worker.queue.items import Items, number_of
from projection_worker.queue.leases import Lines
from projection_worker.queue.subscribers import require_subscriber, summaries
from projection_worker.resources import Resources
from treering import limits
from treering._server.postgres.connections import Connection
from treering._server.rpc.server import Call
from treering._wire.convert import to_message, to_plain
from treering._wire.paging import Cursor, fill_page, from_token, page_size
from treering.errors import InvalidArgumentException, LimitExceeded, SubscriberNotFound
from treering.model.queue import Item, ItemStatus
from treering.model.values import alternatives, parse, storable
from treering.v1 import queue_service_pb2 as pb

_NOT_DONE = (ItemStatus.QUEUED, ItemStatus.BUSY, ItemStatus.ERROR)


class OperatingServicer:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    def _require_named_subscriber(self, connection: Connection, request: Any) -> None:
        if name := storable(request.subscriber):
            require_subscriber(connection, self._resources.repository(request.repository), name)

    def get_queue_summary(
        self, request: pb.GetQueueSummaryRequest, call: Call
    ) -> pb.GetQueueSummaryResponse:
        repository = self._resources.repository(request.repository)
        with self._resources.database.borrow() as connection:
            subscribers = summaries(connection, repository)
            purgers = [Progress(connection, repository.id, x).summary() for x in repository.purgers]
        summary = {"subscribers": subscribers, "purgers": purgers}
        return to_message(summary, pb.GetQueueSummaryResponse())

    def list_items(self, request: pb.ListItemsRequest, call: Call) -> pb.ListItemsResponse:
        repository = self._resources.repository(request.repository).id
        after, size = (from_token(request) or Cursor(0)).position, page_size(request)
        statuses = _status(request) or _NOT_DONE
        with self._resources.database.borrow() as connection:
            self._require_named_subscriber(connection, request)
            items = Items(connection, repository)
            found = items.page(storable(request.subscriber), statuses, after, size + 1)
        with_cursors = ((each, Cursor(number_of(each))) for each in found)
        return fill_page(request, pb.ListItemsResponse(), "items", with_cursors)

    def get_item(self, request: pb.GetItemRequest, call: Call) -> pb.GetItemResponse:
        repository = self._resources.repository(request.repository).id
        with self._resources.database.borrow() as connection:
            item = Items(connection, repository).get(request.id)
        return to_message({"item": item}, pb.GetItemResponse())

    async def retry_items(self, request: pb.RetryItemsRequest, call: Call) -> pb.RetryItemsResponse:
        statuses = (ItemStatus.QUEUED, ItemStatus.ERROR)
        return pb.RetryItemsResponse(count=await self._change(request, statuses, Items.retry))

    async def drop_items(self, request: pb.DropItemsRequest, call: Call) -> pb.DropItemsResponse:
        if request.subscriber and not _status(request):
            raise InvalidArgumentException("Name the status of the items to drop.")
        statuses = _status(request) or tuple(ItemStatus)
        drop = partial(Items.drop, statuses=statuses)
        return pb.DropItemsResponse(count=await self._change(request, statuses, drop))

    def resume_subscriber(
        self, request: pb.ResumeSubscriberRequest, call: Call
    ) -> pb.ResumeSubscriberResponse:
        repository, purger = self._resources.repository(request.repository), request.purger
        if bool(request.subscriber) == bool(purger):
            raise InvalidArgumentException("Name either a subscriber or a purger.")
        if purger and purger not in repository.purgers:
            hint = alternatives(purger, repository.purgers)
            raise SubscriberNotFound(f"There is no purger {purger!r:.80}.{hint}")
        with self._resources.database.borrow() as connection:
            self._require_named_subscriber(connection, request)
            if purger:
                was_stopped = Progress(connection, repository.id, purger).resume()
            else:
                was_stopped = Lines(connection, repository.id, request.subscriber).resume()
        return pb.ResumeSubscriberResponse(was_stopped=was_stopped)

    async def _change(
        self,
        request: pb.RetryItemsRequest | pb.DropItemsRequest,
        statuses: Sequence[ItemStatus],
        change: Callable[[Items, list[Item]], int],
    ) -> int:
        """A page at a time, so that a million items hold neither a lock nor a thread for long."""
        repository = self._resources.repository(request.repository).id
        if bool(request.ids) == bool(request.subscriber):
            raise InvalidArgumentException("Name either items or a subscriber.")
        if len(request.ids) > limits.PAGE_ITEMS:
            raise LimitExceeded(f"One call may name {limits.PAGE_ITEMS:,} items at most.")
        await self._resources.query(partial(self._require_named_subscriber, request=request))
        count, after = 0, 0

        def step(connection: Connection) -> bool:
            nonlocal count, after
            items = Items(connection, repository)
            if request.ids:
                count = change(items, [items.get(each) for each in request.ids])
                return False
            if page := items.page(storable(request.subscriber), statuses, after, limits.PAGE_ITEMS):
                count, after = count + change(items, page), number_of(page[-1])
            return len(page) == limits.PAGE_ITEMS

        while await self._resources.query(step):
            pass
        return count


def _status(request: pb.ListItemsRequest | pb.DropItemsRequest) -> tuple[ItemStatus, ...]:
    return (parse(to_plain(request)["status"], ItemStatus),) if request.status else ()
