import os
from pathlib import Path

import pytest

from tests.flows import extensions
from tests.flows.shop import CODE, counts, flow, hook, ingest, interceptor, mapping, numbered, step
from tests.site import EN, edit
from tests.staging import is_running
from treering import CommandHook, CommandRefused
from treering.flows import JobStatus, StepStatus, document_id
from treering.testing import eventually

EXAMPLE = Path(__file__).parents[2] / "examples" / "orders"


class RefuseBad(CommandHook):
    def on_before_handle(self, command):
        if "'bad'" in repr(command):
            raise CommandRefused("Not this one.")
        return command


REFUSING = {"command_hooks": {"refuseBad": RefuseBad}}


def custom(name, **keys):
    return step("custom", name, modulePath=f"{CODE}:{name}", sourceQuery={}, **keys)


def test_a_custom_module_takes_items_or_batches_and_an_item_fails_alone(open_shop):
    batches = custom("count", acceptsBatch=True, batchSize=2)
    shop = open_shop(load=flow(ingest(), custom("shout", options={"suffix": "!"}), batches))
    job = shop.run("load", "id,title\n1,a\n2,bad\n3,c\n")

    assert counts(job, 1) == (3, 2, 1)
    assert shop.errors(job)[0].startswith("data.csv, line 3: ValueError: no bad titles (")
    assert {uri: [*x.instance.values()][-1] for uri, x in shop.documents("final").items()} == {
        "/1.json": "A!",
        "/3.json": "C!",
        "/count/1.json": 2,
        "/count/3.json": 1,
    }
    assert "/left-behind" not in shop.documents()


@pytest.mark.slow
def test_what_a_batch_module_makes_is_retired_with_its_record(open_shop):
    load = ingest(onMissing="remove", maxMissingShare=1)
    shop = open_shop(
        load=flow(load, custom("restate", acceptsBatch=True)), wrong=flow(custom("file_away"))
    )
    shop.run("load", numbered(2))
    shop.run("load", numbered(1))
    assert list(shop.documents("final")) == ["/1.json"]

    assert shop.errors(shop.run("wrong")) == [
        "/1.json: `collections` must be a list: write ['Archive']."
    ]


def test_a_custom_step_does_not_undo_an_edit_that_is_made_meanwhile(open_shop):
    products = mapping("Shop:Product", {"title": "title", "note": "title"})
    shop = open_shop(
        load=flow(ingest(), products, custom("retitle_slowly", sourceDatabase="final"))
    )
    job = shop.flows.start("load", [shop.file(numbered(1))])
    assert extensions.arrived.acquire(timeout=30)
    shop.client.send(edit(document_id("/1.json"), note="Edited"))
    extensions.go.release()
    shop.flows.wait(job.job_id)

    properties = shop.visible()["/1.json"].properties
    assert (properties["title"], properties["note"]) == ("Retitled", "Edited")


def test_interceptors_change_add_and_remove_content(open_shop):
    interceptors = [interceptor("reshape_input", "beforeMain"), interceptor("decorate", label="x")]
    shop = open_shop(load=flow(ingest(interceptors=interceptors, batchSize=7)))
    job = shop.run("load", numbered(2))

    assert (counts(job), job.step_responses[0].skipped_items) == ((3, 2, 0), 1)
    found = shop.documents()
    assert set(found) == {"/x/1.json", "/x/added.json", "/plain.json"}
    first, plain = found["/x/1.json"], found["/plain.json"].context
    assert (first.context.collections, first.context.permissions) == (
        ["Raw", "x"],
        {"auditor": ["read"]},
    )
    assert (first.context.metadata["batchSize"], first.envelope["triples"]) == (
        7,
        [{"subject": first.uri}],
    )
    assert (plain.collections, plain.metadata) == ([], {})


def test_an_interceptors_work_commits_with_the_batch_or_not_at_all(open_shop):
    adding = interceptor("add_note_and_folder")
    shop = open_shop(
        REFUSING,
        load=flow(ingest(interceptors=[adding])),
        broken=flow(ingest(interceptors=[adding, interceptor("fail")])),
    )
    for name, text in [("broken", numbered(2)), ("load", "id,title\n1,a\n2,bad\n")]:
        job = shop.run(name, text)
        assert (job.status, counts(job)) == (JobStatus.FAILED, (2, 0, 2))
        assert (shop.documents(), shop.visible()) == ({}, {})

    shop.run("load", numbered(2))
    assert set(shop.documents()) == {"/note.json", "/1.json", "/2.json"}
    assert shop.client.subgraph(EN).find_node_by_id("folder")


def test_the_archiving_interceptor_misses_no_duplicate_and_loses_no_order(open_shop, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    archiving = interceptor("", archiveCollection="Archive") | {"path": "archiving:interceptor"}
    shop = open_shop(REFUSING, load=flow(ingest(key=[], interceptors=[archiving], batchSize=2)))
    header, row = "id,customer,order_date,product_id,note\n", "1,customer-7,2031-05-04,product-1,"

    shop.run("load", header + f"{row}a\n{row}b\n{row}c\n")
    assert shop.run("load", header + f"{row}bad\n").status is JobStatus.FAILED
    for collection, notes in {"Raw": ["c"], "Archive": ["a", "b"]}.items():
        assert [x.instance["note"] for x in shop.documents("staging", collection).values()] == notes


@pytest.mark.slow
def test_a_step_has_hooks_before_and_after_each_in_its_own_process(open_shop):
    hooks = [hook("report", True, user="auditor"), hook("report")]
    for each, name in zip(hooks, ["before", "after"], strict=True):
        each["parameters"] = {"name": name}
    shop = open_shop(load=flow(ingest(customHook=hooks)))
    shop.run("load", numbered(1), author="editor")

    before, after = (each.instance for each in shop.documents("staging", "Reports").values())
    assert len({os.getpid(), before["process"], after["process"]}) == 3
    assert before["values"] == [after["values"][0]["envelope"]["instance"]]
    for seen in (before, after):
        assert (seen["uris"], seen["stored"]) == (["/1.json"], [False])
        assert seen["given"] == ["id", "load", 1, "ingestion"]
    for uri, author in {"/before": "auditor", "/after": "editor"}.items():
        ((_, envelope),) = shop.client.history(document_id(uri), "staging")
        assert f'"initiatingUserId":"{author}"' in envelope.metadata_json


@pytest.mark.slow
def test_what_a_hook_saves_stands_its_edits_join_the_batch_and_the_step_wins(open_shop):
    shop = open_shop(REFUSING, load=flow(ingest(customHook=hook("save_and_edit"))))
    job = shop.run("load", "id,title\n1,a\n2,bad\n", options={"stopOnError": True})
    assert counts(job) == (2, 0, 2)
    assert [each.instance for each in shop.documents().values()] == [{"by": "hook"}] * 2

    shop.run("load", numbered(2))
    assert {uri: each.instance.get("title") for uri, each in shop.documents().items()} == {
        "/saved.json": None,
        "/1.json": "title-1",
        "/renamed.json": "title-2",
    }


@pytest.mark.slow
def test_a_hook_that_crashes_or_hangs_fails_its_batch_and_nothing_else(open_shop, tmp_path):
    shop = open_shop(load=flow(ingest(customHook=hook("misbehave", timeout="3s"), batchSize=1)))
    job = shop.run("load", f"id,title,note\n1,crash,{tmp_path}/pid\n2,hang,\n3,raise,\n4,fine,\n")

    assert job.step_responses[0].status is StepStatus.COMPLETED_WITH_ERRORS
    causes = ["ended with status 3", "within its timeout of 3 s", "KeyError: 'price'"]
    for line, (error, cause) in enumerate(zip(shop.errors(job), causes, strict=True), start=2):
        assert error.startswith(f"data.csv, line {line}: The custom hook") and cause in error
    assert set(shop.documents()) == {"/4.json", "/tried/4.json"}
    eventually(lambda: not is_running((tmp_path / "pid").read_text()))
