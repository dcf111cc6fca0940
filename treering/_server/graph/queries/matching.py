"""The nodes that a filter accepts: by a walk, or from an index of its value or its search term."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import msgspec

from treering._server.graph.fields import Field, field
from treering._server.graph.queries.scopes import Scope
from treering._server.graph.queries.spelling import PROPERTY
from treering._server.graph.queries.steps import Gathering, Steps, counted, in_chunks, race
from treering._server.graph.queries.visible_tree import VisibleTree
from treering._server.graph.records import NodeRecord
from treering._server.graph.traversal import Visit, chunks
from treering.model.filters import (
    NodeFilter,
    node_type_matcher,
    node_type_names,
    property_matcher,
    property_names,
)
from treering.model.property_filter import parse_property_filter
from treering.model.search import in_search_text
from treering.model.values import printable

# So many cost PostgreSQL as much as one node of a walk costs in all.
_ROWS_FOR_A_NODE = 32
_FIRST_HOLDERS = 256
_FIRST_SEARCHED = 16_384
# A page's own content is quicker to walk than any of the site is to search.
_WALKED_BEFORE_A_SEARCH = 96


class Match(msgspec.Struct, frozen=True):
    visit: Visit
    # None if it was not kept, so that memory does not grow with the size of many nodes.
    record: NodeRecord | None = None
    sort_values: Sequence[Any] = ()

    @property
    def id(self) -> str:
        return self.visit.id


class Matcher:
    def __init__(self, tree: VisibleTree, filter: NodeFilter) -> None:
        self.tree = tree
        self.filter = filter
        self.has_type = node_type_matcher(filter.node_types, tree.context.model.node_types)
        self._has_properties = property_matcher(filter.search_term, filter.property_value)
        self.accepts_all = not (filter.node_types or filter.search_term or filter.property_value)
        if filter.node_types:
            tree.spelling.check_node_types(node_type_names(filter.node_types))
        sorted_by = [each.property_name for each in filter.ordering if each.property_name]
        if properties := [*sorted_by, *property_names(filter.property_value)]:
            tree.spelling.check_fields(PROPERTY, properties)

    def accepts(self, record: NodeRecord) -> bool:
        return self.has_type(record.node_type_name) and self._has_properties(
            record.properties, record.property_types
        )

    def matches(self, visits: Iterable[Visit]) -> Iterator[tuple[Visit, NodeRecord]]:
        return (each for each in self.tree.with_records(visits) if self.accepts(each[1]))

    def matches_in(self, steps: Steps[Visit]) -> Steps[Match]:
        def accepted(visits: list[Visit]) -> Iterator[Match]:
            records = self.tree.view.nodes([each.placement for each in visits])
            found = map(Match, visits, records)
            return found if self.accepts_all else compress(found, map(self.accepts, records))

        return in_chunks(steps, accepted)

    @cached_property
    def stored_types(self) -> list[str]:
        """Those that it accepts."""
        return list(filter(self.has_type, self.tree.view.lookups.node_type_names()))

    def candidates(self, scope: Scope, in_order: bool) -> Steps[Visit]:
        """All that it accepts, and maybe more."""
        steps, expression = counted(scope.walk()), self.filter.property_value
        if expression.strip() and (needs := parse_property_filter(expression).needs_one_of):
            holders = self._holders([field(*each) for each in needs])
            steps = race(steps, _placed(holders, scope, in_order), _id_of)
        term = self.filter.search_term and in_search_text(self.filter.search_term)
        if term and term == printable(term) and self.tree.context.is_listed:
            found = _placed(self._having_text(term), scope, in_order)
            steps = race(steps, found, _id_of, head_start=-_WALKED_BEFORE_A_SEARCH)
        return steps

    def _holders(self, values: Sequence[Field]) -> Gathering[Collection[str]]:
        found: list[str] = []
        for value in values:
            limit = _FIRST_HOLDERS
            while len(ids := self.tree.view.ids_with_value(value, limit)) == limit:
                limit *= 4
                yield limit // 4
            found += ids
        return found

    def _having_text(self, text: str) -> Gathering[Collection[str]]:
        lookups, limit = self.tree.view.lookups, _FIRST_SEARCHED
        while (ids := lookups.ids_with_text(text, self.stored_types, limit)) is None:
            yield limit // _ROWS_FOR_A_NODE
            limit *= 16
        return ids


def _placed(
    finding: Gathering[Collection[str]], scope: Scope, in_order: bool
) -> Gathering[Steps[Visit]]:
    ids = dict.fromkeys((yield from finding))
    if len(ids) > _FIRST_HOLDERS:
        # Told in advance: where most nodes match, the walk then ends before any is looked up.
        yield 2 * len(ids)
    visits = [visit for chunk in chunks(ids, 512) for visit in scope.among(chunk)]
    return counted(scope.arranged(visits) if in_order else visits)


def _id_of(visit: Visit) -> str:
    return visit.id
