"""References in both directions, where both ends are visible."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from treering._server.graph.queries.context import detached
from treering._server.graph.queries.listing import Selection, cut, ordered, sort_values
from treering._server.graph.queries.spelling import REFERENCE, REFERENCE_PROPERTY
from treering._server.graph.queries.visible_tree import VisibleTree
from treering._server.graph.traversal import Visit, chunks
from treering.model.cache_tags import TagKind
from treering.model.filters import NodeFilter, ReferenceFilter, property_matcher, property_names
from treering.model.nodes import Link, Reference


class _Match(NamedTuple):
    link: Link
    list_position: int
    other_end: Visit
    sort_values: list[Any]


class References:
    def __init__(self, tree: VisibleTree, filter: ReferenceFilter) -> None:
        self._tree = tree
        self._filter = filter
        self._has_properties = property_matcher(
            filter.reference_search_term, filter.reference_property_value
        )
        other_end = NodeFilter(
            node_types=filter.node_types,
            search_term=filter.node_search_term,
            property_value=filter.node_property_value,
            ordering=filter.ordering,
        )
        self._selection = Selection(tree, other_end)
        tree.spelling.check_fields(
            REFERENCE, [filter.reference_name] if filter.reference_name else []
        )
        tree.spelling.check_fields(
            REFERENCE_PROPERTY, property_names(filter.reference_property_value)
        )

    def outgoing(self, source_id: str) -> list[_Match]:
        tree = self._tree
        source = next(tree.tracked_nodes(tree.line(source_id)[:1]), None)
        links = list(self._wanted(source.node_type_name, source.references)) if source else []
        ids = dict.fromkeys(link.target for link, _ in links)
        if ids:
            tree.depend(TagKind.NODE, *ids)
        targets = {
            visit.id: (visit, sort_values(self._filter.ordering, record))
            for visit, record in self._selection.matches(tree.visits(ids))
        }
        return [_Match(x, index, *targets[x.target]) for x, index in links if x.target in targets]

    def incoming(self, target_id: str) -> list[_Match]:
        tree = self._tree
        if not tree.line(target_id):
            return []
        tree.depend(TagKind.REFERRER_OF, target_id)
        sources = self._selection.matches(tree.visits(tree.view.ids_referring_to([target_id])))
        return [
            _Match(link, index, visit, sort_values(self._filter.ordering, record))
            for visit, record in sources
            for link, index in self._wanted(record.node_type_name, record.links)
            if link.target == target_id
        ]

    def listed(self, matches: list[_Match]) -> list[Reference]:
        if ordering := self._filter.ordering:
            matches.sort(key=lambda x: (x.list_position, x.link.name, x.other_end.id))
        else:
            matches.sort(key=lambda x: (x.link.name, x.list_position, x.other_end.id))
        kept = cut(ordered([(x.sort_values, x) for x in matches], ordering), self._filter)
        return self._tree.context.pager.take(
            Reference(node=node, name=x.link.name, properties=detached(x.link.properties))
            for chunk in chunks(kept)
            for x, node in zip(chunk, self._tree.nodes(x.other_end for x in chunk), strict=True)
        )

    def _wanted(self, node_type_name: str, links: Iterable[Link]) -> Iterator[tuple[Link, int]]:
        for name, group in groupby(links, key=lambda link: link.name):
            if self._filter.reference_name in ("", name):
                types = self._declared_types(node_type_name, name)
                for index, link in enumerate(group):
                    if self._has_properties(link.properties or {}, types):
                        yield link, index

    def _declared_types(self, node_type_name: str, reference_name: str) -> dict[str, str]:
        """A reference's properties are stored without their types."""
        node_type = self._tree.context.model.node_types.get(node_type_name)
        declared = node_type.references.get(reference_name) if node_type else None
        return (
            {name: x.declared_type for name, x in declared.properties.items()} if declared else {}
        )
