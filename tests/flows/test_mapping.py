import pytest

from tests.flows.shop import counts, flow, ingest, mapping
from tests.site import DE, EN, create, edit
from treering import commands
from treering.flows import JobStatus, Query, document_id

PRODUCTS = mapping(
    "Shop:Product",
    {
        "sku": "id",
        "title": {"sourcedFrom": "Title", "required": True},
        "price": "price",
        "since": "onSaleSince",
        "size": {"properties": {"width": "width"}},
        "brand": {"sourcedFrom": "brand", "targetEntityType": "Shop:Brand", "by": "code"},
        "related": {
            "sourcedFrom": "related",
            "listSeparator": "|",
            "targetEntityType": "Shop:Product",
            "by": "sku",
        },
    },
    variants=[{"point": DE, "properties": {"title": "titel"}}],
    relatedEntityMappings=[
        {
            "targetEntityType": "Shop:Brand",
            "uriExpression": "concat('/brands/', brand)",
            "properties": {"code": "brand"},
        }
    ],
    batchSize=1,
)
HEADER = "id;title;titel;price;On sale since;width;brand;related\n"
ROWS = "1;Lamp;Lampe;1.234,50;04.05.2031;30;north;2\n2;Desk;;9,5;2031-05-05;80;north;\n"
LAMP, DESK = document_id("/1.json"), document_id("/2.json")


@pytest.mark.slow
def test_mapping_makes_typed_content_with_variants_and_references(open_shop):
    shop = open_shop(load=flow(ingest(), PRODUCTS))
    job = shop.run("load", HEADER + ROWS)
    assert (job.status, counts(job, 1)) == (JobStatus.FINISHED, (2, 2, 0))

    lamp, german = shop.visible()["/1.json"].properties, shop.visible(language="de")
    assert (lamp["title"], lamp["price"], lamp["size"]) == ("Lamp", 1234.5, {"width": "30"})
    assert lamp["since"] == "2031-05-04T00:00:00+00:00"
    assert [(x.properties["title"], x.origin) for x in german.values()] == [
        ("Lampe", DE),
        ("Desk", EN),
    ]
    query = Query(envelope={"instance": {"Shop:Product": {"price": 1234.5}}})
    (found,) = shop.flows.documents("final", query)
    values = found.instance["Shop:Product"]
    assert (values["brand"], values["related"]) == ([document_id("/brands/north")], [DESK])
    assert shop.run("load", HEADER + ROWS).position == job.position


@pytest.mark.slow
def test_a_rerun_leaves_editors_properties_children_and_moves_alone(open_shop):
    shop = open_shop(load=flow(ingest(), PRODUCTS))
    shop.run("load", HEADER + ROWS)
    shop.client.send(
        edit(LAMP, note="Our favourite"),
        create("offers", "shop", "Shop:Folder"),
        create("photos", LAMP, "Shop:Folder"),
        commands.MoveNodeAggregate(
            node_aggregate_id=LAMP, dimension_space_point=EN, new_parent_node_aggregate_id="offers"
        ),
    )
    shop.run("load", HEADER + ROWS.replace("1.234,50", "99").replace("04.05.2031", ""))

    english, german = shop.client.subgraph(EN), shop.client.subgraph(DE)
    lamp = english.find_node_by_id(LAMP).properties
    assert (lamp["price"], lamp["note"], "since" in lamp) == (99, "Our favourite", False)
    assert german.find_node_by_id(LAMP).properties["price"] == 99
    assert english.find_parent_node(LAMP).id == "offers"
    assert english.count_child_nodes(LAMP) == 1


@pytest.mark.slow
def test_a_wrong_value_fails_its_item_unless_it_is_accepted(open_shop):
    shop = open_shop(load=flow(ingest(), PRODUCTS))
    rows = "1;Lamp;;1.234;;;north;\n2;;;;;;north;\n3;Desk;;;;;north;9\n4;Sofa;;;;;north;\n"
    job = shop.run("load", HEADER + rows)
    assert counts(job, 1) == (4, 1, 3)
    assert shop.errors(job) == [
        "data.csv, line 2: price: '1.234' may have decimals or thousands; set `decimalSeparator`.",
        "data.csv, line 3: title: It is required, but `Title` gave nothing.",
        "data.csv, line 4: related: No Shop:Product has the sku '9'.",
    ]

    job = shop.run("load", steps=[2], options={"validateEntity": "accept"})
    assert job.status is JobStatus.FINISHED
    lamp = shop.documents("final")["/1.json"]
    assert "price" not in lamp.instance["Shop:Product"]
    assert "decimalSeparator" in lamp.envelope["headers"]["datahub"]["validationErrors"][0]


@pytest.mark.slow
def test_a_reference_by_uri_ignores_an_editors_copy_of_its_target(open_shop):
    shop = open_shop(load=flow(ingest(), mapping("Shop:Product", {"related": "related"})))
    shop.run("load", "id,related\n1,\n")
    copied = shop.visible()["/1.json"].properties
    copy = commands.CreateNodeAggregateWithNode(
        node_aggregate_id="copy",
        node_type_name="Shop:Product",
        origin_dimension_space_point=EN,
        parent_node_aggregate_id="shop",
        initial_property_values=dict(copied),
    )
    shop.client.send(copy)
    assert shop.errors(shop.run("load", "id,related\n2,/1.json\n")) == []
    assert shop.documents("final")["/2.json"].instance["Shop:Product"]["related"] == [LAMP]


LINKED = {"title": "title", "related": {"sourcedFrom": "related", "required": True}}


@pytest.mark.parametrize("size", [1, 10])
@pytest.mark.slow
def test_an_item_whose_target_never_comes_shows_nothing_and_the_rest_count_once(open_shop, size):
    shop = open_shop(load=flow(ingest(), mapping("Shop:Product", LINKED), batchSize=size))
    rows = "id,title,related\n1,a,/2.json\n2,b,/1.json\n3,c,/9.json\n"
    job = shop.run("load", rows)
    assert list(shop.visible()) == ["/1.json", "/2.json"]
    assert (counts(job, 1), job.step_responses[1].written_documents) == ((3, 2, 1), 2)
    assert shop.run("load", rows).position == job.position

    shop.run("load", "id,title,related\n1,changed,/8.json\n9,d,/3.json\n")
    titles = [each.properties["title"] for each in shop.visible().values()]
    assert titles == ["a", "b", "c", "d"]


@pytest.mark.parametrize("size", [1, 10])
def test_a_related_entity_shows_if_any_of_its_items_succeeds(open_shop, size):
    shop = open_shop(load=flow(ingest(), PRODUCTS | {"batchSize": size}))
    rows = "1;Lamp;;;;;north;9\n2;Desk;;;;;north;\n3;Sofa;;;;;north;9\n4;Bed;;;;;south;9\n"
    job = shop.run("load", HEADER + rows)
    brands = shop.client.subgraph(EN).find_child_nodes("treering-records")
    assert [each.properties["code"] for each in brands] == ["north"]
    assert list(shop.visible()) == ["/2.json"]
    assert shop.run("load", HEADER + rows).position == job.position
