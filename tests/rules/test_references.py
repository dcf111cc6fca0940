"""The references of several names in one command, and at creation."""

import pytest
from msgspec.structs import replace

from tests import site as s
from tests.rules.given import given
from tests.site import EN, FR, references
from treering import commands, errors
from treering._wire.convert import command_from_message, command_to_message
from treering.v1 import commands_pb2

OWNER = {
    "scope": "nodeAggregate",
    "constraints": {"maxItems": 1, "nodeTypes": {"Site:Folder": True}},
}
TYPES = {"Site:Document": {"references": {"owner": OWNER, "others": {}}}}
SOURCE = {"sourceNodeAggregateId": "a", "sourceOriginDimensionSpacePoint": {"language": "en"}}
LISTS = (references("related", "b", note="n"), references("owner", "b"))


def scenario():
    before = s.folder("a"), s.vary("a", FR), s.folder("b"), s.page("p"), s.folder("f", at=FR)
    return given().configured(TYPES).after(*before)


def setting(*lists):
    return commands.SetNodeReferences(
        source_node_aggregate_id="a",
        source_origin_dimension_space_point=EN,
        references_by_name=lists,
    )


def creating(*lists):
    return replace(s.folder("new"), references=lists)


def links(scenario, id_, origin=EN):
    return [(x.name, x.target, x.properties) for x in scenario.aggregate(id_).nodes[origin].links]


def test_each_name_has_its_own_scope_and_unnamed_ones_stay():
    done = scenario().after(s.refer("a", "p", name="others"), setting(*LISTS))
    assert links(done, "a", FR) == [("owner", "b", None)]
    done.after(setting(references("owner")))
    assert links(done, "a") == [("others", "p", None), ("related", "b", {"note": "n"})]


def test_a_node_is_created_with_its_references():
    done = scenario().after(creating(*LISTS, references("others")))
    assert links(done, "new") == [("owner", "b", None), ("related", "b", {"note": "n"})]


@pytest.mark.parametrize("command", [setting, creating])
@pytest.mark.parametrize(
    ("second", "problem"),
    [
        (references("related", "p"), "'related' is given more than once"),
        (references("others", "b", "b"), "lists 'b' more than once"),
        (references("ownr", "b"), "Did you mean 'owner'"),
        (references("owner", "b", "a"), "1 at most"),
        (references("owner", "p"), "cannot point to a Site:Page"),
        (references("others", "nobody"), "does not exist"),
        (references("others", "f"), "not visible"),
        (references("others", "root"), "is a root"),
        (references("others", "b", note="n"), "'note' is not declared"),
    ],
)
def test_every_list_is_checked(command, second, problem):
    with pytest.raises(errors.TreeringError, match=problem):
        scenario().when(command(LISTS[0], second))


def test_the_json_of_released_neos_is_read():
    as_in_neos = [
        {"referenceName": "related", "references": [{"target": "b", "properties": {"note": "n"}}]},
        {"referenceName": "owner", "references": [{"target": "b", "properties": None}]},
    ]
    parsed = commands.parse_command("SetNodeReferences", SOURCE | {"references": as_in_neos})
    assert parsed == setting(*LISTS) == commands.validated(replace(setting(), references=LISTS))


@pytest.mark.parametrize("command", [setting(*LISTS), creating(*LISTS), s.refer("a")])
def test_each_form_crosses_the_wire(command):
    command_to_message(command, message := commands_pb2.Command())
    assert command_from_message(message) == command


@pytest.mark.parametrize(
    "fields",
    [
        {"references": []},
        {"references": [{"target": "b"}]},
        {"referenceName": "related"},
        {"referenceName": "related", "references": [], "referencesByName": [{}]},
    ],
)
def test_an_incomplete_or_mixed_form_is_refused(fields):
    with pytest.raises(errors.InvalidArgumentException, match="Give either"):
        commands.parse_command("SetNodeReferences", SOURCE | fields)
