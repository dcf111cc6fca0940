"""Files, filters and transformations, without a database."""

from types import SimpleNamespace

import pytest

from tests import site as s
from tests.migrating.site import BOTH_TYPES, at, of_type, part, rename, step, wrap, write
from treering import errors, migrations
from treering.migrations import Aggregate, Node
from treering.migrations.files import read_files
from treering.migrations.functions import Loader
from treering.migrations.plan import Plan
from treering.model.content_model import ContentModel, ModelSource

MODEL = ContentModel.of("default", ModelSource(node_types=[BOTH_TYPES], dimensions=s.DIMENSIONS))
NO_ROOTS = SimpleNamespace(find_root_node_aggregates=list)


def aggregate(node_type="Site:Page", name="about", **variants):
    common = {"id": "a", "node_type_name": node_type, "name": name}
    origins = {x["language"]: x for x in s.POINTS}
    nodes = [
        Node(**common, origin=origins[x], covered_points=(origins[x],), properties=values)
        for x, values in variants.items()
    ]
    return Aggregate(**common, nodes=tuple(nodes))


@pytest.fixture
def plan(tmp_path):
    def plan(*steps, **functions):
        (file,) = read_files(write(tmp_path, *steps))
        return Plan(file.steps(Loader(tmp_path, functions)), MODEL, NO_ROOTS)

    return plan


def edits(plan, subject):
    found = plan.checked_edits(plan.work_on(subject))
    return [(x.origin_dimension_space_point["language"], x.property_values) for x in found]


MARK = part("AddNewProperty", newPropertyName="last", type="string", serializedValue="x")


@pytest.mark.parametrize(
    ("where", "matching"),
    [
        ([], "en de fr"),
        ([of_type("Site:Page")], "en de fr"),
        ([of_type("Site:Document")], ""),
        ([of_type("Site:Document", withSubTypes=True)], "en de fr"),
        ([of_type("Site:Document", withSubTypes=True, exclude=True)], ""),
        ([of_type("Gone:Type", exclude=True)], "en de fr"),
        ([part("NodeName", nodeName="About")], "en de fr"),
        ([part("NodeName", nodeName="other")], ""),
        ([at(s.EN)], "en"),
        ([at(s.EN, includeSpecializations=True)], "en de"),
        ([part("PropertyNotEmpty", propertyName="title")], "en"),
        ([part("PropertyValue", propertyName="title", serializedValue="0")], "de"),
        ([part("PropertyValue", propertyName="title", serializedValue=0)], ""),
        ([part("PropertyValue", propertyName="title", serializedValue=None)], ""),
        ([part("PropertyValue", propertyName="data", serializedValue=[True])], ""),
        ([part("PropertyValue", propertyName="data", serializedValue=[1])], "fr"),
        ([at(s.EN, s.DE), part("PropertyNotEmpty", propertyName="data")], ""),
    ],
)
def test_filters(plan, where, matching):
    subject = aggregate(en={"title": "A"}, de={"title": "0", "data": []}, fr={"data": [1]})
    assert {x for x, _ in edits(plan(step(MARK, where=where)), subject)} == set(matching.split())


@pytest.mark.parametrize(
    ("transformations", "before", "written"),
    [
        ([MARK], {"last": ""}, None),
        ([part("AddNewProperty", newPropertyName="last", type="", serializedValue=None)], {}, None),
        ([part("RemoveProperty", property="gone")], {"gone": 1}, {"gone": None}),
        ([part("RemoveProperty", property="gone")], {}, None),
        ([rename()], {"blurb": "b"}, {"blurb": None, "summary": "b"}),
        ([rename()], {"blurb": "b", "summary": ""}, {"blurb": None, "summary": "b"}),
        ([rename()], {"summary": "s"}, None),
        ([wrap(form="{current} & {current}")], {"title": "t"}, {"title": "t & t"}),
        (
            [part("ChangePropertyValue", property="title", search=".", replace="{current}")],
            {"title": "a.b"},
            {"title": "a{current}b"},
        ),
        ([part("ChangePropertyValue", property="title")], {"title": "t"}, {"title": "t"}),
        (
            [part("StripTagsOnProperty", property="title")],
            {"title": "<p a='>'>1 < 2 &amp;<!-- <b> --><br/>it's</p> x<y"},
            {"title": "1 < 2 &amp;it's x<y"},
        ),
        ([wrap(), wrap(form="{current}!")], {"title": "t"}, {"title": "[t]!"}),
        ([rename(), wrap("summary")], {"blurb": "b"}, {"blurb": None, "summary": "[b]"}),
        (
            [rename("first", "spare"), rename("last", "first"), rename("spare", "last")],
            {"first": "1", "last": "2"},
            {"first": "2", "last": "1"},
        ),
    ],
)
def test_transformations_build_on_each_other(plan, transformations, before, written):
    for steps in ([step(*transformations)], map(step, transformations)):
        assert edits(plan(*steps), aggregate(en=before)) == ([("en", written)] if written else [])


def test_filters_judge_the_content_as_it_was_and_a_dropped_value_can_still_be_renamed(plan):
    memos, notes = [of_type("Site:Memo")], [of_type("Site:Note")]
    retype = step(part("ChangeNodeType", newType="Site:Note"), where=memos)
    keep = step(rename("memo"), where=memos)
    for steps in ([retype, keep], [keep, retype]):
        planned = plan(*steps, step(MARK, where=notes))
        ((_, values),) = edits(planned, aggregate("Site:Memo", en={"memo": "m"}))
        assert {name: x for name, x in values.items() if x} == {"summary": "m"}


@pytest.mark.parametrize(
    ("transformation", "values", "error", "words"),
    [
        (rename(), {"blurb": "b", "summary": "s"}, errors.MigrationException, "holds both"),
        (wrap("rank"), {"rank": 1}, errors.MigrationException, "not stored as a string"),
        (rename(new="sumary"), {"blurb": "b"}, errors.PropertyCannotBeSet, "mean 'summary'"),
        (rename(new="rank"), {"blurb": "b"}, errors.PropertyCannotBeSet, "must be"),
    ],
)
def test_a_refusal_names_the_node(plan, transformation, values, error, words):
    with pytest.raises(error, match=f"The node 'a': .*{words}"):
        edits(plan(step(transformation)), aggregate(en=values))


def test_a_wide_scope_reaches_no_variant_that_the_filter_has_rejected(plan):
    subject = aggregate(de={"slug": "de", "rank": 1}, en={"slug": "en", "rank": 1})
    only_english = plan(step(wrap("slug"), where=[at(s.EN)]))
    assert edits(only_english, subject) == [("en", {"slug": "[en]"}), ("de", {"slug": "de"})]
    removal = part("RemoveProperty", property="rank")
    with pytest.raises(errors.MigrationException, match="variants share 'rank'"):
        edits(plan(step(removal, where=[at(s.EN)])), subject)
    assert edits(plan(step(removal)), subject) == [("en", {"rank": None}), ("de", {"rank": None})]


MOVE = part("MoveDimensionSpacePoint", **{"from": s.FR, "to": s.DE})
RETYPE = part("ChangeNodeType", newType="Site:Note")
Invalid = errors.InvalidMigrationConfiguration


@pytest.mark.parametrize(
    ("entry", "error", "words"),
    [
        ({"filter": [], "transformations": []}, Invalid, "Did you mean 'filters'"),
        ({"filters": of_type("A")}, Invalid, "must be a list"),
        (step({"type": "RemoveProperty", "setings": {}}), Invalid, "Did you mean 'settings'"),
        (step(part("RemoveProperty")), Invalid, "missing required field `property`"),
        (step(MARK, where=[of_type("A", withSubtypes=True)]), Invalid, "mean 'withSubTypes'"),
        (step(rename("a", "a")), Invalid, "must differ"),
        (step(part("RemoveNode", strategy="allVariants")), Invalid, "allVariants"),
        (step(part("RenameProprety")), errors.MigrationException, "mean 'RenameProperty'"),
        (step(part("nowhere:function")), errors.MigrationException, "No module named 'nowhere'"),
        (step(MARK, RETYPE), errors.InvalidMigrationFilterSpecified, "different levels"),
        (step(MOVE, where=[of_type("A")]), errors.InvalidMigrationFilterSpecified, "no filter"),
        (step(RETYPE, where=[at(s.EN)]), errors.InvalidMigrationFilterSpecified, "single nodes"),
    ],
)
def test_a_mistake_names_its_file_and_step(plan, entry, error, words):
    with pytest.raises(error, match=f"Version1.yaml, step 2: .*{words}"):
        plan(step(MARK), entry)


def test_a_folder_is_read_in_the_order_of_its_versions(tmp_path):
    (folder := tmp_path / "Migrations/ContentRepository").mkdir(parents=True)
    for version in (10, 9, 20240101000000):
        write(folder, version=version)
    (folder / "._Version9.yaml").write_bytes(b"\xff")
    assert [x.version for x in read_files(tmp_path)] == ["9", "10", "20240101000000"]
    (folder / "Version9.yml").write_text("migration: []")
    with pytest.raises(Invalid, match="have one version"):
        read_files(folder)


def test_functions_lie_beside_the_file_and_take_its_settings(plan, tmp_path):
    (tmp_path / "own.py").write_text(
        "def is_long(node, at_least): return len(node.properties['data']) >= at_least\n"
        "def grow(node):\n"
        "    node.properties['data'].append(1 // len(node.properties['title']))\n"
        "    return {'data': node.properties['data']}\n"
    )
    planned = plan(step(part("own:grow"), where=[part("own:is_long", atLeast=1)]))
    subject = aggregate(en={"data": [0], "title": "t"}, fr={"data": []})
    assert edits(planned, subject) == edits(planned, subject) == [("en", {"data": [0, 1]})]
    with pytest.raises(errors.MigrationException, match=r"ZeroDivisionError.*own.py, line 3"):
        edits(planned, aggregate(en={"data": [0], "title": ""}))
    with pytest.raises(Invalid, match="do not fit own:is_long"):
        plan(step(MARK, where=[part("own:is_long", atMost=1)]))


def test_a_function_of_aggregates_returns_commands(plan):
    @migrations.per_aggregate
    def hide(subject):
        yield s.disable(subject.id, at=subject.nodes[0].origin)

    work = plan(step(part("Hide")), Hide=hide).work_on(aggregate(fr={}, en={}))
    assert work.commands == [(0, s.disable("a", at=s.FR))]
    with pytest.raises(errors.MigrationException, match="This one returned 'text'"):
        plan(step(part("Odd")), Odd=lambda node: "text").work_on(aggregate(en={}))
