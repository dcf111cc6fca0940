"""One workspace's trash, and the commands that bring an entry back or remove it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from command_service.log.event_log import EventLog, StoredEvent, content_event
from treering._server.graph.records import Aggregate
from treering._server.graph.source import GraphSource, require_workspace
from treering._server.graph.traversal import lineage
from treering.errors import NodeAggregateCurrentlyDoesNotExist, NodeIsNotInTrash
from treering.model import commands as c
from treering.model import events as e
from treering.model.dimensions import Dimensions
from treering.model.identifiers import DEFAULT_AUTHOR, REMOVED
from treering.model.points import Point
from treering.model.trash import TrashEntry

_WITH_FALLBACKS = c.NodeVariantSelectionStrategy.ALL_SPECIALIZATIONS
_TITLE_LENGTH = 200


class Bin:
    def __init__(
        self, graph: GraphSource, log: EventLog, dimensions: Dimensions, name: str
    ) -> None:
        self.graph = graph
        self.log = log
        self.workspace = require_workspace(graph, name)
        self.view = graph.view(self.workspace)
        self._dimensions = dimensions

    def entries(self, aggregate: Aggregate) -> list[TrashEntry]:
        """A point belongs to the last deletion that named it. One that got the tag along with its
        content, as a new fallback does, belongs to the last of all."""
        left, deletions = _trashed_points(aggregate), dict[StoredEvent, set[Point]]()
        for stored in self.log.taggings(self.workspace, aggregate.id):
            event = content_event(stored)
            if isinstance(event, e.SubtreeWasTagged) and event.tag == REMOVED:
                deletions[stored] = left.intersection(event.affected_dimension_space_points)
                if not (left := left - deletions[stored]):
                    break
        next(iter(deletions.values()), set()).update(left)
        return [_entry(aggregate, stored, points) for stored, points in deletions.items() if points]

    def restoring(self, id_: str, points: Sequence[Point]) -> list[c.UntagSubtree]:
        if not (aggregate := self.view.aggregate(id_)):
            raise NodeAggregateCurrentlyDoesNotExist(
                f"There is no node {id_!r}. If the trash was emptied, `treering restore` can bring "
                "it back from the past.",
                node_aggregate_id=id_,
            )
        wanted = {each for point in points for each in self._with_fallbacks(point)}
        tagged: dict[str, set[Point]] = defaultdict(set)
        for point in sorted(aggregate.placements, key=str):
            for each in reversed(lineage(self.view, point, id_)):
                if REMOVED in each.tags and (point in wanted or not points):
                    tagged[each.aggregate_id].add(point)
        if not tagged:
            raise NodeIsNotInTrash(f"{id_!r} is not in the trash.", node_aggregate_id=id_)
        return [
            c.UntagSubtree(
                workspace_name=self.workspace.name,
                node_aggregate_id=each,
                covered_dimension_space_point=point,
                node_variant_selection_strategy=_WITH_FALLBACKS,
                tag=REMOVED,
            )
            for each in sorted(tagged, key=lambda each: each == id_)
            for point in self._most_general(tagged[each])
        ]

    def removing(self, aggregate: Aggregate, due: Collection[Point]) -> list[c.RemoveNodeAggregate]:
        """A removal takes a point's fallbacks along, so all of them must be due too."""
        free = {
            point
            for point in due
            if all(x in due for x in self._with_fallbacks(point) if x in aggregate.placements)
        }
        return [
            c.RemoveNodeAggregate(
                workspace_name=self.workspace.name,
                node_aggregate_id=aggregate.id,
                covered_dimension_space_point=point,
                node_variant_selection_strategy=_WITH_FALLBACKS,
            )
            for point in self._most_general(free)
        ]

    def _with_fallbacks(self, point: Point) -> set[Point]:
        return {point, *self._dimensions.specializations(point)}

    def _most_general(self, points: Collection[Point]) -> Iterator[Point]:
        reached = {x for point in points for x in self._with_fallbacks(point) if x != point}
        return (each for each in sorted(points, key=str) if each not in reached)


def _trashed_points(aggregate: Aggregate) -> set[Point]:
    return {point for point, each in aggregate.placements.items() if REMOVED in each.tags}


def _entry(aggregate: Aggregate, deletion: StoredEvent, points: set[Point]) -> TrashEntry:
    metadata, in_order = e.decode_metadata(deletion.metadata), sorted(points, key=str)
    removed_at = metadata.initiating_timestamp or deletion.recorded_at
    title = aggregate.nodes[aggregate.placements[in_order[0]].origin].properties.get("title")
    return TrashEntry(
        node_aggregate_id=aggregate.id,
        node_type_name=aggregate.node_type_name,
        title=(title if isinstance(title, str) else aggregate.name or "")[:_TITLE_LENGTH],
        points=tuple(in_order),
        author=metadata.initiating_user_id or DEFAULT_AUTHOR,
        removed_at=removed_at,
        arrived_at=deletion.recorded_at if metadata.published_from else removed_at,
        position=deletion.position,
    )
