"""A draft's diff and its conflicts, as clients meet them."""

import json

import pytest
from typer.testing import CliRunner

from tests import site as s
from tests.site import DE, EN, FR
from tests.workspaces.test_history import age_everything_before, tidy
from treering import commands, errors
from treering.cli.main import app

DRAFT = {"ws": "draft"}


def edits_by_page(client, point=EN):
    return {
        page.page_id: [
            (each.change.node.id, x.author, x.name or x.kind, x.old, x.new)
            for each in page.changes
            if each.change.node.point == point
            for x in each.edits
        ]
        for page in client.pages.diff("draft")
    }


def test_the_diff_says_who_changed_what_on_which_page(site):
    site.send(*map(s.page, "abc"), *(s.text(x, "a", text="0") for x in "xy"), s.fork("draft"))
    site.send(s.edit("a", title="1", slug="1", rank=1, **DRAFT), author="ada")
    site.send(s.edit("a", title="2", rank=None, **DRAFT), s.remove("c", **DRAFT), author="bob")
    site.send(s.move("x", "b-main", **DRAFT), s.disable("y", at=DE, strategy=s.BELOW, **DRAFT))
    site.client.pages.translate("b", EN, FR, "draft", author="cy")
    moved = ("x", "system", "moved", "a-main", "b-main")
    expected = {
        "a": [("a", "ada", "slug", None, "1"), ("a", "bob", "title", None, "2"), moved],
        "b": [moved],
        "c": [(x, "bob", "removed", None, None) for x in ("c", "c-main")],
    }
    before = site.client.pages.diff("draft")
    assert edits_by_page(site.client) == expected
    assert [x.authors for x in before] == [("ada", "bob", "system"), ("cy", "system"), ("bob",)]
    flat = site.client.graph.content_graph("draft").find_unpublished_changes()
    assert {x.author for x in flat if x.node.id == "a"} == {"bob"}

    site.send(s.rebase("draft"), author="chief")
    age_everything_before(site, site.client.head())
    tidy(site)
    assert edits_by_page(site.client) == expected
    after = site.client.pages.diff("draft")
    assert [x.last_changed_at for x in after] == [x.last_changed_at for x in before]
    streams = "SELECT count(DISTINCT stream) FROM treering_default_contentgraph.draft_edits"
    assert site.sql(streams) == [(1,)]


@pytest.mark.slow
def test_a_held_back_draft_is_the_same_in_the_worker_and_after_a_replay(treering):
    site = treering(**s.MODEL)
    site.send(s.ROOT, s.page("a"), s.page("b"), s.text("x", "a"), s.fork("draft"))
    site.send(s.edit("x", text="kept", **DRAFT), s.remove("a"), author="ada")
    for title in "123":
        site.send(s.edit("b", title=title, **DRAFT), s.text(f"t{title}", "b", **DRAFT))
        site.client.pages.publish("b", "draft")
        site.send(s.fork(f"on-{title}", "draft"))
    age_everything_before(site, site.client.head())
    tidy(site)
    for check in (tidy, lambda site: site.client.replay("contentGraph")):
        check(site)
        assert edits_by_page(site.client) == {"a": [("x", "ada", "text", None, "kept")]}
        for name, title in [("live", "3"), ("draft", "3"), ("on-1", "1"), ("on-2", "2")]:
            subgraph = site.client.subgraph(EN, name)
            assert subgraph.find_node_by_id("b").properties == {"title": title}
            assert subgraph.count_child_nodes("b-main") == int(title)
        assert not site.client.graph.content_graph("draft").find_integrity_violations()


@pytest.mark.slow
def test_a_command_that_the_model_now_forbids_holds_up_no_other_page(site):
    site.send(s.page("b"), s.fork("draft"), s.folder("f", title="kept", **DRAFT))
    site.send(s.edit("b", title="B", **DRAFT))
    types = {name: each for name, each in s.NODE_TYPES.items() if name != "Site:Folder"}
    site.send(s.folder("french", at=FR, **DRAFT))
    dimensions = {"language": {"values": {"en": {"specializations": {"de": {}}}}}}
    site.configure(**s.MODEL | {"node_types": types, "dimensions": dimensions})
    site.restart_command_service()
    site.send(commands.UpdateRootNodeAggregateDimensions(node_aggregate_id="root"))
    site.client.pages.publish("b", "draft")
    assert site.client.subgraph(EN).find_node_by_id("b").properties == {"title": "B"}
    assert list(edits_by_page(site.client)) == ["f", "french"]
    site.client.pages.discard("french", "draft")
    assert list(edits_by_page(site.client)) == ["f"]
    with pytest.raises(errors.NodeTypeNotFound):
        site.client.pages.publish("f", "draft")


def test_the_command_line_and_the_client_show_both_sides_of_a_conflict(site):
    addresses = {
        "TREERING_COMMAND_ADDRESS": site.command_service.address,
        "TREERING_WORKER_ADDRESS": site.worker.address,
    }

    def run(*arguments):
        return CliRunner().invoke(app, arguments, env=addresses, catch_exceptions=False).stdout

    long = "ours " * 2_000
    site.send(s.page("a"), s.page("b"), s.fork("draft"))
    site.send(s.edit("a", title=long, **DRAFT), s.edit("b", title="B", **DRAFT), author="ada")
    site.send(s.edit("a", title="Theirs"), author="bob")
    with pytest.raises(errors.WorkspaceRebaseFailed) as refusal:
        site.client.send(s.publish("draft", rebase=True))
    told = refusal.value.conflicts[0].overwrite
    assert (told.value, told.base_value, told.base_author) == (long, "Theirs", "bob")
    with pytest.raises(errors.RuleViolated, match=r'ada has set .* "ours .* bob has .* "Theirs"'):
        run("workspace", "publish", "draft", "--page", "a")

    assert '    title: null → "B"  (ada, 2' in run("workspace", "diff", "draft", "--by-page")
    run("workspace", "discard", "draft", "--page", "b")
    run("page", "translate", "a", "-w", "draft", "--from", str(EN), "--to", str(FR))
    (page,) = json.loads(run("workspace", "diff", "draft", "--by-page", "--json"))
    assert (page["pageId"], page["authors"]) == ("a", ["ada", "system"])
    run("workspace", "publish", "draft", "--overwrite", "--author", "chief")
    heading, first, *_ = run("page", "history", "a", "--limit", "1").splitlines()
    assert heading.endswith("chief, published from draft")
    assert first.startswith('    a (en) title: "Theirs" → "ours ') and "(ada, " in first


def test_without_the_hook_the_draft_wins(start):
    site = start(command_hooks={"guardOverwrites": None})
    site.send(s.page("a"), s.fork("draft"), s.edit("a", title="Ours", **DRAFT))
    site.send(s.edit("a", title="Theirs"), s.publish("draft", rebase=True))
    assert site.client.subgraph(EN).find_node_by_id("a").properties == {"title": "Ours"}
