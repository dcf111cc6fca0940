"""Cuts events down to what routing needs. Like applying them, it ignores today's node types."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from treering.model import events as e
from treering.model.documents import PERMISSIONS
from treering.model.urls import SEGMENT_PROPERTY, is_usable_segment

TARGET_MODE = "targetMode"
TARGET = "target"
# The position at which the aggregate was created. As a property, it passes to all its variants.
CREATED_AT = "createdAtPosition"
# Likewise, how many layers lay below the draft that created it.
CREATED_ON = "createdOnLayers"

# Permissions decide who gets a URL at all.
_ROUTING_PROPERTIES = (SEGMENT_PROPERTY, TARGET_MODE, TARGET, PERMISSIONS)


def concerns_routing(event: e.Event) -> bool:
    if isinstance(event, e.NodePropertiesWereSet):
        return bool(_written(event))
    return not isinstance(event, e.NodeReferencesWereSet)


def changes_permissions(event: e.NodePropertiesWereSet) -> bool:
    return PERMISSIONS in _written(event)


def slimmed(event: e.Event, position: int, layers: int) -> e.Event:
    if isinstance(event, e.NodeAggregateWithNodeWasCreated):
        values = _usable(event.initial_property_values)
        values[CREATED_AT] = e.PropertyValue(position, "integer")
        if layers:
            values[CREATED_ON] = e.PropertyValue(layers, "integer")
        return replace(event, initial_property_values=values, node_references=())
    if isinstance(event, e.NodePropertiesWereSet):
        values = _usable(event.property_values)
        unusable = (name for name in _written(event) if name not in values)
        return replace(event, property_values=values, properties_to_unset=tuple(unusable))
    if isinstance(event, e.ValuesWereErased):
        nodes = (x for x in event.nodes if not set(x.names).isdisjoint(_ROUTING_PROPERTIES))
        return replace(event, nodes=tuple(nodes))
    return event


def _written(event: e.NodePropertiesWereSet) -> list[str]:
    names = {*event.property_values, *event.properties_to_unset}
    return [name for name in _ROUTING_PROPERTIES if name in names]


def _usable(values: Mapping[str, e.PropertyValue]) -> dict[str, e.PropertyValue]:
    if values.keys().isdisjoint(_ROUTING_PROPERTIES):
        return {}
    found = {name: values[name] for name in _ROUTING_PROPERTIES if name in values}
    if TARGET in found and isinstance(link := found[TARGET].value, dict):
        found[TARGET] = e.PropertyValue(link.get("href"), "string")
    return {
        name: each
        for name, each in found.items()
        if name == PERMISSIONS or isinstance(each.value, str)
        if name != SEGMENT_PROPERTY or is_usable_segment(each.value)
    }
