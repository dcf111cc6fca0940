"""Turns changes into row versions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from treering._server.graph.fields import fields_of
from treering._server.graph.listed import LISTED_COLUMNS, listed_values
from treering._server.graph.records import OPEN, Aggregate, NodeRecord, Placement, WorkspaceRecord
from treering._server.postgres.statements import Statements, as_json, text_array
from treering._server.postgres.writes import Table, Writes

_WRITES = Statements(__package__, "writes.sql")
_SPAN = {"valid_from": "bigint", "valid_to": "bigint"}
_WORKSPACES = Table("workspaces", name="text", **_SPAN, body="json")
_NODES = Table(
    "nodes",
    stream="bigint",
    aggregate="text",
    origin="text",
    **_SPAN,
    node_type="text",
    reference_targets="text[]",
    body="json",
)
_LISTED_NODES = Table("nodes", **_NODES.column_types, **LISTED_COLUMNS)
_PLACEMENTS = Table(
    "placements",
    stream="bigint",
    aggregate="text",
    point="text",
    **_SPAN,
    origin="text",
    parent="text",
    name="text",
    sort_key="text",
    tags="text[]",
)
_FIELDS = Table(
    "fields",
    stream="bigint",
    aggregate="text",
    origin="text",
    name="text",
    kind="smallint",
    number="double precision",
    text="text",
    **_SPAN,
)

Values = tuple[Any, ...]


class Layout(NamedTuple):
    """What a graph stores for queries, beyond what applying events needs."""

    has_fields: bool = True
    is_listed: bool = False


class AggregateChange(msgspec.Struct, frozen=True, gc=False):
    position: int
    workspace: WorkspaceRecord
    id: str
    old: Aggregate | None
    new: Aggregate | None


class WorkspaceChange(msgspec.Struct, frozen=True, gc=False):
    position: int
    name: str
    old: WorkspaceRecord | None
    new: WorkspaceRecord | None


Change = AggregateChange | WorkspaceChange


def add_versions(writes: Writes, changes: Iterable[Change], layout: Layout) -> None:
    node_table = _LISTED_NODES if layout.is_listed else _NODES
    tables = [_Versions(each) for each in (_WORKSPACES, node_table, _PLACEMENTS, _FIELDS)]
    workspaces, nodes, placements, fields = tables
    for change in changes:
        position = change.position
        if isinstance(change, WorkspaceChange):
            body = (as_json(change.new),) if change.new else None
            workspaces.replace((change.name,), position, change.old is not None, body)
            continue
        stream, is_layered = change.workspace.stream, bool(change.workspace.inherited)
        old, new = change.old or _NOTHING, change.new or _NOTHING
        for origin in () if old.nodes is new.nodes else old.nodes | new.nodes:
            before, after = old.nodes.get(origin), new.nodes.get(origin)
            if before is not after:
                key = (stream, change.id, origin.key)
                columns = _node_columns(after) if after or is_layered else None
                if columns and layout.is_listed:
                    columns += listed_values(after)
                nodes.replace(key, position, before is not None, columns)
                if layout.has_fields:
                    _replace_fields(fields, key, position, before, after)
        for point in () if old.placements is new.placements else old.placements | new.placements:
            was, now = old.placements.get(point), new.placements.get(point)
            if was is not now:
                columns = _placement_columns(now) if now or is_layered else None
                placements.replace((stream, change.id, point.key), position, bool(was), columns)
    for each in tables:
        each.add_to(writes)


_NOTHING = Aggregate("", {}, {})


class _Versions:
    """Of one table. A row is its key, its span, and the other columns."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._rows: list[list[Any]] = []
        self._present: dict[Values, list[Any] | None] = {}
        self._closing: list[Values] = []

    def replace(self, key: Values, position: int, existed: bool, columns: Values | None) -> None:
        """Without columns, no version follows."""
        if row := self._present.get(key):
            row[len(key) + 1] = position
        # A stored tombstone can stay open: the newer version outranks it.
        elif existed and key not in self._present:
            self._closing.append((*key, position))
        if columns is None:
            self._present[key] = None
        else:
            self._present[key] = row = [*key, position, OPEN, *columns]
            self._rows.append(row)

    def add_to(self, writes: Writes) -> None:
        if self._closing:
            close = _WRITES(f"close_{self._table.name}", writes.schema)
            writes.change(close, as_json(self._closing))
        if self._rows:
            start = list(self._table.column_types).index("valid_from")
            writes.insert(self._table, [row for row in self._rows if row[start] < row[start + 1]])


def _replace_fields(
    fields: _Versions, node: Values, position: int, old: NodeRecord | None, new: NodeRecord | None
) -> None:
    before, after = fields_of(old), fields_of(new)
    for each in before:
        if each not in after:
            fields.replace(node + each, position, True, None)
    for each in after:
        if each not in before:
            fields.replace(node + each, position, False, ())


def _node_columns(node: NodeRecord | None) -> Values:
    if node is None:
        return (None,) * 3
    # Sorted, because a set's order differs from process to process.
    targets = text_array(sorted({link.target for link in node.links})) if node.links else None
    return node.node_type_name, targets, as_json(node)


def _placement_columns(each: Placement | None) -> Values:
    if each is None:
        return (None,) * 5
    tags = text_array(each.tags) if each.tags else "{}"
    return each.origin.key, each.parent_id, each.name, each.sort_key, tags
