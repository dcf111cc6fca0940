"""What editors have disabled or added outlasts going missing, merging and unmerging."""

import pytest

from tests.flows.shop import flow, ingest, mapping, step
from tests.site import BELOW, DE, EN, FR, create
from treering import commands
from treering.errors import TreeringError
from treering.flows import JobStatus, document_id

STORE = "Shop:Store"
BY_CITY = {
    "matchRulesets": [{"weight": 1, "matchRules": [{"entityPropertyPath": "city"}]}],
    "thresholds": [{"score": 1, "action": "merge"}],
}
LOAD = flow(
    ingest(onMissing="disable", maxMissingShare=1),
    mapping(STORE, {"city": "city"}),
    step("mastering", targetEntityType=STORE, matchOptions=BY_CITY),
)
ONE, TWO = document_id("/1.json"), document_id("/2.json")


@pytest.fixture
def shop(open_shop):
    shop = open_shop(load=LOAD)
    load(shop, "a", "b")
    return shop


def load(shop, *cities):
    """The stores get the ids 1, 2 and so on. Returns the URI of the merged one, if any."""
    rows = "".join(f"{n},{city}\n" for n, city in enumerate(cities, start=1) if city)
    job = shop.run("load", "id,city\n" + rows)
    assert job.status is JobStatus.FINISHED, shop.errors(job)
    return next(iter(merged(shop)), None)


def merged(shop):
    return shop.documents("final", f"sm-{STORE}-merged")


def switch(shop, kind, id_, point=EN):
    shop.client.send(
        kind(
            node_aggregate_id=id_,
            covered_dimension_space_point=point,
            node_variant_selection_strategy=BELOW,
        )
    )


def disable(shop, id_, point=EN):
    switch(shop, commands.DisableNodeAggregate, id_, point)


def shown(shop):
    """In English and in German."""
    return [list(shop.visible(language=each)) for each in ("en", "de")]


def add(shop, id_, parent, **options):
    shop.client.send(create(id_, parent, "Shop:Folder", **options))


def main_of(shop, id_):
    return shop.client.subgraph(EN).find_child_nodes(id_)[0].id


def children(shop, id_):
    return [x.id for x in shop.client.subgraph(EN).find_child_nodes(id_) if x.name != "main"]


@pytest.mark.slow
def test_a_record_comes_back_as_editors_left_it_in_each_language(shop):
    disable(shop, ONE, DE)
    disable(shop, TWO)
    switch(shop, commands.EnableNodeAggregate, TWO, DE)
    load(shop, "", "", "c")
    assert shown(shop) == [["/3.json"], ["/3.json"]]
    load(shop, "a", "b")
    assert shown(shop) == [["/1.json"], ["/2.json"]]


def test_a_disabled_source_hides_the_merged_entity_and_is_disabled_after_unmerging(shop):
    disable(shop, TWO, DE)
    uri = load(shop, "a", "a")
    assert shown(shop) == [[uri], []]
    shop.flows.unmerge(uri)
    assert shown(shop) == [["/1.json", "/2.json"], ["/1.json"]]


@pytest.mark.slow
def test_a_source_in_a_disabled_folder_hides_the_merged_entity_until_it_is_enabled(shop):
    add(shop, "closed", "shop")
    disable(shop, "closed")
    move = {"dimension_space_point": EN, "new_parent_node_aggregate_id": "closed"}
    shop.client.send(commands.MoveNodeAggregate(node_aggregate_id=TWO, **move))
    uri = load(shop, "a", "a")
    assert shown(shop) == [[], []]
    switch(shop, commands.EnableNodeAggregate, document_id(uri))
    load(shop, "a", "A")
    assert shown(shop) == [[uri], [uri]]


@pytest.mark.slow
def test_unmerging_a_disabled_entity_shows_no_source_even_one_that_comes_back(shop):
    uri = load(shop, "a", "a")
    disable(shop, document_id(uri), DE)
    load(shop, "a")
    shop.flows.unmerge(uri)
    load(shop, "a", "a")
    assert shown(shop) == [["/1.json", "/2.json"], []]


@pytest.mark.slow
def test_children_move_to_the_merged_entity_and_back(shop):
    for id_, parent in [("z", ONE), ("y", ONE), ("x", TWO), ("text", main_of(shop, TWO))]:
        add(shop, id_, parent)
    uri = load(shop, "a", "a")
    both = document_id(uri)
    assert (children(shop, both), children(shop, main_of(shop, both))) == (
        ["z", "y", "x"],
        ["text"],
    )

    add(shop, "new", both)
    add(shop, "new-text", main_of(shop, both))
    head = shop.client.head()
    load(shop, "a", "a")
    assert shop.client.head() == head
    shop.flows.unmerge(uri)
    assert [children(shop, each) for each in (ONE, TWO)] == [["z", "y", "new"], ["x"]]
    assert [children(shop, main_of(shop, x)) for x in (ONE, TWO)] == [["new-text"], ["text"]]


@pytest.mark.slow
def test_a_merged_entity_that_another_absorbs_hands_on_what_editors_did(shop):
    add(shop, "own", ONE)
    load(shop, "a", "a", "b", "b", "b")
    smaller, larger = sorted(
        merged(shop).values(), key=lambda x: len(x.envelope["headers"]["merges"])
    )
    add(shop, "new", document_id(smaller.uri))
    disable(shop, document_id(smaller.uri), DE)
    load(shop, *"bbbbb")
    assert shown(shop) == [[larger.uri], []]
    assert children(shop, document_id(larger.uri)) == ["own", "new"]
    shop.flows.unmerge(larger.uri)
    assert children(shop, ONE) == ["own", "new"]


@pytest.mark.slow
def test_a_source_below_another_merges_beside_that(shop):
    move = {"dimension_space_point": EN, "new_parent_node_aggregate_id": TWO}
    shop.client.send(commands.MoveNodeAggregate(node_aggregate_id=ONE, **move))
    uri = load(shop, "a", "a")
    assert list(shop.visible()) == [uri]
    shop.flows.unmerge(uri)
    assert children(shop, TWO) == [ONE]


@pytest.mark.slow
def test_a_child_that_cannot_move_refuses_the_merge_or_unmerge(shop):
    add(shop, "photos-1", ONE, name="photos")
    add(shop, "photos-2", TWO, name="photos")
    job = shop.run("load", "id,city\n1,a\n2,a\n")
    assert "'photos-2' cannot move" in shop.errors(job)[0]
    assert list(shop.visible()) == ["/1.json", "/2.json"]

    rename = commands.ChangeNodeAggregateName(node_aggregate_id="photos-2", new_node_name="more")
    shop.client.send(rename)
    uri = load(shop, "a", "a")
    variant = {"source_origin": EN, "target_origin": FR}
    shop.client.send(commands.CreateNodeVariant(node_aggregate_id=document_id(uri), **variant))
    add(shop, "french", document_id(uri), at=FR)
    with pytest.raises(TreeringError, match="'french' cannot move"):
        shop.flows.unmerge(uri)
    assert list(shop.visible()) == [uri]
