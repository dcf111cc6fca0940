"""Which subscribers there are: those that are configured, are subscribed or still have items."""

from __future__ import annotations

import structlog

from projection_worker.queue.items import Items
from projection_worker.queue.subscriptions import QueueSubscriptions
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.postgres.connections import Connection
from treering.errors import SubscriberNotFound
from treering.model.queue import EventName, ItemStatus, SubscriberKind, SubscriberSummary
from treering.model.values import alternatives
from treering.model.watch import Watch

_log = structlog.get_logger()


def summaries(
    connection: Connection, repository: RepositoryConfiguration
) -> list[SubscriberSummary]:
    subscriptions = QueueSubscriptions(connection, repository.id).all()
    items = Items(connection, repository.id)
    counts, stops = items.counts(), items.stops()
    kinds = {name: each.kind for name, each in repository.subscribers.items()}
    found = []
    for name in sorted({*kinds, *counts, *(each.subscriber for each in subscriptions)}):
        own = [each for each in subscriptions if each.subscriber == name]
        kind = kinds.get(name, SubscriberKind.PULL)
        found.append(
            SubscriberSummary(
                name=name,
                kind=kind,
                events=tuple(EventName(each.module, each.event) for each in own),
                awaits_existing=any(each.existing_cursor for each in own),
                stopped_at=stops.get(name) if kind is SubscriberKind.WEBHOOK else None,
                **counts.get(name, {}),
            )
        )
    return found


def require_subscriber(
    connection: Connection,
    repository: RepositoryConfiguration,
    name: str,
    names_others: bool = True,
) -> None:
    if (
        name in repository.subscribers
        or QueueSubscriptions(connection, repository.id).has(name)
        or Items(connection, repository.id).page(name, list(ItemStatus), after=0, limit=1)
    ):
        return
    hint = " Subscribe it first."
    if names_others:
        hint = alternatives(name, [each.name for each in summaries(connection, repository)])
    raise SubscriberNotFound(f"There is no subscriber {name!r:.80}.{hint}")


def warn_of_doubts(repository: RepositoryConfiguration, subscriber: str, watch: Watch) -> None:
    for doubt in watch.doubts(repository.model.node_types):
        _log.warning("doubtful watch", subscriber=subscriber, problem=doubt)
