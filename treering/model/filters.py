"""What a query can select and sort by."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from functools import cache
from typing import Any

from treering import limits
from treering.errors import InvalidArgumentException, LimitExceeded
from treering.model.comparing import comparable
from treering.model.node_types import NodeTypes
from treering.model.nodes import Timestamps
from treering.model.property_filter import Properties, Types, parse_property_filter
from treering.model.record import Record
from treering.model.search import text_finder

__all__ = [
    "ALL_NODES",
    "ALL_REFERENCES",
    "NodeFilter",
    "Ordering",
    "ReferenceFilter",
    "TimestampField",
]


class TimestampField(StrEnum):
    CREATED = "created"
    ORIGINAL_CREATED = "originalCreated"
    LAST_MODIFIED = "lastModified"
    ORIGINAL_LAST_MODIFIED = "originalLastModified"


class Ordering(Record, frozen=True, forbid_unknown_fields=True):
    """By a property or by a timestamp. Missing values come first, then booleans, numbers, times."""

    property_name: str | None = None
    timestamp_field: TimestampField | None = None
    descending: bool = False

    def __post_init__(self) -> None:
        if (self.property_name is None) == (self.timestamp_field is None):
            raise InvalidArgumentException("An ordering needs either a property or a timestamp.")

    def sort_value(
        self, properties: Properties, types: Types, timestamps: Timestamps
    ) -> tuple[Any, ...]:
        if self.property_name is None:
            moment = getattr(timestamps, TimestampField(str(self.timestamp_field)).name.lower())
            return (0,) if moment is None else (1, moment)
        return comparable(properties.get(self.property_name), types.get(self.property_name))


class Listing(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # Comma-separated names, each with its subtypes; "!" before a name excludes.
    node_types: str = ""
    ordering: tuple[Ordering, ...] = ()
    limit: int | None = None
    offset: int = 0

    def __post_init__(self) -> None:
        if self.offset < 0 or (self.limit is not None and self.limit < 1):
            raise InvalidArgumentException("`limit` must be at least 1, and `offset` at least 0.")
        if len(self.ordering) > limits.ORDERINGS:
            raise LimitExceeded(f"A query may have {limits.ORDERINGS} orderings at most.")


class NodeFilter(Listing, frozen=True, kw_only=True):
    """All parts must match. Counts ignore `ordering`, `limit` and `offset`."""

    search_term: str = ""
    property_value: str = ""


class ReferenceFilter(Listing, frozen=True, kw_only=True):
    """Filters by the node at the other end, and by the reference's own name and properties."""

    reference_name: str = ""
    node_search_term: str = ""
    node_property_value: str = ""
    reference_search_term: str = ""
    reference_property_value: str = ""


ALL_NODES = NodeFilter()
ALL_REFERENCES = ReferenceFilter()


def node_type_names(criteria: str) -> list[str]:
    """Included and excluded ones."""
    names = (part.strip().removeprefix("!").strip() for part in criteria.split(","))
    return list(dict.fromkeys(filter(None, names)))


def property_names(expression: str) -> tuple[str, ...]:
    return parse_property_filter(expression).property_names if expression.strip() else ()


def node_type_matcher(criteria: str, node_types: NodeTypes) -> Callable[[str], bool]:
    if not criteria:
        return lambda node_type_name: True
    names = [name for part in criteria.split(",") if (name := part.strip())]
    excluded = {name[1:].strip() for name in names if name.startswith("!")}
    included = {name for name in names if not name.startswith("!")}

    @cache
    def matches(node_type_name: str) -> bool:
        lineage = node_types.lineage(node_type_name)
        return excluded.isdisjoint(lineage) and not (included and included.isdisjoint(lineage))

    return matches


def property_matcher(search_term: str, expression: str) -> Callable[[Properties, Types], bool]:
    has_term = text_finder(search_term) if search_term else None
    condition = parse_property_filter(expression).matches if expression.strip() else None
    return lambda properties, types: (
        (condition is None or condition(properties, types))
        and (has_term is None or has_term(properties.values()))
    )
