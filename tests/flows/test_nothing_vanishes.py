"""Duplicates, stray files, a step's own output, and counts that hide nothing."""

from pathlib import Path

import pytest

from command_service.flows.jobs.lease import Interrupted, Lease
from command_service.log.event_log import schema_of
from tests.flows import extensions
from tests.flows.shop import (
    CODE,
    NODE_TYPES,
    ROOT,
    Shop,
    flow,
    ingest,
    interceptor,
    mapping,
    step,
    write_flows,
)
from treering.errors import InvalidArgumentException
from treering.flows import JobStatus, Query

EXAMPLE = Path(__file__).parents[2] / "examples/orders"
ARCHIVE = {"archiveCollection": "Archive"}
ORDERS = "id,customer,order_date,product_id,note\n" + "".join(f"1,c,d,p,{x}\n" for x in "abc")


def into(name, **keys):
    return ingest(name=name, collections=[name], outputURIPrefix=f"/{name}/", **keys)


def custom(source, function, **keys):
    query = {"collections": [source]}
    return step("custom", modulePath=f"{CODE}:{function}", sourceQuery=query, **keys)


def brands(name):
    brand = {
        "targetEntityType": "Shop:Brand",
        "uriExpression": f"concat('/{name}/brands/', brand)",
        "properties": {"code": "code"},
    }
    keys = {"sourceQuery": {"collections": [name]}, "relatedEntityMappings": [brand]}
    return flow(into(name), mapping("Shop:Product", {}, **keys))


def hooked(name, archive):
    hook = {"module": "archiving:hook", "parameters": {"archiveCollection": archive}}
    return flow(into(name, batchSize=1, customHook=hook))


def meeting(name, function, is_hook=False):
    path = f"tests.flows.nightly_code:{function}"
    code = {"interceptors": [{"path": path, "when": "beforeContentPersisted"}]}
    return flow(into(name, batchSize=1, **({"customHook": {"module": path}} if is_hook else code)))


def priced(name, *factors):
    query = {"collections": [name]}
    steps = [
        custom(name, "multiply", sourceDatabase="final", options={"factor": x}) | {"name": f"x{x}"}
        for x in factors
    ]
    properties = {"title": "title", "price": "price"}
    return flow(into(name), mapping("Shop:Product", properties, sourceQuery=query, **query), *steps)


FLOWS = {
    "taxed": priced("taxed", 2),
    "chained": priced("chained", 2, 5),
    "rows": flow(into("rows", onMissing="remove", maxMissingShare=1)),
    "brands": brands("brands"),
    "titles": flow(into("titles"), custom("titles", "by_title")),
    "sums": flow(into("sums", batchSize=2, interceptors=[interceptor("add_up")])),
    "rebuilt": flow(into("rebuilt", interceptors=[interceptor("rebuild")])),
    "intercepted": flow(
        into(
            "intercepted",
            batchSize=2,
            interceptors=[interceptor("", **ARCHIVE) | {"path": "archiving:interceptor"}],
        )
    ),
    "looking": meeting("looking", "look_at_stored"),
    "peeking": meeting("peeking", "look_at_stored", is_hook=True),
    "keeping": meeting("keeping", "keep_history"),
    "hooked": hooked("hooked", "Archive"),
    "resumed": hooked("resumed", "Older"),
    "held": flow(into("held", batchSize=1, interceptors=[interceptor("hold_in_process")])),
    "files": flow(
        into("tables", onMissing="remove", maxMissingShare=1, inputFilePath="in"),
        into("lines", sourceFormat="jsonl", inputFilePath="in"),
    ),
    "copies": flow(into("copies"), custom("copies", "copy_twice", targetDatabase="staging")),
}


@pytest.fixture(scope="module")
def shop(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLE)
        sandbox = shared(node_types=NODE_TYPES, **write_flows(folder, FLOWS))
        sandbox.client.send(ROOT)
        yield Shop(sandbox, folder)


def outcome(job, index=0):
    response = job.step_responses[index]
    return response.successful_items, response.failed_items, response.skipped_items


def values(shop, collection, name):
    return [each.instance[name] for each in shop.documents("staging", collection).values()]


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize(
    ("policy", "kept", "expected"),
    [("fail", "a", (3, 1, 0)), ("first", "a", (3, 0, 1)), ("last", "c", (2, 0, 2))],
)
def test_rows_that_share_a_key_but_differ_fail_unless_one_is_chosen(
    shop, size, policy, kept, expected
):
    files = [shop.file("id,v\n1,a\n2,b\n1,a\n", "a.csv"), shop.file("v,id\nc,1\n", "b.csv")]
    options = {"batchSize": size, "onDuplicate": policy}
    job, again = (shop.flows.run("rows", files, options=options) for _ in range(2))

    assert outcome(job) == outcome(again) == expected
    assert (values(shop, "rows", "v"), again.position) == ([kept, "b"], job.position)
    for error in shop.errors(job):
        assert error.startswith("b.csv, line 2: It has the same key as a.csv, line 2,")
        assert "`onDuplicate`" in error


@pytest.mark.parametrize(("name", "kept"), [("looking", "a"), ("peeking", "a"), ("keeping", "b")])
def test_code_takes_care_of_a_duplicate_by_keeping_it_and_not_by_looking_at_it(shop, name, kept):
    job = shop.run(name, "id,v\n1,a\n1,b\n")
    assert values(shop, name, "v") == [kept]
    assert ["`onDuplicate`" in each for each in shop.errors(job)] == [True] * (kept == "a")


def test_an_idle_option_is_explained_by_the_step_that_it_is_for(shop):
    with pytest.raises(InvalidArgumentException, match="It is for times"):
        shop.run("taxed", "id\n", options={"dateOrder": "dmy"}, steps=[1, 2])


@pytest.mark.parametrize("size", [1, 100])
def test_records_that_yield_one_entity_must_agree_on_it(shop, size):
    text = "id,brand,code\n1,north,N\n2,north,N\n3,north,X\n"
    job = shop.run("brands", text, options={"batchSize": size})
    assert outcome(job, 1) == (2, 1, 0)
    assert shop.errors(job)[0].startswith("data.csv, line 4: It has the same key as /brands/1.json")
    assert shop.documents("final")["/brands/brands/north"].instance["Shop:Brand"] == {"code": "N"}


def test_a_module_cannot_overwrite_its_output_for_another_item(shop):
    assert outcome(shop.run("titles", "id,title\n1,a\n2,a\n"), 1) == (1, 1, 0)


def test_code_that_takes_care_of_duplicates_keeps_them_from_failing(shop):
    assert outcome(shop.run("sums", "id,amount\n1,1\n1,2\n1,4\n")) == (2, 0, 1)
    assert values(shop, "sums", "amount") == [7]
    for name in ("intercepted", "hooked"):
        assert shop.run(name, ORDERS).status is JobStatus.FINISHED
        assert values(shop, name, "note") == ["c"]
    assert sorted(values(shop, "Archive", "note")) == ["a", "a", "b", "b"]


def test_what_an_interceptor_drops_is_not_counted_as_ok(shop):
    job = shop.run("rebuilt", "id,title\n1,a\n1,b\n2,drop\n3,nameless\n")
    assert (outcome(job), values(shop, "rebuilt", "title")) == ((1, 2, 1), ["a"])


def test_a_file_that_no_step_takes_is_an_error_and_retires_nothing(shop):
    def run(*names, **options):
        known = {"in/a.csv": "id,v\n1,a\n", "in/b.csv": "id,v\n2,b\n", "in/c.jsonl": '{"id": 3}'}
        for name in names:
            shop.file(known.get(name, "x"), name)
        job = shop.flows.run("files", [folder, *folder.parent.glob("*.pdf")], **options)
        return shop.errors(job), values(shop, "tables", "v")

    folder = shop.file("", "in/Thumbs.db").parent
    assert run("in/a.csv", "in/b.csv", "in/c.jsonl", "elsewhere.pdf") == ([], ["a", "b"])
    (folder / "b.csv").rename(folder / "b.cvs")
    (error,), stored = run()
    assert (error.startswith("in/b.cvs: No step takes"), stored) == (True, ["a", "b"])
    (folder / "b.cvs").unlink()
    assert run(steps=[1]) == ([], ["a"])


def test_a_folder_is_sent_with_what_it_links_to(shop, tmp_path):
    (tmp_path / "linked").symlink_to(shop.file("id,v\n1,linked\n", "mount/a.csv").parent)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert outcome(shop.flows.run("rows", [tmp_path])) == (1, 0, 0)
    (tmp_path / "b.csv").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InvalidArgumentException, match=r"b\.csv: No such file"):
        shop.flows.run("rows", [tmp_path])


@pytest.mark.slow
def test_a_hook_that_has_archived_a_duplicate_is_not_asked_twice_after_an_outage(shop, monkeypatch):
    advance, cut = Lease.advance, []

    def lose_the_second_batch_once(lease, step):
        if getattr(step, "last_turn", 0) == 2 and not cut:
            cut.append(step)
            raise Interrupted
        advance(lease, step)

    monkeypatch.setattr(Lease, "advance", lose_the_second_batch_once)
    text = "id,customer,order_date,product_id,note\n2,c,d,p,x\n2,c,d,p,y\n"
    job = shop.run("resumed", text)
    assert (len(cut), outcome(job), values(shop, "resumed", "note")) == (1, (2, 0, 0), ["y"])


def test_a_step_does_not_read_what_it_has_added_unless_it_asks_for_that(shop):
    first = shop.run("copies", "id\n1\n")
    again = shop.run("copies", steps=[2])
    assert (outcome(again), again.position) == ((1, 0, 0), first.position)
    assert len(shop.documents("staging", "copies")) == 3

    own = {"sourceQuery": {"metadata": {"madeBy": ["copies/custom"]}}}
    assert outcome(shop.run("copies", steps=[2], options=own)) == (2, 0, 0)


@pytest.mark.parametrize(("name", "factor"), [("taxed", 2), ("chained", 10)])
@pytest.mark.slow
def test_a_step_that_changes_a_mapped_value_does_not_build_on_its_own_result(shop, name, factor):
    jobs = []
    for title, price in [("a", 3), ("a", 3), ("b", 3), ("b", 3 * factor), ("b", 3)]:
        jobs.append(shop.run(name, f"id,title,price\n1,{title},{price}\n"))
        (product,) = shop.documents("final", name).values()
        assert product.instance["Shop:Product"] == {"title": title, "price": price * factor}
    assert name == "chained" or jobs[1].position == jobs[0].position


def test_any_of_finds_each_document_once_and_oldest_first(shop):
    def found(*alternatives, **keys):
        query = Query(any_of=alternatives, **keys)
        return "".join(each.instance["id"] for each in shop.flows.documents("staging", query))

    def having(**instance):
        return Query(envelope={"instance": instance})

    shop.run("rows", "id,colour\n6,red\n7,blue\n8,red\n9,green\n")
    assert found(having(colour="blue"), having(colour="red"), having(id="8")) == "678"
    assert found(Query(any_of=[having(id="9")]), having(id="6"), collections=["rows"]) == "69"
    assert found(having(id="7"), having(id="8"), envelope={"instance": {"colour": "red"}}) == "8"
    assert found(collections=["rows"]) == ""


def test_a_duplicate_is_found_after_a_takeover(shop):
    job = shop.flows.start("held", [shop.file("id,v\n1,a\n1,b\n")])
    extensions.go.release()
    assert extensions.arrived.acquire(timeout=30) and extensions.arrived.acquire(timeout=30)
    jobs = f"{schema_of('default')}.jobs"
    shop.sandbox.sql(f"UPDATE {jobs} SET owner = 'silent' WHERE owner IS NOT NULL")
    shop.sandbox.start_command_service()
    assert extensions.arrived.acquire(timeout=30)
    extensions.go.release(2)

    assert (outcome(shop.flows.wait(job.job_id)), values(shop, "held", "v")) == ((1, 1, 0), ["a"])
