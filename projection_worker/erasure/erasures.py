"""Goes through the worker's stores as copies reach an erasure's event.

The event has no values, so the content graph looks them up just before it forgets them. A copy that
is behind may yet quote them, from its own tables or from events that it has fetched. So their
digests are kept until it has come as far, and the stores are gone through once more.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import msgspec

from projection_worker.erasure.stores import STORES, erase_idle_copies
from projection_worker.subscriptions.copies import ProjectionCopy
from projection_worker.subscriptions.running import RunningSubscription
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.settings import CONTENT_GRAPH
from treering._server.erasure.erased import Erased, texts_of
from treering._server.graph.erasing import values_of, versions_of
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json
from treering.model.documents import METADATA
from treering.model.events import Envelope, ValuesWereErased

_SQL = Statements(__package__, "erasures.sql")


class Erasures:
    def __init__(self, repository: RepositoryConfiguration) -> None:
        self._key: dict[str, Any] = {"repository": repository.id}
        self._subscriptions = list(repository.projections)

    def prepare(
        self,
        connection: Connection,
        copy: ProjectionCopy,
        event: ValuesWereErased,
        envelope: Envelope,
    ) -> Callable[[], None]:
        key = self._key | {"copy": copy.id, "event_id": envelope.id, "position": envelope.position}
        if copy.is_serving and copy.subscription == CONTENT_GRAPH:
            erased = _looked_up(connection, copy, event, envelope.position)
            return partial(self._lead, connection, key, erased)
        return partial(self._follow, connection, key)

    def _lead(self, connection: Connection, key: dict[str, Any], erased: Erased) -> None:
        connection.execute(_SQL("lock"), key)
        noted = {"erased": as_json(erased), "subscriptions": self._subscriptions}
        connection.execute(_SQL("note"), key | noted)
        self._mend(connection, erased)

    def _follow(self, connection: Connection, key: dict[str, Any]) -> None:
        connection.execute(_SQL("lock"), key)
        if row := connection.execute(_SQL("noted"), key).fetchone():
            connection.execute(_SQL("reach"), key)
            self._mend(connection, msgspec.json.decode(row[0], type=Erased))

    def _mend(self, connection: Connection, erased: Erased) -> None:
        erase_idle_copies(connection, erased, self._subscriptions)
        for mend in (x for store in STORES for x in store(connection, erased)):
            mend.run()

    def follow_up(
        self, connection: Connection, subscriptions: Iterable[RunningSubscription]
    ) -> None:
        """What a batch cannot do."""
        if connection.execute(_SQL("any"), self._key).rowcount:
            connection.execute(_SQL("stop_waiting"), self._key)
            for each in subscriptions:
                each.replace_copies_with_erased_values(connection)


def _looked_up(
    connection: Connection, copy: ProjectionCopy, event: ValuesWereErased, position: int
) -> Erased:
    nodes = {each.node_aggregate_id: each for each in event.nodes if each.names}
    lost = (
        (name, value, rest)
        for version in versions_of(connection, copy.schema, nodes)
        for name, value in values_of(version.node)
        if (rest := nodes[version.aggregate_id].rest_of(name, value)) != value
    )
    texts = texts_of(connection, copy.schema, lost, nodes)
    touched = connection.execute(_SQL("touched_at", copy.schema), [as_json(list(nodes))])
    ((oldest, since),) = connection.execute(_SQL("oldest_moment", copy.schema))
    # A flow's stamps are no values.
    loses_values = any(each.names != (METADATA,) for each in nodes.values())
    return Erased(
        repository=copy.repository,
        nodes=nodes,
        texts=texts,
        author=event.erased_author,
        position=position,
        touched_at=frozenset(x for (x,) in touched if x),
        known_after=oldest if loses_values else 0,
        known_since=since if loses_values else None,
    )
