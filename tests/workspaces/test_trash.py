import io
import json
from datetime import timedelta

import pytest

from command_service.trash.servicer import TrashServicer
from tests import site as s
from tests.access.rpcs import grant, token
from tests.commands.test_remote_hooks import Remote
from tests.flows.shop import write_flows
from tests.site import DE, EN, FR
from tests.staging import command_line
from treering import CommandHook, CommandRefused, commands, errors
from treering.hooks import Caller
from treering.v1 import trash_service_pb2 as pb
from treering.v1.command_hook_service_pb2 import BeforeHandleResponse

ALL = timedelta(0)


def delete(id_, **options):
    return s.tag(id_, tag="removed", **options)


def listed(entries):
    return [(x.node_aggregate_id, [p["language"] for p in x.points]) for x in entries]


def shown(client, point=EN, ws="live"):
    return s.ids(client.subgraph(point, ws).find_descendant_nodes("root"))


def reasons(outcome):
    return {each.entry.node_aggregate_id: each.reason for each in outcome.kept}


def test_the_trash_says_who_deleted_what_and_gives_it_back(site):
    client, trash = site.client, site.client.trash
    client.send(s.folder("a", title="Ferries"), s.vary("a", FR), s.folder("b", "a"))
    client.send(s.folder("c", "b"), s.folder("d", "a"), s.fork("draft"))
    client.send(delete("b"), delete("d"), author="first")
    client.send(delete("a", at=FR, strategy="allSpecializations"), author="second")
    client.send(s.rebase("draft"), delete("a", ws="draft", strategy="allSpecializations"))
    assert [(x.node_aggregate_id, x.author) for x in trash.entries()] == [
        *[("a", "second"), ("d", "first"), ("b", "first")]
    ]
    assert listed(trash.entries("draft", "FERRIES")) == [("a", ["de", "en"]), ("a", ["fr"])]

    assert trash.restore("c", "draft", dry_run=True) == ["a", "b"]
    assert shown(client, ws="draft") == []
    assert trash.restore("c", "draft") == ["a", "b"]
    assert (shown(client, ws="draft"), shown(client, FR, "draft")) == (["a", "b", "c"], [])
    with pytest.raises(errors.NodeIsNotInTrash):
        trash.restore("c", "draft")
    client.send(s.publish("draft"))
    assert trash.restore("d", points=[DE]) == ["d"]
    assert (shown(client), shown(client, DE)) == (["a", "b", "c"], ["a", "b", "d", "c"])
    # Removing it in English would take the German one along.
    assert "falls back" in reasons(trash.empty(ALL))["d"]
    assert listed(trash.entries()) == [("d", ["en"])]


def test_emptying_spares_what_a_draft_needs_and_no_more(site):
    client, trash = site.client, site.client.trash
    pages = ["edited", "parent", "target", "copied", "left", "sibling", "untouched", "revived"]
    client.send(*map(s.folder, pages), s.folder("deep", "edited"), s.folder("mover", "left"))
    client.send(s.folder("inner", "untouched"), s.page("stays"), delete("revived"))
    client.send(s.fork("draft"), s.fork("nested", "draft"), s.fork("forgotten"))
    client.send(
        s.edit("deep", title="Edited", ws="nested"),
        s.folder("new", "parent", ws="draft"),
        s.refer("stays", "target", ws="draft"),
        s.copy("copied", "root", ws="draft"),
        s.move("mover", "root", before="sibling", ws="draft"),
        s.untag("revived", tag="removed", ws="draft"),
    )
    client.send(*map(delete, [*pages, "inner"]))
    assert trash.empty(timedelta(hours=1)).emptied == ()
    preview, outcome = trash.empty(ALL, dry_run=True), trash.empty(ALL)
    assert preview == outcome
    assert {x.node_aggregate_id for x in outcome.emptied} == {"sibling", "untouched", "inner"}
    assert reasons(outcome)["edited"] == "The draft 'nested' has changes that need it."
    assert client.graph.content_graph().find_node_aggregate_by_id("untouched") is None
    client.send(s.rebase("draft"), s.publish("nested", rebase=True), s.publish("draft"))
    assert len(trash.empty(ALL).emptied) == 5


def test_a_draft_that_comes_to_need_an_entry_meanwhile_keeps_it(site, monkeypatch):
    site.send(s.folder("a"), s.fork("draft"), delete("a"))
    prepare = TrashServicer._prepare

    async def after_an_edit(self, *planned):
        repository = self._repositories["default"]
        edit = commands.validated(s.edit("a", title="Still in work", ws="draft"))
        await repository.submit(repository.request(Caller(author="editor"), [edit]), size=0)
        return await prepare(self, *planned)

    monkeypatch.setattr(TrashServicer, "_prepare", after_an_edit)
    assert "has just changed" in reasons(site.client.trash.empty(ALL))["a"]
    assert listed(site.client.trash.entries()) == [("a", ["de", "en"])]


@pytest.mark.slow
def test_age_counts_from_a_publish_and_outlasts_an_import(site, treering):
    site.send(s.folder("old"), s.folder("young"), s.folder("published"), delete("old"))
    site.send(delete("young"), s.fork("draft"), delete("published", ws="draft"), s.publish("draft"))
    events = list(map(json.loads, b"".join(site.client.export_events()).splitlines()))
    for each in events:
        if each["payload"]["nodeAggregateId"] != "young":
            each["metadata"]["initiatingTimestamp"] = "2020-01-01T00:00:00+00:00"
    other = treering(**s.MODEL)
    other.client.import_events(io.BytesIO("\n".join(map(json.dumps, events)).encode()))
    said = command_line(other, "trash", "empty", "--older-than", "30d")
    assert said.splitlines() == ["removed: old (de, en)", "Removed: 1. Kept: 0."]
    assert command_line(other, "trash", "restore", "young") == "Brought back: young.\n"
    assert "published  Site:Folder" in command_line(other, "trash", "list")


def test_hooks_pages_and_tokens_hold_for_the_trash(start, tmp_path):
    class Keeper(CommandHook):
        command_types = (commands.RemoveNodeAggregate,)

        def on_before_handle(self, command):
            if command.node_aggregate_id == "precious":
                raise CommandRefused("It stays.")
            return command

    class Watcher(Remote):
        def BeforeHandle(self, request, context):
            self.requests.append(request)
            return BeforeHandleResponse()

    remote = Watcher()
    site = start(
        **write_flows(tmp_path, {}),
        node_types=s.NODE_TYPES | {"Secret": {"superTypes": {"Treering:FlowDocument": True}}},
        command_hooks={"keeper": Keeper},
        remote_command_hooks={"watcher": remote.entry(commands="RemoveNodeAggregate")},
        tokens={"editor": token(grant("write", workspaces=["live"]))},
    )
    secret = s.create("secret", "root", "Secret", flowPermissions={"board": ["read"]})
    ids = ["a", "b", "precious"]
    site.send(secret, *map(s.folder, ids), s.fork("board"), s.edit("b", title="B", ws="board"))
    site.send(*map(delete, ["secret", *ids]))
    editor = site.connect_as("editor")
    assert [x.node_aggregate_id for x in editor.trash.entries()] == ids[::-1]
    with pytest.raises(errors.PermissionDenied):
        editor.trash.restore("secret")
    with pytest.raises(errors.PermissionDenied):
        editor.trash.entries("board")
    assert reasons(editor.trash.empty(ALL)) == {
        "b": "A draft has changes that need it.",
        "precious": "The hook 'keeper': It stays.",
    }
    assert len(remote.requests) == 2
    remote.server.stop(None)

    trash, request = site.client.trash, pb.ListTrashRequest(page_size=2)
    pages = trash._peer.pages(trash._stub.ListTrash, request)
    assert [len(each.entries) for each in pages] == [2, 1]
