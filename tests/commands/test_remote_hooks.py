"""Command hooks in another process, played here by a gRPC server on loopback."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest

from tests import site as s
from tests.site import EN
from treering import CommandHook, Sent, commands, errors
from treering._server.config.configuration import build_configuration
from treering.v1 import commands_pb2
from treering.v1.command_hook_service_pb2 import BeforeHandleResponse
from treering.v1.command_hook_service_pb2_grpc import add_CommandHookServiceServicer_to_server

CREATE = "CreateNodeAggregateWithNode"


class Remote:
    """Appends its option `suffix` to titles. Some titles make it misbehave."""

    def __init__(self, tls=None):
        self.requests = []
        self.is_hanging, self.released = threading.Event(), threading.Event()
        self.server = grpc.server(ThreadPoolExecutor(4))
        add_CommandHookServiceServicer_to_server(self, self.server)
        if tls:
            self.address = f"localhost:{self.server.add_secure_port('127.0.0.1:0', tls)}"
        else:
            self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def entry(self, suffix="!", **more):
        return {"address": self.address, "commands": CREATE, "options": {"suffix": suffix}} | more

    def BeforeHandle(self, request, context):
        self.requests.append(request)
        for command in request.commands:
            values = command.create_node_aggregate_with_node.initial_property_values
            match values["title"]:
                case "refuse":
                    return BeforeHandleResponse(refusal="Not that title.")
                case "crash":
                    context.abort(grpc.StatusCode.INTERNAL, "password=secret")
                case "double":
                    return BeforeHandleResponse(commands=[command, command])
                case "empty":
                    return BeforeHandleResponse(commands=[commands_pb2.Command()])
                case "pass":
                    return BeforeHandleResponse()
                case "hang":
                    self.is_hanging.set()
                    self.released.wait(30)
            values["title"] += request.options["suffix"]
        return BeforeHandleResponse(commands=request.commands)


@pytest.fixture
def remote():
    remote = Remote()
    yield remote
    remote.released.set()
    remote.server.stop(None).wait()


def titles(sandbox):
    return [x.properties["title"] for x in sandbox.client.subgraph(EN).find_child_nodes("root")]


def calls_and_errors(sandbox):
    tallies = sandbox.command_service.service.vitals.tallies
    (tally,) = [each for name, each in tallies.items() if name.kind == "remoteHook"]
    return tally.methods["BeforeHandle"][0], tally.errors


def test_they_run_first_in_order_and_only_on_the_callers_own_commands(start, remote):
    class Local(CommandHook):
        def on_before_handle(self, command):
            if isinstance(command, commands.CreateNodeAggregateWithNode):
                command.initial_property_values["title"] += " local"
            return command

        def on_after_handle(self, command, events):
            if getattr(command, "node_aggregate_id", "") == "a":
                return [s.folder("follow-up", ws="draft", title="F")]
            return None

    hooks = {"one": remote.entry(" one"), "off": None, "two": remote.entry(" two")}
    sandbox = start(remote_command_hooks=hooks, command_hooks={"local": Local})

    request = s.fork("draft"), s.folder("a", ws="draft", title="A")
    sandbox.send(*request, author="editor", request_id="r-1")
    sandbox.send(s.publish("draft"))
    sandbox.client.dry_run(s.folder("b", title="pass"))

    assert titles(sandbox) == ["A one two local", "F local"]
    assert [
        (x.repository, x.hook, len(x.commands), x.author, x.request_id, x.dry_run)
        for x in remote.requests
    ] == [
        ("default", "one", 1, "editor", "r-1", False),
        ("default", "two", 1, "editor", "r-1", False),
        ("default", "one", 1, "system", "", True),
        ("default", "two", 1, "system", "", True),
    ]


def test_a_refusal_a_crash_or_an_invalid_answer_stores_nothing(start, remote):
    sandbox = start(remote_command_hooks={"check": remote.entry()})
    for title, error, message in [
        ("refuse", errors.CommandRefused, "'check': Not that title"),
        ("crash", errors.CommandHookFailed, r"no answer \(INTERNAL\); the service's log"),
        ("double", errors.CommandHookFailed, "no commands or 1, not 2"),
        ("empty", errors.CommandHookFailed, "invalid answer: A command is empty"),
    ]:
        for send in (sandbox.send, sandbox.client.dry_run):
            with pytest.raises(error, match=message) as refusal:
                send(s.fork("draft"), s.folder("a", title=title))
            assert refusal.value.details["hook"] == "check"
    assert sandbox.client.head() == 1
    assert calls_and_errors(sandbox) == (8, 6)


@pytest.mark.slow
def test_without_an_answer_the_configured_outcome_applies(start, remote):
    hooks = {"optional": remote.entry(timeout="50ms", onNoAnswer="continue")}
    sandbox = start(remote_command_hooks=hooks)
    sandbox.send(s.folder("a", title="hang"))
    assert titles(sandbox) == ["hang"]
    assert calls_and_errors(sandbox) == (1, 1)

    sandbox.configure(**s.MODEL, remote_command_hooks={"needed": remote.entry(timeout="50ms")})
    sandbox.restart_command_service()
    with pytest.raises(errors.CommandHookFailed, match=r"'needed' gave no answer \(DEADLINE"):
        sandbox.send(s.folder("b", title="hang"))


def test_a_slow_hook_holds_up_nobody_else_and_a_repeated_request_keeps_its_result(start, remote):
    sandbox = start(remote_command_hooks={"slow": remote.entry(timeout="10s")})
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(sandbox.send, s.folder("a", title="hang"))
        assert remote.is_hanging.wait(10)
        first = sandbox.send(s.folder("b", title="B"), request_id="r-1")
        remote.released.set()
        waiting.result()
    assert titles(sandbox) == ["B!", "hang!"]

    remote.server.stop(None).wait()
    again = sandbox.send(s.folder("b", title="B"), request_id="r-1")
    assert (again.position, again.repeated) == (first.position, True)
    with pytest.raises(errors.CommandHookFailed, match="UNAVAILABLE"):
        sandbox.send(s.folder("c", title="C"))


@pytest.mark.slow
def test_a_stream_passes_them_in_order_and_stops_at_a_refusal_unless_told_to_go_on(start, remote):
    sandbox = start(remote_command_hooks={"check": remote.entry()})
    given = [*map(str, range(30)), "refuse", "last"]

    def send(prefix, keep_going):
        requests = (s.folder(f"{prefix}-{each}", title=each) for each in given)
        return [type(each) for each in sandbox.client.send_all(requests, keep_going)]

    assert send("a", True) == [Sent] * 30 + [errors.CommandRefused, Sent]
    seen = [x.commands[0].create_node_aggregate_with_node for x in remote.requests]
    assert [each.node_aggregate_id for each in seen] == [f"a-{each}" for each in given]
    assert send("b", False) == [Sent] * 30 + [errors.CommandRefused]
    assert titles(sandbox) == [f"{each}!" for each in (*given[:30], "last", *given[:30])]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"address": None}, r"check: .*`address`"),
        ({"address": "http://hooks:50051"}, r"check\.address: .* neither HOST:PORT"),
        ({"timeout": "5m"}, r"check\.timeout: It must be from 1ms to 10s"),
        ({"onNoAnswer": "skip"}, r"check\.onNoAnswer: "),
        ({"commands": ["SetNodeProperty"]}, r"check\.commands: .*SetNodeProperties"),
        ({"options": {"numbers": {1: 2}}}, r"check\.options: "),
    ],
)
def test_a_mistake_in_the_configuration_is_named_with_its_key(entry, message):
    hooks = {"remoteCommandHooks": {"check": {"address": "hooks:50051"} | entry}}
    with pytest.raises(errors.ConfigurationError, match=message):
        build_configuration({"repositories": {"default": hooks}}, Path("treering.yaml"))
