"""Content subscribers end up agreeing with a log that has lost its end."""

from datetime import timedelta

import psycopg
import pytest

from projection_worker.content_graph.positions import ReadablePositions
from tests import site as s
from tests.access import reports
from tests.operations.losing import Standby
from tests.operations.test_lost_commits import PATIENT, with_worker_apart
from tests.queue.helpers import ALL_CONTENT, drain
from tests.service_process import PATIENCE
from tests.staging import subscription
from treering import Watch
from treering.testing import eventually

EVERYTHING = Watch(workspaces=("*",), descendants=True)


def heard(client, subscriber):
    """By node, in the order of delivery."""
    found = {}
    for each in drain(client.queue, subscriber):
        if (node := each.change.node).point == s.EN:
            entry = (each.event, node.properties.get("title"), each.change.takes_back)
            found.setdefault(f"{node.workspace_name}/{node.id}", []).append(entry)
    return found


def test_lost_changes_are_taken_back_behind_them_and_ahead_of_new_ones(site, treering):
    client = with_worker_apart(site, treering)
    client.send(*(s.folder(x, title="Kept") for x in ("edited", "removed", "undone")), wait=True)
    client.queue.subscribe("index", "content", *ALL_CONTENT)
    client.queue.subscribe("deploy", "content", "after_publish")
    client.queue.subscribe("build", "content", "after_workspace_publish")
    client.queue.subscribe("pages", "content", *ALL_CONTENT, watch=Watch(node_types="Site:Page"))
    standby = Standby(site.log_url)
    client.send(s.fork("draft"), s.folder("added", ws="draft", title="Lost"), s.publish("draft"))
    client.send(s.edit("edited", title="Lost"), s.remove("removed"), s.edit("undone", title="Lost"))
    client.send(s.edit("undone", title="Kept"), wait=True)
    standby.take_over()
    client.send(s.edit("edited", title="New"), wait=True)

    assert heard(client, "index") == {
        "live/added": [
            ("after_add", "Lost", False),
            ("after_publish", "Lost", False),
            ("after_delete", "Lost", True),
        ],
        "live/edited": [
            ("after_edit", "Lost", False),
            ("after_edit", "Kept", True),
            ("after_edit", "New", False),
        ],
        "live/removed": [("after_delete", "Kept", False), ("after_add", "Kept", True)],
        "live/undone": [("after_edit", "Lost", False), ("after_edit", "Kept", False)],
    }
    assert heard(client, "deploy")["live/added"] == [
        ("after_publish", "Lost", False),
        ("after_publish", "Lost", True),
    ]
    assert heard(client, "pages") == {}
    lost, undone = (each.publication for each in drain(client.queue, "build"))
    assert (lost.takes_back, undone.takes_back, undone.source_workspace_name) == (False, True, None)
    assert {x.node_aggregate_id: x.kinds[0] for x in undone.changes} == {
        "added": "removed",
        "edited": "updated",
        "removed": "created",
    }


@pytest.mark.parametrize("is_compacted", [False, True], ids=["kept", "compacted"])
def test_an_index_of_all_workspaces_agrees_with_the_log(site, treering, is_compacted):
    client = with_worker_apart(site, treering)
    client.queue.subscribe("index", "content", *ALL_CONTENT, watch=EVERYTHING)
    client.send(s.page("a"), s.page("b", "a"), s.page("c"), s.page("d"))
    for name in ("discarded", "deleted", "rebased"):
        client.send(s.fork(name), s.edit("c", ws=name, title=name))
    client.send(s.edit("d", title="Newer"), wait=True)
    kept = {
        (name, node.id): node
        for name in ("live", "discarded", "deleted", "rebased")
        for node in s.tree(client.graph, ws=name)
    }
    drain(client.queue, "index")
    standby = Standby(site.log_url)
    client.send(s.disable("a"), s.remove("d"), s.move("c", "a"))
    client.send(s.discard("discarded"), s.rebase("rebased"), s.edit("c", ws="deleted", title="x"))
    client.send(s.fork("new"), s.folder("e", ws="new"))
    client.send(s.commands.DeleteWorkspace(workspace_name="deleted"), wait=True)
    if is_compacted:
        with psycopg.connect(site.database_url, autocommit=True) as connection:
            list(ReadablePositions(connection, "default").compact(timedelta(0)))
        assert site.sql("SELECT FROM nodes WHERE aggregate = 'd'") == []
    standby.take_over()
    eventually(lambda: subscription(client).position == client.head(), PATIENCE)

    index = dict(kept)
    changes = [x.change for x in drain(client.queue, "index") if x.change.node.point == s.EN]
    for change in changes:
        index[change.node.workspace_name, change.node.id] = change.after
    assert {x.node.workspace_name for x in changes if x.takes_back} >= {"deleted", "new"}
    assert index["new", "e"] is None
    assert {key: node for key, node in index.items() if node and key[0] != "new"} == kept


@pytest.mark.parametrize("written_since", [1, 4], ids=["shorter", "overtaken"])
def test_a_subscription_that_began_at_a_lost_position_misses_nothing(site, treering, written_since):
    client = with_worker_apart(site, treering)
    standby = Standby(site.log_url)
    hold = "UPDATE treering_worker.copies SET retry_at = now() + %s * interval '1 day'"
    site.sql(hold, [1])
    client.send(s.folder("lost"), s.folder("lost-too"), s.folder("lost-as-well"))
    client.queue.subscribe("index", "content", "after_add")
    assert site.sql("SELECT after_position FROM treering_worker.queue_subscriptions") == [(4,)]
    standby.take_over()
    names = [f"n{number}" for number in range(written_since)]
    for name in names:
        sent = client.send(s.folder(name))
    site.sql(hold, [0])
    client.wait_for(sent)
    assert sorted(heard(client, "index")) == [f"live/{name}" for name in names]


def test_a_token_hears_of_what_is_gone_but_no_value_from_below_a_lost_restriction(
    treering, tmp_path
):
    site = reports.start(treering, tmp_path)
    client = with_worker_apart(site, treering)
    clerk = site.connect_as("clerk", **PATIENT)
    clerk.queue.subscribe("clerk", "content", *ALL_CONTENT, watch=Watch(descendants=True))
    standby = Standby(site.log_url)
    secret = reports.report("child", None, "pay", title="secret")
    client.send(reports.report("pay", title="secret"), secret, reports.report("open", None))
    client.wait_for(client.head())
    assert list(heard(clerk, "clerk")) == ["live/open"]
    standby.take_over()
    eventually(lambda: subscription(client).position == client.head(), PATIENCE)

    messages = drain(clerk.queue, "clerk")
    assert ("after_delete", "open") in {(x.event, x.key) for x in messages}
    assert not [x for x in messages if "secret" in x.data_json or x.key == "pay"]
