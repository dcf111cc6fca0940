"""Today's permissions hold below a document, in the past and in older forks."""

import pytest

from tests import site as s
from tests.access import reports
from tests.access.reports import report, restrict
from tests.caching import Cached
from tests.urls import site as u
from tests.workspaces.test_history import age_everything_before, tidy
from treering import NodeFilter, Watch, commands, errors
from treering.flows import document_id

MEMO = document_id("/memo.json")
CHART = {"__identifier": "chart"}


@pytest.fixture
def site(treering, tmp_path):
    site = reports.start(treering, tmp_path)
    document = {"flowUri": "/memo.json", "flowEnvelope": {}, "flowCollections": []}
    site.send(
        report("binder", {}),
        report(MEMO, {}, "binder", title="secret", image=CHART, **document),
        s.refer(MEMO, "news"),
        s.tag(MEMO, tag="new"),
        s.fork("old"),
        s.fork("nested", "old"),
    )
    return site


def questions(ws):
    """Each is true if it finds the memo."""
    secret = NodeFilter(search_term="secret")
    return [
        lambda x: bool(x.subgraph(s.EN, ws).find_node_by_id(MEMO)),
        lambda x: bool(x.subgraph(s.EN, ws).count_descendant_nodes("root", secret)),
        lambda x: bool(x.subgraph(s.EN, ws).find_back_references("news")),
        lambda x: x.subgraph(s.EN, ws).count_nodes() == 5,
        lambda x: bool(x.content_graph(ws).find_node_aggregate_by_id(MEMO)),
        lambda x: bool(x.content_graph(ws).find_child_node_aggregates("binder")),
        lambda x: MEMO in s.ids(x.content_graph(ws).find_node_aggregates_by_type("Site:Report")),
        lambda x: bool(x.content_graph(ws).find_node_aggregates_by_ids([MEMO])),
        lambda x: bool(x.content_graph(ws).find_node_aggregates_tagged_by("new")),
        lambda x: bool(x.content_graph(ws).find_ancestor_node_aggregate_ids(MEMO)),
        lambda x: bool(x.content_graph(ws).get_covered_dimensions_tagged_by(MEMO, "new")),
        lambda x: x.content_graph(ws).count_all_nodes() == 5,
        lambda x: bool(x.urls.in_workspace(ws).find_url(MEMO, s.EN)),
    ]


@pytest.mark.slow
def test_answers_come_and_go_with_the_permissions_of_an_ancestor_in_live(site):
    clerk, finance, past = site.connect_as("clerk"), site.connect_as("finance"), site.client.head()
    asked = [each for ws in ("live", "nested") for each in questions(ws)]

    def answers(client):
        found = {each(client.reads(at)) for each in asked for at in (None, past)}
        for ws in ("live", "nested"):
            found.add(bool(list(client.flows.documents(ws))))
            found.add(bool(client.assets.find_usages("chart", workspace_name=ws)))
        return found

    assert answers(clerk) == {True}
    for change, expected in (
        (restrict("binder"), False),
        (s.edit("binder", flowPermissions=None), True),
    ):
        cached = [Cached(clerk, each) for each in asked]
        clerk.wait_for(site.send(change))
        assert (answers(clerk), answers(finance)) == ({expected}, {True})
        assert all(each.was_flushed() for each in cached)


@pytest.mark.slow
def test_a_retired_name_is_known_only_to_those_who_may_read_a_node_with_it(treering, tmp_path):
    retired = {"superTypes": {"Site:Folder": True}, "properties": {"titel": {"type": "string"}}}
    site = reports.start(
        treering, tmp_path, node_types=reports.NODE_TYPES | {"Site:Folders": retired}
    )
    site.send(report("binder", {}), s.create("old", "binder", "Site:Folders", titel="Old"))
    (renamed := tmp_path / "renamed").mkdir()
    site.configure(**reports.settings(renamed), tokens=reports.TOKENS)
    site.restart_worker()
    clerk, finance = site.connect_as("clerk"), site.connect_as("finance")
    asked = [
        lambda x, each=each: x.subgraph(s.EN).find_child_nodes("news", each)
        for each in (NodeFilter(node_types="Site:Folders"), NodeFilter(property_value="titel = ''"))
    ]
    cached = [Cached(clerk, each) for each in asked]

    clerk.wait_for(site.send(restrict("binder")))

    assert all(each.was_flushed() for each in cached)
    for each in asked:
        assert each(finance.graph) == []
        with pytest.raises(errors.InvalidInput, match="Did you mean"):
            each(clerk.graph)


@pytest.mark.slow
def test_the_past_and_old_forks_follow_what_becomes_of_it(site):
    clerk, past = site.connect_as("clerk"), site.client.head()
    site.send(report("safe"))

    def shown(at, ws):
        reads = clerk.reads(at)
        return bool(reads.subgraph(s.EN, ws).find_node_by_id(MEMO)), set(reads.cache_tags)

    was_shown = True
    for change, expected in (
        ([s.move(MEMO, "safe")], False),
        ([s.move(MEMO, "home")], True),
        ([restrict(MEMO)], False),
        ([s.remove(MEMO), commands.DeleteWorkspace(workspace_name="old")], False),
        ([report(MEMO, {})], False),
        ([restrict(MEMO), s.remove(MEMO)], False),
    ):
        views = [(past, "live"), (past, "old"), (None, "nested")]
        before = [shown(*each) for each in views]
        head = clerk.head()
        clerk.wait_for(site.send(*change))
        assert [shown(*each)[0] for each in views] == [expected] * 3
        flushed = {tag for x in clerk.flushes(after_position=head, follow=False) for tag in x.tags}
        assert expected == was_shown or all(tags & flushed for _, tags in before)
        was_shown = expected

    age_everything_before(site, site.send(s.edit("news", title="later")).position)
    tidy(site)
    assert not shown(None, "nested")[0]
    assert site.connect_as("finance").subgraph(s.EN, "nested").find_node_by_id(MEMO)
    with pytest.raises(errors.PermissionDenied):
        clerk.send(s.copy(MEMO, "home", ws="nested"))


@pytest.mark.slow
def test_a_message_has_no_values_of_what_is_restricted_when_it_is_pulled(site):
    clients = {name: site.connect_as(name) for name in ("clerk", "finance")}
    events = ("after_add", "after_edit", "after_delete")
    for name, client in clients.items():
        client.queue.subscribe(name, "content", *events, watch=Watch(node_types="Site:Folder"))
    site.send(u.page("early", MEMO, title="secret"))
    site.send(restrict("binder"))
    site.send(u.page("late", MEMO, title="secret"))
    site.send(s.remove("binder"))

    def pulled(name):
        changes = []
        while messages := clients[name].queue.pull(name, 100):
            clients[name].queue.acknowledge(*messages)
            changes += (x.change.node for x in messages if x.change.node.point == s.EN)
        return {(node.id, node.properties.get("title")) for node in changes}

    assert pulled("clerk") == {("early", None)}
    assert pulled("finance") == {("early", "secret"), ("late", "secret")}
