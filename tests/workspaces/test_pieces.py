"""What a selection takes, and what it is refused for."""

import pytest
from msgspec.structs import replace

from tests import site as s
from tests.workspaces.desk import advice_of, discard_some, publish_some
from tests.workspaces.picture import DE, EN, FR, assert_same
from tests.workspaces.small_site import LIVE, ONLY, discard, node, page, referring
from treering import Point, commands, errors

ACCEPTED = {
    "a node without a point": (
        [s.edit("a", title="en"), s.edit("a", at=FR, title="fr"), s.edit("b", title="b")],
        node("a"),
        [s.edit("a", title="en"), s.edit("a", at=FR, title="fr")],
    ),
    "a reference that was taken back": (
        [s.page("new"), s.refer("a", "new"), s.refer("a", "b")],
        page("a"),
        [s.refer("a", "b")],
    ),
    "a reference from the creation that was taken back": (
        [s.page("new"), referring(s.page("c"), "new", "b"), s.refer("c", "a")],
        page("c"),
        [s.page("c"), s.refer("c", "a")],
    ),
    "a reference whose target was removed again": (
        [s.page("new"), s.refer("a", "new"), s.remove("new")],
        page("a"),
        [s.page("new"), s.refer("a", "new"), s.remove("new")],
    ),
    "a move that was taken back": (
        [s.page("new"), s.move("x", "new-main"), s.move("x", "a-main")],
        page("a"),
        [s.move("x")],
    ),
    "a text that was written on a new page": (
        [s.page("new"), s.text("z", "new"), s.move("z", "b-main")],
        page("b"),
        [s.text("z", "b")],
    ),
    "a page that a new text has only passed through": (
        [s.text("z", "a"), s.move("z", "b-main"), s.edit("a", title="new")],
        page("a"),
        [s.edit("a", title="new")],
    ),
    "the source of a translation that stays": (
        [s.vary("a", DE), s.edit("a", title="new"), s.disable("a", at=FR, **ONLY)],
        page("a", EN),
        [s.edit("a", title="new")],
    ),
    "a translation of a source that is hidden in the draft": (
        [s.disable("b"), s.vary("b", FR)],
        node("b", FR),
        [s.vary("b", FR), s.disable("b", at=FR, **ONLY)],
    ),
    "a translation at a point that fell back to a hidden source": (
        [s.disable("b"), s.vary("b", DE)],
        page("b", DE),
        [s.vary("b", DE), s.disable("b", at=DE, **ONLY)],
    ),
    "one language of a page that is disabled in all": (
        [s.disable("a")],
        page("a", FR),
        [s.disable("a", at=FR, **ONLY)],
    ),
    "a shared value that was set along with another language's title": (
        [s.edit("a", title="secret", rank=1)],
        page("a", FR),
        [s.edit("a", rank=1)],
    ),
    "a shared value that was set twice": (
        [s.edit("a", title="secret", rank=1), s.edit("a", at=FR, rank=2)],
        node("a", FR),
        [s.edit("a", rank=2)],
    ),
    "a removal of what has edits": (
        [s.edit("x", text="x"), s.text("z", "a"), s.remove("a")],
        node("a"),
        [s.remove("a")],
    ),
    "a copy of which a text was hidden since": (
        [
            s.copy("a", "root", ids={"a": "c", "a-main": "c-main", "x": "cx", "y": "cy"}),
            s.disable("cx"),
            s.edit("cy", text="stays"),
        ],
        node("c", EN),
        [
            s.copy("a", "root", ids={"a": "c", "a-main": "c-main", "x": "cx", "y": "cy"}),
            s.disable("cx"),
        ],
    ),
    "a text before a sibling that stays": (
        [s.text("z", "a", before="y"), s.text("w", "a", before="z")],
        node("w", EN),
        [s.text("w", "a", before="y")],
    ),
    "a text before a sibling whose removal stays": (
        [s.text("z", "a", before="y"), s.remove("y")],
        node("z", EN),
        [s.text("z", "a", before="y")],
    ),
}


@pytest.mark.parametrize(("edits", "command", "effect"), ACCEPTED.values(), ids=ACCEPTED)
def test_a_selection_is_published_alone_and_the_draft_looks_the_same(
    drafted, edits, command, effect
):
    def work(desk):
        desk.send(s.fork("expected"), *(replace(x, workspace_name="expected") for x in effect))
        draft = desk.look("draft")
        desk.send(command)
        assert_same(desk.look("live"), desk.look("expected"))
        assert_same(desk.look("draft"), draft)

    drafted(edits, work)


REFUSED = {
    "the source of a translation": ([s.page("c"), s.vary("c", FR)], page("c", FR), [("c", EN)]),
    "the source of an ancestor's translation": (
        [s.page("c"), s.vary("c", FR), s.page("d", "c", at=FR)],
        page("d"),
        [("c", EN)],
    ),
    "a page that content was moved to": (
        [s.page("c"), s.move("x", "c-main")],
        page("a"),
        [("c", EN)],
    ),
    "the target of a reference": (
        [s.page("c"), s.page("d", "c"), s.refer("a", "d")],
        page("a"),
        [("d", EN), ("c", EN)],
    ),
    "the target of a reference at creation": (
        [s.page("c"), referring(s.page("d"), "c")],
        page("d"),
        [("c", EN)],
    ),
    "the parent of a node": ([s.page("c"), s.text("z", "c")], node("z"), [("c", EN)]),
    "another language of a removal": ([s.remove("a")], page("a", EN), [("a", FR)]),
    "another language of a hiding": ([s.disable("a")], node("a", EN), [("a", FR)]),
    "another language of a move": (
        [s.vary("b", FR), s.move("a", "b")],
        publish_some([("a", EN), ("b", FR)]),
        [("a", FR)],
    ),
    "the language that a point falls back to": (
        [s.edit("b", uriPathSegment="new")],
        page("b", DE),
        [("b", EN)],
    ),
    "a text that has left a removed page": (
        [s.move("x", "b-main"), s.remove("a")],
        node("a"),
        [("x", EN)],
    ),
    "a text that has left a hidden page": (
        [s.move("x", "b-main"), s.disable("a")],
        node("a"),
        [("x", EN)],
    ),
    "the page that hides a new text": (
        [s.disable("b"), s.text("z", "b")],
        node("z"),
        [("b", EN)],
    ),
    "the holder of a name": (
        [s.rename("b", "other"), s.page("c", name="b")],
        page("c"),
        [("b", EN)],
    ),
    "the rest of a copy": (
        [s.page("c", "a"), s.copy("a", "root", ids={"a": "a2", "c": "c2"})],
        page("c2"),
        [("a2", EN)],
    ),
    "what lies on a discarded page": (
        [s.page("c"), s.text("z", "c"), s.move("x", "c-main")],
        discard("c"),
        [("z", EN), ("x", EN)],
    ),
    "the translation of a discarded page": (
        [s.page("c"), s.vary("c", FR)],
        discard("c", EN),
        [("c", FR)],
    ),
    "the removal that a text would go back into": (
        [s.move("x", "b-main"), s.remove("a")],
        discard("x"),
        [("a", EN)],
    ),
}


@pytest.mark.parametrize(("edits", "command", "advice"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_what_else_to_select_and_that_is_enough(drafted, edits, command, advice):
    def work(desk):
        with pytest.raises(errors.SelectionIsIncomplete, match=repr(advice[0][0])) as refusal:
            desk.send(command)
        assert advice_of(refusal.value) == advice
        is_discard = isinstance(command, commands.DiscardIndividualNodesFromWorkspace)
        field = "nodes_to_discard" if is_discard else "nodes_to_publish"
        more = discard_some(advice).nodes_to_discard
        desk.send(replace(command, **{field: getattr(command, field) + more}))

    drafted(edits, work)


def news(id_, parent="b"):
    return s.page(id_, parent, uriPathSegment="news")


GIVING_UP = {
    "another segment": s.edit("old", uriPathSegment="archive"),
    "a move": s.move("old", "a"),
    "a removal": s.remove("old"),
    "the trash": s.tag("old", tag="removed"),
    "a hiding": s.disable("old"),
}
ARRIVING = {
    "new": news("new"),
    "moved": s.move("far", "b"),
    "near": s.edit("near", uriPathSegment="news"),
}


@pytest.mark.parametrize("giving_up", GIVING_UP.values(), ids=GIVING_UP)
@pytest.mark.parametrize("arriving", ARRIVING.values(), ids=ARRIVING)
def test_a_page_needs_the_sibling_that_gives_up_its_segment(drafted, giving_up, arriving):
    def work(desk):
        desk.send(news("old"), news("far", "a"), s.page("near", "b"), s.rebase("draft"))
        desk.send(*(replace(x, workspace_name="draft") for x in (giving_up, arriving)))
        with pytest.raises(errors.SelectionIsIncomplete) as refusal:
            desk.send(node(arriving.node_aggregate_id))
        assert advice_of(refusal.value) == [("old", EN)]
        desk.send(publish_some([(arriving.node_aggregate_id, None), ("old", EN)]))
        assert not desk.has_changes

    drafted([], work)


def test_a_page_does_not_need_a_sibling_that_keeps_the_same_segment(drafted):
    def work(desk):
        desk.send(news("old"), s.rebase("draft"))
        desk.send(
            s.edit("old", title="T", ws="draft"), replace(news("new"), workspace_name="draft")
        )
        desk.send(page("new"))
        assert ("new", EN) in desk.look("live").rows

    drafted([], work)


DISCARDED = {
    "a node without a point": (
        [s.edit("a", title="en"), s.edit("a", at=FR, title="fr"), s.edit("b", title="b")],
        discard("a"),
        [s.edit("b", title="b")],
    ),
    "the sibling that a text was put before": (
        [s.text("z", "a", before="y"), s.text("w", "a", before="z")],
        discard("z", EN),
        [s.text("w", "a", before="y")],
    ),
    "the move of the sibling that a text was put before": (
        [s.move("y", before="x"), s.text("z", "a", before="y")],
        discard("y", EN),
        [s.text("z", "a", before="x")],
    ),
    "a page that a reference was taken back from": (
        [s.page("c"), s.refer("a", "c"), s.refer("a", "b")],
        discard("c"),
        [s.refer("a", "b")],
    ),
    "the edits that a translation has copied": (
        [s.edit("b", title="new"), s.disable("b"), s.vary("b", FR)],
        discard("b", EN),
        [s.vary("b", FR), s.edit("b", at=FR, title="new"), s.disable("b", at=FR, **ONLY)],
    ),
    "one language of a hiding": (
        [s.disable("a")],
        discard("a", EN),
        [s.disable("a", at=FR, **ONLY)],
    ),
    "a new page with a hidden area": ([s.page("c"), s.disable("c-main")], discard("c"), []),
}


@pytest.mark.parametrize(("edits", "command", "rest"), DISCARDED.values(), ids=DISCARDED)
def test_a_discard_leaves_all_else_as_it_looked(drafted, edits, command, rest):
    def work(desk):
        desk.send(s.fork("expected"), *(replace(x, workspace_name="expected") for x in rest))
        desk.send(command)
        assert_same(desk.look("draft"), desk.look("expected"))

    drafted(edits, work)


def test_a_command_for_a_whole_dimension_stays_behind_unless_it_is_needed(at_a_desk):
    shine_through = commands.AddDimensionShineThrough(workspace_name="draft", source=EN, target=DE)

    def work(desk):
        desk.send(s.page("a"), s.page("b"), *(s.remove(x, at=DE, **ONLY) for x in "ab"))
        desk.send(s.fork("draft"), shine_through, s.edit("a", title="A", ws="draft"))
        desk.send(s.disable("b", at=DE, ws="draft", **ONLY))
        draft = desk.look("draft")
        desk.send(page("a"))
        assert desk.look("live").rows["a", EN].properties == {"title": "A"}
        assert ("a", DE) not in desk.look("live").rows
        assert_same(desk.look("draft"), draft)
        with pytest.raises(errors.SelectionIsIncomplete, match="Publish the whole workspace"):
            desk.send(page("b"))

    at_a_desk(work)


def test_a_repository_without_dimensions_gets_advice_that_it_can_follow(start):
    site, here = start(dimensions={}), {"at": Point(), "ws": "draft"}
    site.send(s.fork("draft"), s.page("a", **here), s.text("x", "a", **here))
    with pytest.raises(
        errors.SelectionIsIncomplete, match=r"also select the page 'a'\."
    ) as refusal:
        site.send(node("x"))
    site.send(publish_some([("x", None), *advice_of(refusal.value)]))
    assert s.ids(s.tree(site.client.graph, Point())) == ["root", "a", "a-main", "x"]


def test_a_client_gets_the_advice_and_what_is_added_has_the_author_of_its_cause(site):
    site.send(s.page("a", title="old"), s.fork("draft"), s.page("b", ws="draft"))
    site.send(s.edit("a", ws="draft", title="new"), author="writer")
    site.send(s.vary("a", FR, ws="draft"), s.vary("b", FR, ws="draft"), author="translator")
    with pytest.raises(errors.SelectionIsIncomplete) as refusal:
        site.send(page("b", FR))
    assert str(refusal.value) == (
        'To publish this selection, also select the page \'b\' at {"language":"en"}.'
    )
    assert advice_of(refusal.value) == [("b", EN)]

    before = site.client.head()
    site.send(page("a", FR), author="publisher")
    published = site.sql(
        "SELECT DISTINCT metadata::json ->> 'initiatingUserId' FROM treering_default__log.events"
        " WHERE position > %s AND payload::json ->> 'workspaceName' = 'live'",
        [before],
    )
    assert published == [("translator",)]
    assert site.client.subgraph(FR).find_node_by_id("a").properties == {"title": "new"}


@pytest.mark.slow
def test_without_keep_order_commands_run_as_they_were_given(start):
    site = start(command_hooks={"keepOrder": None})
    site.send(*LIVE, s.fork("draft"), s.disable("a", ws="draft"))
    site.send(s.text("z", "b", ws="draft"), s.text("w", "b", before="z", ws="draft"))
    with pytest.raises(errors.NodeAggregateCurrentlyDoesNotExist):
        site.send(discard("z", EN))
    site.send(node("a"))
    assert site.client.subgraph(FR).find_node_by_id("a")
    site.send(node("a", EN))
    assert site.client.subgraph(FR).find_node_by_id("a") is None
