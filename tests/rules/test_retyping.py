"""Changing a type under constraints, and whose rule a refusal names."""

import pytest
from msgspec.structs import replace

from tests import site as s
from tests.rules.given import given, outline
from tests.site import DE, EN
from treering import errors
from treering.model import events as e


def allowing(*names, **others):
    return {"constraints": {"nodeTypes": {"*": False} | dict.fromkeys(names, True) | others}}


def document(main, **rest):
    return {"superTypes": {"Site:Document": True}, "childNodes": {"main": main}} | rest


STRICT = {"constraints": {"nodeTypes": {"Site:Area": False, "Frame": False}}}
TYPES = {
    "Video": {},
    "Frame": allowing("Site:Text") | {"childNodes": {"inner": {"type": "Site:Area"}}},
    "Strict": document({"type": "Site:Area"}, **STRICT),
    "Framed": document({"type": "Frame"}, **STRICT),
    "Reframed": {"superTypes": {"Framed": True}},
    "Cinema": document({"type": "Site:Area", "constraints": {"nodeTypes": {"Video": True}}}),
    "Theatre": {"superTypes": {"Cinema": True}},
    "Silent": document({"type": "Site:Area", "constraints": {"nodeTypes": {"Site:Text": False}}}),
    "Shelf": {
        "superTypes": {"Site:Document": True},
        "constraints": {"nodeTypes": {"Site:Document": False, "Shelf": True}},
    },
}
RETYPED = [(e.NodeAggregateTypeWasChanged, "a")]


def with_a(node_type, *commands):
    return given().configured(TYPES).after(s.create("a", "root", node_type), *commands)


@pytest.mark.parametrize("strategy", ["happypath", "promisedCascade", "delete"])
@pytest.mark.parametrize(
    ("old", "content", "new"),
    [
        ("Site:Page", "Site:Text", "Strict"),
        ("Framed", "Site:Text", "Reframed"),
        ("Cinema", "Video", "Theatre"),
    ],
)
def test_what_the_new_type_could_be_created_with_is_no_obstacle(strategy, old, content, new):
    scenario = with_a(old, s.create("x", "a-main", content))
    assert outline(scenario.when(s.retype("a", new, strategy=strategy))) == RETYPED


@pytest.mark.parametrize(
    ("page", "content", "named"),
    [
        ("Site:Page", "Video", "Site:Area"),
        ("Silent", "Video", "Site:Area"),
        ("Silent", "Site:Text", "Silent"),
    ],
)
def test_a_refusal_names_the_type_whose_rule_it_was(page, content, named):
    problem = f"^The constraints of {named} do not allow a {content}"
    scenario = with_a(page, s.create("b", "root", "Cinema"), s.create("x", "b-main", content))
    for refused in (
        s.create("y", "a-main", content),
        s.move("x", "a-main"),
        s.copy("x", "a-main"),
        s.retype("b", page, strategy="happypath"),
    ):
        with pytest.raises(errors.NodeConstraintException, match=problem):
            scenario.when(refused)


def test_a_promised_cascade_counts_on_children_of_the_same_type_alone():
    scenario = with_a("Site:Folder", s.folder("b", "a"))
    with pytest.raises(errors.NodeConstraintException):
        scenario.when(s.retype("a", "Shelf", strategy="happypath"))
    cascade = s.retype("a", "Shelf", strategy="promisedCascade")
    assert outline(scenario.when(cascade)) == RETYPED
    with pytest.raises(errors.NodeConstraintException, match="Site:Page"):
        scenario.after(s.page("c", "a")).when(cascade)


def test_misfits_can_be_tagged_instead_of_removed():
    scenario = with_a("Site:Page", s.folder("b", "a"), s.create("c", "a", "Shelf"))
    as_in_neos = s.retype("a", "Shelf", strategy="mark_with_tag:removed")
    events = scenario.when(replace(as_in_neos, strategy="markWithTag", tag="removed"))
    assert events == scenario.when(as_in_neos)
    assert outline(events) == [*RETYPED, (e.SubtreeWasTagged, "b"), (e.SubtreeWasTagged, "a-main")]
    assert (events[1].tag, set(events[1].affected_dimension_space_points)) == ("removed", {EN, DE})


@pytest.mark.parametrize(
    ("strategy", "tag"), [("markWithTag", None), ("delete", "old"), ("mark_with_tag:", None)]
)
def test_a_tag_goes_with_its_strategy_alone(strategy, tag):
    with pytest.raises(errors.InvalidArgumentException, match="tag"):
        with_a("Site:Page").when(replace(s.retype("a", "Shelf", strategy=strategy), tag=tag))
