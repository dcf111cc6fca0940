"""The RPCs of SubscriptionService."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any

import grpc
from msgspec.structs import replace

from projection_worker.content_graph.positions import ReadablePositions
from projection_worker.freshness import Freshness, Wanted, lost, not_reached
from projection_worker.resources import Resources
from projection_worker.schemas import WORKER_SCHEMA
from projection_worker.status.stalls import Stalls
from projection_worker.subscriptions.copies import (
    ProjectionCopies,
    ProjectionCopy,
    all_copies,
    hook_errors_between,
)
from projection_worker.subscriptions.outside_readers import OutsideReaders
from projection_worker.subscriptions.running import RunningSubscription
from projection_worker.subscriptions.suspensions import still_suspended
from treering._server.postgres.connections import Connection
from treering._server.postgres.heartbeat import living_processes
from treering._server.postgres.hook_errors import StoredErrors, without_secrets
from treering._server.rpc.server import Call
from treering._server.telemetry.processes import introduced
from treering._wire.convert import to_message
from treering.errors import (
    ServiceUnavailable,
    SubscriptionIsParked,
    SubscriptionNotFound,
)
from treering.model.bookmarks import Bookmark
from treering.model.subscriptions import (
    Failure,
    RunningCall,
    Subscription,
    SubscriptionStatus,
)
from treering.v1 import subscription_service_pb2 as pb


class SubscriptionServicer:
    def __init__(
        self,
        resources: Resources,
        subscriptions: Mapping[str, Mapping[str, RunningSubscription]],
        stalls: Stalls,
    ) -> None:
        self._stalls = stalls
        self._resources = resources
        self._freshness = Freshness(resources)
        self._subscriptions = subscriptions

    def _subscription(self, repository: str, name: str) -> RunningSubscription:
        configured = self._subscriptions[self._resources.repository(repository).id]
        if name not in configured:
            raise SubscriptionNotFound(
                f"There is no subscription {name!r}; there are: {', '.join(configured)}."
            )
        return configured[name]

    def list_subscriptions(
        self, request: pb.ListSubscriptionsRequest, call: Call
    ) -> pb.ListSubscriptionsResponse:
        repository = self._resources.repository(request.repository).id
        head = max(each.head for each in self._subscriptions[repository].values())
        with suppress(grpc.RpcError):
            head = self._resources.head(repository)
        with self._resources.database.borrow() as connection:
            copies = all_copies(connection, repository)
            living = living_processes(connection, WORKER_SCHEMA)
            ((now,),) = connection.execute("SELECT now()")
            processes = introduced(living, repository)
            reports = [x["subscriptions"] for x in living.values()]
            calls = [call for each in processes for call in each.calls]
            rebuilds = {each.subscription: each for each in copies if not each.is_serving}
            described = [
                self._describe(
                    connection, each, rebuilds.get(each.subscription), head, reports, calls
                )
                for each in copies
                if each.is_serving
            ]
        return to_message(
            {"subscriptions": described, "head": head, "processes": processes, "now": now},
            pb.ListSubscriptionsResponse(),
        )

    def _describe(
        self,
        connection: Connection,
        copy: ProjectionCopy,
        rebuild: ProjectionCopy | None,
        head: int,
        reports: list[Any],
        calls: list[RunningCall],
    ) -> Subscription:
        key = f"{copy.repository}/{copy.subscription}"
        is_configured = any(key in each for each in reports)
        status = copy.status
        running = self._subscriptions[copy.repository].get(copy.subscription)
        if not (is_configured or running):
            status = SubscriptionStatus.DETACHED
        uncleared = StoredErrors(
            connection, WORKER_SCHEMA, copy.repository, copy.subscription
        ).by_hook()
        return Subscription(
            name=copy.subscription,
            status=status,
            position=copy.position,
            lag=max(0, head - copy.position),
            error=copy.error and without_secrets(copy.error),
            hook_error_count=copy.hook_error_count,
            hook_errors=tuple(
                map(
                    without_secrets,
                    ProjectionCopies(
                        connection, copy.repository, copy.subscription
                    ).newest_hook_errors(),
                )
            ),
            running=next((each for each in calls if each.subscription == copy.subscription), None),
            rebuild_position=rebuild.position if rebuild else None,
            rebuild_error=without_secrets(rebuild.error) if rebuild and rebuild.error else None,
            uncleared_errors=tuple(uncleared),
            is_parked=copy.is_parked,
            is_rebuild_parked=rebuild is not None and rebuild.is_parked,
            fork_position=copy.fork_position,
            stalled_seconds=self._stalls.seconds(rebuild or copy),
            suspensions=tuple(running.suspensions(connection)) if running else (),
            stale_readers=tuple(
                OutsideReaders(connection, copy.repository, copy.subscription).left_behind()
            ),
        )

    async def wait_for_position(
        self, request: pb.WaitForPositionRequest, call: Call
    ) -> pb.WaitForPositionResponse:
        repository = self._resources.repository(request.repository).id
        named = {self._subscription(repository, name).name for name in request.subscriptions}
        configured = self._subscriptions[repository]

        def is_awaited(copy: ProjectionCopy, connection: Connection) -> bool:
            if named or copy.subscription not in configured:
                return copy.subscription in named
            # A long first fill, or the wait for a new version's rebuild, holds nobody up.
            is_filling = copy.boot_until is not None and copy.is_booting
            return not (
                is_filling or configured[copy.subscription].awaits_rebuild(connection, copy)
            )

        def errors(wanted: Wanted, connection: Connection) -> list[Failure]:
            copies = all_copies(connection, repository)
            behind = [
                x
                for x in copies
                if x.is_serving and not x.has_reached(wanted.at_least) and is_awaited(x, connection)
            ]
            for copy in behind:
                if not copy.is_parked:
                    raise not_reached(copy.subscription, copy.position, request.position)
            positions = ReadablePositions(connection, repository)
            if request.stamp and not behind and not positions.agree_with(wanted.at_least):
                raise lost(request.position)
            start = request.position - max(0, request.event_count)
            parked = [each.error for each in behind if each.error]
            left_out = [
                still_suspended(each, request.position)
                for copy in copies
                if copy.is_serving and copy.has_suspensions and copy.subscription in configured
                for each in configured[copy.subscription].suspensions(connection)
                if max(start, each.after_position) < request.position
            ]
            stored = hook_errors_between(connection, repository, start, request.position)
            return parked + left_out + stored

        wanted = Wanted(Bookmark(request.position, request.stamp))
        found = await self._freshness.read(repository, call, wanted, errors)
        if call.identity.access(repository).sees_everything:
            found = list(map(without_secrets, found))
        else:
            # The caller can name any position, and a failure may quote any content.
            found = [replace(x, message="See `treering status`.", trace="") for x in found]
        return to_message({"errors": found}, pb.WaitForPositionResponse())

    async def replay_subscription(
        self, request: pb.ReplaySubscriptionRequest, call: Call
    ) -> AsyncIterator[pb.ReplaySubscriptionResponse]:
        resources, subscription = (
            self._resources,
            self._subscription(request.repository, request.subscription),
        )
        wanted = await resources.query(subscription.request_rebuild)
        with resources.wakeups.alarm(subscription.repository) as alarm:
            while not resources.stopping.is_set():
                copies = await resources.query(
                    lambda connection: all_copies(connection, subscription.repository)
                )
                serving, *rebuilds = (
                    each for each in copies if each.subscription == subscription.name
                )
                is_done = serving.id >= wanted.id
                newest = serving if is_done else rebuilds[0]
                if not is_done and newest.is_parked:
                    raise SubscriptionIsParked(
                        f"The rebuild is stuck, and the old copy stays: {newest.error}"
                    )
                yield pb.ReplaySubscriptionResponse(
                    position=newest.position, target_position=serving.position, done=is_done
                )
                if is_done:
                    return
                await alarm.wait_async()
        raise ServiceUnavailable(
            "The worker is shutting down. The rebuild resumes when it is back."
        )

    def reactivate_subscription(
        self, request: pb.ReactivateSubscriptionRequest, call: Call
    ) -> pb.ReactivateSubscriptionResponse:
        with self._resources.database.borrow() as connection:
            self._subscription(request.repository, request.subscription).reactivate(connection)
        return pb.ReactivateSubscriptionResponse()

    def clear_hook_errors(
        self, request: pb.ClearHookErrorsRequest, call: Call
    ) -> pb.ClearHookErrorsResponse:
        repository = self._resources.repository(request.repository)
        name = self._subscription(repository.id, request.subscription).name
        through = request.through_number if request.HasField("through_number") else None
        hooks = (each.name for each in repository.projections[name].hooks)
        with self._resources.database.borrow() as connection:
            errors = StoredErrors(connection, WORKER_SCHEMA, repository.id, name)
            cleared = errors.clear(request.hook, through, hooks)
        return to_message({"cleared": cleared}, pb.ClearHookErrorsResponse())
