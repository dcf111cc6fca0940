"""Candidates for lists, from the indexes of a whole workspace. The reader checks each."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from treering._server.graph.fields import property_field, property_key, stands_for_one_value
from treering._server.graph.records import NodeRecord, Placement
from treering.model.comparing import Kind
from treering.model.filters import Ordering, TimestampField
from treering.model.points import Point, point_from_key
from treering.model.values import printable

# A kind, a number and a text, as in a `Field`. Keys sort as values do, but some values share one.
Key = tuple[int, float, str]
MISSING: Key = (Kind.MISSING.value, 0, "")
# All keys of values lie between these.
BELOW_ALL: Key = (Kind.MISSING.value, math.inf, "")
ABOVE_ALL: Key = (max(Kind) + 1, 0, "")
# Up to here, a float tells all microseconds apart.
_EXACT_SECONDS = 2**32


class Entry(NamedTuple):
    key: Key
    # None if the point shows another of the aggregate's nodes, or none.
    placement: Placement | None
    # None if a higher layer has changed the node, so that the key may be its former one.
    node_type_name: str | None


class Lookups:
    def __init__(self, rows: Callable[..., list[tuple[Any, ...]]]) -> None:
        self.rows = rows

    def node_type_names(self) -> list[str]:
        return [name for (name,) in self.rows("node_types")]

    def ids_with_text(self, text: str, types: list[str], limit: int) -> list[str] | None:
        """None if there are too many nodes of these types to look at."""
        ((count, ids),) = self.rows("search", text=text, types=types, limit=limit)
        return ids or [] if count < limit else None


class SortIndex:
    """The nodes of a workspace in one ordering. It may leave out those of other types."""

    def __init__(
        self, lookups: Lookups, point: Point, ordering: Ordering, types: Callable[[], list[str]]
    ) -> None:
        self._lookups = lookups
        self._point = point
        self._types = types
        self._name, self._descending = ordering.property_name, ordering.descending
        timestamp = ordering.timestamp_field
        self._column = TimestampField(timestamp).name.lower() if timestamp else ""

    @property
    def has_own_name(self) -> bool:
        """Properties with very long names may share their entries."""
        return self._name is None or property_key(f"{self._name}.") != property_key(self._name)

    def key_of(self, node: NodeRecord) -> Key:
        if self._name is None:
            moment = getattr(node.timestamps, self._column)
            return (Kind.TIME.value, moment.timestamp(), "") if moment else MISSING
        value, type_name = node.properties.get(self._name), node.property_types.get(self._name)
        return property_field(self._name, value, type_name)[1:]

    def is_exact(self, key: Key) -> bool:
        """Whether all nodes with this key have the same value."""
        if self._column:
            return abs(key[1]) < _EXACT_SECONDS
        return stands_for_one_value(*key)

    def past(self, key: Key, limit: int) -> list[Entry]:
        """The next ones that have a value."""
        if self._column and key[0] != Kind.TIME:
            key = (key[0], math.copysign(math.inf, key[0] - Kind.TIME), "")
        found = self._entries("below" if self._descending else "above", key, limit)
        found.sort(key=lambda each: each.key, reverse=self._descending)
        return [each for each in found if each.key != MISSING]

    def at(self, key: Key, limit: int) -> list[Entry]:
        if key != MISSING:
            return self._entries("at", key, limit)
        if self._column.endswith("created"):
            return []
        name = self._name and printable(self._name)
        return self._read("lacking", name=name, types=self._types(), limit=limit)

    def _entries(self, relation: str, key: Key, limit: int) -> list[Entry]:
        given = {"kind": int(key[0]), "number": float(key[1]), "text": key[2], "limit": limit}
        if self._name is None:
            types = self._types()
            return self._read(f"times_{relation}", column=self._column, types=types, **given)
        return self._read(f"values_{relation}", name=property_key(printable(self._name)), **given)

    def _read(self, statement: str, **parameters: Any) -> list[Entry]:
        rows = self._lookups.rows(statement, point=self._point.key, **parameters)
        return [Entry(row[:3], self._placement(*row[4:]), row[3]) for row in rows]

    def _placement(self, id_: str, origin: str | None, *rest: Any) -> Placement | None:
        if origin is None:
            return None
        parent_id, name, sort_key, tags = rest
        origin_point = point_from_key(origin)
        return Placement(id_, self._point, origin_point, parent_id, name, sort_key, tuple(tags))
