"""Catch-up hooks run in the worker, around the events of one projection."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, cast

from treering.hooks.projection import OwnsTables, ProjectionContext
from treering.model.changes import NodeChange
from treering.model.events import Envelope, Event, ValuesWereErased, WorkspaceWasPublished
from treering.model.queries import Graph
from treering.model.record import Record
from treering.model.subscriptions import SubscriptionStatus
from treering.model.watch import Watch


class Footprint(Record, frozen=True, kw_only=True):
    """What a changed aggregate was and is connected with. Much cheaper than its node changes."""

    node_aggregate_id: str
    # It appeared, went, or got another place, name, variant or tag.
    placement_changed: bool
    # Each of these covers the state before and after. A root's parent is "".
    parent_ids: set[str]
    ancestor_ids: set[str]
    node_type_names: set[str]
    reference_targets: set[str]


class CompletedRequest(Protocol):
    """A request whose last event has just been applied. Valid during the call only."""

    @property
    def last(self) -> Envelope: ...

    @property
    def is_in_backlog(self) -> bool:
        """Its batch is a long one, so work that requests share is worth putting off to its end."""

    def changes(self, watch: Watch) -> Iterator[NodeChange]:
        """Net, for each node and covered point. Computed as they are read."""

    def publishes(self) -> Sequence[tuple[WorkspaceWasPublished, Envelope]]:
        """Its whole and partial publishes. An envelope's author is the one who published."""

    def erasure(self) -> ValuesWereErased | None:
        """Its only event, if it is an erasure."""

    def footprints(self) -> Mapping[str, Sequence[Footprint] | None]:
        """By workspace; None where it changed as a whole, or in too many places to list."""

    def has_changed_little(self, workspace_name: str) -> bool:
        """For a draft that changed as a whole, as in a rebase: whether its changes come cheap."""

    def may_change_who_sees_what(self) -> bool:
        """Then it also bears on other workspaces, on the past, and on nodes that it left alone."""


class ContentRequest(CompletedRequest, Protocol):
    """What the hooks of `contentGraph` get."""

    def cache_tags(self, put_off: set[str] | None = None) -> set[str]:
        """Each read of nodes whose result the request has changed carries one of these.

        `put_off` gathers a batch's tags, for `on_before_commit` to flush. With it, the result has
        only the tags that name the changed aggregates, or their workspace as a whole.
        """


@dataclass(frozen=True, kw_only=True)
class CatchUpContext(ProjectionContext):
    # The projection's read-only state.
    state: Any

    @property
    def graph(self) -> Graph:
        """The state of `contentGraph`, for the hooks of that projection."""
        return cast(Graph, self.state)


if TYPE_CHECKING:
    import typing_extensions

    # The standard library has defaults from Python 3.13 on.
    R = typing_extensions.TypeVar("R", bound=CompletedRequest, default=CompletedRequest)
else:
    R = TypeVar("R")


class CatchUpHook(OwnsTables, Generic[R]):
    """Override any of these methods. The first six run in the batch's transaction.

    For a type checker, a hook of the projection `urls` is a `CatchUpHook[RoutedRequest]`.
    """

    watch: Watch = Watch()

    def __init__(self, context: CatchUpContext) -> None:
        self.context = context

    def on_before_catch_up(self, status: SubscriptionStatus) -> None:
        """A run begins. `BOOTING` means that its events are old."""

    def on_before_event(self, event: Event, envelope: Envelope) -> None:
        """The projection still shows the state before the event."""

    def on_after_event(self, event: Event, envelope: Envelope) -> None:
        """The projection shows the state after the event."""

    def on_node_change(self, change: NodeChange) -> None:
        """After a request's last event, once for each change that `watch` selects."""

    def on_after_request(self, request: R) -> None:
        """After those, for a hook that takes a request's changes as a whole."""

    def on_before_commit(self) -> None:
        """After a batch's last event, for a hook that gathers in memory and writes in bulk."""

    def on_after_batch_completed(self) -> None:
        """The batch has committed. Best effort: after a crash, this is not called."""

    def on_after_catch_up(self) -> None:
        """The run has reached the log's head or lasted about a second. Best effort too."""
