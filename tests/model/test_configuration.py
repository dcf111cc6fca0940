import pytest

from treering import errors
from treering._server.config.configuration import load_configuration

CONFIG = """\
presets:
  site:
    nodeTypes: [types]
    dimensions: {language: {values: {no: {}, 2: {}}}}
    commandHooks:
      first: app:First
      second: {class: "app:Second", options: {a: 1, b: 2}}

repositories:
  default:
    preset: site
  shop:
    preset: site
    commandHooks:
      first: null
      second: {options: {b: 3}}
      early: {class: "app:Early", position: before second}
    projections:
      contentGraph:
        catchUpHooks:
          contentCache: null
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "types/b").mkdir(parents=True)
    (tmp_path / "types/a.yaml").write_text("A: {properties: {p: {defaultValue: 2031-05-04}}}")
    (tmp_path / "types/b/later.yml").write_text("A: {properties: {q: {}}}")
    (tmp_path / "types/empty.yaml").write_text("# nothing yet\n")
    (tmp_path / "types/._a.yaml").write_bytes(b"\0\5\26")

    def load(content):
        (tmp_path / "treering.yaml").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return load_configuration(tmp_path / "treering.yaml").repositories

    return load


def test_a_repository_is_merged_over_its_preset(load):
    default, shop = load(CONFIG).values()
    assert [each.name for each in default.command_hooks[:2]] == ["first", "second"]
    assert [(x.name, x.settings.options) for x in shop.command_hooks[:2]] == [
        ("early", {}),
        ("second", {"a": 1, "b": 3}),
    ]
    hooks = [{each.name for each in x.projections["contentGraph"].hooks} for x in (default, shop)]
    assert hooks[0] - hooks[1] == {"contentCache"}


def test_folders_are_read_in_order_and_yaml_values_stay_text(load):
    model = load(CONFIG)["default"].model
    assert {name: x.default for name, x in model.node_types["A"].properties.items()} == {
        "p": "2031-05-04",
        "q": None,
    }
    assert [point["language"] for point in model.dimensions.points] == ["no", "2"]


def test_a_byte_order_mark_crlf_and_blank_lines_change_nothing(load):
    saved_on_windows = b"\xef\xbb\xbf\r\n" + CONFIG.replace("\n", "\r\n\r\n").encode()
    assert load(saved_on_windows)["shop"].fingerprint == load(CONFIG)["shop"].fingerprint


def test_an_empty_list_of_hooks_keeps_the_built_in_ones(load):
    loaded = load("repositories: {default: {projections: {contentGraph: {catchUpHooks: {}}}}}")
    assert "contentCache" in [
        each.name for each in loaded["default"].projections["contentGraph"].hooks
    ]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "nodeTypes:",
            "nodetypes:",
            "presets.site.nodetypes: This key is unknown. Did you mean 'nodeTypes'",
        ),
        ("repositories:", "repos:", "repos: This key is unknown. There are: pythonPath"),
        ("position:", "positon:", "shop.commandHooks.early.positon: .*Did you mean 'position'"),
        ("before second", "before secnd", "early.position: There is no hook 'secnd'"),
        ("before second", "first", "'first' is no position"),
        ("preset: site", "preset: sight", "default.preset: There is no preset 'sight'"),
        ("[types]", "[gone.yaml]", "nodeTypes: .*gone.yaml does not exist"),
        ("[types]", "3", "nodeTypes: Expected"),
        ("shop:", "Shop:", "repositories.Shop: Expected 2 to 15 of a-z"),
        ("shop:", "default:", "line 12: .*duplicate key"),
        ("    preset: site", "\tpreset: site", "line 11: .*indented with a tab"),
        ("dimensions: {", "dimensions:\xa0{", "line 4: .*no-break space"),
        ("contentGraph:", "contentgraph:", "Did you mean 'contentGraph'"),
        ("preset: site", "historyWindow: soon", "historyWindow: Expected a duration .* 'soon'"),
        ("preset: site", "historyWindow: 5", "historyWindow: Expected a duration with its unit"),
        ("preset: site", "preset:\xa0site\n    flows: []", "line 11: .*no-break space"),
    ],
)
def test_a_mistake_names_the_file_and_the_key_or_line(load, old, new, words):
    with pytest.raises(errors.ConfigurationError, match=f"treering.yaml.*{words}"):
        load(CONFIG.replace(old, new, 1))


def test_another_encoding_and_endless_aliases_are_refused(load):
    with pytest.raises(errors.ConfigurationError, match="line 2: This is not UTF-8"):
        load("# a\n# é\n".encode("latin-1"))
    with pytest.raises(errors.ConfigurationError, match="expands to more than"):
        load(
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))
        )
