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
from projection_worker.publishing.queue_items import topic
from projection_worker.queue.callback_process import READY, Assignment, CallbackProcess
from projection_worker.queue.leases import Leases
from projection_worker.resources import Resources
from treering._server.config.queue import SubscriberConfiguration
from treering._server.runtime.calling import UsersCode
from treering._server.runtime.tasks import SupervisedTask
from treering.model.queue import Message
from treering.model.subscriptions import CodeKind

# Renewed while a callback runs, so it is the time after which a dead worker's items are taken over.
LEASE = timedelta(seconds=8)

_RENEW_SECONDS = 2.0
# Quick callbacks get many items at once. Those not begun within this time go back to the queue.
_ROUND_SECONDS = 0.5
_LARGEST_ROUND = 500
_START_SECONDS = 60.0
# A webhook ends its own call in time, so that its process need not be ended.
_WEBHOOK_GRACE_SECONDS = 2.0
# A subscriber that fails on a long backlog must not take the machine from the others.
_REST_PER_FAILURE_SECONDS = 0.01
_FIRST_REST_AFTER_EXIT_SECONDS = 0.1
_LONGEST_REST_SECONDS = 10.0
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
        assignment: Assignment,
        environment: Mapping[str, str],
        pause: Pause,
    ) -> None:
        self._resources = resources
        self._subscriber = subscriber
        self._assignment = assignment
        self._environment = environment
        self._pause = pause
        self._log = _log.bind(repository=assignment.repository, subscriber=subscriber.name)
        alarm = resources.wakeups.alarm(topic(assignment.repository, subscriber.name))
        self._thread = SupervisedTask(
            f"courier {assignment.repository} {subscriber.name}", 0, self._work, alarm
        )
        self._process: CallbackProcess | None = None
        self._is_ready = False
        self._round_size = 1
        self._rest_after_exit = _FIRST_REST_AFTER_EXIT_SECONDS
        # The present round: what has no result yet, and the results that are not stored yet.
        self._open: deque[Message] = deque()
        self._results: list[tuple[Message, Failed | None]] = []

    def start(self) -> None:
        # Now, so that the first item does not wait for an interpreter to start.
        self._process = CallbackProcess(self._assignment, self._environment)
        self._thread.start()

    def ask_to_stop(self) -> None:
        self._thread.ask_to_stop()

    def stop(self) -> None:
        self._thread.stop()
        self._end_process()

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
            self._thread.alarm.wait(wait)

    def _deliver(self) -> None:
        """If the database fails meanwhile, the process is ended and the leases run out."""
        size, began = len(self._open), time.monotonic()
        try:
            self._run_round()
        except BaseException:
            self._end_process()
            raise
        finally:
            unbegun, self._open = self._open, deque()
        failures = sum(failed is not None for _, failed in self._results)
        self._store(unbegun)
        went_well = not (unbegun or failures) and time.monotonic() - began < _ROUND_SECONDS / 2
        self._round_size = min(4 * size, _LARGEST_ROUND) if went_well else max(1, size // 4)
        self._rest(failures)

    def _rest(self, failures: int) -> None:
        if self._process is None:
            self._thread.stopping.wait(self._rest_after_exit)
            self._rest_after_exit = min(2 * self._rest_after_exit, _LONGEST_REST_SECONDS)
        else:
            self._rest_after_exit = _FIRST_REST_AFTER_EXIT_SECONDS
            self._thread.stopping.wait(failures * _REST_PER_FAILURE_SECONDS)

    def _run_round(self) -> None:
        if self._process is None or self._process.has_ended:
            self._end_process()
            self._process = CallbackProcess(self._assignment, self._environment)
        process, patience = self._process, _START_SECONDS
        try:
            if not self._is_ready:
                self._await(process, patience)
                self._is_ready = True
            process.begin(list(self._open), time.monotonic() + _ROUND_SECONDS)
            patience = self._subscriber.timeout.total_seconds()
            if self._subscriber.settings.webhook:
                patience += _WEBHOOK_GRACE_SECONDS
            while (result := self._await(process, patience)) != READY:
                assert not isinstance(result, str)
                self._results.append((self._open.popleft(), result))
        except TimeoutError:
            self._end_process()
            self._fail_current(f"It did not finish within {patience:g} s, and was ended.")
        except EOFError:
            self._fail_current(f"Its process ended with status {self._end_process()}.")
        except InterruptedError:
            self._end_process()

    def _await(self, process: CallbackProcess, patience: float) -> Failed | str | None:
        kind = CodeKind.WEBHOOK if self._subscriber.settings.webhook else CodeKind.CALLBACK
        with UsersCode(kind, self._subscriber.name).elsewhere():
            return self._receive(process, patience)

    def _receive(self, process: CallbackProcess, patience: float) -> Failed | str | None:
        deadline = time.monotonic() + patience
        while True:
            try:
                seconds = min(deadline - time.monotonic(), _RENEW_SECONDS)
                result: Failed | str | None = process.receive(seconds)
                return result
            except TimeoutError:
                if time.monotonic() >= deadline:
                    raise
            if self._thread.stopping.is_set():
                raise InterruptedError
            # The round's time is over, so a process that is at work will begin no other item.
            later = deque(self._open.pop() for _ in range(len(self._open) - 1))
            self._store(later)
            with self._leases() as leases:
                if not leases.extend([each.receipt for each in self._open], LEASE):
                    # It was dropped, or has gone to another worker.
                    raise InterruptedError

    def _fail_current(self, reason: str) -> None:
        if self._open:
            self._results.append((self._open.popleft(), Failed(reason)))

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

    def _end_process(self) -> int | None:
        process, self._process, self._is_ready = self._process, None, False
        return process.end() if process else None
