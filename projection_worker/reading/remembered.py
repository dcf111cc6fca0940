"""The stored graph, which asks the database only for what the memory lacks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any

from projection_worker.reading.memory import ENTRY_BYTES, Memory
from treering import limits
from treering._server.graph.records import Aggregate, NodeRecord, Placement, WorkspaceRecord
from treering._server.graph.source import View
from treering._server.graph.stored import StoredGraph, StoredView, decode_node, weight_of
from treering._server.postgres.statements import as_json
from treering.errors import LimitExceeded
from treering.model.points import Point

_UNKNOWN: Any = object()
_LARGEST_FAMILY = 256
# A statement takes about as long as so many rows.
_ROWS_PER_STATEMENT = 20
# PostgreSQL searches so many nodes in the time of one row that it returns.
_SEARCHED_PER_ROW = 8


class RememberedGraph(StoredGraph):
    """For one read, whose work it also bounds."""

    def __init__(self, stored: StoredGraph, memory: Memory) -> None:
        super().__init__(stored.connection, stored.schema, stored.position)
        self._workspaces[memory.workspace.name] = memory.workspace
        self._memory = memory
        self._rows_left = limits.READ_ROWS

    def rows(self, statement: str, parameters: dict[str, Any]) -> list[tuple[Any, ...]]:
        rows = super().rows(statement, parameters)
        searched = rows[0][0] if statement == "search" else 0
        self._count(len(rows) + _ROWS_PER_STATEMENT + searched // _SEARCHED_PER_ROW)
        return rows

    def _count(self, rows: int) -> None:
        self._rows_left -= rows
        if self._rows_left < 0:
            raise LimitExceeded(
                f"One `Read` may look at about {limits.READ_ROWS:,} rows. Start this query further "
                "down in the tree, or run it by itself."
            )

    def _count_recalled(self, rows: int) -> None:
        """A read from memory must still show as slow, and stop when its caller has left."""
        if before_statement := self.connection.before_statement:
            before_statement()
        self._count(rows)

    def view(self, workspace: WorkspaceRecord) -> View:
        if workspace.name != self._memory.workspace.name:
            return super().view(workspace)
        return _RememberedView(self, self._memory, self._count_recalled)


class _RememberedView(StoredView):
    def __init__(self, graph: StoredGraph, memory: Memory, count: Callable[[int], None]) -> None:
        super().__init__(graph.rows, memory.workspace.layers(graph.position))
        self._position = graph.position
        self._memory = memory
        self._count = count

    def _recall(self, key: Hashable, changes: dict[str, int], id_: str) -> Any:
        read_at, row = self._memory.rows.get(key) or (-1, None)
        changed_at = changes.get(id_, 0)
        return row if read_at >= changed_at <= self._position else _UNKNOWN

    def _keep(self, key: Hashable, row: object, size: int) -> None:
        self._memory.keep(key, self._position, row, ENTRY_BYTES + size)

    def aggregates(self, ids: Collection[str]) -> dict[str, Aggregate]:
        found = {id_: self._recall(id_, self._memory.changed, id_) for id_ in ids}
        if missing := [id_ for id_, each in found.items() if each is _UNKNOWN]:
            before = self.weight_read
            read = super().aggregates(missing)
            weight = (self.weight_read - before) // len(missing)
            for id_ in missing:
                found[id_] = each = read.get(id_)
                places = ENTRY_BYTES * len(each.placements) if each else len(id_)
                self._keep(id_, each, weight + places)
        self._count(len(found) - len(missing))
        return {id_: each for id_, each in found.items() if each}

    def lineages(self, point: Point, ids: Collection[str]) -> dict[str, Placement]:
        found: dict[str, Placement] = {}
        missing = set()
        for id_ in ids:
            while id_ and id_ not in found:
                placement = self._recall(("place", id_, point), self._memory.moved, id_)
                if placement is _UNKNOWN:
                    missing.add(id_)
                if placement is _UNKNOWN or placement is None:
                    break
                found[id_], id_ = placement, placement.parent_id
        self._count(len(found))
        if missing:
            read = super().lineages(point, missing)
            for id_ in missing.union(read).difference(found):
                self._keep(("place", id_, point), read.get(id_), len(id_))
            found |= read
        return found

    def nodes(self, placements: Sequence[Placement]) -> list[NodeRecord]:
        changed = self._memory.changed
        keys = [(each.aggregate_id, each.origin.key) for each in placements]
        found = [self._recall(key, changed, key[0]) for key in keys]
        missing = [index for index, each in enumerate(found) if each is _UNKNOWN]
        self._count(len(found) - len(missing))
        if missing:
            rows = self._rows("nodes", keys=as_json([keys[index] for index in missing]))
            for index, (body,) in zip(missing, rows, strict=True):
                found[index] = node = decode_node(body)
                self._keep(keys[index], node, weight_of(body))
        return found

    def children(
        self, point: Point, after: Mapping[str, str], limit: int, backwards: bool = False
    ) -> dict[str, list[Placement]]:
        if backwards or limit > _LARGEST_FAMILY or any(after.values()):
            return super().children(point, after, limit, backwards)
        found = {parent_id: self._first_children(point, parent_id, limit) for parent_id in after}
        missing = {parent_id: "" for parent_id, each in found.items() if each is _UNKNOWN}
        self._count(sum(1 + len(each) for each in found.values() if each is not _UNKNOWN))
        if missing:
            read = super().children(point, missing, limit)
            for parent_id, family in read.items():
                entry = len(family) < limit, tuple(family)
                self._keep(("children", parent_id, point), entry, 0)
                for child in family:
                    self._keep(("place", child.aggregate_id, point), child, 0)
            found |= read
        return found

    def _first_children(self, point: Point, parent_id: str, limit: int) -> Any:
        read_at, entry = self._recall_children(("children", parent_id, point), parent_id)
        if entry is _UNKNOWN:
            return entry
        are_all, family = entry
        if any(self._memory.moved.get(each.aggregate_id, 0) > read_at for each in family):
            return _UNKNOWN
        return list(family[:limit]) if are_all or limit <= len(family) else _UNKNOWN

    def _named_child_ids(self, parent_id: str, name: str) -> Collection[str]:
        key = "named", parent_id, name
        ids: Collection[str] = self._recall_children(key, parent_id)[1]
        if ids is _UNKNOWN:
            self._keep(key, ids := super()._named_child_ids(parent_id, name), len(name))
        return ids

    def _recall_children(self, key: Hashable, parent_id: str) -> tuple[int, Any]:
        """With the position of their reading. Some may have left since.

        When a child of the base leaves in a draft, no row names its former parent. So a list that
        was read at a later position may lack a child, and is of no use.
        """
        read_at, row = self._memory.rows.get(key) or (-1, None)
        holds = self._memory.children_moved.get(parent_id, 0) <= read_at <= self._position
        return read_at, row if holds else _UNKNOWN
