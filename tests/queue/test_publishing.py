import psycopg
import pytest

from tests.queue.helpers import ORDERS, data, drain, summary
from tests.site import MODEL, folder
from treering import CatchUpHadErrors, CatchUpHook, ItemStatus, TreeringError, Watch, errors, events
from treering.testing import eventually
from treering.v1 import queue_service_pb2 as pb


def test_each_subscription_gets_one_item_and_nobody_gets_earlier_events(site):
    queue = site.client.queue
    queue.trigger("shop", "ordered", "unheard")
    assert site.sql("SELECT FROM treering_worker.queue_items") == []
    assert site.sql("SELECT FROM treering_worker.queue_requests") == []

    queue.subscribe("mail", "shop", "ordered")
    queue.subscribe("mail", "shop", "ordered")
    queue.trigger("shop", "ordered", 1)
    queue.subscribe("Lager für alle", "shop", "ordered", "*")
    queue.trigger("shop", "ordered", {"lines": [2, None, "ü'\\"]})
    queue.trigger("shop", "order")
    queue.trigger("blog", "ordered")
    queue.unsubscribe("mail", "shop", "ordered", "never subscribed")
    queue.trigger("shop", "ordered")

    assert data(drain(queue, "mail")) == [1, {"lines": [2, None, "ü'\\"]}]
    assert data(drain(queue, "Lager für alle")) == [{"lines": [2, None, "ü'\\"]}, None]


def test_an_item_records_its_event_and_publisher_and_stays_after_success(site, queue):
    site.connect(author="customer-7").queue.trigger("shop", "ordered", 1)
    (message,) = drain(queue, "mail")

    item = queue.item(message.id)
    assert (item.message.module, item.message.event) == ("shop", "ordered")
    assert (item.message.publisher, item.status) == ("customer-7", ItemStatus.DONE)
    assert item.finished_at >= item.message.created_at


def test_a_repeated_trigger_queues_nothing_more(queue):
    for _ in range(2):
        queue.trigger("shop", "ordered", 1, request_id="order-1")
    assert data(drain(queue, "mail")) == [1]


def test_fan_out_cannot_stop_halfway(site, queue):
    queue.subscribe("stock", "shop", "ordered")
    site.sql("ALTER TABLE treering_worker.queue_items ADD CHECK (subscriber <> 'stock')")
    with pytest.raises(TreeringError):
        queue.trigger("shop", "ordered")
    assert list(queue.items()) == []


@pytest.mark.slow
def test_a_trigger_from_a_hook_commits_with_its_batch(start):
    halts = [True]

    class Announcer(CatchUpHook):
        tables = "CREATE TABLE so_that_a_replay_calls_it ()"

        def on_after_event(self, event, envelope):
            if isinstance(event, events.NodeAggregateWithNodeWasCreated):
                self.context.trigger("shop", "ordered", event.node_aggregate_id)
                if event.node_aggregate_id == "broken":
                    raise ValueError("after the trigger")

    class Halter(CatchUpHook):
        def on_node_change(self, change):
            if change.node.id == "late" and halts:
                raise ValueError("the batch is rolled back")

    site = start(
        catch_up_hooks={"announcer": Announcer, "halter": {"class": Halter, "onError": "halt"}},
        subscribers={"mail": {"events": ORDERS}},
    )
    queue = site.client.queue
    with pytest.raises(CatchUpHadErrors):
        site.send(folder("good"), folder("broken"))
    sent = site.client.send(folder("late"))
    eventually(lambda: any(each.error for each in site.client.subscriptions()))
    assert [(x.data, x.publisher) for x in drain(queue, "mail")] == [("good", "announcer")]

    halts.clear()
    eventually(lambda: not any(each.error for each in site.client.subscriptions()))
    site.client.wait_for(sent)
    site.client.replay("contentGraph")
    assert data(drain(queue, "mail")) == ["late"]


@pytest.mark.slow
def test_the_configuration_owns_its_subscriptions_and_leaves_others_alone(start):
    site = start(subscribers={"mail": {"events": {"shop": ["ordered", "paid"]}}})
    queue = site.client.queue
    queue.subscribe("mail", "blog", "commented")
    with pytest.raises(errors.SubscriptionIsConfigured):
        queue.unsubscribe("mail", "shop", "paid")

    site.configure(**MODEL, subscribers={"mail": {"events": {"shop": "ordered"}}})
    site.restart_worker()
    assert [x.event for x in summary(queue, "mail").events] == ["commented", "ordered"]


def test_bad_input_is_refused_with_its_cause(site, queue):
    def raw_trigger(**fields):
        queue._call(
            queue._stub.Trigger, pb.TriggerRequest(module="shop", event="ordered", **fields)
        )

    for cause, call in {
        "Only Treering": lambda: queue.trigger("content", "after_add"),
        "`event` must": lambda: queue.trigger("shop", ""),
        "`key` must": lambda: queue.trigger("shop", "ordered", key="ü" * 128),
        "1 MiB": lambda: queue.trigger("shop", "ordered", "x" * 2**20),
        "not a JSON value": lambda: queue.trigger("shop", "ordered", {1, 2}),
        "not valid JSON": lambda: raw_trigger(data_json="{"),
        "NUL": lambda: raw_trigger(data_json='"\\u0000"'),
        "negative": lambda: raw_trigger(depth=-1),
        "There are: after_add, after_edit": lambda: queue.subscribe("mail", "content", "afterAdd"),
        "Name 1 to": lambda: queue.subscribe("mail", "shop"),
        "only for": lambda: queue.subscribe("mail", "shop", "paid", watch=Watch(descendants=True)),
        "needs after_add": lambda: queue.subscribe("mail", "shop", "paid", send_existing=True),
        "`max_messages`": lambda: queue.pull("mail", 1001),
        "`lease_seconds`": lambda: queue.pull("mail", lease_seconds=float("nan")),
        "`receipt`": lambda: queue._call(
            queue._stub.Acknowledge, pb.AcknowledgeRequest(subscriber="mail", receipts=["7-ab"])
        ),
    }.items():
        with pytest.raises(errors.InvalidInput, match=cause):
            call()
    assert list(queue.items()) == []


def test_a_publisher_waits_for_no_subscriber(site, queue):
    queue.trigger("shop", "ordered", 1, key="a")
    with psycopg.connect(site.database_url) as subscriber:
        subscriber.execute("SELECT FROM treering_worker.queue_items FOR UPDATE")
        subscriber.execute(
            "SELECT pg_advisory_xact_lock(hashtextextended('queue default mail', 0))"
        )
        site.connect(timeout=10, retry_seconds=0).queue.trigger("shop", "ordered", 2, key="a")
    assert data(drain(queue, "mail")) == [1, 2]
