"""A hook whose tables are being rebuilt triggers and flushes once for each new event."""

import pytest

from tests import site as s
from tests.catch_up.test_projections import Created
from tests.site import MODEL
from tests.staging import Gate, cut_all_connections, subscription
from treering import CatchUpHook, events
from treering.hooks import SubscriptionStatus
from treering.testing import eventually


def orders(version=1, gates=None, has_tables=True):
    """Each gate holds a rebuild at the node of its name."""

    class Orders(CatchUpHook):
        tables = "CREATE TABLE orders (id text)" if has_tables else ""

        def on_after_event(self, event, envelope):
            if isinstance(event, events.NodeAggregateWithNodeWasCreated):
                id_ = event.node_aggregate_id
                if gate := (gates or {}).get(id_):
                    gate.pass_through()
                if has_tables:
                    self.context.execute("INSERT INTO orders VALUES (%s)", [id_])
                self.announce(id_)

        def announce(self, id_):
            self.context.trigger("shop", "ordered", [id_, version])
            self.context.flush(f"order/{id_}/{version}")
            assert id_ != "refused"

    Orders.version = version
    return Orders


class Shop:
    def __init__(self, start, hook, projection="contentGraph", **settings):
        self._projection = projection
        self.site = start(**self._settings(hook, settings))
        self.site.client.queue.subscribe("mail", "shop", "ordered")
        self._triggers = []

    def _settings(self, hook, settings):
        hooks = {"orders": hook} if hook else {}
        own = {"catchUpHooks": hooks | settings.pop("beside", {})} | settings
        return {"projections": {"urls": None, self._projection: own}}

    def configure(self, hook, **settings):
        self.site.configure(**MODEL, **self._settings(hook, settings))

    def deploy(self, hook, **settings):
        self.configure(hook, **settings)
        self.site.restart_worker()

    def order(self, *ids):
        for each in ids:
            self.site.send(s.folder(each))

    def wait_for_switch(self):
        eventually(
            lambda: subscription(self.site.client, self._projection).rebuild_position is None
        )

    def triggers(self):
        self._triggers += (tuple(x.data) for x in self.site.client.queue.pull("mail", 100))
        return self._triggers

    def flushes(self):
        tags = (
            x
            for each in self.site.client.flushes(after_position=0, follow=False)
            for x in each.tags
        )
        return [(x.split("/")[1], int(x.split("/")[2])) for x in tags if x.startswith("order/")]

    def abandon_worker(self, gate):
        """Its batch at the gate never commits."""
        self.site.worker.ask_to_stop()
        cut_all_connections(self.site.database_url)
        gate.open()
        self.site.worker.stop()
        eventually(self.site.client.head)


@pytest.mark.slow
def test_a_new_version_publishes_with_its_switch_what_it_has_missed(start):
    class Beside(CatchUpHook):
        def on_after_event(self, event, envelope):
            heard.append(envelope.position)

    first, last, heard = Gate(), Gate(), []
    shop = Shop(start, orders(1), beside={"beside": Beside})
    shop.order("old")
    shop.deploy(orders(2, {"old": first, "c": last}), beside={"beside": Beside}, batchSize=1)
    first.wait_until_reached()
    shop.order("a", "b", "c")
    first.open()
    last.wait_until_reached()
    assert subscription(shop.site.client).rebuild_position == 4
    assert shop.triggers() == shop.flushes() == [("old", 1)]

    last.open()
    shop.wait_for_switch()
    shop.order("new")
    shop.site.client.replay("contentGraph")
    expected = [("old", 1), ("a", 2), ("b", 2), ("c", 2), ("new", 2)]
    assert shop.triggers() == shop.flushes() == expected
    assert heard == [1, 2, 3, 4, 5, 6]
    assert shop.site.sql("TABLE treering_worker.held_notices") == []


@pytest.mark.slow
@pytest.mark.parametrize("then", [2, 3, 1], ids=["resumed", "overtaken", "rolled-back"])
def test_a_rebuild_that_is_cut_short_loses_and_doubles_nothing(start, then):
    first, last = Gate(), Gate()
    shop = Shop(start, orders(1))
    shop.order("old")
    shop.deploy(orders(2, {"old": first, "b": last}), batchSize=1)
    first.wait_until_reached()
    shop.order("a", "b")
    first.open()
    last.wait_until_reached()
    shop.abandon_worker(last)
    shop.deploy(orders(then))
    shop.wait_for_switch()
    assert shop.triggers() == shop.flushes() == [("old", 1), ("a", then), ("b", then)]
    assert shop.site.sql("TABLE treering_worker.held_notices") == []


@pytest.mark.slow
@pytest.mark.parametrize("has_tables", [True, False], ids=["raised", "gained-tables"])
def test_with_both_versions_running_each_event_is_announced_by_one(start, has_tables):
    gate, ids = Gate(), [f"n{number}" for number in range(12)]
    shop = Shop(start, orders(1, has_tables=has_tables))
    shop.order("old")
    shop.configure(orders(2, {"old": gate}))
    newer = shop.site.start_worker()
    gate.wait_until_reached()
    shop.order(*ids[:4])
    shop.site.worker.stop()
    shop.site.client = shop.site.connect(worker_address=newer.address)
    shop.order(*ids[4:6])
    shop.configure(orders(1, has_tables=has_tables))
    shop.site.start_worker()
    shop.order(*ids[6:])
    gate.open()
    shop.wait_for_switch()
    assert shop.triggers() == shop.flushes()
    assert sorted(id_ for id_, _ in shop.triggers()) == sorted(["old", *ids])


def test_to_an_added_hook_events_are_new_from_its_deployment_whoever_serves(start):
    class Newer(Created):
        version = 2

    gate = Gate()
    shop = Shop(start, None, "created", **{"class": Created})
    shop.order("old")
    shop.configure(orders(1, {"old": gate}), **{"class": Newer})
    shop.site.start_worker()
    gate.wait_until_reached()
    shop.order("a", "b")
    gate.open()
    shop.wait_for_switch()
    assert shop.triggers() == shop.flushes() == [("a", 1), ("b", 1)]


@pytest.mark.slow
def test_a_failed_call_triggers_nothing(start):
    gate = Gate()
    shop = Shop(start, orders(1))
    shop.order("old")
    shop.deploy(orders(2, {"old": gate}))
    gate.wait_until_reached()
    shop.order("refused", "a")
    gate.open()
    shop.wait_for_switch()
    assert shop.triggers() == [("old", 1), ("a", 2)]


@pytest.mark.slow
def test_a_hook_that_sums_up_after_its_run_never_has_old_and_new_events_in_one(start):
    def summing(version, gates=None):
        class Summing(base := orders(version, gates)):
            def on_before_catch_up(self, status):
                self.status, self.ids = status, []

            def announce(self, id_):
                self.ids.append(id_)

            def on_after_catch_up(self):
                for id_ in self.ids:
                    statuses.append((id_, version, self.status))
                    base.announce(self, id_)

        return Summing

    gate, statuses = Gate(), []
    shop = Shop(start, summing(1))
    shop.order("old")
    eventually(shop.flushes)
    shop.deploy(summing(2, {"old": gate}))
    gate.wait_until_reached()
    shop.order("a", "b")
    gate.open()
    expected = [("old", 1), ("a", 2), ("b", 2)]
    eventually(lambda: len(shop.flushes()) == 3)
    assert statuses[1:] == [
        ("old", 2, SubscriptionStatus.BOOTING),
        ("a", 2, SubscriptionStatus.ACTIVE),
        ("b", 2, SubscriptionStatus.ACTIVE),
    ]

    shop.site.client.replay("contentGraph")
    shop.site.restart_worker()
    assert len(statuses) == 7
    assert shop.triggers() == shop.flushes() == expected


@pytest.mark.slow
def test_more_than_a_page_of_held_triggers_stays_in_order(start):
    gate = Gate()

    class Wordy(orders(2, {"old": gate})):
        def announce(self, id_):
            for number in range(30):
                self.context.trigger("shop", "ordered", [number, "x" * 50_000])

    shop = Shop(start, orders(1))
    shop.order("old")
    shop.deploy(Wordy)
    gate.wait_until_reached()
    shop.order("a")
    gate.open()
    shop.wait_for_switch()
    eventually(lambda: len(shop.triggers()) >= 31)
    assert [first for first, _ in shop.triggers()] == ["old", *range(30)]
