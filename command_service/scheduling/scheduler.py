"""Looks once a second for what is due, and sleeps no longer than until then."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Iterator
from concurrent.futures import wait

from command_service.remote_hooks import RemoteHooks
from command_service.repository import Repository
from command_service.scheduling.clock import DateClock
from command_service.scheduling.running import DueRequest
from command_service.scheduling.store import ScheduleStore, Stored
from command_service.writing.requests import Chain, Outcome, Request
from treering._server.access.tokens import Tokens
from treering._server.postgres.connections import Connection, Database
from treering._server.runtime.tasks import SupervisedTask
from treering.errors import ServiceUnavailable, TreeringError
from treering.model.content_model import ContentModel
from treering.model.schedule import ScheduleStatus

_REQUESTS_AT_ONCE = 100
# With slow remote hooks, a group ends by time rather than by size.
_GROUP_SECONDS = 0.1
# While another replica has the turn.
_PAUSE_SECONDS = 0.1
_START_SECONDS = 10


class Scheduler:
    def __init__(
        self,
        repository: Repository,
        model: ContentModel,
        database: Database,
        remote_hooks: RemoteHooks,
        tokens: Tokens | None,
    ) -> None:
        self.repository = repository
        self._clock = DateClock(model)
        self._database = database
        self._remote_hooks = remote_hooks
        self._tokens = tokens
        self._has_caught_up = threading.Event()
        self._task = SupervisedTask(f"schedule {repository.id}", 0, self._do_what_is_due)

    def set_up(self, connection: Connection) -> None:
        (store := ScheduleStore(connection, self.repository.id)).set_up()
        store.cancel_those_of_production()
        self._clock.forget_other_models(connection)

    def start(self) -> None:
        """After an upgrade or an outage, dates have taken effect before the service is ready."""
        with self._database.borrow() as connection:
            self.set_up(connection)
        self._task.start()
        if self._clock.is_needed:
            self._has_caught_up.wait(_START_SECONDS)

    def stop(self) -> None:
        self._task.stop()

    def tidy(self, connection: Connection) -> Iterator[None]:
        return ScheduleStore(connection, self.repository.id).forget_old()

    def wake(self) -> None:
        self._task.alarm.ring()

    def _do_what_is_due(self) -> None:
        with self._database.borrow() as connection:
            store = ScheduleStore(connection, self.repository.id)
            seconds = min(store.seconds_until_due(), self._clock.seconds_until_due(connection))
            if seconds > 0:
                self._has_caught_up.set()
            else:
                store.cancel_those_of_production()
                # One replica at a time, so that remote hooks are not asked by each.
                with connection.transaction():
                    if store.take_turn():
                        return self._take_step(store)
                seconds = _PAUSE_SECONDS
        return self._task.alarm.wait(seconds)

    def _take_step(self, store: ScheduleStore) -> None:
        """Requests go first, since one that is late may have been meant to move a date."""
        if due := store.page([ScheduleStatus.WAITING], limit=_REQUESTS_AT_ONCE, only_due=True):
            self._run(asyncio.run(self._past_remote_hooks(due)))
        elif self._clock.is_needed:
            self._require_success(Request(self._clock.advance))

    async def _past_remote_hooks(self, due: list[Stored]) -> list[DueRequest]:
        group, deadline = [], time.monotonic() + _GROUP_SECONDS
        for stored in due:
            group.append(request := DueRequest(self.repository, stored, self._tokens))
            await request.ask(self._remote_hooks)
            if time.monotonic() > deadline:
                break
        return group

    def _run(self, group: list[DueRequest]) -> None:
        """The first failure ends it, so that none overtakes another."""
        outcomes = self._submit([each.for_the_writer() for each in group])
        for request, outcome in zip(group, outcomes, strict=False):
            if isinstance(outcome, ServiceUnavailable):
                raise outcome
            if isinstance(outcome, TreeringError):
                # It has cost its transaction, and would do so for ever.
                request.refusal = outcome
                self._require_success(request.for_the_writer())

    def _require_success(self, request: Request) -> None:
        for outcome in self._submit([request]):
            if isinstance(outcome, TreeringError):
                raise outcome

    def _submit(self, requests: list[Request]) -> list[Outcome]:
        outcomes = self.repository.writer.submit(requests, Chain())
        while not wait([outcomes], timeout=_PAUSE_SECONDS).done:
            if self._task.stopping.is_set():
                outcomes.cancel()
                return []
        return outcomes.result()
