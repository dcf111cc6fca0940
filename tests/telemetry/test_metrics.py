import re
import socket
import threading
from pathlib import Path

import grpc
import psycopg
import pytest

from projection_worker import metrics as worker_metrics
from tests import site as s
from tests.commands.test_remote_hooks import Remote
from tests.queue.helpers import ORDERS
from treering import CatchUpHook, CommandHook, Purger, errors
from treering._server.telemetry import database, metrics, rpcs
from treering._server.telemetry.exposition import serving_metrics
from treering._wire.yaml_files import read_yaml
from treering.testing import eventually

ROOT = Path(__file__).parents[2]
GRAPH = {"repository": "default", "subscription": "contentGraph"}


class Picky(CommandHook):
    def on_before_handle(self, command):
        if command.node_aggregate_id == "crash":
            raise ValueError("no")
        return command


class Moody(CatchUpHook):
    def on_after_event(self, event, envelope):
        if event.node_aggregate_id == "bad":
            raise ValueError("no")
        if event.node_aggregate_id == "slow":
            self.context.services["gate"].wait(60)


class Gated(Purger):
    def purge(self, tags):
        self.context.services["gate"].wait(60)


@pytest.mark.slow
def test_requests_calls_and_hooks_are_counted(scrape, start):
    site = start(command_hooks={"picky": Picky}, catch_up_hooks={"moody": Moody})
    assert scrape()("hook_errors_total", hook="moody") == 0
    for _ in range(2):
        site.send(s.folder("a"), s.folder("b"), request_id="once")
    site.client.dry_run(s.folder("c"))
    for id_ in ("a", "crash", "bad"):
        with pytest.raises(errors.TreeringError):
            site.send(s.folder(id_))
    list(site.client.send_all([s.folder("d"), s.folder("e")]))
    next(following := site.client.events(follow=True))
    following.close()
    with grpc.insecure_channel(site.worker.address) as channel, pytest.raises(grpc.RpcError):
        channel.unary_unary("/treering.v1.QueryService/MadeUp")(b"", timeout=30)

    eventually(lambda: sum(x.value for x in scrape().all("catch_up_events_total", **GRAPH)) == 6)
    eventually(lambda: scrape()("rpcs_total", method="CommandService/SendStream", code="OK"))
    eventually(lambda: scrape()("rpcs_total", method="EventService/StreamEvents", code="CANCELLED"))
    now = scrape()
    outcomes = {x.labels["outcome"]: x.value for x in now.all("write_requests_total") if x.value}
    assert outcomes == {"accepted": 5, "repeated": 1, "dry_run": 1, "refused": 1, "failed": 1}
    assert now("commands_total", command="CreateNodeAggregateWithNode") == 5
    codes = {x.labels["code"]: x.value for x in now.all("rpcs_total", method="CommandService/Send")}
    assert codes == {"OK": 5, "ALREADY_EXISTS": 1, "INTERNAL": 1}
    assert now("rpc_duration_seconds_count", method="CommandService/Send") == 7
    assert "MadeUp" not in now.text
    assert now("log_position") == now("subscription_position", **GRAPH) == 6
    assert now("hook_calls_total", hook="moody", method="on_after_event", **GRAPH) == 6
    assert now("hook_calls_total", hook="picky", method="on_before_handle") == 9
    assert [now("hook_errors_total", hook=each) for each in ("picky", "moody")] == [1, 1]


@pytest.mark.slow
def test_a_hook_that_hangs_shows_with_the_lag_behind_it(scrape, start):
    site = start(catch_up_hooks={"moody": Moody}, services={"gate": (gate := threading.Event())})
    try:
        site.client.send(s.folder("slow"))
        waited = eventually(lambda: scrape()("hook_running_seconds", hook="moody"))
        sent = site.client.send(s.folder("a"), s.folder("b"))
        assert scrape()("subscription_lag_events", **GRAPH) == 3
    finally:
        gate.set()
    site.client.wait_for(sent)
    now = scrape()
    assert now("subscription_lag_events", **GRAPH) == now("hook_running_seconds", hook="moody") == 0
    assert now("hook_seconds_total", hook="moody") > waited


@pytest.mark.slow
def test_a_parked_subscription_shows_even_without_the_command_service(scrape, start):
    # With tokens, as in production: the worker then asks for the head through another channel.
    site = start(catch_up_hooks={"moody": {"class": Moody, "onError": "halt"}}, tokens={})
    site.client.send(s.folder("bad"))
    eventually(lambda: scrape()("subscription_status", status="error"))
    assert scrape()("command_service_up") == 1
    site.command_service.stop()
    now = scrape()
    assert now("command_service_up") == now("subscription_status", status="active") == 0
    assert now("subscription_lag_events", **GRAPH) == 1


@pytest.mark.slow
def test_the_queue_is_counted_up_to_a_limit_and_a_backlog_hides_no_wait(scrape, start, monkeypatch):
    site = start(subscribers={"mail": {"events": ORDERS}, "late": {"events": {"shop": ["paid"]}}})
    queue = site.client.queue
    queue.subscribe("any name", "shop", "ordered")
    for event in ("ordered", "ordered", "ordered", "paid"):
        queue.trigger("shop", event, 1)
    queue.pull("mail")
    site.sql("UPDATE treering_worker.queue_items SET created_at = now() - interval '1 hour'")

    now = scrape()
    assert {
        (x.labels["subscriber"], x.labels["status"]): x.value
        for x in now.all("queue_items")
        if x.value
    } == {
        ("mail", "queued"): 2,
        ("mail", "busy"): 1,
        ("late", "queued"): 1,
        ("(unconfigured)", "queued"): 3,
    }
    monkeypatch.setattr(worker_metrics, "COUNTED_ITEMS", 2)
    now = scrape()
    assert sum(x.value for x in now.all("queue_items", status="queued")) == 2
    assert 3600 <= now("queue_oldest_age_seconds", subscriber="late") < 3900


def test_a_long_queue_costs_a_scrape_no_more_than_the_limit(start, monkeypatch):
    site = start(subscribers={"mail": {"events": ORDERS}})
    site.sql(
        """INSERT INTO treering_worker.queue_items
            (repository, subscriber, module, event, data, publisher, depth)
        SELECT 'default', 'mail', 'shop', 'ordered', '1', '', 0 FROM generate_series(1, 5000)"""
    )
    monkeypatch.setattr(worker_metrics, "COUNTED_ITEMS", 100)
    rows_read = """SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
        WHERE relname = 'queue_items'"""
    own = site.worker.service._resources.database.connect()
    with own as connection, connection.transaction():
        list(worker_metrics._queue(connection, site.configuration.repositories["default"]))
        assert 100 <= connection.execute(rows_read).fetchone()[0] < 110


@pytest.mark.slow
def test_a_database_that_hangs_or_is_down_leaves_the_rest_of_the_scrape(
    scrape, start, monkeypatch, treering_postgres
):
    def shows_an_outage():
        now = scrape()
        assert now("hook_errors_total", hook="", **GRAPH) == 0
        assert now("rpcs_total", method="CommandService/Send") == 1
        return not any(x.value for x in now.all("database_up") + now.all("subscription_position"))

    site = start()
    assert not shows_an_outage()
    with psycopg.connect(site.database_url) as blocker, monkeypatch.context() as patch:
        patch.setattr(database, "_PATIENCE_SECONDS", 0.05)
        blocker.execute("LOCK treering_worker.purgers, treering_default__log.head")
        patch.setattr(worker_metrics, "_HEAD_SECONDS", 0.05)
        assert all(shows_an_outage() for _ in range(3))
        assert sum(each.name == "scrape" for each in threading.enumerate()) <= 2
    eventually(lambda: scrape()("subscription_position", **GRAPH))

    name = psycopg.conninfo.conninfo_to_dict(site.database_url)["dbname"]
    with psycopg.connect(treering_postgres, autocommit=True) as server:
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        try:
            end = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s"
            server.execute(end, [name])
            with monkeypatch.context() as patch:
                patch.setattr(database, "_PATIENCE_SECONDS", 0.2)
                patch.setattr(worker_metrics, "_HEAD_SECONDS", 0.05)
                assert shows_an_outage()
        finally:
            server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    eventually(lambda: scrape()("subscription_position", **GRAPH))


@pytest.mark.slow
def test_the_alerts_and_the_manual_name_only_what_is_exported(scrape, start, request):
    remote, gate = Remote(), threading.Event()
    request.addfinalizer(lambda: remote.server.stop(None).wait())
    request.addfinalizer(gate.set)
    gate.set()
    site = start(
        catch_up_hooks={"moody": Moody},
        remote_command_hooks={"legal": remote.entry()},
        subscribers={"mail": {"events": ORDERS}},
        purgers={"cdn": {"class": Gated, "repeatAfter": "1h"}},
        services={"gate": gate},
    )
    eventually(lambda: scrape()("purger_lag_flushes") == scrape()("purger_lag_seconds") == 0)
    gate.clear()
    site.send(s.folder("a", title="A"))
    # A rebuild by newer code, which this worker leaves alone.
    site.sql(
        """INSERT INTO treering_worker.copies (repository, subscription, is_serving, versions)
        VALUES ('default', 'contentGraph', false, '{"": 99}')"""
    )
    site.client.send(s.folder("slow", title="pass"))
    now = eventually(lambda: (now := scrape())("call_running_seconds", kind="catchUpHook") and now)
    assert (now("purger_lag_flushes"), now("rebuild_lag_events")) == (1, 3)
    assert now("purger_lag_seconds") > 0
    assert now("remote_hook_duration_seconds_count", hook="legal", code="OK") == 2

    groups = read_yaml(ROOT / "deploy/monitoring/alerts.yaml")["groups"]
    for rule in (rule for group in groups for rule in group["rules"]):
        selectors = re.findall(r"treering_(\w+)(?:\{(.*?)\})?", rule["expr"])
        assert selectors or rule["alert"] == "TreeringProcessDown"
        grouping = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", rule["expr"])))
        for name, matchers in selectors:
            (sample, *_) = now.all(name, **dict(re.findall(r'(\w+)="(.*?)"', matchers)))
            assert {*grouping, *re.findall(r"(\w+)!=", matchers)} <= sample.labels.keys(), rule

    exported = set(re.findall(r"^# TYPE (treering_\w+)", now.text, re.MULTILINE))
    assert (
        set(re.findall(r"`(treering_\w+)`", (ROOT / "docs/monitoring.md").read_text())) == exported
    )


def test_nothing_is_measured_unless_asked_for(site):
    site.send(s.folder("a"))
    assert rpcs.interceptors() == []
    assert not any(each.live for each in metrics.instruments)


@pytest.mark.parametrize("address", ["7413", ":7413", "127.0.0.1:", "127.0.0.1:70000", "taken"])
def test_an_address_that_cannot_be_used_is_named(address):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = address.replace("taken", f"127.0.0.1:{taken.getsockname()[1]}")
        with pytest.raises(errors.ConfigurationError, match=address), serving_metrics(address):
            pass
