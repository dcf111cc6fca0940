"""Editors' corrections outlast merging and unmerging."""

import pytest

from tests.flows.lanes import Lane, lane, start, values_of
from tests.flows.shop import step
from tests.site import DE, edit, refer, vary
from treering.flows import document_id


def merging(entity="Shop:Customer", by="email", split=False, **merge_options):
    common = {"targetEntityType": entity}
    matching = {
        "matchRulesets": [{"weight": 1, "matchRules": [{"entityPropertyPath": by}]}],
        "thresholds": [{"score": 1, "action": "merge"}],
    }
    if split:
        return [step("matching", **common, **matching), step("merging", **common, **merge_options)]
    return [step("mastering", **common, matchOptions=matching, mergeOptions=merge_options)]


def customers(name, **options):
    properties = {each: each for each in ("email", "city", "phone")}
    return lane(name, properties, *merging(**options), entity="Shop:Customer")


FLOWS = {
    **lane(
        "links",
        {"sku": "id", "related": {"sourcedFrom": "to", "targetEntityType": "Shop:Store"}},
    ),
    **lane("stores", {"city": "city"}, *merging("Shop:Store", "city"), entity="Shop:Store"),
    **customers("parted"),
    **customers("closed"),
    **customers("partly"),
    **customers("whole"),
    **customers("split", split=True),
    **lane(
        "newest",
        {"code": "code"},
        *merging("Shop:Brand", "code", timestampPath="attachments.envelope.instance.at"),
        entity="Shop:Brand",
        attachSourceDocument=True,
    ),
}


@pytest.fixture(scope="module")
def shop(shared, tmp_path_factory):
    return start(shared, tmp_path_factory.mktemp("merges"), FLOWS)


def test_a_corrected_reference_stays_when_the_source_s_target_is_merged(shop):
    stores, links = Lane(shop, "stores"), Lane(shop, "links")
    rows = "id,to\n1,/stores/1.json\n2,/stores/1.json\n"
    stores.load("id,city\n1,a\n2,b\n3,c\n")
    links.load(rows)
    links.send(refer(links.id(1), stores.id(3)))
    stores.load("id,city\n1,a\n2,a\n3,c\n")
    (merged,) = map(document_id, shop.documents("final", "sm-Shop:Store-merged"))
    assert links.load(rows) == [("en", "related", [stores.id(3)], [merged], False)]
    assert [links.values(each)["related"] for each in (1, 2)] == [[stores.id(3)], [merged]]


def merged_with(shop, source):
    """The URI of the entity into which the source has been merged."""
    return shop.documents("final")[source].context.metadata["mastering"]["mergedInto"]


@pytest.mark.parametrize("name", ["whole", "split"])
@pytest.mark.slow
def test_corrections_pass_through_merges(shop, name):
    people = Lane(shop, name)

    def load(*rows):
        lines = (f"{n},{name}-{row}\n" for n, row in enumerate(rows, start=1))
        return people.load("id,email,city,phone\n" + "".join(lines))

    load("a,Olso,1", "b,Bergen,1", "c,Rome,3", "c,Rome,3", "c,Rome,3")
    people.send(edit(people.id(1), city="Oslo"))
    others = ("c,Rome,3",) * 3
    load("a,Olso,1", "a,Bergen,2", *others)
    small = merged_with(shop, f"/{name}/1.json")
    assert people.values(small) == {"email": f"{name}-a", "city": "Oslo", "phone": "2"}

    id_ = document_id(small)
    people.send(edit(id_, phone="47"), vary(id_, DE), edit(id_, at=DE, city="Oslo (DE)"))
    assert ("en", "phone", "47", "2", False) in load("a,Olso,1", "a,Bergen,2", *others)
    # The first becomes the newest, so that its phone is the best.
    load("A,Olso,1", "a,Bergen,2", *others)
    assert people.values(small)["phone"] == "47"

    load("c,Olso,1", "c,Bergen,2", *others)
    large = values_of(shop.documents("final")[merged_with(shop, f"/{name}/3.json")])
    assert (large["en"]["phone"], large["de"]["city"]) == ("47", "Oslo (DE)")


def test_unmerging_gives_each_edit_to_the_source_whose_value_it_replaced(shop):
    people = Lane(shop, "parted")
    rows = "id,email,city,phone\n1,parted,,1\n2,parted,Olso,\n"
    people.load(rows)
    id_ = document_id(merged := merged_with(shop, "/parted/1.json"))
    people.send(edit(id_, city="Oslo", phone=None, tags=["vip"]))
    people.send(vary(id_, DE), edit(id_, at=DE, city="Oslo (DE)"))
    shop.flows.unmerge(merged)
    assert ("en", "city", "Oslo", "Olso", False) in people.load(rows)
    assert people.values(1) == {"email": "parted", "tags": ["vip"]}
    assert people.values(2) == {"email": "parted", "city": "Oslo"}
    assert people.values(2, "de") == {"email": "parted", "city": "Oslo (DE)"}


def test_unmerging_gives_no_edit_to_a_source_that_more_people_may_read(shop):
    people = Lane(shop, "closed")
    people.load("id,email,city,phone\n1,closed,Oslo,\n")
    options = {"stepOptions": {"2": {"permissions": "finance,read"}}}
    people.load(
        "id,email,city,phone\n2,closed,,\n",
        options=options | {"constrainSourceQueryToJob": True},
        steps=[1, 2],
    )
    shop.flows.run("closed", steps=[3])
    merged = merged_with(shop, "/closed/1.json")
    people.send(edit(document_id(merged), city="Secret", phone="47"))
    shop.flows.unmerge(merged)
    assert people.values(1) == {"email": "closed", "city": "Oslo"}
    assert people.values(2) == {"email": "closed", "phone": "47"}


def test_a_language_that_only_one_source_has_keeps_the_values_of_the_others(shop):
    people, rows = Lane(shop, "partly"), "id,email,city,phone\n1,partly,Rome,\n2,{},,{}\n"
    people.load(rows.format("apart", 1))
    people.send(vary(people.id(1), DE), edit(people.id(1), at=DE, city="Rom"))
    for phone in "12":
        differences = people.load(rows.format("partly", phone))
        assert [each for each in differences if each[1] == "phone" and each[4]] == []
        german = people.values(merged_with(shop, "/partly/1.json"), "de")
        assert german == {"email": "partly", "city": "Rom", "phone": phone}


def test_a_merge_compares_the_times_of_sources_as_instants(shop):
    newest = Lane(shop, "newest")
    newest.load("id,code,at\n1,NEW,2027-01-01T01:00:00+00:00\n2,new,2027-01-01T09:00:00+09:00\n")
    assert newest.values(merged_with(shop, "/newest/1.json")) == {"code": "NEW"}
