"""Writes to several tables, in one statement unless they are very large."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from psycopg import sql

from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import as_json, copy_rows
from treering.limits import MIB

# The server holds a parameter several times over, and streams a COPY.
_COPY_BYTES = 4 * MIB

_COPY = "COPY {table} ({columns}) FROM STDIN"
_INSERT = "INSERT INTO {table} ({columns}) SELECT {values}"
# No JSON text has this character, so a column of those needs no quoting.
_BREAK = "\x1f"
# By a column's type, how its values are read from its parameter.
_READERS = {
    "json": "string_to_table(%s, E'\\x1f', '')::json",
    "text[]": "unnest(%s::text[])::text[]",
}
# An escape that JSON has and arrays lack, or now and then only what looks like one.
_JSON_ESCAPE = re.compile(r'\\[^"\\]')


class Table:
    """A row has a value for each column, in this order. JSON and arrays are given as text."""

    def __init__(self, name: str, /, **column_types: str) -> None:
        self.name = name
        self.column_types = column_types

    def by_column(self, rows: Sequence[Sequence[Any]]) -> list[str]:
        """A parameter for each, which the server reads in half the time that rows of JSON take."""
        columns = zip(self.column_types.values(), zip(*rows, strict=True), strict=True)
        return [
            _BREAK.join([each or "" for each in values]) if type_ == "json" else _array(values)
            for type_, values in columns
        ]


def _array(values: Sequence[Any]) -> str:
    items = as_json(values)[1:-1]
    if "\\" in items and _JSON_ESCAPE.search(items):
        items = ",".join(["NULL" if each is None else _quoted(each) for each in values])
    return f"{{{items}}}"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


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
        parameters = table.by_column(rows)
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
    values = (_READERS.get(x, f"unnest(%s::{x}[])") for x in table.column_types.values())
    statement = sql.SQL(template).format(
        table=sql.Identifier(schema, table.name),
        columns=sql.SQL(", ").join(map(sql.Identifier, table.column_types)),
        values=sql.SQL(", ".join(values)),
    )
    return statement.as_bytes()


@lru_cache(maxsize=1024)
def _as_one(*statements: bytes) -> bytes:
    *others, last = statements
    named = b", ".join(b"write_%d AS (%s)" % each for each in enumerate(others))
    return b"WITH %s %s" % (named, last) if others else last
