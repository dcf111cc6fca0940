"""A flow's permissions decide who reads a document."""

import json

import pytest
from grpc import StatusCode

from tests import site as s
from tests.access import reports
from tests.access.reports import FINANCE, TOKENS, report
from tests.access.rpcs import Rpcs
from tests.flows import shop as f
from tests.urls import site as u
from treering import NodeFilter, Watch, errors
from treering.flows import document_id
from treering.testing import eventually

READS = ("QueryService", "UrlService", "AssetService")


@pytest.fixture(scope="module")
def site(shared, tmp_path_factory):
    return reports.start(shared, tmp_path_factory.mktemp("flows"))


@pytest.mark.slow
def test_no_read_changes_when_a_hidden_document_comes(site):
    variants = [
        {"workspace_name": workspace, "point": {"coordinates": s.EN}}
        | {"node_aggregate_id": id_, "node_aggregate_ids": [id_], "origin": {"coordinates": s.EN}}
        | {"url": f"/en/{id_.upper()}.html", "node_type_name": "Site:Report", "path": "pay"}
        | more
        for workspace, id_, more in (
            ("live", "home", {}),
            ("live", "news", {"path": "/<Site:Root>/harbour/pay"}),
            ("live", "pay", {"visibility": {}, "include_hidden": True, "asset_ids": ["chart"]}),
            ("draft", "home", {"visibility": {}, "include_hidden": True, "name": "pay"}),
        )
    ]
    clerk, finance = (site.credentials_of(x).token for x in ("clerk", "finance"))
    with Rpcs(site) as rpcs:
        before = rpcs.sweep(clerk, READS, variants)
        for ws in ("live", "draft"):
            secret = report("pay", ws=ws, title="secret", image={"__identifier": "chart"})
            site.send(secret, s.refer("pay", "news", ws=ws))
        whole = rpcs.sweep(finance, READS, variants)
        after = rpcs.sweep(clerk, READS, variants)
    for key, answer in after.items():
        if key.startswith("FindWorkspaces"):
            # The workspaces do have changes now.
            continue
        if answer.code is StatusCode.OK and hasattr(answer.response, "read"):
            added = {*answer.response.read.cache_tags} - {*before[key].response.read.cache_tags}
            assert all(tag.startswith("UrlConflicts_") for tag in added), key
            for each in (answer, before[key]):
                each.response.ClearField("read")
        assert answer == before[key], key
    telling = {key.split()[0] for key, x in whole.items() if "pay" in str(x.response)}
    assert telling >= {
        *("FindNodeByAbsolutePath", "FindBackReferences", "FindUnpublishedChanges", "FindSubtree"),
        *("ResolveUrl", "ListUrls", "FindAssetUsages"),
    }


def test_the_permissions_of_a_flow_follow_its_documents(site, tmp_path):
    (file := tmp_path / "data.csv").write_text("id,title\n1,Salaries\n")
    job = site.connect_as("clerk").flows.run("load", file)
    assert (job.user, f.counts(job)) == ("clerk", (1, 1, 0))
    with pytest.raises(errors.PermissionDenied, match="events"):
        site.connect_as("clerk").flows.run("reports")
    site.client.wait_for(site.client.flows.run("reports").position)

    def finds(name):
        client = site.connect_as(name)
        return [
            *(
                "/1.json" in [x.uri for x in client.flows.documents(y)]
                for y in ("staging", "final")
            ),
            bool(client.subgraph(s.EN).find_node_by_id(document_id("/1.json"))),
        ]

    assert [finds(name) for name in TOKENS] == [[True] * 3, [False] * 3, [True] * 3]
    assert [x.job_id for x in site.connect_as("clerk").flows.jobs()] == [job.job_id]
    for ask in ("job", "wait", "cancel"):
        with pytest.raises(errors.JobNotFound):
            getattr(site.connect_as("finance").flows, ask)(job.job_id)


def test_no_command_lays_a_hidden_document_open(site):
    site.send(report("bonus", title="secret"))
    clerk = site.connect_as("clerk")
    for command in (
        s.edit("bonus", flowPermissions=None),
        s.retype("bonus", "Site:Folder"),
        s.copy("bonus", "home"),
        s.remove("bonus"),
    ):
        with pytest.raises(errors.PermissionDenied):
            clerk.send(command)
    clerk.send(s.fork("copies"), s.copy("home", "root", ws="copies"), wait=True)
    assert "secret" not in repr(s.tree(clerk.graph, ws="copies"))


def test_a_search_by_value_tells_nothing_of_a_hidden_document(site):
    site.send(report("merger", title="Takeover"))

    def search(name, title):
        reads, wanted = (
            site.connect_as(name).reads(),
            NodeFilter(property_value=f"title = '{title}'"),
        )
        return s.ids(reads.subgraph(s.EN).find_descendant_nodes("root", wanted)), reads.cache_tags

    assert search("clerk", "Takeover") == search("clerk", "Nothing")
    assert search("finance", "Takeover")[0] == ["merger"]


def test_no_load_lays_a_hidden_document_open(site, tmp_path):
    id_ = document_id("/7.json")
    site.send(report(id_, flowUri="/7.json", title="secret"))
    (file := tmp_path / "data.jsonl").write_text(
        json.dumps({"id": 7, "info": {"title": "Site:Report"}, "Site:Report": {"rank": 1}})
    )
    clerk = site.connect_as("clerk")
    (error,) = clerk.flows.errors(clerk.flows.run("raw", file).job_id)
    assert "No role of the token" in str(error)
    assert f.counts(site.connect_as("finance").flows.run("raw", file)) == (1, 1, 0)


def test_a_load_leaves_the_documents_alone_that_its_token_may_not_read(site, tmp_path):
    def run(name, flow, text, **options):
        (file := tmp_path / "data.csv").write_text(f"id,title\n{text}")
        options = {"outputURIPrefix": "/pay/", "batchSize": 1} | options
        flows = site.connect_as(name).flows
        job = flows.run(flow, file, options=options)
        return job, [each.message for each in flows.errors(job.job_id)]

    def stored(name):
        found = site.connect_as(name).flows.documents("staging")
        return {x.uri: x.instance for x in found if x.uri.startswith("/pay/")}

    # It may load what it cannot read, also where a later batch replaces a row.
    assert run("clerk", "load", "ann,first\nann,secret\n", onDuplicate="last")[1] == []
    before = stored("finance")
    assert before == {"/pay/ann.json": {"id": "ann", "title": "secret"}}
    with pytest.raises(errors.PermissionDenied, match="cannot set the option `permissions`"):
        run("clerk", "load", "bob,x\n", permissions="clerk,read")
    for flow, title in (("load", "secret"), ("load", "other"), ("open", "other")):
        (error,) = run("clerk", flow, f"ann,{title}\n")[1]
        assert "No role of the token may read" in error
    job, failures = run("clerk", "load", "bob,x\n", onMissing="remove", maxMissingShare=0)
    assert (failures, job.step_responses[0].retired_documents) == ([], 0)
    assert before.items() <= stored("finance").items()

    for name, found in (("clerk", None), ("finance", before["/pay/ann.json"])):
        run(name, "peek", "eve,x\n", uri="/pay/ann.json")
        assert stored("clerk")["/pay/eve.json"]["found"] == found
    assert run("finance", "load", "ann,raised\n", permissions="clerk,read")[1] == []
    assert stored("clerk")["/pay/ann.json"]["title"] == "raised"


def test_a_document_comes_and_goes_with_its_permissions_in_caches_and_messages(site):
    clerk = site.connect_as("clerk")
    events = ("after_add", "after_edit", "after_delete")
    clerk.queue.subscribe("clerk", "content", *events, watch=Watch(node_types="Site:Report"))
    with clerk.cache() as cache:

        def shown():
            return [
                bool(cache.get("child", lambda x: x.subgraph(s.EN).find_node_by_id("annex"))),
                bool(cache.get("url", lambda x: x.urls.find_url("annex", s.EN))),
            ]

        site.send(report("yearly", title="secret"), u.page("annex", "yearly"))
        assert shown() == [False, False]
        site.send(s.edit("yearly", title="Open", flowPermissions={"clerk": ["read"]}))
        eventually(lambda: shown() == [True, True])
        site.send(s.edit("yearly", title="secret", flowPermissions=FINANCE))
        eventually(lambda: shown() == [False, False])

    messages = []
    while pulled := clerk.queue.pull("clerk", 100):
        clerk.queue.acknowledge(*pulled)
        messages += pulled
    assert [x.event for x in messages if x.change.node.point == s.EN] == [events[0], events[2]]
    assert "secret" not in repr(messages)
