"""The index of what nodes hold: their properties with their values, and their references.

An entry is written when a node gains it, and ended when the node loses it. So an edit costs the
values that it changes, and a value that stays has one row however often its node is edited. A fork
writes only what it adds to its lower layers, which is why a reader checks the nodes that it finds.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from treering._server.graph.records import NodeRecord
from treering.model.comparing import Kind, classified
from treering.model.nodes import Link

# Names and values have no upper length, and index entries do.
_NAME_LENGTH = 255
_TEXT_LENGTH = 128
LAST_LIST_POSITION = 999_999
_TEXT = Kind.TEXT.value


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


def stands_for_one_value(kind: int, number: float, text: str) -> bool:
    is_cut = kind in (Kind.TIME, Kind.LIST_OR_OBJECT) or len(text) == _TEXT_LENGTH
    return not is_cut and abs(number) < 2**53


def property_key(name: str) -> str:
    return name[:_NAME_LENGTH]


def reference_key(name: str) -> str:
    return property_key(f">{name}")


def reference_property_key(name: str) -> str:
    return property_key(f">.{name}")


def referrer_key(target_id: str) -> str:
    return property_key(f"<{target_id}")


def link_place(name: str, list_position: int) -> str:
    """Sorts as the pair does."""
    return f"{property_key(name)}\x01{list_position:06}"


def numbered(links: Iterable[Link]) -> Iterator[tuple[Link, int]]:
    """Each with its position in the list of its name."""
    for _, group in groupby(links, key=lambda link: link.name):
        yield from ((link, index) for index, link in enumerate(group))


def property_field(name: str, value: Any, type_name: str | None) -> Field:
    if type_name == "string" and type(value) is str:
        return Field(name[:_NAME_LENGTH], _TEXT, 0, value[:_TEXT_LENGTH])
    return field(name, *classified(value, type_name))


def link_fields(links: Iterable[Link]) -> Iterator[Field]:
    """Some may come twice. The entries under a target sort as its back references do."""
    for link, list_position in numbered(links):
        yield Field(referrer_key(link.target), text=link_place(link.name, list_position))
        if not list_position:
            yield Field(reference_key(link.name))
        yield from (Field(reference_property_key(name)) for name in link.properties or ())


def fields_of(node: NodeRecord | None) -> dict[Field, bool]:
    """As a set that keeps its order."""
    if node is None:
        return {}
    types = node.property_types
    found = [property_field(name, x, types.get(name)) for name, x in node.properties.items()]
    return dict.fromkeys([*found, *link_fields(node.links)] if node.links else found, True)
