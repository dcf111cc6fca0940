"""The state that a read asks for."""

from __future__ import annotations

from functools import lru_cache

from projection_worker.content_graph.moments import Moments
from projection_worker.runtime import not_reached
from projection_worker.subscriptions.copies import Copies, Copy
from treering.config.configuration import RepositoryConfiguration
from treering.config.settings import CONTENT_GRAPH
from treering.errors import InvalidArgumentException, SubscriptionIsParked
from treering.graph.glance import Focus, GlancedGraph
from treering.graph.stored import READS, StoredGraph
from treering.postgres.connections import Connection
from treering.postgres.statements import Statements
from treering.rpc.convert import to_plain
from treering.rpc.paging import Cursor
from treering.v1.query_service_pb2 import Scope

_SQL = Statements(__package__, "snapshot.sql")


class Snapshot:
    """The same `copy_id` and `position` always give the same answers, on every replica."""

    def __init__(
        self,
        connection: Connection,
        configuration: RepositoryConfiguration,
        scope: Scope,
        cursor: Cursor | None = None,
        focus: Focus | None = None,
    ) -> None:
        """Raises `PositionNotReached` if the state lies ahead."""
        repository, self._window = configuration.id, configuration.history_window
        self._moments = Moments(connection, repository)
        self._copies = Copies(connection, repository, CONTENT_GRAPH)
        when = to_plain(scope) if scope.WhichOneof("at") else {}
        past = cursor.position if cursor else when.get("atPosition", when.get("atTime"))
        if isinstance(past, int) and past < 0:
            raise InvalidArgumentException("A position cannot be negative.")
        schema = self._moments.schema
        names = {"repository": repository, "subscription": CONTENT_GRAPH}
        if focus:
            statement = _with_glance(schema, focus.statement)
            rows = connection.execute(statement, names | focus.parameters()).fetchall()
        else:
            rows = connection.execute(_SQL("newest", schema), names).fetchall()
        copy_id, latest, *_ = rows[0]
        self._require_reached(latest, max(scope.min_position, past if isinstance(past, int) else 0))
        self._is_pinned = past is not None
        self.copy_id: int = copy_id
        self.position: int = (
            latest if past is None or past == latest else self._moments.at(past, self._window)
        )
        self.graph = (
            GlancedGraph(connection, schema, focus, [row[1:] for row in rows])
            if focus and self.position == latest
            else StoredGraph(connection, schema, self.position)
        )

    def serving_copy(self) -> Copy | None:
        return self._copies.find(is_serving=True)

    def require_still_kept(self) -> None:
        """Call it after reading: it fails if compaction has overtaken the read."""
        if self._is_pinned:
            self._moments.at(self.position, self._window)

    def _require_reached(self, latest: int, wanted: int) -> None:
        if latest < wanted:
            if (copy := self.serving_copy()) and copy.is_parked:
                raise SubscriptionIsParked(f"Position {wanted} cannot be read yet: {copy.error}")
            raise not_reached(CONTENT_GRAPH, latest, wanted)


@lru_cache(maxsize=1024)
def _with_glance(schema: str, glance: str) -> bytes:
    return b"WITH glance AS (%s) %s" % (READS(glance, schema), _SQL("newest_with_glance"))
