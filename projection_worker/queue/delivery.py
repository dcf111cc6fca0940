"""All that the queue does in the background, for one repository."""

from __future__ import annotations

import os
from contextlib import ExitStack

from projection_worker.queue.assignments import SubscriberAssignment, assignment_for
from projection_worker.queue.courier import Courier, Pause
from projection_worker.queue.existing_content import ExistingContent
from projection_worker.queue.subscribers import warn_of_doubts
from projection_worker.queue.subscriptions import QueueSubscriptions
from projection_worker.resources import Resources
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.runtime.tasks import SupervisedTask, running
from treering._server.runtime.waiting import POLL_SECONDS
from treering._server.safe_copy import copied_at
from treering.model.queue import SubscriberKind

# Between the steps that queue existing content, to leave room for the catch-up.
_STEP_PAUSE_SECONDS = 0.02
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]", "": "127.0.0.1"}


def assignments(repository: RepositoryConfiguration) -> list[SubscriberAssignment]:
    """Raises if a callback or webhook cannot be used."""
    pushed = (x for x in repository.subscribers.values() if x.kind is not SubscriberKind.PULL)
    return [assignment_for(repository, each) for each in pushed]


def existing_content_topic(repository: str) -> str:
    return f"existing {repository}"


class Delivery:
    def __init__(
        self, resources: Resources, repository: RepositoryConfiguration, address: str
    ) -> None:
        """`address` is where this worker listens."""
        host, _, port = address.rpartition(":")
        environment = os.environ | {
            "TREERING_COMMAND_ADDRESS": resources.command_address,
            "TREERING_WORKER_ADDRESS": f"{_LOOPBACK.get(host, host)}:{port}",
            "TREERING_REPOSITORY": repository.id,
            "TREERING_TOKEN": resources.credentials.token,
        }
        self._resources = resources
        self._repository = repository
        for each in repository.subscribers.values():
            warn_of_doubts(repository, each.name, each.settings.watch)
        self._couriers: list[Courier] = []
        for assignment in assignments(repository):
            subscriber, pause = repository.subscribers[assignment.subscriber], Pause()
            self._couriers += (
                Courier(resources, subscriber, assignment, environment, pause)
                for _ in range(subscriber.settings.concurrency)
            )
        alarm = resources.wakeups.alarm(existing_content_topic(repository.id))
        self._existing = SupervisedTask(
            f"existing content {repository.id}", 0, self._queue_existing, alarm
        )
        self._started = ExitStack()

    def set_up(self) -> None:
        with self._resources.database.borrow() as connection:
            subscriptions = QueueSubscriptions(connection, self._repository.id)
            subscriptions.configure(self._repository.subscribers.values())
            if copied := copied_at(connection):
                subscriptions.forget_unconfigured(before=copied)

    def start(self) -> None:
        self.set_up()
        running(self._started, self._existing)
        for courier in self._couriers:
            running(self._started, courier)

    def stop(self) -> None:
        self._existing.ask_to_stop()
        for courier in self._couriers:
            courier.ask_to_stop()
        self._started.close()

    def _queue_existing(self) -> None:
        with self._resources.database.borrow() as connection:
            has_stepped = ExistingContent(connection, self._repository).step()
        self._existing.alarm.wait(_STEP_PAUSE_SECONDS if has_stepped else POLL_SECONDS)
