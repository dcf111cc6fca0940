"""What each right allows, and who is recorded."""

import io
import re
from pathlib import Path
from queue import SimpleQueue

import pytest
from grpc import StatusCode

from tests import site as s
from tests.access.rpcs import Rpcs, grant, token
from treering import CommandHook, commands, errors
from treering._server.access.rights import Right
from treering.client import Credentials
from treering.testing import eventually

MANUAL = (Path(__file__).parents[2] / "docs/access.md").read_text()
LESSER = set(Right) - {Right.ADMIN}
DRAFTS = grant("write", workspaces=["user-*"])
TOKENS = {
    "elsewhere": token(grant("admin", repositories=["other"])),
    "drafter": token(DRAFTS, grant("read", workspaces=["live"]), roles=["junior"]),
    "blind": token(DRAFTS),
    "publisher": token(DRAFTS, grant("publish", workspaces=["live"])),
    "back-end": token(grant("write"), namesAuthors=True, roles=["cms"]),
    "write-events": token(grant("write", "events")),
    **{f"only-{x}": token(grant(x)) for x in Right},
    **{f"without-{x}": token(grant(*LESSER - {x})) for x in Right},
}
callers = []


class Witness(CommandHook):
    def on_before_handle(self, command):
        callers.append(self.context.caller)
        return command


@pytest.fixture(scope="module")
def site(shared):
    site = shared(**s.MODEL, tokens=TOKENS, command_hooks={"witness": Witness})
    site.send(s.ROOT)
    return site


@pytest.fixture(scope="module")
def rpcs(site):
    with Rpcs(site) as rpcs:
        yield rpcs.all


def documented_rights(rpc):
    rows = re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", MANUAL, re.MULTILINE)
    by_name, by_service = (
        sorted((x for x, names in rows if f"`{name}`" in names), reverse=True)
        for name in (rpc.name, rpc.service)
    )
    return by_name or by_service


def code(site, rpc, name):
    request = rpc.request(subscriber=name, requests=[{}])
    return rpc.ask(site.credentials_of(name).token, request).code


def last_author(site):
    return list(site.client.events())[-1][1].author


def test_every_rpc_refuses_a_caller_without_a_known_token(rpcs):
    assert {each.service for each in rpcs} == set(re.findall(r"`(\w+Service)`", MANUAL)) | {
        "CommandService",
        "ErasureService",
        "EventService",
        "FlushService",
        "TrashService",
    }
    for rpc in rpcs:
        for secret in ("", "a-token-that-nobody-knows"):
            assert rpc.ask(secret, rpc.request()).code is StatusCode.UNAUTHENTICATED, rpc.name


def test_every_rpc_refuses_a_caller_without_the_right_that_the_manual_names(site, rpcs):
    for rpc in rpcs:
        rights = documented_rights(rpc)
        assert rights, rpc.name
        # Every right includes `read`, so only a token for another repository lacks that.
        for name in ("elsewhere", *(f"without-{x}" for x in rights if x != "read")):
            assert code(site, rpc, name) is StatusCode.PERMISSION_DENIED, (rpc.name, name)


def test_every_rpc_admits_a_caller_with_just_that_right(site, rpcs):
    refusals = (StatusCode.PERMISSION_DENIED, StatusCode.UNAUTHENTICATED, StatusCode.INTERNAL)
    for rpc in rpcs:
        rights = documented_rights(rpc)
        name = f"only-{rights[0]}" if len(rights) == 1 else "-".join(rights)
        if rpc.service == "PageService":
            # The manual names it among the tasks that need more.
            assert code(site, rpc, name) is StatusCode.PERMISSION_DENIED
            name = "only-publish"
        assert code(site, rpc, name) not in refusals, rpc.name


def test_a_request_needs_the_right_for_each_of_its_commands(site):
    drafter, head = site.connect_as("drafter"), site.client.head()
    for refused in (s.folder("a"), s.fork("review"), s.publish("user-a")):
        with pytest.raises(errors.PermissionDenied):
            drafter.send(s.fork("user-a"), s.folder("a", ws="user-a"), refused)
    assert site.client.head() == head

    outcomes = drafter.send_all([s.fork("user-a"), s.folder("a"), s.folder("a", ws="user-a")], True)
    assert [type(x).__name__ for x in outcomes] == ["Sent", "PermissionDenied", "Sent"]
    site.connect_as("publisher").send(s.publish("user-a", rebase=True), wait=True)
    assert drafter.subgraph(s.EN).find_node_by_id("a")


def test_no_command_brings_in_a_base_that_the_caller_may_not_read(site):
    site.send(s.fork("board"), s.fork("user-b", "board"))
    probe = commands.UnchangedSince(node_aggregate_ids=("root",), position=1)
    blind = site.connect_as("blind")
    for command in (
        s.fork("user-c"),
        commands.ChangeBaseWorkspace(workspace_name="user-b", base_workspace_name="live"),
        s.rebase("user-b"),
        s.discard("user-b"),
        commands.DiscardIndividualNodesFromWorkspace(workspace_name="user-b", nodes_to_discard=()),
        commands.PublishIndividualNodesFromWorkspace(workspace_name="user-b"),
    ):
        with pytest.raises(errors.PermissionDenied) as refusal:
            blind.send(command)
        assert "board" not in str(refusal.value)
    with pytest.raises(errors.PermissionDenied):
        blind.send(s.folder("b", ws="user-b"), preconditions=[probe])


def test_publishing_goes_by_the_base_that_the_request_has_just_set(site):
    site.send(s.fork("user-d"), s.fork("user-e"))
    move = commands.ChangeBaseWorkspace(workspace_name="user-d", base_workspace_name="user-e")
    with pytest.raises(errors.PermissionDenied, match="publish"):
        site.connect_as("publisher").send(move, s.folder("d", ws="user-d"), s.publish("user-d"))


def test_the_tokens_name_is_the_author_and_hooks_see_the_caller(site):
    drafter = site.connect_as("drafter")
    drafter.send(s.fork("user-f"))
    assert last_author(site) == "drafter"
    with pytest.raises(errors.PermissionDenied, match="namesAuthors"):
        drafter.send(s.fork("user-g"), author="editor")
    assert (callers[-1].token_name, callers[-1].roles) == ("drafter", {"junior"})

    site.connect_as("back-end").send(s.fork("user-g"), author="editor")
    assert (last_author(site), callers[-1].author) == ("editor", "editor")
    assert (callers[-1].token_name, callers[-1].roles) == ("back-end", {"cms"})


def test_a_trigger_is_published_in_the_tokens_name(site):
    site.client.queue.subscribe("mail", "shop", "ordered")
    site.connect_as("only-write").queue.trigger("shop", "ordered")
    with pytest.raises(errors.PermissionDenied, match="namesAuthors"):
        site.connect_as("only-write", author="editor").queue.trigger("shop", "ordered")
    with pytest.raises(errors.PermissionDenied, match="whole repository"):
        site.connect_as("drafter").queue.trigger("shop", "ordered")
    assert [x.publisher for x in site.client.queue.pull("mail", 10)] == ["only-write"]


def test_each_token_has_its_own_request_ids(site):
    first = site.connect_as("drafter").send(s.fork("user-h"), request_id="one")
    other = site.connect_as("publisher").send(s.fork("user-i"), request_id="one")
    again = site.connect_as("drafter").send(s.fork("user-h"), request_id="one")
    assert (other.repeated, again.repeated, again.position) == (False, True, first.position)
    assert list(site.client.events())[-1][1].request_id == "one"


def test_an_administrator_can_import(site):
    site.send(commands.CreateRootWorkspace(workspace_name="copy"))
    exported = io.BytesIO(b"".join(site.connect_as("only-events").export_events()))
    assert site.connect_as("only-admin").import_events(exported, "copy", True).event_count


def test_only_a_caller_who_may_read_the_log_gets_a_dry_runs_events(site):
    names = ("only-write", "write-events")
    runs = [site.connect_as(name).dry_run(s.folder("dry")) for name in names]
    assert [(x.event_count, len(x.events)) for x in runs] == [(1, 0), (1, 1)]


def test_a_revoked_token_loses_its_streams_and_others_keep_theirs(site):
    site.set_tokens(TOKENS | {"leaver": token(grant("events", "write"))})
    leaver = site.connect_as("leaver")

    def is_known():
        try:
            return leaver.head()
        except errors.Unauthenticated:
            return None

    eventually(is_known)
    requests = SimpleQueue()
    outcomes = leaver.send_all(iter(requests.get, None))
    requests.put(s.fork("last-day"))
    head = next(outcomes).position
    lost, kept = (x.events(head - 1, True) for x in (leaver, site.connect_as("only-events")))
    assert next(lost) == next(kept)
    site.set_tokens(TOKENS)
    eventually(lambda: not is_known())
    site.send(s.fork("afterwards"))
    assert next(kept)[0].workspace_name == "afterwards"
    with pytest.raises(errors.Unauthenticated):
        next(lost)
    for each in (s.fork("too-late"), None):
        requests.put(each)
    with pytest.raises(errors.Unauthenticated):
        next(outcomes)
    assert site.client.head() == head + 1


@pytest.mark.slow
def test_a_client_follows_its_token_file(site, tmp_path):
    (file := tmp_path / "token").write_text(site.credentials_of("drafter").token + "\n")
    client = site.connect(credentials=Credentials(token_file=file))
    client.dry_run(s.fork("user-j"))
    assert callers[-1].token_name == "drafter"
    file.write_text(site.credentials_of("publisher").token)
    eventually(lambda: client.dry_run(s.fork("user-j")) and callers[-1].token_name == "publisher")
