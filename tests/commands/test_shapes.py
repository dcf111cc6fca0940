"""Trees that are wide or deep."""

import pytest

from tests import site as s
from tests.site import EN, FR, ids
from treering import NodeFilter, Request, Sent, commands, errors


def send_in_requests(client, commands):
    requests = (Request(commands[start : start + 1000]) for start in range(0, len(commands), 1000))
    assert all(isinstance(each, Sent) for each in client.send_all(requests))


@pytest.mark.slow
def test_10000_children_can_be_inserted_at_one_place(site):
    names = [f"n{number}" for number in range(10_000)]
    site.send(s.folder("first"), s.folder("last"))
    send_in_requests(site.client, [s.folder(x, before="last", name=x) for x in names])
    site.send(s.move("n0", after="n9998"))
    assert ids(site.client.subgraph(EN).find_child_nodes("root")) == [
        "first",
        *names[1:-1],
        "n0",
        "n9999",
        "last",
    ]
    assert site.sql("SELECT count(*) FROM placements WHERE valid_to < 1e18") == [(2,)]


@pytest.mark.slow
def test_always_inserting_in_the_middle_outgrows_the_indexed_part_of_the_keys(site):
    order, commands = ["first", "last"], [s.folder("first"), s.folder("last")]
    for number in range(1_500):
        middle = len(order) // 2
        commands.append(s.folder(f"n{number}", before=order[middle]))
        order.insert(middle, f"n{number}")
    send_in_requests(site.client, commands)
    subgraph = site.client.subgraph(EN)
    nodes = subgraph.find_child_nodes("root")
    assert ids(nodes) == order
    assert max(len(each.sort_key) for each in nodes) > 256
    assert ids(subgraph.find_preceding_sibling_nodes("last")) == order[-2::-1]


@pytest.mark.slow
def test_a_chain_can_be_500_deep_and_no_deeper(site):
    site.send(
        *(
            s.page(f"n{level}", f"n{level - 1}" if level > 1 else "root", name="n")
            for level in range(1, 501)
        )
    )
    site.send(s.disable("n1"), s.folder("x"), s.folder("y", "x"))
    subgraph = site.client.subgraph(EN, excluded_tags=())
    assert subgraph.find_node_by_id("n500").inherited_tags == ("disabled",)
    assert (
        subgraph.count_ancestor_nodes("n500")
        == subgraph.retrieve_node_path("n500").count("/n")
        == 500
    )
    assert max(each.level for each in subgraph.find_subtree("root")) == 501
    assert subgraph.count_descendant_nodes("n1", NodeFilter(node_types="Site:Page")) == 499

    for too_deep in (
        s.folder("z", "n500"),
        s.move("x", "n499"),
        s.move("n1", "x"),
        s.copy("x", "n499"),
    ):
        with pytest.raises(errors.LimitExceeded, match="depth limit of 500"):
            site.send(too_deep)
    site.send(s.move("x", "n498"), s.copy("n1", "root"))
    site.send(s.remove("n1"))
    assert subgraph.count_nodes() == 1003


def test_variants_keep_their_order_among_far_apart_siblings(site):
    site.send(*(s.folder(f"n{number}") for number in range(600)))
    site.send(*(s.vary(f"n{number}", FR) for number in (300, 599, 0, 450, 150)))
    assert ids(site.client.subgraph(FR).find_child_nodes("root")) == [
        "n0",
        "n150",
        "n300",
        "n450",
        "n599",
    ]


def test_sort_keys_do_not_depend_on_what_is_cached(site):
    site.command_service.service.repositories["default"].writer.workbench.graph._cache_bytes = 0
    site.send(
        *(s.folder(name) for name in "abcd"),
        *(s.remove("b"), s.folder("e"), s.remove("e"), s.folder("f")),
        *(s.move("f", before="a"), s.folder("g"), s.move("a"), s.folder("h")),
        *(s.folder("i", before="d"), s.remove("i"), s.folder("j", before="d")),
    )
    keys = "SELECT aggregate, point, sort_key FROM {}placements WHERE valid_to > 1e18 ORDER BY 1, 2"
    assert site.sql(keys.format("")) == site.sql(keys.format("treering_default__log."))
    assert ids(site.client.subgraph(EN).find_child_nodes("root")) == list("fcjdgah")


def test_roots_are_siblings(start):
    root_type = {"superTypes": {"Neos.ContentRepository:Root": True}}
    site = start(node_types=s.NODE_TYPES | {"B": root_type, "C": root_type})
    create = commands.CreateRootNodeAggregateWithNode
    site.send(*(create(node_aggregate_id=x.lower(), node_type_name=x) for x in "BC"))
    subgraph = site.client.subgraph(EN)
    assert ids(subgraph.find_succeeding_sibling_nodes("root")) == ["b", "c"]
    assert ids(subgraph.find_preceding_sibling_nodes("c")) == ["b", "root"]
    assert ids(subgraph.find_preceding_sibling_nodes("c", NodeFilter(node_types="B"))) == ["b"]
    site.send(s.disable("b"))
    assert ids(site.client.subgraph(EN).find_succeeding_sibling_nodes("root")) == ["c"]
