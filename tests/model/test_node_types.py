import pytest

from treering import errors
from treering.model.node_type_declarations import build_node_types
from treering.model.node_types import ROOT_TYPE, Constraints
from treering.model.positioning import in_position_order
from treering.model.property_types import PropertyTypes, WrongType


def types(*documents):
    return build_node_types((f"file{n}.yaml", each) for n, each in enumerate(documents, 1))


def inherits(*names, **removed):
    return {"superTypes": dict.fromkeys(names, True) | removed}


def test_supertypes_merge_depth_first_and_the_own_declaration_comes_last():
    built = types(
        {
            "Base": {"abstract": True, "properties": {"a": {"defaultValue": "base"}, "b": {}}},
            "Left": inherits("Base") | {"properties": {"a": {"defaultValue": "left"}}},
            "Right": inherits("Base") | {"properties": {"b": {"type": "integer"}}},
            "Both": inherits("Left", "Right") | {"properties": {"b": {"defaultValue": 2}}},
        }
    )["Both"]
    assert built.properties["a"].default == "left"
    assert (built.properties["b"].declared_type, built.properties["b"].default) == ("integer", 2)
    assert not built.abstract


def test_a_removed_supertype_goes_even_when_inherited_indirectly():
    built = types(
        {
            "Mixin": {"properties": {"a": {}}},
            "Parent": inherits("Mixin"),
            "Child": inherits("Parent", Mixin=False),
            "Grandchild": inherits("Child"),
        }
    )
    for name in ("Child", "Grandchild"):
        assert not built[name].is_of_type("Mixin")
        assert built[name].properties == {}


def test_null_removes_a_child_or_reference_but_not_a_property():
    parent = {"properties": {"p": {}}, "references": {"r": {}}, "childNodes": {"c": {"type": "X"}}}
    nulls = {"properties": {"p": None}, "references": {"r": None}, "childNodes": {"c": None}}
    child = types({"Parent": parent, "Child": inherits("Parent") | nulls})["Child"]
    assert (list(child.properties), child.references, child.tethered_children) == (["p"], {}, {})


def test_a_later_file_is_merged_over_an_earlier_one():
    built = types({"A": {"properties": {"a": {}}}}, {"A": {"properties": {"b": {}}}}, {"A": []})
    assert list(built["A"].properties) == ["a", "b"]


def test_reference_properties_are_short_for_references():
    built = types(
        {"A": {"properties": {"one": {"type": "reference"}, "many": {"type": "references"}}}}
    )["A"]
    assert {name: each.max_items for name, each in built.references.items()} == {
        "one": 1,
        "many": None,
    }
    assert built.properties == {}


def test_tethered_children_get_valid_names_in_the_order_of_their_positions():
    children = {
        "Main Area": {"type": "X"},
        "footer": {"type": "X", "position": "end"},
        "teaser": {"type": "X", "position": "before side"},
        "side": {"type": "X"},
        "untyped": {},
        "Übersicht": {"type": "X", "position": "start"},
    }
    built = types({"A": {"childNodes": children}})["A"]
    assert list(built.tethered_children) == ["ubersicht", "main-area", "teaser", "side", "footer"]


@pytest.mark.parametrize(
    ("declaration", "error", "words"),
    [
        (
            {"superTypes": ["Final"]},
            errors.NodeConfigurationException,
            "superTypes: Expected a map",
        ),
        (inherits("Finel"), errors.NodeConfigurationException, "Did you mean 'Final'"),
        (inherits("Final"), errors.NodeTypeIsFinalException, "is final"),
        (inherits("A"), errors.NodeConfigurationException, "inherits from itself"),
        ({"childNodes": {"x": {"type": "A"}}}, errors.NodeConfigurationException, "contain itself"),
        (
            {"properties": {"x": {"scope": "all"}}},
            errors.NodeConfigurationException,
            "properties.x.scope",
        ),
        (
            {"properties": {"x": {}}, "references": {"x": {}}},
            errors.NodeConfigurationException,
            "both",
        ),
        (
            {"properties": {"x": {"type": "reference", "constraints": {}}}},
            errors.NodeConfigurationException,
            "under `references`",
        ),
        (
            {"constraints": {"nodeTypes": {"*": "no"}}},
            errors.NodeConfigurationException,
            "Expected `bool`",
        ),
    ],
)
def test_a_wrong_declaration_names_its_file_type_and_cause(declaration, error, words):
    with pytest.raises(error, match=f"^file2.yaml: A: .*{words}"):
        types({"Final": {"final": True}}, {"A": declaration})


@pytest.mark.parametrize(
    ("entries", "allowed"),
    [
        ({}, True),
        ({"Other": True}, False),
        ({"*": True}, True),
        ({"Leaf": True, "Near": False}, True),
        ({"Near": True, "Far": False, "*": False}, True),
        ({"Near": False, "Far": True}, False),
        ({"Near": True, "AlsoNear": False}, False),
    ],
)
def test_the_nearest_constraint_decides_and_a_tie_denies(entries, allowed):
    built = types(
        {"Far": {}, "Near": inherits("Far"), "AlsoNear": {}, "Leaf": inherits("Near", "AlsoNear")}
    )
    assert Constraints(entries).allows(built["Leaf"]) is allowed


def test_positions_order_by_edge_number_and_anchor():
    positions = {
        "a": None,
        "z": "end",
        "b": 5,
        "y": "before z",
        "s": "start",
        "c": "after a",
        "m": -1,
    }
    assert in_position_order(positions) == ["s", "m", "a", "c", "b", "y", "z"]
    with pytest.raises(errors.ConfigurationError, match="circle"):
        in_position_order({"a": "after b", "b": "after a"})


ASSET = {"__identifier": "a1"}


@pytest.mark.parametrize(
    ("declared", "name", "good", "bad"),
    [
        ("int", "integer", 3, True),
        ("integer", "integer", -3, 1.5),
        ("double", "float", 3, "3"),
        ("bool", "boolean", False, 0),
        ("Uri", "GuzzleHttp\\Psr7\\Uri", "/a", 1),
        ("array", "array", {"a": [1]}, "a"),
        ("array<int>", "array<int>", [1, 2], [1, "2"]),
        ("\\DateTime", "DateTimeImmutable", "2031-05-04T09:30:00+02:00", "2031-05-04T09:30:00"),
        ("Asset", "Asset", ASSET, "a1"),
        (
            "array<Neos\\Media\\Domain\\Model\\Image>",
            "array<Neos\\Media\\Domain\\Model\\Image>",
            [ASSET],
            ASSET,
        ),
        ("Price", "Price", {"amount": 3}, {}),
    ],
)
def test_values_must_fit_their_type_without_coercion(declared, name, good, bad):
    found = PropertyTypes({"Price": {"required": ["amount"]}}).find(declared)
    assert (found.name, found.accept(good)) == (name, good)
    with pytest.raises(WrongType):
        found.accept(bad)


def test_utc_is_written_as_an_offset_and_some_types_are_unknown():
    known = PropertyTypes()
    assert known.find("DateTime").accept("2031-05-04T09:30:00Z") == "2031-05-04T09:30:00+00:00"
    assert known.find("array<array>") is known.find("Money") is None


def test_the_built_in_root_type_is_concrete_unless_redeclared():
    assert not types()[ROOT_TYPE].abstract
    assert types({ROOT_TYPE: {"abstract": True}})[ROOT_TYPE].abstract
