"""The steps that give the tree its wanted shape. After each of them, the tree is a valid one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from command_service.going_back.goal import Goal, line_in
from command_service.going_back.stepper import Stepper
from command_service.rules.properties import defaults
from command_service.rules.variation import variant_creation
from treering._server.graph.queries.differences import Place
from treering._server.graph.records import Aggregate, Placement
from treering.model import events as e
from treering.model.points import Point


class Arranging:
    def __init__(self, stepper: Stepper, goal: Goal) -> None:
        self._stepper = stepper
        self._goal = goal
        self._situation = stepper.situation
        self._view = goal.present

    def run(self, top_down: Collection[str]) -> None:
        """What goes makes way first, unless something that stays has yet to move out of it."""
        losses, shelters = self._goal.losses(), self._shelters(top_down)
        self._remove([x for x in losses if (x.aggregate_id, x.point) not in shelters])
        for present, wanted in self._goal.pairs(top_down):
            assert wanted is not None
            if wanted.classification is e.Classification.ROOT:
                self._cover_with_root(wanted, present)
            else:
                self._place(wanted, present)
        self._remove([x for x in losses if (x.aggregate_id, x.point) in shelters])
        for present, wanted in self._goal.pairs(top_down):
            if present and wanted and present.name != wanted.name:
                self._free_name(wanted, wanted.parent_ids)
                self._rename(wanted.id, wanted.name)

    # Removing

    def _shelters(self, ids: Iterable[str]) -> set[Place]:
        """Each lies above a node that is to move."""
        shelters: set[Place] = set()
        for present, wanted in self._goal.pairs(ids):
            for point, each in present.placements.items() if present else ():
                final = wanted and wanted.placements.get(point)
                if final and final.parent_id != each.parent_id:
                    above = line_in(self._view, each.parent_id, point)
                    shelters.update((x.aggregate_id, point) for x in above)
        return shelters

    def _remove(self, losses: Collection[Placement]) -> None:
        """Only the tops, since the rest goes with those."""
        lost, tops = {(each.aggregate_id, each.point) for each in losses}, defaultdict(list)
        for each in losses:
            if (each.parent_id, each.point) not in lost:
                tops[each.aggregate_id].append(each.point)
        for id_, asked in tops.items():
            # A top may lie further below another.
            present = self._view.aggregate(id_)
            points = self._stepper.in_order(x for x in asked if present and x in present.placements)
            if present and points:
                self._stepper.revert(
                    points[0],
                    e.NodeAggregateWasRemoved(
                        **self._situation.address,
                        node_aggregate_id=id_,
                        affected_occupied_dimension_space_points=tuple(
                            each for each in points if each in present.nodes
                        ),
                        affected_covered_dimension_space_points=tuple(points),
                    ),
                )

    # Placing

    def _cover_with_root(self, wanted: Aggregate, present: Aggregate | None) -> None:
        covered = present.placements if present else {}
        if covered.keys() >= wanted.placements.keys():
            return
        address, id_ = self._situation.address, wanted.id
        points = tuple(self._stepper.in_order(covered | wanted.placements))
        event: e.NodeEvent = e.RootNodeAggregateDimensionsWereUpdated(
            **address, node_aggregate_id=id_, covered_dimension_space_points=points
        )
        if present is None:
            event = e.RootNodeAggregateWithNodeWasCreated(
                **address,
                node_aggregate_id=id_,
                node_type_name=wanted.node_type_name,
                covered_dimension_space_points=points,
            )
        self._stepper.revert(None, event)

    def _place(self, wanted: Aggregate, present: Aggregate | None) -> None:
        id_, address = wanted.id, self._situation.address
        if present and present.node_type_name != (type_name := wanted.node_type_name):
            self._stepper.revert(
                None,
                e.NodeAggregateTypeWasChanged(
                    **address, node_aggregate_id=id_, new_node_type_name=type_name
                ),
            )
        if new_parents := [
            x for x in wanted.parent_ids if not present or x not in present.parent_ids
        ]:
            if present and present.name not in (None, wanted.name):
                self._rename(id_, None)
            self._free_name(wanted, new_parents)
        moving = [
            point
            for point, each in wanted.placements.items()
            if present and point in present.placements
            if each.parent_id != present.placements[point].parent_id
            or self._goal.order.is_misplaced(id_, point)
        ]
        for parent_id, points in self._by_parent(wanted, moving).items():
            assert present is not None
            stays = all(present.placements[each].parent_id == parent_id for each in points)
            self._stepper.revert(
                points[0],
                e.NodeAggregateWasMoved(
                    **address,
                    node_aggregate_id=id_,
                    new_parent_node_aggregate_id=None if stays else parent_id,
                    succeeding_siblings_for_coverage=self._siblings(id_, points),
                ),
            )
        for origin in reversed(wanted.origins):
            self._show(wanted, origin)

    def _show(self, wanted: Aggregate, origin: Point) -> None:
        """Makes that node the one at its points."""
        id_, coverage = wanted.id, self._stepper.in_order(wanted.coverage(origin))
        present = self._view.aggregate(id_)
        there = present.placements if present else {}
        if taken := [x for x in coverage if x in there and there[x].origin != origin]:
            source = origin if present and origin in present.nodes else there[taken[0]].origin
            siblings = tuple(map(e.Sibling, taken))
            event = variant_creation(self._situation, id_, source, origin, siblings)
            self._stepper.revert(taken[0], event)
        absent = (each for each in coverage if each not in there)
        for parent_id, points in self._by_parent(wanted, absent).items():
            self._stepper.revert(points[0], *self._arrival(wanted, origin, parent_id, points))

    def _arrival(
        self, wanted: Aggregate, origin: Point, parent_id: str, points: list[Point]
    ) -> list[e.ContentEvent]:
        id_, present = wanted.id, self._view.aggregate(wanted.id)
        siblings = self._siblings(id_, points)

        def creation(at: Point, values: dict[str, e.PropertyValue]) -> e.ContentEvent:
            return e.NodeAggregateWithNodeWasCreated(
                **self._situation.address,
                node_aggregate_id=id_,
                node_type_name=wanted.node_type_name,
                origin_dimension_space_point=at,
                succeeding_siblings_for_coverage=siblings,
                parent_node_aggregate_id=parent_id,
                node_name=present.name if present else wanted.name,
                initial_property_values=values,
                node_aggregate_classification=wanted.classification,
            )

        if present is None or origin not in present.nodes:
            return [creation(origin, self._initial_values(wanted, origin))]
        # A node that becomes its own variant just shows at more points, below the same parent.
        spreading = variant_creation(self._situation, id_, origin, origin, siblings)
        if present.home(origin).parent_id == parent_id:
            return [spreading]
        # Below another parent, an empty node has to take the place for it.
        spare = next(each for each in (*points, *present.placements) if each not in present.nodes)
        return [creation(spare, {}), spreading]

    def _initial_values(self, wanted: Aggregate, origin: Point) -> dict[str, e.PropertyValue]:
        """A default that had been unset is unset once more, or the model check would miss it."""
        node = wanted.nodes[origin]
        values = {x: e.PropertyValue(y, node.property_types[x]) for x, y in node.properties.items()}
        if not node.unset:
            return values
        declared = defaults(self._situation.known_type(node.node_type_name), self._situation.now)
        return {name: declared[name] for name in node.unset if name in declared} | values

    def _by_parent(self, wanted: Aggregate, points: Iterable[Point]) -> dict[str, list[Point]]:
        by_parent = defaultdict(list)
        for point in self._stepper.in_order(points):
            by_parent[wanted.placements[point].parent_id].append(point)
        return by_parent

    def _siblings(self, id_: str, points: Iterable[Point]) -> tuple[e.Sibling, ...]:
        return tuple(e.Sibling(each, self._goal.order.take_place(id_, each)) for each in points)

    # Names

    def _free_name(self, wanted: Aggregate, parent_ids: Iterable[str]) -> None:
        """Whoever has it is about to leave, or to get another."""
        for parent_id in parent_ids:
            for holder in self._view.named_children(parent_id, wanted.name) if wanted.name else ():
                if holder.id != wanted.id:
                    self._rename(holder.id, None)

    def _rename(self, id_: str, name: str | None) -> None:
        self._stepper.revert(
            None,
            e.NodeAggregateNameWasChanged(
                **self._situation.address, node_aggregate_id=id_, new_node_name=name
            ),
        )
