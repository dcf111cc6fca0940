"""One transaction of a subscription: rows, hooks' writes, flushes and position commit together."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from projection_worker.subscriptions.copies import ProjectionCopies, ProjectionCopy
from projection_worker.subscriptions.dependents import Eraser
from projection_worker.subscriptions.event_feed import EventFeed
from projection_worker.subscriptions.failures import Halt, failure_of
from projection_worker.subscriptions.hook_caller import Bound
from projection_worker.subscriptions.instances import Instances
from projection_worker.subscriptions.notices import Flush, Notices
from projection_worker.subscriptions.observer import BatchObserver
from treering.model.bookmarks import stamp_at
from treering.model.events import Envelope, Event, ValuesWereErased, decode_event
from treering.model.subscriptions import SubscriptionStatus

# With slow hooks, a batch ends by time rather than by size.
_BATCH_SECONDS = 1.0
_ERASURE = ValuesWereErased.__name__


class CatchUpBatch:
    def __init__(
        self,
        instances: Instances,
        copies: ProjectionCopies,
        copy: ProjectionCopy,
        feed: EventFeed,
        owed: frozenset[str],
        eraser: Eraser,
    ) -> None:
        # At the end of the last whole request.
        self.copy = copy
        # In a rebuild: the hooks that have missed these events, to which they are new.
        self.owed = owed
        self._instances = instances
        self._caller = instances.caller
        self._projection = instances.projection
        self._copies = copies
        self._feed = feed
        self._observer = BatchObserver(copy)
        self._flushes: list[Flush] = []
        # The events up to here are decoded, and the projection has heard that they are coming.
        self._prepared_until = copy.position
        self._eraser = eraser
        self._finish_erasure: Callable[[], None] | None = None
        self._start, self._written = copy.position, copy
        start, has_timeouts = copies.enter(copy)
        self.has_subscriber_ahead = (start or 0) > copy.position
        self._caller.has_content_subscribers = start is not None
        self._caller.begin(copies, copy, owed)
        if has_timeouts:
            self._caller.recall_timeouts()
        # These miss all of the batch, while others may be suspended on the way.
        self.suspended_before = frozenset(self.suspended)
        self._before = self._bound("on_before_event")
        self._after = self._bound("on_after_event")
        self._on_change = self._bound("on_node_change")
        self._on_request = self._bound("on_after_request")
        self._before_commit = self._bound("on_before_commit")
        self._caller.projection(self._projection.before_batch, None, copy.position)

    def _bound(self, method: str) -> list[Bound]:
        hooks = self._instances.bound(method, self.copy, self.owed)
        return [each for each in hooks if each.name not in self.suspended]

    def begin_run(self) -> None:
        for each in self._bound("on_before_catch_up"):
            is_old = self.copy.is_booting and each.name not in self.owed
            status = SubscriptionStatus.BOOTING if is_old else SubscriptionStatus.ACTIVE
            self._caller.hooks([each], None, status)

    def call_each(self, method: str, as_for: ProjectionCopy) -> Iterator[None]:
        for each in self._instances.bound(method, as_for, self.owed):
            self._caller.hooks([each], None)
            yield

    @property
    def suspended(self) -> set[str]:
        return self._caller.timeouts.suspended

    def apply(self, until: int, size: int | None) -> None:
        """Whole requests, up to a position. With a size, it may stop short."""
        until = min(until, self.copy.position + size) if size else until
        deadline, last = time.monotonic() + _BATCH_SECONDS, None
        try:
            while self._feed.position < until and self._has_room():
                last = self._apply_request()
                # After one timeout another is likely, which must not hold up this request again.
                if size and (time.monotonic() > deadline or self._caller.timeouts.has_counted_any):
                    break
        finally:
            if last:
                self.copy = replace(
                    self.copy,
                    position=last.position,
                    last_event_id=last.id,
                    last_stamp=stamp_at(last.recorded_at),
                    log_id=self._feed.log_id,
                )

    def _has_room(self) -> bool:
        """An erasure is a batch by itself, so that nothing from before it is left in memory."""
        if self._feed.position == self._start:
            return True
        while not self._feed.waiting:
            self._feed.receive()
        return not self._finish_erasure and self._feed.waiting[0].type != _ERASURE

    def _apply_request(self) -> Envelope:
        """Returns that of its last event."""
        feed, caller = self._feed, self._caller
        while True:
            if feed.position == self._prepared_until:
                self._prepare_waiting()
            received = feed.take()
            envelope, event, position = received.envelope, received.event, feed.position
            caller.request_id, caller.event_id = envelope.request_id, envelope.id
            caller.payload = received.payload
            self._observer.enter(envelope)
            if type(event) is ValuesWereErased:
                self._begin_erasure(event, envelope)
            if self._before or self._after:
                theirs = received.copy_of_event()
            if self._before:
                caller.hooks(self._before, position, theirs, envelope)
            caller.projection(self._projection.apply, position, event, envelope)
            if self._after:
                caller.hooks(self._after, position, theirs, envelope)
            if envelope.ends_request:
                self._end_request(position)
                return envelope

    def _begin_erasure(self, event: ValuesWereErased, envelope: Envelope) -> None:
        connection = self._copies.connection
        self._finish_erasure = self._eraser.prepare(connection, self.copy, event, envelope)
        # A copy that was begun later has only ever got the rewritten events.
        if envelope.position > (self.copy.boot_until or 0):
            self.copy = replace(self.copy, erased_at=envelope.position)

    def _prepare_waiting(self) -> None:
        """As far as they can be decoded."""
        while not self._feed.waiting:
            self._feed.receive()
        events: list[Event] = []
        for each in self._feed.waiting:
            try:
                each.event = each.event or decode_event(each.type, each.payload)
            except Exception as error:
                if events:
                    break
                name, position = self.copy.subscription, each.envelope.position
                raise Halt(failure_of(error, name, None, "decoding", position)) from None
            events.append(each.event)
        self._prepared_until += len(events)
        self._caller.projection(self._projection.prefetch, None, events)

    def _end_request(self, position: int) -> None:
        if self._on_change or self._on_request:
            assert self._instances.graph_keeper is not None
            request = self._instances.graph_keeper.completed_request()
            for each in self._on_change:
                for change in request.changes(each.hook.watch):
                    self._caller.hooks([each], position, change)
            self._caller.hooks(self._on_request, position, request)
        self._keep_tags(position)

    def _keep_tags(self, position: int) -> None:
        if self._caller.tags:
            self._flushes.append((position, self._caller.tags))
            self._caller.tags = set()

    def write(self) -> None:
        if self.copy.position > self._written.position:
            # When the batch runs again it may end elsewhere, but it begins where it did.
            self._caller.event_id = self._written.last_event_id
            self._written = self.copy
            self._caller.hooks(self._before_commit, self.copy.position)
            self._keep_tags(self.copy.position)
        self._caller.projection(self._projection.before_commit, None)

    @property
    def has_reports(self) -> bool:
        return bool(self._caller.failures or self._caller.tags or self._caller.timeouts.has_changes)

    def write_reports(self) -> bool:
        """Flushes last, because all subscriptions share their lock. True if a hook has failed."""
        self._keep_tags(self.copy.position)
        failures, self._caller.failures = self._caller.failures, []
        if failures:
            self._observer.note(failures)
            self._copies.store_hook_errors(self.copy, failures)
        self._caller.timeouts.write(self._copies.connection, self.copy)
        if finish_erasure := self._finish_erasure:
            self._finish_erasure = None
            finish_erasure()
        if self._flushes:
            notices = Notices(self._copies.connection, self.copy)
            notices.flush(self._flushes, self._observer.traceparent_at)
            self._flushes = []
        return bool(failures)

    def committed(self) -> None:
        self._observer.committed(self.copy.position)
        self._caller.committed(self._copies, self.copy)
        self._caller.projection(self._projection.after_commit, None, self.copy.position)
