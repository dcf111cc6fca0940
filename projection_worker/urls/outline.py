"""The nodes that take part in routing, at one point, and which sibling holds which segment."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import msgspec

from projection_worker.urls.claims import Rank, rank_of, segment_of, takes_part
from projection_worker.urls.slim_events import TARGET, TARGET_MODE
from projection_worker.urls.tables import UrlTables
from treering._server.graph.pages import is_document
from treering._server.graph.records import NO_PARENT, Aggregate, NodeRecord, Placement
from treering._server.graph.source import View
from treering._server.graph.traversal import Visit, children_of, chunks, families_of
from treering.model.content_model import ContentModel
from treering.model.identifiers import DISABLED, REMOVED
from treering.model.points import Point
from treering.model.urls import composed

# From this many children on, the index finds one of them faster than reading all does.
_LARGE_FAMILY = 100
# A segment with this many rows, as "overview" may be, is better looked for among the children.
_COMMON_SEGMENT = 200


class Entry(msgspec.Struct, frozen=True, gc=False):
    """A root, a document, or a node of an undeclared type, which may once have been a document."""

    placement: Placement
    node_type_name: str
    is_document: bool
    segment: str
    rank: Rank
    target_mode: str | None
    target: str | None

    @property
    def id(self) -> str:
        return self.placement.aggregate_id

    @property
    def parent_id(self) -> str:
        return self.placement.parent_id

    @property
    def site_name(self) -> str:
        """If its parent is a root."""
        return self.placement.name or self.id

    @property
    def is_disabled(self) -> bool:
        return DISABLED in self.placement.tags


def _precedence(entry: Entry) -> tuple[bool, bool, Rank]:
    return not entry.is_document, entry.is_disabled, entry.rank


class Outline:
    """Remembers what it reads. With `earlier`, it shows those aggregates as they were."""

    def __init__(
        self,
        view: View,
        point: Point,
        tables: UrlTables,
        model: ContentModel,
        earlier: Mapping[str, Aggregate | None] | None = None,
    ) -> None:
        self.view = view
        self.point = point
        self._tables = tables
        self._model = model
        self._entries = {id_: self._entry_in(each) for id_, each in (earlier or {}).items()}
        self._former_children: dict[str, list[Entry]] = defaultdict(list)
        for entry in filter(None, self._entries.values()):
            self._former_children[entry.parent_id].append(entry)
        self._families: dict[str, list[Entry]] = {}
        self._claims: dict[str, dict[str, list[Placement]]] = {}
        self._holders: dict[tuple[str, str], Entry | None] = {}

    def _entry_in(self, aggregate: Aggregate | None) -> Entry | None:
        if aggregate and (placement := aggregate.placements.get(self.point)):
            return self._entry_of(placement, aggregate.nodes[placement.origin])
        return None

    def _entry_of(self, placement: Placement, node: NodeRecord) -> Entry | None:
        model, name, values = self._model, node.node_type_name, node.properties
        if REMOVED in placement.tags or not takes_part(model, name):
            return None
        return Entry(
            placement,
            name,
            is_document=is_document(model, name),
            segment=segment_of(placement, node),
            rank=rank_of(placement, node),
            target_mode=values.get(TARGET_MODE),
            target=values.get(TARGET),
        )

    def entries(self, ids: Collection[str]) -> list[Entry]:
        if unread := [id_ for id_ in ids if id_ not in self._entries]:
            for chunk in chunks(unread, 512):
                found = self.view.aggregates(chunk)
                self._entries.update((id_, self._entry_in(found.get(id_))) for id_ in chunk)
        return [entry for id_ in ids if (entry := self._entries[id_])]

    def entry(self, id_: str) -> Entry | None:
        if id_ not in self._entries:
            self._entries[id_] = self._entry_in(self.view.aggregate(id_))
        return self._entries[id_]

    def entries_at(self, placements: Sequence[Placement]) -> list[Entry]:
        """Cheaper than by id."""
        unread = [each for each in placements if each.aggregate_id not in self._entries]
        for placement, node in zip(unread, self.view.nodes(unread), strict=True):
            self._entries[placement.aggregate_id] = self._entry_of(placement, node)
        return self.entries([each.aggregate_id for each in placements])

    def add(self, aggregate: Aggregate) -> Entry | None:
        """One that has been created since this outline last read anything."""
        entry = self._entries[aggregate.id] = self._entry_in(aggregate)
        if entry:
            self._families.pop(entry.parent_id, None)
            self._holders.pop((entry.parent_id, entry.segment), None)
            if entry.parent_id in self._claims:
                self._claims[entry.parent_id][composed(entry.segment)].append(entry.placement)
        return entry

    def segments_of(self, id_: str) -> dict[str, str]:
        """By id, those of a page and of the pages above it."""
        segments = {}
        while (entry := self.entry(id_)) and entry.parent_id != NO_PARENT:
            segments[id_], id_ = entry.segment, entry.parent_id
        return segments

    # Children

    def children(self, parent_id: str) -> Iterator[Entry]:
        """The present ones in order, read as they are needed."""
        for chunk in chunks(children_of(self.view, self.point, parent_id)):
            yield from self.entries_at(chunk)

    def all_children(self, parent_ids: Collection[str]) -> list[Entry]:
        unread = self.entries([id_ for id_ in parent_ids if id_ not in self._families])
        visits = (Visit(each.placement) for each in unread)
        for chunk in chunks(families_of(self.view, visits), 256):
            self.entries_at([child for _, family in chunk for child in family])
            for parent, family in chunk:
                self._keep_family(parent.id, family)
        return [child for id_ in parent_ids for child in self._families.get(id_, ())]

    def _keep_family(self, parent_id: str, placements: Sequence[Placement]) -> None:
        candidates = {*self.entries_at(placements), *self._former_children[parent_id]}
        family = sorted((x for x in candidates if x.parent_id == parent_id), key=_precedence)
        self._families[parent_id] = family
        self._holders.update(((parent_id, each.segment), each) for each in reversed(family))

    # Who holds what

    def holder_for(self, entry: Entry) -> Entry | None:
        """Who has the site name or the segment that this entry asks for."""
        if (parent := self.entry(entry.parent_id)) is None:
            return None
        if parent.parent_id == NO_PARENT:
            return self.site_holder(entry.site_name)
        return self.holder(parent.id, entry.segment)

    def holder(self, parent_id: str, segment: str) -> Entry | None:
        """Of the children that share a segment, the first to come that is enabled, if any is."""
        place = (parent_id, segment)
        if place in self._holders or parent_id in self._families:
            return self._holders.get(place)
        if (claims := self._claims_if_few(parent_id)) is None:
            self.find_holders([place])
        else:
            candidates = self.entries_at(claims.get(composed(segment), ()))
            candidates += self._former_children[parent_id]
            rivals = (each for each in candidates if (each.parent_id, each.segment) == place)
            self._holders[place] = min(rivals, key=_precedence, default=None)
        return self._holders.get(place)

    def holders_in_any_form(self, parent_id: str, segment: str) -> list[Entry]:
        """The present children that hold this segment, or one that differs only in Unicode form."""
        return list({each.segment: each for each in self.claimants(parent_id, segment)}.values())

    def claimants(self, parent_id: str, segment: str) -> list[Entry]:
        """Likewise, all that ask for it. Each comes before those that it gives way to."""
        wanted = composed(segment)
        if (claims := self._claims_if_few(parent_id)) is not None:
            candidates = self.entries_at(claims.get(wanted, ()))
        else:
            ids = self._tables.ids_with_segments([wanted], _COMMON_SEGMENT)[wanted]
            is_common = len(ids) == _COMMON_SEGMENT
            candidates = (
                self.all_children([parent_id]) if is_common else self.entries({wanted, *ids})
            )
        found = [x for x in candidates if (x.parent_id, composed(x.segment)) == (parent_id, wanted)]
        found.sort(key=_precedence, reverse=True)
        self._holders.update({(parent_id, each.segment): each for each in found})
        return found

    def _claims_if_few(self, parent_id: str) -> dict[str, list[Placement]] | None:
        """The present children, by composed segment."""
        if parent_id not in self._claims and parent_id not in self._tables.large_families:
            first = self.view.children(self.point, {parent_id: ""}, _LARGE_FAMILY)[parent_id]
            if len(first) < _LARGE_FAMILY:
                claims = self._claims[parent_id] = defaultdict(list)
                for placement, node in zip(first, self.view.nodes(first), strict=True):
                    if takes_part(self._model, node.node_type_name):
                        claims[composed(segment_of(placement, node))].append(placement)
            else:
                self._tables.large_families.add(parent_id)
        return self._claims.get(parent_id)

    def find_holders(self, places: Iterable[tuple[str, str]]) -> None:
        """For many pairs of parent and segment in one go, through the index."""
        asked = {x for x in places if x not in self._holders and x[0] not in self._families}
        if not asked:
            return
        segments = {segment for _, segment in asked}
        candidates = self._tables.ids_with_segments(segments, _COMMON_SEGMENT)
        common = {segment for segment, ids in candidates.items() if len(ids) == _COMMON_SEGMENT}
        # A node without a segment goes by its id.
        ids = segments.union(*(candidates[segment] for segment in segments - common))
        self._holders.update(dict.fromkeys(asked))
        for each in sorted(self.entries(ids), key=_precedence, reverse=True):
            if (each.parent_id, each.segment) in asked:
                self._holders[each.parent_id, each.segment] = each
        self.all_children({parent_id for parent_id, segment in asked if segment in common})

    def roots(self) -> list[Entry]:
        if NO_PARENT not in self._families:
            self._keep_family(NO_PARENT, list(children_of(self.view, self.point, NO_PARENT)))
        return sorted(self._families[NO_PARENT], key=lambda root: root.placement.sort_key)

    def site_holder(self, name: str) -> Entry | None:
        roots = {root.id for root in self.roots()}
        ids = {name}
        for root in roots:
            ids.update(each.id for each in self.view.named_children(root, name))
            ids.update(each.id for each in self._former_children[root])
        rivals = (x for x in self.entries(ids) if x.parent_id in roots and x.site_name == name)
        return min(rivals, key=_precedence, default=None)
