import pytest

from treering import errors
from treering._server.config.configuration import build_configuration
from treering.model.node_type_declarations import build_node_types

LAYOUT = {"type": "integer", "defaultValue": 1, "scope": "nodeAggregate", "ui": {"a": 1, "b": 1}}


def settings(**presets):
    return {"Neos": {"Neos": {"nodeTypes": {"presets": presets}}}}


def preset(name, **more):
    return {"options": {"preset": name}} | more


def build(*documents):
    return build_node_types((f"file{n}.yaml", each) for n, each in enumerate(documents, 1))


def test_declared_and_inherited_keys_win_over_the_preset():
    types = build(
        {
            "Base": {"properties": {"layout": {"defaultValue": 2}}},
            "Card": {
                "superTypes": {"Base": True},
                "properties": {"layout": preset("shared.layout", ui={"b": 2})},
            },
        },
        settings(properties={"shared": {"layout": LAYOUT}}),
    )
    layout = types["Card"].properties["layout"]
    assert (layout.declared_type, layout.default, layout.scope) == ("integer", 2, "nodeAggregate")
    assert types["Card"].declaration["properties"]["layout"]["ui"] == {"a": 1, "b": 2}
    assert "Neos" not in types


def test_an_heir_can_choose_another_preset_and_keeps_nothing_of_the_first():
    types = build(
        settings(properties={"layout": LAYOUT}),
        settings(properties={"links": {"type": "references"}}),
        {
            "Base": {"properties": {"it": preset("layout")}},
            "Heir": {"superTypes": {"Base": True}, "properties": {"it": preset("links")}},
        },
    )
    assert list(types["Base"].properties) == ["it"]
    assert (types["Heir"].properties, types["Heir"].references["it"].scope) == ({}, "node")


def test_a_preset_makes_a_tethered_child():
    area = {"type": "Box", "constraints": {"nodeTypes": {"*": False}}}
    types = build(
        settings(childNodes={"area": area}),
        {"Box": {}, "Card": {"childNodes": {"body": preset("area"), "gone": None}}},
    )
    [(name, child)] = types["Card"].tethered_children.items()
    assert (name, child.node_type_name, child.constraints.entries) == ("body", "Box", {"*": False})


@pytest.mark.parametrize(
    ("name", "advice"),
    [("shared.layuot", "Did you mean 'shared.layout'?"), ("area", "presets.properties.area under")],
)
def test_an_unknown_preset_is_refused_by_name(name, advice):
    known = settings(properties={"shared": {"layout": LAYOUT}}, childNodes={"area": {"type": "A"}})
    with pytest.raises(errors.NodeConfigurationException) as refusal:
        build(known, {"Card": {"properties": {"it": preset(name)}}})
    assert f"file2.yaml: Card: properties.it.options.preset: There is no preset {name!r}" in str(
        refusal.value
    )
    assert advice in str(refusal.value)


def test_a_whole_package_gives_its_node_types_and_presets_and_nothing_else(tmp_path):
    presets = "Neos: {Neos: {nodeTypes: {presets: {properties: {size: {defaultValue: %s}}}}}}"
    files = {
        "composer.json": "{}",
        "NodeTypes/Card.yaml": "Acme:Card: {properties: {size: {options: {preset: size}}}}",
        "NodeTypes/Settings.yaml": "Acme:Settings: {}",
        "Configuration/NodeTypes.Old.yaml": "Acme:Old: {}",
        "Configuration/Settings.yaml": "{Acme: {Shop: {open: true}}, Neos: {Flow: {}}}",
        "Configuration/Settings.Presets.yaml": presets % "large",
        "Configuration/Testing/Settings.yaml": presets % "small",
        "Configuration/Routes.yaml": "- name: feed",
        "Configuration/Policy.yaml": "roles: {}",
        "Migrations/ContentRepository/Version20310504093000.yaml": "migration: []",
    }
    for name, text in files.items():
        file = tmp_path / "packages/Acme.Site" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    document = {"repositories": {"default": {"nodeTypes": ["packages"]}}}
    configuration = build_configuration(document, tmp_path / "treering.yaml")
    types = configuration.repositories["default"].model.node_types
    assert sorted(types) == [
        "Acme:Card",
        "Acme:Old",
        "Acme:Settings",
        "Neos.ContentRepository:Root",
    ]
    assert types["Acme:Card"].properties["size"].default == "large"
