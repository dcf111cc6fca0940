"""Going back as its users meet it: the command line, hooks, caches, subscribers and exports."""

import io
import json

import pytest
from typer.testing import CliRunner

from tests import site as s
from tests.access import reports as r
from tests.access.rpcs import grant, token
from tests.staging import command_line
from treering import CommandHook, commands, errors, limits
from treering.cli.main import app

seen = []


class Witness(CommandHook):
    def on_after_handle(self, command, events):
        seen.append((type(command).__name__, [type(each).__name__ for each in events]))


def titles(client, ws="live"):
    return {x.id: x.properties.get("title") for x in s.tree(client.graph, ws=ws) if not x.name}


@pytest.mark.slow
def test_a_bad_publish_is_undone_and_everyone_hears_of_it(start):
    site = start(command_hooks={"witness": Witness})
    client = site.client
    site.send(s.folder("a", title="good"), s.folder("b"), s.fork("draft"))
    site.send(s.edit("a", title="bad", ws="draft"), s.remove("b", ws="draft"))
    bad = site.send(s.publish("draft"))
    client.queue.subscribe("search", "content", "after_add", "after_edit")
    position, head = str(bad.position), client.head()

    assert "Would change 2 nodes" in command_line(site, "undo", position, "--dry-run")
    assert client.head() == head
    seen.clear()
    answer = json.loads(command_line(site, "undo", position, "--json", "--author", "editor-2"))
    assert {x["nodeAggregateId"]: x["changes"] for x in answer["nodes"]} == {
        "a": ["edited"],
        "b": ["returned"],
    }
    assert seen == [("UndoRequests", ["NodeAggregateWithNodeWasCreated", "NodePropertiesWereSet"])]
    client.wait_for(answer["position"])
    assert titles(client) == {"root": None, "a": "good", "b": None}
    assert next(client.flushes(after_position=head)).tags
    assert client.explain(answer["position"]).request.commands[0].type == "UndoRequests"
    heard = {(x.event, x.change.node.id) for x in client.queue.pull("search", max_messages=10)}
    assert heard == {("after_edit", "a"), ("after_add", "b")}

    client.send(s.rebase("draft"))
    client.undo(answer["position"], "draft")
    assert titles(client, "draft") == {"root": None, "a": "bad"}
    with pytest.raises(errors.NothingToUndo):
        client.undo(client.send(s.fork("other")))
    with pytest.raises(errors.PositionNotFound):
        client.undo(client.head() + 1)


@pytest.mark.slow
def test_a_restore_is_reviewed_in_a_draft_and_an_export_carries_it(site, treering, monkeypatch):
    client = site.client
    client.send(s.fork("review"))
    then = client.send(s.page("a", title="old"), s.page("sub", "a"), s.text("text", "a"))
    client.send(s.rename("a", "a"), s.remove("a", at=s.DE, strategy=s.BELOW), s.remove("sub"))
    client.send(commands.DeleteWorkspace(workspace_name="review"), s.fork("review"))
    monkeypatch.setattr(limits, "REQUEST_EVENTS", 2)
    at = ("--at", str(then.position))
    said = command_line(site, "restore", "a", *at, "--subtree", "--workspace", "review")
    assert f"`treering undo {client.head()}`" in said
    client.send(s.publish("review"))
    assert "Nothing to do" in command_line(site, "restore", "a", *at, "--subtree")
    assert CliRunner().invoke(app, ["restore", "a", *at, "--subtree", "--node-only"]).exit_code

    other = treering(**s.MODEL).client
    other.import_events(io.BytesIO(b"".join(client.export_events())))
    for point in s.POINTS:
        old, imported = s.tree(client.reads(then.position), point), s.tree(other.graph, point)
        assert [(x.id, x.name, x.origin) for x in imported] == [
            (x.id, x.name, x.origin) for x in old
        ]

    removal = client.send(s.remove("a"))
    first, again = (client.undo(removal, request_id="once") for _ in range(2))
    assert first.position == again.position == client.head()


@pytest.mark.slow
def test_tokens_and_restricted_documents_hold(treering, tmp_path):
    site = r.start(treering, tmp_path)
    drafter = token(grant("write", workspaces=["draft"]))
    site.set_tokens(r.TOKENS | {"drafter": drafter})
    site.restart_command_service()
    clerk, finance, drafter = map(site.connect_as, ("clerk", "finance", "drafter"))
    site.send(r.report("ledger", title="secret"), r.report("memo", permissions={}))
    then = edit = site.send(s.edit("ledger", title="still secret"), s.edit("news", title="old"))
    site.send(r.restrict("memo"), s.edit("news", title="new"))
    removal = site.send(s.remove("ledger"), s.remove("memo"))
    site.command_service.service._tidy()

    for refused in (
        lambda: clerk.restore("ledger", then),
        lambda: clerk.restore("memo", then),
        lambda: clerk.restore("home", then, extent="subtree", dry_run=True),
        lambda: clerk.undo(removal),
        lambda: clerk.undo(edit, dry_run=True),
        lambda: drafter.undo(removal),
        lambda: drafter.restore("news", then, "draft", source_workspace_name="live"),
    ):
        with pytest.raises(errors.PermissionDenied) as refusal:
            refused()
        assert not any(each in str(refusal.value) for each in ("ledger", "memo", "secret"))
    assert site.client.head() == removal.position
    assert clerk.restore("news", then).event_count == 1
    assert finance.undo(removal).node_count == 2
