"""A workspace as it was, with its points as they are today."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from treering._server.graph.records import Aggregate, Layer, Placement
from treering._server.graph.stored import StoredGraph, StoredView
from treering.model import events as e
from treering.model.points import Point


class Earlier(StoredView):
    """For aggregates and children. Going back must not take a language's content away because
    that was renamed or got its fallbacks since, nor bring one back that was given up."""

    def __init__(
        self,
        graph: StoredGraph,
        layers: Sequence[Layer],
        changes: Sequence[e.DimensionEvent] = (),
        dropped: Collection[Point] = (),
    ) -> None:
        super().__init__(graph.rows, layers)
        self._changes = changes
        self._dropped = dropped
        self._known: dict[str, Aggregate | None] = {}
        self._families: dict[tuple[Point, str], list[Placement]] = {}

    def aggregates(self, ids: Collection[str]) -> dict[str, Aggregate]:
        if unread := [id_ for id_ in ids if id_ not in self._known]:
            found = super().aggregates(unread)
            self._known.update((id_, self._as_today(found.get(id_))) for id_ in unread)
        return {id_: known for id_ in ids if (known := self._known[id_])}

    def _as_today(self, aggregate: Aggregate | None) -> Aggregate | None:
        if aggregate is None or not (self._changes or self._dropped):
            return aggregate
        nodes, placements = dict(aggregate.nodes), dict(aggregate.placements)
        is_root = aggregate.classification is e.Classification.ROOT
        for change in self._changes:
            source, target = change.source, change.target
            if source in placements:
                placements[target] = replace(placements[source], point=target)
            if isinstance(change, e.DimensionSpacePointWasMoved):
                placements.pop(source, None)
                if source in nodes and not is_root:
                    nodes[target] = nodes.pop(source)
                    for point, each in placements.items():
                        if each.origin == source:
                            placements[point] = replace(each, origin=target)
        placements = {p: each for p, each in placements.items() if p not in self._dropped}
        nodes = {each.origin: nodes[each.origin] for each in placements.values()}
        return Aggregate(aggregate.id, nodes, placements) if placements else None

    def children(
        self, point: Point, after: Mapping[str, str], limit: int, backwards: bool = False
    ) -> dict[str, list[Placement]]:
        """A small family is read once, since a subtree asks for each of them twice."""
        whole = [] if backwards else [id_ for id_, key in after.items() if not key]
        found = {x: self._families[point, x][:limit] for x in whole if (point, x) in self._families}
        if unread := {id_: key for id_, key in after.items() if id_ not in found}:
            found |= self._read_children(point, unread, limit, backwards)
        self._families.update(((point, x), found[x]) for x in whole if len(found[x]) < limit)
        return found

    def _read_children(
        self, point: Point, after: Mapping[str, str], limit: int, backwards: bool
    ) -> dict[str, list[Placement]]:
        then = point
        for change in reversed(self._changes):
            then = change.source if then == change.target else then
        found = super().children(then, after, limit, backwards)
        return {id_: [replace(x, point=point) for x in each] for id_, each in found.items()}
