"""Properties, references, names and types."""

import pytest

from tests import site as s
from tests.rules.given import HERE, given, outline
from tests.site import DE, EN, FR
from treering import errors
from treering.model import events as e

# Allows no children but its tethered one, and has no title.
BARE = {
    "Site:Bare": {
        "childNodes": {"box": {"type": "Site:Area"}},
        "constraints": {"nodeTypes": {"*": False}},
    }
}


def test_a_property_is_set_or_unset_wherever_its_node_shows():
    assert given(s.folder("a", slug="a")).when(s.edit("a", title="A", slug=None)) == [
        e.NodePropertiesWereSet(
            **HERE,
            node_aggregate_id="a",
            origin_dimension_space_point=EN,
            affected_dimension_space_points=(EN, DE),
            property_values={"title": e.PropertyValue("A", "string")},
            properties_to_unset=("slug",),
        )
    ]


def test_a_property_reaches_the_variants_in_its_scope():
    scenario = given(s.folder("a"), s.vary("a", DE), s.vary("a", FR))
    events = scenario.when(s.edit("a", title="A", slug="a", rank=1))
    assert {x.origin_dimension_space_point: set(x.property_values) for x in events} == {
        EN: {"title", "slug", "rank"},
        DE: {"slug", "rank"},
        FR: {"rank"},
    }


def test_references_keep_their_order_and_properties():
    scenario = given(s.folder("a"), s.folder("b"), s.folder("c"))
    note = {"note": e.PropertyValue("See", "string")}
    targets = (e.StoredReference("c", note), e.StoredReference("b", note))
    assert scenario.when(s.refer("a", "c", "b", note="See")) == [
        e.NodeReferencesWereSet(
            **HERE,
            node_aggregate_id="a",
            affected_source_origin_dimension_space_points=(EN,),
            references=(e.ReferenceGroup("related", targets),),
        )
    ]


def test_a_name_need_only_be_free_among_siblings():
    scenario = given(s.folder("a", name="news"), s.folder("b", "a"))
    assert scenario.when(s.rename("b", "news")) == [
        e.NodeAggregateNameWasChanged(**HERE, node_aggregate_id="b", new_node_name="news")
    ]


def test_a_new_type_brings_its_defaults_and_tethered_children():
    changed, defaults, aside = given(s.page("a")).when(s.retype("a", "Site:Article"))
    assert changed == e.NodeAggregateTypeWasChanged(
        **HERE, node_aggregate_id="a", new_node_type_name="Site:Article"
    )
    assert defaults.property_values == {"layout": e.PropertyValue("wide", "string")}
    assert (aside.parent_node_aggregate_id, aside.node_name) == ("a", "aside")


def test_a_new_type_drops_what_it_does_not_allow():
    scenario = given(s.page("a", title="A"), s.folder("b", "a")).configured(BARE)
    events = scenario.when(s.retype("a", "Site:Bare"))
    assert outline(events) == [
        (e.NodeAggregateTypeWasChanged, "a"),
        (e.NodePropertiesWereSet, "a"),
        (e.NodeAggregateWasRemoved, "b"),
        (e.NodeAggregateWasRemoved, "a-main"),
        (e.NodeAggregateWithNodeWasCreated, "new-1"),
    ]
    assert events[1].properties_to_unset == ("title",)


@pytest.mark.parametrize(
    ("command", "refusal", "reason"),
    [
        (s.edit("root"), errors.NodeAggregateIsRoot, None),
        (s.edit("a", at=DE, title="A"), errors.DimensionSpacePointIsNotYetOccupied, None),
        (s.edit("a", colour="red"), errors.PropertyCannotBeSet, "undeclared"),
        (s.edit("a", title=1), errors.PropertyCannotBeSet, "wrong_type"),
        (s.refer("a", "nobody"), errors.NodeAggregateCurrentlyDoesNotExist, None),
        (s.refer("a", "root"), errors.NodeAggregateIsRoot, None),
        (s.refer("a", "fr"), errors.NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint, None),
        (s.refer("a", "b", "b"), errors.InvalidArgumentException, "duplicate_target"),
        (s.refer("a", "b", name="other"), errors.ReferenceCannotBeSet, "undeclared"),
        (s.refer("a", "b", colour="red"), errors.ReferenceCannotBeSet, "undeclared_property"),
        (s.refer("t", "a", "b", name="link"), errors.ReferenceCannotBeSet, "max_items"),
        (s.rename("root", "x"), errors.NodeAggregateIsRoot, None),
        (s.rename("a-main", "x"), errors.NodeAggregateIsTethered, None),
        (s.rename("b", "main"), errors.NodeNameIsAlreadyCovered, None),
        (s.retype("a-main", "Site:Folder"), errors.NodeAggregateIsTethered, None),
        (s.retype("a", "Site:Document"), errors.NodeTypeIsAbstract, None),
        (s.retype("a", "Site:Article"), errors.NodeAggregateIsUntethered, None),
        (s.retype("b", "Site:Text"), errors.NodeConstraintException, "parent"),
        (s.retype("t", "Site:Folder"), errors.NodeConstraintException, "grandparent"),
        (
            s.retype("a", "Site:Text", strategy="happypath"),
            errors.NodeConstraintException,
            "parent",
        ),
    ],
)
def test_refusals(command, refusal, reason):
    scenario = given(
        s.page("a"), s.text("t", "a"), s.folder("b", "a", name="aside"), s.folder("fr", at=FR)
    )
    with pytest.raises(refusal) as raised:
        scenario.when(command)
    assert raised.value.details.get("reason") == reason


def test_what_is_no_longer_declared_can_be_unset_but_not_set():
    old = {"properties": {"blurb": {}}, "references": {"seeAlso": {}}}
    scenario = given().configured({"Site:Page": old}).after(s.page("a", blurb="Old"), s.page("b"))
    scenario.after(s.refer("a", "b", name="seeAlso")).configured()
    with pytest.raises(errors.PropertyCannotBeSet):
        scenario.when(s.edit("a", blurb="New"))
    with pytest.raises(errors.ReferenceCannotBeSet):
        scenario.when(s.refer("a", "b", name="seeAlso"))

    clear = s.refer("a", name="seeAlso")
    scenario.after(s.edit("a", blurb=None, title="A"), clear)
    node = scenario.aggregate("a").nodes[EN]
    assert ("blurb" in node.properties, node.properties["title"], node.links) == (False, "A", ())
    # A name that the node never had is a slip, except to a rebase whose base has cleared it too.
    with pytest.raises(errors.ReferenceCannotBeSet):
        scenario.when(clear)
    assert scenario.decision(clear, recorded=[]).events
