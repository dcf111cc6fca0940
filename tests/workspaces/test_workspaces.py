import pytest

from tests import site as s
from tests.site import EN, FR, ids
from treering import commands, errors


def titles(site, ws="live", point=EN):
    return {
        x.id: x.properties.get("title")
        for x in s.tree(site.client.graph, point, ws)
        if x.classification == "regular"
    }


def states(site):
    return {x.name: (x.status.value, x.has_changes) for x in site.client.graph.find_workspaces()}


def publish_nodes(ws, *ids_, at=EN):
    return commands.PublishIndividualNodesFromWorkspace(
        workspace_name=ws, nodes_to_publish=s.selection(*ids_, at=at)
    )


def change_base(name, base):
    return commands.ChangeBaseWorkspace(workspace_name=name, base_workspace_name=base)


def test_a_fork_is_a_snapshot_and_status_is_not_transitive(site):
    site.send(
        s.folder("a", title="old"),
        s.fork("review"),
        s.folder("r", ws="review"),
        s.fork("draft", "review"),
    )
    site.send(s.edit("a", title="new"), s.folder("d", ws="draft"), s.remove("r", ws="draft"))
    assert titles(site) == {"a": "new"}
    assert titles(site, "review") == {"a": "old", "r": None}
    assert titles(site, "draft") == {"a": "old", "d": None}
    assert states(site) == {
        "draft": ("upToDate", True),
        "live": ("upToDate", False),
        "review": ("outdated", True),
    }


def test_promise_8_forking_moving_and_disabling_write_no_row_for_other_nodes(site):
    site.send(s.folder("top"), s.folder("other"), *(s.page(f"n{n}", "top") for n in range(100)))
    sent = site.send(s.fork("draft"), s.move("top", "other"), s.disable("top"))
    for schema in ("treering_default__log", "treering_default_contentgraph"):
        rows = " UNION ALL ".join(
            f"SELECT aggregate, valid_from FROM {schema}.{x}" for x in ("nodes", "placements")
        )
        assert (
            site.sql(
                f"SELECT aggregate FROM ({rows}) AS _ WHERE valid_from > %s", [sent.position - 3]
            )
            == [("top",)] * 4
        )


def test_a_publish_keeps_the_original_times_and_renews_the_others(site):
    site.send(s.fork("draft"), s.folder("a", ws="draft"))
    site.send(s.edit("a", ws="draft", title="A"))
    drafted = site.client.subgraph(EN, "draft").find_node_by_id("a").timestamps
    assert drafted.created == drafted.original_created < drafted.last_modified
    site.send(s.publish("draft"))
    for ws in ("live", "draft"):
        now = site.client.subgraph(EN, ws).find_node_by_id("a").timestamps
        assert (now.original_created, now.original_last_modified) == (
            drafted.created,
            drafted.last_modified,
        )
        assert now.created == now.last_modified > drafted.last_modified
    assert states(site)["draft"] == ("upToDate", False)


def test_conflicts_name_each_command_with_its_node_author_and_error(site):
    site.send(s.folder("a"), s.folder("b"), s.fork("draft"))
    site.send(
        s.edit("a", ws="draft", title="lost"),
        s.edit("b", ws="draft", title="mine"),
        author="editor-1",
    )
    site.send(s.folder("c", ws="draft", name="same"), author="editor-2")
    site.send(s.remove("a"), s.edit("b", slug="theirs"), s.rename("b", "same"))
    expected = [
        (5, "SetNodeProperties", "a", "editor-1", "NodeAggregateCurrentlyDoesNotExist"),
        (7, "CreateNodeAggregateWithNode", "c", "editor-2", "NodeNameIsAlreadyCovered"),
    ]

    def listed(conflicts):
        return [(x.position, x.command, x.node_aggregate_id, x.author, x.error) for x in conflicts]

    for command, error in [
        (s.rebase("draft"), errors.WorkspaceRebaseFailed),
        (s.publish("draft", rebase=True), errors.WorkspaceRebaseFailed),
        (s.publish("draft"), errors.BaseWorkspaceHasBeenModifiedInTheMeantime),
        (publish_nodes("draft", "a", "b", "c"), errors.NodeAggregateCurrentlyDoesNotExist),
    ]:
        for send in (site.client.dry_run, site.client.send):
            with pytest.raises(error) as refusal:
                send(command)
            assert listed(refusal.value.conflicts) == expected
    assert (site.client.head(), titles(site, "draft")) == (
        10,
        {"a": "lost", "b": "mine", "c": None},
    )

    forced = site.send(s.rebase("draft", "force"), request_id="forced")
    assert (
        listed(forced.skipped)
        == listed(site.send(s.discard("draft"), request_id="forced").skipped)
        == expected
    )
    assert titles(site, "draft") == {"b": "mine"}


def test_a_status_lists_the_first_conflicts_and_a_dry_run_all(site):
    site.send(
        s.folder("a"), s.fork("draft"), *[s.edit("a", ws="draft", title="x")] * 300, s.remove("a")
    )
    with pytest.raises(errors.WorkspaceRebaseFailed) as sent:
        # A client's first request has a call, and so a status, of its own.
        site.connect().send(s.rebase("draft"))
    with pytest.raises(errors.WorkspaceRebaseFailed) as tried:
        site.client.dry_run(s.rebase("draft"))
    assert (
        len(sent.value.conflicts) + int(sent.value.details["omitted_conflicts"])
        == len(tried.value.conflicts)
        == 300
    )


def test_a_rebase_keeps_generated_ids_copies_and_unchecked_values(site):
    site.send(s.page("a", title="then"), s.create("b", "root", "Site:Article"), s.fork("draft"))
    site.send(
        s.copy("a", "root", ws="draft"),
        s.edit("b", ws="draft", layout="narrow"),
        s.retype("a", "Site:Article", ws="draft"),
    )
    before = ids(s.tree(site.client.graph, ws="draft"))
    site.send(s.edit("a", title="now"), s.retype("b", "Site:Page"))
    assert not site.send(s.rebase("draft", "force")).skipped
    after = s.tree(site.client.graph, ws="draft")
    assert ids(after) == [each for each in before if each != "b-aside"]
    assert [x.properties for x in after if x.classification == "regular"] == [
        {"title": "now", "layout": "wide"},
        {"layout": "narrow"},
        {"title": "then"},
    ]


def test_selected_nodes_are_published_or_discarded_by_their_commands_point(site):
    site.send(s.folder("a"), s.vary("a", FR), s.folder("b"), s.fork("draft"), s.folder("outdates"))
    site.send(
        s.edit("a", ws="draft", title="en"),
        s.edit("a", ws="draft", at=FR, title="fr"),
        s.edit("b", ws="draft", title="b"),
        s.rename("a", "x", ws="draft"),
    )
    site.send(publish_nodes("draft", "a", at=FR))
    assert (titles(site)["a"], titles(site, point=FR)["a"], s.tree(site.client.graph)[1].name) == (
        None,
        "fr",
        "x",
    )
    site.send(
        commands.DiscardIndividualNodesFromWorkspace(
            workspace_name="draft", nodes_to_discard=s.selection("b")
        )
    )
    assert titles(site, "draft") == {"a": "en", "b": None, "outdates": None}


def test_bases_can_change_and_go(site):
    site.send(
        s.fork("a"),
        s.folder("in-a", ws="a"),
        s.fork("b"),
        change_base("b", "a"),
        s.folder("in-b", ws="b"),
    )
    site.send(
        commands.DeleteWorkspace(workspace_name="a"), s.edit("in-a", ws="b", title="still here")
    )
    assert titles(site, "b") == {"in-a": "still here", "in-b": None}
    with pytest.raises(errors.BaseWorkspaceDoesNotExist):
        site.send(s.publish("b"))
    with pytest.raises(errors.CircularRelationBetweenWorkspacesException):
        site.send(s.fork("a", "b"))
    site.send(s.fork("a"), s.rebase("b", "force"), s.publish("b"))
    assert titles(site, "a") == {"in-b": None}


def test_refusals(site):
    site.send(
        s.fork("w1"),
        *(s.fork(f"w{n + 1}", f"w{n}") for n in range(1, 10)),
        s.fork("busy"),
        s.folder("a", ws="busy"),
    )
    for command, error in [
        (s.fork("w1", "gone"), errors.WorkspaceAlreadyExists),
        (commands.CreateRootWorkspace(workspace_name="live"), errors.WorkspaceAlreadyExists),
        (s.fork("new", "gone"), errors.BaseWorkspaceDoesNotExist),
        (s.fork("w11", "w10"), errors.LimitExceeded),
        (s.fork("Draft"), errors.InvalidArgumentException),
        (s.discard("gone"), errors.WorkspaceDoesNotExist),
        (s.rebase("live"), errors.WorkspaceHasNoBaseWorkspaceName),
        (change_base("busy", "gone"), errors.WorkspaceIsNotEmptyException),
        (change_base("w1", "gone"), errors.WorkspaceDoesNotExist),
        (change_base("w1", "w1"), errors.BaseWorkspaceEqualsWorkspaceException),
        (change_base("w1", "w3"), errors.CircularRelationBetweenWorkspacesException),
    ]:
        with pytest.raises(error):
            site.send(command)


def test_the_diff_shows_what_would_be_published(site):
    site.send(
        *(s.folder(x, title=x) for x in ("edited", "moved", "removed", "hidden", "restored")),
        s.fork("draft"),
    )
    draft = {"ws": "draft"}
    site.send(
        s.edit("edited", title="between", **draft),
        s.edit("edited", title="new", rank=1, **draft),
        s.folder("added", **draft),
    )
    site.send(
        s.move("moved", "added", **draft),
        s.remove("removed", **draft),
        s.disable("hidden", **draft),
    )
    site.send(
        s.edit("restored", title="x", **draft),
        s.edit("restored", title="restored", **draft),
        s.edit("moved", title="in live"),
    )
    changes = {
        x.node.id: x
        for x in site.client.graph.content_graph("draft").find_unpublished_changes()
        if x.node.point == EN
    }
    assert {id_: x.kinds for id_, x in changes.items()} == {
        "added": ("created",),
        "edited": ("updated",),
        "moved": ("moved",),
        "removed": ("removed",),
        "hidden": ("hidden",),
    }
    edited = changes["edited"]
    assert (edited.properties, edited.before.properties, edited.after.properties) == (
        ("rank", "title"),
        {"title": "edited"},
        {"title": "new", "rank": 1},
    )
