"""Filtering, ordering and paging of nodes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, islice
from typing import Any, TypeVar

from treering._server.graph.queries.spelling import PROPERTY
from treering._server.graph.queries.visible_tree import VisibleTree
from treering._server.graph.records import NodeRecord
from treering._server.graph.traversal import Visit
from treering.model.filters import (
    Listing,
    NodeFilter,
    Ordering,
    node_type_matcher,
    node_type_names,
    property_matcher,
    property_names,
)
from treering.model.nodes import Node

T = TypeVar("T")


class Selection:
    def __init__(self, tree: VisibleTree, filter: NodeFilter) -> None:
        self._tree = tree
        self._filter = filter
        self._has_type = node_type_matcher(filter.node_types, tree.context.model.node_types)
        self._has_properties = property_matcher(filter.search_term, filter.property_value)
        sorted_by = (each.property_name for each in filter.ordering if each.property_name)
        tree.spelling.check_node_types(node_type_names(filter.node_types))
        tree.spelling.check_fields(PROPERTY, [*sorted_by, *property_names(filter.property_value)])
        # An unsorted, uncut result can go on where the previous page ended.
        is_plain = not (filter.ordering or filter.offset or filter.limit)
        self.resume_after = tree.context.pager.last_id if is_plain else None

    def accepts(self, record: NodeRecord) -> bool:
        return self._has_type(record.node_type_name) and self._has_properties(
            record.properties, record.property_types
        )

    def matches(self, visits: Iterable[Visit]) -> Iterator[tuple[Visit, NodeRecord]]:
        return (each for each in self._tree.with_records(visits) if self.accepts(each[1]))

    def count(self, visits: Iterable[Visit]) -> int:
        filter = self._filter
        needs_records = filter.node_types or filter.search_term or filter.property_value
        return sum(1 for _ in (self.matches(visits) if needs_records else visits))

    def nodes(self, visits: Iterable[Visit], resumed: bool = False) -> list[Node]:
        """`resumed` says that the visits already begin after `resume_after`."""
        filter, tree = self._filter, self._tree
        if self.resume_after and not resumed:
            visits = islice(dropwhile(lambda each: each.id != self.resume_after, visits), 1, None)
        if filter.ordering:
            # Only the sort values are kept, so that memory does not grow with the nodes' size.
            keyed = [(sort_values(filter.ordering, x), visit) for visit, x in self.matches(visits)]
            nodes = tree.nodes(cut(ordered(keyed, filter.ordering), filter))
        else:
            nodes = (tree.node(*each) for each in cut(self.matches(visits), filter))
        return tree.context.pager.take(nodes, resumed=self.resume_after is not None)


def sort_values(ordering: Sequence[Ordering], record: NodeRecord) -> list[Any]:
    properties, types = record.properties, record.property_types
    return [each.sort_value(properties, types, record.timestamps) for each in ordering]


def ordered(keyed: list[tuple[list[Any], T]], ordering: Sequence[Ordering]) -> Iterator[T]:
    """Ties keep their order."""
    for index in reversed(range(len(ordering))):
        keyed.sort(key=lambda each: each[0][index], reverse=ordering[index].descending)
    return (item for _, item in keyed)


def cut(items: Iterable[T], listing: Listing) -> Iterator[T]:
    return islice(islice(items, listing.offset, None), listing.limit)
