"""Takes all waiting requests into one transaction, decides each in turn, and commits."""

from __future__ import annotations

import asyncio
import queue
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import takewhile

from command_service import metrics
from command_service.log.transaction import Transaction
from command_service.writing.counting import count_when_done
from command_service.writing.group_commit import GroupCommit
from command_service.writing.requests import Chain, Outcome, Request, RequestGroup
from command_service.writing.waiting_room import WaitingRoom
from command_service.writing.workbench import Workbench
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.outages import OUTAGES, unavailable
from treering._server.postgres.connections import Connection, Database
from treering._server.postgres.wakeups import Wakeups
from treering._server.rpc.server import as_reported
from treering._server.runtime.calling import CallTimedOut
from treering._server.runtime.tasks import SupervisedTask
from treering.errors import ServiceUnavailable, TreeringError
from treering.model.processes import FailureCause

_TRANSACTION_REQUESTS = 2_000
# A commit costs as much as ten commands. So when it has answered so many callers at once, the
# writer waits a moment for them to come back.
_CROWD = 4
_GATHERING_SECONDS = 0.006


class Writer:
    def __init__(
        self, repository: RepositoryConfiguration, database: Database, wakeups: Wakeups
    ) -> None:
        self.workbench = Workbench(repository, database)
        self.waiting_room = WaitingRoom(repository.id)
        self._model = repository.model
        self._wakeups = wakeups
        self._arriving: queue.SimpleQueue[RequestGroup] = queue.SimpleQueue()
        self._taken: deque[RequestGroup] = deque()
        self._expected = 0
        # After a failover, stamps rise even if the new server's clock is behind the old one's.
        self._not_before: datetime | None = None
        self._task = SupervisedTask(f"writer {repository.id}", 0, self._write_waiting)

    def start(self) -> None:
        self._task.start()

    def stop(self) -> None:
        self.workbench.ask_to_stop()
        self._task.stop()
        self.workbench.close()

    def submit(
        self, requests: Sequence[Request | TreeringError], chain: Chain | None = None
    ) -> Future[list[Outcome]]:
        """Resolves after the commit. The outcomes end early where the chain breaks."""
        return self._queue(RequestGroup(requests, chain)).done

    def submit_for_caller(
        self,
        requests: Sequence[Request | TreeringError],
        chain: Chain | None = None,
        on_decided: Callable[[], object] = lambda: None,
    ) -> asyncio.Future[list[Outcome]]:
        """Likewise. Cancelling the result stops the requests, unless they have been decided."""
        group = self._queue(RequestGroup(requests, chain, on_decided=on_decided))
        done = asyncio.wrap_future(group.done)
        done.add_done_callback(lambda _: group.abandon() if done.cancelled() else None)
        return done

    async def submit_if_room(
        self, requests: Sequence[Request | TreeringError], size: int
    ) -> list[Outcome]:
        """They hold one place in the waiting room until they are answered."""
        leave = self.waiting_room.enter(size)
        try:
            return await self.submit_for_caller(requests) if requests else []
        finally:
            leave()

    def _queue(self, group: RequestGroup) -> RequestGroup:
        count_when_done(self._model.repository, group)
        self._arriving.put(group)
        return group

    def _write_waiting(self) -> None:
        self._take_arrivals()
        if not self._taken:
            with suppress(ServiceUnavailable):
                self._mend()
            return
        try:
            if not (answers := self._commit(self._next_groups())):
                self._make_way()
            answered = [self._taken.popleft() for _ in answers]
            if (callers := sum(not each.chain for each in answered)) >= _CROWD:
                self._expected = callers + len(self._taken) + self._arriving.qsize()
            for group, outcomes in zip(answered, answers, strict=True):
                group.done.set_result(outcomes)
        except Exception as error:
            # Nothing says which request is at fault, so each gets a transaction of its own.
            while self._taken:
                group = self._taken.popleft()
                group.done.set_result(
                    [x for each in group.requests for x in self._alone(each, group, error)]
                )
        # Only now, so that the callers get their answers before the streams get to work.
        self._wakeups.wake(self._model.repository)

    def _take_arrivals(self) -> None:
        expected, self._expected = self._expected, 0
        until = time.monotonic() + _GATHERING_SECONDS
        with suppress(queue.Empty):
            while sum(len(group.requests) for group in self._taken) < _TRANSACTION_REQUESTS:
                patience = max(0, until - time.monotonic()) if len(self._taken) < expected else 0
                group = self._arriving.get(timeout=patience if self._taken else 0.2)
                if group.done.set_running_or_notify_cancel():
                    self._taken.append(group)
                elif group.chain:
                    group.chain.is_broken = True

    def _next_groups(self) -> list[RequestGroup]:
        """A group on which a hook has timed out gets a transaction of its own."""
        return list(takewhile(lambda x: not x.timeouts, self._taken)) or [self._taken[0]]

    def _make_way(self) -> None:
        """So that a stream on which hooks time out again and again does not keep the writer."""
        first = self._taken[0]
        if first.timeouts > 1:
            stream = first.chain or first
            self._taken = deque(sorted(self._taken, key=lambda x: (x.chain or x) is stream))

    def _mend(self) -> None:
        if not self.workbench.is_whole:
            try:
                self.workbench.mend()
            except ServiceUnavailable as failure:
                self._task.note_failure(failure, FailureCause.OTHER)
                raise
            self._task.note_success()

    def _alone(
        self, request: Request | TreeringError, group: RequestGroup, cause: Exception
    ) -> list[Outcome]:
        if group.chain and group.chain.is_broken:
            return []
        try:
            if isinstance(cause, ServiceUnavailable):
                raise cause
            while not (outcomes := self._commit([replace(group, requests=[request])])):
                continue
            return outcomes[0]
        except Exception as error:
            failure = _timeout_of(request) or as_reported(error, "a request")
            if group.chain and group.chain.ends_with(failure):
                group.chain.is_broken = True
            return [failure]

    def _commit(self, groups: list[RequestGroup]) -> list[list[Outcome]]:
        """The outcomes of as many groups as there was time for: none, if a hook has timed out."""
        workbench = self.workbench
        try:
            self._mend()
            connection = workbench.connection()
        except OUTAGES as error:
            raise unavailable(error) from None
        try:
            return workbench.run(partial(self._transact, connection, groups))
        except CallTimedOut as timeout:
            workbench.handler.note_timeout(timeout)
            return []
        finally:
            # Before the answers, so that whoever is refused finds the error in status.
            workbench.hook_errors.store_noted()

    def _transact(self, connection: Connection, groups: list[RequestGroup]) -> list[list[Outcome]]:
        graph, is_committing, started = self.workbench.graph, False, time.monotonic()
        try:
            with connection.transaction():
                transaction = Transaction(connection, graph, self._model, self._not_before)
                self._not_before = transaction.now + timedelta(microseconds=1)
                commit = GroupCommit(transaction, self.workbench.handler, groups)
                outcomes = commit.decide()
                for group in groups[: len(outcomes)]:
                    group.on_decided()
                commit.write(self._wakeups.notification(self._model.repository))
                is_committing = True
        except OUTAGES as error:
            # A commit that was cut off may have happened, so its requests must not run again.
            if is_committing:
                raise unavailable(error) from None
            raise
        metrics.TRANSACTION_SECONDS.observe_since(started, self._model.repository)
        graph.committed(transaction.bookmark)
        for chain in commit.broken_chains:
            chain.is_broken = True
        return outcomes


def _timeout_of(request: Request | TreeringError) -> TreeringError | None:
    """A client that heard of an outage instead would send the request again, and it would hang.

    A flow's request has no commands of its own, and only loses a document to a timeout.
    """
    if isinstance(request, Request) and request.commands:
        return next(iter(request.hangs.failures.values()), None)
    return None
