import pytest

from tests import site as s
from tests.site import DE, FR
from tests.workspaces.desk import discard_some
from treering import commands, errors


def test_it_takes_any_position_of_the_request_and_keeps_what_came_after(office):
    def work(x):
        x.send(s.folder("c"), s.edit("a", title="good"))
        bad = x.send(s.edit("a", title="bad"), s.remove("b"), s.folder("wrong"))
        x.send(s.edit("a", slug="later"), s.folder("d", before="c"), s.rename("a", "later"))
        undo = x.undo(bad - 1)
        assert x.children("root") == ["a", "b", "d", "c"]
        assert (x.value("a", "title"), x.value("a", "slug")) == ("good", "later")
        assert not x.undo(bad)
        x.undo(undo)
        assert (x.children("root"), x.value("a", "title")) == (["a", "d", "c", "wrong"], "bad")

    office(work)


@pytest.mark.parametrize(
    ("request_", "later", "named", "words"),
    [
        (s.edit("a", title="1"), s.edit("a", title="2"), "a", "its property 'title'"),
        (s.edit("c", title="1"), s.remove("b"), "c", "removed since"),
        (s.page("new"), s.edit("new", title="1"), "new", "its property 'title'"),
        (s.folder("new"), s.vary("new", FR), "new", "its variant"),
        (s.page("new"), s.text("text", "new"), "text", "lies below 'new-main'"),
        (s.page("new"), s.refer("a", "new"), "a", "a reference to 'new'"),
        (s.remove("c"), s.folder("c"), "c", "created again"),
        (s.move("c", "a"), s.move("c", "root"), "c", "its place"),
        (s.move("z", before="a"), s.move("z", before="b"), "z", "its place"),
        (s.remove("c", at=DE, strategy=s.BELOW), s.disable("c"), "c", "its tag 'disabled'"),
        (s.retype("c", "Site:Article"), s.edit("c", layout="x"), "c", "its property 'layout'"),
    ],
)
def test_a_later_change_that_is_in_the_way_is_named(office, request_, later, named, words):
    def work(x):
        x.send(s.folder("c", "b"), s.folder("z"))
        undone = x.send(request_)
        blamed = x.send(later, author="editor-2")
        head = x.send(s.edit("z", slug="harmless"))
        with pytest.raises(errors.UndoIsBlocked, match=words) as refusal:
            x.undo(undone)
        (conflict,) = refusal.value.conflicts
        assert (conflict.node_aggregate_id, conflict.author) == (named, "editor-2")
        assert undone < conflict.position <= blamed and x.position == head

    office(work)


def test_variants_go_on_sharing_what_their_type_shares(office):
    def work(x):
        x.send(s.edit("a", rank=1), s.edit("b", rank=1), s.vary("b", FR))
        bad = x.send(s.edit("a", rank=2), s.remove("b", at=FR, strategy=s.BELOW))
        x.send(s.vary("a", FR), s.edit("b", rank=3))
        x.undo(bad)
        assert (x.value("a", "rank", FR), x.value("b", "rank", FR)) == (1, 3)

    office(work)


@pytest.mark.parametrize("discard", [s.discard("draft"), discard_some([("a", None), ("c", None)])])
def test_undoing_a_discard_brings_the_drafts_work_back_and_not_its_old_base(office, discard):
    def work(x):
        x.send(s.fork("draft"), s.edit("a", title="work", ws="draft"), s.page("c", ws="draft"))
        x.send(s.edit("b", title="live"))
        x.undo(x.send(discard), ws="draft")
        assert x.children("root", ws="draft") == ["a", "b", "c"]
        assert [x.value(each, "title", ws="draft") for each in "ab"] == ["work", "live"]

    office(work)


@pytest.mark.parametrize("is_forked_between", [False, True])
@pytest.mark.parametrize("discard", [s.discard("draft"), discard_some([("a", s.EN)])])
@pytest.mark.parametrize(
    "edit",
    [lambda value, ws: s.edit("a", title=value, ws=ws), lambda id_, ws: s.refer("a", id_, ws=ws)],
)
def test_an_edit_that_returns_from_a_discard_overwrites_nothing_unasked(
    office, edit, discard, is_forked_between
):
    def work(x):
        x.send(s.page("c"), s.fork("draft"), edit("b", "draft"), s.edit("b", title="1", ws="draft"))
        x.send(edit("c", "live"))
        if is_forked_between:
            x.send(discard_some([("b", s.EN)]))
        x.undo(x.send(discard), ws="draft")
        with pytest.raises(errors.WorkspaceRebaseFailed) as refusal:
            x.send(commands.PublishWorkspace(workspace_name="draft", guard_overwrites=True))
        found = [(each.node_aggregate_id, each.error) for each in refusal.value.conflicts]
        assert found == [("a", "BaseValueWouldBeOverwritten")]

    office(work)


def test_an_edit_that_returns_from_a_discard_does_not_clash_with_other_values(office):
    def work(x):
        x.send(s.fork("draft"), s.edit("a", title="work", ws="draft"), s.edit("a", slug="live"))
        x.undo(x.send(s.discard("draft")), ws="draft")
        x.send(commands.PublishWorkspace(workspace_name="draft", guard_overwrites=True))
        assert (x.value("a", "title"), x.value("a", "slug")) == ("work", "live")

    office(work)
