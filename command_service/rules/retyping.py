"""Changing an aggregate's node type, with all that follows for its properties and children."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from command_service.rules.creation import ids_by_path, new_tethered_id, tethered_creation
from command_service.rules.properties import defaults
from command_service.rules.siblings import last_everywhere
from command_service.rules.situation import (
    Decision,
    Situation,
    by_hash,
    not_allowed,
    require_concrete,
    require_non_root,
    require_non_root_type,
    require_untethered,
)
from command_service.rules.subtrees import tagging
from command_service.rules.variation import variant_creation
from treering._server.graph.records import Aggregate
from treering._server.graph.traversal import child_aggregates
from treering.errors import NodeAggregateIsUntethered
from treering.model import events as e
from treering.model.commands import ChangeNodeAggregateType, TypeChangeStrategy
from treering.model.node_types import Constraints, NodeType
from treering.model.points import Point

Events = Iterator[e.ContentEvent]
# An aggregate's origins, in the order in which they are handled, each with its coverage.
Variants = dict[Point, list[Point]]

_REFUSING = (TypeChangeStrategy.HAPPYPATH, TypeChangeStrategy.PROMISED_CASCADE)


def retype(situation: Situation, command: ChangeNodeAggregateType) -> Decision:
    node_type = situation.known_type(command.new_node_type_name)
    aggregate = situation.existing(command.node_aggregate_id)
    require_non_root(aggregate)
    require_untethered(aggregate)
    require_non_root_type(node_type)
    require_concrete(node_type)
    situation.usable_tethered_descendants(node_type)
    change = _TypeChange(situation, command)
    change.require_declared_are_tethered(aggregate, node_type)
    for parent in situation.view.aggregates(aggregate.parent_ids).values():
        situation.require_allowed_below(node_type, parent)
    if command.strategy in _REFUSING:
        change.require_children_fit(aggregate, node_type)
    events = list(change.events(aggregate, node_type, aggregate.origins, path=""))
    situation.require_unused(*change.new_ids.values())
    ids = change.given_ids | change.new_ids
    return Decision(replace(command, tethered_descendant_node_aggregate_ids=ids), events)


class _TypeChange:
    def __init__(self, situation: Situation, command: ChangeNodeAggregateType) -> None:
        self.given_ids = ids_by_path(command.tethered_descendant_node_aggregate_ids)
        self.new_ids: dict[str, str] = {}
        self._situation = situation
        self._command = command
        self._misfit_ids: set[str] = set()
        # From the type that a child has to the one that it is going to get.
        self._promised: dict[str, str] = {}
        if command.strategy is TypeChangeStrategy.PROMISED_CASCADE:
            old = situation.existing(command.node_aggregate_id).node_type_name
            self._promised[old] = command.new_node_type_name

    def _declared(
        self, aggregate: Aggregate, node_type: NodeType
    ) -> Iterator[tuple[str, NodeType, Aggregate | None]]:
        """Each tethered child of the new type, with the aggregate that has its name now."""
        for name, child in node_type.tethered_children.items():
            holder = next(iter(self._situation.view.named_children(aggregate.id, name)), None)
            yield name, self._situation.known_type(child.node_type_name), holder

    def require_declared_are_tethered(self, aggregate: Aggregate, node_type: NodeType) -> None:
        for name, child_type, child in self._declared(aggregate, node_type):
            if child and not child.is_tethered:
                raise NodeAggregateIsUntethered(
                    f"{node_type.name} needs the name {name!r} of {child.id!r}; rename that first.",
                    node_aggregate_id=child.id,
                )
            if child:
                self.require_declared_are_tethered(child, child_type)

    def require_children_fit(self, aggregate: Aggregate, node_type: NodeType) -> None:
        for denied, parent in self._denied(aggregate, node_type):
            denied_type = self._situation.known_type(self._coming_type(denied))
            if parent is aggregate:
                refusal = not_allowed(denied_type.name, node_type.name, None)
            else:
                refusal = self._situation.not_allowed_in(
                    denied_type, node_type.name, parent.name or ""
                )
            refusal.details["node_aggregate_id"] = denied.id
            raise refusal
        for _, child_type, child in self._declared(aggregate, node_type):
            if child:
                self.require_children_fit(child, child_type)

    def _denied(
        self, aggregate: Aggregate, node_type: NodeType
    ) -> Iterator[tuple[Aggregate, Aggregate]]:
        """The children and grandchildren that the new type does not allow, with their parents."""
        view, node_types = self._situation.view, self._situation.model.node_types

        def denies(constraints: Constraints, candidate: Aggregate, parent_type: NodeType) -> bool:
            known = node_types.get(self._coming_type(candidate))
            if known is None or _is_declared_by(parent_type, candidate):
                return False
            return not constraints.allows(known)

        for child in child_aggregates(view, aggregate.id):
            # Below a tethered node, its parent's type has the last word, and has been asked.
            if not aggregate.is_tethered and denies(node_type.constraints, child, node_type):
                yield child, aggregate
            if declared := node_type.tethered_children.get(child.name or ""):
                constraints = node_types.constraints_below(declared)
                child_type = self._situation.known_type(declared.node_type_name)
                for grandchild in child_aggregates(view, child.id):
                    if denies(constraints, grandchild, child_type):
                        yield grandchild, child

    def _coming_type(self, aggregate: Aggregate) -> str:
        return self._promised.get(aggregate.node_type_name, aggregate.node_type_name)

    def events(
        self, aggregate: Aggregate, node_type: NodeType, origins: list[Point], path: str
    ) -> Events:
        yield e.NodeAggregateTypeWasChanged(
            **self._situation.address,
            node_aggregate_id=aggregate.id,
            new_node_type_name=node_type.name,
        )
        variants = {origin: self._situation.coverage(aggregate, origin) for origin in origins}
        yield from self._adjust_properties(aggregate, node_type, variants)
        if self._command.strategy not in _REFUSING:
            yield from self._put_misfits_away(aggregate, node_type)
        for name, child_type, child in self._declared(aggregate, node_type):
            if child is None:
                yield from self._create(aggregate.id, variants, child_type, path + name)
            elif child.node_type_name != child_type.name:
                yield from self.events(child, child_type, child.origins[::-1], f"{path}{name}/")

    def _adjust_properties(
        self, aggregate: Aggregate, node_type: NodeType, variants: Variants
    ) -> Events:
        default_values = defaults(node_type, self._situation.now)
        for origin, coverage in variants.items():
            own = aggregate.nodes[origin].properties
            missing = {name: value for name, value in default_values.items() if name not in own}
            obsolete = tuple(name for name in own if name not in node_type.properties)
            if missing or obsolete:
                yield e.NodePropertiesWereSet(
                    **self._situation.address,
                    node_aggregate_id=aggregate.id,
                    origin_dimension_space_point=origin,
                    affected_dimension_space_points=tuple(coverage),
                    property_values=missing,
                    properties_to_unset=obsolete,
                )

    def _put_misfits_away(self, aggregate: Aggregate, node_type: NodeType) -> Events:
        misfits = [
            (denied, parent)
            for denied, parent in self._denied(aggregate, node_type)
            if not (parent is aggregate and denied.is_tethered)
        ] + [
            (child, aggregate)
            for child in child_aggregates(self._situation.view, aggregate.id)
            if child.is_tethered and not _is_declared_by(node_type, child)
        ]
        for misfit, parent in misfits:
            if misfit.id not in self._misfit_ids:
                self._misfit_ids.add(misfit.id)
                yield self._put_away(misfit, parent)

    def _put_away(self, misfit: Aggregate, parent: Aggregate) -> e.ContentEvent:
        points = by_hash(p for p, x in misfit.placements.items() if x.parent_id == parent.id)
        if self._command.tag:
            return tagging(self._situation, misfit.id, self._command.tag, points)
        return e.NodeAggregateWasRemoved(
            **self._situation.address,
            node_aggregate_id=misfit.id,
            affected_occupied_dimension_space_points=tuple(points),
            affected_covered_dimension_space_points=tuple(points),
        )

    def _create(self, parent_id: str, variants: Variants, node_type: NodeType, path: str) -> Events:
        situation, name = self._situation, path.rpartition("/")[2]
        id_ = self.given_ids.get(path) or new_tethered_id(situation, parent_id, name)
        self.new_ids[path] = id_
        first, *others = variants
        yield tethered_creation(situation, id_, node_type, parent_id, name, first, variants[first])
        for origin in others:
            yield variant_creation(situation, id_, first, origin, last_everywhere(variants[origin]))
        for child_name, child in node_type.tethered_children.items():
            child_type = situation.known_type(child.node_type_name)
            yield from self._create(id_, variants, child_type, f"{path}/{child_name}")


def _is_declared_by(node_type: NodeType, child: Aggregate) -> bool:
    return child.is_tethered and child.name in node_type.tethered_children
