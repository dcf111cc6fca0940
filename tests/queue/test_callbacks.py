import io
import json
import os
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest

from projection_worker.queue import courier
from tests.queue import callbacks
from tests.queue.helpers import ORDERS, data, drain, let_time_pass, summary, wait_for_counts
from tests.site import EN, MODEL, edit, folder, tag
from tests.staging import cut_all_connections, is_running
from treering import Client, ItemStatus, errors, limits
from treering.model.assets import AssetVariant
from treering.model.queue import depth_of
from treering.testing import eventually
from treering.testing.process import TREERING, free_port_pair

VARIANT = AssetVariant(identifier="crop", original_asset_identifier="photo")


@pytest.fixture
def quick_renewal(monkeypatch):
    """A courier notices a dropped item or a stopping worker only when it renews its lease."""
    monkeypatch.setattr(courier, "_ROUND_SECONDS", 0.05)
    monkeypatch.setattr(courier, "_RENEW_SECONDS", 0.2)


@pytest.mark.slow
def test_each_way_of_failing_is_retried_and_then_kept_with_its_reason(start, journal):
    mail = journal.subscriber(events=ORDERS, attempts=2, retryDelay="1ms")
    queue = start(subscribers={"mail": mail}).client.queue
    for each in ("fine", "false", "raise", "exit", "fine too"):
        queue.trigger("shop", "ordered", each)

    wait_for_counts(queue, "mail", done=2, error=3)
    failed = list(queue.items(status=ItemStatus.ERROR))
    assert [each.reason for each in failed] == [
        "The callback returned False.",
        "KeyError: 'no such order'",
        "Its process ended with status 3.",
    ]
    assert "in obey" in queue.item(failed[1].message.id).trace
    for item in failed:
        assert [x["attempt"] for x in journal.calls() if x["id"] == item.message.id] == [1, 2]
    assert journal.data().count("fine") == journal.data().count("fine too") == 1
    assert os.getpid() not in {each["pid"] for each in journal.calls()}

    journal.allow()
    assert queue.retry(subscriber="mail") == 3
    wait_for_counts(queue, "mail", done=5, error=0)
    with pytest.raises(errors.SubscriberDoesNotPull):
        queue.pull("mail")


@pytest.mark.slow
def test_a_test_can_wait_for_its_subscribers_and_hears_of_their_failure(start, journal):
    events = ORDERS | {"content": ["after_add"]}
    site = start(subscribers={"mail": journal.subscriber(events=events, retryDelay="1h")})
    site.client.queue.subscribe("never-pulls", "content", "after_add")
    site.client.send(folder("a"))
    site.wait_for_subscribers()
    counts = summary(site.client.queue, "mail")
    assert (counts.queued, counts.busy, counts.done) == (0, 0, len(journal.calls()))
    assert counts.done

    site.client.queue.trigger("shop", "ordered", "raise")
    with pytest.raises(AssertionError, match=r"(?s)mail failed: KeyError.*in obey"):
        site.wait_for_subscribers()


@pytest.mark.slow
def test_a_hung_callback_delays_no_other_subscriber_or_command(start, journal, quick_renewal):
    site = start(
        subscribers={
            "stuck": journal.subscriber(events=ORDERS),
            "timed": journal.subscriber(events=ORDERS, timeout="500ms", attempts=1),
        }
    )
    queue = site.client.queue
    queue.trigger("shop", "ordered", "hang")
    queue.trigger("shop", "ordered", "next")
    (hung,) = eventually(lambda: journal.calls("stuck"))

    site.send(folder("a"))
    wait_for_counts(queue, "timed", error=1, done=1)
    assert "timeout of 0.5 s" in next(queue.items("timed")).reason
    assert not is_running(journal.calls("timed")[0]["pid"])

    lease = queue.item(hung["id"]).due_at
    eventually(lambda: queue.item(hung["id"]).due_at > lease)
    assert journal.data("stuck") == ["hang"]
    queue.drop(hung["id"])
    wait_for_counts(queue, "stuck", done=1)
    assert not is_running(hung["pid"])


@pytest.mark.slow
def test_parallel_processes_take_each_item_once_and_each_key_in_order(start, journal):
    site = start(subscribers={"mail": journal.subscriber(events=ORDERS, concurrency=2)})
    queue = site.client.queue
    queue.trigger("shop", "ordered", "hang", key="0")
    eventually(journal.calls)
    for number in range(60):
        queue.trigger("shop", "ordered", number, key=str(number % 3))
    wait_for_counts(queue, "mail", done=40)
    journal.allow()
    wait_for_counts(queue, "mail", done=61)

    numbers = journal.data()[1:]
    assert numbers[40:] == list(range(0, 60, 3))
    assert sorted(numbers, key=lambda x: x % 3) == sorted(range(60), key=lambda x: x % 3)


@pytest.mark.slow
def test_items_that_share_a_round_with_a_crash_are_not_charged_for_it(start, journal):
    site = start(subscribers={"mail": {"events": ORDERS}})
    sent = [*range(10), "exit", *range(10, 20)]
    for each in sent:
        site.client.queue.trigger("shop", "ordered", each)
    site.configure(**MODEL, subscribers={"mail": journal.subscriber(events=ORDERS, attempts=1)})
    site.restart_worker()

    wait_for_counts(site.client.queue, "mail", done=20, error=1)
    assert [(x["data"], x["attempt"]) for x in journal.calls()] == [(x, 1) for x in sent]


@pytest.mark.slow
def test_a_callback_that_triggers_itself_is_stopped_and_others_miss_no_change(start):
    titles = {"events": {"content": "after_edit"}, "watch": {"nodeTypes": "Site:Folder"}}
    site = start(
        dimensions={"language": {"values": {"en": {}}}},
        subscribers={
            "editing": {"callback": callbacks.lengthen_title, **titles},
            "triggering": {"callback": callbacks.trigger_again, "events": ORDERS},
            "index": titles,
        },
    )
    queue = site.client.queue
    site.send(folder("a"))
    site.send(edit("a", title="Hi"))
    queue.trigger("shop", "ordered")

    for subscriber in ("editing", "triggering"):
        wait_for_counts(queue, subscriber, done=limits.QUEUE_DEPTH, error=1, queued=0, busy=0)
        (stopped,) = queue.items(subscriber)
        assert "trigger itself" in stopped.reason
    title = site.client.subgraph(EN).find_node_by_id("a").properties["title"]
    assert title == drain(queue, "index")[-1].change.after.properties["title"] == "Hi" + "!" * 10


@pytest.mark.slow
def test_the_trash_erasures_and_asset_variants_pass_the_depth_on(site, monkeypatch):
    client = site.client
    for id_ in "abc":
        site.send(folder(id_, title="Secret"), tag(id_, tag="removed"))
    monkeypatch.setenv("TREERING_QUEUE_DEPTH", "3")
    head = client.head()

    client.trash.restore("a")
    assert len(client.trash.empty(timedelta(0)).emptied) == 2
    client.erase(["a"], reason="Asked for")
    client.register_variants(VARIANT)

    depths = [depth_of(x.request_id) for _, x in client.events() if x.position > head]
    assert depths == [3] * 5


@pytest.mark.slow
def test_too_deep_in_a_loop_a_callback_cannot_write_in_any_way(site, monkeypatch):
    monkeypatch.setenv("TREERING_QUEUE_DEPTH", str(limits.QUEUE_DEPTH + 1))
    for write in (
        lambda: site.client.trash.restore("a"),
        lambda: site.client.trash.empty(timedelta(0)),
        lambda: site.client.erase(["a"], reason="Asked for"),
        lambda: site.client.register_variants(VARIANT),
        lambda: site.client.flows.start("load"),
        lambda: site.client.flows.unmerge("/a.json"),
        lambda: site.client.import_events(io.BytesIO()),
    ):
        with pytest.raises(errors.QueueDepthExceeded):
            write()


def test_a_loop_through_a_client_in_any_language_is_stopped_too(site):
    queue = site.client.queue
    queue.subscribe("index", "content", "after_add")
    site.send(folder("a"), request_id="depth-10:a")
    site.send(folder("b"), request_id="depth-11:b")
    assert {(x.key, x.depth) for x in drain(queue, "index")} == {("a", 10)}
    assert {(x.message.key, x.status) for x in queue.items()} == {("b", ItemStatus.ERROR)}


@pytest.mark.slow
def test_a_killed_worker_loses_no_item_and_leaves_no_process(start, journal, tmp_path):
    site = start(subscribers={"mail": {"events": ORDERS}})
    site.worker.stop()
    config, address = tmp_path / "treering.yaml", f"127.0.0.1:{free_port_pair()}"
    repository = {"subscribers": {"mail": journal.subscriber(events=ORDERS)}}
    root = str(Path(__file__).parents[2])
    config.write_text(json.dumps({"pythonPath": [root], "repositories": {"default": repository}}))
    options = [f"--config={config}", f"--listen={address}", f"--database-url={site.database_url}"]
    options.append(f"--command-address={site.command_service.address}")
    with subprocess.Popen([*TREERING, "projection-worker", *options]) as worker:
        try:
            with Client(site.command_service.address, address, retry_seconds=60) as client:
                client.queue.trigger("shop", "ordered", "hang", key="a")
                client.queue.trigger("shop", "ordered", "next", key="a")
            (call,) = eventually(journal.calls)
        finally:
            worker.kill()
    eventually(lambda: not is_running(call["pid"]))

    site.restart_worker()
    let_time_pass(site)
    messages = drain(site.client.queue, "mail")
    assert (data(messages), messages[0].id) == (["hang", "next"], call["id"])


@pytest.mark.slow
def test_delivery_goes_on_after_the_database_was_cut_off_during_a_call(start, journal):
    site = start(subscribers={"mail": journal.subscriber(events=ORDERS)})
    queue = site.client.queue
    queue.trigger("shop", "ordered", "hang", key="a")
    queue.trigger("shop", "ordered", "next", key="a")
    eventually(journal.calls)
    cut_all_connections(site.database_url)
    journal.allow()

    eventually(lambda: let_time_pass(site) or summary(queue, "mail").done == 2)
    assert list(dict.fromkeys(journal.data())) == ["hang", "next"]


@pytest.mark.slow
def test_stopping_a_worker_gives_its_item_back_at_once(start, journal, quick_renewal):
    site = start(subscribers={"mail": journal.subscriber(events=ORDERS)})
    site.client.queue.trigger("shop", "ordered", "hang")
    (call,) = eventually(journal.calls)
    site.configure(**MODEL, subscribers={"mail": {"events": ORDERS}})
    site.restart_worker()

    assert not is_running(call["pid"])
    assert [(x.id, x.attempt) for x in site.client.queue.pull("mail")] == [(call["id"], 1)]


def test_an_async_callback_gets_the_configured_services(treering, journal, tmp_path):
    service = {"class": "tests.queue.callbacks:Journal", "options": {"folder": str(tmp_path)}}
    (config := tmp_path / "treering.yaml").write_text(
        json.dumps({"services": {"journal": service}})
    )
    mail = {"callback": callbacks.use_service, "events": ORDERS}
    queue = treering(config, subscribers={"mail": mail}).client.queue
    queue.trigger("shop", "ordered", 1)
    eventually(lambda: summary(queue, "mail").done)
    assert journal.data() == [1]


def test_whatever_a_callback_raises_fails_that_call_alone(start, journal):
    queue = start(subscribers={"mail": journal.subscriber(events=ORDERS, attempts=1)}).client.queue
    for order in ("cancel", {"retryAfter": None}, {"retryAfter": "0.01"}, "fine"):
        queue.trigger("shop", "ordered", order, key="a")
    wait_for_counts(queue, "mail", error=3, done=1)
    assert [each.reason for each in queue.items()] == ["CancelledError", "Rate limit", "Rate limit"]
    assert len({each["pid"] for each in journal.calls()}) == 1
