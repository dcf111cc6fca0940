"""The first few node changes of a past request, from the versions that the graph has kept."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec

from projection_worker.content_graph.journal import differing_layers
from treering import limits
from treering._server.graph.queries.differences import changes_at, differing_places
from treering._server.graph.records import Layer
from treering._server.graph.stored import StoredGraph
from treering._server.postgres.statements import Statements
from treering.model.changes import NodeChange

SQL = Statements(__package__, "effects.sql")

# So many versions of a table are looked at for each change that is wanted. Not each is a change.
_VERSIONS_PER_CHANGE = 20
_MOST_WORKSPACES = 100


class PastChanges:
    def __init__(self, before: StoredGraph, after: StoredGraph, limit: int) -> None:
        # Whether there are more than `first` has returned, or may be.
        self.has_more = False
        self._before = before
        self._after = after
        self._limit = limit

    def first(self, workspace_names: Sequence[str]) -> tuple[NodeChange, ...]:
        self.has_more = len(workspace_names) > _MOST_WORKSPACES
        changes = (x for name in workspace_names[:_MOST_WORKSPACES] for x in self._in(name))
        found: list[NodeChange] = []
        size = 0
        for change in islice(changes, self._limit + 1):
            size += len(msgspec.json.encode(change))
            if len(found) == self._limit or (found and size > limits.PAGE_BYTES):
                self.has_more = True
                break
            found.append(change)
        return tuple(found)

    def _in(self, name: str) -> Iterator[NodeChange]:
        if (workspace := self._after.workspace(name)) is None:
            return
        if earlier := self._before.workspace(name):
            before, old_layers = self._before.view(earlier), earlier.layers(self._before.position)
        else:
            before, old_layers = self._after.view_at_fork(workspace), workspace.inherited
        spans = differing_layers(old_layers, workspace.layers(self._after.position))
        ids = dict.fromkeys(id_ for span in spans for id_ in self._some_ids(*span))
        after = self._after.view(workspace)
        yield from changes_at(name, before, after, differing_places(before, after, ids))

    def _some_ids(self, layer: Layer, after: int, is_root: bool) -> list[str]:
        most = self._limit * _VERSIONS_PER_CHANGE
        span = {"stream": layer.stream, "after": after, "until": layer.position, "is_root": is_root}
        statement = SQL("some_changed_ids", self._after.schema)
        rows = self._after.connection.execute(statement, span | {"limit": most}).fetchall()
        self.has_more |= len(rows) >= most
        return [id_ for id_, _ in rows]
