"""Promise 8: no read passes through the versions that the history window keeps."""

import pytest

from projection_worker.schemas import serving_schema
from projection_worker.urls.tables import UrlTables
from tests import site as s
from tests.access import reports
from tests.queries.counting import cost_of, rows_and_pages
from tests.site import DE, EN, MODEL
from tests.urls import site as u
from treering import NodeFilter, Ordering, ReferenceFilter
from treering._server.access.restrictions import Present
from treering._server.graph.stored import StoredGraph

pytestmark = pytest.mark.slow

READS = {
    "node": lambda x, whole: x.find_node_by_id("hot"),
    "ancestors": lambda x, whole: x.find_ancestor_nodes("hot-main"),
    "children": lambda x, whole: x.find_child_nodes("hub"),
    "siblings": lambda x, whole: x.find_preceding_sibling_nodes("last"),
    "path": lambda x, whole: x.find_node_by_path("hub", "hot"),
    "subtree": lambda x, whole: x.find_subtree("root"),
    "value": lambda x, whole: x.find_descendant_nodes(
        "root", NodeFilter(property_value="title = 'even'")
    ),
    "references": lambda x, whole: x.find_back_references("last"),
    "sorted": lambda x, whole: x.find_back_references(
        "last", ReferenceFilter(ordering=(Ordering("rank"),))
    ),
    "count": lambda x, whole: x.count_nodes(),
    "aggregate": lambda x, whole: whole.find_node_aggregate_by_id("hot"),
    "type": lambda x, whole: whole.find_node_aggregates_by_type("Site:Page"),
    "tag": lambda x, whole: whole.find_node_aggregates_tagged_by("new"),
    "child aggregates": lambda x, whole: whole.find_child_node_aggregates("hub"),
    "count of all": lambda x, whole: whole.count_all_nodes(),
}
ROUNDS = 500


def changes(number):
    """They end as they began, but for the rank."""
    return [
        s.edit("hot", title="odd", rank=number),
        s.edit("hot", title="even"),
        s.refer("hot", "first"),
        s.refer("hot", "last"),
        s.move("hot", before="first"),
        s.move("hot", before="last"),
        s.untag("hot", tag="new"),
        s.tag("hot", tag="new"),
    ]


def costs(site, workspace, position=None):
    def cost(read):
        return cost_of(
            site, lambda x: read(x.subgraph(DE, workspace), x.content_graph(workspace)), position
        )

    return {name: cost(read) for name, read in READS.items()}


@pytest.fixture(scope="module")
def aged(shared):
    """The site, the position at which it was new, and the costs then."""
    site = shared(**MODEL, projections={"urls": None})
    site.send(s.ROOT, s.folder("hub"), s.folder("first", "hub"))
    site.send(s.page("hot", "hub", name="hot", title="even"), s.folder("last", "hub"))
    site.send(s.refer("hot", "last"), s.tag("hot", tag="new"), s.fork("old"))
    start, when_new = site.client.head(), {name: costs(site, name) for name in ("live", "old")}
    for first in range(0, ROUNDS, 100):
        site.send(*(x for number in range(first, first + 100) for x in changes(number)))
    site.sql("VACUUM")
    return site, start, when_new


@pytest.mark.parametrize(
    ("workspace", "is_past"), [("live", False), ("old", False), ("live", True), ("old", True)]
)
def test_promise_8_a_read_costs_the_same_after_thousands_of_changes(aged, workspace, is_past):
    site, start, when_new = aged
    for name, now in costs(site, workspace, start if is_past else None).items():
        then = when_new[workspace][name]
        assert now.statements == then.statements, name
        assert now.rows <= then.rows + 5 * then.statements, name
        # Indexes have grown by a level, and a read of the past looks into three eras.
        assert now.pages <= (3 if workspace == "live" and not is_past else 7) * then.pages, name


def test_promise_8_a_url_is_found_however_often_it_has_changed(start):
    site = start(**u.settings())
    site.send(u.HOME, u.page("a"))
    for number in range(60):
        site.client.send(u.set_segment("a", "ba"[number % 2]))
    assert site.client.urls.find_url("a", EN).endswith("/a.html")
    head = site.client.head()

    def look_up(connection):
        tables = UrlTables(StoredGraph(connection, serving_schema("default", "urls"), head))
        present = tables.ids_with_segments(["a"], 200)["a"]
        return present == tables.former_holders("harbour", EN, "b") == ["a"]

    assert rows_and_pages(site, look_up)[0] < 10


def test_promise_8_permissions_are_found_among_a_document_s_versions(treering, tmp_path):
    site = reports.start(treering, tmp_path)
    site.send(reports.report("secret"), reports.report("open", {}), s.fork("old"))
    edits = (s.edit(id_, rank=number) for number in range(200) for id_ in ("secret", "open"))
    head = site.send(*edits).position

    def judge(connection):
        today = StoredGraph(connection, serving_schema("default", "contentGraph"), head)
        old = today.workspace("old")
        present = Present(frozenset({"clerk"}), today, old, head, today.workspace)
        return present.withheld(["secret", "open"]) == {"secret"}

    assert rows_and_pages(site, judge)[0] < 100


def test_promise_8_a_workspace_is_found_among_its_versions(site):
    start = site.send(s.folder("a"), s.fork("draft")).position
    site.send(
        *(x for n in range(40) for x in (s.edit("a", rank=n, ws="draft"), s.publish("draft")))
    )
    for position in (start, None):
        assert cost_of(site, lambda x: x.find_workspaces(), position).rows < 10
        assert (
            cost_of(site, lambda x: x.subgraph(EN, "draft").find_node_by_id("a"), position).rows
            < 20
        )
