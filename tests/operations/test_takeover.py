"""What one replica leaves undone, another does. With `-rP`, each test prints how long that took."""

import time
from contextlib import contextmanager, nullcontext

import psycopg
import pytest

from tests import site as s
from tests.operations.installation import HOOKS, Installation, node_ids, sql
from tests.operations.pgbouncer import pgbouncer
from tests.service_process import PATIENCE
from treering._server.postgres.connections import Database
from treering._server.postgres.heartbeat import BEAT_SECONDS, SILENCE
from treering._server.postgres.schemas import enter_schema
from treering._server.runtime.waiting import POLL_SECONDS
from treering.testing import eventually

SETTINGS = {
    "projections": {"contentGraph": {"catchUpHooks": {"journal": f"{HOOKS}:Journal"}}},
}
either_way = pytest.mark.parametrize("route", [nullcontext, pgbouncer], ids=["direct", "pooled"])


@contextmanager
def stopwatch():
    start = time.monotonic()
    yield
    print(f"Taken over after {time.monotonic() - start:.1f} s.")


def journal(url):
    return sql(url, "SELECT * FROM treering_default_contentgraph.journal ORDER BY position")


def test_the_intervals_of_a_takeover_add_up_to_under_ten_seconds():
    # A beat frees the lock. A second is needed if a frozen waiter was next in line for it.
    assert POLL_SECONDS + SILENCE.total_seconds() + 2 * BEAT_SECONDS < 10


@either_way
def test_many_replicas_write_and_apply_each_event_once(treering, tmp_path, background, route):
    url = treering.empty_database()
    with route(url) as routed, Installation(tmp_path, routed, **SETTINGS) as site:
        # All of one service start at once, on an empty database.
        site.start(command_services=3, workers=3).send(s.ROOT)
        clients = [site.connect(*pair) for pair in zip(site.commands, site.workers, strict=True)]

        def write(number, client):
            for name in (f"n{number}-{each}" for each in range(30)):
                client.send(s.folder(name))
                assert client.subgraph(s.EN).find_node_by_id(name)

        for writing in [background(write, *each) for each in enumerate(clients)]:
            writing.result()
        assert [x.position for _, x in clients[0].events()] == list(range(1, 92))
        assert [position for position, _ in journal(url)] == list(range(1, 92))
        assert [len(node_ids(each.graph)) for each in clients] == [91] * 3
        sequences = [x.sequence for x in clients[0].flushes(after_sequence=0, follow=False)]
        assert sequences == list(range(1, len(sequences) + 1))


def test_a_worker_takes_over_from_one_that_dies_in_a_batch(treering, tmp_path):
    with Installation(tmp_path, url := treering.empty_database(), **SETTINGS) as site:
        sent = site.start(workers=2).send(s.ROOT, s.folder("trap"))
        dying = site.held()
        (other,) = set(site.workers) - {dying}
        with stopwatch():
            dying.kill()
            site.connect(worker=other).wait_for(sent)
        assert journal(url) == [(1, other.pid), (2, other.pid)]


@either_way
def test_a_worker_takes_over_from_one_that_freezes_in_a_batch(treering, tmp_path, route):
    url = treering.empty_database()
    with route(url) as routed, Installation(tmp_path, routed, **SETTINGS) as site:
        sent = site.start(workers=2).send(s.ROOT, s.folder("trap"))
        freezing = site.held()
        (other,) = set(site.workers) - {freezing}
        with freezing.frozen(), stopwatch():
            site.connect(worker=other).wait_for(sent)
        assert "ended the connection of a silent process" in other.output

        # It wakes in the middle of a batch that is no longer its own.
        site.release()
        other.stop()
        site.connect(worker=freezing).send(s.folder("later"), wait=True)
        assert journal(url) == [(1, other.pid), (2, other.pid), (3, freezing.pid)]


def test_a_worker_that_freezes_while_idle_catches_up_when_it_wakes(treering, tmp_path):
    with Installation(tmp_path, url := treering.empty_database(), **SETTINGS) as site:
        client = site.start(workers=2)
        awake, freezing = site.workers
        with freezing.frozen(), stopwatch():
            client.send(s.ROOT, wait=True)
        awake.kill()
        site.connect(worker=freezing).send(s.folder("later"), wait=True)
        assert journal(url) == [(1, awake.pid), (2, freezing.pid)]


@either_way
def test_a_command_service_takes_the_head_from_a_frozen_one(treering, tmp_path, background, route):
    url, hooks = treering.empty_database(), {"trap": f"{HOOKS}:Trap"}
    with route(url) as routed, Installation(tmp_path, routed, commandHooks=hooks) as site:
        client = site.start(command_services=2)
        client.send(s.ROOT)
        sending = background(client.send, s.folder("trap"))
        with site.held().frozen(), stopwatch():
            assert site.connect(site.commands[1]).send(s.folder("other")).position == 2
        site.release()
        assert sending.result(PATIENCE).position == 3
        assert node_ids(client.graph) == ["root", "other", "trap"]


def test_a_process_starts_although_one_froze_before_its_first_heartbeat(treering, tmp_path):
    with Installation(tmp_path, url := treering.empty_database()) as site:
        assert site.add_command_service().address
        frozen = Database(url)
        site.callback(frozen.close)
        with frozen.connect() as connection:
            connection.execute("BEGIN")
            enter_schema(connection, "treering_command")
            assert site.add_command_service().address
            with pytest.raises(psycopg.OperationalError):
                connection.execute("COMMIT")


def test_the_lock_of_another_program_is_respected(treering, tmp_path, background):
    with Installation(tmp_path, url := treering.empty_database()) as site:
        client = site.start()
        with psycopg.connect(url, application_name="treering-admin") as connection:
            connection.execute("SELECT FROM treering_default__log.head FOR UPDATE")
            sending = background(client.send, s.ROOT)
            beat_twice_after_the_silence = f"""
                SELECT FROM treering_command.processes, pg_stat_activity
                WHERE starts_with(application_name, id) AND wait_event_type = 'Lock'
                    AND seen_at > query_start + interval '{SILENCE.seconds + 2 * BEAT_SECONDS} s'
            """
            eventually(lambda: sql(url, beat_twice_after_the_silence), PATIENCE)
            assert not sending.done()
        assert sending.result(PATIENCE).position == 1
