"""Variants and copies with the mark of `keepHidden`, and what cannot be tagged `removed`."""

import pytest
from msgspec.structs import replace

from tests import site as s
from tests.rules.given import HERE, given
from tests.site import BELOW, DE, EN, FR
from treering import errors
from treering.model import events as e

COPIES = {each: f"{each}2" for each in ("a", "a-main", "b", "t", "u", "v")}


def marked(command):
    return replace(command, keep_hidden=True)


def copy(id_="a", **options):
    return marked(s.copy(id_, "root", ids=COPIES, **options))


def tags(scenario, id_):
    return {point: each.tags for point, each in scenario.aggregate(id_).placements.items()}


def links(scenario, id_):
    return [(x.target, x.properties) for x in scenario.aggregate(id_).nodes[EN].links]


@pytest.mark.parametrize(("source", "target"), [(EN, FR), (EN, DE), (DE, EN), (FR, EN)], ids=str)
def test_a_variant_and_its_tethered_nodes_have_their_sources_tags(source, target):
    scenario = given(
        s.page("a", at=source),
        s.tag("a", at=source, tag="removed"),
        s.disable("a-main", at=source),
        marked(s.vary("a", target, source=source)),
    )
    assert target in tags(scenario, "a")
    assert set(tags(scenario, "a").values()) == {("removed",)}
    assert set(tags(scenario, "a-main").values()) == {("disabled",)}


def test_tags_at_a_variants_target_stay():
    scenario = given(
        s.folder("a"),
        s.disable("a"),
        s.enable("a", at=DE, strategy=BELOW),
        s.tag("a", at=DE, tag="members", strategy=BELOW),
        marked(s.vary("a", DE)),
    )
    assert tags(scenario, "a") == {EN: ("disabled",), DE: ("disabled", "members")}


def test_without_the_mark_tags_and_references_stay_behind():
    scenario = given(s.folder("a"), s.refer("a", "a"), s.tag("a", tag="removed"))
    scenario.after(s.vary("a", FR), s.copy("a", "root", ids=COPIES))
    assert (tags(scenario, "a")[FR], tags(scenario, "a2")[EN], links(scenario, "a2")) == (
        (),
        (),
        [],
    )


def test_a_copy_has_its_sources_tags_and_leaves_out_what_is_removed():
    scenario = given(s.page("a"), s.folder("b", "a"), s.folder("below", "b"))
    scenario.after(*(s.text(each, "a") for each in "tuv"))
    scenario.after(s.disable("a"), s.disable("t"), s.tag("b", tag="removed"))
    scenario.after(s.tag("u", tag="removed"), s.disable("v", at=DE, strategy=BELOW), copy())
    assert (scenario.children("a2"), scenario.children("a-main2")) == (["a-main2"], ["t2", "v2"])
    assert tags(scenario, "a2") == tags(scenario, "t2") == {EN: ("disabled",), DE: ("disabled",)}
    assert tags(scenario, "v2") == {EN: (), DE: ("disabled",)}
    scenario.after(marked(s.copy("a", "root", at=FR, ids={"t": "t3", "v": "v3"})))
    assert (tags(scenario, "t3"), tags(scenario, "v3")) == ({FR: ("disabled",)}, {FR: ()})


def test_a_copy_refers_to_copies_within_and_to_nothing_that_is_removed():
    scenario = given(s.folder("a"), s.folder("b", "a"), *map(s.folder, ["out", "bin", "gone"]))
    scenario.after(s.folder("binned", "bin"), s.refer("b", "a"))
    scenario.after(s.refer("a", "out", "binned", "b", "gone", note="n"))
    scenario.after(s.tag("bin", tag="removed"), s.remove("gone"))
    (group,) = scenario.when(copy())[0].node_references
    assert group.references[0].properties == {"note": e.PropertyValue("n", "string")}
    scenario.after(copy())
    assert links(scenario, "a2") == [("out", {"note": "n"}), ("b2", {"note": "n"})]
    assert links(scenario, "b2") == [("a2", None)]


@pytest.mark.parametrize("source", ["a", "b"])
def test_what_is_removed_cannot_be_copied(source):
    scenario = given(s.folder("a"), s.folder("b", "a"), s.tag("a", tag="removed"))
    with pytest.raises(errors.NodeAggregateCurrentlyDoesNotExist, match="tagged 'removed'"):
        scenario.when(copy(source))


def test_a_tethered_child_that_an_import_has_removed_is_copied_empty():
    removed = e.SubtreeWasTagged(
        **HERE, node_aggregate_id="a-main", affected_dimension_space_points=(EN, DE), tag="removed"
    )
    scenario = given(s.page("a"), s.text("t", "a")).having(removed).after(copy())
    assert (tags(scenario, "a-main2")[EN], scenario.children("a-main2")) == ((), [])


def test_a_tethered_child_that_a_retype_has_removed_is_left_out():
    retype = s.retype("a", "Site:Folder", strategy="mark_with_tag:removed")
    assert given(s.page("a"), retype, copy()).children("a2") == []


def test_a_copy_that_is_run_again_hides_what_it_hid_in_new_fallbacks_too():
    without_german = s.remove("root", at=DE, strategy=BELOW)
    recorded = given(without_german, s.folder("a"), s.disable("a")).when(copy())
    elsewhere = given()
    elsewhere.having(*elsewhere.decision(copy(), recorded).events)
    assert tags(elsewhere, "a2") == {EN: ("disabled",), DE: ("disabled",)}


@pytest.mark.parametrize(
    ("id_", "refusal"),
    [("root", errors.NodeAggregateIsRoot), ("a-main", errors.NodeAggregateIsTethered)],
)
def test_roots_and_tethered_nodes_cannot_be_tagged_removed(id_, refusal):
    scenario, command = given(s.page("a")), s.tag(id_, tag="removed")
    with pytest.raises(refusal):
        scenario.when(command)
    assert scenario.when(s.disable(id_))
    # A draft from before the rule can still be rebased, and mended.
    scenario.having(*scenario.decision(command, recorded=[]).events)
    assert tags(scenario.after(s.untag(id_, tag="removed")), id_)[EN] == ()
