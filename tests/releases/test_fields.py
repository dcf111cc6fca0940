"""The migration that indexes the nodes of 0.1 gives the rows that writing them would."""

from datetime import UTC, datetime

import psycopg

from treering._server.graph.fields import fields_of
from treering._server.graph.records import NodeRecord
from treering._server.namesakes import folder_of
from treering._server.postgres.statements import as_json
from treering.model.events import Classification
from treering.model.nodes import Link, Timestamps

# An import stores values without checking them.
TIMES = [
    *("2027-01-01T09:00:00+09:00", "2027-01-01T00:00:00.999Z", "2027-01-01 09:00-0330"),
    *("1969-12-31T23:59:59.5-23:59", "1900-01-01T00:00:00+00:19:32", "0001-01-01T00:00:00+14"),
    *("2027-01-01", "2027-01-01T10:00:00", "2027-02-30T00:00:00Z", "0000-01-01", "now", 2027),
    *("2027-01-01T24:00:00Z", "2027-01-01T23:59:60Z", "2027-01-01T00:00+24:00", "2027-01-01\n"),
]
OTHERS = [None, True, False, -1, 2**53 - 1, 0.1, 1e300, "", "é😀\\" * 100, TIMES[0], [1], {"a": 1}]


def test_the_migration_and_the_writer_agree(treering):
    now = datetime.now(UTC)
    typed = {f"t{n}": (x, "DateTimeImmutable") for n, x in enumerate(TIMES)}
    typed |= {f"o{n}": (x, "string") for n, x in enumerate(OTHERS)}
    typed["long" * 1000] = (TIMES[0], "\\DateTime")
    node = NodeRecord(
        node_type_name="Site:Page",
        classification=Classification.REGULAR,
        properties={name: value for name, (value, _) in typed.items()},
        property_types={name: type_ for name, (_, type_) in typed.items()},
        links=(Link("a", "x"), Link("b", "x", {"note": 1}), Link("b", "y", {"note": 2})),
        timestamps=Timestamps(now, now),
        born=1,
    )
    first, second, third, *_ = sorted(
        (folder_of("treering._server.graph") / "migrations").iterdir()
    )
    with psycopg.connect(treering.empty_database()) as connection:
        connection.execute(first.read_bytes() + second.read_bytes())
        for body in (as_json(node), None):
            connection.execute("INSERT INTO nodes VALUES (0, 'a', '', 1, 2, '', NULL, %s)", [body])
        connection.execute(third.read_bytes())
        rows = connection.execute("SELECT name, kind, number, text FROM fields").fetchall()
    assert sorted(rows) == sorted(fields_of(node))
