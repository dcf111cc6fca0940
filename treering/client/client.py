"""The client as users get it: its core, and the features, each imported when first used."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from treering._wire.convert import from_message, to_message
from treering.client.caching import Caching
from treering.client.depth import carrying_depth
from treering.client.going_back import GoingBack
from treering.client.operating import Operating
from treering.client.sending import Sent, new_request_id, refuse_in_catch_up_hooks
from treering.client.transferring import Transferring
from treering.errors import PositionNotFound
from treering.model.arguments import names, separate
from treering.model.assets import AssetVariant
from treering.model.erasure import ErasureReport
from treering.model.explanations import DEFAULT_LIMIT, Explanation
from treering.model.subscriptions import HookErrors
from treering.v1.command_service_pb2 import ClearCommandHookErrorsRequest
from treering.v1.event_service_pb2 import RegisterAssetVariantsRequest

if TYPE_CHECKING:
    from treering.client.drift import Drift
    from treering.client.flows import Flows
    from treering.client.migration_calls import MigrationCalls
    from treering.client.pages import Pages
    from treering.client.schedule import Schedule
    from treering.client.trash import Trash


class Client(Caching, GoingBack, Operating, Transferring):
    """Safe to share between threads. Failures are raised as the classes in `treering.errors`.

    While a service is away, a call is tried again for `retry_seconds`. Each request gets an id, so
    it commits once however often it is sent. An address may list replicas, with commas between
    them. Addresses and `credentials` default to what the environment says.
    """

    @cached_property
    def flows(self) -> Flows:
        from treering.client.flows import Flows

        return Flows(self._writer, self.repository, self._author, self._note_position)

    @cached_property
    def drift(self) -> Drift:
        from treering.client.drift import Drift

        return Drift(self)

    @cached_property
    def pages(self) -> Pages:
        from treering.client.pages import Pages

        return Pages(self, self._writer)

    @cached_property
    def trash(self) -> Trash:
        from treering.client.trash import Trash

        return Trash(self._writer, self.repository, self._author, self._note_position)

    def migration_calls(self, workspace_name: str) -> MigrationCalls:
        """For `treering.migrations`."""
        from treering.client.migration_calls import MigrationCalls

        return MigrationCalls(self._writer, self.repository, self._author, workspace_name)

    @cached_property
    def schedule(self) -> Schedule:
        from treering.client.schedule import Schedule

        return Schedule(self._writer, self.repository, self._author, self._seen)

    def erase(
        self,
        nodes: Iterable[str] = (),
        properties: Iterable[str] = (),
        author_name: str = "",
        *,
        reason: str,
        dry_run: bool = False,
        request_id: str = "",
        author: str = "",
        wait: bool = True,
    ) -> ErasureReport:
        """Remove these properties of the nodes, or else all their values, from all history.

        Likewise an author's name. With `wait`, it returns when the worker has followed.
        """
        from treering.v1.erasure_service_pb2 import EraseRequest
        from treering.v1.erasure_service_pb2_grpc import ErasureServiceStub

        refuse_in_catch_up_hooks()
        fields = {
            "nodeAggregateIds": names(nodes),
            "properties": names(properties),
            "authorName": author_name,
            "reason": reason,
            "dryRun": dry_run,
            "requestId": carrying_depth(request_id or new_request_id()),
            "author": author or self._author,
        }
        request = to_message(fields, EraseRequest(repository=self.repository))
        response = self._writer.call(ErasureServiceStub(self._writer.channel).Erase, request)
        report = from_message(response, ErasureReport)
        if not dry_run:
            self._note(sent := Sent(report.position, 1, stamp=report.stamp), horizon=-1)
            if wait:
                self.wait_for(sent)
        return report

    def register_variants(
        self, *variants: AssetVariant, request_id: str = "", author: str = ""
    ) -> Sent:
        """From now on, a use of each counts as a use of its original too. At most 1,000."""
        refuse_in_catch_up_hooks()
        fields = {
            "variants": separate(variants, "variants"),
            "requestId": carrying_depth(request_id or new_request_id()),
            "author": author or self._author,
        }
        request = to_message(fields, RegisterAssetVariantsRequest(repository=self.repository))
        response = self._writer.call(self._events.RegisterAssetVariants, request)
        sent = Sent(response.position, response.event_count, stamp=response.stamp)
        self._note(sent, horizon=-1)
        return sent

    def explain(self, position: Sent | int, limit: int = DEFAULT_LIMIT) -> Explanation:
        """The story of the request that has an event there, with `limit` entries in each list."""
        from treering.client import explaining

        if isinstance(position, Sent):
            if not position.event_count:
                raise PositionNotFound("That request made no events, so it has no position.")
            position = position.position
        return explaining.explain(self._writer, self._worker, self.repository, position, limit)

    def clear_command_hook_errors(
        self, hook: str = "", *, through: int | None = None
    ) -> list[HookErrors]:
        """As `clear_hook_errors`, for the `uncleared_errors` of `command_service_status`."""
        request = ClearCommandHookErrorsRequest(repository=self.repository)
        to_message({"hook": hook, "throughNumber": through}, request)
        response = self._writer.call(self._commands.ClearCommandHookErrors, request)
        return [from_message(each, HookErrors) for each in response.cleared]
