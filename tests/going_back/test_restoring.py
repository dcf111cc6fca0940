from datetime import UTC, datetime

import pytest

from tests import site as s
from tests.workspaces.desk import discard_some, publish_some
from tests.workspaces.picture import CH, DE, EN, FR, assert_same
from treering import commands, errors


def test_a_page_brings_its_content_and_leaves_its_subpages(office):
    def work(x):
        x.send(s.text("one", "a", text="1"), s.text("two", "a"), s.page("sub", "a"))
        then = x.send(s.text("elsewhere", "b", text="old"))
        x.send(s.edit("a", title="new"), s.edit("one", text="2"), s.edit("sub", title="kept"))
        x.send(s.move("two", "b-main"), s.text("since", "a"), s.page("newer", "a"))
        x.send(s.move("elsewhere", "a-main"), s.edit("elsewhere", text="kept"))
        assert x.restore("a", then, "node")
        assert (x.value("a", "title"), x.value("one", "text")) == (None, "2")
        x.restore("a", then)
        assert x.children("a-main") == ["one", "two"]
        assert x.children("b-main") == ["elsewhere"]
        assert x.children("a") == ["a-main", "sub", "newer"]
        values = [x.value("one", "text"), x.value("elsewhere", "text"), x.value("sub", "title")]
        assert values == ["1", "kept", "kept"]

    office(work)


def test_fallbacks_return_below_whichever_parent_they_had(office):
    def work(x):
        then = x.send(s.page("c", "a"), s.move("c", "b", at=CH, strategy="scatter"))
        picture = x.look("live")
        x.send(s.remove("c", at=CH, strategy=s.BELOW), s.remove("a", at=CH, strategy=s.BELOW))
        x.send(s.vary("c", DE), s.rename("c", "named"))
        x.restore("c", then), x.restore("a", then)
        assert_same(x.look("live"), picture)

    office(work)


def test_two_nodes_that_have_swapped_names_and_levels_go_back(office):
    def work(x):
        then = x.send(s.page("c", "a", name="x"), s.page("d", "c", name="y"))
        picture = x.look("live")
        x.send(s.move("d", "a"), s.move("c", "d"), s.rename("c", "y"), s.rename("d", "x"))
        x.restore("a", then, "subtree")
        assert_same(x.look("live"), picture)

    office(work)


@pytest.mark.parametrize(
    ("since", "error", "words"),
    [
        ([s.remove("a")], "NodeAggregateCurrentlyDoesNotExist", "'a', which is gone"),
        (
            [s.move("c", "b"), s.tag("a", tag="removed")],
            "NodeAggregateCurrentlyDoesNotExist",
            "'a', which is in the trash",
        ),
        (
            [s.remove("c"), s.page("rival", "a", name="c")],
            "NodeNameIsAlreadyCovered",
            "taken by 'rival'",
        ),
        ([s.move("c", "b"), s.move("a", "c")], "NodeAggregateIsDescendant", "'a' has moved"),
        (
            [s.vary("a", FR), s.vary("c", FR), s.page("sub", "c", at=FR)],
            "NodeWasChanged",
            "'sub' lies below 'c'",
        ),
    ],
)
def test_a_refusal_names_the_obstacle_and_who_made_it(office, since, error, words):
    def work(x):
        then = x.send(s.page("c", "a", name="c"))
        blamed = x.send(*since, author="editor-2")
        with pytest.raises(errors.RestoreIsBlocked, match=words) as refusal:
            x.restore("c", then)
        (conflict,) = refusal.value.conflicts
        assert (conflict.error, conflict.author) == (error, "editor-2")
        assert then < conflict.position <= blamed == x.position

    office(work)


def test_a_node_that_did_not_exist_then_is_not_removed(office):
    def work(x):
        then = x.position
        x.send(s.page("c"))
        with pytest.raises(errors.NodeAggregateCurrentlyDoesNotExist, match="did not exist"):
            x.restore("c", then)

    office(work)


def test_in_a_draft_it_outlives_the_bases_changes_and_is_published_by_page(office):
    def work(x):
        then = x.send(s.text("one", "a"), s.vary("a", FR), s.edit("b", title="old"))
        x.send(s.remove("a"), s.edit("b", title="new"), s.fork("draft"))
        x.restore("a", then, ws="draft"), x.restore("b", then, ws="draft")
        x.send(s.page("c"), s.rebase("draft"), publish_some(pages=[("a", EN)]))
        assert (x.children("root"), x.children("a-main")) == (["a", "b", "c"], ["one"])
        assert (x.children("root", FR), x.value("b", "title")) == ([], "new")
        x.send(discard_some([("b", None)]), s.publish("draft"))
        assert (x.children("root", FR), x.value("b", "title")) == (["a"], "new")

    office(work)


@pytest.mark.parametrize(
    ("rival", "error"),
    [
        (s.page("rival", "a", name="c"), "NodeNameIsAlreadyCovered"),
        (s.page("c", "b"), "NodeAggregateCurrentlyExists"),
        (s.remove("a"), "NodeAggregateCurrentlyDoesNotExist"),
    ],
)
def test_a_rebase_names_what_the_base_has_put_in_its_way(office, rival, error):
    def work(x):
        then = x.send(s.folder("c", "a", name="c"))
        x.send(s.remove("c"), s.fork("draft"))
        x.restore("c", then, ws="draft")
        with pytest.raises(errors.WorkspaceRebaseFailed) as refusal:
            x.send(rival, s.rebase("draft"))
        assert [(y.node_aggregate_id, y.error) for y in refusal.value.conflicts] == [("c", error)]

    office(work)


def restart(site, **settings):
    site.configure(**s.MODEL | {"projections": {"urls": None}} | settings)
    site.restart_command_service()


@pytest.mark.slow
def test_it_follows_todays_types_and_points(site):
    client = site.client
    then = client.send(s.page("a", title="old"), s.vary("a", s.FR), s.folder("f"))
    removal = client.send(s.remove("a"), s.remove("f"))
    british = {"language": "gb"}
    values = {"gb": {"specializations": {"de": {}, "ie": {}}}}
    node_types = {name: each for name, each in s.NODE_TYPES.items() if name != "Site:Folder"}
    restart(site, node_types=node_types, dimensions={"language": {"values": values}})
    site.restart_worker()
    moved = client.send(commands.MoveDimensionSpacePoint(source=s.EN, target=british))
    client.send(
        commands.AddDimensionShineThrough(source=british, target={"language": "ie"}),
        commands.UpdateRootNodeAggregateDimensions(node_aggregate_id="root"),
    )
    with pytest.raises(errors.UndoIsBlocked, match="Site:Folder, which is no longer declared"):
        client.undo(removal)
    with pytest.raises(errors.UndoIsBlocked):
        client.undo(moved)
    client.restore("a", then)
    (variant,) = client.graph.content_graph().find_node_aggregate_by_id("a").variants
    assert (variant.origin, variant.properties) == (british, {"title": "old"})
    assert {each["language"] for each in variant.covered_points} == {"gb", "de", "ie"}


def test_it_reaches_through_the_history_window_and_no_further(site):
    client, tidy = site.client, site.command_service.service._tidy
    lost, oldest, kept = (client.send(s.page(x), s.edit("a", title=x)) for x in "abc")
    between = datetime.now(UTC)
    tidy()
    client.send(s.remove("a"))
    site.sql(
        "UPDATE treering_default__log.events SET recorded_at = recorded_at - interval '31 days' "
        "WHERE position <= %s",
        [kept.position],
    )
    with pytest.raises(errors.EventLogMismatch):
        client.undo(kept)
    client = site.connect()
    tidy()
    titles = "SELECT body -> 'properties' ->> 'title' FROM treering_default__past.old_nodes"
    assert {each for (each,) in site.sql(titles)} == {"c", None}
    for beyond in (
        lambda: client.restore("a", oldest.position),
        lambda: client.undo(lost.position),
    ):
        with pytest.raises(errors.PositionNoLongerKept, match=f"kept is {kept.position}"):
            beyond()
    client.restore("a", between)
    assert client.subgraph(s.EN).find_node_by_id("a").properties == {"title": "c"}


def test_an_erased_value_comes_back_neither_by_a_restore_nor_by_an_undo(site):
    client = site.client
    then = client.send(s.page("a", title="A. Person", slug="kept"))
    edit, removal = client.send(s.edit("a", title="other")), client.send(s.remove("a"))
    site.command_service.service._tidy()
    client.erase(["a"], ["title"], reason="On request")
    client.undo(removal), client.undo(edit), client.restore("a", then)
    assert client.subgraph(s.EN).find_node_by_id("a").properties == {"slug": "kept"}
    assert b"A. Person" not in b"".join(client.export_events())
