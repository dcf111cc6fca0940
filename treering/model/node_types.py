"""Node types, after inheritance."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from treering.model.property_types import PropertyType

ROOT_TYPE = "Neos.ContentRepository:Root"


class PropertyScope(StrEnum):
    """Which variants a written value reaches."""

    NODE = "node"
    SPECIALIZATIONS = "specializations"
    NODE_AGGREGATE = "nodeAggregate"


@dataclass(frozen=True)
class Constraints:
    """Which node types are allowed in a place: a map from type name or `*` to a verdict."""

    entries: Mapping[str, bool] = field(default_factory=dict)

    def allows(self, candidate: NodeType) -> bool:
        return not self.entries or self.entries.get(self.deciding_entry(candidate), False)

    def deciding_entry(self, candidate: NodeType) -> str:
        # The type itself has distance 0, and in a tie False sorts first.
        verdicts = [
            (distance, self.entries[name], name)
            for name, distance in candidate.distances.items()
            if name in self.entries
        ]
        return min(verdicts)[2] if verdicts else "*"

    def overlaid_by(self, other: Constraints) -> Constraints:
        return Constraints({**self.entries, **other.entries})


@dataclass(frozen=True)
class PropertyDeclaration:
    declared_type: str
    # None if the declared type is unknown, which only matters once the property is written.
    type: PropertyType | None
    default: Any
    scope: PropertyScope
    # Without a `type` it takes strings, but its default may be anything.
    is_typed: bool = True


@dataclass(frozen=True)
class ReferenceDeclaration:
    scope: PropertyScope
    max_items: int | None
    constraints: Constraints
    properties: Mapping[str, PropertyDeclaration]


@dataclass(frozen=True)
class TetheredChild:
    node_type_name: str
    constraints: Constraints


@dataclass(frozen=True)
class NodeType:
    name: str
    abstract: bool
    # The type itself and all its supertypes, with the steps of inheritance to each.
    distances: Mapping[str, int]
    properties: Mapping[str, PropertyDeclaration]
    references: Mapping[str, ReferenceDeclaration]
    # By name, in the order of creation.
    tethered_children: Mapping[str, TetheredChild]
    constraints: Constraints
    # The merged YAML, with keys such as `ui` and `options`.
    declaration: Mapping[str, Any]

    def is_of_type(self, name: str) -> bool:
        return name in self.distances

    @property
    def is_root(self) -> bool:
        return ROOT_TYPE in self.distances


class NodeTypes(dict[str, NodeType]):
    """A repository's node types by name."""

    def lineage(self, name: str) -> tuple[str, ...]:
        """The name and those of its supertypes. An undeclared type has none."""
        return tuple(self[name].distances) if name in self else (name,)

    def is_of_type(self, name: str, other: str) -> bool:
        return name == other or (name in self and other in self[name].distances)

    def constraints_below(self, child: TetheredChild) -> Constraints:
        own = self.get(child.node_type_name)
        return own.constraints.overlaid_by(child.constraints) if own else child.constraints
