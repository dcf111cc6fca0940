"""Moves, tags, removals and changes of the dimensions."""

import pytest

from tests import site as s
from tests.rules.given import HERE, given, succeeding
from tests.site import DE, EN, FR
from treering import Point, commands, errors
from treering.model import events as e

IT, CH = Point(language="it"), Point(language="ch")
WIDER = {"language": {"values": {"en": {"specializations": {"de": {}, "ch": {}}}, "it": {}}}}
Move, Shine = commands.MoveDimensionSpacePoint, commands.AddDimensionShineThrough


def everywhere(*ids):
    return given(*(x for id_ in ids for x in (s.folder(id_), s.vary(id_, FR))))


@pytest.mark.parametrize(
    ("strategy", "points"),
    [("scatter", {EN}), ("gatherSpecializations", {EN, DE}), ("gatherAll", {EN, DE, FR})],
)
def test_a_move_reaches_the_points_of_its_strategy(strategy, points):
    (event,) = everywhere("a", "b").when(s.move("a", "b", strategy=strategy))
    assert (event.node_aggregate_id, event.new_parent_node_aggregate_id) == ("a", "b")
    assert succeeding(event.succeeding_siblings_for_coverage) == dict.fromkeys(points)


@pytest.mark.parametrize("place", [{"before": "b"}, {"after": "a"}], ids=str)
def test_a_move_finds_its_place_among_the_siblings_at_each_point(place):
    scenario = everywhere("a", "b", "c", "d").after(s.remove("b", at=FR, strategy=s.BELOW))
    (event,) = scenario.when(s.move("d", **place))
    assert event.new_parent_node_aggregate_id is None
    assert succeeding(event.succeeding_siblings_for_coverage) == {EN: "b", DE: "b", FR: "c"}


@pytest.mark.parametrize(
    ("command", "kind", "tag"),
    [
        (s.tag("a", tag="new", strategy=s.BELOW), e.SubtreeWasTagged, "new"),
        (s.untag("a", tag="old", strategy=s.BELOW), e.SubtreeWasUntagged, "old"),
        (s.disable("a", strategy=s.BELOW), e.SubtreeWasTagged, "disabled"),
    ],
)
def test_a_tag_changes_at_the_selected_points(command, kind, tag):
    assert everywhere("a").after(s.tag("a", tag="old")).when(command) == [
        kind(**HERE, node_aggregate_id="a", affected_dimension_space_points=(EN, DE), tag=tag)
    ]


def test_enabling_takes_the_tag_from_all_variants():
    (event,) = everywhere("a").after(s.disable("a")).when(s.enable("a"))
    assert (type(event), event.tag) == (e.SubtreeWasUntagged, "disabled")
    assert set(event.affected_dimension_space_points) == {EN, DE, FR}


def test_a_tag_that_changes_nothing_makes_no_event():
    scenario = given(s.folder("a"), s.folder("b", "a"), s.disable("a"))
    assert scenario.when(s.disable("a")) == scenario.when(s.enable("b")) == []


@pytest.mark.parametrize(
    ("strategy", "occupied", "covered"),
    [(s.BELOW, {EN}, {EN, DE}), (s.ALL, {EN, FR}, {EN, DE, FR})],
)
def test_a_removal_is_one_event_for_the_subtree(strategy, occupied, covered):
    scenario = everywhere("a").after(s.folder("b", "a"))
    (event,) = scenario.when(s.remove("a", strategy=strategy))
    assert (type(event), event.node_aggregate_id) == (e.NodeAggregateWasRemoved, "a")
    assert set(event.affected_occupied_dimension_space_points) == occupied
    assert set(event.affected_covered_dimension_space_points) == covered


def test_content_follows_a_change_of_the_dimensions():
    scenario = given().configured(dimensions=WIDER)
    assert scenario.when(Move(source=FR, target=IT)) == [
        e.DimensionSpacePointWasMoved(**HERE, source=FR, target=IT)
    ]
    assert scenario.when(Shine(source=EN, target=CH)) == [
        e.DimensionShineThroughWasAdded(**HERE, source=EN, target=CH)
    ]


@pytest.mark.parametrize(
    ("command", "refusal"),
    [
        (s.move("root", "a"), errors.NodeAggregateIsRoot),
        (s.move("a-main", "b"), errors.NodeAggregateIsTethered),
        (s.move("a", "b"), errors.NodeAggregateIsDescendant),
        (s.move("b", "a-main"), errors.NodeConstraintException),
        (s.move("b", "root"), errors.NodeNameIsAlreadyCovered),
        (s.move("b", "de"), errors.NodeAggregateDoesCurrentlyNotCoverDimensionSpacePointSet),
        (s.move("b", before="a"), errors.NodeAggregateIsNoSibling),
        (s.move("de", "a", before="a", at=DE), errors.NodeAggregateIsNoChild),
        (s.disable("nobody"), errors.NodeAggregateCurrentlyDoesNotExist),
        (s.disable("de"), errors.NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint),
        (s.remove("a-main"), errors.TetheredNodeAggregateCannotBeRemoved),
        (s.remove("de"), errors.NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint),
        (Move(source=FR, target=EN), errors.DimensionSpacePointAlreadyExists),
        (Move(source=FR, target=Point(language="es")), errors.DimensionSpacePointNotFound),
        (Shine(source=EN, target=IT), errors.DimensionSpacePointIsNoSpecialization),
    ],
)
def test_refusals(command, refusal):
    scenario = given(s.page("a", name="x"), s.folder("b", "a", name="x"), s.folder("de", at=DE))
    with pytest.raises(refusal):
        scenario.configured(dimensions=WIDER).when(command)
