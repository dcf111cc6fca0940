"""Fills a second copy beside the serving one, and switches over at exactly its position."""

from __future__ import annotations

from contextlib import closing

from msgspec.structs import replace

from projection_worker.subscriptions.batch import CatchUpBatch
from projection_worker.subscriptions.copies import ProjectionCopies, ProjectionCopy
from projection_worker.subscriptions.event_feed import EventFeed, FeedBroken
from projection_worker.subscriptions.missed import Missed, edges_after, owed_after
from projection_worker.subscriptions.notices import Notices
from projection_worker.subscriptions.runner import Restart, Runner


class _Doubt(Exception):
    """The log seems to lack events that the serving copy has applied."""


class Rebuilder(Runner):
    """It never passes the serving copy. So each event reaches notifying hooks once: through the
    old copy before the switch, or through the new one after it. A hook that the old copy had to
    leave out is owed those events, and gets them here as new ones."""

    is_serving = False

    def _idle(self, copy: ProjectionCopy | None) -> None:
        self._instances = None
        if copy is not None:
            super()._idle(copy)
            return
        # It may have nothing to do for weeks.
        self._task.alarm.wait()

    def _follow(self, copies: ProjectionCopies, copy: ProjectionCopy, feed: EventFeed) -> None:
        self._locked = copy
        feed.receive()
        try:
            while not self._locked.is_serving and not self._task.stopping.is_set():
                self._run(copies, copy.id, feed, even_without_events=True)
        except _Doubt:
            self._ask_the_log_about(copies, _serving(copies, lock=False))

    def _ask_the_log_about(self, copies: ProjectionCopies, serving: ProjectionCopy) -> None:
        """Its own runner may be parked, or lack the code for it."""
        try:
            with closing(EventFeed(self._resources, serving)) as feed:
                feed.receive()
        except FeedBroken as broken:
            self._on_broken_feed(copies, serving, broken)

    def _owed(self, copies: ProjectionCopies, copy: ProjectionCopy) -> frozenset[str]:
        return owed_after(_missed(_serving(copies, lock=False)), copy.position)

    def _fill(self, copies: ProjectionCopies, batch: CatchUpBatch, feed: EventFeed) -> None:
        serving = _serving(copies, lock=False)
        target = _target(serving, batch.copy, feed)
        self._apply(batch, _reach(batch, serving, target))
        if batch.copy.position < target:
            return
        batch.write()
        serving = _serving(copies, lock=True)
        target = _target(serving, batch.copy, feed)
        if _reach(batch, serving, target) < target:
            return
        batch.apply(target, size=None)
        if batch.copy.position < target:
            return
        if not _agree(serving, batch.copy):
            raise _Doubt
        batch.write()
        if serving.has_lost_its_log:
            copies.forget_errors_after(batch.copy.position)
            copies.suspensions.rewind(batch.copy.position)
            for each in self._dependents:
                each.take_back(copies.connection, serving, batch.copy)
        copies.remove(serving)
        copies.schemas.show(batch.copy.id)
        Notices(copies.connection, batch.copy).release()
        batch.copy = replace(
            batch.copy,
            is_serving=True,
            boot_until=(serving.fork_position or 0)
            if serving.has_lost_its_log
            else serving.boot_until,
            hook_error_count=batch.copy.hook_error_count + serving.hook_error_count,
        )


def _serving(copies: ProjectionCopies, lock: bool) -> ProjectionCopy:
    if serving := copies.find(is_serving=True, lock=lock):
        return serving
    raise Restart


def _target(serving: ProjectionCopy, rebuilt: ProjectionCopy, feed: EventFeed) -> int:
    if serving.has_lost_its_log and serving.fork_position is None:
        return max(feed.head, rebuilt.position)
    # What follows a fork is new, and must reach notifying hooks through the serving copy.
    target = serving.position if serving.fork_position is None else serving.fork_position
    if not feed.reaches(target):
        raise _Doubt
    return target


def _missed(serving: ProjectionCopy) -> Missed:
    """Positions in one log say nothing about another."""
    return {} if serving.has_lost_its_log and serving.fork_position is None else serving.missed


def _reach(batch: CatchUpBatch, serving: ProjectionCopy, target: int) -> int:
    """To each hook a batch's events are all old or all new, since it may sum them up later."""
    missed, position = _missed(serving), batch.copy.position
    if owed_after(missed, position) != batch.owed:
        return position
    return min([target, *edges_after(missed, position)])


def _agree(serving: ProjectionCopy, rebuilt: ProjectionCopy) -> bool:
    if serving.fork_position is not None:
        return rebuilt.position == serving.fork_position
    return serving.has_lost_its_log or rebuilt.last_event_id == serving.last_event_id
