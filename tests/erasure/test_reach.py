"""What goes with a value, what stays, and what is refused."""

import io
import json
import zipfile
from datetime import UTC, datetime, timedelta

import pytest

from command_service.flows.jobs.store import JobStore
from tests import site as s
from tests.erasure.site import MARKER, REASON, SLUG, is_marked, marked_tables, two_databases, values
from tests.flows import shop
from tests.staging import command_line
from treering import commands, errors
from treering._server.erasure.texts import Texts, Weight
from treering._server.postgres.connections import Connection
from treering.flows import JobStatus, document_id
from treering.model.commands import UnchangedSince
from treering.testing import eventually

PRODUCT = "Shop:Product"
FLOWS = {
    "keyless": shop.flow(
        shop.ingest(key="", collections=["Plain"]),
        shop.mapping(
            PRODUCT,
            {"title": "concat(first, ' ', last)", "since": "born", "note": "note"},
            uriExpression="concat('/people/', id)",
            sourceQuery={"collections": ["Plain"]},
            dateOrder="dmy",
        ),
    ),
    "keyed": shop.flow(
        shop.ingest(permissions="clerk,read"),
        shop.mapping(
            PRODUCT,
            {"title": "name", "since": "born", "note": "note"},
            uriExpression="concat('/members/', id)",
            dateOrder="dmy",
        ),
    ),
}


@pytest.fixture(scope="module")
def site(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reach")
    with two_databases(shared, folder, flows=shop.write_flows(folder, FLOWS)["flows"]) as site:
        yield site


def test_a_property_goes_from_a_node_and_its_copies_but_not_from_their_siblings(site):
    client = site.client
    client.send(
        s.folder("team"),
        s.create("a", "team", "Site:Article", title="Ada", slug="active", data=["x", MARKER]),
        s.create("b", "team", "Site:Article", title="Bo", slug="active"),
        s.refer("a", "b", note=MARKER),
    )
    client.send(s.copy("team", "root", ids={"team": "team-2", "a": "a-2", "b": "b-2"}))
    client.send(s.edit("a-2", data=[MARKER, "own"]), s.fork("draft"))
    client.send(s.create("c", "team", "Site:Article", ws="draft", layout="narrow", title="Cy"))
    read = UnchangedSince(node_aggregate_ids=("a-2",), position=client.head())

    client.erase(
        nodes=["a", "c"], properties=["slug", "data", "related.note", "layout"], reason="x"
    )

    assert marked_tables(site) == set()
    assert values(client, "a") == {"title": "Ada"}
    assert values(client, "a-2") == {"title": "Ada", "data": ["own"]}
    assert values(client, "b-2") == {"title": "Bo", "slug": "active", "layout": "wide"}
    (reference,) = client.subgraph(s.EN).find_references("a-2")
    assert (reference.node.id, reference.properties) == ("b-2", None)
    with pytest.raises(errors.NodeWasChanged):
        client.send(s.edit("a-2", data=[MARKER]), preconditions=[read])
    client.send(s.rebase("draft"))
    client.send(
        commands.PublishIndividualNodesFromWorkspace(
            workspace_name="draft", nodes_to_publish=s.selection("c")
        )
    )
    assert values(client, "c") == {"title": "Cy"}


def test_a_later_erasure_leaves_no_digest_of_its_values_and_a_replay_keeps_new_ones(site):
    client = site.client
    client.send(s.folder("first", title="Template"), s.copy("first", "root", ids={"first": "own"}))
    client.send(s.edit("own", title=MARKER))
    position = client.erase(nodes=["first"], reason=REASON).position
    assert values(client, "own") == {"title": MARKER}

    client.erase(nodes=["own"], reason=REASON)
    client.send(s.edit("own", title="New"), s.edit("first", title="New"))

    assert not any(x.parts for x in next(client.events(after=position - 1))[0].nodes)
    client.replay("contentGraph")
    assert values(client, "own") == values(client, "first") == {"title": "New"}
    assert marked_tables(site) == set()


def test_a_renamed_property_takes_its_past_along_and_drafts_bring_none_back(site):
    client = site.client
    client.send(s.folder("news"), s.create("renamed", "news", "Site:Teaser", title=MARKER))
    client.send(s.fork("editing"))
    client.send(s.edit("renamed", title=f"Dr {SLUG}"), s.rebase("editing"))
    client.send(
        s.edit("renamed", ws="editing", title=f"Prof {MARKER}"), s.folder("n", ws="editing")
    )
    step = {
        "filters": [{"type": "NodeType", "settings": {"nodeType": "Site:Teaser"}}],
        "transformations": [
            {"type": "RenameProperty", "settings": {"from": "title", "to": "uriPathSegment"}}
        ],
    }
    (file := site.folder / "Version20310504093000.yaml").write_text(
        json.dumps({"migration": [step]})
    )
    command_line(site, "migrate", str(file))
    client.send(s.edit("renamed", title="Vacancy"))

    client.erase(nodes=["renamed"], properties=["uriPathSegment"], reason=REASON)

    assert marked_tables(site) == set()
    assert values(client, "renamed") == {"title": "Vacancy"}
    client.send(s.publish("editing", rebase=True), wait=True)
    assert values(client, "n") == {} and "uriPathSegment" not in values(client, "renamed")


def test_scheduled_requests_run_without_the_values(site):
    client, later = site.client, datetime.now(UTC) + timedelta(days=1)
    client.send(s.folder("planned"), s.fork("embargo"))
    client.send(s.edit("planned", ws="embargo", title=MARKER, rank=1))
    requests = [
        [s.publish("embargo", rebase=True)],
        [s.edit("planned", slug=SLUG), s.folder("unborn", title=MARKER, rank=2)],
    ]
    ids = [client.schedule.send(*each, at=later).id for each in requests]

    client.erase(nodes=["planned", "unborn"], properties=["title", "slug"], reason=REASON)

    assert marked_tables(site) == set()
    site.sql("UPDATE treering_default__log.scheduled_requests SET due_at = now()")
    eventually(lambda: client.schedule.get(ids[-1]).ended_at)
    assert [client.schedule.get(each).status for each in ids] == ["done", "done"]
    client.wait_for(client.head())
    assert (values(client, "planned"), values(client, "unborn")) == ({"rank": 1}, {"rank": 2})


def test_the_refusal_of_a_scheduled_request_keeps_no_value(site):
    client = site.client
    client.send(s.folder("refused"), s.fork("rival"))
    client.send(s.edit("refused", ws="rival", title="Qx"), s.edit("refused", title="Qy"))
    requests = [s.edit("refused", rank=MARKER), commands.RebaseWorkspace(workspace_name="rival")]
    ids = [client.schedule.send(each, at=datetime.now(UTC)).id for each in requests]
    eventually(lambda: client.schedule.get(ids[-1]).ended_at)

    def refusals():
        return [client.schedule.get(each).refusal for each in ids]

    assert is_marked(refusals()[0].message) and "Qx" in str(refusals()[1])

    client.erase(nodes=["refused"], reason=REASON)

    assert marked_tables(site) == set()
    assert "Qx" not in str(refusals()) and "Qy" not in str(refusals())
    assert [x.error for x in refusals()] == ["PropertyCannotBeSet", "WorkspaceRebaseFailed"]


def records(site, collection):
    return [
        x.instance for x in shop.Shop(site, site.folder).documents("staging", collection).values()
    ]


def test_a_record_loses_the_columns_that_a_property_was_mapped_from(site):
    rows = f"id,name,born,note,secret\n1,Ada,24.3.1980,first,{SLUG}\n2,Bo,24.3.1980,second,none\n"
    loads = shop.Shop(site, site.folder)
    assert loads.run("keyed", rows).status is JobStatus.FINISHED
    member = document_id("/members/1")

    site.client.erase(nodes=[member], properties=["since"], reason=REASON)
    assert [x.get("born") for x in records(site, "Raw")] == [None, "24.3.1980"]
    assert values(site.client, member)["note"] == "first"

    site.client.erase(nodes=[member], reason=REASON)
    assert marked_tables(site) == set()
    assert values(site.client, member)["flowPermissions"] == {"clerk": ["read"]}

    # The source still has the person.
    assert loads.run("keyed", rows.replace(SLUG, "x")).status is JobStatus.FINISHED
    assert values(site.client, member)["title"] == "Ada"


def test_a_record_without_a_key_is_found_by_its_values(site):
    loads = shop.Shop(site, site.folder)
    for _ in range(2):
        loads.run("keyless", f"id,first,last,born,note\n1,Zorblax,Li,24.3.1980,{SLUG}\n2,A,B,,c\n")

    site.client.erase(nodes=[document_id("/people/1")], reason=REASON)

    assert marked_tables(site) == set()
    assert [x.get("first") for x in records(site, "Plain")] == [None, "A", None, "A"]


def workbook(text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", f"<si><t>{text}</t></si>" * 20)
    return packed.getvalue()


def test_a_waiting_job_is_canceled_if_its_file_holds_a_value(site, monkeypatch):
    monkeypatch.setattr(JobStore, "next_job", lambda _: None)
    client, loads = site.client, shop.Shop(site, site.folder)
    client.send(s.folder("waiting", title=MARKER))
    files = [MARKER.encode("cp1252"), MARKER.encode("utf-16"), workbook(MARKER), b"id\n1\n"]
    ids = [client.flows.start("keyed", [loads.file(each)]).job_id for each in files]

    report = client.erase(nodes=["waiting"], reason=REASON)

    assert marked_tables(site) == set()
    statuses = [client.flows.job(each).status for each in ids]
    assert statuses == [*[JobStatus.CANCELED] * 3, JobStatus.STARTED]
    assert len(report.notices) == 3
    with Connection.connect(site.database_url, autocommit=True) as connection:
        JobStore(connection, "default").cancel(ids[-1])


def test_an_import_from_neos_loses_the_values_in_its_commands_and_assets(site):
    client, point = site.client, {"language": "en"}
    typed = {
        "title": {"value": MARKER, "type": "string"},
        "data": {"value": {"__identifier": "portrait-1"}, "type": "array"},
    }

    def creation(id_, parent, given, command_class=None, **command):
        payload = {
            "nodeAggregateId": id_,
            "nodeTypeName": "Site:Folder",
            "originDimensionSpacePoint": point,
            "coveredDimensionSpacePoints": [point],
            "parentNodeAggregateId": parent,
            "initialPropertyValues": given,
            "nodeAggregateClassification": "regular",
        }
        metadata = {"commandClass": f"Neos\\{command_class}", "commandPayload": command}
        metadata = metadata if command_class else []
        return {"type": "NodeAggregateWithNodeWasCreated", "payload": payload, "metadata": metadata}

    root = {"nodeAggregateId": "top", "nodeTypeName": "Site:Root"}
    tree = {"nodeAggregateId": "staff", "childNodes": [{"propertyValues": typed}]}
    lines = [
        {
            "type": "RootNodeAggregateWithNodeWasCreated",
            "payload": root | {"coveredDimensionSpacePoints": [point]},
        },
        creation("staff", "top", []),
        creation("neos", "staff", typed, "CreateNode", initialPropertyValues=typed),
        creation("staff-2", "top", [], "CopyNodesRecursively", nodeTreeToInsert=tree),
        creation("neos-2", "staff-2", typed),
    ]
    (folder := site.folder / "export/Assets").mkdir(parents=True)
    (folder.parent / "events.jsonl").write_text("".join(json.dumps(x) + "\n" for x in lines))
    asset = {"identifier": "portrait-1", "type": "IMAGE", "title": f"Portrait of {MARKER}"}
    asset["resource"] = {"filename": f"{SLUG}.jpg", "sha1": "a" * 40}
    (folder / "portrait-1.json").write_text(json.dumps(asset))
    client.send(commands.CreateRootWorkspace(workspace_name="neos"))
    client.import_folder(folder.parent, "neos")

    client.erase(nodes=["neos"], reason=REASON)

    assert marked_tables(site) == set()
    assert not is_marked(b"".join(client.export_events("neos")).decode())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"nodes": ["root"], "reason": " "}, "Give a reason"),
        ({}, "Name a node or an author"),
        ({"properties": ["title"]}, "Name the nodes"),
        ({"nodes": ["root", "nobody"]}, "No workspace has ever had a node 'nobody'"),
        ({"nodes": [":erasure"]}, "No workspace has ever had"),
        ({"nodes": ["root"], "properties": ["titel"]}, "Did you mean 'title'"),
        ({"nodes": ["root"], "properties": ["flowPermissions"]}, "who sees the document"),
        ({"nodes": ["root"] * 1001}, "1,000 nodes"),
    ],
)
def test_a_slip_is_refused(site, given, message):
    head = site.client.head()
    with pytest.raises(errors.TreeringError, match=message):
        site.client.erase(**{"reason": REASON} | given)
    assert site.client.head() == head


def test_a_repeated_request_erases_once(site):
    client = site.client
    client.send(s.folder("twice", title="Before"))
    first = client.erase(nodes="twice", reason=REASON, request_id="once")
    client.send(s.edit("twice", title="After"))

    assert client.erase(nodes="twice", reason=REASON, request_id="once") == first
    assert values(client, "twice") == {"title": "After"}


def test_the_command_shows_what_would_go_and_then_erases_it(site):
    site.client.send(s.folder("shown", title=MARKER, rank=1))
    site.client.send(s.copy("shown", "root", ids={"shown": "shown-2"}))
    arguments = ("erase", "--node", "shown", "--property", "title", "--reason", REASON)

    assert command_line(site, *arguments, "--dry-run").splitlines() == [
        "NODE     THROUGH  PROPERTIES",
        "shown-2  shown    title",
        "shown             title",
        "Would erase from nodes: 2, events: 2, other records: 0, "
        "and from the worker's copies, queue and errors.",
    ]
    assert values(site.client, "shown")["title"] == MARKER
    assert '"nodeCount": 2' in command_line(site, *arguments, "--json")
    assert marked_tables(site) == set()


@pytest.mark.parametrize(
    ("text", "is_found"),
    [
        ("Dear JÜRGEN MÜLLER,", True),
        ('{"name": "J\\u00fcrgen M\\u00fcller"}', True),
        ("'J\\xfcrgen\\nM\\xfcller'", True),
        ("/team/J%C3%BCrgen%20M%C3%BCller", True),
        ("J&uuml;rgen&nbsp;M&uuml;ller", True),
        ("jurgen_muller.jpg", True),
        ("宛先は山田太郎です", True),
        ("Jürgen Müllerschön", False),
        ("Jürgen", False),
    ],
)
def test_a_text_is_recognized_however_it_is_spelt(text, is_found):
    texts = Texts()
    texts.add("Jürgen Müller", is_rare=True)
    texts.add("山田太郎", is_rare=True)
    assert texts.weight_in(text) is (Weight.TELLING if is_found else Weight.NONE)
