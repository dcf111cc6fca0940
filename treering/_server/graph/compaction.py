"""Drops the row versions that no read at or after a position, the horizon, can see.

It needs no lock. A workspace that is forked meanwhile shows only versions that are valid after the
horizon, or that its base, which is counted, shows too.
"""

from collections.abc import Iterator

from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, integer_array

_COMPACTION = Statements(__package__, "compaction.sql")
# An ended stream is found by its nodes and placements, so its fields go first.
_TABLES = ("fields", "nodes", "placements")


def compact(
    connection: Connection, schema: str, horizon: int, step: int = 1_000, archive: str = ""
) -> Iterator[None]:
    """Yields after each step, a transaction of about `step` rows, so the caller can pause.

    With the schema of an `archive`, nodes and placements move there, marked with the horizon.
    """
    forks = connection.execute(_COMPACTION("forks", schema), {"horizon": horizon}).fetchall()
    ended = connection.execute(_COMPACTION("ended_streams", schema), {"horizon": horizon})
    unused = {stream for (stream,) in ended} - {stream for stream, _ in forks}
    scope = {
        "horizon": horizon,
        "limit": step,
        "streams": integer_array(stream for stream, _ in forks),
        "positions": integer_array(position for _, position in forks),
    }
    for table in _TABLES:
        verb = "archive" if archive and table != "fields" else "drop"
        names = {"table": table, "archive": archive, "old_table": f"old_{table}"}
        drop = _COMPACTION(f"{verb}_from_stream", schema, **names)
        for stream in unused:
            while connection.execute(drop, scope | {"stream": stream}).rowcount:
                yield
        drop, after = _COMPACTION(f"{verb}_ended_{table}", schema, **names), 0
        while after := connection.execute(drop, scope | {"after": after}).fetchall()[0][0]:
            yield
