"""A call that takes long shows, whatever kind of users' code it is."""

import time
from pathlib import Path

import pytest

from tests import site as s
from tests.flows import shop
from tests.queue.callbacks import Journal
from tests.queue.helpers import ORDERS
from tests.status.helpers import await_alarms, findings, run
from treering import CatchUpHook, CommandHook, Projection, Purger, errors, limits
from treering.cli import findings as rules
from treering.testing import eventually

pytestmark = pytest.mark.usefixtures("impatient")


def linger(owner, name):
    if name == "slow":
        owner.context.services["gate"].wait(60)


class Checks(CommandHook):
    def on_before_handle(self, command):
        if command.node_aggregate_id == "slower":
            linger(self, "slow")
        return command


class Audit(CatchUpHook):
    def on_after_event(self, event, envelope):
        linger(self, event.node_aggregate_id)


class Counts(Projection):
    def apply(self, event, envelope):
        linger(self, event.node_aggregate_id)


class Cdn(Purger):
    def purge(self, tags):
        linger(self, "slow")


def slow(*names):
    return [("slowCall", each) for each in names]


@pytest.mark.slow
def test_calls_in_both_services_show_with_their_kind(scrape, start, gate, tmp_path, background):
    journal = Journal(tmp_path)
    site = start(
        command_hooks={"checks": Checks},
        catch_up_hooks={"audit": Audit},
        projections={"counts": {"class": Counts}},
        purgers={"cdn": {"class": Cdn}},
        subscribers={"mail": journal.subscriber(events=ORDERS)},
        services={"gate": gate},
    )
    elsewhere = site.connect(command_address=site.start_command_service().address)
    site.client.queue.trigger("shop", "ordered", "hang")
    eventually(journal.calls)
    site.client.send(s.folder("slow"))
    sent = background(elsewhere.send, s.folder("slower"))
    kinds = {
        "checks": "commandHook",
        "contentGraph.audit": "catchUpHook",
        "counts": "projection",
        "cdn": "purger",
        "mail": "callback",
    }
    found = await_alarms(site, *slow(*kinds))
    measured = eventually(lambda: len(now := scrape().all("call_running_seconds")) == 5 and now)
    assert {each.labels["kind"] for each in measured} == set(kinds.values())
    assert "in on_after_event on event 2 for" in found["slowCall", "contentGraph.audit"]["message"]
    assert {name for (_, name), x in found.items() if not x["trace"]} == {"mail"}
    assert "in linger" in run(site, "status", "--traces").stdout

    gate.set()
    journal.allow()
    sent.result(30)
    await_alarms(site)


@pytest.mark.slow
def test_a_call_is_shown_before_it_needs_attention(start, gate, monkeypatch):
    monkeypatch.setattr(rules, "HANGING_SECONDS", 600)
    site = start(catch_up_hooks={"audit": Audit}, services={"gate": gate})
    site.client.send(s.folder("slow"))
    finding = eventually(lambda: findings(site).get(("slowCall", "contentGraph.audit")))
    assert not finding["needsAttention"]


@pytest.mark.slow
def test_a_constructor_that_hangs_on_a_starting_replica_shows(start, gate, background):
    class Connects(CommandHook):
        def __init__(self, context):
            super().__init__(context)
            linger(self, "slow")

    gate.set()
    site = start(command_hooks={"erp": Connects}, services={"gate": gate})
    gate.clear()
    starting = background(site.start_command_service)
    await_alarms(site, *slow("erp"))
    gate.set()
    starting.result(30)


def hold(content, options):
    """Until the test lets it go."""
    folder = Path(options["folder"])
    released, deadline = folder / "released", time.monotonic() + 60
    while not released.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    released.unlink()
    return content


def hook(content, options):
    hold(content, options)


def interceptor(content, options):
    hold(content, options)


@pytest.mark.slow
def test_each_kind_of_a_flows_code_shows(treering, tmp_path, background):
    names = [f"{__name__}:{each}" for each in ("hook", "interceptor", "hold")]
    custom = shop.step(
        "custom",
        modulePath=names[2],
        sourceQuery={},
        options={"folder": str(tmp_path)},
        customHook={"module": names[0], "runBefore": True},
        interceptors=[{"path": names[1], "when": "beforeMain"}],
    )
    flows = shop.write_flows(tmp_path, {"load": shop.flow(shop.ingest(), custom)})
    sandbox = treering(node_types=shop.NODE_TYPES, **flows)
    job = background(shop.Shop(sandbox, tmp_path).run, "load", "id\n1\n")
    for name in names:
        await_alarms(sandbox, *slow(name))
        (tmp_path / "released").touch()
    assert shop.counts(job.result(30), 1) == (1, 1, 0)
    await_alarms(sandbox)


def test_the_waiting_room_is_measured(scrape, start, gate, background, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_REQUESTS", 1)
    site = start(command_hooks={"checks": Checks}, services={"gate": gate})
    assert scrape()("write_requests_turned_away_total") == 0
    waiting = background(site.client.send, s.folder("slower"))
    eventually(lambda: scrape()("write_requests_waiting") == 1)
    client = site.connect(retry_seconds=0)
    with pytest.raises(errors.ServiceOverloaded):
        client.send(s.folder("a"))
    with pytest.raises(errors.ServiceOverloaded):
        client.trash.restore("a")
    gate.set()
    waiting.result(30)
    now = scrape()
    assert (now("write_requests_waiting"), now("write_requests_turned_away_total")) == (0, 2)


def test_too_many_calls_that_never_return_need_attention(start, gate, monkeypatch):
    monkeypatch.setattr(rules, "MOST_ABANDONED_THREADS", 1)
    hooks = {"checks": {"class": Checks, "timeout": "50ms"}}
    site = start(command_hooks=hooks, services={"gate": gate})

    def abandoned():
        found = findings(site).items()
        return [x["needsAttention"] for (kind, _), x in found if kind == "abandonedThreads"]

    for expected in ([False], [True]):
        with pytest.raises(errors.CommandHookFailed):
            site.send(s.folder("slower"))
        eventually(lambda expected=expected: abandoned() == expected)
    gate.set()
    eventually(lambda: abandoned() == [])
