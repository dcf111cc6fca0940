"""The steps that give nodes their wanted values and tags.

They are an editor's commands wherever those do no more than is wanted, so that in a draft they
reach the variants that its base gets later.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from command_service.going_back.contents import Facts, differing, facts_of
from command_service.going_back.stepper import Stepper
from command_service.rules.properties import present, stored_type_name
from command_service.rules.references import as_stored
from command_service.workspaces.facts import Aspect, Fact
from treering._server.graph.records import Aggregate
from treering.model import commands as c
from treering.model import events as e
from treering.model.node_types import PropertyScope
from treering.model.nodes import Link
from treering.model.points import Point

_UNSET = e.PropertyValue(None, "")
_TYPE_NAMES = {bool: "boolean", int: "integer", float: "float", str: "string"}


class Filling:
    """Of one aggregate, whose nodes and placements are the wanted ones."""

    def __init__(self, stepper: Stepper, wanted: Aggregate) -> None:
        self._stepper = stepper
        self._situation = stepper.situation
        self._wanted = wanted
        self._facts: Facts = facts_of(wanted)
        self._node_type = self._situation.model.node_types.get(wanted.node_type_name)

    def run(self) -> None:
        wrong = self._wrong()
        for point in self._stepper.in_order({x.point for x in wrong if x.point is not None}):
            if not (here := [each for each in wrong if each.point == point]):
                continue
            properties = [each for each in here if each.aspect is Aspect.PROPERTY]
            for is_plain in (True, False):
                if some := [each for each in properties if self._is_plain(each) == is_plain]:
                    self._set_properties(point, some, is_plain)
            for fact in here:
                if fact.aspect is Aspect.REFERENCE:
                    self._set_references(point, fact)
                elif fact.aspect is Aspect.TAG:
                    self._tag(point, fact)
            wrong = self._wrong()
        assert not wrong, [each._replace(name="") for each in wrong]

    def _wrong(self) -> list[Fact]:
        return differing(self._facts, facts_of(self._situation.view.aggregate(self._wanted.id)))

    def _is_plain(self, fact: Fact) -> bool:
        """Whether all that a command would reach are to have the same."""
        assert fact.point is not None
        if fact.aspect is Aspect.TAG:
            reached = self._situation.within_specializations(fact.point, self._wanted)
        else:
            reached = self._situation.origins_in_scope(self._wanted, fact.point, self._scope(fact))
        value = self._facts.get(fact)
        return fact.point in reached and all(
            self._facts.get(fact._replace(point=each)) == value for each in reached
        )

    def _scope(self, fact: Fact) -> PropertyScope:
        if (node_type := self._node_type) is None:
            return PropertyScope.NODE
        declared = node_type.properties if fact.aspect is Aspect.PROPERTY else node_type.references
        return declared[fact.name].scope if fact.name in declared else PropertyScope.NODE

    def _held(self, fact: Fact, otherwise: Any) -> Any:
        return self._facts[fact].held if fact in self._facts else otherwise

    def _set_properties(self, origin: Point, facts: list[Fact], is_plain: bool) -> None:
        id_, values = self._wanted.id, {each.name: self._held(each, None) for each in facts}
        command = c.SetNodeProperties(
            node_aggregate_id=id_,
            origin_dimension_space_point=origin,
            property_values={name: each or _UNSET for name, each in values.items()},
        )
        if not (is_plain and self._stepper.try_command(command)):
            self._stepper.revert(
                origin,
                e.NodePropertiesWereSet(
                    **self._situation.address,
                    node_aggregate_id=id_,
                    origin_dimension_space_point=origin,
                    affected_dimension_space_points=tuple(self._wanted.coverage(origin)),
                    property_values=present(values),
                    properties_to_unset=tuple(x for x, each in values.items() if each is None),
                ),
            )

    def _set_references(self, origin: Point, fact: Fact) -> None:
        targets = tuple(self._targets(self._held(fact, ())))
        command = c.SetNodeReferences(
            source_node_aggregate_id=fact.id,
            source_origin_dimension_space_point=origin,
            reference_name=fact.name,
            references=targets,
        )
        if not (self._is_plain(fact) and self._stepper.try_command(command)):
            self._stepper.revert(
                origin,
                e.NodeReferencesWereSet(
                    **self._situation.address,
                    node_aggregate_id=fact.id,
                    affected_source_origin_dimension_space_points=(origin,),
                    references=tuple(map(as_stored, command.all_references)),
                ),
            )

    def _targets(self, links: Iterable[Link]) -> Iterable[c.ReferenceTarget]:
        for link in links:
            values = (link.properties or {}).items()
            typed = {x: e.PropertyValue(y, self._type_name(link, x, y)) for x, y in values}
            yield c.ReferenceTarget(target=link.target, properties=typed)

    def _type_name(self, link: Link, name: str, value: object) -> str:
        """The graph keeps the properties of references without their types."""
        reference = self._node_type and self._node_type.references.get(link.name)
        if reference and name in reference.properties:
            return stored_type_name(reference.properties[name])
        return _TYPE_NAMES.get(type(value), "array")

    def _tag(self, point: Point, fact: Fact) -> None:
        adds = fact in self._facts
        command = (c.TagSubtree if adds else c.UntagSubtree)(
            node_aggregate_id=fact.id,
            covered_dimension_space_point=point,
            node_variant_selection_strategy=c.NodeVariantSelectionStrategy.ALL_SPECIALIZATIONS,
            tag=fact.name,
        )
        if not (self._is_plain(fact) and self._stepper.try_command(command)):
            self._stepper.revert(
                point,
                (e.SubtreeWasTagged if adds else e.SubtreeWasUntagged)(
                    **self._situation.address,
                    node_aggregate_id=fact.id,
                    affected_dimension_space_points=(point,),
                    tag=fact.name,
                ),
            )
