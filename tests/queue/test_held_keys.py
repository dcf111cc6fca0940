"""A subscriber never gets an old state of a node after a newer one."""

import pytest

from tests.access.rpcs import grant, token
from tests.queue.helpers import ALL_CONTENT, drain, let_time_pass, summary, wait_for_counts
from tests.queue.receiver import SECRET
from tests.site import (
    BELOW,
    FR,
    NODE_TYPES,
    create,
    disable,
    edit,
    folder,
    fork,
    publish,
    remove,
    vary,
)
from treering import ItemStatus
from treering.testing import eventually

CONTENT = {"content": list(ALL_CONTENT)}


def french(id_, title, **options):
    """French has no fallback, so a change there makes one event."""
    return folder(id_, at=FR, title=title, **options)


def retitle(id_, title, **options):
    return edit(id_, at=FR, title=title, **options)


def told(messages):
    return [(x.event, x.key, x.change.node.properties["title"]) for x in messages]


def fail_next(queue, subscriber="index"):
    (message,) = queue.pull(subscriber, 10)
    assert queue.fail(message, reason="The index is away.") == 1
    return message


@pytest.fixture
def indexed(start):
    def indexed(attempts=1, **settings):
        index = {"events": CONTENT, "attempts": attempts, "retryDelay": "1h", **settings}
        site = start(subscribers={"index": index})
        drain(site.client.queue, "index")
        return site, site.client.queue

    return indexed


@pytest.mark.slow
def test_an_error_holds_its_key_and_no_other_until_it_is_retried_or_dropped(indexed):
    site, queue = indexed()
    site.send(french("a", "1"), french("b", "1"))
    a, b = queue.pull("index", 10)
    queue.fail(a, b, reason="The index is away.")
    site.send(retitle("a", "2"), retitle("b", "2"), french("c", "2"))
    assert told(drain(queue, "index")) == [("after_add", "c", "2")]
    assert summary(queue, "index").held_keys == ("a", "b")

    assert queue.retry(a.id) == 1
    assert told(drain(queue, "index")) == [("after_add", "a", "1"), ("after_edit", "a", "2")]
    assert queue.drop(b.id) == 1
    assert told(drain(queue, "index")) == [("after_edit", "b", "2")]
    assert summary(queue, "index").held_key_count == 0

    site.send(*(french(f"n{number}", "1") for number in range(25)))
    queue.fail(*queue.pull("index", 100), reason="The index is away.")
    found = summary(queue, "index")
    assert (found.held_key_count, len(found.held_keys)) == (25, 20)


@pytest.mark.parametrize(("attempts", "takedown"), [(1, remove), (5, disable)])
def test_a_takedown_supersedes_what_has_failed_and_what_waits_for_that(indexed, attempts, takedown):
    site, queue = indexed(attempts)
    site.send(french("a", "1"))
    failed = fail_next(queue)
    site.send(retitle("a", "2"))
    site.send(takedown("a", at=FR))

    (message,) = drain(queue, "index")
    assert message.change.kinds == ("removed" if takedown is remove else "hidden",)
    item = queue.item(failed.id)
    assert (item.status, item.reason) == (ItemStatus.DONE, "Superseded by a later event.")
    assert (queue.retry(failed.id), list(queue.items())) == (0, [])


@pytest.mark.slow
def test_a_takedown_elsewhere_overtakes_an_error_and_loses_nothing(indexed):
    site, queue = indexed(watch={"workspaces": ["*"]})
    site.send(folder("a", title="1"), vary("a", FR), fork("draft"))
    drain(queue, "index")
    site.send(retitle("a", "2"))
    failed = fail_next(queue)
    site.send(remove("a", strategy=BELOW), remove("a", at=FR, strategy=BELOW, ws="draft"))

    gone = [(x.change.node.workspace_name, x.change.node.point) for x in drain(queue, "index")]
    assert [(name, point["language"]) for name, point in gone] == [
        ("live", "de"),
        ("live", "en"),
        ("draft", "fr"),
    ]
    assert queue.retry(failed.id) == 1
    assert told(drain(queue, "index")) == [("after_edit", "a", "2")]


def test_takedowns_that_overtake_a_failed_one_still_come_one_at_a_time(indexed):
    site, queue = indexed(attempts=5)
    site.send(folder("a", title="1"), vary("a", FR))
    drain(queue, "index")
    site.send(disable("a", at=FR, strategy=BELOW))
    fail_next(queue)
    site.send(remove("a", strategy=BELOW))

    end_delay = "UPDATE treering_worker.queue_items SET due_at = created_at WHERE reason <> ''"
    for language in ("de", "en", "fr"):
        (message,) = queue.pull("index")
        assert (message.change.node.point["language"], queue.pull("index")) == (language, [])
        queue.acknowledge(message)
        if language == "de":
            site.sql(end_delay)


def test_a_published_removal_that_fails_is_not_superseded_by_its_own_second_event(indexed):
    site, queue = indexed()
    site.send(french("a", "1"), fork("draft"), remove("a", at=FR, ws="draft"))
    drain(queue, "index")
    site.send(publish("draft"))
    queue.retry(fail_next(queue).id)
    assert [each.event for each in drain(queue, "index")] == ["after_delete", "after_publish"]


@pytest.mark.slow
def test_a_takedown_waits_for_a_call_under_way_but_not_for_its_repeat(indexed):
    site, queue = indexed(attempts=5)
    site.send(french("a", "1"))
    (unanswered,) = queue.pull("index")
    site.send(remove("a", at=FR))
    assert queue.pull("index") == []
    let_time_pass(site)
    assert told(drain(queue, "index")) == [("after_delete", "a", "1")]
    assert queue.acknowledge(unanswered) == 0


def test_an_error_of_depth_holds_nothing_and_is_not_delivered_once_overtaken(indexed):
    site, queue = indexed()
    site.send(french("a", "1"), french("b", "1"), request_id="depth-11:loop")
    site.send(retitle("a", "2"))
    assert told(drain(queue, "index")) == [("after_edit", "a", "2")]
    found = summary(queue, "index")
    assert (found.error, found.held_keys) == (2, ())

    assert queue.retry(subscriber="index") == 1
    assert told(drain(queue, "index")) == [("after_add", "b", "1")]
    assert list(queue.items()) == []


def test_a_reader_learns_of_a_removal_although_its_loss_of_sight_was_superseded(start, tmp_path):
    report = {"superTypes": {"Site:Document": True, "Treering:FlowDocument": True}}
    site = start(
        node_types=NODE_TYPES | {"Site:Report": report},
        flows=[str(tmp_path)],
        tokens={"clerk": token(grant("read", "subscribe"))},
    )
    queue = site.connect_as("clerk").queue
    queue.subscribe("clerk", "content", *ALL_CONTENT)
    site.send(create("a", "root", "Site:Report", at=FR, title="Open"))
    fail_next(queue, "clerk")
    site.send(edit("a", at=FR, title="Secret", flowPermissions={"finance": ["read"]}))
    site.send(remove("a", at=FR))
    (message,) = drain(queue, "clerk")
    assert (message.event, message.key, message.change.node.properties) == ("after_delete", "a", {})
    assert "Secret" not in message.data_json


@pytest.mark.slow
def test_callbacks_and_webhooks_get_a_retried_error_before_what_came_later(
    start, journal, receiver
):
    common = {"events": CONTENT, "attempts": 1, "watch": {"nodeTypes": "Site:Folder"}}
    callback = journal.subscriber(**common, callback="tests.queue.callbacks:refuse_first_title")
    webhook = {"webhook": {"url": receiver.url, "secret": SECRET}, **common}
    site = start(subscribers={"callback": callback, "webhook": webhook})
    queue = site.client.queue
    receiver.answers.append((500, {}))
    site.send(french("a", "1"))
    site.send(retitle("a", "2"))
    site.send(french("b", "3"))
    for name in ("callback", "webhook"):
        wait_for_counts(queue, name, error=1, queued=1, done=1)
    journal.allow()
    assert queue.retry(subscriber="callback") == queue.retry(subscriber="webhook") == 1

    eventually(lambda: not list(queue.items()))
    for changes in (journal.data(), [each.json["data"] for each in receiver.requests]):
        assert [each["after"]["properties"]["title"] for each in changes] == ["1", "3", "1", "2"]


def test_errors_from_before_keys_were_held_bring_no_old_state(indexed):
    site, queue = indexed()
    keys = ("overtaken", "tidied", "retried", "owed", "followed", "removed")
    site.send(*(french(each, "1") for each in keys))
    queue.fail(*queue.pull("index", 10), reason="The index is away.")
    # Errors held nothing then.
    site.sql("UPDATE treering_worker.queue_items SET holds_key = false")
    site.send(*(retitle(each, "2") for each in keys[:3]), remove("removed", at=FR))
    assert len(drain(queue, "index")) == 4
    site.send(retitle("followed", "2"))
    site.worker.stop()
    site.sql("""
        SET search_path = treering_worker;
        DELETE FROM queue_items WHERE key IN ('tidied', 'removed') AND status = 'done';
        UPDATE queue_items SET status = 'queued', due_at = now(), finished_at = NULL
        WHERE key = 'retried' AND status = 'error';
        ALTER TABLE queue_items DROP place, DROP is_takedown, DROP holds_key, DROP overtakes,
            DROP is_outdated, DROP may_be_outdated;
        CREATE INDEX queue_items_in_line ON queue_items (key);
        DROP TABLE queue_stops;
        DELETE FROM migrations WHERE package = 'projection_worker.queue' AND number = 2
    """)
    site.restart_worker()

    assert drain(queue, "index") == []
    assert set(summary(queue, "index").held_keys) == {"tidied", "owed", "followed", "removed"}
    assert queue.retry(subscriber="index") == 3
    assert sorted(told(drain(queue, "index")), key=lambda each: each[1]) == [
        ("after_add", "followed", "1"),
        ("after_edit", "followed", "2"),
        ("after_add", "owed", "1"),
        ("after_add", "tidied", "2"),
    ]
    assert list(queue.items()) == []
