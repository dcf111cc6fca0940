"""Each finding and its repair, without a database."""

import pytest

from tests import site as s
from tests.drift import models as m
from tests.drift.models import CH, IT
from tests.rules.given import HERE, NOW, Scenario, given
from tests.site import DE, EN, FR
from treering import Point, commands, errors
from treering._server.graph.structures import structures_of
from treering.model import events as e
from treering.model.drift.judging import child_names, findings_about

UPDATE = commands.UpdateRootNodeAggregateDimensions(node_aggregate_id="root")


def findings(scenario):
    model, graph = scenario.model, scenario.graph
    structures = structures_of(graph, graph.all_aggregates(), child_names(model))
    return [each for structure in structures for each in findings_about(structure, model)]


def found(scenario):
    return {(each.type, each.node_aggregate_id, each.remedy) for each in findings(scenario)}


def repair_of(finding, allow_removal=True):
    return commands.RepairNodeAggregate(
        node_aggregate_id=finding.node_aggregate_id,
        finding_type=finding.type,
        dimension_space_point=finding.dimension_space_point,
        name=finding.name,
        allow_removal=allow_removal,
    )


def repaired(scenario, allow_removal=True, rounds=1):
    for _ in range(rounds):
        scenario.after(*(repair_of(each, allow_removal) for each in findings(scenario)))
    return scenario


def values(scenario, id_, origin=EN):
    return scenario.aggregate(id_).nodes[origin].properties


def names(scenario, id_, point=EN):
    return [scenario.aggregate(each).name for each in scenario.children(id_, point)]


def site(node_types=None):
    return (
        given()
        .configured(node_types)
        .after(
            s.page("a", title="A"),
            s.text("t", "a"),
            s.folder("b", "a"),
            s.refer("a", "b", note="x"),
        )
    )


def document(**declaration):
    return {"Site:Document": declaration}


def related(**declaration):
    return document(references={"related": declaration})


DENY_TEXTS = {"nodeTypes": {"Site:Text": False}}
CHANGES = {
    "TETHERED_NODE_MISSING a repair": m.HERO,
    "DISALLOWED_TETHERED_NODE a-main removal": m.page_with(childNodes={"main": None}),
    "TETHERED_NODE_TYPE_WRONG a-main manual": m.page_with(childNodes={"main": {"type": "Site:Box"}})
    | {"Site:Box": {}},
    "NODE_TYPE_MISSING t removal": m.NO_TEXTS,
    "NODE_TYPE_ABSTRACT b manual": {"Site:Folder": {"abstract": True}},
    "ROOT_NODE_TYPE_WRONG root manual": {"Site:Root": {"superTypes": {}}},
    "DISALLOWED_CHILD_NODE b removal": document(constraints={"nodeTypes": {"Site:Folder": False}}),
    "DISALLOWED_CHILD_NODE t removal": m.page_with(
        childNodes={"main": {"constraints": DENY_TEXTS}}
    ),
    "OBSOLETE_PROPERTY a removal": document(properties={"title": None}),
    "NON_DESERIALIZABLE_PROPERTY a removal": document(properties={"title": {"type": "integer"}}),
    "MISSING_DEFAULT_VALUE a repair": m.THEME,
    "OBSOLETE_REFERENCE a removal": document(references={"related": None}),
}
REFERENCE_CHANGES = [
    related(constraints={"nodeTypes": {"Site:Page": True}}),
    related(constraints={"maxItems": 0}),
    related(properties={"note": None}),
    related(properties={"note": {"type": "boolean"}}),
]


@pytest.mark.parametrize(
    ("expected", "change"),
    [*CHANGES.items(), *(("DISALLOWED_REFERENCE a removal", x) for x in REFERENCE_CHANGES)],
)
def test_a_change_is_found_and_repaired_only_as_far_as_allowed(expected, change):
    scenario, finding = site(), tuple(expected.split())
    assert found(scenario) == set()
    assert found(scenario.configured(change)) == {finding}
    remedy = finding[2]
    assert found(repaired(scenario, False)) == (set() if remedy == "repair" else {finding})
    assert found(repaired(scenario)) == ({finding} if remedy == "manual" else set())


def test_a_new_tethered_child_comes_whole_in_its_place_and_in_each_variant():
    scenario = site().after(s.vary("a", FR), s.vary("a", DE))
    repaired(scenario.configured(m.HERO))
    hero = scenario.aggregate(scenario.children("a")[0])
    (inner,) = map(scenario.aggregate, scenario.children(hero.id))
    assert set(hero.nodes) == set(inner.nodes) == {EN, DE, FR}
    assert [names(scenario, "a", each)[:2] for each in s.POINTS] == [["hero", "main"]] * 3
    assert values(scenario, hero.id, FR) == {"size": "big"}


def test_a_tethered_child_that_is_hidden_stays_so_in_its_new_variant():
    scenario = given(s.page("a"), s.disable("a-main"))
    siblings = (e.Sibling(FR),)
    scenario.having(
        e.NodePeerVariantWasCreated(
            **HERE,
            node_aggregate_id="a",
            source_origin=EN,
            peer_origin=FR,
            peer_succeeding_siblings=siblings,
        )
    )
    assert repaired(scenario).aggregate("a-main").placements[FR].tags == ("disabled",)


def test_tethered_children_are_found_in_a_large_family_and_put_in_order():
    scenario = given(s.create("a", "root", "Site:Article"))
    scenario.after(*(s.folder(f"f{n}", "a", before="a-main") for n in range(40)))
    assert found(scenario) == set()
    scenario.configured({"Site:Article": {"childNodes": {"aside": {"position": "start"}}}})
    assert found(scenario) == {("TETHERED_NODE_WRONGLY_ORDERED", "a", "repair")}
    assert names(repaired(scenario), "a", DE)[-2:] == ["aside", "main"]


def test_a_regular_child_with_a_tethered_name_is_left_to_a_person():
    scenario = given(s.page("a"), s.folder("b", "a", name="hero")).configured(m.HERO)
    assert found(repaired(scenario)) == {("NODE_IS_NOT_TETHERED_BUT_SHOULD_BE", "b", "manual")}


def test_a_disallowed_child_goes_only_where_it_is_disallowed():
    scenario = given(s.page("a"), s.folder("b"), s.move("b", "a", at=DE, strategy="scatter"))
    repaired(scenario.configured(CHANGES["DISALLOWED_CHILD_NODE b removal"]))
    assert set(scenario.aggregate("b").placements) == {EN}


def test_defaults_are_resolved_and_spare_what_was_unset_or_is_set():
    scenario = given(s.page("a"), s.page("b", title="B"), s.page("c", title="C"))
    scenario.after(
        s.edit("c", title=None), s.vary("c", FR), s.vary("a", FR), s.edit("a", rank=None)
    )
    scenario.after(s.edit("a", at=FR, title="Le A"))
    defaults = {
        "title": {"defaultValue": "Untitled", "scope": "nodeAggregate"},
        "since": {"type": "DateTime", "defaultValue": "now"},
    }
    repaired(scenario.configured(document(properties=defaults)))
    nodes = [("a", EN), ("a", FR), ("b", EN), ("c", EN), ("c", FR)]
    titles = [values(scenario, *each).get("title") for each in nodes]
    assert titles == ["Untitled", "Le A", "B", None, None]
    assert values(scenario, "c")["since"] == NOW.astimezone().isoformat()
    assert found(scenario) == set()


def test_a_default_without_a_type_may_be_anything():
    scenario = site(m.page_with(properties={"odd": {"defaultValue": [1]}}))
    assert (values(scenario, "a")["odd"], found(scenario)) == ([1], set())


def test_a_value_that_only_has_the_wrong_stored_type_is_kept():
    written = e.NodePropertiesWereSet(
        **HERE,
        node_aggregate_id="a",
        origin_dimension_space_point=EN,
        affected_dimension_space_points=(EN, DE),
        property_values={"title": e.PropertyValue("A", "Gone\\Title")},
    )
    scenario = site().having(written)
    assert found(scenario) == {("NON_DESERIALIZABLE_PROPERTY", "a", "repair")}
    assert (found(repaired(scenario)), values(scenario, "a")) == (set(), {"title": "A"})


@pytest.mark.parametrize("first", [(), (UPDATE,)], ids=["at once", "after an update"])
def test_new_languages_get_their_fallbacks_and_a_roots_tethered_children(first):
    tethering = {"Site:Root": {"childNodes": {"bin": m.AREA}}}
    scenario = site().after(s.folder("english"), s.remove("english", at=DE, strategy=s.BELOW))
    scenario.configured(tethering, m.MORE_LANGUAGES).after(*first)
    assert {x for type_, x, _ in found(scenario) if type_ == "FALLBACK_COVERAGE_MISSING"} == {"a"}
    assert found(repaired(scenario, allow_removal=False, rounds=2)) == set()
    assert set(scenario.aggregate("t").placements) == {EN, DE, CH}
    assert names(scenario, "root", IT) == ["bin"]


def test_a_node_that_an_editor_removed_from_a_new_fallback_stays_away():
    scenario = repaired(site().configured(dimensions=m.MORE_LANGUAGES))
    assert found(scenario.after(s.remove("a", at=CH, strategy=s.BELOW))) == set()

    scenario = given().configured(dimensions=m.MORE_LANGUAGES).after(UPDATE, s.page("a"))
    assert found(scenario.after(s.remove("a", at=CH, strategy=s.BELOW))) == set()


def test_a_dropped_language_goes_only_with_leave():
    scenario = given(s.folder("a"), s.folder("b", at=FR)).configured(dimensions=m.WITHOUT_FRENCH)
    assert found(repaired(scenario, allow_removal=False)) == {
        ("ROOT_COVERAGE_WRONG", "root", "removal"),
        ("ORIGIN_NOT_ALLOWED", "b", "removal"),
    }
    assert (found(repaired(scenario)), scenario.aggregate("b")) == (set(), None)


def test_a_renamed_language_can_still_be_moved_after_the_harmless_repairs():
    renamed = {"language": {"values": {"en": {"specializations": {"ch": {}}}, "fr": {}}}}
    scenario = given(s.folder("a"), s.folder("b"), s.vary("b", DE)).configured(dimensions=renamed)
    repaired(scenario, allow_removal=False)
    assert found(scenario.after(commands.MoveDimensionSpacePoint(source=DE, target=CH))) == set()


def test_a_language_that_no_longer_falls_back_is_left_to_a_person():
    peers = {"language": {"values": {"en": {}, "de": {}, "fr": {}}}}
    scenario = repaired(given(s.folder("a")).configured(dimensions=peers))
    assert found(scenario) == {("NODE_COVERS_GENERALIZATION_OR_PEERS", "a", "manual")}


def test_a_default_that_is_wrong_is_refused():
    wrong = m.page_with(properties={"since": {"type": "DateTime", "defaultValue": "soon"}})
    with pytest.raises(errors.InvalidArgumentException, match="soon"):
        repaired(site().configured(wrong))


def test_a_new_language_falls_back_within_each_market():
    def dimensions(english):
        market = {"values": {"eu": {"specializations": {"ch": {}}}}}
        return {"language": {"values": {"en": english}}, "market": market}

    en_eu, en_ch, de_eu, de_ch = (
        Point(language=x, market=y) for x in ("en", "de") for y in ("eu", "ch")
    )
    scenario = (
        Scenario().configured(dimensions=dimensions({})).after(s.ROOT, s.folder("a", at=en_eu))
    )
    scenario.after(s.vary("a", en_ch, source=en_eu), s.folder("swiss", at=en_ch))
    scenario.configured(dimensions=dimensions({"specializations": {"de": {}}}))
    assert found(repaired(scenario)) == set()
    assert [scenario.aggregate("a").placements[x].origin for x in (de_eu, de_ch)] == [en_eu, en_ch]
    assert scenario.children("root", de_ch) == ["a", "swiss"]


def test_a_repair_that_has_become_impossible_is_refused_but_holds_up_no_rebase():
    scenario = given(s.folder("a")).configured(dimensions=m.MORE_LANGUAGES).after(UPDATE)
    (finding,) = findings(scenario.after(s.folder("own", at=CH)))
    with pytest.raises(errors.DimensionSpacePointAlreadyExists):
        scenario.when(repair_of(finding))
    assert scenario.decision(repair_of(finding), recorded=[]).events == []
