"""Takes all waiting requests into one transaction, decides each in turn, and commits."""

from __future__ import annotations

import asyncio
import queue
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from command_service import metrics
from command_service.log.event_log import schema_of
from command_service.log.transaction import Transaction
from command_service.writing.counting import count_when_done
from command_service.writing.group_commit import GroupCommit
from command_service.writing.requests import Chain, Outcome, Request, RequestGroup
from command_service.writing.waiting_room import WaitingRoom
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.outages import OUTAGES, unavailable
from treering._server.postgres.connections import Database, OwnConnection
from treering._server.postgres.wakeups import Wakeups
from treering._server.rpc.server import as_reported
from treering._server.runtime.tasks import SupervisedTask
from treering.errors import ServiceUnavailable, TreeringError
from treering.model.content_model import ContentModel

_BATCH_REQUESTS = 2_000


class Writer:
    def __init__(self, model: ContentModel, database: Database, wakeups: Wakeups) -> None:
        self.graph = UnitOfWork(schema_of(model.repository))
        self.waiting_room = WaitingRoom()
        self._model = model
        self._wakeups = wakeups
        self._connection = OwnConnection(database)
        self._arriving: queue.SimpleQueue[RequestGroup] = queue.SimpleQueue()
        self._taken: deque[RequestGroup] = deque()
        # After a failover, stamps rise even if the new server's clock is behind the old one's.
        self._not_before: datetime | None = None
        self._thread = SupervisedTask(f"writer {model.repository}", 0, self._write_waiting)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._thread.stop()
        self._connection.close()

    def submit(
        self, requests: Sequence[Request | TreeringError], chain: Chain | None = None
    ) -> Future[list[Outcome]]:
        """Resolves after the commit. The outcomes end early where the chain breaks."""
        return self._queue(RequestGroup(requests, chain)).done

    def submit_for_caller(
        self, requests: Sequence[Request | TreeringError], chain: Chain | None = None
    ) -> asyncio.Future[list[Outcome]]:
        """Likewise. Cancelling the result stops the requests, unless they have been decided."""
        group = self._queue(RequestGroup(requests, chain))
        done = asyncio.wrap_future(group.done)
        done.add_done_callback(lambda _: group.abandon() if done.cancelled() else None)
        return done

    def _queue(self, group: RequestGroup) -> RequestGroup:
        count_when_done(self._model.repository, group)
        self._arriving.put(group)
        return group

    def _write_waiting(self) -> None:
        with suppress(queue.Empty):
            while sum(len(group.requests) for group in self._taken) < _BATCH_REQUESTS:
                group = self._arriving.get(block=not self._taken, timeout=0.2)
                if group.done.set_running_or_notify_cancel():
                    self._taken.append(group)
                elif group.chain:
                    group.chain.is_broken = True
        if not self._taken:
            return
        try:
            for outcomes in self._commit(list(self._taken)):
                self._taken.popleft().done.set_result(outcomes)
        except Exception as error:
            # Nothing says which request is at fault, so each gets a transaction of its own.
            while self._taken:
                group = self._taken.popleft()
                group.done.set_result(
                    [x for each in group.requests for x in self._alone(each, group, error)]
                )
        # Only now, so that the callers get their answers before the streams get to work.
        self._wakeups.wake(self._model.repository)

    def _alone(
        self, request: Request | TreeringError, group: RequestGroup, cause: Exception
    ) -> list[Outcome]:
        if group.chain and group.chain.is_broken:
            return []
        try:
            if isinstance(cause, ServiceUnavailable):
                raise cause
            return self._commit([replace(group, requests=[request])])[0]
        except Exception as error:
            failure = as_reported(error, "a request")
            if group.chain and group.chain.ends_with(failure):
                group.chain.is_broken = True
            return [failure]

    def _commit(self, groups: list[RequestGroup]) -> list[list[Outcome]]:
        """The outcomes of as many jobs as there was time for."""
        connection, is_committing, started = None, False, time.monotonic()
        try:
            connection = self._connection.get()
            with connection.transaction():
                transaction = Transaction(connection, self.graph, self._model, self._not_before)
                self._not_before = transaction.now + timedelta(microseconds=1)
                commit = GroupCommit(transaction, groups)
                outcomes = commit.decide()
                commit.write(self._wakeups.notification(self._model.repository))
                is_committing = True
        except OUTAGES as error:
            # A commit that was cut off may have happened, so its requests must not run again.
            if connection is None or is_committing:
                raise unavailable(error) from None
            raise
        metrics.BATCH_SECONDS.observe_since(started, self._model.repository)
        self.graph.committed(transaction.bookmark)
        for chain in commit.broken_chains:
            chain.is_broken = True
        return outcomes
