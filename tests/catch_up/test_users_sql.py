"""No transaction control or setting in users' SQL harms the graph or another hook."""

from contextlib import suppress

import psycopg
import pytest
from psycopg import sql
from psycopg.rows import dict_row
from psycopg.types import TypeInfo

from tests import site as s
from tests.catch_up.journal import Journal, journal
from tests.site import EN, ids
from tests.staging import subscription
from treering import CatchUpHadErrors, CatchUpHook, Projection
from treering.testing import eventually

SESSION = """SELECT current_user, nullif(current_setting('app.editor', true), ''), ARRAY(
    SELECT name || setting FROM pg_settings WHERE name NOT LIKE 'plpgsql.%' ORDER BY name
)"""


class Stage:
    """One site for all cases. Each plays its script when the middle one of three nodes arrives."""

    def __init__(self, sandboxes):
        self.scripts, self.sessions, self.nodes = {}, [], []
        scripts, sessions = self.scripts, self.sessions

        def play(role, context, id_):
            if script := scripts.get((role, id_)):
                script(context)

        class Actor(CatchUpHook):
            tables = """CREATE TABLE notes (note text);
                CREATE TABLE parents (id text PRIMARY KEY);
                CREATE TABLE children (id text REFERENCES parents DEFERRABLE INITIALLY DEFERRED);
                CREATE TABLE pairs (id text UNIQUE DEFERRABLE);
                CREATE FUNCTION quietly(text, text) RETURNS text RETURN set_config($1, $2, false)"""

            def on_after_event(self, event, envelope):
                self.last = event.node_aggregate_id
                play("hook", self.context, self.last)

            def on_after_batch_completed(self):
                last, self.last = getattr(self, "last", None), None
                play("late", self.context, last)

        class Witness(Journal):
            def on_after_event(self, event, envelope):
                super().on_after_event(event, envelope)
                sessions.append((self.context.name, self.context.execute(SESSION).fetchone()))

        class OwnWitness(Witness):
            pass

        class Own(Projection):
            tables = Actor.tables

            def apply(self, event, envelope):
                play("projection", self.context, event.node_aggregate_id)

        own = {"class": Own, "catchUpHooks": {"ownWitness": OwnWitness}}
        self.site = sandboxes(
            **s.MODEL,
            catch_up_hooks={"actor": Actor, "witness": Witness},
            projections={"urls": None, "own": own},
        )
        self.site.send(s.ROOT)
        self.clean = dict(sessions)

    def send(self, script, role="hook", then=None):
        first, middle, last = new = [f"n{len(self.nodes) + each}" for each in range(3)]
        self.nodes += new
        self.scripts.clear()
        self.scripts[role, last if role == "late" else middle] = script
        if then:
            self.scripts[role, last] = then
        for name in ("contentGraph", "own"):
            self.site.sql("DELETE FROM notes", subscription=name)
        self.site.send(s.folder(first), s.folder(middle), s.folder(last))

    def notes(self, subscription="contentGraph"):
        return [
            x for (x,) in self.site.sql("SELECT note FROM notes ORDER BY 1", None, subscription)
        ]

    def assert_unharmed(self):
        self.send(None)
        stored = self.site.sql("SELECT count(*), count(DISTINCT aggregate) FROM nodes")
        assert stored == [(len(self.nodes) + 1,) * 2]
        assert ids(self.site.client.subgraph(EN).find_child_nodes("root")) == self.nodes
        assert journal(self.site) == list(range(1, len(self.nodes) + 2))
        seen, self.sessions[:] = list(self.sessions), []
        assert [name for name, session in seen if session != self.clean[name]] == []


@pytest.fixture(scope="module")
def stage(shared):
    return Stage(shared)


def note(context, text):
    context.execute("INSERT INTO notes VALUES (%s)", [text])


def write_the_graph(context):
    """To count, it first writes its pending rows."""
    assert context.graph.subgraph(EN).count_nodes()


def running(*steps):
    def script(context):
        for step in steps:
            step(context) if callable(step) else context.execute(step)

    return script


def with_closing(context):
    with context.connection:
        pass


def swallowing(context):
    with suppress(psycopg.Error):
        context.connection.rollback()


REFUSED = {
    "commit": ("COMMIT", "COMMIT is refused.*raise an exception"),
    "second": ("SELECT ';'; /* /* */ */ END", "END is refused"),
    "begin": ("BEGIN", "BEGIN is refused"),
    "the call's": ("ROLLBACK TO treering_call", "no savepoint 'treering_call'"),
    "its name": ("SAVEPOINT treering_call", "Choose another name"),
    "commit()": (lambda x: x.connection.commit(), "COMMIT is refused"),
    "caught": (swallowing, "ROLLBACK is refused"),
    "close()": (lambda x: x.connection.close(), "Leave it open"),
    "with": (with_closing, "with context.connection:` is refused"),
    "cursor": (lambda x: x.execute("SELECT").connection.commit(), "COMMIT is refused"),
    "own cursor": (lambda x: psycopg.ClientCursor(x.connection).execute("ABORT"), "ABORT is"),
    "many": (lambda x: x.connection.cursor().executemany("COMMIT", [()]), "COMMIT is refused"),
    "stream": (lambda x: list(x.connection.cursor().stream("COMMIT")), "COMMIT is refused"),
    "copy": (lambda x: x.connection.cursor().copy("COMMIT").__enter__(), "COMMIT is refused"),
    "read_only": (lambda x: setattr(x.connection, "read_only", True), "connection of your own"),
    "encoding": ("SELECT quietly('client_encoding', 'SQL_ASCII')", "client_encoding"),
    "constraints": ("SET CONSTRAINTS ALL DEFERRED; INSERT INTO pairs VALUES (1), (1)", "Unique"),
    "at the commit": ("INSERT INTO children VALUES ('nobody')", "ForeignKeyViolation"),
}


@pytest.mark.parametrize(("step", "words"), REFUSED.values(), ids=REFUSED)
def test_promise_7_what_cannot_work_fails_its_call_alone(stage, step, words):
    with pytest.raises(CatchUpHadErrors, match=f"actor failed.*{words}"):
        stage.send(running(lambda x: note(x, "undone"), write_the_graph, step))
    assert stage.notes() == []
    stage.assert_unharmed()


def failing(statement):
    def step(context):
        with pytest.raises(psycopg.DataError):
            context.execute(statement)

    return step


def in_a_block(context):
    with context.connection.transaction("hook"):
        running("SAVEPOINT inner_one", write_the_graph, UNDONE)(context)
        raise psycopg.Rollback


KEPT, UNDONE = "INSERT INTO notes VALUES ('kept')", "INSERT INTO notes VALUES ('undone')"
SAVEPOINTS = {
    "plain": ["SAVEPOINT a", write_the_graph, UNDONE, "ROLLBACK TO SAVEPOINT a", KEPT],
    "left open": [KEPT, "SAVEPOINT hook", write_the_graph, "ROLLBACK TO hook", "SAVEPOINT b"],
    "one name twice": [
        *("SAVEPOINT a", write_the_graph, UNDONE, 'SAVEPOINT "a"', "RELEASE A"),
        *("ROLLBACK WORK TO a", write_the_graph, "ROLLBACK TO a", KEPT),
    ],
    "one string": ["SAVEPOINT a", write_the_graph, f"ROLLBACK TO a; SAVEPOINT b; {KEPT}"],
    "failed string": [failing("SAVEPOINT a; SELECT 1 / 0; RELEASE a"), "ROLLBACK TO a", KEPT],
    "block": [in_a_block, KEPT],
}


@pytest.mark.parametrize("steps", SAVEPOINTS.values(), ids=SAVEPOINTS)
def test_promise_4_a_hooks_own_savepoints_work(stage, steps):
    stage.send(running(*steps))
    assert stage.notes() == ["kept"]
    stage.assert_unharmed()


@pytest.mark.parametrize("role", ["hook", "late", "projection"])
def test_settings_hold_for_their_call_alone(stage, role):
    seen = []

    def script(context):
        context.execute("SELECT quietly('app.editor', 'me'), quietly('DateStyle', 'German')")
        context.execute("SET LOCAL search_path = ''; SET ROLE pg_monitor")
        context.execute("SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY")
        seen.append(context.execute(SESSION).fetchone()[:2])

    stage.send(script, role)
    assert eventually(lambda: seen) == [("pg_monitor", "me")]
    stage.assert_unharmed()


@pytest.mark.parametrize(
    ("role", "statement"),
    [
        ("hook", "RESET ALL"),
        ("hook", "SELECT quietly('search_path', '')"),
        ("hook", "SET TRANSACTION READ ONLY"),
        ("hook", "CREATE TEMP TABLE journal (position bigint, node text)"),
        ("projection", "SELECT quietly('search_path', '')"),
        ("projection", "SAVEPOINT left_open"),
    ],
)
def test_what_a_call_leaves_behind_reaches_nobody(stage, role, statement):
    stage.send(running(statement), role)
    stage.assert_unharmed()


def test_psycopgs_other_ways_of_running_statements_work(stage):
    def script(context):
        connection, insert = context.connection, "INSERT INTO notes VALUES (%s)"
        assert TypeInfo.fetch(connection, "text").oid == 25
        connection.cursor().executemany(insert, [["a"], ["b"]])
        psycopg.ClientCursor(connection).execute(f"{insert}; {insert}", ["c", "d'; COMMIT"])
        with connection.pipeline(), connection.transaction():
            connection.execute(sql.SQL("INSERT INTO notes VALUES ({})").format("e"))
            write_the_graph(context)
        with connection.cursor().copy("COPY notes FROM STDIN") as copy:
            copy.write_row(["f"])
        with connection.cursor("named") as named:
            assert len(list(named.execute("TABLE notes"))) == 6

    stage.send(script)
    assert stage.notes() == ["a", "b", "c", "d'; COMMIT", "e", "f"]
    stage.assert_unharmed()


def test_deferred_constraints_and_temporary_tables_still_span_calls(stage):
    stage.send(
        running(
            "INSERT INTO children VALUES ('kept')", "CREATE TEMP TABLE scratch AS TABLE children"
        ),
        then=running("INSERT INTO parents TABLE scratch; INSERT INTO notes TABLE scratch"),
    )
    assert stage.notes() == ["kept"]


def test_a_kept_connection_joins_the_later_call_and_keeps_its_own_row_factory(stage):
    kept = []

    def keep(context):
        kept.append(context.connection)
        context.connection.row_factory, context.connection.autocommit = dict_row, True

    def use(context):
        kept[0].execute(UNDONE)
        write_the_graph(context)
        raise ValueError(kept[0].execute("SELECT 1 AS one").fetchone())

    with pytest.raises(CatchUpHadErrors, match=r"ValueError: \{'one': 1\}"):
        stage.send(keep, then=use)
    assert stage.notes() == []
    stage.assert_unharmed()
    with pytest.raises(psycopg.ProgrammingError, match="only while the worker calls you"):
        kept[0].execute(UNDONE)


def test_a_call_after_the_commit_may_end_its_own_transaction(stage):
    steps = ["SET app.editor = 'me'", KEPT, lambda x: x.connection.commit(), write_the_graph]
    steps += [UNDONE, "ROLLBACK", f"BEGIN; {KEPT}; COMMIT", "INSERT INTO notes VALUES ('last')"]
    stage.send(running(*steps), "late")
    eventually(lambda: stage.notes() == ["kept", "kept", "last"])
    stage.assert_unharmed()


def test_promise_4_a_projection_that_commits_is_parked_with_nothing_of_its_request(stage):
    with pytest.raises(CatchUpHadErrors, match=r"own.*COMMIT is refused"):
        stage.send(running(UNDONE, "COMMIT"), "projection")
    assert stage.notes("own") == []
    stage.scripts.clear()
    eventually(lambda: subscription(stage.site.client, "own").lag == 0)
    stage.assert_unharmed()
