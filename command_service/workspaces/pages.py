"""Which of a workspace's commands it takes to publish a page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from command_service.workspaces.page_commands import edited_origins
from command_service.workspaces.recorded import RecordedCommand
from treering._server.graph.source import View
from treering.errors import NodeAggregateCurrentlyDoesNotExist
from treering.model import commands as c
from treering.model import events as e
from treering.model.content_model import ContentModel
from treering.model.points import Point

# An aggregate's node for an origin, or its placement at a point.
_Part = tuple[str, str, Point]


class Pages:
    """Selects nodes with their content, and whatever else their commands need to succeed."""

    def __init__(
        self, commands: Iterable[RecordedCommand], model: ContentModel, now: View, at_fork: View
    ) -> None:
        self._model = model
        self._now = now
        self._at_fork = at_fork
        self.varied_ids: set[str] = set()
        self._by_aggregate: dict[str, list[int]] = defaultdict(list)
        self._points: dict[int, set[Point] | None] = {}
        self._needs: dict[int, set[_Part]] = {}
        self._makers: dict[_Part, list[tuple[int, str]]] = defaultdict(list)
        self._creators: dict[str, list[str]] = defaultdict(list)
        # Every parent that an aggregate has had: content that left a page changes that page.
        self._parents: dict[str, set[str]] = defaultdict(set)
        self._kinds: dict[str, tuple[str, e.Classification]] = {}
        for recorded in commands:
            self._learn(recorded)
        self._learn_ancestry(now, at_fork)

    def select(self, page: c.PageSelection) -> set[int]:
        page_id, chosen = page.node_aggregate_id, set(page.dimension_space_points)
        if not (
            page_id in self._creators
            or self._now.aggregate(page_id)
            or self._at_fork.aggregate(page_id)
        ):
            raise NodeAggregateCurrentlyDoesNotExist(
                f"The page {page_id!r} is not in the workspace.", node_aggregate_id=page_id
            )

        def commands_of(aggregate_id: str) -> list[int]:
            return [
                position
                for position in self._by_aggregate[aggregate_id]
                if not chosen or (points := self._points[position]) is None or points & chosen
            ]

        members = [id_ for id_ in self._by_aggregate if self._belongs_to(id_, page_id)]
        # A page inside a copy, or a tethered one, is created by a command for another node.
        members += self._creators.get(page_id, ())
        selected: set[int] = set()
        waiting = [position for id_ in members for position in commands_of(id_)]
        while waiting:
            if (position := waiting.pop()) not in selected:
                selected.add(position)
                for part in self._needs[position]:
                    # A new ancestor comes with its own edits, or a disabled one would go live.
                    for maker, aggregate_id in self._makers[part]:
                        if maker < position:
                            waiting += [maker, *commands_of(aggregate_id)]
        return selected

    def _learn(self, recorded: RecordedCommand) -> None:
        position, subject = recorded.position, recorded.node_aggregate_id
        if subject is None:
            return
        self._by_aggregate[subject].append(position)
        needs = self._needs[position] = set()
        points: set[Point] = set()
        for event in recorded.events:
            assert isinstance(event, e.NodeEvent)
            id_, affected = event.node_aggregate_id, _affected_points(event)
            points.update(affected)
            made: list[_Part] = [("place", id_, point) for point in affected]
            match event:
                case e.RootNodeAggregateWithNodeWasCreated():
                    pass
                case e.NodeAggregateWithNodeWasCreated():
                    self._kinds[id_] = (event.node_type_name, event.node_aggregate_classification)
                    self._creators[id_].append(subject)
                    self._parents[id_].add(parent_id := event.parent_node_aggregate_id)
                    needs.add(("place", parent_id, event.origin_dimension_space_point))
                    made.append(("node", id_, event.origin_dimension_space_point))
                case e.NodeVariantWasCreated():
                    self.varied_ids.add(id_)
                    needs.add(("node", id_, event.source_origin))
                    if parent := self._parent_now(id_, event.source_origin):
                        needs.add(("place", parent, event.target_origin))
                    made.append(("node", id_, event.target_origin))
                case e.NodeAggregateWasMoved(new_parent_node_aggregate_id=str(parent_id)):
                    self._parents[id_].add(parent_id)
                    needs.update(("place", parent_id, point) for point in affected)
                    made = []
                case _:
                    made = []
            for part in made:
                self._makers[part].append((position, subject))
        if isinstance(recorded.command, c.SetNodeProperties | c.SetNodeReferences):
            needs.add(("node", subject, recorded.point or Point()))
            points = self._showing_now(subject, recorded) or points
        elif isinstance(recorded.command, c.CoverageCommand | c.MoveNodeAggregate):
            needs.add(("place", subject, recorded.point or Point()))
        self._points[position] = None if recorded.is_for_all_points else points

    def _showing_now(self, aggregate_id: str, edit: RecordedCommand) -> set[Point]:
        """The points that show the edited nodes. A variant may have taken some over since."""
        aggregate = self._now.aggregate(aggregate_id)
        edits = (
            x
            for x in edit.events
            if isinstance(x, e.NodePropertiesWereSet | e.NodeReferencesWereSet)
        )
        origins = (origin for each in edits for origin in edited_origins(each))
        return (
            {point for origin in origins for point in aggregate.coverage(origin)}
            if aggregate
            else set()
        )

    def _parent_now(self, aggregate_id: str, origin: Point) -> str | None:
        aggregate = self._now.aggregate(aggregate_id)
        if aggregate and origin in aggregate.nodes:
            return aggregate.home(origin).parent_id
        return min(self._parents[aggregate_id], default=None)

    def _learn_ancestry(self, now: View, at_fork: View) -> None:
        seen: set[str] = set()
        ids = set(self._by_aggregate)
        while ids:
            for view in (at_fork, now):
                for aggregate in view.aggregates(ids).values():
                    self._parents[aggregate.id].update(aggregate.parent_ids)
                    self._kinds[aggregate.id] = (aggregate.node_type_name, aggregate.classification)
            seen |= ids
            ids = {parent for id_ in ids for parent in self._parents[id_]} - seen

    def _belongs_to(self, aggregate_id: str, page_id: str) -> bool:
        """Content is all below a page up to the next document or, if the repository has no
        document type, all below the page's tethered children."""
        node_types, document = self._model.node_types, self._model.document_type
        seen, waiting = {aggregate_id}, [aggregate_id]
        while waiting and aggregate_id != page_id:
            id_ = waiting.pop()
            node_type_name, classification = self._kinds.get(id_, ("", None))
            if node_types.is_of_type(node_type_name, document):
                continue
            if page_id in self._parents[id_]:
                if document in node_types or classification is e.Classification.TETHERED:
                    return True
                continue
            waiting += self._parents[id_] - seen
            seen |= self._parents[id_]
        return aggregate_id == page_id


def _affected_points(event: e.NodeEvent) -> Sequence[Point]:
    match event:
        case e.RootNodeAggregateWithNodeWasCreated() | e.RootNodeAggregateDimensionsWereUpdated():
            return event.covered_dimension_space_points
        case e.NodeAggregateWithNodeWasCreated() | e.NodeAggregateWasMoved():
            return [each.dimension_space_point for each in event.succeeding_siblings_for_coverage]
        case e.NodeVariantWasCreated():
            return [each.dimension_space_point for each in event.siblings]
        case e.NodePropertiesWereSet() | e.SubtreeWasTagged() | e.SubtreeWasUntagged():
            return event.affected_dimension_space_points
        case e.NodeReferencesWereSet():
            return event.affected_source_origin_dimension_space_points
        case e.NodeAggregateWasRemoved():
            return event.affected_covered_dimension_space_points
    return ()
