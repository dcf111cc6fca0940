from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from projection_worker.content_graph.requests import GraphRequest
from projection_worker.queue import existing_content
from projection_worker.queue.subscriptions import QueueSubscriptions
from tests.queue.helpers import ALL_CONTENT, drain, summary
from tests.site import (
    DE,
    EN,
    FR,
    MODEL,
    ROOT,
    disable,
    edit,
    folder,
    fork,
    page,
    publish,
    remove,
    text,
)
from tests.staging import Gate, wait_for_blocked_session
from treering import CatchUpHook, ChangeKind, Watch
from treering.testing import eventually

FOLDERS = Watch(node_types="Site:Folder")


def heard(queue, subscriber, point=EN):
    """By node, in the order of delivery."""
    found = {}
    for each in drain(queue, subscriber):
        if (node := each.change.node).point == point:
            found.setdefault(node.id, []).append((each.event, node.properties.get("title")))
    return found


def test_changes_to_live_arrive_as_events_in_order(site):
    queue = site.client.queue
    queue.subscribe("index", "content", *ALL_CONTENT)
    site.client.send(folder("a", title="One"))
    site.client.send(fork("draft"))
    site.client.send(edit("a", title="Two", ws="draft"))
    site.client.send(edit("a", title="Three", ws="draft"))
    site.client.send(publish("draft"))
    site.client.send(disable("a"))
    site.send(remove("a"))
    site.client.replay("contentGraph")

    assert heard(queue, "index") == {
        "a": [
            ("after_add", "One"),
            ("after_edit", "Three"),
            ("after_publish", "Three"),
            ("after_edit", "Three"),
            ("after_delete", "Three"),
        ]
    }


def test_an_event_carries_the_node_change_that_its_filter_selects(site):
    queue = site.client.queue
    site.client.send(page("a", title="One"), text("t", "a"), folder("b", "a"), fork("draft"))
    titles = Watch(workspaces=("*",), node_types="Site:Document", properties=("title",))
    queue.subscribe("titles", "content", "after_edit", watch=FOLDERS)
    queue.subscribe("titles", "content", "after_edit", watch=titles)
    queue.subscribe("all", "content", "after_delete", watch=Watch(descendants=True))
    site.client.send(edit("a", rank=1), edit("t", text="Ignored"))
    sent = site.client.send(edit("a", title="Two", ws="draft"), author="editor")
    site.send(remove("a"))

    messages = drain(queue, "titles")
    assert [each.change.node.point for each in messages] == [DE, EN]
    change = messages[0].change
    assert (change.kinds, change.properties) == ((ChangeKind.UPDATED,), ("title",))
    assert (change.before.properties["title"], change.after.properties["title"]) == ("One", "Two")
    assert (change.position, messages[0].publisher, messages[0].key) == (
        sent.position,
        "editor",
        "a",
    )
    assert heard(queue, "all").keys() == {"a", "a-main", "t", "b"}


def test_without_a_subscriber_nothing_is_computed_or_asked(site, monkeypatch):
    calls = []
    monkeypatch.setattr(GraphRequest, "changes", lambda *_: calls.append("changes") or ())
    monkeypatch.setattr(QueueSubscriptions, "of_content", lambda *_: calls.append("asked") or ())
    site.client.queue.subscribe("mail", "shop", "ordered")
    site.send(page("a"))
    assert calls == []

    site.client.queue.subscribe("index", "content", "after_add")
    site.send(page("b"))
    assert calls == ["asked"]


def start_with_gate(start):
    """The batch that adds the node `slow` is under way until the gate opens."""
    gate = Gate()

    class Slow(CatchUpHook):
        def on_node_change(self, change):
            if change.node.id == "slow":
                gate.pass_through()

    site = start(catch_up_hooks={"slow": Slow})
    site.client.send(folder("slow"))
    gate.wait_until_reached()
    return site, gate


def test_a_subscriber_gets_no_earlier_change_although_the_worker_is_behind(start):
    site, gate = start_with_gate(start)
    site.client.send(folder("before"))
    site.client.queue.subscribe("index", "content", "after_add")
    sent = site.client.send(folder("after"))
    gate.open()
    site.client.wait_for(sent)
    assert heard(site.client.queue, "index").keys() == {"after"}


@pytest.mark.slow
def test_a_batch_under_way_is_part_of_the_existing_content(start):
    site, gate = start_with_gate(start)
    with psycopg.connect(site.database_url, autocommit=True) as db, ThreadPoolExecutor() as pool:
        names = [("index", "content", "after_add")]
        subscribed = pool.submit(
            QueueSubscriptions(db, "default").subscribe, names, FOLDERS, True, 0
        )
        wait_for_blocked_session(site.database_url)
        gate.open()
        subscribed.result()
    wait_for_existing(site.client.queue)
    assert heard(site.client.queue, "index").keys() == {"slow"}


def wait_for_existing(queue):
    eventually(lambda: not summary(queue, "index").awaits_existing)


@pytest.mark.slow
def test_existing_content_comes_first_and_only_once(site, monkeypatch):
    queue, step = site.client.queue, existing_content.ExistingContent.step
    site.send(*(folder(x, title="Old") for x in "abcde"), fork("draft"), page("other"))
    monkeypatch.setattr(existing_content, "_AGGREGATES_AT_ONCE", 2)
    monkeypatch.setattr(existing_content.ExistingContent, "step", lambda _: False)
    queue.subscribe("index", "content", *ALL_CONTENT, watch=FOLDERS, send_existing=True)
    site.send(edit("e", title="New"), remove("d"), folder("f", title="New"))
    assert queue.pull("index") == []

    monkeypatch.setattr(existing_content.ExistingContent, "step", step)
    wait_for_existing(queue)
    queue.subscribe("index", "content", *ALL_CONTENT, watch=FOLDERS, send_existing=True)
    assert heard(queue, "index") == {
        **{each: [("after_add", "Old")] for each in "abc"},
        "d": [("after_add", "Old"), ("after_delete", "Old")],
        "e": [("after_add", "Old"), ("after_edit", "New")],
        "f": [("after_add", "New")],
    }


@pytest.mark.slow
def test_a_new_worker_sends_the_log_that_it_boots_from_as_existing_content(treering):
    site = treering(**MODEL)
    site.send(ROOT, folder("a", at=FR, title="Un"), fork("draft"))
    site.send(edit("a", at=FR, title="Deux"))
    site.worker.stop()
    site.sql("DROP SCHEMA treering_worker, treering_default_contentgraph CASCADE")
    index = {
        "events": {"content": list(ALL_CONTENT)},
        "watch": {"nodeTypes": "Site:Folder", "workspaces": ["*"]},
        "sendExisting": True,
    }
    site.configure(**MODEL, subscribers={"index": index})
    site.restart_worker()

    wait_for_existing(site.client.queue)
    assert heard(site.client.queue, "index", FR) == {
        "a": [("after_add", "Un"), ("after_add", "Deux")]
    }
