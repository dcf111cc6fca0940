"""The node changes that lead from a graph with events that the log has lost to one without them."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, cast

from projection_worker.content_graph.node_changes import Nothing, watched_changes
from treering._server.graph.records import Layer, WorkspaceRecord
from treering._server.graph.source import View
from treering._server.graph.stored import READS, StoredGraph
from treering._server.postgres.statements import Statements, fetched_in_parts
from treering.hooks import Watch
from treering.model.changes import NodeChange
from treering.model.node_types import NodeTypes

_SQL = Statements(__package__, "lost_changes.sql")


class _Side(NamedTuple):
    """A workspace as one of the graphs has it, if at all."""

    graph: StoredGraph
    workspace: WorkspaceRecord | None

    @property
    def view(self) -> View:
        return self.graph.view(self.workspace) if self.workspace else cast(View, Nothing())

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self.workspace.layers(self.graph.position) if self.workspace else ()

    def all_ids(self) -> Iterable[str]:
        return (each.id for each in self.view.all_aggregates()) if self.workspace else ()

    def ids_changed_since(self, other: _Side) -> Iterator[Iterable[str]]:
        """For each layer that goes further than the other side's."""
        theirs = {each.stream: each.position for each in other.layers}
        statement = READS("changed_ids", self.graph.schema)
        for layer in self.layers:
            if (after := theirs.get(layer.stream, 0)) < layer.position:
                span = {"stream": layer.stream, "after": after, "until": layer.position}
                span["is_root"] = layer == self.layers[-1]
                yield (id_ for (id_,) in fetched_in_parts(self.graph.connection, statement, span))


class LostChanges:
    """Only in a transaction."""

    def __init__(self, lost: StoredGraph, kept: StoredGraph, has_forked: bool) -> None:
        """`has_forked` says that `kept` is what `lost` once was, and not from another log."""
        self._lost = lost
        self._kept = kept
        hold = _SQL("hold_moment", lost.schema)
        self._knows_the_way = has_forked and lost.connection.execute(hold, [kept.position]).rowcount

    def undoing(self, watch: Watch, node_types: NodeTypes) -> Iterator[NodeChange]:
        names = {x.name for graph in (self._lost, self._kept) for x in graph.workspaces()}
        for name in sorted(names.intersection(watch.workspaces or names)):
            before, after = self._last_heard_of(name), self._remaining(name)
            ids = self._candidates(before, after)
            yield from watched_changes(name, before.view, after.view, ids, watch, node_types)

    def _last_heard_of(self, name: str) -> _Side:
        """Deleting a workspace reports nothing, so its last state still stands."""
        graph = self._lost
        if graph.workspace(name) is None:
            statement = _SQL("last_position_of_workspace", graph.schema)
            ((position,),) = graph.connection.execute(statement, [name])
            graph = StoredGraph(graph.connection, graph.schema, position or 0)
        return _Side(graph, graph.workspace(name))

    def _remaining(self, name: str) -> _Side:
        """A workspace whose creation is lost goes back to its base, as which it started out."""
        kept, lost = self._kept.workspace(name), self._lost.workspace(name)
        if kept is None and lost and lost.base_name:
            return self._remaining(lost.base_name)
        return _Side(self._kept, kept)

    def _candidates(self, before: _Side, after: _Side) -> Iterator[str]:
        if self._knows_the_way:
            sorted_ids = [*before.ids_changed_since(after), *after.ids_changed_since(before)]
        else:
            sorted_ids = [before.all_ids(), after.all_ids()]
        return (id_ for id_, _ in groupby(heapq.merge(*sorted_ids)))
