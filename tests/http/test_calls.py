"""Calls over HTTP meet the handlers, tokens, limits and errors of gRPC."""

import base64
import gzip
import json
import socket
import struct

import pytest
from google.rpc.error_details_pb2 import ErrorInfo

from tests import site as s
from tests.access.rpcs import Rpcs, grant, token
from tests.http.calling import FIND, SCOPE, Port, edit, node, reason
from treering import limits
from treering._server.rpc.http.caching import is_read
from treering.v1.query_service_pb2 import FindNodeByIdRequest, FindNodeByIdResponse

SEND = "CommandService/Send"
TOO_LARGE = (429, "resource_exhausted", "LIMIT_EXCEEDED")
MALFORMED = (400, "invalid_argument", "INVALID_ARGUMENT_EXCEPTION")


@pytest.fixture(scope="module")
def site(shared):
    site = shared(**s.MODEL, http=True, tokens={"reader": token(grant("read"))})
    site.send(s.ROOT, s.page("ferries", title="Fähren ⛴"), s.page("market"))
    return site


@pytest.fixture(scope="module")
def commands(site):
    return Port(site.command_service.url, site.credentials.token)


@pytest.fixture(scope="module")
def worker(site):
    return Port(site.worker.url, site.credentials.token)


def test_a_write_is_read_back_and_its_flush_is_streamed(commands, worker):
    with worker.stream("FlushService/StreamFlushes", {"follow": True}) as responses:
        next(responses)
        sent = commands.post(SEND, edit("market", title="Fish", rank=3)).json()
        wanted = node("market", minPosition=sent["position"], minStamp=sent["stamp"])
        read = worker.get(FIND, wanted).json()
        flushed = (
            tag for x in responses for flush in x.get("flushes", ()) for tag in flush["tags"]
        )
        assert any(tag in read["read"]["cacheTags"] for tag in flushed)
    assert read["node"]["properties"] == {"title": "Fish", "rank": 3}
    assert worker.post(FIND, wanted).json() == read


def test_binary_messages_work_in_a_body_and_in_a_url(worker):
    data = FindNodeByIdRequest(scope=SCOPE, node_aggregate_id="ferries").SerializeToString()
    query = {"encoding": "proto", "base64": 1, "message": base64.urlsafe_b64encode(data).decode()}
    for response in (
        worker.post(FIND, content=data, content_type="application/proto"),
        worker.http.get(f"treering.v1.{FIND}", params=query),
    ):
        found = FindNodeByIdResponse.FromString(response.content).node
        assert found.properties["title"] == "Fähren ⛴"


@pytest.mark.slow
def test_every_rpc_ends_as_it_does_over_grpc(site):
    secret = site.credentials_of("reader").token
    ports = Port(site.command_service.url, secret), Port(site.worker.url, secret)
    codes = set()
    with Rpcs(site) as rpcs:
        for rpc in (each for each in rpcs.all if not each.method.client_streaming):
            port, name = ports[rpc.channel is not rpcs.all[0].channel], f"{rpc.service}/{rpc.name}"
            if rpc.method.server_streaming:
                with port.stream(name, {}) as responses:
                    error = next(responses).get("error", {})
            else:
                response = (port.get if is_read(rpc.method) else port.post)(name)
                error = {} if response.is_success else response.json()
            expected = rpc.ask(secret, rpc.request())
            ending = error.get("code", "ok"), error.get("message", "")
            assert ending == (expected.code.name.lower(), expected.message), name
            codes.add(ending[0])
    assert {"ok", "permission_denied", "invalid_argument"} <= codes


def test_an_error_has_its_info_as_bytes_and_as_json(commands):
    response = commands.post(SEND, edit("nowhere", title="New"))
    _, _, name = reason(response)
    info = ErrorInfo.FromString(base64.b64decode(response.json()["details"][0]["value"] + "=="))
    assert name == info.reason == "NODE_AGGREGATE_CURRENTLY_DOES_NOT_EXIST"
    assert "nowhere" in response.json()["message"]


def test_a_missing_or_unknown_token_is_refused(site):
    for secret in (None, "not-a-known-secret"):
        response = Port(site.worker.url, secret).get(FIND, node("ferries"))
        assert reason(response) == (401, "unauthenticated", "UNAUTHENTICATED")
        assert response.headers["www-authenticate"] == "Bearer"


def test_a_deadline_bounds_the_wait_for_a_position(worker):
    response = worker.get(FIND, node("ferries", minPosition=999), connect_timeout_ms="400")
    assert "POSITION_NOT_REACHED" in response.text or response.json()["code"] == "deadline_exceeded"
    assert response.elapsed.total_seconds() < 25


def test_json_as_people_write_it_is_read_alike(worker):
    plain = json.dumps(node("ferries"), indent=2)
    expected = worker.post(FIND, content=plain).json()["node"]
    snake = plain.replace("nodeAggregateId", "node_aggregate_id")
    for content in (f"\ufeff{plain}", plain.replace("\n", "\r\n") + "\r\n", snake):
        kind = "Application/JSON; charset=UTF-8"
        assert worker.post(FIND, content=content, content_type=kind).json()["node"] == expected
    packed = worker.post(FIND, content=gzip.compress(plain.encode()), content_encoding="gzip")
    assert packed.json()["node"] == expected


@pytest.mark.parametrize(
    "content",
    ["{", "[]", '{"scope": {"workspace": "draft"}}', '{"scope": 3}', b"\xff", '{"a":' * 9_000],
    ids=range(6),
)
def test_malformed_json_is_named(worker, content):
    response = worker.post(FIND, content=content)
    assert reason(response) == MALFORMED
    assert "FindNodeByIdRequest" in response.json()["message"]


def test_other_malformed_bodies_are_refused(worker):
    assert reason(worker.post(FIND, content=b"\xff", content_type="application/proto")) == MALFORMED
    for content in (b"{}", gzip.compress(b"{}")[:-4], gzip.compress(b"") * 100_000):
        assert reason(worker.post(FIND, content=content, content_encoding="gzip")) == MALFORMED


def test_a_call_in_the_wrong_form_is_told_the_right_one(commands, worker):
    for response, status, words in (
        (commands.get(FIND), 404, "Is the port right?"),
        (commands.get(SEND, edit("market", title="By GET")), 405, "Use POST"),
        (commands.post("CommandService/SendStream"), 501, "gRPC"),
        (worker.post(FIND, content_type="text/plain"), 415, "application/json"),
        (worker.post(FIND, content_type="application/grpc"), 415, "application/json"),
        (worker.post("FlushService/StreamFlushes"), 415, "application/connect+json"),
    ):
        assert response.status_code == status
        assert words in response.json()["message"]


def test_a_field_among_a_urls_parameters_is_not_passed_over(worker):
    def get(**more):
        query = {"message": json.dumps(node("ferries"))} | more
        return worker.http.get(f"treering.v1.{FIND}", params=query)

    for name in ("nodeAggregateId", "node_aggregate_id"):
        assert reason(response := get(**{name: "market"})) == MALFORMED
        assert "`nodeAggregateId` is no parameter" in response.json()["message"]
    assert get(version="2").json()["node"]["id"] == "ferries"


def test_a_body_past_the_limit_is_refused_however_it_comes(commands, worker):
    large = b" " * limits.REQUEST_BYTES + b"{}" * 9
    assert commands.post("EventService/GetHead", content=large[18:-16]).is_success
    assert reason(commands.post(SEND, content=large)) == TOO_LARGE
    assert reason(commands.post(SEND, content=iter([large]))) == TOO_LARGE
    packed = gzip.compress(large, 1)
    assert reason(commands.post(SEND, content=packed, content_encoding="gzip")) == TOO_LARGE
    streaming = {"content_type": "application/connect+json", "connect_content_encoding": "gzip"}
    for content in (struct.pack(">BI", 0, 2**31), struct.pack(">BI", 1, len(packed)) + packed):
        response = worker.post("FlushService/StreamFlushes", content=content, **streaming)
        assert json.loads(response.content[5:])["error"]["code"] == "resource_exhausted"


@pytest.mark.parametrize(
    ("start", "length", "status"),
    [
        ("POST /treering.v1.CommandService/Send", 9_000_000_000, b"429"),
        (f"GET /treering.v1.EventService/GetHead?{'a' * limits.HTTP_QUERY_BYTES}a", 0, b"414"),
    ],
    ids=["body", "query"],
)
def test_what_the_head_shows_to_be_too_large_is_refused_at_once(commands, start, length, status):
    address = commands.http.base_url
    headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {length}"
    with socket.create_connection((address.host, address.port), timeout=60) as connection:
        connection.sendall(f"{start} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert connection.recv(100).split()[1] == status
