"""Writes to several tables, in as few round trips as their size allows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from psycopg import sql

from treering.postgres.connections import Connection
from treering.postgres.statements import as_json, copy_rows

# Below this many rows, the round trips of a COPY cost more than it saves.
_COPY_FROM = 100

_COPY = "COPY {table} ({columns}) FROM STDIN"
_INSERT = """
    INSERT INTO {table} ({columns})
    SELECT {columns} FROM json_populate_recordset(NULL::{table}, %s::json)
"""


class Table(NamedTuple):
    name: str
    columns: tuple[str, ...]
    # Their values are given as JSON text.
    json_columns: tuple[str, ...] = ()


class Writes:
    """None of them sees what another writes, and the changes never see the new rows."""

    def __init__(self, connection: Connection, schema: str) -> None:
        self.schema = schema
        self._connection = connection
        self._statements: list[bytes] = []
        self._parameters: list[Any] = []
        self._copies: list[tuple[bytes, Sequence[Sequence[Any]]]] = []

    def change(self, statement: bytes, *parameters: Any) -> None:
        self._statements.append(statement)
        self._parameters += parameters

    def insert(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        if len(rows) >= _COPY_FROM:
            self._copies.append((_on_table(_COPY, self.schema, table), rows))
        elif rows:
            records = as_json([_record(table, row) for row in rows])
            self.change(_on_table(_INSERT, self.schema, table), records)

    def send(self) -> None:
        if self._statements:
            self._connection.execute(_as_one(*self._statements), self._parameters)
        for statement, rows in self._copies:
            copy_rows(self._connection, statement, rows)


def _record(table: Table, row: Sequence[Any]) -> dict[str, Any]:
    record = dict(zip(table.columns, row, strict=True))
    for column in table.json_columns:
        record[column] = record[column] and msgspec.Raw(record[column])
    return record


@lru_cache(maxsize=1024)
def _on_table(template: Any, schema: str, table: Table) -> bytes:
    columns = sql.SQL(", ").join(map(sql.Identifier, table.columns))
    statement = sql.SQL(template).format(table=sql.Identifier(schema, table.name), columns=columns)
    return statement.as_bytes()


@lru_cache(maxsize=1024)
def _as_one(*statements: bytes) -> bytes:
    *others, last = statements
    named = b", ".join(b"write_%d AS (%s)" % each for each in enumerate(others))
    return b"WITH %s %s" % (named, last) if others else last
