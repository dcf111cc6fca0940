"""One subgraph with its visibility: finds placements, and notes what the finding rests on."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from treering._server.graph.queries.context import QueryContext, to_node
from treering._server.graph.queries.notes import notes_for
from treering._server.graph.queries.spelling import Spelling
from treering._server.graph.records import NO_PARENT, NodeRecord, Placement
from treering._server.graph.source import require_workspace
from treering._server.graph.traversal import Visit, children_of, chunks, line_of, visits_along
from treering.model.cache_tags import TagKind
from treering.model.nodes import Node
from treering.model.points import Point


class VisibleTree:
    def __init__(
        self,
        context: QueryContext,
        workspace_name: str,
        point: Point,
        excluded_tags: frozenset[str],
    ) -> None:
        self.context = context
        self.point = point
        self.view = context.source.view(require_workspace(context.source, workspace_name))
        self.notes = notes_for(context, workspace_name, point, excluded_tags)
        self._workspace_name = workspace_name
        self._excluded_tags = excluded_tags
        self._parents: dict[str, Visit | None] = {}

    def depend(self, kind: TagKind, *subjects: str) -> None:
        self.context.depend(self._workspace_name, kind, subjects or ("",))

    @property
    def spelling(self) -> Spelling:
        return Spelling(self.context, self._workspace_name, self.view)

    def shows(self, placement: Placement) -> bool:
        return self._excluded_tags.isdisjoint(placement.tags)

    def lines(self, ids: Collection[str], tracked: bool = True) -> dict[str, list[Visit]]:
        """For each visible one, in the order asked: itself, its parent and so on."""
        if not ids:
            return {}
        placements = self.view.lineages(self.point, ids)
        if tracked:
            self.notes.lines(ids, placements)
        return {
            id_: visits_along(line)
            for id_ in ids
            if (line := line_of(placements, id_)) and all(map(self.shows, line))
        }

    def line(self, aggregate_id: str) -> list[Visit]:
        return self.lines([aggregate_id]).get(aggregate_id, [])

    def visits(self, ids: Iterable[str]) -> Iterator[Visit]:
        for chunk in chunks(ids, 256):
            yield from (line[0] for line in self.lines(chunk).values())

    def visits_at(self, placements: list[Placement]) -> list[Visit]:
        """The visible ones among those from an index. Roots are left out."""
        known = self._parents
        unknown = {each.parent_id: None for each in placements if each.parent_id not in known}
        known |= unknown
        known.update((id_, line[0]) for id_, line in self.lines(unknown, tracked=False).items())
        shown = filter(self.shows, self.view.as_shown(placements))
        return [parent.child(each) for each in shown if (parent := known[each.parent_id])]

    def roots(self, after: str = "", backwards: bool = False) -> Iterator[Visit]:
        placements = children_of(self.view, self.point, NO_PARENT, after, backwards)
        return map(Visit, filter(self.shows, placements))

    def children(self, parent: Visit, after: str = "", backwards: bool = False) -> Iterator[Visit]:
        placements = children_of(self.view, self.point, parent.id, after, backwards)
        return map(parent.child, filter(self.shows, placements))

    def child_named(self, parent: Visit, name: str) -> Visit | None:
        aggregates = self.view.named_children(parent.id, name)
        placements = [each.placements.get(self.point) for each in aggregates]
        found = [p for p in placements if p and p.parent_id == parent.id and self.shows(p)]
        if not found or sum(map(bool, placements)) > 1:
            # Only an import can give two siblings one name.
            self.notes.child_count(parent)
        if not found:
            return None
        if len(found) > 1:
            self.notes.child_order(parent)
        first = parent.child(min(found, key=lambda placement: placement.sort_key))
        self.notes.place(first)
        return first

    def with_records(self, visits: Iterable[Visit]) -> Iterator[tuple[Visit, NodeRecord]]:
        for chunk in chunks(visits, 32, 256):
            yield from zip(chunk, self.view.nodes([each.placement for each in chunk]), strict=True)

    def node(self, visit: Visit, record: NodeRecord) -> Node:
        self.notes.returned(visit, record)
        return to_node(self._workspace_name, visit, record)

    def nodes(self, visits: Iterable[Visit]) -> Iterator[Node]:
        return (self.node(*each) for each in self.with_records(visits))
