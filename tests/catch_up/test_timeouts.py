"""A call that outlasts its timeout fails like one that raised, and its thread can harm nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import site as s
from tests.catch_up.journal import Journal, journal
from tests.catch_up.test_missed_events import Shop, orders
from tests.staging import Gate, subscription, wait_for_blocked_session
from tests.telemetry.scraping import scrape
from treering import CatchUpHook, Projection
from treering.cli.status import Survey
from treering.client import CatchUpHadErrors
from treering.testing import eventually

__all__ = ["scrape"]

TIMEOUT = "300ms"


@pytest.fixture
def stuck():
    """Calls wait for it, until the test sets it or ends."""
    event = threading.Event()
    yield event
    event.set()


def timed(hook, **settings):
    return {"class": hook, "timeout": TIMEOUT} | settings


def node_of(event):
    return getattr(event, "node_aggregate_id", "")


def failures_of(site, *commands):
    with pytest.raises(CatchUpHadErrors) as raised:
        site.send(*commands)
    return raised.value.failures


def suspended(site):
    return [each.hook for each in subscription(site.client).suspensions]


def hanging_on_slow_nodes(stuck, calls):
    class Slow(CatchUpHook):
        def on_before_event(self, event, envelope):
            """Its quick return excuses no other method."""

        def on_after_event(self, event, envelope):
            calls.append(node_of(event))
            if node_of(event).startswith("slow"):
                stuck.wait()

    return Slow


def test_only_the_hanging_call_is_lost_and_its_thread_is_refused_when_it_wakes(start, stuck):
    refusals, has_woken = [], threading.Event()

    class Hanging(CatchUpHook):
        tables = "CREATE TABLE seen (id text)"

        def on_node_change(self, change):
            id_, point, context = change.node.id, change.node.point, self.context
            context.execute("INSERT INTO seen VALUES (%s)", [f"{id_} {point['language']}"])
            if (id_, point) != ("a", s.EN):
                return
            cursor, subgraph = context.connection.cursor(), context.graph.subgraph(s.EN)
            uses = [
                lambda: cursor.execute("INSERT INTO seen VALUES ('late')"),
                lambda: context.execute("COMMIT"),
                lambda: subgraph.find_node_by_id("a"),
                lambda: context.flush("late"),
                lambda: context.trigger("shop", "late"),
            ]
            stuck.wait()
            with ThreadPoolExecutor(1) as own:
                refusals.extend(own.submit(each).exception() for each in uses)
            has_woken.set()

    site = start(catch_up_hooks={"hanging": timed(Hanging), "journal": Journal})
    (failure,) = failures_of(site, s.folder("a"), s.folder("b"))
    assert (failure.hook, failure.method, failure.position) == ("hanging", "on_node_change", 3)
    assert failure.message == "It did not return within its timeout of 0.3 s."
    assert "stuck.wait()" in failure.trace

    stuck.set()
    assert has_woken.wait(30)
    assert ["has been given up" in str(each) for each in refusals] == [True] * 5
    site.send(s.folder("c"))
    seen = site.sql("SELECT id FROM seen WHERE id NOT LIKE 'root%%' ORDER BY id")
    assert [id_ for (id_,) in seen] == ["a de", "b de", "b en", "c de", "c en"]
    assert journal(site) == [1, 2, 3, 4]
    assert subscription(site.client).hook_error_count == 1


@pytest.mark.slow
def test_a_hanging_statement_is_ended_with_its_locks(start):
    class Sleeping(CatchUpHook):
        def on_after_event(self, event, envelope):
            if node_of(event) == "a":
                self.context.execute("SELECT pg_sleep(600)")

    site = start(catch_up_hooks={"sleeping": timed(Sleeping)})
    assert [each.hook for each in failures_of(site, s.folder("a"))] == ["sleeping"]


@pytest.mark.slow
def test_a_replica_that_waits_for_the_lock_does_not_make_the_call_again(start, stuck):
    calls = []
    site = start(catch_up_hooks={"slow": timed(hanging_on_slow_nodes(stuck, calls), timeout="1s")})
    site.start_worker()
    sent = site.client.send(s.folder("slow"))
    wait_for_blocked_session(site.database_url)
    with pytest.raises(CatchUpHadErrors) as raised:
        site.client.wait_for(sent)
    assert len(raised.value.failures) == calls.count("slow") == 1


@pytest.mark.slow
def test_three_timeouts_in_a_row_suspend_a_hook_until_it_is_reactivated(scrape, start, stuck):
    calls = []
    site = start(catch_up_hooks={"slow": timed(hanging_on_slow_nodes(stuck, calls))})
    assert len(failures_of(site, *map(s.folder, ("slow1", "a", "slow2", "slow3")))) == 3
    assert suspended(site) == []
    failures_of(site, s.folder("slow4"))
    site.restart_worker()
    (failure,) = failures_of(site, s.folder("missed"))
    assert (failure.hook, failure.position) == ("slow", 7)
    assert "suspended" in failure.message
    (finding,) = (x for x in Survey(site.client).findings if x.kind == "suspendedHook")
    assert finding.needs_attention
    assert "`treering reactivate contentGraph`" in finding.remedy
    assert scrape()("hook_suspended", hook="slow") == 1

    site.client.reactivate("contentGraph")
    site.send(s.folder("b"))
    assert calls[-2:] == ["slow4", "b"]
    assert suspended(site) == []
    assert scrape()("hook_suspended", hook="slow") == 0
    newest = subscription(site.client).hook_errors[0]
    assert newest.message == "It was suspended, and has missed events 7 to 7."


@pytest.mark.slow
def test_a_suspended_hook_with_tables_gets_what_it_has_missed_from_a_rebuild(start, stuck):
    gate = Gate()
    shop = Shop(start, timed(orders(gates=dict.fromkeys("abc", gate))))
    failures_of(shop.site, *map(s.folder, "abc"))
    failures_of(shop.site, s.folder("missed"))
    assert suspended(shop.site) == ["orders"]
    assert subscription(shop.site.client).rebuild_position is None

    gate.open()
    shop.site.client.reactivate("contentGraph")
    shop.wait_for_switch()
    shop.order("new")
    rows = shop.site.sql("SELECT id FROM orders ORDER BY id")
    assert [id_ for (id_,) in rows] == ["a", "b", "c", "missed", "new"]
    assert shop.triggers() == shop.flushes() == [("missed", 1), ("new", 1)]


@pytest.mark.slow
def test_a_rebuild_goes_on_without_a_hook_that_hangs_in_it_and_still_owes_it_new_events(start):
    gate, gates = Gate(), {}
    shop = Shop(start, timed(orders(gates=gates)))
    shop.order("a", "b", "c", "d")
    gates.update(dict.fromkeys("abcd", gate))
    shop.site.client.replay("contentGraph")
    assert suspended(shop.site) == ["orders"]
    failures_of(shop.site, s.folder("missed"))

    gate.open()
    shop.site.client.reactivate("contentGraph")
    shop.wait_for_switch()
    assert len(shop.site.sql("TABLE orders")) == 5
    assert [id_ for id_, _ in shop.triggers()] == ["a", "b", "c", "d", "missed"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", ["on_before_catch_up", "on_before_commit", "on_after_batch_completed"]
)
def test_a_method_without_an_event_times_out_likewise(start, stuck, method):
    is_armed, calls = threading.Event(), []

    def hang(self, *_):
        if is_armed.is_set():
            calls.append(method)
            stuck.wait()

    site = start(catch_up_hooks={"slow": timed(type("Slow", (CatchUpHook,), {method: hang}))})
    is_armed.set()
    for number in range(3):
        site.client.wait_for(site.client.send(s.folder(f"n{number}")).position)
    eventually(lambda: suspended(site) or site.client.send(s.edit("n0", rank=len(calls))) is None)
    assert [each.method for each in subscription(site.client).hook_errors] == [method] * 3
    assert len(calls) == 3


@pytest.mark.parametrize("culprit", ["hook", "projection"])
def test_what_must_miss_nothing_is_parked_at_the_last_good_request(start, stuck, culprit):
    class Hanging(Projection):
        def apply(self, event, envelope):
            if node_of(event) == "slow" and culprit == "projection":
                stuck.wait()

    hooks = {"slow": timed(hanging_on_slow_nodes(stuck, []), onError="halt")}
    site = start(projections={"own": timed(Hanging, catchUpHooks=hooks)})
    site.client.send(s.folder("a"))
    (failure,) = failures_of(site, s.folder("slow"))
    assert (failure.hook, failure.position) == ("slow" if culprit == "hook" else None, 3)
    parked = subscription(site.client, "own")
    assert (parked.is_parked, parked.position) == (True, 2)

    stuck.set()
    site.client.reactivate("own")
    eventually(lambda: subscription(site.client, "own").position == 3)


@pytest.mark.slow
def test_a_halting_hook_that_raises_before_the_commit_parks(start):
    class Failing(CatchUpHook):
        def on_after_event(self, event, envelope):
            self.latest = node_of(event)

        def on_before_commit(self):
            assert self.latest != "a"

    site = start(catch_up_hooks={"failing": {"class": Failing, "onError": "halt"}})
    assert [each.method for each in failures_of(site, s.folder("a"))] == ["on_before_commit"]
    assert subscription(site.client).position == 1


@pytest.mark.parametrize("hangs", [True, False], ids=["hangs", "raises"])
def test_promise_7_a_hook_that_cannot_be_built_anew_is_suspended(start, stuck, hangs):
    is_down, heard = threading.Event(), []

    class Connected(CatchUpHook):
        def __init__(self, context):
            if is_down.is_set() and not (hangs and stuck.wait()):
                raise ConnectionError("refused")

        def on_after_event(self, event, envelope):
            heard.append(node_of(event))
            if is_down.is_set():
                stuck.wait()

    site = start(catch_up_hooks={"connected": timed(Connected)})
    is_down.set()
    site.client.send(s.folder("a"))
    eventually(lambda: suspended(site) == ["connected"])
    assert site.client.subgraph(s.EN).find_node_by_id("a")

    is_down.clear()
    site.client.reactivate("contentGraph")
    site.send(s.folder("b"))
    assert heard == ["root", "a", "b"]
