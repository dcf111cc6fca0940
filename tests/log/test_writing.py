"""Promises 1 to 3, and 5."""

import threading

import psycopg
import pytest

from command_service.log.event_log import set_up
from tests import site as s
from tests.site import EN, MODEL, ids
from tests.staging import Gate, cut_all_connections, wait_for_blocked_session
from treering import CommandHook, NodeFilter, Request, Sent, errors
from treering._server.postgres.connections import Database
from treering._server.postgres.heartbeat import Heartbeat


def holding_at(gate, id_):
    class Hold(CommandHook):
        def on_after_handle(self, command, events):
            if command.node_aggregate_id == id_:
                gate.pass_through()

    return {"hold": Hold}


def second_replica(site):
    return site.connect(command_address=site.start_command_service().address)


def test_promise_1_positions_have_no_gaps_with_two_replicas_and_refusals(site, background):
    clients = [site.client, second_replica(site)]

    def write(number):
        names = (f"n{number}-{index % 15}" for index in range(20))
        return list(clients[number % 2].send_all(map(s.page, names), keep_going=True))

    outcomes = [x for future in [background(write, n) for n in range(8)] for x in future.result()]
    acknowledged = sorted(each.position for each in outcomes if isinstance(each, Sent))
    log = [envelope for _, envelope in site.client.events()]
    assert [each.position for each in log] == list(range(1, 242))
    assert acknowledged == [each.position for each in log[1:] if each.ends_request]
    assert [each.recorded_at for each in log] == sorted(each.recorded_at for each in log)


def test_promise_1_a_later_request_cannot_overtake_an_open_one(start, background):
    gate = Gate()
    site = start(command_hooks=holding_at(gate, "slow"))
    other = second_replica(site)
    slow = background(site.client.send, s.folder("slow"))
    gate.wait_until_reached()
    fast = background(other.send, s.folder("fast"))
    wait_for_blocked_session(site.database_url)
    assert [envelope.position for _, envelope in other.events()] == [1]
    gate.open()
    assert (slow.result().position, fast.result().position) == (2, 3)


def test_promise_2_a_refused_request_leaves_no_trace_and_spares_its_neighbours(start):
    class Query(CommandHook):
        def on_after_handle(self, command, events):
            # This query makes the request write its rows early.
            if command.node_aggregate_id == "written":
                assert self.context.graph.subgraph(EN).count_descendant_nodes(
                    "root", NodeFilter(property_value="title = 'x'")
                )

    site = start(command_hooks={"query": Query})
    requests = [
        Request([s.page("a")]),
        Request([s.page("kept-in-memory", "a", name="n"), s.remove("a"), s.edit("gone")]),
        Request([s.page("b", "a", name="n")]),
        Request([s.page("written", title="x"), s.remove("b"), s.edit("gone")]),
        Request([s.page("c", "b")]),
    ]
    outcomes = list(site.client.send_all(requests, keep_going=True))
    assert [getattr(each, "position", None) for each in outcomes] == [3, None, 5, None, 7]
    assert ids(s.tree(site.client.graph)) == ["root", "a", "a-main", "b", "b-main", "c", "c-main"]
    assert site.sql("SELECT count(*) FROM treering_default__log.nodes") == [(7,)]


def test_promise_2_no_reader_sees_half_a_request(site, background):
    done = threading.Event()

    def read():
        counts = set()
        while not done.is_set():
            counts.add(site.client.subgraph(EN).count_child_nodes("root"))
        return counts

    reading = background(read)
    sent = site.send(*(s.folder(f"n{number}", title="x" * 3000) for number in range(1000)))
    done.set()
    assert reading.result() <= {0, 1000}
    inside = site.client.reads(at=sent.position - 1)
    assert (inside.subgraph(EN).count_child_nodes("root"), inside.position) == (0, 1)


def test_promise_2_repeating_a_request_id_returns_the_first_result(site):
    first, twin = site.client.send_all([Request([s.page("a")], id="once")] * 2)
    site.send(s.page("b"))
    again = second_replica(site).send(s.page("a"), request_id="once")
    assert (first, twin, again) == (
        Sent(3, 2),
        Sent(3, 2, repeated=True),
        Sent(3, 2, repeated=True),
    )

    with pytest.raises(errors.NodeAggregateCurrentlyDoesNotExist):
        site.send(s.page("d", "c"), request_id="refused")
    site.send(s.page("c"))
    assert not site.send(s.page("d", "c"), request_id="refused").repeated


def test_promise_3_rules_see_what_another_replica_wrote_while_the_worker_is_down(site):
    other = second_replica(site)
    site.worker.stop()
    site.client.send(s.folder("a"), s.folder("b"))
    other.send(s.remove("a"), s.rename("b", "taken"))
    with pytest.raises(errors.NodeAggregateCurrentlyDoesNotExist):
        site.client.send(s.edit("a", title="x"))
    with pytest.raises(errors.NodeNameIsAlreadyCovered):
        site.client.send(s.folder("c", name="taken"))
    site.restart_worker()
    assert ids(other.subgraph(EN).find_child_nodes("root")) == ["b"]


def test_a_stream_stops_at_its_first_refusal_unless_told_to_go_on(site):
    requests = [s.folder("a"), s.folder("a"), *(s.folder(f"n{n}") for n in range(2000))]
    accepted, refused = site.client.send_all(requests)
    assert (accepted.position, refused.name) == (2, "NodeAggregateCurrentlyExists")
    assert site.send(s.folder("after")).position == 3


def test_a_stream_answers_without_waiting_for_the_next_request(site):
    answered = threading.Semaphore(0)

    def one_by_one():
        for name in "abc":
            yield s.folder(name)
            assert answered.acquire(timeout=30)

    positions = []
    for sent in site.client.send_all(one_by_one()):
        positions.append(sent.position)
        answered.release()
    assert positions == [2, 3, 4]


@pytest.mark.slow
def test_both_services_come_back_after_their_connections_were_cut(site):
    cut_all_connections(site.database_url)
    site.send(s.folder("a"))
    assert site.client.subgraph(EN).find_node_by_id("a")


@pytest.mark.slow
def test_a_waiter_ends_the_connection_of_a_holder_that_has_gone_silent(site, background):
    frozen = Database(site.database_url)
    heartbeat = Heartbeat(frozen, "treering_command", lambda: {"running": {}})
    heartbeat.beat()
    with frozen.connect() as connection:
        connection.execute("BEGIN; SELECT FROM treering_default__log.head FOR UPDATE")
        sending = background(site.client.send, s.folder("a"))
        wait_for_blocked_session(site.database_url)
        site.command_service.service._heartbeat.beat()
        assert not sending.done()
        site.sql(
            "UPDATE treering_command.processes SET seen_at = now() - interval '6 s' WHERE id = %s",
            [frozen.process_id],
        )
        assert sending.result().position == 2
        with pytest.raises(psycopg.OperationalError):
            connection.execute("COMMIT")
    heartbeat.stop()
    frozen.close()


def test_two_processes_can_migrate_at_once_and_an_older_one_refuses(treering, background):
    url = treering.empty_database()
    with (
        psycopg.connect(url, autocommit=True) as first,
        psycopg.connect(url, autocommit=True) as second,
    ):
        with first.transaction():
            set_up(first, "default")
            waiting = background(set_up, second, "default")
            wait_for_blocked_session(url)
        waiting.result()
        assert first.execute("SELECT position FROM treering_default__log.head").fetchall() == [(0,)]
        first.execute("INSERT INTO treering_default__log.migrations VALUES ('treering.graph', 999)")
        with pytest.raises(errors.ConfigurationError, match="newer Treering"):
            set_up(second, "default")


@pytest.mark.slow
def test_repositories_are_apart(treering, tmp_path):
    (tmp_path / "types.yaml").write_text(
        "Site:Root: {superTypes: {Neos.ContentRepository:Root: true}}"
    )
    (tmp_path / "treering.yaml").write_text(
        "presets: {plain: {nodeTypes: [types.yaml]}}\nrepositories: {shop: {preset: plain}}"
    )
    site = treering(tmp_path / "treering.yaml", **MODEL)
    shop = site.connect(repository="shop")
    site.send(s.ROOT, s.page("a"))
    assert shop.send(s.ROOT).position == 1
    assert ids(s.tree(shop.graph, {})) == ["root"]
    with pytest.raises(errors.RepositoryNotFound, match="there are: shop, default"):
        site.connect(repository="other").head()


def test_the_event_stream_resumes_across_a_restart(site):
    stream = site.client.events(follow=True)
    assert next(stream)[1].position == 1
    site.restart_command_service()
    site.send(s.page("a"), author="editor")
    assert [(x.position, x.author) for _, x in (next(stream), next(stream))] == [
        (2, "editor"),
        (3, "editor"),
    ]
    with pytest.raises(errors.EventLogMismatch, match="only 3 events"):
        next(site.client.events(after=4))


@pytest.mark.slow
def test_an_outage_ends_even_a_stream_that_keeps_going(start, treering_postgres, background):
    gate = Gate()
    site = start(command_hooks=holding_at(gate, "n0"))
    requests = [s.folder(f"n{number}") for number in range(600)]
    sending = background(lambda: list(site.client.send_all(requests, keep_going=True)))
    gate.wait_until_reached()
    name = psycopg.conninfo.conninfo_to_dict(site.database_url)["dbname"]
    with psycopg.connect(treering_postgres, autocommit=True) as server:
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        server.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s",
            [name],
        )
        gate.open()
        assert [each.name for each in sending.result()] == ["ServiceUnavailable"]
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert site.client.send(s.folder("after")).position == 2
