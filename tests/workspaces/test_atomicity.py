"""Promise 2 for publishing and rebasing."""

import json
import subprocess

import psycopg
import pytest
from msgspec.structs import replace

from tests import site as s
from tests.site import DIMENSIONS, ids
from tests.staging import Gate, wait_for_blocked_session
from treering import CommandHook, errors
from treering.testing.process import TREERING


@pytest.mark.parametrize("first", ["publish", "edit"])
def test_an_edit_that_races_a_publish_is_published_or_still_in_the_workspace(
    start, background, first
):
    gate = Gate()
    racers = {
        "publish": replace(s.publish("draft"), keep_order=True, guard_overwrites=True),
        "edit": s.folder("racing", ws="draft"),
    }

    class Hold(CommandHook):
        def on_after_handle(self, command, events):
            if command == racers[first]:
                gate.pass_through()

    site = start(command_hooks={"hold": Hold})
    site.send(s.fork("draft"), s.folder("a", ws="draft"))
    other = site.connect(command_address=site.start_command_service().address)
    leading = background(site.client.send, racers[first])
    gate.wait_until_reached()
    following = background(other.send, next(x for name, x in racers.items() if name != first))
    wait_for_blocked_session(site.database_url)
    gate.open()
    assert leading.result().position < following.result().position
    assert ids(s.tree(other.graph)) == ["root", "a", "racing"][: 2 if first == "publish" else 3]
    assert ids(s.tree(other.graph, ws="draft")) == ["root", "a", "racing"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", [s.publish("draft", rebase=True), s.rebase("draft")], ids=["publish", "rebase"]
)
def test_a_process_that_is_killed_halfway_leaves_the_old_state(site, background, command):
    site.send(s.fork("draft"), s.page("a", ws="draft"), s.folder("b"))
    before, head = (
        [s.tree(site.client.graph, ws=ws) for ws in ("live", "draft")],
        site.client.head(),
    )
    repository = {"nodeTypes": ["NodeTypes.yaml"], "dimensions": DIMENSIONS}
    (site.folder / "treering.yaml").write_text(
        json.dumps({"repositories": {"default": repository}})
    )
    arguments = ["command-service", "--listen=127.0.0.1:0", f"--database-url={site.database_url}"]
    with (
        subprocess.Popen(
            [*TREERING, *arguments], cwd=site.folder, stdout=subprocess.PIPE, text=True
        ) as victim,
        psycopg.connect(site.database_url) as blocker,
    ):
        try:
            client = site.connect(
                command_address=victim.stdout.readline().split()[-1], retry_seconds=0
            )
            # The request ids are written last, after all rows and events.
            blocker.execute("LOCK treering_default__log.requests IN SHARE MODE")
            sending = background(client.send, command, request_id="once")
            wait_for_blocked_session(site.database_url)
        finally:
            victim.kill()
    with pytest.raises(errors.ServiceUnavailable):
        sending.result()

    assert (site.client.head(), [s.tree(site.client.graph, ws=ws) for ws in ("live", "draft")]) == (
        head,
        before,
    )
    assert not site.send(command, request_id="once").repeated
    assert ids(s.tree(site.client.graph, ws="draft")) == ["root", "b", "a", "a-main"]


@pytest.mark.slow
def test_a_large_publish_that_is_refused_at_its_end_leaves_nothing(site):
    site.send(s.fork("draft"), *(s.folder(f"n{n}", ws="draft") for n in range(300)))
    with pytest.raises(errors.NodeAggregateCurrentlyDoesNotExist):
        site.send(s.publish("draft"), s.edit("missing", title="x"))
    site.send(s.folder("n7"))
    assert ids(s.tree(site.client.graph)) == ["root", "n7"]
    assert len(s.tree(site.client.graph, ws="draft")) == 301
