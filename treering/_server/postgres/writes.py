"""Writes to several tables, in one statement unless they are very large."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

from psycopg import sql

from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import as_json, copy_rows
from treering.limits import MIB

# The server holds a parameter several times over, and streams a COPY.
_COPY_BYTES = 4 * MIB

_COPY = "COPY {table} ({columns}) FROM STDIN"
_INSERT = (
    "INSERT INTO {table} ({columns}) SELECT {values} FROM ROWS FROM ({sources}) AS _ ({names})"
)
# No JSON text has this character. So JSON columns can travel apart, and need no escaping.
_BREAK = "\x1f"
_JSON_TEXTS = "string_to_table(%s, E'\\x1f', '')"


class Table:
    """A row has a value for each column, in this order. JSON and arrays are given as text."""

    def __init__(self, name: str, /, **column_types: str) -> None:
        self.name = name
        self.column_types = column_types
        types = list(column_types.values())
        self.json_columns = [number for number, type_ in enumerate(types) if type_ == "json"]
        self.other_columns = [number for number, type_ in enumerate(types) if type_ != "json"]

    def parameters(self, rows: Sequence[Sequence[Any]]) -> list[str]:
        if not self.json_columns:
            return [as_json(rows)]
        texts = (_BREAK.join([row[number] or "" for row in rows]) for number in self.json_columns)
        return [as_json(list(map(itemgetter(*self.other_columns), rows))), *texts]


class Writes:
    """None of them sees what another writes, and the changes never see the new rows."""

    def __init__(self, connection: Connection, schema: str, may_copy: bool = True) -> None:
        """A view takes no COPY."""
        self.schema = schema
        self._may_copy = may_copy
        self._connection = connection
        self._statements: list[bytes] = []
        self._parameters: list[Any] = []
        self._copies: list[tuple[bytes, Sequence[Sequence[Any]]]] = []

    def change(self, statement: bytes, *parameters: Any) -> None:
        self._statements.append(statement)
        self._parameters += parameters

    def insert(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        if not rows:
            return
        parameters = table.parameters(rows)
        if sum(map(len, parameters)) > _COPY_BYTES and self._may_copy:
            self._copies.append((_on_table(_COPY, self.schema, table), rows))
        else:
            self.change(_on_table(_INSERT, self.schema, table), *parameters)

    def send(self, wait: bool = True) -> None:
        if self._statements:
            run = self._connection.execute if wait else self._connection.start
            run(_as_one(*self._statements), self._parameters)
        for statement, rows in self._copies:
            copy_rows(self._connection, statement, rows)


@lru_cache(maxsize=1024)
def _on_table(template: Any, schema: str, table: Table) -> bytes:
    texts = {column: f"r ->> {n}" for n, column in enumerate(table.other_columns)}
    texts |= {column: f"json_{column}" for column in table.json_columns}
    values = (f"({texts[n]})::{type_}" for n, type_ in enumerate(table.column_types.values()))
    sources = ["jsonb_array_elements(%s::jsonb)"] + [_JSON_TEXTS] * len(table.json_columns)
    statement = sql.SQL(template).format(
        table=sql.Identifier(schema, table.name),
        columns=sql.SQL(", ").join(map(sql.Identifier, table.column_types)),
        values=sql.SQL(", ".join(values)),
        sources=sql.SQL(", ".join(sources)),
        names=sql.SQL(", ".join(["r", *(texts[column] for column in table.json_columns)])),
    )
    return statement.as_bytes()


@lru_cache(maxsize=1024)
def _as_one(*statements: bytes) -> bytes:
    *others, last = statements
    named = b", ".join(b"write_%d AS (%s)" % each for each in enumerate(others))
    return b"WITH %s %s" % (named, last) if others else last
