"""Turns changes into row versions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import msgspec

from treering._server.graph.fields import fields_of
from treering._server.graph.records import OPEN, Aggregate, NodeRecord, Placement, WorkspaceRecord
from treering._server.postgres.statements import Statements, as_json, text_array
from treering._server.postgres.writes import Table, Writes
from treering.model.points import Point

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

T = TypeVar("T")
Key = tuple[Any, ...]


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


def add_versions(writes: Writes, changes: Iterable[Change]) -> None:
    workspaces: _Versions[WorkspaceRecord] = _Versions(_WORKSPACES, _workspace_columns)
    nodes = _Versions(_NODES, _node_columns)
    placements = _Versions(_PLACEMENTS, _placement_columns)
    fields: _Versions[bool] = _Versions(_FIELDS, lambda is_held: ())
    for change in changes:
        if isinstance(change, WorkspaceChange):
            workspaces.replace((change.name,), change.position, change.old, change.new, False)
        else:
            old, new = change.old or _NOTHING, change.new or _NOTHING
            nodes.replace_all(change, old.nodes, new.nodes)
            placements.replace_all(change, old.placements, new.placements)
            _replace_fields(fields, change, old.nodes, new.nodes)
    workspaces.add_to(writes)
    nodes.add_to(writes)
    placements.add_to(writes)
    fields.add_to(writes)


_NOTHING = Aggregate("", {}, {})


class _Versions(Generic[T]):
    def __init__(self, table: Table, columns: Callable[[T | None], tuple[Any, ...]]) -> None:
        self._table = table
        self._columns = columns
        # For each key: where a version begins, its value or None for a removal, and whether a
        # removal needs a tombstone.
        self._histories: dict[Key, list[tuple[int, T | None, bool]]] = {}
        self._closing: list[Key] = []

    def replace_all(
        self, change: AggregateChange, old: Mapping[Point, T], new: Mapping[Point, T]
    ) -> None:
        if old is new:
            return
        stream, layered = change.workspace.stream, bool(change.workspace.inherited)
        for point in {**old, **new}:
            before, after = old.get(point), new.get(point)
            if before is not after:
                key = (stream, change.id, point.key)
                self.replace(key, change.position, before, after, layered)

    def replace(self, key: Key, position: int, old: T | None, new: T | None, layered: bool) -> None:
        if key not in self._histories:
            self._histories[key] = []
            # A stored tombstone can stay open: the newer version outranks it.
            if old is not None:
                self._closing.append((*key, position))
        self._histories[key].append((position, new, layered))

    def add_to(self, writes: Writes) -> None:
        if self._closing:
            close = _WRITES(f"close_{self._table.name}", writes.schema)
            writes.change(close, as_json(self._closing))
        writes.insert(self._table, list(self._rows()))

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        for key, history in self._histories.items():
            valid_to = OPEN
            for valid_from, value, needs_tombstone in reversed(history):
                if valid_from < valid_to and (value is not None or needs_tombstone):
                    yield (*key, valid_from, valid_to, *self._columns(value))
                valid_to = valid_from


def _replace_fields(
    fields: _Versions[bool],
    change: AggregateChange,
    old: Mapping[Point, NodeRecord],
    new: Mapping[Point, NodeRecord],
) -> None:
    for origin in () if old is new else {**old, **new}:
        if old.get(origin) is new.get(origin):
            continue
        node = (change.workspace.stream, change.id, origin.key)
        before, after = fields_of(old.get(origin)), fields_of(new.get(origin))
        for each in before | after:
            was_held, is_held = before.get(each), after.get(each)
            if was_held != is_held:
                fields.replace(node + each, change.position, was_held, is_held, layered=False)


def _workspace_columns(workspace: WorkspaceRecord | None) -> tuple[Any, ...]:
    return (as_json(workspace),)


def _node_columns(node: NodeRecord | None) -> tuple[Any, ...]:
    if node is None:
        return (None,) * 3
    # Sorted, because a set's order differs from process to process.
    targets = text_array(sorted({link.target for link in node.links})) if node.links else None
    return node.node_type_name, targets, as_json(node)


def _placement_columns(each: Placement | None) -> tuple[Any, ...]:
    if each is None:
        return (None,) * 5
    return each.origin.key, each.parent_id, each.name, each.sort_key, text_array(each.tags)
