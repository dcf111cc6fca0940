"""What a rebase does not depend on."""

from functools import partial

import pytest
from msgspec.structs import replace

from tests import site as s
from tests.workspaces.picture import EN
from tests.workspaces.small_site import LIVE, referring
from treering import commands


@pytest.mark.parametrize(
    "in_live", [s.remove("y"), s.move("y", "b-main")], ids=["removed", "moved away"]
)
@pytest.mark.parametrize(
    ("edit", "order"),
    [
        (s.text("z", "a", before="y"), "xzl"),
        (s.copy("x", "a-main", ids={"x": "z"}), "xlz"),
        (s.move("l", before="y"), "xl"),
        (s.move("x", after="y"), "xl"),
    ],
)
def test_a_rebase_needs_no_sibling_that_has_gone(at_a_desk, in_live, edit, order):
    def work(desk):
        desk.send(*LIVE, s.text("l", "a"), s.fork("draft"), replace(edit, workspace_name="draft"))
        desk.send(in_live, s.publish("draft", rebase=True))
        assert "".join(desk.look("live").children["a-main", EN]) == order

    at_a_desk(work)


def test_a_rebase_passes_over_a_reference_only_if_it_was_taken_back(drafted):
    def work(skipped, desk):
        desk.send(s.remove("b"))
        assert [x.command for x in desk.send(s.rebase("draft", "force"))] == skipped

    drafted([s.refer("a", "b"), s.refer("a")], partial(work, []))
    drafted([s.refer("a", "b")], partial(work, ["SetNodeReferences"]))


def test_the_properties_of_references_survive_a_rebase_in_each_form(drafted):
    by_name = commands.SetNodeReferences(
        source_node_aggregate_id="b",
        source_origin_dimension_space_point=EN,
        references_by_name=s.refer("b", "a", note="see").all_references,
    )

    def work(desk):
        desk.send(s.rebase("draft"))
        rows = desk.look("draft").rows
        assert [rows[x, EN].links[0].properties for x in "bc"] == [{"note": "see"}] * 2

    drafted([by_name, referring(s.page("c"), "a")], work)
