"""Queries that share a call behave as if each had its own."""

import grpc
import pytest

from tests import site as s
from tests.access.rpcs import grant, token
from tests.staging import lasting_lines
from treering import Client, errors
from treering.testing import eventually
from treering.v1.read_service_pb2 import QueryEachRequest
from treering.v1.read_service_pb2_grpc import ReadServiceStub

pytestmark = pytest.mark.slow

TOKENS = dict.fromkeys(("guest", "leaver"), token(grant("read", workspaces=["live"])))


@pytest.fixture(scope="module")
def site(shared):
    site = shared(**s.MODEL, tokens=TOKENS)
    site.send(s.ROOT, s.fork("draft"))
    return site


@pytest.fixture(autouse=True)
def opened(monkeypatch):
    return lasting_lines(monkeypatch)


def on_a_line(client):
    live = client.subgraph(s.EN)
    assert live.find_node_by_id("root") == live.find_node_by_id("root") is not None
    return live


def test_a_line_serves_all_queries_and_waits_for_the_clients_writes(site, opened):
    live = on_a_line(client := site.connect())
    client.send(s.folder("new"))
    assert [each.id for each in live.find_child_nodes("root")] == ["new"]
    assert client.reads().subgraph(s.EN).count_child_nodes("root") == 1
    assert len(opened) == 1


def test_a_failure_on_a_line_keeps_its_kind_and_harms_no_later_query(site):
    live = on_a_line(site.connect())
    with pytest.raises(errors.InvalidArgumentException, match="no absolute path"):
        live.find_node_by_absolute_path("a")
    assert live.find_node_by_id("root")


def test_each_query_on_a_line_needs_its_own_right(site):
    on_a_line(guest := site.connect_as("guest"))
    with pytest.raises(errors.PermissionDenied):
        guest.subgraph(s.EN, "draft").find_node_by_id("root")


def test_a_revoked_token_is_refused_on_its_line(site):
    live = on_a_line(site.connect(credentials=site.credentials_of("leaver"), retry_seconds=0))
    site.set_tokens({"guest": TOKENS["guest"]})
    eventually(lambda: site.worker.service.tokens.named("leaver") is None)
    with pytest.raises(errors.Unauthenticated):
        live.find_node_by_id("root")


def test_a_replica_that_leaves_ends_its_lines_and_another_takes_over(site, opened):
    leaving = site.start_worker()
    both = f"{leaving.address},{site.worker.address}"
    with Client(worker_address=both, credentials=site.credentials) as client:
        live = on_a_line(client)
        leaving.stop()
        assert opened[0].has_ended.wait(30)
        assert opened[0]._responses.code().name == "OK"
        assert live.find_node_by_id("root")


@pytest.mark.parametrize(("method", "packed"), [("Send", b""), ("FindNodeById", b"\xff")])
def test_what_is_no_query_is_refused(site, method, packed):
    query_each = ReadServiceStub(site.client.graph.peer.channel).QueryEach
    with pytest.raises(grpc.RpcError, match="must name an RPC of QueryService"):
        next(query_each(iter([QueryEachRequest(method=method, request=packed)])))
