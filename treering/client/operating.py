"""The client's methods for looking after the services."""

from __future__ import annotations

from treering._wire.convert import from_message, to_message
from treering.client.core import CoreClient, Progress
from treering.model.processes import CommandServiceStatus, Process, WorkerStatus
from treering.model.subscriptions import HookErrors, RunningCall, Subscription
from treering.v1 import command_service_pb2 as commands_pb
from treering.v1 import subscription_service_pb2 as subscriptions_pb


class Operating(CoreClient):
    def command_service_status(self) -> CommandServiceStatus:
        request = commands_pb.GetWriterStatusRequest(repository=self.repository)
        response = self._writer.call(self._commands.GetWriterStatus, request)
        return from_message(response, CommandServiceStatus)

    def worker_status(self) -> WorkerStatus:
        request = subscriptions_pb.ListSubscriptionsRequest(repository=self.repository)
        response = self._worker.call(self._subscriptions.ListSubscriptions, request)
        return from_message(response, WorkerStatus)

    def running_command_hooks(self) -> list[RunningCall]:
        """Those that have been holding up writes for over a second."""
        return list(self.command_service_status().running)

    def subscriptions(self) -> list[Subscription]:
        return list(self.worker_status().subscriptions)

    def command_service_processes(self) -> list[Process]:
        return list(self.command_service_status().processes)

    def worker_processes(self) -> list[Process]:
        return list(self.worker_status().processes)

    def replay(self, subscription: str, on_progress: Progress = lambda done, total: None) -> None:
        """Rebuild a projection beside the serving copy, and return when it has taken over."""
        request = subscriptions_pb.ReplaySubscriptionRequest(
            repository=self.repository, subscription=subscription
        )
        method = self._subscriptions.ReplaySubscription
        for response in self._worker.resuming(method, lambda: request, for_ever=False):
            on_progress(response.position, response.target_position)

    def reactivate(self, subscription: str) -> None:
        """Make a parked subscription try again now, and end the suspension of its hooks."""
        request = subscriptions_pb.ReactivateSubscriptionRequest(
            repository=self.repository, subscription=subscription
        )
        self._worker.call(self._subscriptions.ReactivateSubscription, request)

    def clear_hook_errors(
        self, subscription: str, hook: str = "", *, through: int | None = None
    ) -> list[HookErrors]:
        """Remove errors that have been dealt with, and return what was removed.

        With a `newest_number` from `uncleared_errors` as `through`, later errors stay.
        """
        fields = {"subscription": subscription, "hook": hook, "throughNumber": through}
        request = subscriptions_pb.ClearHookErrorsRequest(repository=self.repository)
        method = self._subscriptions.ClearHookErrors
        response = self._worker.call(method, to_message(fields, request))
        return [from_message(each, HookErrors) for each in response.cleared]
