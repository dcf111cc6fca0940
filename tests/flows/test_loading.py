import pytest

from tests import site as s
from tests.flows.shop import counts, flow, ingest, mapping, numbered, step
from tests.site import EN
from treering import CatchUpHook, CommandHook, CommandRefused, commands
from treering.errors import FlowNotFound, InvalidArgumentException
from treering.flows import JobStatus, Query, document_id

TITLES = mapping("Shop:Product", {"title": "title"})


def test_each_format_becomes_documents(open_shop):
    def reading(kind, **keys):
        return step("ingestion", kind, sourceFormat=kind, **keys)

    shop = open_shop(
        all=flow(
            reading("csv", key=["id", "part"], permissions="clerk,read"),
            reading("json", outputURIReplacement="^/in,'/new'", headers={"by": "currentUser"}),
            reading("jsonl", key="order.id"),
            reading("xml"),
            reading("text", encoding="cp1252"),
        )
    )
    for name, text in {
        "a.csv": "id,part\n1,a/b\n",
        "b.json": "[1, 2]",
        "c.jsonl": '{"order": {"id": 7, "lines": [{"sku": "x"}, {"sku": "y"}]}}',
        "d.xml": '<order id="8"><sku>A &amp; B</sku></order>',
        "e.txt": b"caf\xe9",
    }.items():
        folder = shop.file(text, f"in/{name}").parent
    job = shop.flows.run("all", [folder], author="editor")

    assert (job.status, job.ignored_files, job.last_completed_step) == (JobStatus.FINISHED, 0, 5)
    found = shop.documents()
    assert {uri: each.instance for uri, each in found.items()} == {
        "/csv/1/a%2Fb.json": {"id": "1", "part": "a/b"},
        "/new/b.json": [1, 2],
        "/jsonl/7.json": {"order": {"id": 7, "lines": [{"sku": "x"}, {"sku": "y"}]}},
        "/xml/in/d.xml": {"order": {"@id": "8", "sku": "A & B"}},
        "/text/in/e.txt": "café",
    }
    assert found["/new/b.json"].envelope["headers"] == {"by": "editor"}
    assert found["/new/b.json"].context.metadata["createdByJob"] == job.job_id
    assert found["/csv/1/a%2Fb.json"].context.permissions == {"clerk": ["read"]}
    nested = Query(envelope={"instance": {"order": {"lines": [{"sku": "y"}]}}})
    assert [each.uri for each in shop.flows.documents("staging", nested)] == ["/jsonl/7.json"]


def test_errors_name_the_file_and_line_and_bad_requests_start_no_job(open_shop):
    shop = open_shop(load=flow(ingest(batchSize=2)))
    good = shop.file("id,title\n1,a\n2\n,c\n4,d\x00\n5,e\n6,f\n", "good.csv")
    late = shop.file(numbered(9).replace("title-9", "é").encode("cp1252"), "late.csv")
    job = shop.flows.run("load", [good, late])

    assert (job.status, counts(job)) == (JobStatus.FINISHED_WITH_ERRORS, (7, 3, 4))
    places = [each.partition(":")[0] for each in shop.errors(job)]
    assert places == [
        "good.csv, line 3",
        "good.csv, line 4",
        "good.csv, line 5",
        "late.csv, line 10",
    ]
    assert list(shop.documents()) == ["/1.json", "/5.json", "/6.json"]
    statuses = [each.status for each in shop.flows.batches(job.job_id)]
    assert statuses == ["finishedWithErrors", "failed", "finished", "failed"]

    listed = shop.flows.run("load", [shop.file("[{}]", "a.json")], options={"sourceFormat": "json"})
    assert "a.json: This is a JSON array, which is not split" in shop.errors(listed)[0]

    with pytest.raises(FlowNotFound, match="'load'"):
        shop.run("laod", "")
    for cause, files, options in [
        (r"needs a file that ends in \.csv", [], {}),
        ("No such file", ["absent.csv"], {}),
        ("'separator'", [good], {"seperator": ";"}),
        ("batchSize", [good], {"batchSize": 0}),
    ]:
        with pytest.raises(InvalidArgumentException, match=cause):
            shop.flows.start("load", files, options=options)
    with pytest.raises(InvalidArgumentException, match="no workspace name"):
        shop.flows.start("load", [good], workspace_name="My Draft")
    assert [each.job_id for each in shop.flows.jobs()] == [listed.job_id, job.job_id]


@pytest.mark.slow
def test_loading_a_file_again_writes_only_what_has_changed(open_shop):
    stamps = {"loaded": {"at": "currentDateTime"}}
    own = TITLES | {"headers": {"at": "currentDateTime"}, "constrainSourceQueryToJob": True}
    shop = open_shop(load=flow(ingest(headers=stamps, onDuplicate="last"), own, batchSize=2))
    text = numbered(4) + "1,again\n"
    first = shop.run("load", text)
    second = shop.run("load", text)
    assert second.position == first.position
    assert counts(second) == (5, 4, 0)
    assert counts(second, 1) == (4, 4, 0)

    third = shop.run("load", "id,title\n2,changed\n")
    assert [(x.total_items, x.written_documents) for x in third.step_responses] == [(1, 1), (1, 1)]
    titles = [each.properties["title"] for each in shop.visible().values()]
    assert titles == ["again", "changed", "title-3", "title-4"]


@pytest.mark.slow
@pytest.mark.parametrize("action", ["disable", "remove"])
def test_records_that_the_file_no_longer_has_are_retired_in_final_too(open_shop, action):
    shop = open_shop(load=flow(ingest(onMissing=action, maxMissingShare=0.3), TITLES))
    whole = numbered(5)
    without_two = whole.replace("2,title-2\n", "")
    shop.run("load", whole)

    job = shop.run("load", numbered(3))
    assert "lack 2 of 5 records" in shop.errors(job)[0]
    job = shop.run("load", without_two.replace("3,title-3", ",title-3"))
    assert "No missing record is retired" in shop.errors(job)[0]
    assert len(shop.visible()) == 5

    job = shop.run("load", without_two.replace("3,title-3", "3,title,3"))
    assert job.step_responses[0].retired_documents == 1
    assert list(shop.visible()) == ["/1.json", "/3.json", "/4.json", "/5.json"]
    for database in ("staging", "final"):
        assert ("/2.json" in shop.documents(database)) == (action == "disable")
    assert shop.run("load", without_two).position == job.position

    shop.run("load", whole)
    assert len(shop.visible()) == 5


@pytest.mark.slow
def test_a_draft_is_read_as_a_diff_and_then_published_or_discarded(open_shop):
    shop = open_shop(load=flow(ingest(onMissing="remove", maxMissingShare=1), TITLES))
    shop.run("load", numbered(2))
    for decision, expected in [
        (commands.DiscardWorkspace, ["/1.json", "/2.json"]),
        (commands.PublishWorkspace, ["/1.json", "/3.json"]),
    ]:
        job = shop.run("load", "id,title\n1,title-1\n3,new\n", workspace_name="draft")
        assert job.step_responses[0].retired_documents == 1
        changes = shop.client.graph.content_graph("draft").find_unpublished_changes()
        assert {x.node.id for x in changes} == {*map(document_id, ["/2.json", "/3.json"])}
        assert list(shop.visible()) == ["/1.json", "/2.json"]
        shop.client.send(decision(workspace_name="draft"))
        assert list(shop.visible()) == expected


def test_what_a_flow_writes_passes_command_hooks_and_reaches_catch_up_hooks(open_shop):
    seen = []

    class Censor(CommandHook):
        def on_before_handle(self, command):
            if getattr(command, "initial_property_values", {}).get("title") == "title-2":
                raise CommandRefused(f"Not by {self.context.caller.author}.")
            return command

    class Watcher(CatchUpHook):
        def on_after_event(self, event, envelope):
            if getattr(event, "node_type_name", "") == "Shop:Product":
                seen.append(event.node_aggregate_id)

    hooks = {"command_hooks": {"censor": Censor}, "catch_up_hooks": {"watcher": Watcher}}
    shop = open_shop(hooks, load=flow(ingest(), TITLES))
    job = shop.run("load", numbered(3), author="importer")
    shop.client.wait_for(job.position)

    assert shop.errors(job) == ["data.csv, line 3: The hook 'censor': Not by importer."]
    assert seen == [document_id("/1.json"), document_id("/3.json")]
    assert list(shop.client.flushes(after_position=job.position - 1, follow=False))
    assert shop.client.subgraph(EN).count_child_nodes("shop") == 2


def test_a_batch_is_explained_with_its_crashes_and_without_the_items_that_failed(open_shop):
    class Brittle(CommandHook):
        command_types = (commands.CreateNodeAggregateWithNode,)

        def on_after_handle(self, command, events):
            if command.node_type_name == "Shop:Product":
                return [s.tag(command.node_aggregate_id, tag="new")]
            return None

        def on_before_commit(self, events):
            if any("title-2" in repr(x) and "Shop:Product" in repr(x) for x in events):
                raise ValueError("two")

    shop = open_shop({"command_hooks": {"brittle": Brittle}}, load=flow(ingest(), TITLES))
    job = shop.run("load", numbered(3), author="importer")
    story = shop.client.explain(job.position).request

    tagged = [each.node_aggregate_id for each in story.commands if each.added_by]
    assert (story.author, tagged) == ("importer", [document_id("/1.json"), document_id("/3.json")])
    assert sum(each.count for each in story.event_counts) == story.event_count
    assert [(x.hook, x.message) for x in story.errors] == [("brittle", "ValueError: two")]


def test_a_key_is_the_same_however_its_accents_are_stored(open_shop):
    shop = open_shop(load=flow(ingest()))
    for spelling in ("caf\u00e9", "cafe\u0301"):
        shop.run("load", f"id,title\n{spelling},a\n")
    assert list(shop.documents()) == ["/caf%C3%A9.json"]


def test_of_two_files_that_would_be_one_document_the_second_fails(open_shop):
    shop = open_shop(load=flow(step("ingestion", sourceFormat="json")))
    job = shop.flows.run("load", [shop.file("1", "may/a.json"), shop.file("2", "june/a.json")])
    assert counts(job) == (2, 1, 1)
    assert "same name" in shop.errors(job)[0]
    assert [each.instance for each in shop.documents().values()] == [1]


NIGHTLY = {"onMissing": "disable", "maxMissingShare": 1}
BY_SKU = {"uriExpression": "concat('/products/', id)"}
PRICES = {"outputURIPrefix": "/prices/", "collections": ["Prices"]}
MAP_PRICES = mapping(
    "Shop:Product",
    {"price": "price"},
    name="mapPrices",
    sourceQuery={"collections": ["Prices"]},
    **BY_SKU,
)


@pytest.mark.slow
@pytest.mark.parametrize("is_one_flow", [False, True])
def test_a_price_list_neither_keeps_nor_brings_back_a_missing_product(open_shop, is_one_flow):
    products = [ingest(inputFilePath="data.csv", **NIGHTLY), TITLES | BY_SKU]
    prices = [ingest(name="prices", inputFilePath="prices.csv", **PRICES), MAP_PRICES]
    shop = open_shop(both=flow(*products, *prices), products=flow(*products), prices=flow(*prices))

    def night(count):
        files = [shop.file(numbered(count)), shop.file("id,price\n1,5\n2,6\n", "prices.csv")]
        for name in ["both"] if is_one_flow else ["products", "prices"]:
            assert shop.flows.run(name, files).status is JobStatus.FINISHED
        return list(shop.visible()), shop.client.head()

    assert night(2) == night(2)
    assert night(1) == (["/products/1"], night(1)[1])
    assert night(2)[0] == ["/products/1", "/products/2"]


@pytest.mark.slow
def test_a_load_of_changes_leaves_its_records_to_the_full_load(open_shop):
    shop = open_shop(full=flow(ingest(**NIGHTLY), TITLES), changes=flow(ingest(), TITLES))
    shop.run("full", numbered(2))
    for _ in range(2):
        shop.run("changes", "id,title\n2,changed\n")
        assert list(shop.visible()) == ["/1.json", "/2.json"]
        shop.run("full", numbered(1))
        assert list(shop.visible()) == ["/1.json"]


@pytest.mark.slow
def test_an_entity_stays_while_its_mapping_makes_it_of_another_record(open_shop):
    by_title = TITLES | {"uriExpression": "title"}
    other = flow(ingest(outputURIPrefix="/other/"))
    shop = open_shop(load=flow(ingest(**NIGHTLY), by_title), other=other)
    shop.run("load", "id,title\n1,a\n2,a\n3,b\n")
    shop.run("other", "id,title\n1,b\n")
    assert shop.run("load", "id,title\n1,a\n").step_responses[0].retired_documents == 2
    assert list(shop.visible()) == ["a", "b"]


def test_an_unreadable_file_is_one_error_that_begins_with_its_cause(open_shop):
    shop = open_shop(load=flow(ingest(**NIGHTLY)))
    (error,) = shop.errors(shop.run("load", b"id,title\n1,caf\xe9\n"))
    assert error.startswith("data.csv, line 2: This is not utf-8.")
    assert "No missing record is retired" in error
