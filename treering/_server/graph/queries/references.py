"""References in both directions, where both ends are visible."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile, tee
from typing import Any, NamedTuple

import msgspec

from treering._server.graph.fields import LAST_LIST_POSITION, link_place, numbered
from treering._server.graph.queries.context import detached
from treering._server.graph.queries.listing import cut, last_match, nodes_of
from treering._server.graph.queries.matching import Match, Matcher
from treering._server.graph.queries.scopes import Referrers
from treering._server.graph.queries.sorting import Sorting, sort, sort_values
from treering._server.graph.queries.spelling import REFERENCE, REFERENCE_PROPERTY
from treering._server.graph.queries.steps import Steps, continued, foreign_token, items_of
from treering._server.graph.queries.visible_tree import VisibleTree
from treering._server.graph.records import NodeRecord
from treering._server.graph.traversal import chunks
from treering._server.postgres.statements import as_json
from treering.model.cache_tags import TagKind
from treering.model.filters import NodeFilter, ReferenceFilter, property_matcher, property_names
from treering.model.nodes import Link, Reference

# So many nodes with equal values wait with their records.
_RECORDS_KEPT = 128


class _Place(NamedTuple):
    """In the order in which it breaks the ties of an ordering."""

    list_position: int
    name: str
    other_id: str

    @classmethod
    def parse(cls, text: str) -> _Place:
        try:
            return msgspec.json.decode(text, type=_Place)
        except msgspec.DecodeError:
            raise foreign_token() from None


class _Found(NamedTuple):
    link: Link
    list_position: int
    other_end: Match

    @property
    def place(self) -> _Place:
        return _Place(self.list_position, self.link.name, self.other_end.id)

    @property
    def sort_values(self) -> Sequence[Any]:
        return self.other_end.sort_values


class _References:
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
        self._matcher = Matcher(tree, other_end)
        tree.spelling.check_fields(
            REFERENCE, [filter.reference_name] if filter.reference_name else []
        )
        tree.spelling.check_fields(
            REFERENCE_PROPERTY, property_names(filter.reference_property_value)
        )

    def _wanted(self, source: NodeRecord, target_id: str = "") -> Iterator[tuple[Link, int]]:
        node_type = self._tree.context.model.node_types.get(source.node_type_name)
        for link, list_position in numbered(source.links):
            if self._filter.reference_name in ("", link.name) and target_id in ("", link.target):
                # A reference's properties are stored without their types.
                declared = node_type.references.get(link.name) if node_type else None
                properties = declared.properties.items() if declared and link.properties else ()
                types = {name: each.declared_type for name, each in properties}
                if self._has_properties(link.properties or {}, types):
                    yield link, list_position

    def _described(self, found: Iterable[_Found]) -> Iterator[tuple[str, Reference]]:
        found, ahead = tee(found)
        nodes = nodes_of(self._tree, (each.other_end for each in ahead))
        for each, node in zip(found, nodes, strict=True):
            properties = detached(each.link.properties)
            yield (
                as_json(each.place),
                Reference(node=node, name=each.link.name, properties=properties),
            )


class Outgoing(_References):
    def count(self, source_id: str) -> int:
        return len(self._all(source_id))

    def listed(self, source_id: str) -> list[Reference]:
        found = self._all(source_id)
        if ordering := self._filter.ordering:
            found.sort(key=lambda each: each.place)
            sort(found, ordering)
        references = (each for _, each in self._described(cut(found, self._filter)))
        return self._tree.context.pager.take(references)

    def _all(self, source_id: str) -> list[_Found]:
        tree, filter = self._tree, self._matcher.filter
        links: list[tuple[Link, int]] = []
        for visit, record in tree.with_records(tree.line(source_id)[:1]):
            tree.notes.followed(visit, record)
            links += self._wanted(record)
        targets: dict[str, Match] = {}
        for visit, record in tree.with_records(tree.visits({x.target: None for x, _ in links})):
            tree.notes.examined(visit, record, filter)
            if self._matcher.accepts(record):
                kept = record if len(targets) < _RECORDS_KEPT else None
                targets[visit.id] = Match(visit, kept, sort_values(filter.ordering, record))
        return [_Found(x, index, targets[x.target]) for x, index in links if x.target in targets]


class Incoming(_References):
    def __init__(self, tree: VisibleTree, filter: ReferenceFilter, target_id: str) -> None:
        super().__init__(tree, filter)
        self._target_id = target_id
        self._is_there = bool(tree.line(target_id))
        if self._is_there:
            tree.notes.referrers(target_id, self._matcher.filter)

    def count(self) -> int:
        return sum(1 for _ in items_of(self._as_indexed(None))) if self._is_there else 0

    def listed(self) -> list[Reference]:
        if not self._is_there:
            return []
        pager = self._tree.context.pager
        read = self._sorted if self._filter.ordering else self._as_indexed
        if pager.last_id is None:
            found = items_of(read(None))
        else:
            found = continued(
                pager, lambda x: read(_Place.parse(x)), lambda x: as_json(x.place), self._load
            )
        return pager.take_placed(self._described(cut(found, self._filter, pager)))

    def _as_indexed(self, start: _Place | None) -> Steps[_Found]:
        """By name, position in the list, and id."""
        view, name = self._tree.view, self._filter.reference_name
        if start:
            # That reference comes first, if it is there.
            if not (found := list(self._at([start]))):
                return
            yield from found
            after = (link_place(start.name, start.list_position), start.other_id)
        else:
            after = (link_place(name, 0) if name else "", "")
        entries = view.referrers(self._target_id, after)
        if name:
            entries = takewhile(
                lambda each: each[0] <= link_place(name, LAST_LIST_POSITION), entries
            )
        for chunk in chunks(entries, 32, 256):
            by_entry = {
                (link_place(each.link.name, each.list_position), each.other_end.id): each
                for each in self._from({id_: None for _, id_ in chunk})
            }
            yield from filter(None, map(by_entry.get, chunk))
            yield len(chunk)

    def _sorted(self, start: _Place | None) -> Steps[_Found]:
        scope = Referrers(self._tree, self._target_id)
        record = last_match(self._matcher, scope, start.other_id)[1] if start else None
        tied: list[Match] = []
        for each in Sorting(self._matcher, scope, record).steps():
            if isinstance(each, int):
                yield each
                continue
            if tied and each.sort_values != tied[0].sort_values:
                yield from self._of_tied(tied)
                tied = []
            tied.append(
                each if len(tied) < _RECORDS_KEPT else msgspec.structs.replace(each, record=None)
            )
        yield from self._of_tied(tied)

    def _of_tied(self, sources: Sequence[Match]) -> list[_Found]:
        unread = self._tree.with_records(each.visit for each in sources if not each.record)
        found = [
            _Found(link, list_position, each)
            for each in sources
            for link, list_position in self._wanted(each.record or next(unread)[1], self._target_id)
        ]
        return sorted(found, key=lambda each: each.place)

    def _load(self, places: Sequence[str]) -> Iterator[_Found]:
        # The hidden nodes between them are not known any more.
        self._tree.depend(TagKind.ANY_NODE)
        for chunk in chunks(places, 32, 256):
            yield from self._at(list(map(_Place.parse, chunk)))

    def _at(self, places: Sequence[_Place]) -> Iterator[_Found]:
        by_place = {each.place: each for each in self._from({x.other_id: None for x in places})}
        return filter(None, map(by_place.get, places))

    def _from(self, source_ids: Iterable[str]) -> Iterator[_Found]:
        for visit, record in self._matcher.matches(self._tree.visits(source_ids)):
            for link, list_position in self._wanted(record, self._target_id):
                yield _Found(link, list_position, Match(visit, record))
