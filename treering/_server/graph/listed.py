"""The further columns of `nodes` by which lists are sorted and searched.

Only the graph that answers clients has them. Any other walks the nodes, and pays nothing to write.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from treering._server.graph.records import NodeRecord
from treering._server.graph.stored import decode_node
from treering._server.graph.traversal import chunks
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json, fetched_in_parts
from treering.model.search import search_text

LISTED_COLUMNS = {
    "search_text": "text",
    # The same for all nodes that have values for the same properties and timestamps. No index of
    # values can list the nodes that lack one.
    "shape": "bigint",
    # In seconds since 1970.
    "created": "double precision",
    "original_created": "double precision",
    "last_modified": "double precision",
    "original_last_modified": "double precision",
}

_SQL = Statements(__package__, "listed.sql")


def listed_values(node: NodeRecord | None) -> tuple[Any, ...]:
    if node is None:
        return (None,) * len(LISTED_COLUMNS)
    properties, times = node.properties, node.timestamps
    if None in properties.values():
        properties = {name: value for name, value in properties.items() if value is not None}
    modified, original = times.last_modified, times.original_last_modified
    return (
        search_text(properties.values()),
        _shape(modified is None, *properties),
        times.created.timestamp(),
        times.original_created.timestamp(),
        modified and modified.timestamp(),
        original and original.timestamp(),
    )


@lru_cache(maxsize=1024)
def _shape(is_unmodified: bool, *names: str) -> int:
    described = as_json([is_unmodified, sorted(names)]).encode()
    return int.from_bytes(hashlib.blake2b(described, digest_size=8).digest(), signed=True)


def is_listed(connection: Connection, schema: str, table: str) -> bool:
    return bool(connection.execute(_SQL("has_columns"), [schema, table]).fetchall())


def fill_listed(connection: Connection, schema: str) -> None:
    """For the rows that are older than the columns: all of them or none."""
    if connection.execute(_SQL("any_filled", schema)).fetchall():
        return
    with connection.transaction():
        rows = fetched_in_parts(connection, _SQL("all_versions", schema), ())
        for chunk in chunks(rows, 1_000, 1_000):
            relist(connection, schema, chunk)


def relist(connection: Connection, schema: str, versions: Iterable[tuple[Any, ...]]) -> None:
    """Each is the `ctid` of a row, and its body."""
    rows = [(row_id, *listed_values(decode_node(body))) for row_id, body in versions]
    connection.execute(_SQL("relist", schema), [as_json(rows)])
