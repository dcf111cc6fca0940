import pytest

from tests import site as s
from tests.site import EN, MODEL
from treering import NodeFilter, Ordering, errors
from treering._wire.convert import to_message
from treering._wire.queries import QUERIES

NAMES = [f"n{number}" for number in range(600)]


@pytest.fixture(scope="module")
def site(shared):
    site = shared(**MODEL)
    site.send(
        s.ROOT, s.page("hub"), *(s.page(x, "hub", rank=n % 7, title=x) for n, x in enumerate(NAMES))
    )
    site.send(*(s.refer(name, "hub") for name in NAMES))
    site.send(*(s.tag(name, tag="new") for name in NAMES[:450]))
    site.send(*(s.tag(name, tag="members") for name in NAMES[::3]))
    return site


def request_for(name, **fields):
    return to_message({"scope": {"point": EN}, **fields}, QUERIES[name].request_class())


def call(site, name, request):
    graph = site.client.graph
    return graph.peer.call(getattr(graph.stub, QUERIES[name].rpc.name), request)


def pages(site, name, **fields):
    request = request_for(name, **fields)
    while True:
        yield (response := call(site, name, request))
        if not response.next_page_token:
            return
        request.page_token = response.next_page_token


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("find_child_nodes", {"nodeAggregateId": "hub"}),
        (
            "find_child_nodes",
            {
                "nodeAggregateId": "hub",
                "filter": NodeFilter(property_value="rank > 1", offset=3, limit=400),
            },
        ),
        (
            "find_child_nodes",
            {"nodeAggregateId": "hub", "filter": NodeFilter(ordering=(Ordering("rank"),))},
        ),
        ("find_preceding_sibling_nodes", {"nodeAggregateId": "n599"}),
        (
            "find_descendant_nodes",
            {"nodeAggregateId": "root", "filter": NodeFilter(node_types="Site:Area")},
        ),
        ("find_subtree", {"nodeAggregateId": "root", "maximumLevels": 2}),
        ("find_subtree", {"nodeAggregateId": "hub", "nodeTypes": "Site:Page"}),
        ("find_back_references", {"nodeAggregateId": "hub"}),
        ("find_node_aggregates_by_type", {"nodeTypeName": "Site:Page"}),
        ("find_node_aggregates_by_ids", {"nodeAggregateIds": NAMES[:400]}),
        ("find_node_aggregates_tagged_by", {"tag": "new"}),
    ],
)
def test_small_pages_add_up_to_the_whole(site, name, fields):
    def items(**more):
        return [
            list(getattr(x, QUERIES[name].result_field.name))
            for x in pages(site, name, **fields, **more)
        ]

    (whole,) = items()
    in_pages = items(pageSize=97)
    assert len(whole) >= 400
    assert [item for page in in_pages for item in page] == whole
    assert all(len(page) == 97 for page in in_pages[:-1])


def test_later_pages_show_the_position_of_the_first(site):
    site.send(s.fork("draft"))
    listing = pages(
        site, "find_subtree", nodeAggregateId="root", scope={"point": EN, "workspaceName": "draft"}
    )
    first = next(listing)
    site.send(s.remove("hub", ws="draft"))
    (second,) = listing
    assert (len(first.entries), len(second.entries), second.read.position) == (
        1000,
        203,
        first.read.position,
    )


def test_a_token_fits_only_its_own_request(site):
    token = next(pages(site, "find_child_nodes", nodeAggregateId="hub", pageSize=1)).next_page_token
    for fields in (
        {"nodeAggregateId": "root", "pageToken": token},
        {"nodeAggregateId": "hub", "pageToken": "é"},
    ):
        with pytest.raises(errors.InvalidArgumentException, match="page token"):
            call(site, "find_child_nodes", request_for("find_child_nodes", **fields))


@pytest.mark.slow
def test_a_page_of_large_nodes_stays_under_4_mib(site):
    site.send(s.fork("large"))
    for name in NAMES[:6]:
        site.send(s.edit(name, ws="large", title="x" * 1_000_000))
    responses = list(
        pages(
            site,
            "find_child_nodes",
            nodeAggregateId="hub",
            scope={"point": EN, "workspaceName": "large"},
        )
    )
    assert max(each.ByteSize() for each in responses) < 4 * 2**20
    assert [node.id for each in responses for node in each.nodes] == ["hub-main", *NAMES]
