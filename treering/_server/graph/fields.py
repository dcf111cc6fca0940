"""The index of what nodes hold: the names of their properties and references, and their values.

An entry is written when a node gains it, and ended when the node loses it. So an edit costs the
values that it changes, and a value that stays has one row however often its node is edited. A fork
writes only what it adds to its lower layers, which is why a reader checks the nodes that it finds.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from treering._server.graph.records import NodeRecord
from treering.model.comparing import Kind, classified

# Names and values have no upper length, and index entries do.
_NAME_LENGTH = 255
_TEXT_LENGTH = 128


class Field(NamedTuple):
    """The entries of one name sort as their values do, as far as they are kept."""

    name: str
    kind: int = Kind.MISSING.value
    # Of a time, its whole seconds since 1970.
    number: float = 0
    text: str = ""


def field(name: str, kind: Kind, value: Any) -> Field:
    name = property_key(name)
    if kind is Kind.TEXT:
        return Field(name, kind.value, 0, value[:_TEXT_LENGTH])
    if kind is Kind.TIME:
        return Field(name, kind.value, value.replace(microsecond=0).timestamp())
    return Field(name, kind.value, float(value) if kind in (Kind.BOOLEAN, Kind.NUMBER) else 0)


def property_key(name: str) -> str:
    return name[:_NAME_LENGTH]


def reference_key(name: str) -> str:
    return property_key(f">{name}")


def reference_property_key(name: str) -> str:
    return property_key(f">.{name}")


def fields_of(node: NodeRecord | None) -> dict[Field, bool]:
    """As a set that keeps its order."""
    if node is None:
        return {}
    types = node.property_types
    found = [field(name, *classified(x, types.get(name))) for name, x in node.properties.items()]
    for link in node.links:
        found.append(Field(reference_key(link.name)))
        found += (Field(reference_property_key(name)) for name in link.properties or ())
    return dict.fromkeys(found, True)
