"""A backup can be taken at any moment, and readers keep their names and rights through a switch."""

import os
import subprocess
from contextlib import ExitStack, contextmanager

import psycopg
import pytest

from tests import site as s
from tests.catch_up.test_projections import Created, journal
from tests.site import EN, MODEL, ids
from tests.staging import Gate, subscription, wait_for_blocked_session
from treering import CatchUpHook
from treering._server.postgres.private import find_programs
from treering.testing import Sandbox, eventually

JOURNAL = "SELECT position, version FROM treering_default_contentgraph.journal ORDER BY 1"


@contextmanager
def running_backup(site, treering, folder, **environment):
    """It is held before its first table of the worker's. Yields a function that ends it, and
    starts the site's configuration on what it has stored."""
    site.sql(
        "CREATE TABLE public.ballast AS SELECT repeat('x', 1000) FROM generate_series(1, 2000)"
    )
    command = [find_programs() / "pg_dump", "--format=custom", "--compress=0", site.database_url]
    with ExitStack() as stack:
        dump = subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment)
        stack.enter_context(dump)
        beginning = dump.stdout.read(200_000)

        def restore():
            stored = beginning + dump.stdout.read()
            assert dump.wait() == 0
            restored = Sandbox(treering.empty_database(), folder)
            stack.callback(restored.close)
            restoring = [find_programs() / "pg_restore", "--no-owner", "--single-transaction"]
            subprocess.run([*restoring, "-d", restored.database_url], input=stored, check=True)
            restored.configuration = site.configuration
            restored.start()
            return restored

        yield restore


def numbered_schemas(site):
    names = site.sql("SELECT nspname FROM pg_namespace WHERE nspname ~ '__[0-9]' ORDER BY 1")
    return [name.rpartition("__")[2] for (name,) in names]


@pytest.mark.parametrize(
    "moment",
    ["rebuilding", *(pytest.param(x, marks=pytest.mark.slow) for x in ("before", "switched"))],
)
def test_a_backup_holds_up_no_rebuild_and_restores_whole(start, treering, tmp_path, moment):
    gate = Gate()
    site = start(catch_up_hooks={"journal": journal(1)})
    site.send(s.folder("a"), s.folder("b"))

    def steps():
        yield "before"
        site.configure(
            **MODEL, projections={"urls": None}, catch_up_hooks={"journal": journal(2, gate)}
        )
        site.restart_worker()
        gate.wait_until_reached()
        yield "rebuilding"
        gate.open()
        eventually(lambda: subscription(site.client).rebuild_position is None)
        yield "switched"
        site.worker.service._tidy()
        site.client.replay("contentGraph")
        site.worker.service._tidy()
        site.send(s.folder("too-late"))

    remaining = steps()
    assert moment in remaining
    with running_backup(site, treering, tmp_path) as restore:
        list(remaining)
        assert numbered_schemas(site) == ["1", "2", "2v", "3", "3v"]
        restored = restore()
        eventually(lambda: restored.sql(JOURNAL) == [(1, 2), (2, 2), (3, 2)])
        restored.send(s.folder("c"))
        assert ids(restored.client.subgraph(EN).find_child_nodes("root")) == ["a", "b", "c"]
        restored.worker.service._tidy()
        assert numbered_schemas(restored) == ["2"]
    eventually(lambda: site.worker.service._tidy() or numbered_schemas(site) == ["3"])


@pytest.mark.parametrize("name", ["pg_dump", pytest.param("nightly", marks=pytest.mark.slow)])
def test_nothing_is_dropped_that_a_backup_has_listed_and_not_yet_locked(site, name):
    site.client.replay("contentGraph")
    command = [find_programs() / "pg_dump", "--file", os.devnull, site.database_url]
    with psycopg.connect(site.database_url) as holder:
        holder.execute("LOCK TABLE treering_default__log.events")
        dump = subprocess.Popen(command, env=os.environ | {"PGAPPNAME": name})
        eventually(lambda: name in wait_for_blocked_session(site.database_url))
        locks = """SELECT FROM pg_locks
            WHERE relation = 'treering_default_contentgraph__1.nodes'::regclass AND granted"""
        assert not site.sql(locks)
        site.worker.service._tidy()
    assert dump.wait() == 0


@pytest.mark.slow
def test_tidying_gives_way_to_a_reader_of_the_old_copy(start):
    site = start(catch_up_hooks={"journal": journal()})
    with psycopg.connect(site.database_url) as reader:
        assert reader.execute(JOURNAL).fetchall() == [(1, 1)]
        site.client.replay("contentGraph")
        site.worker.service._tidy()
        assert "1" in numbered_schemas(site)
    site.worker.service._tidy()
    assert numbered_schemas(site) == ["2"]


def test_a_view_allows_what_its_table_allows(start):
    class Guarded(CatchUpHook):
        tables = """
            CREATE TABLE "Open" AS SELECT 1 AS shown;
            CREATE TABLE closed AS SELECT 1 AS shown;
            CREATE TABLE partly AS SELECT 1 AS shown, 2 AS secret;
            CREATE TABLE by_row AS SELECT generate_series(1, 2) AS shown;
            ALTER TABLE by_row ENABLE ROW LEVEL SECURITY;
            CREATE POLICY first ON by_row USING (shown = 1);
            GRANT SELECT ON "Open", by_row TO PUBLIC;
            GRANT SELECT (shown) ON partly TO pg_monitor;
            DO $$ BEGIN EXECUTE format('GRANT USAGE ON SCHEMA %I TO PUBLIC', current_schema); END $$
        """

    site = start(catch_up_hooks={"guarded": Guarded})
    site.client.replay("contentGraph")
    with psycopg.connect(site.database_url, autocommit=True) as reader:
        reader.execute("SET ROLE pg_monitor; SET search_path = treering_default_contentgraph")
        for table in ('"Open"', "partly", "by_row"):
            assert reader.execute(f"SELECT shown FROM {table}").fetchall() == [(1,)]
        for table in ("closed", "partly"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(f"TABLE {table}")


@pytest.mark.slow
def test_a_start_shows_the_columns_that_it_adds(treering):
    class Growing(Created):
        def set_up(self, is_new):
            super().set_up(is_new)
            if not is_new:
                self.context.execute("ALTER TABLE created ADD size int DEFAULT 7")

    site = treering(**MODEL, projections={"urls": None, "created": Growing})
    site.send(s.ROOT, s.folder("a"))
    site.restart_worker()
    assert site.sql("TABLE treering_default_created.created") == [("a", 7)]
