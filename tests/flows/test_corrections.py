"""A run writes a value only when its source has changed, and reports where editors differ."""

import json

import pytest
from typer.testing import CliRunner

from tests.flows.lanes import PRODUCT, Lane, lane, start
from tests.flows.shop import mapping, step
from tests.site import BELOW, DE, discard, edit, publish, remove, vary
from treering import NodeFilter, errors
from treering.cli.main import app
from treering.testing import eventually

CODE = "tests.flows.nightly_code"
PLAIN = {"title": "title", "price": "price"}
GERMAN = [{"point": DE, "properties": {"title": "titel"}}]
LOADER = {"grants": [{"rights": ["write", "events"]}]}


FLOWS = {
    **lane("plain", PLAIN),
    **lane("languages", PLAIN | {"note": "note"}, variants=GERMAN),
    **lane("master", PLAIN | {"price": {"sourcedFrom": "price", "overwrite": "always"}}),
    **lane("drafts", PLAIN),
    **lane("old", PLAIN),
    **lane("times", {"since": "since"}),
    **lane("secret", PLAIN, permissions="finance,read"),
    **lane(
        "steps",
        PLAIN,
        mapping(
            PRODUCT,
            {"price": "sale"},
            name="sale",
            sourceQuery={"collections": ["steps"]},
            collections=["Loud"],
        ),
        step(
            "custom",
            modulePath=f"{CODE}:shout_title",
            sourceDatabase="final",
            sourceQuery={"collections": ["Loud"]},
        ),
        collections=["Loud"],
    ),
    **lane(
        "repeated",
        PLAIN,
        uriExpression="'/repeated/one.json'",
        onDuplicate="last",
        batchSize=1,
        interceptors=[{"path": f"{CODE}:change_nothing", "when": "beforeMain"}],
    ),
    **lane("copied", PLAIN | {"note": "note"}),
    **lane("hooked", PLAIN, customHook={"module": f"{CODE}:save_card"}),
    **lane(
        "intercepted",
        PLAIN,
        interceptors=[{"path": f"{CODE}:save_card", "when": "beforeContentPersisted"}],
    ),
    **lane(
        "noted",
        PLAIN,
        step(
            "custom",
            modulePath=f"{CODE}:change_nothing",
            sourceDatabase="final",
            sourceQuery={"collections": ["Noted"]},
            customHook={"module": f"{CODE}:save_note", "runBefore": True},
        ),
        collections=["Noted"],
    ),
}


@pytest.fixture(scope="module")
def shop(shared, tmp_path_factory):
    return start(shared, tmp_path_factory.mktemp("corrections"), FLOWS, tokens={"loader": LOADER})


def test_a_correction_stays_until_its_own_source_value_changes(shop, monkeypatch):
    plain = Lane(shop, "plain")
    plain.load("id,title,price\n1,Lmap,10\n")
    plain.send(edit(plain.id(1), title="Lamp", price=None))
    head = shop.client.head()
    kept = [("en", "price", None, 10, False), ("en", "title", "Lamp", "Lmap", False)]
    assert sorted(plain.load("id,title,price\n1,Lmap,10\n")) == kept
    assert shop.client.head() == head

    job = plain.run("id,title,price\n1,Lmap,12\n")
    assert plain.values(1) == {"title": "Lamp", "price": 12}
    assert sorted(plain.differences(job)) == [("en", "price", None, 12, True), kept[1]]

    monkeypatch.setenv("TREERING_COMMAND_ADDRESS", shop.sandbox.command_service.address)
    monkeypatch.setenv("TREERING_TOKEN", shop.sandbox.credentials.token)
    line = '/plain/1.json, en, title: Editors have "Lamp", which stays. The source has "Lmap".'
    assert line in CliRunner().invoke(app, ["jobs", "show", job.job_id]).stdout
    listed = CliRunner().invoke(app, ["jobs", "differences", job.job_id, "--json"]).stdout
    assert {json.loads(each)["sourceValue"] for each in listed.splitlines()} == {12, "Lmap"}


def test_neither_readers_nor_searches_find_what_editors_have_replaced(shop):
    plain = Lane(shop, "plain")
    plain.load("id,title,price\n2,Confidential,1\n")
    plain.send(edit(plain.id(2), title="Desk"))
    subgraph = shop.client.subgraph({"language": "en"})
    properties = subgraph.find_node_by_id(plain.id(2)).properties
    assert "Confidential" not in json.dumps(dict(properties))
    (by_point,) = properties["flowMetadata"]["lastSource"].values()
    (digest,) = next(iter(by_point.values()))["title"]
    for term, count in [("Desk", 1), ("Confidential", 0), (digest, 0)]:
        assert subgraph.count_child_nodes("shop", NodeFilter(search_term=term)) == count


def test_a_translation_outlasts_a_change_of_the_text_that_it_translates(shop):
    site, header = Lane(shop, "languages"), "id,title,titel,price,note\n"
    site.load(header + "1,Lamp,,10,Bright\n")
    site.send(vary(site.id(1), DE), edit(site.id(1), at=DE, title="Lampe", note="Hell"))
    site.load(header + "1,Light,,11,Very bright\n")
    assert site.values(1) == {"title": "Light", "price": 11, "note": "Very bright"}
    assert site.values(1, "de") == {"title": "Lampe", "price": 11, "note": "Hell"}
    assert ("de", "title", "Lampe", "Leuchte", True) in site.load(header + "1,L,Leuchte,11,V\n")
    assert site.values(1, "de")["title"] == "Leuchte"


def test_a_new_variant_has_the_corrections_and_a_removed_one_stays_away(shop):
    site, header = Lane(shop, "languages"), "id,title,titel,price,note\n"
    site.load(header + "2,Desk,,10,\n")
    site.send(edit(site.id(2), price=9))
    site.load(header + "2,Desk,Tisch,10,\n")
    assert site.values(2, "de") == {"title": "Tisch", "price": 9}
    site.send(remove(site.id(2), at=DE, strategy=BELOW))
    assert ("de", "title", None, "Tisch", False) in site.load(header + "2,Desk,Tisch,12,\n")
    assert site.values(2, "de") is None
    site.load(header + "2,Desk,Pult,12,\n")
    assert site.values(2, "de") == {"title": "Pult", "price": 12}


def test_overwrite_always_makes_the_source_the_master_of_a_property_or_a_step(shop):
    master, rows = Lane(shop, "master"), "id,title,price\n1,Lamp,10\n"
    master.load(rows)
    master.send(edit(master.id(1), title="Light", price=5))
    assert ("en", "price", 5, 10, True) in master.load(rows)
    assert master.values(1) == {"title": "Light", "price": 10}
    assert master.load(rows, options={"overwrite": "always"}) == [
        ("en", "title", "Light", "Lamp", True)
    ]
    assert master.load(rows) == []


def test_a_discarded_load_is_proposed_again_and_a_published_one_is_not(shop):
    drafts, rows = Lane(shop, "drafts"), "id,title,price\n1,Lamp,12\n"
    drafts.load("id,title,price\n1,Lamp,10\n")
    for decision, price in [(discard, 10), (publish, 12)]:
        drafts.load(rows, workspace_name="review")
        assert drafts.values(1, database="review")["price"] == 12
        drafts.send(decision("review"))
        assert drafts.values(1)["price"] == price
    drafts.send(edit(drafts.id(1), price=11))
    assert drafts.load(rows, workspace_name="review") == [("en", "price", 11, 12, False)]


def test_loads_into_a_draft_and_its_base_conflict_only_over_values(shop):
    drafts = Lane(shop, "drafts")
    drafts.load("id,title,price\n2,Desk,10\n")
    drafts.load("id,title,price\n2,Desk,12\n", workspace_name="same")
    drafts.load("id,title,price\n2,Desk,13\n", workspace_name="other")
    drafts.load("id,title,price\n2,Table,12\n")
    drafts.send(publish("same", rebase=True))
    with pytest.raises(errors.WorkspaceRebaseFailed) as refusal:
        drafts.send(publish("other", rebase=True))
    assert [x.overwrite.name for x in refusal.value.conflicts] == ["price"]


def test_the_first_run_on_an_entity_of_0_1_keeps_and_reports_what_differs(shop):
    old, rows = Lane(shop, "old"), "id,title,price\n1,Lamp,10\n"
    old.load(rows)
    metadata = shop.documents("final")["/old/1.json"].context.metadata
    del metadata["lastSource"]
    old.send(edit(old.id(1), title="Light", price=None, flowMetadata=metadata))
    assert len(old.load(rows)) == 2
    assert old.values(1) == {"title": "Light"}
    # Merging goes by this time.
    stamp = shop.documents("final")["/old/1.json"].context.metadata["createdOn"]
    assert stamp == metadata["createdOn"]
    old.load("id,title,price\n1,Lamp,11\n")
    assert old.values(1) == {"title": "Light", "price": 11}


def test_the_same_instant_in_another_offset_is_no_change(shop):
    times = Lane(shop, "times")
    times.load("id,since\n1,2031-05-04T12:00:00+00:00\n")
    times.send(edit(times.id(1), since="2031-06-01T00:00:00+00:00"))
    times.load("id,since\n1,2031-05-04T14:00:00+02:00\n")
    assert times.values(1) == {"since": "2031-06-01T00:00:00+00:00"}


def test_the_later_step_has_the_last_word_and_no_step_is_taken_for_an_editor(shop):
    steps = Lane(shop, "steps")
    for row in ("Lamp,10,8", "lamp,11,8"):
        assert steps.load(f"id,title,price,sale\n1,{row}\n") == []
        assert steps.values(1) == {"title": "LAMP", "price": 8}
    steps.send(edit(steps.id(1), title="Lamp", price=7))
    steps.load("id,title,price,sale\n1,lamp,11,8\n")
    assert steps.values(1) == {"title": "Lamp", "price": 7}


def test_rows_that_replace_each_other_in_every_run_undo_no_correction(shop):
    repeated, rows = Lane(shop, "repeated"), "id,title,price\n1,a,1\n2,b,1\n"
    repeated.load(rows)
    assert repeated.values("one")["title"] == "b"
    repeated.send(edit(repeated.id("one"), title="mine"))
    repeated.load(rows)
    assert repeated.values("one")["title"] == "mine"


def test_a_variant_that_editors_have_made_follows_in_what_they_have_not_translated(shop):
    site = Lane(shop, "copied")
    site.load("id,title,price,note\n1,Lamp,10,Sale\n")
    site.send(vary(site.id(1), DE), edit(site.id(1), at=DE, title="Lampe"))
    site.load("id,title,price,note\n1,Light,12,\n")
    assert site.values(1, "de") == {"title": "Lampe", "price": 12}


@pytest.mark.parametrize("name", ["hooked", "intercepted"])
def test_what_code_saves_through_its_database_undoes_no_correction(shop, name):
    site, rows = Lane(shop, name), "id,title,price\n1,{},10\n"
    site.load(rows.format("Lmap"))
    site.send(edit(site.id("1-card"), title="Lamp"))
    head = shop.client.head()
    assert site.load(rows.format("Lmap")) == [("en", "title", "Lamp", "Lmap", False)]
    assert shop.client.head() == head
    assert site.load(rows.format("Light")) == [("en", "title", "Lamp", "Light", True)]
    assert site.values("1-card") == {"title": "Light"}


@pytest.mark.slow
def test_an_entity_that_a_hook_of_0_1_saved_follows_its_source_after_the_first_run(shop):
    site, rows = Lane(shop, "hooked"), "id,title,price\n2,{},10\n"
    site.load(rows.format("Desk"), options={"constrainSourceQueryToJob": True})
    site.send(edit(site.id("2-card"), flowMetadata={}))
    for title in ("Desk", "Table"):
        assert site.load(rows.format(title), options={"constrainSourceQueryToJob": True}) == []
        assert site.values("2-card") == {"title": title}


@pytest.mark.slow
def test_code_that_saves_what_it_has_read_leaves_a_correction_the_editor_s(shop):
    site, rows = Lane(shop, "noted"), "id,title,price\n1,Lmap,10\n"
    site.load(rows)
    site.send(edit(site.id(1), title="Lamp"))
    for _ in range(2):
        assert site.load(rows) == [("en", "title", "Lamp", "Lmap", False)]
    assert site.values(1) == {"title": "Lamp", "price": 10, "note": "seen"}


@pytest.mark.slow
def test_a_token_is_told_only_the_differences_of_documents_that_it_may_read(shop):
    loader, jobs = shop.sandbox.connect_as("loader"), []
    for each in (Lane(shop, "secret"), Lane(shop, "plain")):
        each.load(rows := "id,title,price\n9,Loaded,1\n")
        each.send(edit(each.id(9), title="Edited"))
        jobs.append(loader.flows.run(each.name, [shop.file(rows)]).job_id)

    def titles():
        found = (x for job in jobs for x in loader.flows.differences(job))
        return [x.uri for x in found if x.editors_value == "Edited"]

    assert titles() == ["/secret/9.json", "/plain/9.json"]
    shop.sandbox.set_tokens({"loader": {"grants": [{"rights": ["write"]}]}})
    eventually(lambda: titles() == ["/plain/9.json"])
    assert "Edited" not in repr([loader.flows.wait(jobs[0]), *loader.flows.jobs()])

    # Nor does a dry run reach the restricted entity.
    options = {"targetDatabase": "final"}
    dry = loader.flows.run("secret", [shop.file(rows)], steps=[1], options=options, dry_run=True)
    assert "No role of the token may read" in shop.errors(dry)[0]
