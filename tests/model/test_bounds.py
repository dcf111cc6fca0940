"""No short configuration makes the start take endless time or memory."""

import pytest

from treering import errors, limits
from treering._wire.yaml_files import read_yaml
from treering.model.dimensions import Dimensions
from treering.model.filters import NodeFilter, Ordering, ReferenceFilter
from treering.model.node_type_declarations import build_node_types
from treering.model.property_types import PropertyTypes, WrongType
from treering.v1 import query_service_pb2 as pb


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "file.yaml").write_text(text)
        return read_yaml(tmp_path / "file.yaml")

    return read


def doubling(first, template, levels=60):
    lines = (f"n{n}: &n{n} {template.replace('*', f'*n{n - 1}')}" for n in range(1, levels))
    return "\n".join([f"n0: &n0 {first}", *lines])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (doubling("{k: 1}", "{<<: [*, *]}"), "more than 1,000,000 values"),
        (doubling("[1]", "{? [*, *] : 1}"), "more than 1,000,000 values"),
        (doubling("[1]", "!!pairs [a: *, a: *]"), "more than 1,000,000 values"),
        (doubling("x" * 10_000, "[*, *]", levels=15), "more than 50,000,000 characters"),
        ("&self {<<: *self}", "nested too deeply"),
        ("a: !!bool perhaps", "not valid YAML"),
    ],
    ids=["merges", "keys", "pairs", "text", "circle", "tag"],
)
def test_a_yaml_file_is_refused_before_it_expands(read, text, words):
    with pytest.raises(errors.ConfigurationError, match=f"file.yaml: .*{words}"):
        read(text)


def test_aliases_and_merge_keys_work_up_to_the_limit(read, monkeypatch):
    text = "a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}"
    monkeypatch.setattr(limits, "YAML_VALUES", 9)
    assert read(text) == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}}
    with pytest.raises(errors.ConfigurationError, match="more than 9 values"):
        read(f"{text}\nc: 4")


def types(declarations):
    return build_node_types([("file.yaml", declarations)])


def having(type_name, count):
    return {"childNodes": {f"c{n}": {"type": type_name} for n in range(count)}}


def test_a_node_type_has_a_thousand_tethered_descendants_at_most():
    fitting = {"Page": having("Row", 10), "Row": having("Cell", 99), "Cell": {}}
    assert len(types(fitting)["Page"].tethered_children) == 10
    heir = {"superTypes": {"Page": True}, "childNodes": {"one-more": {"type": "Cell"}}}
    with pytest.raises(errors.ConfigurationError, match=r"file.yaml: Heir: .*1,000 .* has 1,001"):
        types(fitting | {"Heir": heir})


@pytest.mark.parametrize(("width", "depth"), [(2, 60), (1, 1_100)])
def test_tethered_trees_are_counted_without_being_walked(width, depth):
    with pytest.raises(errors.ConfigurationError, match="1,000 tethered descendants at most"):
        types({f"T{n}": having(f"T{n + 1}", width) for n in range(depth)})


def inheriting(*names):
    return {"superTypes": dict.fromkeys(names, True)}


def test_diamonds_of_inheritance_are_resolved_once():
    ladder = {f"{x}{n}": inheriting(f"a{n + 1}", f"b{n + 1}") for n in range(40) for x in "ab"}
    assert len(types(ladder | {"a40": {}, "b40": {}})["a0"].distances) == 81


def test_inheritance_multiplies_a_declaration_only_so_far():
    heirs = {f"T{n}": inheriting("Base") for n in range(300)}
    with pytest.raises(errors.ConfigurationError, match="With what they inherit"):
        types({"Base": {"label": "x" * 1_000_000}} | heirs)
    with pytest.raises(errors.ConfigurationError, match="may have 500 at most"):
        types({f"T{n}": inheriting(f"T{n + 1}") for n in range(2_000)})


def test_constraints_between_many_dimensions_are_worked_out_once_for_each_value(monkeypatch):
    asked = []
    monkeypatch.setattr(
        "treering.model.dimensions.DimensionValue.permits", lambda *x: not asked.append(x)
    )
    names = [f"d{n}" for n in range(8)]
    value = {"constraints": {name: {"*": True} for name in names}}
    dimensions = Dimensions({name: {"values": {"a": value, "b": value}} for name in names})
    assert (len(dimensions.points), len(asked)) == (256, 16 * 14)


def test_a_repeated_part_of_a_schema_is_checked_once_and_still_applies(read):
    schemas = read(doubling("{type: string}", "{properties: {a: *, b: *}}", levels=15))
    found = PropertyTypes(schemas).find("n1")
    with pytest.raises(WrongType, match=r"\$\.b"):
        found.accept({"a": "text", "b": 1})
    with pytest.raises(errors.ConfigurationError, match="wrong: This is no JSON Schema"):
        PropertyTypes({"right": schemas["n1"], "wrong": {"allOf": [schemas["n1"], {"type": 5}]}})


@pytest.mark.parametrize("kind", [NodeFilter, ReferenceFilter])
def test_a_query_has_ten_orderings_at_most(kind):
    assert len(kind(ordering=(Ordering("title"),) * 10).ordering) == 10
    with pytest.raises(errors.LimitExceeded, match="10 orderings"):
        kind(ordering=(Ordering("title"),) * 11)


def test_the_worker_refuses_more_orderings_from_any_client(site):
    graph, ordering = site.client.graph, [{"property_name": "title"}] * 11
    request = pb.FindChildNodesRequest(node_aggregate_id="root", filter={"ordering": ordering})
    scope = pb.Scope(point={"coordinates": {"language": "en"}})
    with pytest.raises(errors.LimitExceeded, match="10 orderings"):
        next(graph.pages(graph.stub.FindChildNodes, request, scope))
