"""Publish and subscribe, as `client.queue`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from google.protobuf.message import Message as ProtoMessage

from treering._wire.convert import from_message, to_message
from treering.client.depth import current_depth
from treering.client.peer import Peer
from treering.client.sending import new_request_id, refuse_in_catch_up_hooks
from treering.model.arguments import separate
from treering.model.identifiers import DEFAULT_AUTHOR
from treering.model.queue import Item, ItemStatus, Message, QueueSummary, Trigger, encode_data
from treering.model.values import storable
from treering.model.watch import Watch
from treering.v1 import queue_service_pb2 as pb
from treering.v1.queue_service_pb2_grpc import QueueServiceStub

T = TypeVar("T")

_UNFILTERED = Watch()


class Queue:
    def __init__(self, worker: Peer, repository: str, author: str) -> None:
        self._worker = worker
        self._stub = QueueServiceStub(worker.channel)
        self._repository = repository
        self._author = author

    def _call(self, method: Callable[..., T], request: ProtoMessage, **fields: Any) -> T:
        """The fields are in camelCase."""
        to_message(storable(fields | {"repository": self._repository}), request)
        return self._worker.call(method, request)

    # Publishing

    def trigger(
        self,
        module: str,
        event: str,
        data: Any = None,
        *,
        key: str | None = None,
        request_id: str = "",
    ) -> None:
        """Returns once the items are stored. Those with one module and key keep their order."""
        refuse_in_catch_up_hooks()
        trigger = Trigger(
            module=module,
            event=event,
            data_json=encode_data(data),
            key=key,
            publisher=self._author or DEFAULT_AUTHOR,
            depth=current_depth(),
        )
        request = to_message(trigger, pb.TriggerRequest())
        # Left to the service, which knows the token's name.
        request.publisher = self._author
        self._call(self._stub.Trigger, request, requestId=request_id or new_request_id())

    def subscribe(
        self,
        subscriber: str,
        module: str,
        *events: str,
        watch: Watch = _UNFILTERED,
        send_existing: bool = False,
    ) -> None:
        """The last two are for the module `content`, which watches `live` unless told otherwise."""
        request = to_message({"watch": watch}, pb.SubscribeRequest(send_existing=send_existing))
        events = separate(events, "events")
        self._call(
            self._stub.Subscribe, request, subscriber=subscriber, module=module, events=events
        )

    def unsubscribe(self, subscriber: str, module: str, *events: str) -> None:
        request, events = pb.UnsubscribeRequest(), separate(events, "events")
        self._call(
            self._stub.Unsubscribe, request, subscriber=subscriber, module=module, events=events
        )

    # Receiving. Settling returns how many of the messages were still leased to the caller.

    def pull(
        self,
        subscriber: str,
        max_messages: int = 1,
        *,
        wait_seconds: float = 0,
        lease_seconds: float = 0,
    ) -> list[Message]:
        request = pb.PullRequest(
            max_messages=max_messages, wait_seconds=wait_seconds, lease_seconds=lease_seconds
        )
        response = self._call(self._stub.Pull, request, subscriber=subscriber)
        return [from_message(each, Message) for each in response.messages]

    def acknowledge(self, *messages: Message) -> int:
        return self._settle(self._stub.Acknowledge, pb.AcknowledgeRequest, messages)

    def fail(self, *messages: Message, reason: str) -> int:
        return self._settle(self._stub.Fail, pb.FailRequest, messages, reason=reason)

    def extend_lease(self, *messages: Message, lease_seconds: float = 0) -> int:
        method = self._stub.ExtendLease
        return self._settle(method, pb.ExtendLeaseRequest, messages, leaseSeconds=lease_seconds)

    def _settle(
        self,
        method: Callable[..., Any],
        request_class: type[ProtoMessage],
        messages: tuple[Message, ...],
        **fields: Any,
    ) -> int:
        receipts: dict[str, list[str]] = {}
        for each in separate(messages, "messages"):
            receipts.setdefault(each.subscriber, []).append(each.receipt)
        return sum(
            self._call(method, request_class(), subscriber=name, receipts=own, **fields).count
            for name, own in receipts.items()
        )

    # Operating

    def summary(self) -> QueueSummary:
        response = self._call(self._stub.GetQueueSummary, pb.GetQueueSummaryRequest())
        return from_message(response, QueueSummary)

    def items(self, subscriber: str = "", status: ItemStatus | None = None) -> Iterator[Item]:
        """Oldest first, without data and traces. By default, all that are not done."""
        request = pb.ListItemsRequest()
        while True:
            page = self._call(self._stub.ListItems, request, subscriber=subscriber, status=status)
            yield from (from_message(each, Item) for each in page.items)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def item(self, id: str) -> Item:
        return from_message(self._call(self._stub.GetItem, pb.GetItemRequest(), id=id).item, Item)

    def retry(self, *ids: str, subscriber: str = "") -> int:
        """Items that have failed, finally or not, get all their attempts again, starting now."""
        request, ids = pb.RetryItemsRequest(), separate(ids, "ids")
        return self._call(self._stub.RetryItems, request, ids=ids, subscriber=subscriber).count

    def drop(self, *ids: str, subscriber: str = "", status: ItemStatus | None = None) -> int:
        """The named items, or those of a subscriber that have the status."""
        request, ids = pb.DropItemsRequest(), separate(ids, "ids")
        return self._call(
            self._stub.DropItems, request, ids=ids, subscriber=subscriber, status=status
        ).count

    def resume(self, subscriber: str = "", *, purger: str = "") -> bool:
        """Ends the stop that a webhook's answer 410 has caused. False if there was none."""
        method, request = self._stub.ResumeSubscriber, pb.ResumeSubscriberRequest()
        return self._call(method, request, subscriber=subscriber, purger=purger).was_stopped
