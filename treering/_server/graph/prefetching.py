"""Loads the aggregates that are about to be needed in one go, instead of one by one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from treering._server.graph.records import NO_PARENT, Aggregate, WorkspaceRecord
from treering._server.graph.traversal import chunks
from treering._server.graph.unit_of_work import UnitOfWork

_NAMING = (
    "node_aggregate_id",
    "parent_node_aggregate_id",
    "new_parent_node_aggregate_id",
    "source_node_aggregate_id",
)
_TETHERED = "tethered_descendant_node_aggregate_ids"


def prefetch(
    graph: UnitOfWork, named: Iterable[tuple[str, str]], with_ancestors: bool = False
) -> None:
    """Each is a workspace's name and an aggregate's id. Ancestors take a statement for a level."""
    by_workspace: dict[str, set[str]] = defaultdict(set)
    for workspace_name, aggregate_id in named:
        by_workspace[workspace_name].add(aggregate_id)
    for workspace_name, level in by_workspace.items():
        workspace, seen = graph.workspace(workspace_name), {NO_PARENT}
        while workspace and level:
            seen |= level
            found = _load(graph, workspace, level)
            children = found if with_ancestors else ()
            level = {x.parent_id for each in children for x in each.placements.values()} - seen


def _load(graph: UnitOfWork, workspace: WorkspaceRecord, ids: set[str]) -> list[Aggregate]:
    """For as long as the cache has room."""
    found: list[Aggregate] = []
    for chunk in chunks(ids, 256, 256):
        if not graph.is_full:
            found += graph.view(workspace).aggregates(chunk).values()
    return found


def named_aggregates(records: Iterable[Any]) -> Iterator[tuple[str, str]]:
    """The aggregates that commands or events are about."""
    for record in records:
        kind: type = type(record)
        fields, has_tethered = _naming_fields(kind)
        for field in fields:
            if aggregate_id := getattr(record, field):
                yield record.workspace_name, aggregate_id
        for aggregate_id in getattr(record, _TETHERED).values() if has_tethered else ():
            yield record.workspace_name, aggregate_id


@cache
def _naming_fields(kind: type) -> tuple[list[str], bool]:
    return [field for field in _NAMING if hasattr(kind, field)], hasattr(kind, _TETHERED)
