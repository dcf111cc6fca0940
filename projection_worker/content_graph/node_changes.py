"""The node changes that one hook has asked for."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec.structs import replace

from treering._server.graph.queries.differences import changes_at, differing_places
from treering._server.graph.records import NO_PARENT, Aggregate, Placement
from treering._server.graph.source import AggregateView, View
from treering._server.graph.traversal import Visit, chunks, lineage, pre_order
from treering.hooks import Watch
from treering.model.changes import ChangeKind, NodeChange
from treering.model.events import ValuesWereErased
from treering.model.filters import node_type_matcher
from treering.model.identifiers import REMOVED
from treering.model.node_types import NodeTypes
from treering.model.points import Point

_KEEP_VISIBILITY = {ChangeKind.UPDATED, ChangeKind.MOVED}


class Nothing:
    """The view against which every node is new."""

    def aggregates(self, ids: Collection[str]) -> dict[str, Aggregate]:
        return {}

    def lineages(self, point: Point, ids: Collection[str]) -> dict[str, Placement]:
        return {}


class Rewound:
    """A view with some aggregates put back to how they were."""

    def __init__(self, now: View, earlier: Mapping[str, Aggregate | None]) -> None:
        self._now = now
        self._earlier = earlier

    def aggregates(self, ids: Collection[str]) -> dict[str, Aggregate]:
        unchanged = self._now.aggregates([id_ for id_ in ids if id_ not in self._earlier])
        return {
            id_: found for id_ in ids if (found := self._earlier.get(id_) or unchanged.get(id_))
        }

    def lineages(self, point: Point, ids: Collection[str]) -> dict[str, Placement]:
        found: dict[str, Placement] = {}
        while ids:
            level = [
                x.placements[point] for x in self.aggregates(ids).values() if point in x.placements
            ]
            found.update((each.aggregate_id, each) for each in level)
            ids = {each.parent_id for each in level} - found.keys() - {NO_PARENT}
        return found


def watched_changes(
    workspace_name: str,
    before: AggregateView,
    after: View,
    ids: Iterable[str],
    watch: Watch,
    node_types: NodeTypes,
) -> Iterator[NodeChange]:
    has_type = node_type_matcher(watch.node_types, node_types)

    def is_watched(change: NodeChange) -> bool:
        matches = [has_type(node.node_type_name) for node in (change.before, change.after) if node]
        if not any(matches):
            return False
        # A node that is retyped into the watched types, or out of them, always counts.
        if watch.properties and change.kinds == (ChangeKind.UPDATED,) and all(matches):
            return not {*change.properties, *change.references}.isdisjoint(watch.properties)
        return watch.descendants or not _went_with_its_parent(change, after)

    # A node of another type still matters if it can take watched descendants along.
    places = differing_places(before, after, ids, None if watch.descendants else has_type)
    changes = changes_at(workspace_name, before, after, places, moves_along=watch.descendants)
    if watch.descendants:
        changes = _with_descendants(workspace_name, before, after, changes)
    return filter(is_watched, changes)


def erasing_changes(
    workspace_name: str,
    view: View,
    erasure: ValuesWereErased,
    watch: Watch,
    node_types: NodeTypes,
) -> Iterator[NodeChange]:
    """Wherever the nodes still are, also if only their past has lost something."""
    names = {each.node_aggregate_id: each.names for each in erasure.nodes if each.names}
    alone = replace(watch, descendants=False)
    for found in watched_changes(workspace_name, Nothing(), view, names, alone, node_types):
        node, lost = found.node, names[found.node.id]
        references = {x.name for x in node.references for y in lost if y.startswith(f"{x.name}.")}
        properties = tuple(x for x in lost if x.partition(".")[0] not in references)
        if not watch.properties or not references.union(properties).isdisjoint(watch.properties):
            yield NodeChange(
                kinds=(ChangeKind.UPDATED,),
                before=node,
                after=node,
                properties=properties,
                references=tuple(sorted(references)),
                erased=True,
            )


def _went_with_its_parent(change: NodeChange, after: View) -> bool:
    if change.after or not change.node.parent_id:
        return False
    line = lineage(after, change.node.point, change.node.parent_id)
    return not line or any(REMOVED in each.tags for each in line)


def _reaches_descendants(change: NodeChange) -> bool:
    if not (change.before and change.after and _KEEP_VISIBILITY.issuperset(change.kinds)):
        return True
    # Another place among its siblings changes nothing below it.
    return change.before.parent_id != change.after.parent_id


def _with_descendants(
    workspace_name: str, before: AggregateView, after: View, changes: Iterable[NodeChange]
) -> Iterator[NodeChange]:
    """Removed descendants have changed themselves. Moved, hidden and shown ones have not."""
    reported: set[tuple[str, Point]] = set()
    tops: list[tuple[str, Point]] = []
    for change in changes:
        reported.add(place := (change.node.id, change.node.point))
        if _reaches_descendants(change):
            tops.append(place)
        yield change
    walked: set[tuple[str, Point]] = set()
    for chunk in chunks(tops):
        ids = [id_ for id_, _ in chunk]
        old, new = before.aggregates(ids), after.aggregates(ids)
        for id_, point in chunk:
            stayed = all(id_ in state and point in state[id_].placements for state in (old, new))
            if stayed and (id_, point) not in walked:
                below = {
                    (x.id, point): None
                    for x in pre_order(after, [Visit(new[id_].placements[point])])
                }
                yield from changes_at(
                    workspace_name,
                    before,
                    after,
                    [x for x in below if x not in reported and x not in walked],
                    moves_along=True,
                )
                walked.update(below)
