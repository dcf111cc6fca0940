"""One message for each publish."""

import pytest
import structlog
from msgspec.structs import replace

from tests import site as s
from tests.access import reports
from tests.access.rpcs import grant, token
from tests.queue.helpers import drain
from tests.urls import site as u
from treering import Watch, commands, errors, limits
from treering.testing import eventually

EVENT = "after_workspace_publish"


def listed(message):
    changes = message.publication.changes
    return {x.node_aggregate_id: "+".join(x.kinds) for x in changes if x.point == s.EN}


def test_each_publish_is_one_message_behind_those_of_its_nodes(site, monkeypatch):
    queue = site.client.queue
    site.send(s.folder("a"), s.fork("old"), s.folder("b", ws="old"), s.publish("old"))
    queue.subscribe("build", "content", EVENT, "after_publish")
    queue.subscribe("pages", "content", EVENT, watch=Watch(node_types="Site:Page"))
    queue.subscribe("review", "content", EVENT, watch=Watch(workspaces="draft"))
    site.send(s.edit("b", title="Directly"), s.fork("draft"), s.fork("mine", "draft"))
    drafted = s.edit("a", title="New", ws="mine"), s.page("c", ws="mine"), s.remove("b", ws="mine")
    site.send(*drafted, s.publish("mine"), author="ann")
    assert [x.publication.source_workspace_name for x in drain(queue, "review")] == ["mine"]
    assert drain(queue, "build") == []

    some = commands.PublishIndividualNodesFromWorkspace(
        workspace_name="draft", nodes_to_publish=s.selection("a")
    )
    sent = site.send(some, author="bob", request_id="r-1")
    *of_nodes, last = (each.message for each in queue.items("build"))
    assert {x.event for x in of_nodes} == {"after_publish"} and last.event == EVENT
    (message,) = (each for each in drain(queue, "build") if each.is_publication)
    assert (message.publisher, message.key, listed(message)) == (
        "bob",
        "workspace:live",
        {"a": "updated"},
    )
    assert {**message.data, "changes": None} == {
        "sourceWorkspaceName": "draft",
        "targetWorkspaceName": "live",
        "isPartial": True,
        "author": "bob",
        "position": sent.position,
        "requestId": "r-1",
        "changes": None,
        "hasMore": False,
        "takesBack": False,
    }
    with pytest.raises(errors.InvalidArgumentException, match="use `publication`"):
        _ = message.change
    assert drain(queue, "pages") == []

    monkeypatch.setattr(limits, "PUBLICATION_CHANGES", 3)
    site.send(s.publish("draft"))
    site.send(s.publish("draft"))
    whole, empty = (x.publication for x in drain(queue, "build") if x.is_publication)
    assert (whole.is_partial, len(whole.changes), whole.has_more) == (False, 3, True)
    assert empty == replace(
        whole, position=empty.position, request_id=empty.request_id, changes=(), has_more=False
    )
    assert list(map(listed, drain(queue, "pages"))) == [{"c": "created"}]
    assert drain(queue, "review") == []


@pytest.mark.slow
def test_a_token_hears_only_of_what_it_may_see(shared, tmp_path):
    site = reports.start(shared, tmp_path)
    site.set_tokens(reports.TOKENS | {"cdn": token(grant("subscribe", workspaces=["live"]))})
    site.send(reports.report("closing", {}), reports.report("opening"), s.rebase("draft"))
    queues = {name: site.connect_as(name).queue for name in ("clerk", "finance", "cdn")}

    def subscribe(name):
        try:
            queues[name].subscribe(name, "content", EVENT, watch=Watch(workspaces="*"))
        except errors.Unauthenticated:
            return False
        return True

    eventually(lambda: all(map(subscribe, queues)))
    site.send(reports.report("pay", ws="draft"), s.publish("draft"))
    site.send(
        u.page("annex", "pay", ws="draft"),
        s.edit("news", title="New", ws="draft"),
        reports.restrict("closing", ws="draft"),
        s.edit("opening", flowPermissions=None, ws="draft"),
        s.publish("draft"),
    )
    site.send(s.fork("mine", "draft"), s.publish("mine"))

    told = {name: drain(queue, name) for name, queue in queues.items()}
    to_live = {x: [m for m in told[x] if m.key == "workspace:live"] for x in told}
    assert listed(to_live["finance"][0]) == {"pay": "created"}
    assert "annex" in listed(to_live["finance"][1])
    open_to_all = {"news": "updated", "closing": "removed", "opening": "created"}
    assert list(map(listed, to_live["clerk"])) == list(map(listed, told["cdn"])) == [open_to_all]
    assert len(told["clerk"]) == 2 and "draft" not in told["cdn"][0].data_json


def test_a_subscribers_misspelt_watch_is_logged_with_a_suggestion(start):
    puller = {"events": {"content": "after_add"}, "watch": {"nodeTypes": "Site:Pge"}}
    with structlog.testing.capture_logs() as logged:
        queue = start(subscribers={"index": puller}).client.queue
        queue.subscribe("late", "content", "after_edit", watch=Watch(properties="titel"))
    hints = [(x["subscriber"], x["problem"].split()[-1]) for x in logged if "problem" in x]
    assert hints == [("index", "'Site:Page'?"), ("late", "'title'?")]
