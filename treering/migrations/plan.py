"""What a migration's steps make of any one aggregate. It reads nothing after it has been set up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from treering.errors import NodeTypeNotFound, TreeringError
from treering.migrations.content import Aggregate
from treering.migrations.files import Step
from treering.migrations.filters import NodeType
from treering.migrations.parts import Level, Part
from treering.migrations.transformations import ChangeNodeType
from treering.migrations.work import NodeWork, Work, commands_in
from treering.model import commands as c
from treering.model.content_model import ContentModel
from treering.model.events import Classification
from treering.model.migrations import Concerns, PointMove, after_moves
from treering.model.points import Point
from treering.model.queries import ContentGraph
from treering.model.values import suggestion


def concerns_of(steps: Sequence[Step], model: ContentModel) -> Concerns:
    parts = [part for step in steps for part in (*step.filters, *step.transformations)]
    types: set[str] = set()
    is_for_all_types = False
    for step in (each for each in steps if each.level is not Level.GLOBAL):
        filters = [each for each in step.filters if isinstance(each, NodeType)]
        # Undeclared types have no supertypes, so only their own names can bring them in.
        named = {each.node_type for each in filters if not each.exclude}
        is_for_all_types |= not named
        types.update(
            x for x in (*named, *model.node_types) if all(y.admits(x, model) for y in filters)
        )
    return Concerns(
        node_type_names=() if is_for_all_types else tuple(sorted(types)),
        all_node_types=is_for_all_types,
        property_names=tuple(sorted({x for each in parts for x in each.property_names or ()})),
        all_properties=any(each.property_names is None for each in parts),
    )


class Plan:
    def __init__(self, steps: Sequence[Step], model: ContentModel, graph: ContentGraph) -> None:
        self.steps = steps
        self._model = model
        self._retypes = [
            x for y in steps for x in y.transformations if isinstance(x, ChangeNodeType)
        ]
        for name in (x.new_type for x in self._retypes if x.new_type not in model.node_types):
            raise NodeTypeNotFound(
                f"The node type {name!r} is not declared.{suggestion(name, model.node_types)}"
            )
        self._roots = graph.find_root_node_aggregates()
        # By the index of their step. A repository without content has no points to change.
        self.global_commands = {
            index: [x for each in step.transformations for x in commands_in(each(graph, model))]
            for index, step in enumerate(steps)
            if step.level is Level.GLOBAL and self._roots
        }
        self._levels = [each.level for each in steps]
        self.has_node_steps_only = all(each is Level.NODE for each in self._levels)
        # For each step, by level.
        self._filters = [
            {level: [x for x in step.filters if x.level is level] for level in Level}
            for step in steps
        ]

    def dropped_points(self) -> list[Point]:
        """Those at which a root's update would remove all content."""
        moves: list[PointMove] = []
        dropped: list[Point] = []
        for command in (x for commands in self.global_commands.values() for x in commands):
            if isinstance(command, c.MoveDimensionSpacePoint):
                moves.append(PointMove(command.source, command.target))
            elif isinstance(command, c.UpdateRootNodeAggregateDimensions):
                roots = (each for each in self._roots if each.id == command.node_aggregate_id)
                covered = (after_moves(x, moves) for root in roots for x in root.covered_points)
                dropped += (each for each in covered if not self._model.dimensions.allows(each))
        return list(dict.fromkeys(dropped))

    def work_on(self, aggregate: Aggregate, matches: Counter[int] | None = None) -> Work:
        """`matches` counts what the filters let through, by step."""
        work = Work(aggregate, self._model)
        try:
            for index, step in enumerate(self.steps):
                count = self._take_step(work, index, step)
                if matches is not None:
                    matches[index] += count
            work.finish()
        except TreeringError as refusal:
            raise about(aggregate.id, refusal) from refusal.__cause__
        return work

    def checked_edits(self, work: Work) -> Iterator[c.SetNodeProperties]:
        kind = work.before.classification
        # Only the rules know what becomes of a tethered node whose parent gets another type.
        is_known = kind is Classification.REGULAR or (
            kind is not Classification.ROOT and not self._retypes
        )
        for edit in work.edits():
            try:
                if is_known:
                    work.require_fit(edit)
            except TreeringError as refusal:
                raise about(work.before.id, refusal) from None
            yield edit

    def _take_step(self, work: Work, index: int, step: Step) -> int:
        model, level, filters = self._model, self._levels[index], self._filters[index]
        if level is Level.GLOBAL:
            for command in self.global_commands.get(index, ()):
                work.follow(command)
            return 0
        if not self._passes(work.before, filters[Level.AGGREGATE]) or not (present := work.present):
            return 0
        if level is Level.AGGREGATE:
            for each in step.transformations:
                work.take(self._promising(each(work.now, model), step), index, None, work.nodes)
            return 1
        matched: list[NodeWork] = [
            each for each in present if self._passes(each.before, filters[Level.NODE])
        ]
        for node in matched:
            for each in step.transformations:
                if node.now.covered_points:
                    work.take(each(node.now, model), index, node, matched)
        return len(matched)

    def _passes(self, subject: object, filters: Sequence[Part]) -> bool:
        return not filters or all(each(subject, self._model) for each in filters)

    @staticmethod
    def _promising(result: object, step: Step) -> list[c.NodeCommand]:
        """If a step goes by types alone, children of the same type are sure to change too."""
        is_sure = all(isinstance(each, NodeType) for each in step.filters) and all(
            isinstance(each, ChangeNodeType) for each in step.transformations
        )
        return [
            replace(each, strategy=c.TypeChangeStrategy.PROMISED_CASCADE)
            if is_sure and getattr(each, "strategy", None) is c.TypeChangeStrategy.HAPPYPATH
            else each
            for each in commands_in(result)
        ]


def about(id_: str, refusal: TreeringError) -> TreeringError:
    refusal.details.setdefault("node_aggregate_id", id_)
    return refusal.at(f"The node {id_!r}")


def after_plans(plans: Iterable[Plan], aggregate: Aggregate) -> Aggregate:
    for each in plans:
        aggregate = each.work_on(aggregate).after
    return aggregate
