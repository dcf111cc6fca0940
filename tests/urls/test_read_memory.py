"""A `Read` takes rows from the worker's memory, and must answer as the tables would."""

import os

import pytest

from projection_worker.subscriptions.running import RunningSubscription
from tests import site as s
from tests.access import reports
from tests.benchmarks import pages
from tests.benchmarks import site as measured
from tests.operations.losing import Standby
from tests.site import EN
from tests.staging import Gate
from tests.urls import site as u
from tests.urls.test_random_urls import UrlEditor
from treering import PAGE, CatchUpHook, Subgraph, Urls, ask, errors, limits
from treering._server.postgres.connections import Connection

pytestmark = pytest.mark.slow

SEEDS = range(1, 1 + int(os.environ.get("TREERING_READ_SEEDS", "1")))
THIS = ask(Subgraph.find_node_by_id, PAGE).with_urls()
TREE = ask(Subgraph.find_subtree, "root")


@pytest.mark.parametrize("seed", SEEDS)
def test_after_random_commands_a_read_equals_its_single_queries(start, seed):
    site = start(**u.settings(), read_cache_mib=0)
    client = site.client
    site.send(u.HOME, u.page("a"), u.page("b"), u.page("c", "a"), s.page("d", "a", name="d"))
    editor, ids, positions = UrlEditor(client, seed), {"none"}, []
    for _ in range(30):
        if sent := editor.step():
            client.wait_for(sent)
            positions.append(sent.position)
        # Now and then, several requests pass between two reads.
        if not positions or editor.random.random() < 0.3:
            continue
        reads = client.reads(at=editor.random.choice([None, None, None, *positions[-3:]]))
        for workspace in (each.name for each in reads.find_workspaces()):
            point = editor.random.choice((EN, *s.POINTS))
            subgraph = reads.subgraph(point, workspace)
            tree = subgraph.find_subtree("root")
            asked = sorted(ids := ids.union(s.ids(tree)))
            parent = editor.random.choice(asked)
            urls = reads.urls.in_workspace(workspace)
            expected = {
                TREE: tree,
                ask(Subgraph.find_nodes_by_ids, asked): subgraph.find_nodes_by_ids(asked),
                ask(Subgraph.find_child_nodes, parent): subgraph.find_child_nodes(parent),
                ask(Subgraph.find_node_by_path, parent, "main"): subgraph.find_node_by_path(
                    parent, "main"
                ),
                ask(Urls.find_urls, asked, point): urls.find_urls(asked, point),
            }
            answers = reads.read(*expected, point=point, workspace_name=workspace)
            for question, result in expected.items():
                assert answers[question] == result, (question, editor.accepted[-3:])
    assert len(ids) > 8


def test_promise_8_a_page_takes_few_statements(treering, monkeypatch):
    site = treering(
        node_types=measured.NODE_TYPES, dimensions=measured.DIMENSIONS, read_cache_mib=0
    )
    site.send(*measured.site(300))
    site.send(*pages.links(range(30), 30))
    statements, execute = [], Connection.execute

    def counted(connection, *arguments, **options):
        # Only a read's connection has it.
        if connection.before_statement:
            statements.append(arguments[0])
        return execute(connection, *arguments, **options)

    def count(number):
        statements.clear()
        pages.read_page(site.client, number)
        return len(statements)

    monkeypatch.setattr(Connection, "execute", counted)
    assert 20 < count(11) <= 60
    assert count(12) <= 16
    assert count(12) <= 3
    site.send(measured.edit("text-12-7", text="Edited"))
    assert count(12) <= 6
    monkeypatch.setattr(limits, "READ_ROWS", 20)
    with pytest.raises(errors.LimitExceeded, match="may look at about 20 rows"):
        count(12)


def test_a_replica_that_applies_nothing_follows_edits_erasures_and_rebuilds(start, monkeypatch):
    site = start(**u.settings())
    site.send(u.HOME, u.page("a", title="Secret"))
    with monkeypatch.context() as patch:
        patch.setattr(RunningSubscription, "start", lambda self: None)
        bystander = site.connect(worker_address=site.start_worker().address)

    def title(reads=bystander):
        return reads.read(THIS, url="/en/A.html")[THIS].properties.get("title")

    assert title(first := bystander.reads()) == "Secret"
    site.client.erase(["a"], ["title"], reason="Asked to")
    assert (title(), title(first)) == (None, None)
    site.send(s.edit("a", title="Right"))
    site.sql("UPDATE nodes SET body = replace(body::text, 'Right', 'Damaged')::json")
    assert title() == "Damaged"
    site.client.replay("contentGraph")
    assert title() == "Right"


def test_a_read_after_a_failover_shows_the_new_history_at_the_same_position(start):
    site = start(**u.settings())
    site.send(u.HOME, u.page("a"), u.page("b"))
    standby = Standby(site.database_url)
    client = site.connect(timeout=60, retry_seconds=60)
    lost = client.send(s.edit("a", title="Lost"), wait=True)
    assert client.read(TREE, point=EN)[TREE][2].node.properties["title"] == "Lost"
    standby.take_over()
    assert client.send(s.edit("b", title="New"), wait=True).position == lost.position
    titles = [x.node.properties.get("title") for x in client.read(TREE, point=EN)[TREE][2:]]
    assert titles == [None, "New"]


def test_a_drafts_past_still_has_the_child_that_left_since(start):
    site = start(**u.settings())
    before = site.send(u.HOME, u.page("a"), u.page("b", "a"), s.fork("draft"))
    children = ask(Subgraph.find_child_nodes, "a")

    def ids(reads):
        return s.ids(reads.read(children, point=EN, workspace_name="draft")[children])

    assert ids(site.client) == ["b"]
    site.send(s.move("b", "home", ws="draft"))
    assert (ids(site.client), ids(site.client.reads(at=before.position))) == ([], ["b"])


def holding(gate):
    class Slow(CatchUpHook):
        def on_after_event(self, event, envelope):
            if getattr(event, "node_aggregate_id", None) == "late":
                gate.pass_through()

    return Slow


def test_a_read_does_not_wait_for_the_content_and_is_flushed_when_that_catches_up(start):
    gate = Gate()
    site = start(**u.settings(), catch_up_hooks={"slow": holding(gate)})
    before, visitor = site.send(u.HOME), site.connect()
    sent = site.client.send(u.page("late"))
    assert u.answer(site.client.urls, "/en/LATE.html") == "late"
    try:
        heard = list(visitor.flushes(after_sequence=0, follow=False))[-1].sequence
        answers = visitor.read(url="/en/LATE.html")
        assert (answers.position, answers.resolution.outcome) == (before.position, "notFound")
    finally:
        gate.open()
    site.client.wait_for(sent)
    flushed = {tag for x in visitor.flushes(after_sequence=heard, follow=False) for tag in x.tags}
    assert flushed.intersection(answers.cache_tags)


def test_a_read_waits_for_the_urls(start):
    gate = Gate()
    site = start(**u.settings({"slow": holding(gate)}))
    site.send(u.HOME)
    site.client.send(u.page("late"))
    try:
        assert site.client.read(TREE, point=EN)[TREE][-1].node.id == "late"
        with pytest.raises(errors.PositionNotReached, match="urls"):
            site.connect(timeout=1, retry_seconds=0).read(THIS, url="/en")
    finally:
        gate.open()
    assert site.connect().read(THIS, url="/en/LATE.html")[THIS].url == "/en/LATE.html"


@pytest.mark.parametrize("workspace", ["live", "draft"])
def test_a_withheld_document_reads_like_none(treering, tmp_path, workspace):
    site, ws = reports.start(treering, tmp_path), {"ws": workspace}
    site.send(
        s.edit("news", title="node://pay node://slip node://go", **ws),
        u.shortcut("go", targetMode="selectedTarget", target="node://pay", **ws),
    )
    whole = ask(Subgraph.find_subtree, "home").only("title").with_urls().with_links()
    questions = THIS, whole.with_references(), ask(Urls.find_urls, ["pay", "slip", "go"], EN)

    def seen_by(name):
        client = site.connect_as(name)
        answers = client.read(*questions, url="/en/PAY.html", workspace_name=workspace)
        return answers.resolution, [answers[each] for each in questions]

    before = seen_by("clerk")
    site.send(
        reports.report("pay", **ws), u.page("slip", "pay", **ws), s.refer("news", "pay", **ws)
    )
    assert "/en/PAY.html /en/PAY/SLIP.html /en/PAY.html" in repr(seen_by("finance"))
    assert seen_by("clerk") == before
