"""Roots, nodes, variants and copies."""

import pytest
from msgspec.structs import replace

from tests import site as s
from tests.rules.given import HERE, Scenario, given, outline, succeeding
from tests.site import DE, EN, FR
from treering import Point, commands, errors
from treering.model import events as e

Created = e.NodeAggregateWithNodeWasCreated
TETHERED = e.Classification.TETHERED


def root(id_, node_type):
    return replace(s.ROOT, node_aggregate_id=id_, node_type_name=node_type)


def test_a_root_covers_every_point():
    (event,) = Scenario().when(s.ROOT)
    assert outline([event]) == [(e.RootNodeAggregateWithNodeWasCreated, "root")]
    assert set(event.covered_dimension_space_points) == {EN, DE, FR}


def test_a_node_covers_its_specializations_and_gets_its_defaults():
    created, *_ = given().when(s.create("a", "root", "Site:Article", name="news", title="News"))
    assert created == Created(
        **HERE,
        node_aggregate_id="a",
        node_type_name="Site:Article",
        origin_dimension_space_point=EN,
        succeeding_siblings_for_coverage=(e.Sibling(EN), e.Sibling(DE)),
        parent_node_aggregate_id="root",
        node_name="news",
        initial_property_values={
            "layout": e.PropertyValue("wide", "string"),
            "title": e.PropertyValue("News", "string"),
        },
        node_aggregate_classification=e.Classification.REGULAR,
    )


def test_a_tethered_child_gets_an_id_that_the_recorded_command_keeps():
    decision = given().decision(replace(s.page("a"), tethered_descendant_node_aggregate_ids={}))
    _, child = decision.events
    assert (child.node_aggregate_id, child.parent_node_aggregate_id) == ("new-1", "a")
    assert (child.node_name, child.node_aggregate_classification) == ("main", TETHERED)
    assert decision.command.tethered_descendant_node_aggregate_ids == {"main": "new-1"}


def test_where_its_sibling_is_missing_a_node_goes_before_the_next_one():
    scenario = given(s.folder("a"), s.folder("b"), s.remove("a", at=DE, strategy=s.BELOW))
    (event,) = scenario.when(s.folder("c", before="a"))
    assert succeeding(event.succeeding_siblings_for_coverage) == {EN: "a", DE: "b"}


@pytest.mark.parametrize(
    ("source", "target", "kind", "coverage"),
    [
        (EN, DE, e.NodeSpecializationVariantWasCreated, [DE]),
        (DE, EN, e.NodeGeneralizationVariantWasCreated, [EN]),
        (FR, EN, e.NodePeerVariantWasCreated, [EN, DE]),
    ],
)
def test_a_variant_takes_its_tethered_children_along(source, target, kind, coverage):
    events = given(s.page("a", at=source)).when(s.vary("a", target, source=source))
    assert outline(events) == [(kind, "a"), (kind, "a-main")]
    for event in events:
        assert (event.source_origin, event.target_origin) == (source, target)
        assert list(succeeding(event.siblings)) == coverage


def test_a_copy_creates_the_subtree_with_new_ids():
    scenario = given(s.page("a"), s.text("t", "a", text="Hello"))
    top, main, text = scenario.when(s.copy("a", "root", ids={"a": "b"}, at=FR, name="copy"))
    assert [(x.node_aggregate_id, x.parent_node_aggregate_id) for x in (top, main, text)] == [
        *(("b", "root"), ("new-1", "b"), ("new-2", "new-1"))
    ]
    assert (top.node_name, main.node_aggregate_classification) == ("copy", TETHERED)
    assert text.initial_property_values == {"text": e.PropertyValue("Hello", "string")}
    assert text.origin_dimension_space_point == FR


def test_a_copy_that_is_run_again_creates_the_same_though_its_source_is_gone():
    scenario, command = given(s.page("a")), s.copy("a", "root")
    events = scenario.when(command)
    assert list(scenario.after(s.remove("a")).decision(command, events).events) == events


@pytest.mark.parametrize(
    ("command", "refusal"),
    [
        (root("a", "Site:Root"), errors.NodeAggregateCurrentlyExists),
        (root("x", "Site:Root"), errors.RootNodeAggregateTypeIsAlreadyOccupied),
        (root("x", "Site:Page"), errors.NodeTypeIsNotOfTypeRoot),
        (
            commands.UpdateRootNodeAggregateDimensions(node_aggregate_id="a"),
            errors.NodeAggregateIsNotRoot,
        ),
        (s.folder("a"), errors.NodeAggregateCurrentlyExists),
        (s.folder("x", "nobody"), errors.NodeAggregateCurrentlyDoesNotExist),
        (s.folder("x", at=Point(language="it")), errors.DimensionSpacePointNotFound),
        (s.folder("x", "a", at=FR), errors.NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint),
        (s.folder("x", name="taken"), errors.NodeNameIsAlreadyCovered),
        (s.folder("x", "a-main"), errors.NodeConstraintException),
        (s.folder("x", rank="first"), errors.PropertyCannotBeSet),
        (s.create("x", "a", "Site:Text"), errors.NodeConstraintException),
        (s.create("x", "root", "Site:Unknown"), errors.NodeTypeNotFound),
        (s.create("x", "root", "Site:Document"), errors.NodeTypeIsAbstract),
        (s.create("x", "root", "Site:Root"), errors.NodeTypeIsOfTypeRoot),
        (s.vary("root", FR), errors.NodeAggregateIsRoot),
        (s.vary("a-main", FR), errors.NodeAggregateIsTethered),
        (s.vary("a", FR, source=DE), errors.DimensionSpacePointIsNotYetOccupied),
        (s.vary("a", EN), errors.DimensionSpacePointIsAlreadyOccupied),
        (s.vary("t", FR), errors.NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint),
        (s.copy("root", "a"), errors.NodeTypeIsOfTypeRoot),
        (s.copy("t", "a"), errors.NodeConstraintException),
        (s.copy("a", "root", name="taken"), errors.NodeNameIsAlreadyCovered),
        (s.copy("a", "root", ids={"a-main": "t"}), errors.NodeAggregateCurrentlyExists),
    ],
)
def test_refusals(command, refusal):
    scenario = given(s.page("a", name="taken"), s.text("t", "a"))
    with pytest.raises(refusal):
        scenario.when(command)
