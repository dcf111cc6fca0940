"""What ends a page, and which sizes are refused."""

import pytest

from treering import errors
from treering._wire.paging import Cursor, fill_page, from_token
from treering.limits import MIB
from treering.v1 import query_service_pb2 as pb


@pytest.mark.parametrize(
    ("lengths", "page_size", "taken"),
    [
        ([1, 1], 2, 2),
        ([1, 1, 1], 2, 2),
        ([MIB] * 5, 0, 3),
        ([4 * MIB, 1], 0, 1),
        ([], 0, 0),
    ],
)
def test_a_page_ends_by_count_or_size_and_has_a_token_if_more_follow(lengths, page_size, taken):
    request = pb.FindUsedNodeTypeNamesRequest(page_size=page_size)
    items = (("x" * length, Cursor(7, count)) for count, length in enumerate(lengths, 1))
    response = fill_page(request, pb.FindUsedNodeTypeNamesResponse(), "node_type_names", items)
    request.page_token = response.next_page_token
    assert len(response.node_type_names) == taken
    assert from_token(request) == (Cursor(7, taken) if len(lengths) > taken else None)


@pytest.mark.parametrize("parent", ["root", "absent"])
def test_a_negative_size_is_refused_even_if_there_is_nothing_to_list(site, parent):
    graph = site.client.graph
    request = pb.FindChildNodesRequest(node_aggregate_id=parent, page_size=-1)
    scope = pb.Scope(point={"coordinates": {"language": "en"}})
    with pytest.raises(errors.InvalidArgumentException, match="must not be negative"):
        next(graph.pages(graph.stub.FindChildNodes, request, scope))
