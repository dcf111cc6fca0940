"""Both services through PgBouncer, and on separate databases."""

import threading
from contextlib import ExitStack
from datetime import timedelta

import pytest

from tests import site as s
from tests.flows import shop
from tests.operations.installation import HOOKS, Installation, manual, node_ids, sql
from tests.operations.pgbouncer import pgbouncer
from tests.service_process import PATIENCE
from treering._server.postgres.connections import Database
from treering._server.postgres.heartbeat import Heartbeat
from treering._server.postgres.settings import PLANNER
from treering._server.postgres.wakeups import Wakeups
from treering.testing import eventually, throwaway_postgres

SCHEMAS = "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'treering%' ORDER BY 1"


def use_every_part(folder, log_url, worker_url):
    settings = {
        "flows": shop.write_flows(folder, {"load": shop.flow(shop.ingest())})["flows"],
        "projections": {"contentGraph": {"catchUpHooks": {"journal": f"{HOOKS}:Journal"}}},
        "subscribers": {"search": {"events": {"content": "after_add"}}},
        "purgers": {"notebook": f"{HOOKS}:Notebook"},
    }
    with Installation(folder, log_url, worker_url, **settings) as site:
        client = site.start(command_services=2, workers=2)
        other = site.connect(site.commands[1], site.workers[1])
        # Often enough for the driver to prepare each statement, if it may.
        names = [f"n{number}" for number in range(20)]
        client.send(s.ROOT)
        for name in names:
            other.send(s.folder(name), wait=True)
            reads = client.reads()
            assert reads.subgraph(s.EN).find_node_by_id(name)

        other.send(s.edit(name, title="Changed"), wait=True)
        flushes = client.flushes(after_position=reads.position, follow=False)
        (tag, *_) = {tag for each in flushes for tag in each.tags} & set(reads.cache_tags)
        eventually(lambda: tag in site.purged(), PATIENCE)

        received = []
        while client.queue.summary().subscribers[0].queued:
            messages = client.queue.pull("search", 10, wait_seconds=30, lease_seconds=PATIENCE)
            assert other.queue.acknowledge(*messages) == len(messages)
            received += [each.key for each in messages if each.change.node.point == s.EN]
        assert sorted(received) == sorted(["root", *names])

        for subscription in ("contentGraph", "urls"):
            client.replay(subscription)
        assert node_ids(other.graph) == ["root", *names]

        (folder / "rows.csv").write_text(shop.numbered(250))
        assert shop.counts(client.flows.run("load", [folder / "rows.csv"])) == (250, 250, 0)
        client.wait_for(head := client.head())
        count = "SELECT count(*), max(position) FROM treering_default_contentgraph.journal"
        assert sql(worker_url, count) == [(head, head)]
        # Enough events for rows to be written while the next ones are applied.
        client.replay("contentGraph")
        assert sql(worker_url, count) == [(head, head)]
        logs = [each.output for each in site.commands + site.workers]
        assert not any("Traceback" in each or '"error"' in each for each in logs)
        return logs


def test_the_services_work_on_separate_databases(treering, tmp_path):
    log_url, worker_url = treering.empty_database(), treering.empty_database()
    use_every_part(tmp_path, log_url, worker_url)
    assert sql(log_url, SCHEMAS) == [
        ("treering_command",),
        ("treering_default__log",),
        ("treering_default__past",),
    ]
    assert set(sql(worker_url, SCHEMAS)).isdisjoint(sql(log_url, SCHEMAS))


def test_the_services_work_through_pgbouncer_as_the_manual_sets_it_up(tmp_path):
    # A server of its own, because the role's settings hold for all databases.
    with throwaway_postgres() as url:
        sql(url, manual("sql", "ALTER ROLE"))
        with pgbouncer(url) as pooled:
            logs = use_every_part(tmp_path, pooled, pooled)
    assert all("behind a connection pooler" in x and "are slower" not in x for x in logs)


def test_they_leave_nothing_in_pgbouncers_sessions_and_ask_for_the_settings(treering, tmp_path):
    left_behind = """SELECT pg_backend_pid(), ARRAY(
        SELECT name FROM pg_prepared_statements
        UNION SELECT pg_listening_channels()
        UNION SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
        UNION SELECT relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()
        UNION SELECT name FROM pg_settings
        WHERE source = 'session' AND name NOT IN ('application_name', 'TimeZone')
    )"""
    with pgbouncer(treering.empty_database()) as pooled:
        logs = use_every_part(tmp_path, pooled, pooled)
        sessions = dict(row for _ in range(40) for row in sql(pooled, left_behind))
    assert len(sessions) > 1
    assert not any(sessions.values())
    for line in manual("sql", "ALTER ROLE").splitlines():
        assert all(line in each for each in logs)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def open_database(stack, url):
    database = Database(url)
    stack.callback(database.close)
    return database


def test_a_direct_connection_keeps_its_prepared_statements_and_settings(treering, stack):
    with open_database(stack, treering.empty_database()).borrow() as connection:
        for name, value in [*PLANNER.items()] * 3:
            assert connection.execute("SELECT current_setting(%s)", [name]).fetchone() == (value,)
        assert connection.execute("SELECT FROM pg_prepared_statements").rowcount == 1


def test_through_pgbouncer_times_are_in_utc_and_a_commit_wakes_waiters(treering, stack):
    url = treering.empty_database()
    ((name,),) = sql(url, "SELECT current_database()")
    sql(url, f"ALTER DATABASE {name} SET timezone = 'Asia/Tokyo'")
    database = open_database(stack, pooled := stack.enter_context(pgbouncer(url)))
    with database.connect() as connection:
        for _ in range(5):
            assert sql(pooled, "SHOW timezone") == [("Asia/Tokyo",)]
            assert connection.execute("SELECT now()").fetchone()[0].utcoffset() == timedelta(0)

    wakeups, woken = Wakeups(database, "channel"), threading.Semaphore(0)
    wakeups.wake_all = woken.release
    wakeups.start()
    stack.callback(wakeups.stop)
    assert woken.acquire(timeout=PATIENCE)
    sql(url, "CREATE TABLE written ()")
    assert woken.acquire(timeout=PATIENCE)


def test_a_process_is_not_ready_while_its_heartbeat_gets_no_answer(treering, stack):
    database = open_database(stack, treering.empty_database())
    heartbeat = Heartbeat(database, "treering_command")
    heartbeat.start()
    stack.callback(heartbeat.stop)
    assert heartbeat.is_connected
    with database.connect() as connection, connection.transaction():
        connection.execute("LOCK treering_command.processes")
        eventually(lambda: not heartbeat.is_connected, PATIENCE)
    eventually(lambda: heartbeat.is_connected, PATIENCE)
