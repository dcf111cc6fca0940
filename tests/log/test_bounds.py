"""A request's work is bounded, and ends when its caller leaves."""

import pytest

from tests import site as s
from tests.staging import Gate
from treering import CommandHook, Request, errors, limits
from treering._wire.channels import open_channel
from treering.client.seen import Seen
from treering.client.sending import to_request_message
from treering.model.commands import UnchangedSince
from treering.testing import eventually
from treering.v1.command_service_pb2 import SendStreamRequest
from treering.v1.command_service_pb2_grpc import CommandServiceStub


@pytest.fixture
def gated(start):
    """A site whose writer is held by a command for the node `held`."""
    gate, handled = Gate(), []

    class Holder(CommandHook):
        def on_before_handle(self, command):
            handled.append(command.node_aggregate_id)
            if command.node_aggregate_id == "held":
                gate.pass_through()
            return command

    site = start(command_hooks={"holder": Holder})
    site.room = site.command_service.service.repositories["default"].writer.waiting_room
    yield site, gate, handled
    gate.open()


def message(*ids):
    return to_request_message(Request([s.folder(x) for x in ids]), "default", "", Seen())


def test_the_events_of_one_request_are_limited_but_not_those_of_a_publish(site, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_EVENTS", 7)
    site.send(s.fork("draft"), s.folder("a", ws="draft"))
    doubling = s.copy("a", "a", ws="draft")
    with pytest.raises(errors.LimitExceeded, match="Command 4: A request may make 7 events"):
        site.send(*[doubling] * 4)
    assert site.client.head() == 3
    assert site.send(*[doubling] * 3).event_count == 7
    assert site.send(s.publish("draft")).event_count > 7


def test_preconditions_are_limited_in_all(site):
    def naming(*counts):
        return [UnchangedSince(node_aggregate_ids=("root",) * x, position=1) for x in counts]

    with pytest.raises(errors.LimitExceeded, match="1,000 nodes"):
        site.send(s.folder("a"), preconditions=naming(500, 501))
    site.send(s.folder("a"), preconditions=naming(500, 500))


@pytest.mark.parametrize("is_streamed", [False, True], ids=["call", "stream"])
def test_a_request_whose_caller_has_left_is_stopped_and_taken_back(gated, is_streamed):
    site, gate, handled = gated
    with open_channel(site.command_service.address) as channel:
        stub = CommandServiceStub(channel)

        def send(request):
            if is_streamed:
                return stub.SendStream(iter([SendStreamRequest(requests=[request])]))
            return stub.Send.future(request)

        running = send(message("before", "held", "after"))
        gate.wait_until_reached()
        waiting = send(message("waiting"))
        eventually(lambda: site.room.count == 2)
        running.cancel(), waiting.cancel()
        eventually(lambda: site.room.count == 0)
    gate.open()
    assert site.send(s.folder("before")).position == 2
    assert handled == ["root", "before", "held", "before"]


@pytest.mark.parametrize("limit", [{"WAITING_REQUESTS": 2}, {"WAITING_BYTES": 5_000}], ids=str)
def test_an_overload_is_refused_at_once_and_clients_try_again(
    gated, background, monkeypatch, limit
):
    site, gate, _ = gated
    for name, value in limit.items():
        monkeypatch.setattr(limits, name, value)
    large = {"title": "x" * 2_000}
    sending = [background(site.client.send, s.folder("held", **large))]
    gate.wait_until_reached()
    sending += [background(site.client.send, s.folder("second", **large))]
    eventually(lambda: site.room.count == 2)

    hasty = site.connect(retry_seconds=0)
    with pytest.raises(errors.ServiceOverloaded, match="may wait") as refusal:
        hasty.send(s.folder("refused", **large))
    assert refusal.value.grpc_code == "RESOURCE_EXHAUSTED"
    with pytest.raises(errors.ServiceOverloaded):
        list(hasty.send_all([s.folder("refused", **large)]))

    sending += [background(site.client.send, s.folder("patient", **large))]
    sending += [background(site.client.send_all, [s.folder("streamed", **large)])]
    gate.open()
    assert all(each.result() for each in sending)
    assert sorted(s.ids(s.tree(site.client.graph))) == [
        *("held", "patient", "root", "second", "streamed")
    ]


@pytest.mark.slow
def test_the_longest_chain_of_tethered_nodes_can_be_created(start):
    most = limits.TETHERED_DESCENDANTS
    chain = {f"T{n}": {"childNodes": {"a": {"type": f"T{n + 1}"}}} for n in range(most)}
    site = start(node_types=s.NODE_TYPES | chain | {f"T{most}": {}})
    assert site.send(s.create("top", "root", "T0")).event_count == most + 1
