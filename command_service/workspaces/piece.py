"""Some of a draft's commands, run without the others, and made to give what the draft shows."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from command_service.workspaces.facts import GONE, VALUES, Aspect, Fact, differs, value_of
from command_service.workspaces.order import DraftOrder
from command_service.workspaces.recorded import RecordedCommand, parent_field
from command_service.workspaces.rehearsal import Rehearsal, Stage
from command_service.workspaces.sketch import placement
from treering._server.graph.records import Aggregate
from treering._server.graph.source import View
from treering._server.graph.traversal import lineage
from treering.model import commands as c
from treering.model.events import PropertyValue
from treering.model.points import Point

_SETTABLE = (Aspect.PLACE, Aspect.TAG, *VALUES)


class Piece(Rehearsal):
    def __init__(
        self, whole: Rehearsal, commands: Iterable[RecordedCommand], below: View, order: DraftOrder
    ) -> None:
        super().__init__(whole.stage, below, whole.view, order)
        self._whole = whole
        self._draft = whole.view
        self.play_all(commands, self._with_present_parent)

    def _with_present_parent(self, recorded: RecordedCommand) -> c.NodeCommand:
        """A new node does not need a parent that it has left again."""
        command, id_, point = recorded.command, recorded.node_aggregate_id, recorded.point
        if isinstance(command, c.CreateNodeAggregateWithNode | c.CopyNodesRecursively):
            assert id_ is not None and point is not None
            field, shown = parent_field(command), placement(self._draft, id_, point)
            if shown and not placement(self.view, getattr(command, field), point):
                return replace(command, **{field: shown.parent_id})
        return command

    def own_order(self) -> DraftOrder:
        """For the piece as a draft of its own."""
        return DraftOrder(self.view, self.below)

    def rebased(self, stage: Stage, base: View) -> Rehearsal:
        rebased = Rehearsal(
            dataclasses.replace(stage, base=base), base, self.view, self.own_order()
        )
        rebased.play_all(self.played)
        return rebased

    def is_beside_the_point(self, fact: Fact) -> bool:
        """Whether no command of the draft has asked for this, in the state that is here."""
        writer = self._whole.last_writer(fact)
        if fact.aspect in (Aspect.PRESENCE, Aspect.NODE):
            return False
        if fact.aspect is Aspect.ORIGIN or value_of(fact, self._draft) is GONE:
            return True
        # A command that reaches all variants does not insist on each.
        if value_of(fact, self.view) is GONE:
            return not (writer and writer.is_given_for(fact.id, fact.point))
        # What a variant copied from a node of another type.
        is_copied = fact.aspect in VALUES and not (writer and writer.is_edit)
        return is_copied and differs(Fact(Aspect.TYPE, fact.id), self.view, self._draft)

    def align(self, facts: Collection[Fact]) -> list[Fact]:
        """Adds commands that give these facts the draft's values. Returns those that none can."""
        wrong = [each for each in facts if differs(each, self.view, self._draft)]
        if fixed_by_others := [each for each in wrong if each.aspect not in _SETTABLE]:
            return fixed_by_others
        self._move(each for each in facts if each.aspect is Aspect.PLACE)
        points: dict[Fact, set[Point | None]] = defaultdict(set)
        for fact in wrong:
            if fact.aspect is not Aspect.PLACE:
                points[fact._replace(point=None)].add(fact.point)
        for fact, where in points.items():
            self._set(fact, where)
        return [each for each in facts if differs(each, self.view, self._draft)]

    def _move(self, places: Iterable[Fact]) -> None:
        lines = []
        for fact in places:
            assert fact.point is not None
            there, writer = placement(self.view, fact.id, fact.point), self._whole.last_writer(fact)
            # A command for a whole dimension brings its order along.
            is_placed_alone = writer and writer.node_aggregate_id
            if there and (
                differs(fact, self.view, self._draft)
                or (is_placed_alone and not self.order.is_settled(there))
            ):
                lines.append((fact, there, lineage(self._draft, fact.point, fact.id)))
        # From the top down, so that none has to move below its own descendant.
        for fact, there, line in sorted(lines, key=lambda each: len(each[2])):
            if line:
                parent_id = line[0].parent_id
                move = c.MoveNodeAggregate(
                    node_aggregate_id=fact.id,
                    dimension_space_point=there.point,
                    relation_distribution_strategy=c.RelationDistributionStrategy.SCATTER,
                    new_parent_node_aggregate_id=None
                    if parent_id == there.parent_id
                    else parent_id,
                )
                self._add(fact, move)

    def _set(self, fact: Fact, points: Collection[Point | None]) -> None:
        """Such a command may reach the points that fall back to its own. They come later, and get
        back what they had."""
        had, shown = self.view.aggregate(fact.id), self._draft.aggregate(fact.id)
        if had is None or shown is None:
            return
        here = [fact._replace(point=point) for point in self.stage.model.dimensions.points]
        values = {each: value_of(each, self.view) for each in here}
        for each in here:
            assert each.point is not None
            if each.point in points:
                source, wanted = shown, value_of(each, self._draft)
            elif self.is_shared(each):
                continue
            else:
                source, wanted = had, values[each]
            if wanted is not GONE and value_of(each, self.view) != wanted:
                self._add(each, _setting(each, each.point, source))

    def _add(self, fact: Fact, command: c.NodeCommand) -> None:
        if cause := self.cause_of(fact):
            self.play(RecordedCommand(cause.position, command, cause.origin, []), command)

    def cause_of(self, fact: Fact) -> RecordedCommand | None:
        """The command that gave the draft this value, or else the one that went against it."""
        made = (fact._replace(aspect=x, name="") for x in (Aspect.NODE, Aspect.PRESENCE))
        candidates = map(self._whole.last_writer, (fact, *made))
        return next(filter(None, candidates), None) or self.last_writer(fact)


def _setting(fact: Fact, point: Point, source: Aggregate) -> c.NodeCommand:
    name = fact.name
    if fact.aspect is Aspect.TAG:
        return (c.TagSubtree if name in source.placements[point].tags else c.UntagSubtree)(
            node_aggregate_id=fact.id,
            covered_dimension_space_point=point,
            node_variant_selection_strategy=c.NodeVariantSelectionStrategy.ALL_SPECIALIZATIONS,
            tag=name,
        )
    node = source.nodes[point]
    if fact.aspect is Aspect.PROPERTY:
        value = PropertyValue(node.properties.get(name), node.property_types.get(name, ""))
        return c.SetNodeProperties(
            node_aggregate_id=fact.id,
            origin_dimension_space_point=point,
            property_values={name: value},
        )
    return c.SetNodeReferences(
        source_node_aggregate_id=fact.id,
        source_origin_dimension_space_point=point,
        reference_name=name,
        references=tuple(
            c.ReferenceTarget(target=link.target, properties=link.properties or {})
            for link in node.links
            if link.name == name
        ),
    )
