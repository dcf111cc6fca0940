"""The hook `guardOverwrites`, and drafts that have conflicts on some pages."""

import pytest
from msgspec.structs import replace

from tests import site as s
from tests.workspaces.desk import discard_some
from tests.workspaces.picture import CH, DE, EN, FR, assert_same
from tests.workspaces.small_site import ONLY, page
from treering import commands, errors
from treering._server.graph.records import LATEST, Layer

PUBLISH = s.publish("draft", rebase=True)


def discard_page(id_, point=None):
    return discard_some(pages=[(id_, point)])


def title(desk, id_, ws="live", at=EN):
    return desk.look(ws).rows[id_, at].properties.get("title")


def overwrites(desk, command=PUBLISH, error=errors.RuleViolated):
    with pytest.raises(error) as refusal:
        desk.send(command)
    found = (x.overwrite for x in refusal.value.conflicts)
    return [(x.name, x.value, x.base_value) for x in found]


@pytest.mark.parametrize(
    ("command", "error"),
    [
        (PUBLISH, errors.WorkspaceRebaseFailed),
        (s.publish("draft"), errors.BaseWorkspaceHasBeenModifiedInTheMeantime),
        (s.rebase("draft"), errors.WorkspaceRebaseFailed),
        (page("a"), errors.BaseValueWouldBeOverwritten),
    ],
)
def test_a_conflict_has_both_values_and_both_authors(drafted, command, error):
    def work(desk):
        desk.send(s.edit("a", title="Theirs"), author="lawyer")
        desk.send(s.edit("a", slug="other"), s.edit("a", at=FR, title="Theirs"), author="intern")
        with pytest.raises(error) as refusal:
            desk.send(command)
        (conflict,) = refusal.value.conflicts
        told = conflict.overwrite
        assert (conflict.node_aggregate_id, told.name, told.origin) == ("a", "title", EN)
        assert (conflict.author, told.value) == ("editor", "Ours")
        assert (told.base_author, told.base_value) == ("lawyer", "Theirs")
        assert all(x in conflict.message for x in ("editor", "Ours", "lawyer", "Theirs"))

    drafted([s.edit("a", title="First try"), s.edit("a", title="Ours")], work)


@pytest.mark.parametrize(
    ("edits", "in_live", "expected"),
    [
        ([s.edit("a", title=None)], [s.edit("a", title="T")], ("title", None, "T")),
        ([s.edit("a", title="O")], [s.edit("a", title=None)], ("title", "O", None)),
        ([s.edit("a", title="A")], [s.edit("a", title="T")], ("title", "A", "T")),
        ([s.edit("a", data=[1])], [s.edit("a", data=[True])], ("data", [1], [True])),
        ([s.edit("a", rank=1)], [s.edit("a", at=FR, rank=2)], ("rank", 1, 2)),
        ([s.vary("a", DE), s.edit("a", at=DE, rank=1)], [s.edit("a", rank=2)], ("rank", 1, 2)),
        (
            [s.edit("a", slug="o")],
            [s.vary("a", CH), s.edit("a", at=CH, slug="t")],
            ("slug", "o", "t"),
        ),
        (
            [s.refer("a", "b", note="o")],
            [s.refer("a", "b")],
            ("related", [{"target": "b", "properties": {"note": "o"}}], [{"target": "b"}]),
        ),
    ],
)
def test_what_conflicts(drafted, edits, in_live, expected):
    def work(desk):
        desk.send(*in_live)
        assert overwrites(desk) == [expected]
        desk.send(page("b"))
        assert overwrites(desk, s.publish("draft")) == [expected]

    drafted(edits, work)


@pytest.mark.parametrize(
    ("edits", "in_live"),
    [
        ([s.edit("a", title="1"), s.edit("a", title="same")], [s.edit("a", title="same")]),
        ([s.edit("a", title="O")], [s.edit("a", title="T"), s.edit("a", title="A")]),
        ([s.edit("a", title="O")], [s.edit("a", slug="t"), s.edit("a", at=FR, title="T")]),
        ([s.vary("a", DE), s.edit("a", at=DE, title="O")], [s.edit("a", title="T")]),
        (
            [s.copy("a", "root", ids={"a": "c"}), s.edit("c", title="O")],
            [s.edit("a", title="T")],
        ),
        ([s.edit("a", slug="o", rank=1)], [s.vary("a", DE)]),
        ([s.retype("a", "Site:Article")], [s.edit("a", title="T")]),
    ],
)
def test_what_does_not(drafted, edits, in_live):
    def work(desk):
        desk.send(*in_live, page("b"), PUBLISH)
        assert not desk.has_changes

    drafted(edits, work)


@pytest.mark.parametrize(
    "asking",
    [
        [replace(PUBLISH, overwrite=True)],
        [page("b"), replace(s.publish("draft"), overwrite=True)],
        [replace(s.rebase("draft"), overwrite=True), s.publish("draft")],
        [s.rebase("draft", "force"), s.publish("draft")],
        [replace(page("a"), overwrite=True)],
    ],
)
def test_the_draft_wins_if_asked_to(drafted, asking):
    def work(desk):
        assert desk.send(s.edit("a", title="Theirs"), *asking) == []
        assert title(desk, "a") == "Ours"
        log = desk.transaction.log()
        assert "contested" not in list(log.stream_events(Layer(0, LATEST)))[-1].metadata

    drafted([s.edit("a", title="Ours")], work)


def test_the_comparison_outlives_pieces_until_the_base_or_the_draft_gives_in(drafted):
    def work(settling, desk):
        desk.send(s.edit("a", title="Theirs"), s.edit("x", text="news"))
        desk.send(replace(page("b"), overwrite=True), discard_page("c"))
        desk.send(s.edit("a", ws="draft", title="Ours again"), discard_page("b"))
        assert (title(desk, "b"), title(desk, "a", "draft")) == ("B", "Ours again")
        assert desk.look("draft").rows["x", EN].properties == {"text": "news"}
        assert overwrites(desk, page("a")) == [("title", "Ours again", "Theirs")]
        desk.send(settling, PUBLISH)
        assert title(desk, "a") == title(desk, "a", "draft")

    edits = [s.edit("a", title="Ours"), s.edit("b", title="B"), s.page("c")]
    for each in (
        s.edit("a", title="A"),
        s.edit("a", ws="draft", title="Theirs"),
        discard_page("a"),
    ):
        drafted(edits, lambda desk, each=each: work(each, desk))


def test_each_draft_of_a_chain_is_compared_with_its_own_base(drafted):
    def work(desk):
        desk.send(s.fork("own", "draft"), s.edit("a", ws="own", title="Mine"))
        desk.send(s.edit("a", ws="draft", title="Team's second"), s.edit("a", title="Theirs"))
        publish = s.publish("own", rebase=True)
        assert overwrites(desk, publish) == [("title", "Mine", "Team's second")]
        desk.send(page("b"), replace(publish, overwrite=True))
        assert overwrites(desk) == [("title", "Mine", "Theirs")]

    drafted([s.edit("a", title="Team's")], work)


@pytest.mark.parametrize(
    ("edit", "in_live", "error"),
    [
        (s.edit("x", text="Ours"), s.remove("a"), errors.NodeAggregateCurrentlyDoesNotExist),
        (s.rename("a", "n"), s.folder("n", name="n"), errors.NodeNameIsAlreadyCovered),
        (s.vary("a", DE), s.vary("a", DE), errors.DimensionSpacePointIsAlreadyOccupied),
        (s.text("z", "a"), s.retype("a", "Site:Folder"), errors.NodeAggregateCurrentlyDoesNotExist),
    ],
)
def test_a_draft_is_held_back_for_a_command_that_cannot_run(drafted, edit, in_live, error):
    def work(desk):
        desk.send(in_live, s.edit("b", slug="theirs"))
        for number in range(12):
            desk.send(s.edit("b", ws="draft", title=f"B{number}"), s.page("c", ws="draft"))
            desk.send(discard_page("c"))
            shown = desk.look("draft")
            desk.send(page("b"))
            assert_same(desk.look("draft"), shown)
        assert desk.look("live").rows["b", EN].properties == {"title": "B11", "slug": "theirs"}
        assert len(desk.transaction.graph.workspace("draft").inherited) == 2
        with pytest.raises(error) as refusal:
            desk.send(page("a"))
        assert [x.command for x in refusal.value.conflicts] == [type(edit).__name__]
        desk.send(s.edit("b", ws="draft", slug="ours"))
        assert overwrites(desk, page("b")) == [("slug", "ours", "theirs")]
        desk.send(discard_page("a"))
        assert overwrites(desk, s.publish("draft")) == [("slug", "ours", "theirs")]
        desk.send(discard_page("b"))
        assert_same(desk.look("draft"), desk.look("live"))

    drafted([edit], work)


def test_a_piece_of_a_held_back_draft_reaches_no_point_that_the_base_has_added(drafted):
    def work(desk):
        desk.send(s.remove("a"), s.vary("b", FR))
        with pytest.raises(errors.SelectionIsIncomplete, match=r"'b' at .*fr"):
            desk.send(page("b", EN))

    drafted([s.edit("x", text="Ours"), s.remove("b")], work)


def test_a_point_that_the_draft_has_moved_is_compared_with_what_it_was(drafted):
    def work(desk):
        desk.send(s.edit("a", title="Theirs"))
        assert overwrites(desk) == [("title", "Ours", "Theirs")]

    moving = commands.MoveDimensionSpacePoint(source=EN, target=FR)
    drafted([s.remove("a", at=FR, **ONLY), moving, s.edit("a", at=FR, title="Ours")], work)


def test_conflicts_follow_a_point_that_the_base_has_moved(drafted):
    def work(desk):
        moving = commands.MoveDimensionSpacePoint(source=EN, target=FR)
        desk.send(s.remove("a"), s.edit("b", slug="theirs"), moving)
        for each in ("1", "2"):
            at = FR if each == "2" else EN
            desk.send(s.page(each, ws="draft", at=at), page(each))
            assert (each, FR) in desk.look("live").rows
        assert desk.look("draft").rows["x", FR].properties == {"text": "Ours"}
        assert overwrites(desk, page("b")) == [("slug", "ours", "theirs")]

    def prepared(desk):
        desk.send(s.remove("a", at=FR, **ONLY), s.rebase("draft"))
        work(desk)

    drafted([s.edit("x", text="Ours"), s.edit("b", title="B", slug="ours")], prepared)


def test_discarding_a_page_takes_its_content_and_leaves_the_rest(drafted):
    def work(desk):
        desk.send(discard_page("a", FR))
        assert (title(desk, "a", "draft", FR), title(desk, "a", "draft")) == ("A", "New")
        desk.send(discard_page("a"))
        draft, live = desk.look("draft"), desk.look("live")
        assert {
            id_ for (id_, at), row in draft.rows.items() if row != live.rows.get((id_, at))
        } == {
            "b",
            "sub",
            "sub-main",
        }
        assert draft.children["a-main", EN] == ["x", "y"]

    edits = [
        s.edit("a", title="New"),
        s.edit("a", at=FR, title="Neuf"),
        s.text("z", "a"),
        s.text("brief", "a"),
        s.remove("brief"),
        s.remove("x"),
        s.move("y", "b-main"),
        s.disable("a-main"),
        s.page("sub", "a"),
        s.edit("b", title="B"),
    ]
    drafted(edits, work)


def test_a_page_is_not_discarded_with_work_that_rests_on_it(drafted):
    def work(desk):
        with pytest.raises(errors.SelectionIsIncomplete, match="the page 'sub'"):
            desk.send(discard_page("new"))
        with pytest.raises(errors.NodeAggregateCurrentlyDoesNotExist):
            desk.send(discard_page("unknown"))
        for mistyped in (page, discard_page):
            with pytest.raises(errors.DimensionSpacePointNotFound):
                desk.send(mistyped("new", s.Point(language="xx")))
        desk.send(discard_some(pages=[("new", None), ("sub", None)]))
        assert not desk.has_changes

    drafted([s.page("new"), s.text("z", "new"), s.page("sub", "new")], work)


def test_a_page_is_discarded_as_its_editor_sees_it(drafted):
    def work(desk):
        desk.send(s.move("x", "b-main"), discard_page("b"))
        assert desk.look("draft").rows["x", EN].properties == {"text": "Ours"}

    drafted([s.edit("x", text="Ours"), s.edit("b", title="B")], work)
