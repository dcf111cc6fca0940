"""Reads from the tables. Rows are versioned, so reads at one position agree without a snapshot."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

import msgspec

from treering._server.graph.fields import Field, referrer_key
from treering._server.graph.lookups import Lookups
from treering._server.graph.records import Aggregate, Layer, NodeRecord, Placement, WorkspaceRecord
from treering._server.graph.source import View
from treering._server.graph.traversal import FIRST_CHILDREN, chunks
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json, integer_array
from treering.model.points import Point, point_from_key
from treering.model.values import printable

READS = Statements(__package__, "reads.sql", "scans.sql", "lookups.sql")

Rows = Callable[[str, dict[str, Any]], list[tuple[Any, ...]]]

_FIRST_STEP = 8
_SCAN_STEP = 512
_VALUE_BYTES = 100
# So many are part of what every aggregate is taken to weigh.
_USUAL_VALUES = 32
_AFTER_EVERY_SORT_KEY = "~"
decode_node = msgspec.json.Decoder(NodeRecord).decode
decode_workspace = msgspec.json.Decoder(WorkspaceRecord).decode


def weight_of(json: str) -> int:
    """Roughly the memory that it takes once decoded. Many small values take the most."""
    values = json.count(',"') + json.count("{")
    return 2 * len(json) + _VALUE_BYTES * max(0, values - _USUAL_VALUES)


class StoredGraph:
    def __init__(self, connection: Connection, schema: str, position: int) -> None:
        self.connection = connection
        self.schema = schema
        self.position = position
        self._workspaces: dict[str, WorkspaceRecord | None] = {}

    def rows(self, statement: str, parameters: dict[str, Any]) -> list[tuple[Any, ...]]:
        text = READS(statement, self.schema, column=parameters.get("column", ""))
        return self.connection.execute(text, parameters).fetchall()

    def workspace(self, name: str) -> WorkspaceRecord | None:
        if name not in self._workspaces:
            self._workspaces[name] = self.read_workspace(name)
        return self._workspaces[name]

    def read_workspace(self, name: str) -> WorkspaceRecord | None:
        rows = self.rows("workspace", {"name": printable(name), "position": self.position})
        return decode_workspace(rows[0][0]) if rows else None

    def workspaces(self) -> list[WorkspaceRecord]:
        rows = self.rows("workspaces", {"position": self.position})
        return [decode_workspace(body) for (body,) in rows]

    def view(self, workspace: WorkspaceRecord) -> View:
        return StoredView(self.rows, workspace.layers(self.position))

    def view_at_fork(self, workspace: WorkspaceRecord) -> View:
        return StoredView(self.rows, workspace.inherited)

    def changed_ids(self, layer: Layer, after: int, is_root: bool) -> list[str]:
        until = min(layer.position, self.position)
        span = {"stream": layer.stream, "after": after, "until": until, "is_root": is_root}
        return [aggregate_id for (aggregate_id,) in self.rows("changed_ids", span)]


class StoredView:
    def __init__(self, rows: Rows, layers: Sequence[Layer]) -> None:
        self._run = rows
        self._layers = layers
        self.weight_read = 0

    @cached_property
    def _of_layers(self) -> dict[str, str]:
        return layer_parameters(self._layers)

    def _rows(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        return self._run(statement, self._of_layers | parameters)

    def _ids(self, statement: str, **parameters: Any) -> list[str]:
        return list(dict.fromkeys(row[0] for row in self._rows(statement, **parameters)))

    @property
    def lookups(self) -> Lookups:
        return Lookups(self._rows)

    def as_shown(self, placements: list[Placement]) -> list[Placement]:
        return placements

    def aggregate(self, aggregate_id: str) -> Aggregate | None:
        return self.aggregates([aggregate_id]).get(aggregate_id)

    def aggregates(self, ids: Collection[str]) -> dict[str, Aggregate]:
        found: dict[str, Aggregate] = {}
        # Oldest first, so that a higher layer's version or tombstone has the last word.
        for id_, point_key, body, origin, *rest in self._rows("aggregates", ids=_texts(ids)):
            aggregate = found.get(id_) or found.setdefault(id_, Aggregate(id_, {}, {}))
            if point_key is not None:
                point = point_from_key(point_key)
                if origin is None:
                    aggregate.placements.pop(point, None)
                else:
                    aggregate.placements[point] = placement_of(point, id_, origin, *rest)
            elif body is None:
                aggregate.nodes.pop(point_from_key(origin), None)
            else:
                aggregate.nodes[point_from_key(origin)] = decode_node(body)
                self.weight_read += weight_of(body)
        return {id_: found[id_] for id_ in ids if id_ in found and found[id_].placements}

    def lineages(self, point: Point, ids: Collection[str]) -> dict[str, Placement]:
        rows = self._rows("lineages", point=point.key, ids=_texts(ids))
        return {row[0]: placement_of(point, *row) for row in rows}

    def nodes(self, placements: Sequence[Placement]) -> list[NodeRecord]:
        if not placements:
            return []
        keys = as_json([(each.aggregate_id, each.origin.key) for each in placements])
        return [decode_node(body) for (body,) in self._rows("nodes", keys=keys)]

    def children(
        self, point: Point, after: Mapping[str, str], limit: int, backwards: bool = False
    ) -> dict[str, list[Placement]]:
        if backwards:
            after = {parent: key or _AFTER_EVERY_SORT_KEY for parent, key in after.items()}
        statement = "children_backwards" if backwards else "children_forwards"
        found: dict[str, list[Placement]] = defaultdict(list)
        for row in self._rows(statement, point=point.key, after=as_json(after), limit=limit):
            found[row[2]].append(placement_of(point, *row))
        # Each layer has contributed up to `limit`.
        return {parent: in_sibling_order(found[parent], backwards)[:limit] for parent in after}

    def child_ids(self, parent_id: str) -> list[str]:
        return self._ids("child_ids", parent=printable(parent_id))

    def named_children(self, parent_id: str, name: str) -> list[Aggregate]:
        ids = self._named_child_ids(parent_id, name)
        candidates = self.aggregates(ids).values() if ids else ()
        return [each for each in candidates if each.name == name and parent_id in each.parent_ids]

    def _named_child_ids(self, parent_id: str, name: str) -> Collection[str]:
        return self._ids("named_child_ids", path=printable(f"{parent_id}/{name}"))

    def ids_with_properties(self, properties: Mapping[str, Any], limit: int) -> list[str]:
        return self._ids("ids_with_properties", properties=as_json(properties), limit=limit)

    def ids_with_value(self, field: Field, limit: int) -> list[str]:
        """May name one twice, so that a full list shows that there may be more."""
        storable = field._replace(text=printable(field.text))
        rows = self._rows("ids_with_value", **storable._asdict(), limit=limit)
        return [aggregate_id for (aggregate_id,) in rows]

    def ids_referring_to(self, target_ids: Collection[str]) -> list[str]:
        return self._ids("ids_with_any_field", names=_texts(list(map(referrer_key, target_ids))))

    def referrers(self, target_id: str, after: tuple[str, str]) -> Iterator[tuple[str, str]]:
        name, limit = referrer_key(printable(target_id)), FIRST_CHILDREN
        while True:
            rows = self._rows(
                "next_referrers", name=name, place=after[0], after=after[1], limit=limit
            )
            yield from dict.fromkeys(rows)
            if len(rows) < limit:
                return
            after, limit = rows[-1], min(2 * limit, _SCAN_STEP)

    def all_aggregates(
        self, node_type_name: str | None = None, after: str = ""
    ) -> Iterator[Aggregate]:
        statement = "next_ids" if node_type_name is None else "next_ids_of_type"
        found = self._scan(statement, after, node_type=printable(node_type_name or ""))
        return (each for each in found if node_type_name in (None, each.node_type_name))

    def tagged_aggregates(self, tag: str, after: str = "") -> Iterator[Aggregate]:
        found = self._scan("next_ids_with_tag", after, tag=printable(tag))
        return (each for each in found if any(tag in x.tags for x in each.placements.values()))

    def _scan(self, statement: str, after: str, **parameters: Any) -> Iterator[Aggregate]:
        """In growing steps, because most readers want only the first few, and some want all."""
        limit = _FIRST_STEP
        while ids := self._ids(statement, after=after, limit=limit, **parameters):
            yield from self.aggregates(ids).values()
            after, limit = ids[-1], min(4 * limit, _SCAN_STEP)

    def aggregates_with_field(self, name: str) -> Iterator[Aggregate]:
        seen: set[str] = set()
        limit, has_more = _FIRST_STEP, True
        while has_more:
            rows = self._rows("ids_with_field", name=printable(name), limit=limit)
            ids = {aggregate_id for (aggregate_id,) in rows}
            for chunk in chunks(ids - seen):
                yield from self.aggregates(chunk).values()
            seen |= ids
            limit, has_more = 4 * limit, len(rows) >= limit

    def count_placements(self, point: Point) -> int:
        return int(self._rows("count_placements", point=point.key)[0][0])

    def count_nodes_by_type(self) -> dict[str, int]:
        return dict(self._rows("count_nodes_by_type"))

    def doubled_placements(self) -> list[tuple[str, Point]]:
        return [(id_, point_from_key(key)) for id_, key in self._rows("doubled_placements")]


def layer_parameters(layers: Sequence[Layer]) -> dict[str, str]:
    """For a statement that reads through layers."""
    return {
        "streams": integer_array(layer.stream for layer in layers),
        "positions": integer_array(layer.position for layer in layers),
    }


def in_sibling_order(placements: list[Placement], backwards: bool) -> list[Placement]:
    return sorted(placements, key=attrgetter("sort_key"), reverse=backwards)


def _texts(ids: Collection[str]) -> str:
    # A hook may ask for any text; what PostgreSQL cannot hold is simply no id.
    return as_json([each if each.isprintable() else "" for each in ids])


def placement_of(
    point: Point, id_: str, origin: str, parent: str, name: str | None, key: str, tags: list[str]
) -> Placement:
    return Placement(id_, point, point_from_key(origin), parent, name, key, tuple(tags))
