"""Neos's filters."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from treering.migrations.content import Aggregate, Node
from treering.migrations.parts import Level, Part
from treering.model.content_model import ContentModel
from treering.model.identifiers import Name
from treering.model.points import Point
from treering.model.values import is_same


class NodeType(Part, frozen=True, kw_only=True):
    LEVEL = Level.AGGREGATE

    node_type: Name
    with_sub_types: bool = False
    exclude: bool = False

    def __call__(self, subject: Aggregate, model: ContentModel) -> bool:
        return self.admits(subject.node_type_name, model)

    def admits(self, name: str, model: ContentModel) -> bool:
        is_below = self.with_sub_types and model.node_types.is_of_type(name, self.node_type)
        return (is_below or name == self.node_type) != self.exclude


class NodeName(Part, frozen=True, kw_only=True):
    LEVEL = Level.AGGREGATE

    node_name: Name

    def __call__(self, subject: Aggregate, model: ContentModel) -> bool:
        return subject.name == self.node_name.lower()


class DimensionSpacePoints(Part, frozen=True, kw_only=True):
    points: tuple[Point, ...]
    include_specializations: bool = False

    def __call__(self, subject: Node, model: ContentModel) -> bool:
        if self.include_specializations:
            return any(subject.origin in model.dimensions.specializations(x) for x in self.points)
        return subject.origin in self.points


class _OfProperty(Part, frozen=True, kw_only=True):
    property_name: Name

    @property
    def property_names(self) -> Collection[str]:
        return [self.property_name]


class PropertyNotEmpty(_OfProperty, frozen=True, kw_only=True):
    def __call__(self, subject: Node, model: ContentModel) -> bool:
        value = subject.properties.get(self.property_name)
        return bool(value) and value != "0"


class PropertyValue(_OfProperty, frozen=True, kw_only=True):
    serialized_value: Any

    def __call__(self, subject: Node, model: ContentModel) -> bool:
        value = subject.properties.get(self.property_name)
        return value is not None and is_same(value, self.serialized_value)


FILTERS: dict[str, type[Part]] = {
    each.__name__: each
    for each in (NodeType, NodeName, DimensionSpacePoints, PropertyNotEmpty, PropertyValue)
}
