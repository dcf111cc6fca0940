"""Adding, renaming and dropping points, in whichever order the commands come."""

import pytest

from tests import site as s
from tests.rules.given import HERE, given, outline
from tests.site import DE, EN, FR
from treering import Point, commands, errors
from treering.model import events as e

IT, CH = Point(language="it"), Point(language="ch")
UPDATE = commands.UpdateRootNodeAggregateDimensions(node_aggregate_id="root")
SHINE = commands.AddDimensionShineThrough(source=EN, target=CH)
ARCHIVE = {"Site:Archive": {"superTypes": {"Neos.ContentRepository:Root": True}}}
Removed, Updated = e.NodeAggregateWasRemoved, e.RootNodeAggregateDimensionsWereUpdated


def languages(*peers, fallbacks=("de",)):
    english = {"specializations": {each: {} for each in fallbacks}}
    return {"language": {"values": {"en": english} | {each: {} for each in peers}}}


def updated_by_0_1(*points):
    return Updated(**HERE, node_aggregate_id="root", covered_dimension_space_points=points)


def test_a_root_is_brought_to_the_points_that_are_configured_now():
    scenario = given(s.page("a"), s.vary("a", FR), s.page("f", "a", at=FR))
    assert outline(scenario.when(UPDATE)) == [(Updated, "root")]
    assert outline(scenario.configured(dimensions=languages()).when(UPDATE)) == [(Removed, "root")]
    scenario.configured(dimensions=languages("it"))
    assert outline(scenario.when(UPDATE)) == [(Removed, "root"), (Updated, "root")]
    scenario.after(UPDATE)
    assert set(scenario.aggregate("root").placements) == {EN, DE, IT}
    assert (list(scenario.aggregate("a-main").nodes), scenario.aggregate("f")) == ([EN], None)


@pytest.mark.parametrize("order", [(UPDATE, SHINE), (SHINE, UPDATE)], ids=["root first", "last"])
def test_a_new_fallback_gets_the_content_in_either_order(order):
    scenario = given(s.page("a"), s.disable("a"), s.page("b", before="a"))
    scenario.configured(ARCHIVE, languages("fr", fallbacks=["de", "ch"]))
    archive = commands.CreateRootNodeAggregateWithNode(
        node_aggregate_id="archive", node_type_name="Site:Archive"
    )
    scenario.after(archive, order[0], s.page("meanwhile"), order[1])
    assert scenario.children("root", CH) == ["b", "a", "meanwhile"]
    assert scenario.aggregate("a").placements[CH].tags == ("disabled",)
    assert sorted(scenario.children("", CH)) == ["archive", "root"]
    assert len({scenario.aggregate(x).placements[CH].sort_key for x in ("root", "archive")}) == 2


@pytest.mark.parametrize(
    "since",
    [(SHINE,), (SHINE, s.remove("b", at=CH, strategy=s.BELOW)), (UPDATE, s.folder("own", at=CH))],
    ids=["has it", "has removed some", "has its own"],
)
def test_shining_through_never_overrules_what_the_target_has(since):
    scenario = given(s.folder("a"), s.folder("b"))
    scenario.configured(dimensions=languages("fr", fallbacks=["de", "ch"])).after(*since)
    with pytest.raises(errors.DimensionSpacePointAlreadyExists):
        scenario.when(SHINE)


def test_what_0_1_has_left_without_a_root_can_be_removed_or_moved():
    def orphaned():
        scenario = given(s.page("a"), s.vary("a", FR), s.page("f", at=FR))
        return scenario.configured(dimensions=languages("it")).having(updated_by_0_1(EN, DE, IT))

    cleaned = orphaned().after(UPDATE)
    assert (set(cleaned.aggregate("a-main").placements), cleaned.aggregate("f")) == ({EN, DE}, None)
    moved = orphaned().after(commands.MoveDimensionSpacePoint(source=FR, target=IT), UPDATE)
    assert (moved.children("root", IT), moved.children("root", FR)) == (["a", "f"], [])


def test_a_point_is_not_dropped_while_another_shows_its_nodes():
    scenario = given(s.page("a", title="A"))
    scenario.configured(dimensions={"language": {"values": {"de": {}, "fr": {}}}})
    with pytest.raises(errors.DimensionSpacePointIsStillNeeded, match="variant"):
        scenario.when(UPDATE)
    scenario.after(s.vary("a", DE), UPDATE)
    assert list(scenario.aggregate("a").nodes) == list(scenario.aggregate("a-main").nodes) == [DE]


def test_a_further_dimension_does_not_cost_the_whole_site():
    two = s.DIMENSIONS | {"market": {"values": {"eu": {}}}}
    assert outline(given().configured(dimensions=two).when(UPDATE)) == [(Updated, "root")]
    with pytest.raises(errors.DimensionSpacePointIsStillNeeded, match="MoveDimensionSpacePoint"):
        given(s.page("a")).configured(dimensions=two).when(UPDATE)
