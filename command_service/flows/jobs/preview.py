"""What a dry run's steps have done to entities, taken together."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from command_service.flows.documents.last_source import same
from command_service.flows.documents.nodes import INCOMPLETE, MISSING, to_content
from treering._server.graph.records import LATEST, Aggregate, Layer
from treering._server.graph.traversal import chunks
from treering._server.graph.unit_of_work import UnitOfWork
from treering.flows import Content, Preview, Tally
from treering.model.documents import RECORD_TYPE

_SAMPLE = 10


def preview_of(graph: UnitOfWork, check: Callable[[], None]) -> Preview:
    """Each workspace's own stream must hold the dry run's changes, and no others."""
    tallies = dict.fromkeys(Preview.__struct_fields__, Tally())
    for before, after in _changes(graph):
        check()
        if fate := _fate(before, after):
            kind, uri = fate
            sample = (*tallies[kind].sample, uri)[:_SAMPLE]
            tallies[kind] = Tally(count=tallies[kind].count + 1, sample=sample)
    return Preview(**tallies)


def _changes(graph: UnitOfWork) -> Iterator[tuple[Aggregate | None, Aggregate | None]]:
    for workspace in graph.workspaces():
        views = graph.view_at_fork(workspace), graph.stored.view(workspace)
        layer, is_root = Layer(workspace.stream, LATEST), not workspace.inherited
        for ids in chunks(graph.iterate_changed_ids(layer, 0, is_root)):
            before, after = (each.aggregates(ids) for each in views)
            yield from ((before.get(each), after.get(each)) for each in ids)


def _fate(before: Aggregate | None, after: Aggregate | None) -> tuple[str, str] | None:
    old, new = _entity(before), _entity(after)
    if not old:
        return ("created", new.uri) if new else None
    if not new or (_is_missing(new) and not _is_missing(old)):
        return "retired", old.uri
    return None if same(_essence(old), _essence(new)) else ("changed", new.uri)


def _entity(node: Aggregate | None) -> Content | None:
    """An incomplete one counts when it is completed."""
    content = to_content(node) if node and node.node_type_name != RECORD_TYPE else None
    return content if content and INCOMPLETE not in content.context.collections else None


def _is_missing(entity: Content) -> bool:
    return MISSING in entity.context.collections


def _essence(entity: Content) -> Any:
    """Without the stamps and notes in its metadata."""
    return entity.value, entity.context.collections, entity.context.permissions
