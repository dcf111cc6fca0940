"""The RPCs of QueueService with which events are published and received."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import grpc

from projection_worker.outbound.failures import Failed
from projection_worker.publishing.queue_items import publish, topic
from projection_worker.queue.delivery import existing_content_topic
from projection_worker.queue.leases import Leases
from projection_worker.queue.operating import OperatingServicer
from projection_worker.queue.subscribers import require_subscriber, warn_of_doubts
from projection_worker.queue.subscriptions import Names, QueueSubscriptions
from projection_worker.queue.visible import VisibleMessages, require_subscribable_by
from treering import limits
from treering._server.config.queue import SubscriberConfiguration, unconfigured
from treering._server.postgres.connections import Connection
from treering._server.rpc.server import Call
from treering._wire.convert import from_message, to_message, to_plain
from treering.errors import InvalidArgumentException, LimitExceeded, SubscriberDoesNotPull
from treering.hooks import Watch
from treering.model.queue import (
    CONTENT,
    ContentEventName,
    Message,
    SubscriberKind,
    Trigger,
    normalized_data,
    require_names,
    require_subscribable,
)
from treering.model.values import storable
from treering.v1 import queue_service_pb2 as pb

_LONGEST_WAIT_SECONDS = 60
_LONGEST_LEASE_SECONDS = 86_400


class QueueServicer(OperatingServicer):
    def trigger(self, request: pb.TriggerRequest, call: Call) -> pb.TriggerResponse:
        repository = self._resources.repository(request.repository).id
        if request.request_id:
            require_names(request_id=request.request_id)
        trigger = Trigger(
            module=request.module,
            event=request.event,
            data_json=normalized_data(request.data_json),
            key=request.key if request.HasField("key") else None,
            publisher=call.identity.author(request.publisher),
            depth=request.depth,
        )
        with self._resources.database.borrow() as connection:
            publish(connection, repository, trigger, call.identity.own_id(request.request_id))
        return pb.TriggerResponse()

    def subscribe(self, request: pb.SubscribeRequest, call: Call) -> pb.SubscribeResponse:
        repository, wanted = self._resources.repository(request.repository).id, _names(request)
        if request.watch.ByteSize() > limits.FILTER_BYTES:
            raise LimitExceeded("`watch` may have 4 KiB at most.")
        storable(to_plain(request.watch))
        watch, is_content = from_message(request.watch, Watch), request.module == CONTENT
        configured = self._resources.repository(repository).subscribers.get(request.subscriber)
        is_pushed = configured is not None and configured.kind is not SubscriberKind.PULL
        require_subscribable_by(call.identity.access(repository), request.module, watch, is_pushed)
        if watch != Watch() and not is_content:
            raise InvalidArgumentException(f"`watch` is only for the module {CONTENT!r}.")
        if request.send_existing and not (
            is_content and ContentEventName.AFTER_ADD in request.events
        ):
            raise InvalidArgumentException(f"`send_existing` needs after_add of {CONTENT!r}.")
        warn_of_doubts(self._resources.repository(repository), request.subscriber, watch)
        head = self._head(repository) if is_content else 0
        with self._resources.database.borrow() as connection:
            subscriptions = QueueSubscriptions(connection, repository)
            subscriptions.subscribe(wanted, watch, request.send_existing, head)
        self._resources.wakeups.wake(existing_content_topic(repository))
        return pb.SubscribeResponse()

    def _head(self, repository: str) -> int:
        """Without the command service, all that the worker has yet to see counts as new."""
        with suppress(grpc.RpcError):
            return self._resources.head(repository, seconds=2)
        return 0

    def unsubscribe(self, request: pb.UnsubscribeRequest, call: Call) -> pb.UnsubscribeResponse:
        repository = self._resources.repository(request.repository).id
        with self._resources.database.borrow() as connection:
            QueueSubscriptions(connection, repository).unsubscribe(_names(request))
        return pb.UnsubscribeResponse()

    async def pull(self, request: pb.PullRequest, call: Call) -> pb.PullResponse:
        resources, (repository, subscriber) = self._resources, self._puller(request)
        limit = int(_within("max_messages", request.max_messages, limits.PAGE_ITEMS)) or 1
        lease = _lease(request, subscriber)
        wait = _within("wait_seconds", request.wait_seconds, _LONGEST_WAIT_SECONDS)
        deadline, access = time.monotonic() + wait, call.identity.access(repository)
        is_known = False

        def claim(connection: Connection) -> tuple[list[Message], float]:
            nonlocal is_known
            leases = Leases(connection, repository, subscriber)
            if (seconds := leases.seconds_until_due()) > 0:
                if not is_known:
                    configuration = resources.repository(repository)
                    require_subscriber(connection, configuration, subscriber.name, access.is_admin)
                    is_known = True
                return [], seconds
            leases.fail_abandoned(limit)
            visible = VisibleMessages(connection, resources.repository(repository), access, leases)
            claimed = [(x, visible.of(x)) for x in leases.claim(limit, lease)]
            # Left in the queue, they would hold up all later messages with their keys.
            if withheld := [each.receipt for each, seen in claimed if seen is None]:
                leases.acknowledge(withheld)
            return [seen for _, seen in claimed if seen], 0

        with resources.wakeups.alarm(topic(repository, subscriber.name)) as alarm:
            while True:
                call.require_valid_token()
                messages, until_due = await resources.query(claim)
                left = deadline - time.monotonic()
                if messages or (until_due and left <= 0) or resources.stopping.is_set():
                    return to_message({"messages": messages}, pb.PullResponse())
                await alarm.wait_async(min(until_due, left))

    def acknowledge(self, request: pb.AcknowledgeRequest, call: Call) -> pb.AcknowledgeResponse:
        with self._leases(request) as leases:
            return pb.AcknowledgeResponse(count=leases.acknowledge(request.receipts))

    def fail(self, request: pb.FailRequest, call: Call) -> pb.FailResponse:
        failed = Failed(request.reason or "The subscriber gave no reason.")
        with self._leases(request) as leases:
            return pb.FailResponse(count=leases.fail(request.receipts, failed))

    def extend_lease(self, request: pb.ExtendLeaseRequest, call: Call) -> pb.ExtendLeaseResponse:
        lease = _lease(request, self._puller(request)[1])
        with self._leases(request) as leases:
            return pb.ExtendLeaseResponse(count=leases.extend(request.receipts, lease))

    @contextmanager
    def _leases(self, request: Any) -> Iterator[Leases]:
        _within("receipts", len(request.receipts), limits.PAGE_ITEMS)
        repository, subscriber = self._puller(request)
        with self._resources.database.borrow() as connection:
            yield Leases(connection, repository, subscriber)

    def _puller(self, request: Any) -> tuple[str, SubscriberConfiguration]:
        require_names(subscriber=(name := request.subscriber))
        repository = self._resources.repository(request.repository)
        subscriber = repository.subscribers.get(name) or unconfigured(name)
        if subscriber.kind is not SubscriberKind.PULL:
            raise SubscriberDoesNotPull(f"The messages of {name!r} go to its {subscriber.kind}.")
        return repository.id, subscriber


def _names(request: pb.SubscribeRequest | pb.UnsubscribeRequest) -> Sequence[Names]:
    require_names(subscriber=request.subscriber)
    require_subscribable(request.module, request.events)
    return [(request.subscriber, request.module, event) for event in request.events]


def _within(name: str, value: float, limit: int) -> float:
    if not 0 <= value <= limit:
        raise LimitExceeded(f"`{name}` must be from 0 to {limit:,}.")
    return value


def _lease(
    request: pb.PullRequest | pb.ExtendLeaseRequest, subscriber: SubscriberConfiguration
) -> timedelta:
    seconds = _within("lease_seconds", request.lease_seconds, _LONGEST_LEASE_SECONDS)
    return timedelta(seconds=seconds or subscriber.timeout or _LONGEST_LEASE_SECONDS)
