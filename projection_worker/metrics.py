"""What the worker looks up for Prometheus. All replicas read the same from their database."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager

import grpc

from projection_worker.queue.items import Items
from projection_worker.resources import Resources
from projection_worker.schemas import WORKER_SCHEMA
from projection_worker.status.stalls import Stalls
from projection_worker.subscriptions.copies import all_copies
from projection_worker.subscriptions.running import RunningSubscription
from projection_worker.subscriptions.suspensions import Suspensions
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.postgres.connections import Connection
from treering._server.postgres.hook_errors import StoredErrors
from treering._server.postgres.statements import Statements, text_array
from treering._server.telemetry.database import DatabaseSource
from treering._server.telemetry.metrics import Lookup, Sample, scraped
from treering._server.telemetry.vitals import UNCLEARED_ERRORS
from treering.model.queue import ItemStatus, SubscriberKind
from treering.model.subscriptions import SubscriptionStatus

_SUBSCRIPTION = ("repository", "subscription")
_SUBSCRIBER = ("repository", "subscriber")
_PURGER = ("repository", "purger")

COMMAND_SERVICE_UP = Lookup(
    "treering_command_service_up", "1 if the command service told this worker the log's head."
)
POSITION = Lookup("treering_subscription_position", "The last event applied.", _SUBSCRIPTION)
LAG = Lookup("treering_subscription_lag_events", "Events not yet applied.", _SUBSCRIPTION)
STATUS = Lookup(
    "treering_subscription_status", "1 for the present status.", (*_SUBSCRIPTION, "status")
)
REBUILD_LAG = Lookup(
    "treering_rebuild_lag_events", "Events that a rebuild has yet to apply.", _SUBSCRIPTION
)
REBUILD_PARKED = Lookup("treering_rebuild_parked", "1 if a rebuild keeps failing.", _SUBSCRIPTION)
STALLED = Lookup(
    "treering_subscription_stalled_seconds",
    "For how long it, or its rebuild, has had work to do without getting on.",
    _SUBSCRIPTION,
)
HOOK_SUSPENDED = Lookup(
    "treering_hook_suspended", "1 if repeated timeouts have suspended it.", (*_SUBSCRIPTION, "hook")
)
QUEUE_ITEMS = Lookup("treering_queue_items", "Items that are not done.", (*_SUBSCRIBER, "status"))
QUEUE_AGE = Lookup(
    "treering_queue_oldest_age_seconds", "The age of the oldest queued or busy item.", _SUBSCRIBER
)
HELD_KEYS = Lookup("treering_queue_held_keys", "Nodes whose events an error holds.", _SUBSCRIBER)
SUBSCRIBER_STOPPED = Lookup(
    "treering_subscriber_stopped", "1 if HTTP 410 has stopped the webhook.", _SUBSCRIBER
)
PURGER_STOPPED = Lookup("treering_purger_stopped", "1 if HTTP 410 has stopped it.", _PURGER)
PURGER_FAILING = Lookup(
    "treering_purger_failing_seconds", "The time since the first of its present failures.", _PURGER
)
PURGER_LAG = Lookup("treering_purger_lag_flushes", "Flushes not yet purged.", _PURGER)
PURGER_AGE = Lookup("treering_purger_lag_seconds", "The age of the oldest of them.", _PURGER)

# Clients can subscribe under any name, so those that the configuration lacks share a label.
UNCONFIGURED = "(unconfigured)"
# For each status of a repository.
COUNTED_ITEMS = 50_000

_SQL = Statements(__package__, "metrics.sql")
_ITEM_STATUSES = [ItemStatus.QUEUED, ItemStatus.BUSY, ItemStatus.ERROR]
_STATUSES = [SubscriptionStatus.BOOTING, SubscriptionStatus.ACTIVE, SubscriptionStatus.ERROR]
_HEAD_SECONDS = 1

RunningSubscriptions = Mapping[str, Mapping[str, RunningSubscription]]


def watching(
    resources: Resources, running: RunningSubscriptions, stalls: Stalls
) -> AbstractContextManager[None]:
    repositories = resources.configuration.repositories
    heads = _Heads(resources, running)

    def stored(connection: Connection) -> Iterator[Sample]:
        for repository in repositories.values():
            yield from _subscriptions(connection, repository, heads.of(repository.id), stalls)
            yield from _hook_errors(connection, repository)
            yield from _queue(connection, repository)
            yield from _stops(connection, repository)
            yield from _purgers(connection, repository)

    # Heads before positions, so that what is written in between does not show as lag.
    return scraped(heads.ask, DatabaseSource(resources.database, stored))


class _Heads:
    """A subscription that is parked or hangs no longer hears of the head, so a scrape asks."""

    def __init__(self, resources: Resources, running: RunningSubscriptions) -> None:
        self._resources = resources
        self._running = running
        self._told: dict[str, int] = {}
        self._is_up = False

    def ask(self) -> list[Sample]:
        deadline = time.monotonic() + _HEAD_SECONDS
        try:
            for name in self._running:
                self._told[name] = self._resources.head(name, deadline - time.monotonic())
            self._is_up = True
        except grpc.RpcError:
            self._is_up = False
        return [COMMAND_SERVICE_UP.of(self._is_up)]

    def of(self, repository: str) -> int:
        """The last one known, if the command service is away."""
        told = self._told.get(repository, 0)
        heard = (each.head for each in self._running[repository].values())
        return told if self._is_up else max([told, *heard])


def _subscriptions(
    connection: Connection, repository: RepositoryConfiguration, head: int, stalls: Stalls
) -> Iterator[Sample]:
    copies = all_copies(connection, repository.id)
    rebuilds = {each.subscription: each for each in copies if not each.is_serving}
    for copy in copies:
        if copy.subscription not in repository.projections:
            continue
        labels, lag = (repository.id, copy.subscription), max(0, head - copy.position)
        if copy.is_serving:
            yield POSITION.of(copy.position, *labels)
            yield LAG.of(lag, *labels)
            yield STALLED.of(stalls.seconds(rebuilds.get(copy.subscription, copy)), *labels)
            yield from (STATUS.of(each is copy.status, *labels, each.value) for each in _STATUSES)
        else:
            yield REBUILD_LAG.of(lag, *labels)
            yield REBUILD_PARKED.of(copy.is_parked, *labels)


def _hook_errors(connection: Connection, repository: RepositoryConfiguration) -> Iterator[Sample]:
    for name, projection in repository.projections.items():
        stored = StoredErrors(connection, WORKER_SCHEMA, repository.id, name)
        counts = stored.counts(each.name for each in projection.hooks)
        yield from (UNCLEARED_ERRORS.of(n, repository.id, name, hook) for hook, n in counts.items())
        suspended = {each.hook for each in Suspensions(connection, repository.id, name).all()}
        for hook in projection.hooks:
            yield HOOK_SUSPENDED.of(hook.name in suspended, repository.id, name, hook.name)


def _queue(connection: Connection, repository: RepositoryConfiguration) -> Iterator[Sample]:
    ages = dict.fromkeys(repository.subscribers, 0.0)
    counts = Counter({(name, status.value): 0 for name in ages for status in _ITEM_STATUSES})
    parameters = {
        "repository": repository.id,
        "subscribers": text_array(list(ages)),
        "statuses": text_array(_ITEM_STATUSES),
        "limit": COUNTED_ITEMS,
    }
    ages.update(connection.execute(_SQL("next_items"), parameters).fetchall())
    held = Counter(dict.fromkeys(ages, 0))
    for subscriber, status, count, age, keys in connection.execute(_SQL("queue"), parameters):
        name = subscriber if subscriber in repository.subscribers else UNCONFIGURED
        counts[name, status] += count
        held[name] += keys
        if status != ItemStatus.ERROR:
            ages[name] = max(ages.get(name, 0), age)
    yield from (QUEUE_ITEMS.of(count, repository.id, *key) for key, count in counts.items())
    yield from (QUEUE_AGE.of(max(0, age), repository.id, name) for name, age in ages.items())
    yield from (HELD_KEYS.of(count, repository.id, name) for name, count in held.items())


def _stops(connection: Connection, repository: RepositoryConfiguration) -> Iterator[Sample]:
    stops = Items(connection, repository.id).stops()
    for name, each in repository.subscribers.items():
        is_stopped = each.kind is SubscriberKind.WEBHOOK and name in stops
        yield SUBSCRIBER_STOPPED.of(is_stopped, repository.id, name)


def _purgers(connection: Connection, repository: RepositoryConfiguration) -> Iterator[Sample]:
    rows = connection.execute(_SQL("purgers"), {"repository": repository.id})
    for name, flushes, age, failing_seconds, is_stopped in rows:
        if name in repository.purgers:
            yield PURGER_LAG.of(flushes, repository.id, name)
            yield PURGER_AGE.of(max(0, age), repository.id, name)
            yield PURGER_FAILING.of(max(0, failing_seconds), repository.id, name)
            yield PURGER_STOPPED.of(is_stopped, repository.id, name)
