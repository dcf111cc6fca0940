"""A flow's permissions decide who reads a document."""

import json

import pytest
from grpc import StatusCode

from tests import site as s
from tests.access.rpcs import Rpcs, grant, token
from tests.flows import shop as f
from tests.urls import site as u
from treering import NodeFilter, Watch, errors
from treering.flows import document_id
from treering.model.values import deep_merge
from treering.testing import eventually

READS = ("QueryService", "UrlService", "AssetService")
FINANCE = {"finance": ["read"], "clerk": ["update"]}
NODE_TYPES = deep_merge(
    u.NODE_TYPES,
    {
        "Site:Report": {
            "superTypes": {"Site:Document": True, "Treering:FlowDocument": True},
            "properties": {"image": {"type": "Asset"}},
        }
    },
)
TOKENS = {
    role: token(grant("write", "subscribe"), roles=[role]) for role in ("finance", "clerk")
} | {"auditor": token(grant("events"))}
FLOWS = {
    "load": f.flow(f.ingest(permissions="finance,read")),
    "reports": f.flow(f.mapping("Site:Report", {"title": "title"}, parent="home")),
    "raw": f.flow(f.ingest(sourceFormat="jsonl", targetDatabase="final")),
}


@pytest.fixture(scope="module")
def site(shared, tmp_path_factory):
    flows = f.write_flows(tmp_path_factory.mktemp("flows"), FLOWS)
    site = shared(**u.settings() | flows | {"node_types": NODE_TYPES}, tokens=TOKENS)
    site.send(s.ROOT, u.HOME, u.page("news"), s.fork("draft"))
    return site


def report(id_, permissions=FINANCE, **options):
    own = {"flowPermissions": permissions, "uriPathSegment": id_.upper()}
    return s.create(id_, "home", "Site:Report", name=id_, **own | options)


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
