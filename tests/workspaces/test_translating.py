"""`TranslatePage`."""

import pytest

from tests import site as s
from tests.workspaces.desk import discard_some
from tests.workspaces.picture import CH, DE, EN, FR
from tests.workspaces.small_site import ONLY, page
from treering import commands, errors

SUBPAGE = [s.text("t", "b"), s.page("sub", "b"), s.text("u", "sub"), s.page("deep", "sub")]


def translate(id_, target, source=EN):
    return commands.TranslatePage(
        workspace_name="draft",
        node_aggregate_id=id_,
        source_dimension_space_point=source,
        target_origin=target,
    )


def written_for(desk, point, ws="draft"):
    rows = desk.look(ws).rows.items()
    return {id_ for (id_, at), row in rows if at == point == row.origin}


@pytest.mark.parametrize(
    ("target", "ancestors"), [(FR, {"a", "a-main", "b", "b-main"}), (DE, set())]
)
def test_it_takes_the_content_and_only_the_ancestors_that_it_needs(drafted, target, ancestors):
    def work(desk):
        desk.send(s.publish("draft"), translate("sub", target))
        assert written_for(desk, target) == {"sub", "sub-main", "u"} | ancestors
        position = desk.transaction.position
        desk.send(translate("sub", target))
        assert desk.transaction.position == position
        desk.send(s.edit("u", ws="draft", text="English only"), page("sub", target))
        assert written_for(desk, target, "live") == written_for(desk, target)
        assert desk.look("live").rows["u", target].properties == {}

    drafted(SUBPAGE, work)


def test_it_leaves_translations_alone_and_keeps_order_and_what_is_hidden(drafted):
    def work(desk):
        desk.send(translate("a", FR))
        draft = desk.look("draft")
        assert draft.children["a-main", FR] == ["x", "y", "z"]
        assert draft.rows["y", FR].properties == {"text": "Déjà"}
        assert [draft.is_online(each, FR) for each in "xyz"] == [False, True, True]
        desk.send(discard_some(pages=[("a", FR)]))
        assert written_for(desk, FR) == {"a", "a-main"}

    edits = [s.text("z", "a"), s.text("bin", "a"), s.tag("bin", tag="removed"), s.disable("x")]
    drafted([*edits, s.vary("y", FR), s.edit("y", at=FR, text="Déjà")], work)


def test_what_a_fallback_hides_or_has_lost_stays_so(drafted):
    def work(desk):
        desk.send(translate("a", FR, source=DE), translate("a", CH))
        draft = desk.look("draft")
        assert [draft.is_online(each, FR) for each in "xyz"] == [False, False, True]
        assert ("y", CH) not in draft.rows and draft.rows["x", CH].tags == ("disabled",)

    drafted([s.text("z", "a"), s.disable("x", at=DE, **ONLY), s.remove("y", at=DE, **ONLY)], work)


@pytest.mark.parametrize(
    ("command", "error"),
    [
        (translate("a", EN), errors.InvalidArgumentException),
        (translate("a", s.Point(language="xx")), errors.DimensionSpacePointNotFound),
        (translate("b", EN, FR), errors.NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint),
        (translate("root", FR), errors.NodeAggregateIsRoot),
        (translate("sub", FR), errors.NodeAggregateCurrentlyDoesNotExist),
    ],
)
def test_refusals(drafted, command, error):
    def work(desk):
        with pytest.raises(error):
            desk.send(command)

    drafted([*SUBPAGE, s.tag("b", tag="removed")], work)
