"""The property values of an export, as Neos needs them."""

import pytest

from command_service.exchange.neos_values import NeosValues
from command_service.exchange.registry import Registry
from treering.model.assets import Asset, AssetVariant
from treering.model.property_types import LINK

MEDIA = "Neos\\Media\\Domain\\Model\\"
REGISTRY = Registry(
    assets={"film": Asset(identifier="film", type="VIDEO", resource={})},
    variants={"wide": AssetVariant(identifier="wide", original_asset_identifier="quay")},
)
A_LINK = {"href": "node://a", "title": None, "target": None, "rel": [], "download": False}


def asset(id_, class_name=None):
    return {"__identifier": id_} | ({"__flow_object_type": class_name} if class_name else {})


def rewritten(type_, value):
    typed = {"value": value, "type": type_}
    NeosValues(REGISTRY).rewrite({"propertyValues": {"p": typed}})
    return typed["type"], typed["value"]


@pytest.mark.parametrize(
    ("stored", "value", "written"),
    [
        ("string", False, "string"),
        ("array", [asset("a")], "array"),
        ("array<int>", [1], "array<integer>"),
        ("array<string>", {"0": "a", "2": "c"}, "array<string>"),
        ("array<Uri>", ["/a"], "array<GuzzleHttp\\Psr7\\Uri>"),
        ("array<Asset>", [], f"array<{MEDIA}Asset>"),
        ("array<Link>", [A_LINK], f"array<{LINK}>"),
        (LINK, {"href": "/a"}, LINK),
        ("Link", {"url": "/a"}, "array"),
        ("\\Harbour\\Berth", {"number": 4}, "Harbour\\Berth"),
        ("Berth", {"number": 4}, "array"),
        ("Harbour:Colour", "red", "string"),
        ("array<Berth>", [{"number": 4}], "array"),
        ("DateTimeImmutable", "soon", "DateTimeImmutable"),
    ],
)
def test_a_type_gets_a_name_that_php_knows(stored, value, written):
    assert rewritten(stored, value) == (written, value)


def test_times_have_whole_seconds_and_minutes_of_offset():
    times = ["2031-05-04T09:30:00.5Z", "2031-05-04T09:30:00+02:00", "1890-01-01T12:00:00+00:53:28"]
    assert rewritten("array<DateTime>", times) == (
        "array<DateTimeImmutable>",
        ["2031-05-04T09:30:00+00:00", "2031-05-04T09:30:00+02:00", "1890-01-01T11:06:32+00:00"],
    )


@pytest.mark.parametrize(
    ("declared", "value", "class_name"),
    [
        ("ImageInterface", asset("a"), MEDIA + "Image"),
        ("ImageInterface", asset("wide", MEDIA + "Image"), MEDIA + "ImageVariant"),
        ("Asset", asset("film"), MEDIA + "Video"),
        ("Asset", asset("a", MEDIA + "Audio"), MEDIA + "Audio"),
        ("Asset", asset("a", MEDIA + "Asset"), MEDIA + "Document"),
        ("Asset", asset("film", "Harbour\\Film"), "Harbour\\Film"),
    ],
)
def test_an_asset_gets_its_concrete_class(declared, value, class_name):
    written = asset(value["__identifier"], class_name)
    assert rewritten(MEDIA + declared, value) == (MEDIA + declared, written)


def test_an_earlier_value_tells_the_class_also_to_a_references_property():
    values, typed = NeosValues(REGISTRY), {"value": asset("a"), "type": "Asset"}
    values.rewrite({"propertyValues": {"p": {"value": asset("a"), "type": MEDIA + "Image"}}})
    assert values.rewrite({"references": [{"references": [{"properties": {"p": typed}}]}]}) == ["a"]
    assert typed == {"value": asset("a", MEDIA + "Image"), "type": MEDIA + "Asset"}
