"""How much a worker that is behind asks of the database, and that its short ways lead right."""

import os
import random
from collections import Counter

import pytest

from command_service.log.event_log import EventLog
from projection_worker.content_graph import journal
from projection_worker.schemas import serving_schema
from projection_worker.subscriptions import batch
from projection_worker.urls.arrivals import Arrivals
from projection_worker.urls.outline import Outline
from tests import site as s
from tests.random_commands import RandomEditor
from tests.site import DE, EN, POINTS
from tests.urls import site as u
from treering import CatchUpHook, Request, events
from treering._server.graph.apply import EventOccasion, apply_event
from treering._server.graph.queries.graph import LocalGraph
from treering._server.graph.stored import StoredGraph, StoredView
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.postgres.connections import Database
from treering._server.postgres.schemas import migrate
from treering.model.documents import DOCUMENT_TYPE
from treering.model.events import decode_event

pytestmark = pytest.mark.slow

SEEDS = range(1, 1 + int(os.environ.get("TREERING_CATCH_UP_SEEDS", "1")))


class Reader(CatchUpHook):
    def on_before_event(self, event, envelope):
        if isinstance(event, events.NodeEvent):
            subgraph = self.context.graph.subgraph(EN, event.workspace_name)
            subgraph.find_node_by_id(event.node_aggregate_id)

    on_after_event = on_before_event


@pytest.fixture(autouse=True)
def _long_batches(monkeypatch):
    """Otherwise a slow machine needs more of them, and each has costs of its own."""
    monkeypatch.setattr(batch, "_BATCH_SECONDS", 60)


def count_calls(monkeypatch, owner, name):
    calls, method = Counter(), getattr(owner, name)

    def counted(*arguments, **options):
        calls[name] += 1
        return method(*arguments, **options)

    monkeypatch.setattr(owner, name, counted)
    return calls


def send_while_stopped(site, requests):
    site.worker.stop()
    list(site.client.send_all(requests, keep_going=True))


def catch_up(site):
    site.start_worker(site.worker.address)
    site.client.wait_for(site.client.head())


def sitting(number):
    page, draft = f"p{number}", {"ws": "draft"}
    yield u.page(page, **draft)
    yield from (s.folder(f"{page}-{each}", page, **draft) for each in "ab")
    yield s.publish("draft")
    yield s.edit(f"{page}-a", title="x", **draft)
    yield s.vary(f"{page}-a", DE, **draft)
    yield s.move(f"{page}-b", before=f"{page}-a", **draft)
    yield s.publish("draft")


def test_publishing_again_and_again_reads_and_writes_in_bulk(start, monkeypatch):
    site = start(**u.settings(), catch_up_hooks={"reader": Reader})
    site.send(u.HOME, s.fork("draft"))
    send_while_stopped(site, [each for number in range(60) for each in sitting(number)])
    reads = count_calls(monkeypatch, StoredGraph, "rows")
    writes = count_calls(monkeypatch, UnitOfWork, "write")
    catch_up(site)
    assert site.client.head() > 800
    # Fewer than there are publishes.
    assert 0 < reads.total() < 120
    assert 0 < writes.total() < 40


def test_one_publish_reads_the_ancestors_of_its_changes_in_bulk(start, monkeypatch):
    site = start()
    numbers = range(60)
    site.send(*(x for n in numbers for x in (s.page(f"p{n}"), s.text(f"t{n}", f"p{n}"))))
    site.send(s.fork("draft"), *(s.edit(f"t{n}", ws="draft", text="New") for n in numbers))
    reads = count_calls(monkeypatch, StoredGraph, "rows")
    site.send(s.publish("draft"))
    assert 0 < reads.total() < 40


def test_a_replay_looks_no_id_up_until_its_cache_runs_over(start, monkeypatch):
    site = start()
    site.send(s.folder("a"), s.folder("b", "a"), s.edit("a", title="x"))
    before = s.tree(site.client.graph, EN)
    lookups = count_calls(monkeypatch, StoredView, "aggregates")
    site.client.replay("contentGraph")
    assert lookups.total() == 0
    monkeypatch.setattr(UnitOfWork, "trim", lambda graph: (graph.write_pending(), graph.forget()))
    site.client.replay("contentGraph")
    assert lookups.total() > 0
    assert s.tree(site.client.graph, EN) == before


def test_a_batch_asks_once_whether_any_document_is_restricted(start, monkeypatch):
    site = start(node_types=s.NODE_TYPES | {DOCUMENT_TYPE: {"abstract": True}})
    send_while_stopped(site, [s.folder(f"n{number}") for number in range(100)])
    questions = count_calls(monkeypatch, journal, "has_restrictions")
    catch_up(site)
    assert 0 < questions.total() < 10


def test_footprints_name_the_former_and_the_present_ancestors(start):
    found = []

    class Tracker(CatchUpHook):
        def on_after_request(self, request):
            found.extend(request.footprints()["live"])

    site = start(catch_up_hooks={"tracker": Tracker})
    site.send(s.folder("a"), s.folder("b"), s.folder("c", "a"))
    site.send(s.move("c", "b"))
    assert (found[-1].node_aggregate_id, found[-1].placement_changed) == ("c", True)
    assert (found[-1].parent_ids, found[-1].ancestor_ids) == ({"a", "b"}, {"a", "b", "root"})


def test_a_new_page_costs_the_same_at_any_depth_and_urls_stores_no_values(start, monkeypatch):
    site = start(**u.settings())
    site.send(u.HOME, u.page("p0"))
    send_while_stopped(site, [u.page(f"p{depth}", f"p{depth - 1}") for depth in range(1, 101)])
    looks = count_calls(monkeypatch, Outline, "holder_for")
    catch_up(site)
    # At two points.
    assert 200 <= looks.total() < 500
    assert site.client.urls.find_url("p100", EN).count("/") == 102
    assert site.sql(f"SELECT count(*) FROM {serving_schema('default', 'urls')}.fields") == [(0,)]


@pytest.mark.parametrize("seed", SEEDS)
def test_kept_sitemaps_tell_the_same_changes_as_a_full_comparison(start, monkeypatch, seed):
    pick, ids, requests = random.Random(seed).choice, ["home"], []
    for number in range(150):
        id_, parent, segment = f"n{number}", pick(ids[-8:]), pick(["a", "b", "n90", None, None])
        page, other = u.page(id_, parent, segment), pick(ids[1:] or ["absent"])
        requests.append(
            pick(
                [
                    *([page],) * 6,
                    [page, u.page(f"{id_}-child", id_)],
                    [s.create(id_, parent, "Site:Teaser"), s.retype(id_, "Site:Folder")],
                    [page, s.disable(other)],
                    [page, u.set_segment(other, segment)],
                ]
            )
        )
        ids += [id_] if other != "absent" or len(requests[-1]) == 1 else []

    def changes_told():
        changes = []
        site = start(**u.settings({"recorder": u.recorder(changes)}))
        site.send(u.HOME)
        send_while_stopped(site, [Request(each) for each in requests])
        catch_up(site)
        return Counter((each.position, each.before, each.after) for each in changes)

    told = changes_told()
    monkeypatch.setattr(Arrivals, "pages", lambda *_: None)
    assert told == changes_told()
    assert seed > 1 or (len(told) > 100 and any(before for _, before, _ in told))


@pytest.mark.parametrize("seed", SEEDS)
def test_forks_that_are_read_from_memory_equal_those_in_the_tables(start, seed):
    nodes_compared = []

    class Comparer(CatchUpHook):
        def on_after_event(self, event, envelope):
            graph = self.context.graph
            if isinstance(event, events.NodeEvent):
                asked = EN, event.workspace_name, ["disabled"][: envelope.position % 2]
                short, usual = graph.subgraph(*asked), LocalGraph.subgraph(graph, *asked)
                id_ = event.node_aggregate_id
                nodes_compared.append(short.find_node_by_id(id_) == usual.find_node_by_id(id_))

    site = start(catch_up_hooks={"comparer": Comparer})
    editor = RandomEditor(site.client, seed)
    for _ in range(150):
        editor.step()
    site.client.wait_for(site.client.head())
    assert set(nodes_compared) == {True}

    database, graph = Database(site.database_url), UnitOfWork("scratch")
    with database.connect() as connection, connection.transaction():
        migrate(connection, graph.schema, "treering._server.graph")
        graph.begin(connection, None)
        for stored in EventLog(connection, "default").events_after(0, 10_000):
            event = decode_event(stored.type, stored.payload)
            occasion = EventOccasion(stored.position, stored.recorded_at, stored.recorded_at)
            apply_event(graph, event, occasion, stored.payload)
            if stored.position % 100 == 0:
                graph.write_pending()
                graph.forget()
            if stored.ends_request and editor.random.random() < 0.4:
                tables = StoredGraph(
                    connection, serving_schema("default", "contentGraph"), stored.position
                )
                workspace = editor.random.choice(tables.workspaces())
                assert tree_of(graph.view(workspace)) == tree_of(tables.view(workspace))
    database.close()


def tree_of(view):
    found = []
    for point in POINTS:
        level = [""]
        while level:
            families = view.children(point, dict.fromkeys(level, ""), 200)
            placements = [each for parent in level for each in families[parent]]
            level = [each.aggregate_id for each in placements]
            aggregates = view.aggregates(level)
            assert all(
                each.id in s.ids(view.named_children(each.placements[point].parent_id, each.name))
                for each in aggregates.values()
                if each.name
            )
            found += [
                (x, aggregates[x.aggregate_id].nodes[x.origin].properties) for x in placements
            ]
    return found
