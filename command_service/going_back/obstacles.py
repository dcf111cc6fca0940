"""What keeps a workspace from reaching a goal. All of it is found before anything is written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from graphlib import CycleError
from typing import NamedTuple

from msgspec.structs import replace

from command_service.going_back.goal import Goal, Outcome, children_below, line_in
from command_service.rules.situation import Situation
from command_service.workspaces.facts import Aspect, Fact
from command_service.workspaces.sketch import placement
from treering import errors
from treering._server.graph.records import NO_PARENT, Aggregate
from treering._server.graph.source import View
from treering.model.identifiers import REMOVED
from treering.model.points import Point


class Obstacle(NamedTuple):
    id: str
    point: Point | None
    error: type[errors.TreeringError]
    message: str
    # The aggregate whose later change is the cause, if there is one, and what was changed.
    culprit_id: str | None = None
    fact: Fact | None = None


def obstacles(situation: Situation, goal: Goal) -> Iterator[Obstacle]:
    try:
        goal.top_down()
    except CycleError as cycle:
        id_ = next(each for each in cycle.args[1] if each in goal.wanted)
        other = next((each for each in cycle.args[1] if each not in goal.wanted), id_)
        message = f"{id_!r} would lie below itself, since {other!r} has moved."
        fact = Fact(Aspect.PLACE, other)
        yield Obstacle(id_, None, errors.NodeAggregateIsDescendant, message, other, fact)
        return
    survey = _Survey(situation, goal)
    for present, wanted in goal.pairs(goal.wanted):
        if wanted and (found := next(survey.obstacles_to(wanted, present), None)):
            yield found
    yield from survey.strays()


class _Survey:
    def __init__(self, situation: Situation, goal: Goal) -> None:
        self._situation = situation
        self._goal = goal
        self._outcome = Outcome(goal)
        self._is_in_trash = cache(self._has_gone_to_trash)
        self._claims: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        for each in filter(None, goal.wanted.values()):
            for parent_id in each.parent_ids if each.name else ():
                self._claims[parent_id, each.name].append(each.id)

    def obstacles_to(self, wanted: Aggregate, present: Aggregate | None) -> Iterator[Obstacle]:
        id_, type_name = wanted.id, wanted.node_type_name
        is_retyped = present is not None and present.node_type_name != type_name
        if present and present.classification is not wanted.classification:
            message = f"The id {id_!r} now belongs to a {present.classification} node."
            yield Obstacle(id_, None, errors.NodeAggregateCurrentlyExists, message, id_)
        needs_type = is_retyped or not (present and present.nodes.keys() >= wanted.nodes.keys())
        if needs_type and type_name not in self._situation.model.node_types:
            message = f"{id_!r} was a {type_name}, which is no longer declared."
            yield Obstacle(id_, None, errors.NodeTypeNotFound, message)
        yield from self._places(wanted, present)
        yield from self._name(wanted, present)
        if is_retyped or not (present and present.parent_ids == wanted.parent_ids):
            yield from self._constraints(wanted, blamed=None)
        for child in self._children_bound_by(present) if present and is_retyped else ():
            yield from self._constraints(child, blamed=child.id)

    def _places(self, wanted: Aggregate, present: Aggregate | None) -> Iterator[Obstacle]:
        id_ = wanted.id
        for point, each in wanted.placements.items():
            now, parent_id = present and present.placements.get(point), each.parent_id
            if now and now.parent_id == parent_id:
                continue
            if parent_id == NO_PARENT:
                if not self._situation.model.dimensions.allows(point):
                    message = f"{id_!r} covered {point}, which is no longer allowed."
                    yield Obstacle(id_, point, errors.DimensionSpacePointNotFound, message)
                continue
            if not placement(self._outcome, parent_id, point):
                fate = f"is gone at {point}" if self._outcome.aggregate(parent_id) else "is gone"
            elif parent_id not in self._goal.wanted and self._is_in_trash(parent_id, point):
                fate = "is in the trash"
            else:
                continue
            message = f"{id_!r} lay below {parent_id!r}, which {fate}. Restore that first."
            error, fact = (
                errors.NodeAggregateCurrentlyDoesNotExist,
                Fact(Aspect.PRESENCE, parent_id),
            )
            yield Obstacle(id_, point, error, message, parent_id, fact)

    def _has_gone_to_trash(self, id_: str, point: Point) -> bool:
        now, then = (
            any(REMOVED in each.tags for each in line_in(view, id_, point))
            for view in (self._outcome, self._goal.earlier)
        )
        return now and not then

    def _name(self, wanted: Aggregate, present: Aggregate | None) -> Iterator[Obstacle]:
        name, view = wanted.name, self._goal.present
        held_below = present.parent_ids if present and present.name == name else ()
        for parent_id in (each for each in wanted.parent_ids if each not in held_below):
            if name is None:
                return
            holders = view.named_children(parent_id, name) if view.aggregate(parent_id) else ()
            staying = [each.id for each in holders if each.id not in self._goal.wanted]
            for id_ in (*staying, *self._claims[parent_id, name]):
                if id_ != wanted.id:
                    message = f"{wanted.id!r} had the name {name!r}, which is taken by {id_!r}."
                    error, fact = errors.NodeNameIsAlreadyCovered, Fact(Aspect.NAME, id_)
                    yield Obstacle(wanted.id, None, error, message, id_, fact)

    # Constraints. What stood together then, or does now, may stand together.

    def _children_bound_by(self, parent: Aggregate) -> Iterator[Aggregate]:
        children = children_below(self._goal.present, parent.placements.values())
        for child in self._outcome.aggregates([x.aggregate_id for x in children]).values():
            if not child.is_tethered:
                yield child
            elif below := self._goal.present.aggregate(child.id):
                yield from self._children_bound_by(below)

    def _constraints(self, child: Aggregate, blamed: str | None) -> Iterator[Obstacle]:
        for parent_id in () if child.is_tethered else child.parent_ids:
            refusal = self._misfit(self._outcome, child.id, parent_id)
            others = self._goal.earlier, self._goal.present
            if refusal and not any(self._misfit(each, child.id, parent_id) for each in others):
                message = f"{child.id!r} would not fit below {parent_id!r}. {refusal}"
                error = errors.NodeConstraintException
                yield Obstacle(child.id, None, error, message, blamed or parent_id)

    def _misfit(self, view: View, id_: str, parent_id: str) -> str | None:
        child, parent = view.aggregate(id_), view.aggregate(parent_id)
        node_type = child and self._situation.model.node_types.get(child.node_type_name)
        try:
            if child and parent and node_type and parent_id in child.parent_ids:
                replace(self._situation, view=view).require_allowed_below(node_type, parent)
        except errors.NodeConstraintException as refusal:
            return refusal.message
        return None

    def strays(self) -> Iterator[Obstacle]:
        """What would be lost with a parent that goes."""
        named: set[str] = set()
        for each in children_below(self._goal.present, self._goal.losses()):
            id_, point = each.aggregate_id, each.point
            final = placement(self._outcome, id_, point)
            if final and final.parent_id == each.parent_id and id_ not in named:
                named.add(id_)
                where = f" at {point}" if point else ""
                message = (
                    f"{id_!r} lies below {each.parent_id!r}{where}, which would be removed there. "
                    "Move it or remove it first."
                )
                fact = Fact(Aspect.PLACE, id_, point)
                yield Obstacle(id_, point, errors.NodeWasChanged, message, id_, fact)
