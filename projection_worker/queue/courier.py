"""Takes one subscriber's items to one callback process, and records how each fared."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import structlog

from projection_worker.outbound.failures import Failed
from projection_worker.outbound.http import with_grace
from projection_worker.publishing.queue_items import topic
from projection_worker.queue.assignments import SubscriberAssignment
from projection_worker.queue.leases import Leases
from projection_worker.resources import Resources
from treering._server.config.queue import SubscriberConfiguration
from treering._server.runtime.backoff import Backoff
from treering._server.runtime.calling import CallFailed, UsersCode
from treering._server.runtime.child_process import ChildCallFailed, ChildProcess
from treering._server.runtime.tasks import SupervisedTask
from treering.model.queue import Message
from treering.model.subscriptions import CodeKind

# Renewed while a callback runs, so it is the time after which a dead worker's items are taken over.
LEASE = timedelta(seconds=8)

_RENEW_SECONDS = 2.0
# Quick callbacks get many items at once. Those not begun within this time go back to the queue.
_ROUND_SECONDS = 0.5
_LARGEST_ROUND = 500
# A subscriber that fails on a long backlog must not take the machine from the others.
_REST_AFTER_FAILURE_SECONDS = 0.01
_REST_AFTER_EXITS = Backoff(first_seconds=0.1, longest_seconds=10)
_log = structlog.get_logger()


@dataclass
class Pause:
    """Shared by a subscriber's couriers: the time before which it wants to get nothing."""

    until: float = 0.0


class Courier:
    def __init__(
        self,
        resources: Resources,
        subscriber: SubscriberConfiguration,
        assignment: SubscriberAssignment,
        environment: Mapping[str, str],
        pause: Pause,
    ) -> None:
        self._resources = resources
        self._subscriber = subscriber
        self._assignment = assignment
        self._pause = pause
        self._log = _log.bind(repository=assignment.repository, subscriber=subscriber.name)
        alarm = resources.wakeups.alarm(topic(assignment.repository, subscriber.name))
        self._task = SupervisedTask(
            f"courier {assignment.repository} {subscriber.name}", 0, self._work, alarm
        )
        kind, timeout = CodeKind.CALLBACK, subscriber.timeout
        if subscriber.settings.webhook:
            kind, timeout = CodeKind.WEBHOOK, with_grace(timeout)
        code = UsersCode(kind, subscriber.name, timeout, assignment.repository)
        self._process = ChildProcess(code, assignment, environment, self._renew_lease)
        self._renew_at = 0.0
        self._round_size = 1
        # Rounds in a row that the process has not outlived.
        self._exits = 0
        # The present round: what has no result yet, and the results that are not stored yet.
        self._open: deque[Message] = deque()
        self._results: list[tuple[Message, Failed | None]] = []

    def start(self) -> None:
        # Now, so that the first item does not wait for an interpreter to start.
        self._process.start()
        self._task.start()

    def ask_to_stop(self) -> None:
        self._task.ask_to_stop()

    def stop(self) -> None:
        self._task.stop()
        self._process.end()

    @contextmanager
    def _leases(self) -> Iterator[Leases]:
        with self._resources.database.borrow() as connection:
            yield Leases(connection, self._assignment.repository, self._subscriber)

    def _work(self) -> None:
        if (wait := self._pause.until - time.monotonic()) <= 0:
            with self._leases() as leases:
                if (wait := leases.seconds_until_due()) <= 0:
                    self._open = deque(leases.claim(self._round_size, LEASE))
        if self._open:
            self._deliver()
        else:
            self._task.alarm.wait(wait)

    def _deliver(self) -> None:
        """If the database fails meanwhile, the process is ended and the leases run out."""
        size, began = len(self._open), time.monotonic()
        try:
            self._run_round()
        finally:
            unbegun, self._open = self._open, deque()
        has_failed = any(failed for _, failed in self._results)
        self._store(unbegun)
        went_well = not (unbegun or has_failed) and time.monotonic() - began < _ROUND_SECONDS / 2
        self._round_size = min(4 * size, _LARGEST_ROUND) if went_well else max(1, size // 4)
        self._exits = 0 if self._process.is_running else self._exits + 1
        if self._exits:
            self._task.stopping.wait(_REST_AFTER_EXITS.after(self._exits))
        elif has_failed:
            self._task.stopping.wait(_REST_AFTER_FAILURE_SECONDS)

    def _run_round(self) -> None:
        try:
            self._renew_at = time.monotonic() + _RENEW_SECONDS
            self._process.await_start()
            self._renew_at = time.monotonic() + _RENEW_SECONDS
            for _ in self._process.call_each(list(self._open), time.monotonic() + _ROUND_SECONDS):
                self._results.append((self._open.popleft(), None))
        except ChildCallFailed as failure:
            self._results.append((self._open.popleft(), failure.detail))
        except CallFailed as failure:
            self._results.append((self._open.popleft(), Failed(failure.reason)))
        except InterruptedError:
            pass

    def _renew_lease(self) -> None:
        """While the process is waited for."""
        if time.monotonic() < self._renew_at:
            return
        if self._task.stopping.is_set():
            raise InterruptedError
        # The round's time is over, so a process that is at work will begin no other item.
        later = deque(self._open.pop() for _ in range(len(self._open) - 1))
        self._store(later)
        with self._leases() as leases:
            if not leases.extend([each.receipt for each in self._open], LEASE):
                # It was dropped, or has gone to another worker.
                raise InterruptedError
        self._renew_at = time.monotonic() + _RENEW_SECONDS

    def _store(self, unbegun: deque[Message]) -> None:
        results, self._results = self._results, []
        with self._leases() as leases:
            leases.acknowledge([each.receipt for each, failed in results if not failed])
            for message, failed in results:
                if failed and failed.is_gone:
                    self._log.error("stopped until it is resumed", reason=failed.reason)
                    leases.stop()
                    leases.release([message.receipt])
                elif failed:
                    self._note(message, failed)
                    leases.fail([message.receipt], failed)
            leases.release([each.receipt for each in unbegun])

    def _note(self, message: Message, failed: Failed) -> None:
        if failed.retry_after:
            self._pause.until = time.monotonic() + failed.retry_after
        is_last = failed.is_too_deep or message.attempt >= self._subscriber.settings.attempts
        log = self._log.error if is_last else self._log.warning
        log("item failed", id=message.id, attempt=message.attempt, reason=failed.reason[:1_000])
