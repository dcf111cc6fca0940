"""Rows that the server writes while the service goes on, and rows too large for one statement."""

import json

import psycopg
import pytest

from tests import site as s
from tests.site import EN, ids, tree
from tests.staging import wait_for_blocked_session
from treering import CatchUpHook, Sent, errors
from treering._server.postgres.connections import Database
from treering._server.postgres.writes import Table, Writes

NAMES = [f"n{number}" for number in range(600)]


@pytest.fixture
def url(treering):
    return treering.empty_database()


@pytest.fixture
def connection(url):
    database = Database(url)
    with database.connect() as connection:
        connection.execute("CREATE TABLE numbers (n integer CHECK (n > 0))")
        yield connection
    database.close()


def insert(connection, number):
    connection.start(b"INSERT INTO numbers VALUES (%s)", [number])


def numbers(connection):
    return [n for (n,) in connection.execute("SELECT n FROM numbers")]


def test_a_started_statement_runs_on_its_own_and_the_next_one_waits_for_it(connection, url):
    with psycopg.connect(url) as other, connection.transaction():
        other.execute("LOCK numbers")
        insert(connection, 1)
        wait_for_blocked_session(url)
        other.commit()
        insert(connection, 2)
        with connection.cursor().copy("COPY numbers FROM STDIN") as copy:
            copy.write_row([3])
        insert(connection, 4)
    assert numbers(connection) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "go_on",
    [lambda connection: None, numbers, lambda connection: insert(connection, 2), lambda _: 1 / 0],
    ids=["commit", "read", "start", "raise"],
)
def test_its_failure_is_raised_and_takes_the_transaction_along(connection, go_on):
    with pytest.raises(psycopg.errors.CheckViolation), connection.transaction():
        insert(connection, 1)
        insert(connection, -1)
        go_on(connection)
    assert numbers(connection) == []


def test_each_value_arrives_as_it_was_given(connection):
    connection.execute("CREATE TABLE things (text text, body json, tags text[])")
    table = Table("things", text="text", body="json", tags="text[]")
    texts = [None, "", "null", "NULL", ' {a,"b"} ', "\\", "\\n", "\n\t\x01\x1f\x7f", "é\u2028"]
    for given in [texts, *([each] for each in texts)]:
        writes = Writes(connection, "public")
        writes.insert(table, [(x, None if x is None else json.dumps(x), '{"a,b"}') for x in given])
        writes.send()
        stored = connection.execute("DELETE FROM things RETURNING *").fetchall()
        assert stored == [(each, each, ["a,b"]) for each in given]


@pytest.mark.slow
def test_a_row_that_the_database_refuses_fails_only_its_own_request(site):
    site.sql("ALTER TABLE treering_default__log.nodes ADD CHECK (aggregate <> 'n7')")
    outcomes = list(site.client.send_all(map(s.folder, NAMES[:300]), keep_going=True))
    assert type(outcomes.pop(7)) is errors.TreeringError
    assert all(isinstance(each, Sent) for each in outcomes)
    assert ids(tree(site.client.graph)) == ["root", *NAMES[:7], *NAMES[8:300]]


@pytest.mark.slow
def test_a_hooks_rollback_spares_the_rows_that_are_being_written(start):
    class Clumsy(CatchUpHook):
        def on_after_event(self, event, envelope):
            if event.node_aggregate_id != "root":
                self.context.execute("SELECT 1 / %s", [envelope.position % 2])

    site = start(catch_up_hooks={"clumsy": Clumsy})
    site.client.send(*map(s.folder, NAMES))
    assert ids(tree(site.client.graph)) == ["root", *NAMES]
    assert site.sql("SELECT count(*) FROM nodes") == [(len(NAMES) + 1,)]


@pytest.mark.slow
def test_large_rows_arrive_whole(site):
    title = 'é\\"\t\n' * 70_000
    site.send(s.page("original", title=title), s.folder("copies"))
    site.send(*(s.copy("original", "copies") for _ in range(9)))
    copies = site.client.subgraph(EN).find_child_nodes("copies")
    assert [each.properties["title"] == title for each in copies] == [True] * 9
