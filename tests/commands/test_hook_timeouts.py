"""A command hook that outlasts its timeout fails its own request, and no other."""

from contextlib import suppress

import psycopg
import pytest
from structlog.testing import capture_logs

from command_service.writing.requests import Accepted
from tests import site as s
from tests.flows import shop as f
from tests.site import EN
from tests.staging import Gate, wait_for_blocked_session
from treering import CommandHook, Request, errors
from treering._server.runtime.calling import Abandoned
from treering._wire.channels import open_channel
from treering.client.seen import Seen
from treering.client.sending import to_request_message
from treering.hooks.command import Caller
from treering.model.commands import validated
from treering.testing import eventually
from treering.v1.command_service_pb2_grpc import CommandServiceStub


class Trap:
    """Its hook hangs after each command that has "hang" in it, until the test ends."""

    def __init__(self):
        self.gate, self.hung, self.refusals = Gate(), [], []
        self.builds, self.can_build = 0, True

    @property
    def settings(self):
        return {"command_hooks": {"trap": {"factory": self.build, "timeout": "300ms"}}}

    def build(self, context):
        if not self.can_build:
            raise OSError("The licence server is down.")
        self.builds += 1
        trap = self

        class Hanging(CommandHook):
            def on_after_handle(self, command, events):
                if "'hang" in repr(command):
                    trap.hang(self.context, command)

        return Hanging(context)

    def hang(self, context, command):
        subgraph = context.graph.subgraph(EN)
        self.hung.append(command.node_aggregate_id)
        self.gate.pass_through()
        for use in (lambda: subgraph.find_node_by_id("root"), lambda: context.caller):
            try:
                use()
            except Abandoned as refusal:
                self.refusals.append(refusal)


@pytest.fixture
def trap():
    yield (trap := Trap())
    trap.gate.open()


def children(site):
    site.client.wait_for(site.client.head())
    return s.ids(site.client.subgraph(EN).find_child_nodes("root"))


def repository_of(site):
    return site.command_service.service.repositories["default"]


def submit(site, id_):
    repository = repository_of(site)
    request = repository.request(Caller(author="editor"), [validated(s.folder(id_))])
    return repository.writer.submit([request])


@pytest.mark.slow
def test_the_call_fails_like_one_that_raised_and_is_cut_off(start, trap):
    site = start(**trap.settings)
    vitals = site.command_service.service.vitals
    with capture_logs() as logs, pytest.raises(errors.CommandHookFailed) as failure:
        site.send(s.folder("a"), s.folder("hang"))
    assert failure.value.message == (
        "Command 2: The hook 'trap' failed in on_after_handle: "
        "It did not return within its timeout of 0.3 s."
    )
    assert failure.value.details == {"hook": "trap", "command": "1"}
    (entry,) = [each for each in logs if each["event"] == "command hook timed out"]
    assert "pass_through" in entry["trace"]
    assert [name.name for name, tally in vitals.tallies.items() if tally.errors == 1] == ["trap"]

    assert site.send(s.folder("a")).position == 2
    assert (trap.hung, trap.builds, vitals.abandoned_threads) == (["hang"], 2, 1)
    trap.gate.open()
    eventually(lambda: vitals.abandoned_threads == 0)
    assert len(trap.refusals) == 2
    assert site.send(s.folder("b")).position == 3
    assert children(site) == ["a", "b"]


@pytest.mark.slow
def test_the_other_requests_of_its_transaction_are_decided_again(start, trap):
    site = start(**trap.settings)
    with psycopg.connect(site.database_url) as other:
        # These gather while the writer waits for the lock.
        other.execute("SELECT FROM treering_default__log.head FOR UPDATE")
        first = submit(site, "first")
        wait_for_blocked_session(site.database_url)
        gathered = [submit(site, x) for x in ("a", "hang-1", "b", "hang-2", "c")]
    outcomes = [each.result()[0] for each in (first, *gathered)]
    assert [x.position if isinstance(x, Accepted) else x.name for x in outcomes] == [
        *(2, 3, "CommandHookFailed", 4, "CommandHookFailed", 5)
    ]
    assert trap.hung == ["hang-1", "hang-2"]
    assert children(site) == ["first", "a", "b", "c"]


def test_a_change_in_place_is_made_once_although_the_request_is_decided_again(start, trap):
    class Shouting(CommandHook):
        def on_before_handle(self, command):
            if command.node_aggregate_id == "a":
                command.initial_property_values["title"] += "!"
            return command

    site = start(command_hooks=trap.settings["command_hooks"] | {"shouting": Shouting})
    repository, caller = repository_of(site), Caller(author="editor")
    commands = (s.folder("a", title="Hello"), s.folder("hang"))
    requests = [repository.request(caller, [validated(each)]) for each in commands]
    accepted, _ = repository.writer.submit(requests).result()
    site.client.wait_for(accepted.position)
    assert site.client.subgraph(EN).find_node_by_id("a").properties["title"] == "Hello!"


@pytest.mark.slow
@pytest.mark.parametrize("keep_going", [False, True])
def test_a_stream_goes_on_or_stops_as_after_any_refusal(start, trap, keep_going):
    site = start(**trap.settings)
    requests = map(s.folder, ["a", "hang-1", "b", "hang-2", "c"])
    with suppress(errors.CommandHookFailed):
        list(site.client.send_all(requests, keep_going=keep_going))
    assert trap.hung == (["hang-1", "hang-2"] if keep_going else ["hang-1"])
    assert children(site) == (["a", "b", "c"] if keep_going else ["a"])


@pytest.mark.slow
def test_a_stream_that_hangs_again_and_again_lets_others_pass(start, trap):
    site = start(**trap.settings)
    repository, caller = repository_of(site), Caller(author="editor")
    requests = [repository.request(caller, [validated(s.folder(f"hang-{n}"))]) for n in range(3)]
    answered = []
    with psycopg.connect(site.database_url) as other:
        other.execute("SELECT FROM treering_default__log.head FOR UPDATE")
        waiting = [repository.writer.submit(requests), submit(site, "a")]
        for each in waiting:
            each.add_done_callback(answered.append)
    eventually(lambda: len(answered) == 2)
    assert answered == waiting[::-1]


@pytest.mark.slow
def test_a_request_whose_caller_has_left_holds_others_up_for_one_timeout_at_most(start, trap):
    site = start(**trap.settings)
    with open_channel(site.command_service.address) as channel:
        request = Request([s.folder("hang-1"), s.folder("hang-2")])
        call = CommandServiceStub(channel).Send.future(
            to_request_message(request, "default", "", Seen())
        )
        trap.gate.wait_until_reached()
        call.cancel()
    assert site.send(s.folder("a")).position == 2
    assert trap.hung == ["hang-1"]


@pytest.mark.slow
def test_the_lock_is_freed_even_if_the_hook_waits_for_a_query(start):
    class Reader(CommandHook):
        def on_before_handle(self, command):
            if command.node_aggregate_id == "a":
                self.context.graph.find_workspaces()
            return command

    site = start(command_hooks={"reader": {"class": Reader, "timeout": "300ms"}})
    with psycopg.connect(site.database_url) as other:
        other.execute("LOCK treering_default__log.workspaces")
        sending = submit(site, "a")
        wait_for_blocked_session(site.database_url)
        other.execute("SET lock_timeout = '20s'")
        other.execute("SELECT FROM treering_default__log.head FOR UPDATE")
    assert sending.result()[0].name == "CommandHookFailed"


@pytest.mark.slow
def test_writes_fail_while_the_hooks_cannot_be_built_and_then_go_on(start, trap):
    site = start(**trap.settings)
    trap.can_build = False
    with pytest.raises(errors.CommandHookFailed, match="timeout"):
        site.send(s.folder("hang"))
    with pytest.raises(errors.ServiceUnavailable, match=r"built anew.*trap.*licence server"):
        site.connect(retry_seconds=0).send(s.folder("a"))
    (task,) = [x for x in site.command_service.service.vitals.tasks if x.name == "writer default"]
    assert "licence server" in task.report().last_failure.message

    trap.can_build = True
    eventually(lambda: trap.builds == 2)
    assert site.send(s.folder("a")).position == 2
    assert task.report().failing_since is None


@pytest.mark.slow
def test_a_flow_loses_the_documents_that_hang_and_gives_up_a_batch_after_three(
    treering, tmp_path, trap
):
    flows = f.write_flows(tmp_path, {"load": f.flow(f.ingest())})
    sandbox = treering(node_types=f.NODE_TYPES, **flows, **trap.settings)
    sandbox.client.send(f.ROOT)
    shop = f.Shop(sandbox, tmp_path)
    job = shop.run("load", "id,title\n1,a\n2,hang\n3,c\n4,hang\n5,hang\n6,hang\n")
    assert list(shop.documents()) == ["/1.json", "/3.json"]
    assert (f.counts(job), len(trap.hung)) == ((6, 2, 4), 3)
    assert all("timeout of 0.3 s" in each for each in shop.errors(job))
    assert "was not tried" in shop.errors(job)[-1]


def test_a_hook_without_a_timeout_does_not_hold_up_a_shutdown(start, trap):
    site = start(command_hooks={"trap": {"factory": trap.build, "timeout": None}})
    sending = submit(site, "hang")
    trap.gate.wait_until_reached()
    repository_of(site).writer.stop()
    assert "shutting down" in sending.result(0)[0].message
    assert (trap.hung, trap.builds, site.client.head()) == (["hang"], 1, 1)
