"""Named SQL statements in .sql files, and the forms in which bulk values travel to them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from importlib.resources import files
from itertools import count
from typing import Any

import msgspec
import psycopg
from psycopg import sql

_cursor_numbers = count()
# A row's `recorded_at`, as `bookmarks.stamp_at` gives it.
_STAMP = "(extract(epoch FROM greatest(recorded_at, 'epoch')) * 1000000)::bigint"


class Statements:
    """Each begins with `-- name: x`. It may include an earlier one as `{x}`, also from an earlier
    file, and `{stamp}`. All other braces, such as `{schema}`, stand for identifiers."""

    def __init__(self, package: str | None, *names: str) -> None:
        self._texts = {"stamp": _STAMP}
        for name in names:
            self._add(files(str(package)).joinpath(name).read_text("utf-8"))

    def _add(self, text: str) -> None:
        parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
        for name, body in zip(parts[1::2], parts[2::2], strict=True):
            self._texts[name] = re.sub(
                r"\{(\w+)\}", lambda found: self._texts.get(found[1], found[0]), body.strip()
            )

    def __call__(self, name: str, schema: str = "", **identifiers: str) -> bytes:
        return _with_identifiers(self._texts[name], schema=schema, **identifiers)


@lru_cache(maxsize=4096)
def _with_identifiers(text: str, **identifiers: str) -> bytes:
    def quoted(found: re.Match[str]) -> str:
        return sql.Identifier(identifiers[found[1]]).as_string()

    return re.sub(r"\{(\w+)\}", quoted, text).encode()


def copy_rows(
    connection: psycopg.Connection[Any], statement: bytes, rows: Iterable[Sequence[Any]]
) -> None:
    with connection.cursor() as cursor, cursor.copy(statement) as copy:
        for row in rows:
            copy.write_row(row)


def fetched_in_parts(
    connection: psycopg.Connection[Any], statement: bytes, parameters: Any
) -> Iterator[tuple[Any, ...]]:
    """Only in a transaction, whose end closes the cursor of a reader that has stopped early.

    The connection is free for other statements between two rows.
    """
    name = b"parts_%d" % next(_cursor_numbers)
    execute = partial(connection.execute, prepare=False)
    execute(b"DECLARE %s CURSOR FOR %s" % (name, statement), parameters)
    while rows := execute(b"FETCH 5000 FROM %s" % name).fetchall():
        yield from rows
    execute(b"CLOSE %s" % name)


# psycopg can adapt lists, but does so in Python, which would dominate a short statement.


def as_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def integer_array(numbers: Iterable[int]) -> str:
    return "{" + ",".join(map(str, numbers)) + "}"


def text_array(texts: Iterable[str]) -> str:
    """For texts without control characters, where JSON's quoting is also PostgreSQL's."""
    return "{" + as_json(list(texts))[1:-1] + "}" if texts else "{}"
