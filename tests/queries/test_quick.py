"""Short statements run from the event loop, which they never hold up."""

import asyncio
from contextlib import closing

import pytest
import uvloop

from projection_worker.content_graph.snapshot import first_statement
from tests import site as s
from tests.kubernetes.postgres import Postgres
from tests.queries.counting import rows_and_pages
from tests.queries.test_lanes import until
from tests.site import EN
from tests.staging import cut_all_connections
from treering._server.graph.preloaded import Focus
from treering._server.postgres import quick as quick_module
from treering._server.postgres.connections import Database
from treering._server.postgres.quick import QuickStatements
from treering._server.postgres.read_lanes import ReadLanes
from treering.testing import eventually, scratch_folder

ECHO = b"SELECT %(text)s::text, %(number)s::int, ARRAY[%(text)s]"
LOCK = b"SELECT pg_advisory_xact_lock(1)"


@pytest.mark.slow
def test_no_answer_is_mixed_up_after_a_caller_has_left_or_a_connection_has_broken(
    treering, monkeypatch
):
    monkeypatch.setattr(quick_module, "_PATIENCE_SECONDS", 600)
    url = treering.empty_database()

    async def scenario(database, quick):
        async def echoes(number=1):
            rows = await quick.rows(ECHO, {"text": "é'", "number": number})
            assert rows in (None, [("é'", number, ["é'"])])
            return rows

        await until(echoes)
        with database.borrow() as holder, holder.transaction():
            holder.execute(LOCK)
            waiting = asyncio.create_task(quick.rows(LOCK, {}))
            await asyncio.sleep(0)
            await until(echoes)
            assert not waiting.done()
            waiting.cancel()
            await asyncio.gather(*map(echoes, range(5)))
        await until(lambda: echoes(2))
        assert await quick.rows(b"SELECT 1 / 0", {}) is None
        await until(echoes)
        cut_all_connections(url)
        assert await echoes() is None
        await until(echoes)

    with closing(Database(url)) as database, closing(QuickStatements(database)) as quick:
        asyncio.run(scenario(database, quick))


def test_only_small_reads_go_without_a_lane(start, monkeypatch):
    site = start(read_cache_mib=0)
    texts = (s.text(f"text-{n}", "many") for n in range(40))
    site.send(s.page("few"), s.page("many"), s.page("large", title="x" * 100_000), *texts)
    english, runs, run = site.client.subgraph(EN), [], ReadLanes.run
    monkeypatch.setattr(ReadLanes, "run", lambda *x: runs.append(1) or run(*x))

    def takes_a_lane(read, id_):
        runs.clear()
        assert read(id_)
        return bool(runs)

    eventually(lambda: not takes_a_lane(english.find_node_by_id, "few"))
    assert not takes_a_lane(english.find_child_nodes, "few")
    assert takes_a_lane(english.find_child_nodes, "many-main")
    assert takes_a_lane(english.find_node_by_id, "large")
    assert takes_a_lane(english.find_subtree, "few")


@pytest.mark.slow
def test_promise_8_the_statements_for_live_read_few_rows(site):
    site.send(s.folder("hub"), *(s.folder(f"n{n}", "hub") for n in range(600)))
    site.send(*(s.edit("n0", rank=n) for n in range(300)))

    def rows_read(id_, on_children):
        statement = first_statement("default", "contentGraph", Focus("live", EN, id_, on_children))
        return rows_and_pages(site, lambda connection: connection.execute(*statement).fetchall())[0]

    young = rows_read("n0", False), rows_read("hub", True)
    site.sql("ANALYZE")
    for by_id, children in (young, (rows_read("n0", False), rows_read("hub", True))):
        assert 0 < by_id < 20
        assert 32 < children < 100


@pytest.mark.slow
def test_a_read_goes_the_usual_way_after_a_restart_has_reset_its_connection(monkeypatch):
    """On uvloop and over TCP, as in production. That loop tells of a reset only once."""
    monkeypatch.setattr(quick_module, "_PATIENCE_SECONDS", 600)

    async def scenario(server, quick):
        assert await quick.rows(LOCK, {}) is None
        eventually(lambda: quick._sessions)
        server.stop(), server.start()
        assert await asyncio.wait_for(quick.rows(LOCK, {}), 20) is None
        await until(lambda: quick.rows(LOCK, {}))

    with scratch_folder() as folder:
        server = Postgres(folder / "server", "site", "only-for-this-test", "content")
        try:
            with closing(Database(server.url)) as database, closing(QuickStatements(database)) as x:
                uvloop.run(scenario(server, x))
        finally:
            server.stop()


@pytest.mark.slow
def test_a_read_goes_the_usual_way_if_no_answer_comes(treering):
    async def scenario(database, quick):
        await until(lambda: quick.rows(LOCK, {}))
        with database.borrow() as holder, holder.transaction():
            holder.execute(LOCK)
            assert await asyncio.wait_for(quick.rows(LOCK, {}), 20) is None
        await until(lambda: quick.rows(LOCK, {}))

    with closing(Database(treering.empty_database())) as x, closing(QuickStatements(x)) as quick:
        uvloop.run(scenario(x, quick))
