"""Keeps one copy of a subscription caught up: runs, their batches, and what follows a failure."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import closing

import psycopg
import structlog
from msgspec.structs import replace

from projection_worker.publishing.flush_feed import FlushFeed
from projection_worker.resources import Resources
from projection_worker.subscriptions import missed, versions
from projection_worker.subscriptions.batch import CatchUpBatch
from projection_worker.subscriptions.copies import RESUMING, ProjectionCopies, ProjectionCopy
from projection_worker.subscriptions.dependents import Dependent, Eraser
from projection_worker.subscriptions.event_feed import EventFeed, FeedBroken
from projection_worker.subscriptions.failures import CATCHING_UP, Halt, failure_of
from projection_worker.subscriptions.instances import Instances
from projection_worker.subscriptions.suspensions import Suspensions
from projection_worker.subscriptions.timeouts import forget_timeouts
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.projections import ProjectionConfiguration
from treering._server.config.settings import OnError
from treering._server.postgres.connections import Connection, OwnConnection
from treering._server.runtime.calling import CallTimedOut
from treering._server.runtime.loading import SET_UP
from treering._server.runtime.tasks import SupervisedTask
from treering.client.sending import catching_up
from treering.errors import ConfigurationError, EventLogMismatch
from treering.model.processes import FailureCause
from treering.model.subscriptions import Failure

# Under constant load a run ends after this, for hooks that defer their work to its end.
_RUN_SECONDS = 1.0
_RETRY_SECONDS = 0.1
_QUIET_SECONDS = 3
_BUILD_RETRIES = 2
_log = structlog.get_logger()


class Restart(Exception):
    """The copy is not where the stream is any more."""


class Runner:
    """For the serving copy. Every replica runs one; a batch goes to whoever locks first."""

    is_serving = True
    # The copy as it was last read.
    _locked: ProjectionCopy

    def __init__(
        self,
        resources: Resources,
        repository: RepositoryConfiguration,
        configuration: ProjectionConfiguration,
        dependents: Sequence[Dependent],
        eraser: Eraser,
        build: Callable[[Connection], Instances],
        rebuild: Callable[[Connection], object],
        may_write: Callable[[ProjectionCopies, ProjectionCopy], bool],
        task: SupervisedTask,
    ) -> None:
        self.head = 0
        self._resources = resources
        self._repository = repository
        self._configuration = configuration
        self._name = configuration.component.name
        self._may_write = may_write
        self._dependents = dependents
        self._eraser = eraser
        self._build = build
        self._rebuild = rebuild
        self._connection = OwnConnection(resources.database)
        self._task = task
        self._instances: Instances | None = None
        # The copy as this runner's last commit left it, and as its instances remember it.
        self._left: ProjectionCopy | None = None
        self._feed: EventFeed | None = None
        self._batch: CatchUpBatch | None = None
        # After a failure: the last good request, which is committed before the next is tried.
        self._stop_at: int | None = None
        self._cut_off_since: float | None = None

    def close_feed(self) -> None:
        if self._feed:
            self._feed.close()

    def close(self) -> None:
        self._connection.close()

    def abandon(self, timeout: CallTimedOut | None = None) -> None:
        """From another thread, while this runner's is stuck."""
        is_in_constructor = timeout is not None and timeout.call.method == SET_UP
        try:
            if instances := self._instances:
                instances.revoke()
            if instances and timeout and not is_in_constructor:
                # While the batch still has its lock, so that no replica makes the call again.
                with self._resources.database.borrow() as connection:
                    instances.caller.note_timeout(connection, timeout)
        finally:
            self._connection.abandon()
            self.close_feed()
        if timeout and is_in_constructor:
            with self._resources.database.borrow() as connection:
                copies = ProjectionCopies(connection, self._repository.id, self._name)
                self._do_without(copies, timeout.call.name.name, timeout)

    def _do_without(self, copies: ProjectionCopies, name: str, error: Exception) -> None:
        """A hook that cannot be built anew must not stop the others, unless it is to halt."""
        hook = next((each for each in self._configuration.hooks if each.name == name), None)
        failure = failure_of(error, self._name, name if hook else None, SET_UP, None)
        if hook and hook.settings.on_error is not OnError.HALT:
            copies.suspensions.add(failure, None)
            copies.reactivate()
        elif copy := copies.find(self.is_serving):
            copies.park(copy, failure, is_lasting=True)

    def work(self) -> None:
        catching_up.set(True)
        # Whatever they remember of a batch that was rolled back did not happen.
        if self._batch:
            self._instances = self._batch = None
        copies = ProjectionCopies(self._connection.get(), self._repository.id, self._name)
        copy = copies.find(self.is_serving)
        if copy is None or not copy.is_due or not self._may_write(copies, copy):
            self._idle(copy)
            return
        try:
            with closing(EventFeed(self._resources, copy)) as self._feed:
                self._follow(copies, copy, self._feed)
        except Restart:
            pass
        except FeedBroken as broken:
            self._on_broken_feed(copies, self._locked, broken)
        except Exception as error:
            if copies.connection.closed:
                raise
            self._on_failure(copies, error)

    def _idle(self, copy: ProjectionCopy | None) -> None:
        self._task.alarm.wait(_RETRY_SECONDS if copy and copy.error else 0.5)

    def _follow(self, copies: ProjectionCopies, copy: ProjectionCopy, feed: EventFeed) -> None:
        self._locked = copy
        feed.receive()
        self._cut_off_since = None
        self._task.note_success()
        self._run(copies, copy.id, feed, even_without_events=True)
        while not self._task.stopping.is_set():
            self.head = feed.head
            if feed.waiting:
                self._run(copies, copy.id, feed, even_without_events=False)
                continue
            feed.receive()
            # Idle: see whether a rebuilt copy has taken over, or a restore has set this one back.
            if not feed.waiting:
                now = copies.find(self.is_serving)
                if now is None or now.id != copy.id or now.position < feed.position:
                    return

    def _run(
        self, copies: ProjectionCopies, copy_id: int, feed: EventFeed, even_without_events: bool
    ) -> None:
        deadline, first = time.monotonic() + _RUN_SECONDS, None
        last: CatchUpBatch | None = None
        while True:
            with copies.connection.transaction():
                copy = self._lock(copies, copy_id, feed)
                owed = self._owed(copies, copy)
                has_work = feed.head > copy.position or even_without_events
                if not has_work or (last and last.owed != owed):
                    break
                batch = self._batch = CatchUpBatch(
                    self._instances_for(copy), copies, copy, feed, owed, self._eraser
                )
                if first is None:
                    first = copy
                    batch.begin_run()
                self._fill(copies, batch, feed)
                had_errors = self._finish(copies, copy, batch)
            self._batch, self._locked, last, even_without_events = None, batch.copy, batch, False
            self._left = batch.copy
            self._resources.wakeups.wake(self._repository.id)
            batch.committed()
            had_errors |= self._after_commit(batch, "on_after_batch_completed", first)
            is_over = batch.copy.position >= feed.head or _phase(batch.copy) != _phase(first)
            if is_over or had_errors or time.monotonic() > deadline or self._task.stopping.is_set():
                break
        if first and last:
            self._after_commit(last, "on_after_catch_up", first)

    def _lock(self, copies: ProjectionCopies, copy_id: int, feed: EventFeed) -> ProjectionCopy:
        copy = copies.find(self.is_serving, lock=True)
        if copy is None or copy.id != copy_id or not copy.is_due or not feed.skip_until(copy):
            raise Restart
        if not self._may_write(copies, copy):
            raise Restart
        self._locked = copy
        # The log may have become shorter than it was when the first fill began.
        if copy.boot_until is None or copy.boot_until > max(feed.head, copy.position):
            return replace(copy, boot_until=feed.head)
        return copy

    def _owed(self, copies: ProjectionCopies, copy: ProjectionCopy) -> frozenset[str]:
        """The hooks to which the next events are new although the copy is booting."""
        return frozenset()

    def _instances_for(self, copy: ProjectionCopy) -> Instances:
        connection = self._connection.get()
        if self._instances and self._instances.stand_ins:
            suspensions = Suspensions(connection, self._repository.id, self._name).all()
            if not self._instances.stand_ins <= {each.hook for each in suspensions}:
                self._instances = None
        if self._instances is None or self._left is None or not _continues(self._left, copy):
            self._instances = self._build(connection)
        return self._instances

    def _fill(self, copies: ProjectionCopies, batch: CatchUpBatch, feed: EventFeed) -> None:
        copy = batch.copy
        for each in self._dependents if batch.has_subscriber_ahead else ():
            each.check_starts(copies.connection, copy, feed.stamp_at)
        self._apply(batch, (copy.boot_until or 0) if copy.is_booting else feed.head)

    def _apply(self, batch: CatchUpBatch, until: int) -> None:
        stop_at, self._stop_at = self._stop_at, None
        if stop_at and stop_at > batch.copy.position:
            until = min(until, stop_at)
        batch.apply(until, self._configuration.component.settings.batch_size)

    def _finish(
        self, copies: ProjectionCopies, before: ProjectionCopy, batch: CatchUpBatch
    ) -> bool:
        batch.write()
        if batch.copy.position > before.position:
            batch.copy = self._noting_left_out_hooks(before, batch)
        copies.advance(batch.copy, self._resources.wakeups.notification(self._repository.id))
        had_errors = batch.write_reports()
        has_switched = batch.copy.is_serving != before.is_serving
        has_booted = before.position < (self._locked.boot_until or before.boot_until or 0)
        has_booted &= not batch.copy.is_booting
        if has_switched or has_booted or before.fork_position is not None:
            FlushFeed(copies.connection, self._repository.id).publish_everything()
        return had_errors

    def _noting_left_out_hooks(self, before: ProjectionCopy, batch: CatchUpBatch) -> ProjectionCopy:
        assert self._instances is not None
        after, own = batch.copy, self._instances.versions
        if before.is_booting:
            left_out = set(batch.owed & {*batch.suspended_before, *before.missed})
        else:
            left_out = self._instances.left_out(before, batch.suspended_before)
        spans = missed.extended(before.missed, left_out, before.position, after.position)
        return replace(
            after,
            versions=versions.still_complete(own, before.versions),
            missed={**dict.fromkeys(own.keys() & batch.suspended, ()), **spans},
        )

    def _after_commit(self, batch: CatchUpBatch, method: str, as_for: ProjectionCopy) -> bool:
        had_errors = False
        # One hook at a time, so that the next one's timeout cannot take its flushes along.
        for _ in batch.call_each(method, as_for):
            if batch.has_reports:
                with self._connection.get().transaction():
                    had_errors |= batch.write_reports()
                self._resources.wakeups.wake(self._repository.id)
        return had_errors

    def _on_failure(self, copies: ProjectionCopies, error: Exception) -> None:
        good = self._batch.copy.position if self._batch else 0
        if isinstance(error, Halt) and self._locked.position < good < (error.failure.position or 0):
            self._stop_at = good
        elif isinstance(error, Halt):
            self._park(copies, self._locked, error.failure, error.timeout_id)
        elif (
            isinstance(error, ConfigurationError) and self._locked.failed_attempts >= _BUILD_RETRIES
        ):
            self._do_without(copies, error.details.get("hook", ""), error)
        elif isinstance(error, psycopg.errors.DeadlockDetected):
            _log.warning("will try again", subscription=self._name, error=str(error))
        else:
            _log.error("catch-up failed", subscription=self._name, exc_info=error)
            self._park(copies, self._locked, failure_of(error, self._name, None, CATCHING_UP, None))

    def _on_broken_feed(
        self, copies: ProjectionCopies, copy: ProjectionCopy, broken: FeedBroken
    ) -> None:
        if isinstance(broken.cause, EventLogMismatch):
            self._on_changed_log(copies, copy, broken.cause)
            return
        self._task.note_failure(broken.cause, FailureCause.COMMAND_SERVICE)
        # Both services often start together, so a short absence is not worth a line.
        now = time.monotonic()
        self._cut_off_since = self._cut_off_since or now
        if now - self._cut_off_since > _QUIET_SECONDS:
            _log.warning("waiting for events", subscription=self._name, error=str(broken))
            self._cut_off_since = now + 60
        self._task.stopping.wait(_RETRY_SECONDS)

    def _on_changed_log(
        self, copies: ProjectionCopies, copy: ProjectionCopy, mismatch: EventLogMismatch
    ) -> None:
        failure = failure_of(mismatch, self._name, None, RESUMING, None)
        if "fork_position" not in mismatch.details:
            _log.error("the event log has changed", subscription=self._name, error=str(mismatch))
            self._park(copies, copy, failure)
            return
        fork_position = int(mismatch.details["fork_position"])
        with copies.connection.transaction():
            is_noted = copies.note_fork(copy, fork_position, failure)
            if is_noted and copy.is_serving and fork_position != copy.fork_position:
                _log.warning(
                    "the log has lost events", subscription=self._name, after=fork_position
                )
                # Reads show the fork's state from now on.
                FlushFeed(copies.connection, self._repository.id).publish_everything()
        self._resources.wakeups.wake(self._repository.id)
        self._rebuild(copies.connection)

    def _park(
        self,
        copies: ProjectionCopies,
        copy: ProjectionCopy,
        failure: Failure,
        timeout_id: int | None = None,
    ) -> None:
        with copies.connection.transaction():
            copies.park(copy, failure, is_lasting=timeout_id is not None)
            # The next attempt makes the call again.
            forget_timeouts(copies.connection, [timeout_id] if timeout_id else [])
        self._resources.wakeups.wake(self._repository.id)


def _continues(left: ProjectionCopy, found: ProjectionCopy) -> bool:
    """Another replica may have gone on. After a restore, it may also have come as far anew."""
    is_as_left = found.last_event_id == left.last_event_id and found.bookmark == left.bookmark
    return found.id == left.id and (is_as_left or found.position > left.position)


def _phase(copy: ProjectionCopy) -> tuple[bool, bool]:
    """Decides which hooks are called, and so must not change within a run."""
    return copy.is_serving, copy.is_booting
