"""Checking and typing property values."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from command_service.rules.date_defaults import resolve
from treering.errors import (
    InvalidArgumentException,
    PropertyCannotBeSet,
    PropertyTypeIsInvalid,
    ReferenceCannotBeSet,
)
from treering.model.events import PropertyValue
from treering.model.node_types import NodeType, PropertyDeclaration
from treering.model.property_types import DATE_TIME, PropertyType, WrongType
from treering.model.values import storable, suggestion

TypedValues = dict[str, PropertyValue | None]
# As a recorded command has it.
UNSET = PropertyValue(None, "")


def typed_properties(values: Mapping[str, Any], node_type: NodeType) -> TypedValues:
    refusals = (PropertyCannotBeSet, "undeclared", "wrong_type")
    return _typed(values, node_type.properties, node_type.name, *refusals)


def typed_reference_properties(
    values: Mapping[str, Any], node_type: NodeType, reference_name: str
) -> TypedValues:
    reference = node_type.references.get(reference_name)
    owner = f"the reference {reference_name!r} of {node_type.name}"
    refusals = (ReferenceCannotBeSet, "undeclared_property", "wrong_property_type")
    return _typed(values, reference.properties if reference else {}, owner, *refusals)


def _typed(
    values: Mapping[str, Any],
    declarations: Mapping[str, PropertyDeclaration],
    owner: str,
    refusal: type[PropertyCannotBeSet | ReferenceCannotBeSet],
    undeclared: str,
    wrong_type: str,
) -> TypedValues:
    typed: TypedValues = {}
    for name, value in values.items():
        # Only a recorded command holds typed values, and those were checked when it first ran.
        if isinstance(value, PropertyValue):
            typed[name] = value if value.value is not None else None
        elif name not in declarations:
            problem = f"The property {name!r} is not declared in {owner}."
            raise refusal(problem + suggestion(name, declarations), reason=undeclared)
        elif value is None:
            typed[name] = None
        else:
            property_type = _type_of(name, declarations[name], owner)
            try:
                typed[name] = PropertyValue(property_type.accept(value), property_type.name)
            except WrongType as expected:
                problem = f"The property {name!r} of {owner} must be {expected}, not {value!r:.80}."
                raise refusal(problem, reason=wrong_type) from None
    return typed


def present(values: TypedValues) -> dict[str, PropertyValue]:
    return {name: value for name, value in values.items() if value is not None}


def defaults(node_type: NodeType, now: datetime) -> dict[str, PropertyValue]:
    return {
        name: default_of(name, declaration, node_type.name, now)
        for name, declaration in node_type.properties.items()
        if declaration.default is not None
    }


def default_of(
    name: str, declaration: PropertyDeclaration, owner: str, now: datetime
) -> PropertyValue:
    property_type, value = _type_of(name, declaration, owner), declaration.default
    is_date = property_type.name == DATE_TIME
    try:
        value = resolve(str(value), now).isoformat() if is_date else storable(value)
        accepted = property_type.accept(value) if declaration.is_typed else value
        return PropertyValue(accepted, property_type.name)
    except (TypeError, ValueError, OverflowError):
        raise InvalidArgumentException(
            f"The default of {name!r} in {owner}, {value!r:.80}, "
            f"is no {declaration.declared_type}.",
            reason="date_default" if is_date else "default",
        ) from None


def stored_type_name(declaration: PropertyDeclaration) -> str:
    return declaration.type.name if declaration.type else declaration.declared_type


def _type_of(name: str, declaration: PropertyDeclaration, owner: str) -> PropertyType:
    if declaration.type is None:
        raise PropertyTypeIsInvalid(
            f"The property {name!r} of {owner} has the unknown type {declaration.declared_type}. "
            "Correct it, or declare it under `propertyTypes`."
        )
    return declaration.type
