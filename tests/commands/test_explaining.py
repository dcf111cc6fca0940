"""A request's whole story."""

import io
import json
from collections import Counter
from contextlib import closing
from datetime import timedelta

import pytest

from command_service.explaining import LoggedRequest
from command_service.log.notes import drop_old_notes
from command_service.writing.hook_effects import Snapshot, effects_of
from projection_worker.explaining.servicer import Inquiry
from projection_worker.publishing.flush_feed import FlushFeed
from tests import site as s
from tests.access.rpcs import grant, token
from tests.commands.test_remote_hooks import Remote
from tests.status.helpers import run
from treering import CatchUpHook, CommandHook, Request, Sent, commands, errors
from treering._server.postgres.connections import Connection, Database
from treering._wire.convert import to_message
from treering.testing import eventually
from treering.v1.explain_service_pb2 import ExplainEffectsRequest

LOG = "treering_default__log"
TOKENS = {"auditor": token(grant("events")), "editor": token(grant("write", "publish"))}


class Slugs(CommandHook):
    """Changes its command in place, and has a follow-up for pages."""

    follow_up_author = "robot"

    def on_before_handle(self, command):
        if isinstance(command, commands.SetNodeProperties):
            if (title := command.property_values.get("title")) == "crash":
                raise KeyError("slug")
            if title:
                command.property_values.update(title=title.strip(), slug=title.strip().lower())
        return command

    def on_after_handle(self, command, events):
        if getattr(command, "node_type_name", "") == "Site:Page":
            return [s.edit(command.node_aggregate_id, title="New", ws=command.workspace_name)]
        return None


class Mail(CatchUpHook):
    def on_after_event(self, event, envelope):
        if getattr(event, "node_aggregate_id", "") == "told":
            self.context.trigger("shop", "changed")
            self.context.flush("mine")

    def on_node_change(self, change):
        if change.node.id == "told" and change.node.point == s.DE:
            raise ValueError("no German\x1b[2J")


@pytest.fixture(scope="module")
def site(shared):
    hooks = {"command_hooks": {"slugs": Slugs}, "catch_up_hooks": {"mail": Mail}}
    site = shared(**s.MODEL, **hooks, projections={"urls": None}, tokens=TOKENS)
    site.client.queue.subscribe("index", "content", "after_add", "after_edit")
    site.client.queue.subscribe("shop", "shop", "changed")
    site.send(s.ROOT)
    return site


@pytest.fixture
def explain(site, monkeypatch):
    """What the command prints."""
    monkeypatch.setenv("TREERING_TOKEN", site.credentials.token)
    return lambda position, *options: run(site, "explain", str(position), *options).stdout


def told(explanation):
    return [
        (x.added_by, x.type, x.node_aggregate_id, x.author, [each.hook for each in x.effects])
        for x in explanation.request.commands
    ]


def changed(command):
    return [(x.hook, y.field, y.before, y.after) for x in command.effects for y in x.changes]


def changes(explanation):
    found = explanation.effects.changes
    return {(x.node.workspace_name, x.node.id, *x.kinds) for x in found if x.node.point == s.EN}


def test_a_request_is_told_whole_from_any_of_its_positions(site, explain):
    client = site.client
    site.send(s.folder("told-before"))
    request = s.folder("told"), s.edit("told", title=" Hi "), s.vary("told", s.FR), s.page("p")
    sent = client.send(*request, author="ann", request_id="r-1")
    with pytest.raises(errors.TreeringError, match="no German"):
        client.wait_for(sent)
    client.flush(tags=["by-hand"])
    site.send(s.edit("p", rank=1))
    ordered, *_ = client.queue.pull("shop")
    client.queue.fail(ordered, reason="Out of paper.")

    explanation = client.explain(sent, limit=100)
    story, effects = explanation.request, explanation.effects
    first = sent.position - sent.event_count + 1
    assert [client.explain(x, 100) for x in (first, first + 2)] == [explanation] * 2
    assert (story.first_position, story.last_position) == (first, sent.position)
    assert (story.author, story.request_id, story.gaps + effects.gaps) == ("ann", "r-1", ())
    assert told(explanation) == [
        (None, "CreateNodeAggregateWithNode", "told", "ann", []),
        (None, "SetNodeProperties", "told", "ann", ["slugs"]),
        (None, "CreateNodeVariant", "told", "ann", ["keepHidden"]),
        (None, "CreateNodeAggregateWithNode", "p", "ann", []),
        ("slugs", "SetNodeProperties", "p", "robot", ["slugs"]),
    ]
    assert changed(story.commands[1]) == [
        ("slugs", "propertyValues.title", '" Hi "', '"Hi"'),
        ("slugs", "propertyValues.slug", None, '"hi"'),
    ]
    assert not (story.has_more_commands or effects.has_more_changes or effects.has_more_tags)
    logged = [x for x, envelope in client.events(first - 1) if envelope.position <= sent.position]
    assert [each.payload for each in explanation.events] == logged
    assert changes(explanation) == {("live", x, "created") for x in ("told", "p", "p-main")}
    flushed = list(client.flushes(after_position=first, follow=False))
    assert set(effects.tags) == set(flushed[0].tags) >= {"mine"}
    assert (effects.messages[0].message.id, effects.messages[0].reason) == (
        ordered.id,
        "Out of paper.",
    )
    assert {(x.subscriber, x.count) for x in effects.message_counts} == {("index", 7), ("shop", 3)}
    assert [(x.hook, x.method) for x in effects.errors] == [("mail", "on_node_change")]

    shown = explain(first)
    for part in (
        f"Request r-1, positions {first} to {sent.position}, sent by ann at ",
        '    slugs changed propertyValues.slug: (none) → "hi"\n',
        "    slugs added SetNodeProperties p in live as robot",
        "for shop: queued, after attempt 1: Out of paper.",
        "contentGraph.mail failed in on_node_change",
    ):
        assert part in shown
    assert "\x1b" not in shown and shown.count("\n") < 50
    as_json = json.loads(explain(first, "--json"))
    assert as_json["events"][1]["payload"]["propertyValues"]["slug"]["value"] == "hi"


def test_neighbours_in_a_transaction_and_refused_requests_leave_no_trace(site):
    site.send(s.folder("n"))
    requests = [
        Request([s.edit("n", title="One")], author="ann"),
        Request([s.edit("n", title="Refused"), s.remove("missing")]),
        Request([s.edit("n", rank=2)], author="bob"),
    ]
    one, _, two = site.client.send_all(requests, keep_going=True)
    assert told(site.client.explain(one)) == [(None, "SetNodeProperties", "n", "ann", ["slugs"])]
    assert told(site.client.explain(two)) == [(None, "SetNodeProperties", "n", "bob", [])]
    notes = site.sql(f"SELECT request FROM {LOG}.command_notes WHERE request >= %s", [one.position])
    assert notes == [(one.position,)]

    with pytest.raises(errors.CommandHookFailed):
        site.client.send(s.edit("n", title="crash"), request_id="again")
    story = site.client.explain(site.send(s.edit("n", rank=3), request_id="again")).request
    assert [x.message for x in story.errors] == ["KeyError: 'slug'"]


def test_a_publish_is_its_senders_command_with_the_editors_events(site):
    site.send(s.folder("w"), s.folder("x"), s.fork("draft"))
    site.send(s.edit("w", rank=1, ws="draft"), s.remove("x", ws="draft"), author="ann")
    site.send(s.folder("meanwhile"))
    request = s.folder("y", ws="draft"), s.publish("draft", rebase=True)
    explanation = site.client.explain(site.send(*request, author="bob"), limit=20)

    assert explanation.request.author == "bob"
    assert told(explanation) == [
        (None, "CreateNodeAggregateWithNode", "y", "bob", []),
        (None, "PublishWorkspace", None, "bob", ["keepOrder", "guardOverwrites"]),
    ]
    assert {each.author for each in explanation.events} == {"ann", "bob"}
    assert changes(explanation) == {
        ("draft", "meanwhile", "created"),
        ("draft", "y", "created"),
        ("live", "w", "updated"),
        ("live", "x", "removed"),
        ("live", "y", "created"),
    }


def test_a_long_request_is_summarised_and_shown_from_its_middle(site, explain):
    site.send(s.folder("long"))
    sent = site.send(
        *(s.edit("long", **{"title" if n % 2 else "slug": f"v{n}"}) for n in range(300))
    )
    first = sent.position - 299

    for position, start in ((first + 3, first), (sent.position, first), (first + 151, first + 151)):
        explanation = site.client.explain(position, limit=4)
        story = explanation.request
        assert (story.first_position, story.event_count, story.has_more_commands) == (
            first,
            300,
            True,
        )
        assert [x.position for x in story.commands] == [*range(start, start + 4)]
        assert [x.position for x in explanation.events] == [*range(start, start + 4)]
        assert [bool(x.effects) for x in story.commands] == [
            (start - first + n) % 2 for n in range(4)
        ]
    shown = explain(first)
    assert "In all, slugs changed 150 and added 0." in shown
    assert "… of 300 in all: 300 NodePropertiesWereSet" in shown


def test_promise_8_explaining_a_long_request_reads_what_it_shows(site):
    sent = site.send(*(s.folder(f"many-{n}", "root") for n in range(1_000)))
    repository = site.command_service.service.repositories["default"]
    rows_read = """SELECT relname, pg_stat_get_xact_tuples_returned(oid) FROM pg_class
        WHERE relnamespace::regnamespace::text LIKE 'treering%'"""
    with closing(Database(site.database_url)) as database, database.borrow() as connection:
        connection.execute("BEGIN")
        before = Counter(dict(connection.execute(rows_read).fetchall()))
        logged = LoggedRequest(connection, "default", sent.position - 500)
        story, _ = logged.story(2, repository.hook_errors)
        asked = {"firstPosition": story.first_position, "lastPosition": story.last_position}
        asked |= {"recordedAt": story.recorded_at, "workspaceNames": ["live"], "limit": 2}
        request = to_message(asked, ExplainEffectsRequest())
        inquiry = Inquiry(site.configuration.repositories["default"], request, is_admin=True)
        effects = inquiry.effects(connection)
        read = Counter(dict(connection.execute(rows_read).fetchall())) - before
        connection.execute("ROLLBACK")
    assert len(effects.changes) == 2 and effects.has_more_changes and effects.has_uncounted_messages
    assert read.pop("queue_items_by_cause") == 1_001
    assert 0 < read.total() < 600, read
    assert (
        site.sql(f"SELECT FROM {LOG}.command_notes WHERE until >= %s", [story.first_position]) == []
    )


def test_tokens_and_bad_input(site):
    sent = site.send(s.folder("guarded"))
    with pytest.raises(errors.PermissionDenied, match="`events`"):
        site.connect_as("editor").explain(sent)
    effects = site.connect_as("auditor").explain(sent).effects
    assert effects.changes and not (effects.messages or effects.message_counts)
    assert effects.gaps == ("Messages are shown only with the right `admin`.",)

    for position in (0, -1, sent.position + 1):
        with pytest.raises(errors.PositionNotFound, match=f"are 1 to {sent.position}"):
            site.client.explain(position)
    with pytest.raises(errors.PositionNotFound, match="no events"):
        site.client.explain(Sent(sent.position, 0))
    with pytest.raises(errors.InvalidArgumentException):
        site.client.explain(2**70)
    with pytest.raises(errors.LimitExceeded):
        site.client.explain(1, limit=101)


@pytest.mark.slow
def test_remote_hooks_imports_and_what_is_missing(start):
    remote = Remote()
    site = start(remote_command_hooks={"loud": remote.entry(onNoAnswer="continue")})
    client = site.client
    sent = site.send(s.fork("draft"), s.folder("a", title="Hi"))
    assert list(map(changed, client.explain(sent).request.commands)) == [
        [],
        [("loud", "initialPropertyValues.title", '"Hi"', '"Hi!"')],
    ]
    (command,) = client.explain(site.send(s.folder("b", title="crash"))).request.commands
    assert [(x.hook, x.error) for x in command.effects] == [
        ("loud", "It gave no answer (INTERNAL).")
    ]
    assert [(x.hook, x.count) for x in client.command_service_status().uncleared_errors] == [
        ("loud", 1)
    ]
    remote.server.stop(None)

    site.send(commands.CreateRootWorkspace(workspace_name="copy"))
    export = io.BytesIO(b"".join(client.export_events()))
    assert b"loud" not in export.getvalue()
    explanation = client.explain(client.import_events(export, "copy", regenerate_event_ids=True))
    assert told(explanation) == [(None, "Import", None, "system", [])]
    assert changes(explanation) == {("copy", x, "created") for x in ("root", "a", "b")}

    with Connection.connect(site.database_url, autocommit=True) as connection:
        assert not list(drop_old_notes(connection, LOG, timedelta(hours=1)))
        list(drop_old_notes(connection, LOG, timedelta(0)))
        list(FlushFeed(connection, "default").drop_old(timedelta(0)))
    site.sql("DELETE FROM moments WHERE position <= %s", [sent.position])
    old = client.explain(sent)
    assert told(old) == [(None, "CreateNodeAggregateWithNode", "a", "system", [])]
    assert "not kept beyond the history window" in old.request.gaps[0]
    assert (old.effects.changes, old.effects.tags, len(old.effects.gaps)) == ((), (), 2)

    site.worker.stop()
    alone = site.connect(retry_seconds=0).explain(sent)
    assert alone.request == old.request and "are missing" in alone.effects.gaps[0]


@pytest.mark.slow
def test_a_parked_projection_is_named_with_its_error(start):
    site = start(catch_up_hooks={"mail": {"class": Mail, "onError": "halt"}})
    sent = site.client.send(s.folder("told"))
    effects = eventually(lambda: (found := site.client.explain(sent).effects).errors and found)
    assert effects.gaps[0].startswith("contentGraph has not reached this request")
    assert (effects.errors[0].hook, effects.changes, effects.tags) == ("mail", (), ())


def test_a_change_shows_where_long_values_differ_and_a_command_that_was_exchanged():
    def between(before, after):
        return effects_of("hook", Snapshot.of(before), Snapshot.of(after))

    assert between(s.edit("a", x=1, y=2), s.edit("a", y=2, x=1)) == ()
    (effect,) = between(s.edit("a", x="-" * 9_000 + "old", y=1), s.edit("a", x="-" * 9_000, y=True))
    assert [(each.before, each.after) for each in effect.changes] == [
        (f'…{"-" * 30}old"', f'…{"-" * 30}"'),
        ("1", "true"),
    ]
    (effect,) = between(s.remove("a"), s.tag("a", tag="removed"))
    assert [(x.field, x.after) for x in effect.changes] == [
        ("command", '"TagSubtree"'),
        ("tag", '"removed"'),
    ]
    (effect,) = between(s.edit("a"), s.edit("a", **{f"p{n}": "x" * 999 for n in range(50)}))
    assert (effect.change_count, [len(x.after) for x in effect.changes]) == (50, [200] * 10)
