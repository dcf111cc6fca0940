"""Finds out for a whole batch which aggregates have no children, as most have not.

Whoever removes or merges one asks for its children. The cache knows that of an aggregate that it
has seen being created, so without this a batch would slow down once the site outgrows the cache.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.postgres.statements import Statements, as_json
from treering.model.commands import RemoveNodeAggregate
from treering.model.events import NodeAggregateWasRemoved

_SQL = Statements(__package__, "leaves.sql")
_FAMILY_BYTES = 500
_REMOVALS = (RemoveNodeAggregate, NodeAggregateWasRemoved)


def prefetch_leaves(graph: UnitOfWork, named: Iterable[tuple[str, str]]) -> None:
    """For those of the (workspace, aggregate) pairs that `prefetch` has found."""
    by_workspace: dict[str, set[str]] = defaultdict(set)
    for workspace_name, aggregate_id in named:
        by_workspace[workspace_name].add(aggregate_id)
    for workspace in filter(None, map(graph.workspace, by_workspace)):
        cache = graph.cache_of(workspace)
        found = filter(cache.aggregates.get, by_workspace[workspace.name])
        if unknown := [id_ for id_ in found if not cache.family(id_).complete_everywhere]:
            graph.require_written(cache.rests_on)
            graph.weigh(_FAMILY_BYTES * len(unknown))
            statement = _SQL("leaves", graph.schema)
            for (id_,) in graph.stored.connection.execute(statement, [as_json(unknown)]):
                # The children that have no rows yet are among its members.
                cache.family(id_).complete_everywhere = True


def removed_aggregates(records: Iterable[Any]) -> Iterator[tuple[str, str]]:
    """Of commands or events."""
    return ((x.workspace_name, x.node_aggregate_id) for x in records if isinstance(x, _REMOVALS))
