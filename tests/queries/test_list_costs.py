"""Promise 8: a list costs what it returns, whatever the size of the site and of its own whole."""

from datetime import UTC, datetime, timedelta

import pytest

from tests import site as s
from tests.queries.counting import cost_of, pages_of
from tests.site import DE, EN, MODEL, NODE_TYPES
from treering import NodeFilter, Ordering, ReferenceFilter, TimestampField
from treering._server.graph import stored
from treering.model.values import deep_merge

pytestmark = pytest.mark.slow

ARTICLES = 4_000
# A walk would read several rows for each article.
FEW = 1_600
DATED = {"Site:Folder": {"properties": {"date": {"type": "DateTime"}}}}
NEWEST = Ordering("date", descending=True)


def article(number):
    date = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=number * 37 % ARTICLES)
    title = f"<p>Straße <b>N</b>o{number}.</p>"
    return s.folder(f"n{number}", "news", date=date.isoformat(), title=title, rank=number % 2)


@pytest.fixture(scope="module")
def site(shared):
    model = MODEL | {"node_types": deep_merge(NODE_TYPES, DATED)}
    site = shared(**model, projections={"urls": None}, read_cache_mib=0)
    site.send(s.ROOT, s.page("news"), s.page("small"), s.page("topic"))
    site.send(*(s.folder(f"s{n}", "small", title=f"small {n}") for n in range(5)))
    site.send(*(s.edit(f"s{n}", date="1999-01-01T00:00:00+00:00") for n in range(5)))
    # One request gives all its nodes the same timestamps.
    for start in range(0, ARTICLES, 100):
        numbers = range(start, start + 100)
        site.client.send(*map(article, numbers), *(s.refer(f"n{n}", "topic") for n in numbers))
    site.send(s.fork("draft"), s.edit("n7", date="2031-01-01T00:00:00+00:00", ws="draft"))
    return site


@pytest.fixture(scope="module", params=["young", "analyzed"])
def planned(site, request):
    if request.param == "analyzed":
        site.sql("ANALYZE")
    return site


@pytest.mark.parametrize(("point", "workspace"), [(EN, "live"), (DE, "draft")])
@pytest.mark.parametrize(
    ("ordering", "expression"),
    [
        ([NEWEST], ""),
        ([Ordering("date")], ""),
        ([Ordering("title")], "rank = 1"),
        ([NEWEST], "date < '2020-02-01'"),
        ([Ordering("date")], "date >= '2020-05-01' AND rank < 1"),
        ([Ordering("rank", descending=True), NEWEST], ""),
        ([Ordering("rank")], ""),
        ([Ordering("slug")], ""),
        *(([Ordering(None, x, descending=True)], "") for x in TimestampField),
        *(([Ordering(None, x)], "") for x in TimestampField),
    ],
)
def test_promise_8_the_first_ten_cost_little(planned, ordering, expression, point, workspace):
    first_ten = NodeFilter(
        node_types="Site:Folder", ordering=tuple(ordering), property_value=expression, limit=10
    )
    for name in ("find_child_nodes", "find_descendant_nodes"):

        def read(graph, name=name):
            return len(getattr(graph.subgraph(point, workspace), name)("news", first_ten)) == 10

        cost = cost_of(planned, read)
        assert cost.rows < FEW and cost.statements < 25, name


@pytest.mark.parametrize(
    "filter",
    [
        NodeFilter(ordering=(NEWEST,)),
        NodeFilter(ordering=(Ordering(None, TimestampField.CREATED),), limit=2),
        NodeFilter(search_term="small"),
    ],
)
def test_promise_8_a_small_list_does_not_pay_for_the_site(planned, filter):
    cost = cost_of(planned, lambda x: x.subgraph(EN).find_descendant_nodes("small", filter))
    assert cost.rows < 40 and cost.statements <= 6


@pytest.mark.parametrize("ordering", [(), (NEWEST,)])
def test_promise_8_ten_back_references_cost_little(planned, ordering):
    ten = ReferenceFilter(node_types="Site:Folder", ordering=ordering, limit=10)
    cost = cost_of(planned, lambda x: x.subgraph(DE, "draft").find_back_references("topic", ten))
    assert cost.rows < FEW and cost.statements < 25


@pytest.fixture
def work(monkeypatch):
    """The rows that have reached Python since it was last asked."""
    counts, rows = [], stored.StoredGraph.rows

    def counting(graph, statement, parameters):
        counts.append(len(found := rows(graph, statement, parameters)))
        return found

    def since():
        total = sum(counts)
        counts.clear()
        return total

    monkeypatch.setattr(stored.StoredGraph, "rows", counting)
    return since


def test_promise_8_a_search_decodes_few_nodes(site, work):
    found = site.client.subgraph(DE, "draft").find_descendant_nodes(
        "root", NodeFilter(search_term="STRASSE no3999.")
    )
    assert s.ids(found) == ["n3999"]
    assert 0 < work() < ARTICLES / 10


def test_an_offset_decodes_few_of_the_nodes_that_it_passes(site, monkeypatch):
    decoded, decode = [], stored.decode_node
    monkeypatch.setattr(stored, "decode_node", lambda body: decoded.append(body) or decode(body))
    far = NodeFilter(
        node_types="Site:Folder", ordering=(Ordering("date"),), offset=37 * 90, limit=1
    )
    assert s.ids(site.client.subgraph(EN).find_child_nodes("news", far)) == ["n90"]
    assert 0 < len(decoded) < 600


@pytest.mark.parametrize(
    ("name", "start", "filter"),
    [
        ("find_child_nodes", "news", NodeFilter(ordering=(NEWEST,))),
        ("find_descendant_nodes", "news", NodeFilter(ordering=(Ordering("title"),), offset=5)),
        ("find_back_references", "topic", ReferenceFilter()),
        ("find_back_references", "topic", ReferenceFilter(ordering=(NEWEST,))),
    ],
)
def test_promise_8_each_next_page_costs_little(site, work, name, start, filter):
    pages = pages_of(site, name, 50, nodeAggregateId=start, filter=filter)
    next(pages)
    for _ in range(6):
        work()
        assert len(next(pages)) == 50
        assert 0 < work() < FEW


@pytest.mark.parametrize("ordering", [(), (Ordering("rank"),), (Ordering("slug"),)])
def test_promise_8_paging_is_linear_even_where_no_index_tells_nodes_apart(site, work, ordering):
    folders = NodeFilter(node_types="Site:Folder", ordering=ordering)
    pages = pages_of(site, "find_descendant_nodes", 100, nodeAggregateId="news", filter=folders)
    assert len({id_ for page in pages for id_ in page}) == ARTICLES
    # Starting over for each of the 40 pages would take 40 rows for each article, or more.
    assert work() < 25 * ARTICLES
