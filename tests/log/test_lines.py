"""Requests that share a call behave as if each had its own."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from command_service.command_servicer import CommandServicer
from tests import site as s
from tests.staging import Gate, lasting_lines
from treering import Client, CommandHook, Request, errors
from treering._wire.channels import open_channel
from treering.client import lines
from treering.client.seen import Seen
from treering.client.sending import to_request_message
from treering.testing import eventually
from treering.v1.command_service_pb2_grpc import CommandServiceStub

pytestmark = pytest.mark.slow

WRITER = {"grants": [{"rights": ["write"]}]}
GATES = {}

FORKING = """
import os, sys
from tests import site as s
from treering import Client
from treering.client import lines

lines._LIFETIME_SECONDS, lines._SHARE_OF_TIMEOUT, lines._FORK_SECONDS = 60, 1, 30
client = Client(sys.argv[1])
for name in ("one", "two", "three"):
    client.send(s.folder(f"parent-{name}"))
assert lines._under_way
if not (child := os.fork()):
    client.send(s.folder("child"))
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
client.send(s.folder("parent-again"))
"""


class Holder(CommandHook):
    def on_before_handle(self, command):
        if gate := GATES.pop(command.node_aggregate_id, None):
            gate.pass_through()
        return command


@pytest.fixture(scope="module")
def site(shared):
    site = shared(**s.MODEL, command_hooks={"holder": Holder}, tokens={"editor": WRITER})
    site.worker.stop()
    site.client.send(s.ROOT)
    return site


@pytest.fixture(autouse=True)
def opened(monkeypatch):
    return lasting_lines(monkeypatch)


def on_a_line(client):
    for _ in range(2):
        client.dry_run(s.folder("trial"))
    return client


def test_the_second_request_opens_a_line_that_outlasts_refusals(site, opened):
    client = site.connect()
    first = client.send(s.folder("a"), request_id="once")
    assert not opened
    with pytest.raises(errors.NodeAggregateCurrentlyExists) as refusal:
        client.send(s.folder("a"))
    assert refusal.value.details["node_aggregate_id"] == "a"
    again = client.send(s.folder("a"), request_id="once")
    assert (again.position, again.repeated) == (first.position, True)
    assert client.dry_run(s.folder("b")).event_count == 1
    assert len(opened) == 1


def test_an_idle_line_closes_by_itself(site, opened, monkeypatch):
    client = site.connect()
    monkeypatch.setattr(lines, "_LIFETIME_SECONDS", 0.5)
    eventually(lambda: on_a_line(client) and opened)
    assert opened[0].has_ended.wait(30)
    assert client.send(s.folder("later")).event_count == 1


def test_each_thread_gets_its_own_answers(site, opened):
    client = on_a_line(site.connect())

    def send(number):
        return client.send(*(s.folder(f"n{number}-{x}") for x in range(number % 5 + 1)))

    with ThreadPoolExecutor(20) as pool:
        counts = [each.event_count for each in pool.map(send, range(100))]
    assert counts == [number % 5 + 1 for number in range(100)]
    assert len(opened) <= lines._MOST_LINES


def test_an_interrupted_caller_stops_its_request_and_leaves_no_answer_behind(site, background):
    # A process that was started in the background ignores this signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    client, gate = on_a_line(site.connect()), GATES.setdefault("held", Gate())
    room = site.command_service.service.repositories["default"].writer.waiting_room
    background(lambda: (gate.wait_until_reached(), os.kill(os.getpid(), signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        client.send(s.folder("held"), s.folder("never"))
    eventually(lambda: room.count == 0)
    gate.open()
    assert client.send(s.folder("never")).event_count == 1


def test_a_request_on_a_line_has_a_deadline(site, opened):
    client, gate = site.connect(timeout=1, retry_seconds=0), GATES.setdefault("late", Gate())
    eventually(lambda: on_a_line(client) and opened)
    with pytest.raises(errors.ServiceUnavailable, match="did not answer in time"):
        client.send(s.folder("late"))
    gate.open()


def test_a_replica_that_leaves_ends_its_lines_and_another_takes_over(site, opened):
    leaving = site.start_command_service()
    both = f"{leaving.address},{site.command_service.address}"
    with Client(both, credentials=site.credentials) as client:
        on_a_line(client)
        leaving.stop()
        assert opened[0].has_ended.wait(30)
        assert opened[0]._responses.code().name == "OK"
        assert client.send(s.folder("moved-on")).event_count == 1


def test_a_revoked_token_is_refused_on_its_line(site):
    client = on_a_line(site.connect(credentials=site.credentials_of("editor"), retry_seconds=0))
    tokens = site.command_service.service.tokens
    site.set_tokens({})
    eventually(lambda: tokens.named("editor") is None)
    with pytest.raises(errors.Unauthenticated):
        client.send(s.folder("forbidden"))


def test_a_call_that_belongs_to_a_trace_is_no_line(site):
    traceparent = ("traceparent", f"00-{'1' * 32}-{'2' * 16}-01")
    request = to_request_message(Request([s.folder("traced")]), "default", "", Seen())
    with open_channel(site.command_service.address, site.credentials) as channel:
        send_each = CommandServiceStub(channel).SendEach
        assert list(send_each(iter([request]), metadata=[traceparent])) == []
        assert [each.event_count for each in send_each(iter([request]))] == [1]


def test_a_client_that_is_declined_a_line_does_not_ask_again(start, opened, monkeypatch):
    async def decline(*_):
        return
        yield

    monkeypatch.setattr(CommandServicer, "send_each", decline)
    client = start().connect()
    opened.clear()
    assert [client.send(s.folder(f"n{n}")).event_count for n in range(4)] == [1] * 4
    assert len(opened) == 1


def test_a_process_with_a_line_can_fork(site):
    environment = os.environ | {"TREERING_TOKEN": site.credentials.token}
    environment.pop("GRPC_ENABLE_FORK_SUPPORT", None)
    command = [sys.executable, "-c", FORKING, site.command_service.address]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, "")
