"""A column that is gone unsets nothing, and an entity that is no longer yielded is retired."""

import json
from types import SimpleNamespace

import pytest

from command_service.flows.steps.columns import Sightings, columns_of
from command_service.flows.steps.expressions import Expression
from tests.flows.lanes import PRODUCT, Lane, lane, start
from tests.flows.shop import flow, ingest, mapping, step
from tests.site import edit
from treering._server.config.reading import Place
from treering.flows import JobStatus, document_id

CODE = "tests.flows.nightly_code"
PLAIN = {"title": "title", "price": "price"}
JSON_LINES = {"sourceFormat": "jsonl"}


@pytest.mark.parametrize(
    ("expression", "records", "lacking"),
    [
        ("price", [{"cost": 1}], "`price`"),
        ("price", [{"price": ""}], None),
        ("price", [{}, {"price": 1}], None),
        ("netPrice", [{"Net price": 1}], None),
        ("offer.price", [{"offer": None}, {"offer": {"Price": 1}, "price": 1}], "`offer.price`"),
        ("sizes[].code", [{"sizes": []}], None),
        ("sizes[?kind == 'a'].code | [0]", [{"sizes": [{"code": 1}]}], "`sizes.kind`"),
        ("concat(first, ' ', last)", [{"first": "a"}], "`last`"),
        ("status == 'on'", [{"state": "on"}], "`status`"),
        ("a || b.c", [{"b": {"c": 1}}], None),
        ("not_null(a, b.c)", [{"b": {"d": 1}}], "`a` or `b.c`"),
        ("max_by(offers, &price).shop", [{"offers": [{"price": 1}]}], None),
        ("'fixed'", [{}], None),
    ],
)
def test_which_columns_an_expression_needs(tmp_path, expression, records, lacking):
    rule = SimpleNamespace(
        settings=SimpleNamespace(optional=False),
        expression=Expression(expression, Place(tmp_path)),
        nested={},
    )
    entity = SimpleNamespace(context=None, by_point={"en": {"x": rule}}, records=lambda x: [x])
    columns, sightings = list(columns_of(entity)), Sightings()
    for each in records:
        sightings.add(each, columns)
    expected = [f"{lacking} for the property x"] if lacking else []
    assert list(map(str, sightings.lacking(columns))) == expected


def with_sizes(name, action):
    sizes = {
        "targetEntityType": PRODUCT,
        "expressionContext": "sizes",
        "uriExpression": f"concat('/{name}/', @)",
        "properties": {"sku": "@"},
    }
    return lane(
        name,
        {"price": "price"},
        loading=JSON_LINES | {"onMissing": action},
        uriExpression=f"concat('/{name}/', title)",
        relatedEntityMappings=[sizes],
        sourceQuery={"collections": [name], "envelope": {"instance": {"on": True}}},
    )


PARTS = {"sourceQuery": {"collections": ["Parts"]}}
FLOWS = {
    **lane("gone", PLAIN),
    **lane("optional", {"price": {"sourcedFrom": "price", "optional": True}}),
    **lane("sparse", PLAIN, loading=JSON_LINES),
    **lane(
        "added",
        {"title": "label", "price": "price"},
        interceptors=[{"path": f"{CODE}:add_label", "when": "beforeMain"}],
    ),
    **with_sizes("disabling", "disable"),
    **with_sizes("removing", "remove"),
    **with_sizes("keeping", "keep"),
    **lane(
        "copies",
        {"title": "title"},
        loading={"onMissing": "remove"},
        interceptors=[{"path": f"{CODE}:copy_stored", "when": "beforeContentPersisted"}],
    ),
    "chain": flow(
        ingest(collections=["Kits"], outputURIPrefix="/kits/", onMissing="disable"),
        step(
            "custom",
            modulePath=f"{CODE}:split_parts",
            sourceQuery={"collections": ["Kits"]},
            targetDatabase="staging",
            collections=["Parts"],
        ),
    ),
    "parts": flow(mapping(PRODUCT, {"title": "name"}, **PARTS)),
}


@pytest.fixture(scope="module")
def shop(shared, tmp_path_factory):
    return start(shared, tmp_path_factory.mktemp("columns"), FLOWS)


def lines(*records):
    return "".join(json.dumps(each) + "\n" for each in records)


def test_a_column_that_is_gone_fails_the_step_though_older_records_have_it(shop):
    gone = Lane(shop, "gone")
    gone.load("id,title,price\n1,a,10\n2,b,20\n")
    whole, alone = gone.run("id,title,cost\n1,new,10\n"), shop.flows.run("gone", steps=[2])
    for job in (whole, alone):
        (error,) = shop.errors(job)
        assert error.startswith("Step 2: No record has `price` for the property price.")
    assert gone.values(1) == {"title": "a", "price": 10}

    gone.load("id,title,price\n1,new,\n")
    assert gone.values(1) == {"title": "new"}


def test_one_table_of_several_cannot_lose_a_column_either(shop):
    gone, north = Lane(shop, "gone"), shop.file("id,title,price\n1,a,10\n", "north.csv")
    gone.load("id,title,price\n2,b,20\n")
    job = shop.flows.run("gone", [north, shop.file("id,title,cost\n2,b,20\n")])
    assert "No record has `price`" in shop.errors(job)[0]
    assert gone.values(2)["price"] == 20


def test_an_optional_property_is_unset(shop):
    optional = Lane(shop, "optional")
    optional.load("id,price\n1,10\n")
    optional.load("id,cost\n1,10\n")
    assert optional.values(1) == {}


def test_some_records_may_lack_what_others_have(shop):
    sparse = Lane(shop, "sparse", "data.jsonl")
    one, two = ({"id": each, "title": "a", "price": 1} for each in (1, 2))
    sparse.load(lines(one, two))
    sparse.load(lines({"id": 1, "title": "a"}, two))
    sparse.load(lines({"id": 1, "title": "b"}, {"id": 3, "title": "c"}))
    assert [sparse.values(each) for each in (1, 3)] == [{"title": "b"}, {"title": "c"}]


def test_an_interceptor_may_add_a_column_but_hides_no_lost_one(shop):
    added = Lane(shop, "added")
    added.load("id,price\n1,10\n")
    (error,) = shop.errors(added.run("id,cost\n1,10\n"))
    assert "No record has `price` for the property price. Has" in error
    assert added.values(1) == {"title": "No. 1", "price": 10}


def product(key, title, *sizes, **more):
    return {"id": key, "title": title, "price": 1, "sizes": sizes, "on": True} | more


@pytest.mark.parametrize("name", ["disabling", "removing"])
def test_what_a_record_no_longer_yields_is_retired_and_comes_back(shop, name):
    sizes = Lane(shop, name, "data.jsonl")
    first = lines(product(1, "lamp", "S", "L"), product(2, "desk", "S", "M"), product(3, "bed"))
    sizes.load(first)
    sizes.send(edit(document_id(f"/{name}/L"), note="mine"))
    second = lines(product(1, "light"), product(2, "desk", "S", "M"), product(3, "bed", on=False))
    job = sizes.run(second)
    assert sizes.live() == {"light", "desk", "S", "M"}
    assert [each.retired_documents for each in job.step_responses] == [0, 3]
    assert (f"/{name}/L" in shop.documents("final")) == (name == "disabling")
    assert sizes.run(second).position == job.position

    sizes.load(first)
    assert sizes.live() == {"lamp", "desk", "bed", "S", "M", "L"}
    assert ("note" in sizes.values(f"/{name}/L")) == (name == "disabling")


@pytest.mark.slow
def test_nothing_is_retired_that_a_failed_or_unread_record_may_still_yield(shop):
    sizes = Lane(shop, "disabling", "data.jsonl")
    lamp, desk, bed = product(1, "lamp", "S", "L"), product(2, "desk", "S", "M"), product(3, "bed")
    sizes.load(lines(lamp, desk, bed))
    everything = sizes.live()
    narrow = {"stepOptions": {"2": {"sourceQuery": {"envelope": {"instance": {"title": "bed"}}}}}}
    sizes.load(lines(lamp, desk, bed), options=narrow)
    sizes.load(lines(lamp, desk, bed), options={"stepOptions": {"2": {"sourceQueryLimit": 1}}})
    renamed = ({k: v for k, v in x.items() if k != "sizes"} for x in (lamp, desk, bed))
    for rows in [
        lines(lamp | {"price": "dear"}, desk | {"sizes": ["M"]}, bed),
        lines(lamp | {"sizes": ["S"]}, desk, bed) + "{broken\n",
        lines(*renamed),
    ]:
        assert sizes.run(rows).status is JobStatus.FINISHED_WITH_ERRORS
        assert sizes.live() == everything


def test_without_on_missing_nothing_is_retired(shop):
    sizes = Lane(shop, "keeping", "data.jsonl")
    sizes.load(lines(product(1, "lamp", "S")))
    sizes.load(lines(product(1, "light")))
    assert sizes.live() == {"lamp", "light", "S"}


def test_an_archived_copy_is_no_orphan(shop):
    copies = Lane(shop, "copies")
    for title in ("a", "b", "b"):
        copies.load(f"id,title\n1,{title}\n")
    assert copies.live() == {"1.json", "1.json.old"}


@pytest.mark.slow
def test_retiring_follows_a_record_through_custom_steps_and_other_flows(shop):
    chain = Lane(shop, "chain")
    for parts, expected in [("a b", {"a", "b"}), ("bad", {"a", "b"}), ("b c", {"b", "c"})]:
        chain.run(f"id,parts\n1,{parts}\n")
        assert shop.flows.run("parts").status is JobStatus.FINISHED
        assert chain.live() == expected
