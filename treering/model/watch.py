"""Which node changes a hook or a subscriber is told of."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import force_setattr

from treering.model.node_types import NodeTypes
from treering.model.record import Record
from treering.model.values import suggestion


class Watch(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Which node changes a hook gets. What is left empty does not filter."""

    workspaces: tuple[str, ...] = ()
    # Comma-separated names, each with its subtypes; "!" before a name excludes.
    node_types: str = ""
    # An update counts only if it touches one of these properties or references.
    properties: tuple[str, ...] = ()
    # Also report the descendants that a move, removal, disabling or enabling takes along.
    descendants: bool = False

    def doubts(self, node_types: NodeTypes) -> Iterator[str]:
        """Names that will never match. No error, for content may have undeclared types."""
        for name in filter(None, (each.strip(" !") for each in self.node_types.split(","))):
            if name not in node_types:
                yield f"The node type {name!r} is not declared.{suggestion(name, node_types)}"
        fields = {name for x in node_types.values() for name in (*x.properties, *x.references)}
        for name in self.properties:
            if name not in fields:
                yield f"No node type has the property {name!r}.{suggestion(name, fields)}"

    def __post_init__(self) -> None:
        """A lone name and a list mean what their author meant, as in `workspaces=("live")`."""
        for field in ("workspaces", "properties", "node_types"):
            given = getattr(self, field)
            names = tuple(filter(None, [given] if isinstance(given, str) else given or ()))
            force_setattr(self, field, ",".join(names) if field == "node_types" else names)
