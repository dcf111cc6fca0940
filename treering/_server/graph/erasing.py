"""Takes values out of all versions of a node, so that the rows are those that a replay gives."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from treering._server.graph.fields import Field, fields_of
from treering._server.graph.listed import is_listed, relist
from treering._server.graph.records import NodeRecord
from treering._server.graph.stored import decode_node
from treering._server.graph.traversal import chunks
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json, fetched_in_parts
from treering.model.erasure import ErasedNode, reference_property
from treering.model.nodes import Link

_SQL = Statements(__package__, "reads.sql", "erasing.sql")


class Version(NamedTuple):
    aggregate_id: str
    stream: int
    origin: str
    valid_from: int
    node: NodeRecord


def versions_of(
    connection: Connection, schema: str, ids: Collection[str], table: str = "nodes"
) -> Iterator[Version]:
    """In every stream. Only in a transaction."""
    rows = fetched_in_parts(connection, _SQL("versions", schema, table=table), [as_json(list(ids))])
    return (Version(*row[:4], decode_node(row[4])) for row in rows)  # type: ignore[call-arg]


def values_of(node: NodeRecord) -> Iterator[tuple[str, Any]]:
    """Its references' properties too, by the names that an erasure gives them."""
    yield from node.properties.items()
    for link in node.links:
        yield from (
            (reference_property(link.name, k), v) for k, v in (link.properties or {}).items()
        )


def remaining_links(links: Iterable[Link], erased: ErasedNode) -> tuple[Link, ...]:
    return tuple(
        replace(x, properties=erased.remaining(x.properties or {}, x.name) or None) for x in links
    )


def erase_versions(
    connection: Connection,
    schema: str,
    nodes: Sequence[ErasedNode],
    has_fields: bool = True,
    table: str = "nodes",
) -> None:
    by_id = {each.node_aggregate_id: each for each in nodes}
    lost: set[tuple[str, int, int, Field]] = set()
    kept: set[tuple[str, Field]] = set()
    for chunk in chunks(versions_of(connection, schema, by_id, table), 256, 256):
        changed = []
        for id_, stream, origin, valid_from, old in chunk:
            new = _remaining(old, by_id[id_])
            kept.update((id_, each) for each in fields_of(new))
            if new != old:
                changed.append((id_, stream, origin, valid_from, as_json(new)))
                lost.update((id_, stream, valid_from, each) for each in fields_of(old))
        if changed:
            rewrite = _SQL("rewrite_versions", schema, table=table)
            rewritten = connection.execute(rewrite, [as_json(changed)]).fetchall()
            if is_listed(connection, schema, table):
                relist(connection, schema, rewritten)
    # An entry serves all versions that have it, and all lists have the same one.
    unused = [(id_, stream, at, *x) for id_, stream, at, x in lost if (id_, x) not in kept]
    if unused and has_fields:
        connection.execute(_SQL("drop_fields", schema), [as_json(unused)])


def _remaining(node: NodeRecord, erased: ErasedNode) -> NodeRecord:
    properties = erased.remaining(node.properties)
    return replace(
        node,
        properties=properties,
        property_types={
            name: each for name, each in node.property_types.items() if name in properties
        },
        links=remaining_links(node.links, erased),
    )


def are_held_elsewhere(
    connection: Connection, schema: str, patterns: Sequence[str], ids: Collection[str]
) -> list[bool]:
    """For each JSON pattern of properties, whether another aggregate has a version with it."""
    if not patterns:
        return []
    parameters = {"patterns": f"[{','.join(patterns)}]", "ids": as_json(list(ids))}
    return [x for (x,) in connection.execute(_SQL("are_held_elsewhere", schema), parameters)]
