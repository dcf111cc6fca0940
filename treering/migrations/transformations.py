"""Neos's transformations."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from msgspec import field

from treering.errors import MigrationException
from treering.migrations.content import Aggregate, Node
from treering.migrations.parts import Level, Part, Result
from treering.model import commands as c
from treering.model.content_model import ContentModel
from treering.model.identifiers import Name, NodeName
from treering.model.points import Point
from treering.model.queries import ContentGraph
from treering.model.values import is_same

_CURRENT = "{current}"
# Each alternative also ends with the text, so that no part of it is searched twice.
_MARKUP = re.compile(
    r"""<!--.*?(?:-->|\Z)|<[a-zA-Z/!?](?:=\s*+"[^"]*+"?|=\s*+'[^']*+'?|[^>])*+(?:>|\Z)""", re.DOTALL
)


# Of the whole workspace


class _OfPoints(Part, frozen=True, kw_only=True):
    LEVEL = Level.GLOBAL

    source: Point = field(name="from")
    to: Point


class MoveDimensionSpacePoint(_OfPoints, frozen=True, kw_only=True):
    def __call__(self, subject: ContentGraph, model: ContentModel) -> Result:
        return c.MoveDimensionSpacePoint(source=self.source, target=self.to)


class AddDimensionShineThrough(_OfPoints, frozen=True, kw_only=True):
    def __call__(self, subject: ContentGraph, model: ContentModel) -> Result:
        return c.AddDimensionShineThrough(source=self.source, target=self.to)


class UpdateRootNodeAggregateDimensions(Part, frozen=True, kw_only=True):
    LEVEL = Level.GLOBAL

    node_type: Name

    def __call__(self, subject: ContentGraph, model: ContentModel) -> Result:
        for root in subject.find_root_node_aggregates():
            if root.node_type_name == self.node_type:
                return c.UpdateRootNodeAggregateDimensions(node_aggregate_id=root.id)
        raise MigrationException(f"There is no root of the type {self.node_type}.")


# Of an aggregate


class ChangeNodeType(Part, frozen=True, kw_only=True):
    LEVEL = Level.AGGREGATE

    new_type: Name
    force_delete_non_matching_children: bool = False

    @property
    def property_names(self) -> None:
        return None

    def __call__(self, subject: Aggregate, model: ContentModel) -> Result:
        strategies = c.TypeChangeStrategy
        return c.ChangeNodeAggregateType(
            node_aggregate_id=subject.id,
            new_node_type_name=self.new_type,
            strategy=strategies.DELETE
            if self.force_delete_non_matching_children
            else strategies.HAPPYPATH,
        )


class RenameNodeAggregate(Part, frozen=True, kw_only=True):
    LEVEL = Level.AGGREGATE

    new_node_name: NodeName

    def __call__(self, subject: Aggregate, model: ContentModel) -> Result:
        if subject.name == self.new_node_name.lower():
            return None
        return c.ChangeNodeAggregateName(
            node_aggregate_id=subject.id, new_node_name=self.new_node_name
        )


# Of a node


class AddNewProperty(Part, frozen=True, kw_only=True):
    new_property_name: Name
    # Neos stores the value with it. Here a value always has its declared type.
    type: str
    serialized_value: Any

    @property
    def property_names(self) -> Collection[str]:
        return [self.new_property_name]

    def __call__(self, subject: Node, model: ContentModel) -> Result:
        if self.serialized_value is None or self.new_property_name in subject.properties:
            return None
        return {self.new_property_name: self.serialized_value}


class RenameProperty(Part, frozen=True, kw_only=True):
    old: Name = field(name="from")
    to: Name

    def __post_init__(self) -> None:
        if self.old == self.to:
            raise ValueError("`from` and `to` must differ")

    @property
    def property_names(self) -> Collection[str]:
        return [self.old, self.to]

    def __call__(self, subject: Node, model: ContentModel) -> Result:
        if (value := subject.properties.get(self.old)) is None:
            return None
        # An editor has met the new property before the migration came, and has filled it.
        if self.to in subject.edited & subject.properties.keys() and self.old not in subject.edited:
            return {self.old: None}
        node_type = model.node_types.get(subject.node_type_name)
        declaration = node_type.properties.get(self.to) if node_type else None
        there = subject.properties.get(self.to)
        expendable: tuple[Any, ...] = (value, None, "", [], declaration and declaration.default)
        if any(is_same(there, each) for each in expendable):
            return {self.old: None, self.to: value}
        if value == "":
            return {self.old: None}
        raise MigrationException(
            f"It holds both {self.old!r} and {self.to!r}, so renaming would lose a value. Put a "
            "RemoveProperty for one of them first, with a PropertyNotEmpty filter on the other."
        )


class _OfProperty(Part, frozen=True, kw_only=True):
    name: Name = field(name="property")

    @property
    def property_names(self) -> Collection[str]:
        return [self.name]


class RemoveProperty(_OfProperty, frozen=True, kw_only=True):
    def __call__(self, subject: Node, model: ContentModel) -> Result:
        return {self.name: None} if self.name in subject.properties else None


class _OfText(_OfProperty, frozen=True, kw_only=True):
    def __call__(self, subject: Node, model: ContentModel) -> Result:
        if (value := subject.properties.get(self.name)) is None:
            return None
        if not isinstance(value, str):
            raise MigrationException(f"Its {self.name!r} is not stored as a string.")
        return {self.name: self.changed(value)}

    def changed(self, text: str) -> str:
        raise NotImplementedError


class ChangePropertyValue(_OfText, frozen=True, kw_only=True):
    new_serialized_value: str = _CURRENT
    current_value_placeholder: str = _CURRENT
    search: str = ""
    replace: str = ""

    def changed(self, text: str) -> str:
        new, placeholder = self.new_serialized_value, self.current_value_placeholder
        new = new.replace(placeholder, text) if placeholder else new
        return new.replace(self.search, self.replace) if self.search else new


class StripTagsOnProperty(_OfText, frozen=True, kw_only=True):
    def changed(self, text: str) -> str:
        """What is never closed, as in `a<b`, is text."""
        return _MARKUP.sub(lambda found: "" if found[0].endswith(">") else found[0], text)


class RemoveNode(Part, frozen=True, kw_only=True):
    strategy: c.NodeVariantSelectionStrategy = c.NodeVariantSelectionStrategy.ALL_SPECIALIZATIONS
    overridden_dimension_space_point: Point | None = None

    def __post_init__(self) -> None:
        if self.strategy is c.NodeVariantSelectionStrategy.ALL_VARIANTS:
            raise ValueError("RemoveNode takes one variant at a time, and so not `allVariants`")

    def __call__(self, subject: Node, model: ContentModel) -> Result:
        given = self.overridden_dimension_space_point
        if (point := subject.origin if given is None else given) not in subject.covered_points:
            return None
        return c.RemoveNodeAggregate(
            node_aggregate_id=subject.id,
            covered_dimension_space_point=point,
            node_variant_selection_strategy=self.strategy,
        )


TRANSFORMATIONS: dict[str, type[Part]] = {
    each.__name__: each
    for each in (
        MoveDimensionSpacePoint,
        AddDimensionShineThrough,
        UpdateRootNodeAggregateDimensions,
        ChangeNodeType,
        RenameNodeAggregate,
        AddNewProperty,
        RemoveProperty,
        RenameProperty,
        ChangePropertyValue,
        StripTagsOnProperty,
        RemoveNode,
    )
}
