"""Turns changes into row versions and writes them in bulk."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import msgspec

from treering.graph.records import OPEN, Aggregate, NodeRecord, Placement, WorkspaceRecord
from treering.model.points import Point
from treering.postgres.connections import Connection
from treering.postgres.statements import Statements, as_json, copy_rows, text_array

_WRITES = Statements(__package__, "writes.sql")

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


def write_changes(connection: Connection, schema: str, changes: Iterable[Change]) -> None:
    workspaces = _Table[WorkspaceRecord]("workspaces", _workspace_columns)
    nodes = _Table("nodes", _node_columns)
    placements = _Table("placements", _placement_columns)
    for change in changes:
        if isinstance(change, WorkspaceChange):
            workspaces.replace((change.name,), change.position, change.old, change.new, False)
        else:
            old, new = change.old or _NOTHING, change.new or _NOTHING
            nodes.replace_all(change, old.nodes, new.nodes)
            placements.replace_all(change, old.placements, new.placements)
    workspaces.write(connection, schema)
    nodes.write(connection, schema)
    placements.write(connection, schema)


_NOTHING = Aggregate("", {}, {})


class _Table(Generic[T]):
    def __init__(self, name: str, columns: Callable[[T | None], tuple[Any, ...]]) -> None:
        self._name = name
        self._columns = columns
        # Each key's new versions with the positions at which they begin, and if it has ended, None.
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

    def write(self, connection: Connection, schema: str) -> None:
        if self._closing:
            connection.execute(_WRITES(f"close_{self._name}", schema), [as_json(self._closing)])
        if self._histories:
            copy_rows(connection, _WRITES(f"copy_{self._name}", schema), self._rows())

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        for key, history in self._histories.items():
            valid_to = OPEN
            for valid_from, value, needs_tombstone in reversed(history):
                if valid_from < valid_to and (value is not None or needs_tombstone):
                    yield (*key, valid_from, valid_to, *self._columns(value))
                valid_to = valid_from


def _workspace_columns(workspace: WorkspaceRecord | None) -> tuple[Any, ...]:
    return (as_json(workspace),)


def _node_columns(node: NodeRecord | None) -> tuple[Any, ...]:
    if node is None:
        return (None,) * 3
    targets = text_array({link.target for link in node.links}) if node.links else None
    return node.node_type_name, targets, as_json(node)


def _placement_columns(each: Placement | None) -> tuple[Any, ...]:
    if each is None:
        return (None,) * 5
    return each.origin.key, each.parent_id, each.name, each.sort_key, text_array(each.tags)
