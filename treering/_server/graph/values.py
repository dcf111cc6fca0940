"""A property or a list of references as one JSON value, whether a node or an event has it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from treering.model import events as e
from treering.model.nodes import Link
from treering.model.points import Point


class Slot(NamedTuple):
    """Where a node keeps a value."""

    name: str
    is_reference: bool = False

    def of(self, properties: Mapping[str, Any], links: Iterable[Link]) -> Any:
        """None if it is unset or empty."""
        if not self.is_reference:
            return properties.get(self.name)
        return _listed((x.target, x.properties) for x in links if x.name == self.name)


def values_given(event: e.Event) -> tuple[tuple[Point, ...], dict[Slot, Any]]:
    """To which origins, and what."""
    match event:
        case e.NodePropertiesWereSet():
            unset = dict.fromkeys(map(Slot, event.properties_to_unset))
            return (event.origin_dimension_space_point,), _slots(event.property_values) | unset
        case e.NodeReferencesWereSet():
            return event.affected_source_origin_dimension_space_points, _lists(event.references)
        case e.NodeAggregateWithNodeWasCreated():
            values = _slots(event.initial_property_values) | _lists(event.node_references)
            return (event.origin_dimension_space_point,), values
    return (), {}


def _slots(typed: Mapping[str, e.PropertyValue]) -> dict[Slot, Any]:
    return {Slot(name): each.value for name, each in typed.items()}


def _lists(groups: Iterable[e.ReferenceGroup]) -> dict[Slot, Any]:
    return {
        Slot(group.reference_name, is_reference=True): _listed(
            (each.target, {name: x.value for name, x in each.properties.items()})
            for each in group.references
        )
        for group in groups
    }


def _listed(references: Iterable[tuple[str, dict[str, Any] | None]]) -> Any:
    """In the form that `SetNodeReferences` takes."""
    return [
        {"target": target, "properties": properties} if properties else {"target": target}
        for target, properties in references
    ] or None


def reference_targets(record: object) -> Iterator[str]:
    """Those that an event gives a node. Anything else has none."""
    groups: tuple[e.ReferenceGroup, ...] = ()
    if isinstance(record, e.NodeReferencesWereSet):
        groups = record.references
    elif isinstance(record, e.NodeAggregateWithNodeWasCreated):
        groups = record.node_references
    return (each.target for group in groups for each in group.references)
