"""The rules of each node type, read from its declaration."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from command_service.validation.validators import VALIDATORS, Unique, Validator
from treering.errors import NodeConfigurationException
from treering.model.node_types import NodeType, NodeTypes
from treering.model.property_types import DATE_TIME
from treering.model.values import suggestion

_COMPARABLE = ("string", "integer", "float", "boolean", DATE_TIME, "GuzzleHttp\\Psr7\\Uri")


@dataclass(frozen=True)
class Rule:
    # Of a property or a reference.
    name: str
    validator: Validator
    # Set for a rule about a property of that reference.
    reference_property: str = ""


def rules_by_type(node_types: NodeTypes) -> dict[str, list[Rule]]:
    """Types without rules are left out."""
    found = {}
    for name, node_type in node_types.items():
        try:
            found[name] = list(_rules(node_type))
        except NodeConfigurationException as error:
            raise error.at(name) from None
    return {name: rules for name, rules in found.items() if rules}


def _rules(node_type: NodeType) -> Iterator[Rule]:
    for section in ("properties", "references"):
        for name, entry in _entries(node_type.declaration, section):
            for validator in _validators(entry, path := f"{section}.{name}"):
                if isinstance(validator, Unique):
                    _require_comparable(node_type, name, path)
                yield Rule(name, validator)
            for inner, declaration in _entries(entry, "properties"):
                for validator in _validators(declaration, within := f"{path}.properties.{inner}"):
                    if isinstance(validator, Unique):
                        raise _not_comparable(within)
                    yield Rule(name, validator, inner)


def _entries(declaration: Mapping[str, Any], section: str) -> Iterator[tuple[str, Any]]:
    entries = declaration.get(section)
    return ((k, v) for k, v in entries.items() if v) if isinstance(entries, dict) else iter(())


def _validators(declaration: Mapping[str, Any], path: str) -> Iterator[Validator]:
    named = declaration.get("validation") or {}
    if not isinstance(named, dict):
        raise NodeConfigurationException(f"{path}.validation: Expected a map of validators.")
    for key, options in ({"unique": declaration.get("unique")} | named).items():
        if options is None or options is False:
            continue
        if key not in VALIDATORS:
            raise NodeConfigurationException(
                f"{path}.validation: There is no validator {key!r}."
                + (suggestion(key, VALIDATORS) or " Set it to null, and check it in a hook.")
            )
        try:
            # Neos's files often quote their numbers.
            yield msgspec.convert(
                {} if options in ([], True) else options, VALIDATORS[key], strict=False
            )
        except msgspec.ValidationError as error:
            raise NodeConfigurationException(f"{path}.validation.{key}: {error}.") from None


def _require_comparable(node_type: NodeType, name: str, path: str) -> None:
    kind = node_type.properties[name].type if name in node_type.properties else None
    if not (kind and kind.name in _COMPARABLE and re.fullmatch(r"\w{1,100}", name)):
        raise _not_comparable(path)


def _not_comparable(path: str) -> NodeConfigurationException:
    return NodeConfigurationException(
        f"{path}: `unique` is for a node's texts, numbers and times, whose names have only "
        "letters, digits and underscores."
    )
