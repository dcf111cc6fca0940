"""The content cache hook: all that changed is flushed, and little else."""

import os
from functools import partial

import pytest

from command_service.workspaces.renewing import choosing
from projection_worker.content_graph.journal import Journal
from tests import site as s
from tests.caches.never_stale import DraftingEditor, LinkingEditor, check_never_stale
from tests.caches.pacing import Pacing
from tests.caching import Cached
from tests.random_commands import RandomEditor
from tests.site import DE, EN, FR
from tests.urls import site as u
from treering import NodeFilter, Point, commands, limits
from treering._wire.queries import QUERIES

SEEDS = range(int(os.environ.get("TREERING_SEEDS", "1")))


@pytest.fixture
def harbour(site):
    site.send(
        *(s.page("left"), s.page("branch", "left"), s.page("leaf", "branch"), s.text("t", "leaf")),
        *(s.page("right"), s.text("u", "right"), s.folder("link"), s.refer("link", "leaf")),
    )
    return site


def cached(sandbox, query, *arguments, at=EN, ws="live"):
    return Cached(sandbox.client, lambda x: getattr(x.subgraph(at, ws), query)(*arguments))


def assert_flushed_by(sandbox, command, *entries):
    sandbox.send(command)
    assert [(x.is_stale(), x.was_flushed()) for x in entries] == [(True, True)] * len(entries)


def test_promise_6_a_cache_is_never_left_stale(harbour):
    other_replica = harbour.connect(worker_address=harbour.start_worker().address)
    page = cached(harbour, "find_subtree", "leaf", at=DE)
    assert other_replica.subgraph(DE).find_subtree("leaf") == page.result
    flushes = harbour.client.flushes(after_position=page.position)

    harbour.client.send(s.edit("t", text="New"))

    assert page.tags.intersection(next(flushes).tags)
    assert other_replica.subgraph(DE).find_subtree("leaf")[-1].node.properties == {"text": "New"}


def test_a_move_flushes_former_ancestors_and_what_it_takes_along(harbour):
    assert_flushed_by(
        harbour,
        s.move("branch", "right"),
        cached(harbour, "find_subtree", "left"),
        cached(harbour, "count_descendant_nodes", "left"),
        cached(harbour, "find_child_nodes", "right"),
        cached(harbour, "find_ancestor_nodes", "t"),
    )


def test_a_type_change_flushes_the_old_type_and_the_new(harbour):
    def of_type(name):
        return Cached(
            harbour.client, lambda x: x.content_graph().find_node_aggregates_by_type(name)
        )

    entries = of_type("Site:Page"), of_type("Site:Article")
    assert_flushed_by(harbour, s.retype("leaf", "Site:Article"), *entries)


def test_disabling_or_removing_flushes_descendants_and_those_who_refer_to_them(harbour):
    for command in (s.disable("left"), s.enable("left"), s.remove("left")):
        assert_flushed_by(
            harbour,
            command,
            cached(harbour, "find_node_by_id", "t"),
            cached(harbour, "find_child_nodes", "leaf-main"),
            cached(harbour, "find_references", "link"),
        )


def test_what_is_tagged_is_flushed_by_tags_moves_and_its_own_edits(harbour):
    def asked(query, *arguments):
        return Cached(harbour.client, lambda x: getattr(x.content_graph(), query)(*arguments))

    trash = partial(asked, "find_node_aggregates_tagged_by", "removed")
    points = partial(asked, "get_covered_dimensions_tagged_by", "t", "removed")
    assert_flushed_by(harbour, s.tag("left", tag="removed"), trash(), points())
    assert_flushed_by(harbour, s.edit("left", title="New"), trash())
    ancestors = asked("find_ancestor_node_aggregate_ids", "t")
    assert_flushed_by(harbour, s.move("branch", "right"), points(), ancestors)

    entries = trash(), points()
    harbour.send(s.edit("right", title="New"))
    assert not any(each.was_flushed() for each in entries)


@pytest.mark.slow
def test_a_hidden_node_flushes_only_the_reads_that_can_see_it(harbour):
    harbour.send(s.disable("left"))
    visible = cached(harbour, "find_subtree", "root")
    whole = Cached(harbour.client, lambda x: x.subgraph(EN, "live", ()).find_subtree("root"))
    assert_flushed_by(harbour, s.text("v", "leaf"), whole, cached(harbour, "count_nodes"))
    assert not visible.was_flushed()


@pytest.mark.slow
def test_documents_within_content_are_flushed_by_the_content_around_them(start):
    site, folders = start(**u.settings()), NodeFilter(node_types="Site:Folder")
    site.send(*(s.create(x, "root", "Site:Teaser") for x in "ab"))
    site.send(s.create("gap", "a", "Site:Text"), s.folder("a1", "a"), s.folder("b1", "b"))
    for command in (s.remove("gap"), s.move("b", before="a"), s.disable("b")):
        assert_flushed_by(site, command, cached(site, "find_descendant_nodes", "root", folders))


def test_references_are_flushed_from_both_ends(harbour):
    assert_flushed_by(
        harbour, s.edit("leaf", title="New"), cached(harbour, "find_references", "link")
    )
    assert_flushed_by(
        harbour,
        s.refer("link", "right"),
        cached(harbour, "find_back_references", "leaf"),
        cached(harbour, "count_back_references", "right"),
    )


def test_moving_a_dimension_point_flushes_both_points(harbour):
    italian = Point(language="it")
    harbour.send(s.vary("link", FR))
    values = {"en": {"specializations": {"de": {}}}, "it": {}}
    harbour.configure(**s.MODEL | {"dimensions": {"language": {"values": values}}})
    harbour.restart_command_service()

    entries = [cached(harbour, "find_node_by_id", "link", at=each) for each in (FR, italian)]
    assert_flushed_by(
        harbour, commands.MoveDimensionSpacePoint(source=FR, target=italian), *entries
    )


def test_an_edit_flushes_no_unrelated_page_and_a_draft_nothing_in_live(harbour):
    harbour.send(s.fork("draft"))
    right, count = cached(harbour, "find_subtree", "right"), cached(harbour, "count_nodes")
    menu = cached(harbour, "find_child_nodes", "root")
    harbour.send(s.edit("t", text="New"), s.edit("leaf", title="New"))
    assert [each.was_flushed() for each in (right, count, menu)] == [False] * 3

    live = cached(harbour, "find_subtree", "root")
    harbour.send(s.edit("t", text="Draft", ws="draft"), s.remove("link", ws="draft"))
    assert not live.was_flushed()

    harbour.send(s.rebase("draft", "force"))
    assert_flushed_by(harbour, s.publish("draft"), live)
    assert not right.was_flushed()


def test_discard_rebase_and_delete_flush_that_workspace_alone(harbour):
    harbour.send(s.fork("draft"), s.fork("other"), s.edit("u", text="Draft", ws="draft"))
    for command in (
        s.discard("draft"),
        s.rebase("draft"),
        commands.DeleteWorkspace(workspace_name="draft"),
    ):
        draft, *others = (
            cached(harbour, "find_node_by_id", "u", ws=x) for x in ("draft", "live", "other")
        )
        assert_flushed_by(harbour, command, draft)
        assert not any(each.was_flushed() for each in others)
        harbour.send(s.edit("u", text=type(command).__name__))


@pytest.mark.slow
def test_reads_with_too_many_tags_get_coarser_ones_that_are_still_flushed(harbour):
    ids = [f"n{number}" for number in range(limits.CACHE_TAGS + 2)]
    harbour.send(*(s.folder(each) for each in ids), *(s.fork(each) for each in ids))
    nodes = cached(harbour, "find_nodes_by_ids", ids)
    everywhere = Cached(
        harbour.client, lambda x: [x.subgraph(EN, ws).find_node_by_id("n0") for ws in ids]
    )

    assert max(len(nodes.tags), len(everywhere.tags)) <= limits.CACHE_TAGS
    assert_flushed_by(harbour, s.edit("n0", title="New", ws=ids[-1]), everywhere)
    assert not nodes.was_flushed()
    assert_flushed_by(harbour, s.edit(ids[-1], title="New"), nodes)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "workspaces"), [(1, False), *((2 + x, True) for x in SEEDS)])
def test_each_entry_that_was_not_flushed_equals_a_fresh_read(start, monkeypatch, seed, workspaces):
    monkeypatch.setattr(choosing, "SHORT", 0 if seed % 2 == 0 else choosing.SHORT)
    site = start(**u.settings())
    client, pacing = site.client, Pacing(site, monkeypatch, seed)

    tally = check_never_stale(client, LinkingEditor(client, seed, workspaces), pacing)

    print(tally)
    assert tally.kinds == {*QUERIES, "read"}
    assert min(tally.survivors, tally.dropped) > 50


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_drafts_that_are_renewed_in_place_leave_nothing_stale(start, treering, monkeypatch, seed):
    monkeypatch.setattr(choosing, "SHORT", 0)
    site = start(**u.settings())
    client, pacing = site.client, Pacing(site, monkeypatch, seed)

    tally = check_never_stale(client, DraftingEditor(client, seed), pacing)

    assert min(tally.survivors, tally.dropped) > 20
    assert any(getattr(event, "renewal", None) for event, _ in client.events())
    # What the worker remembered, and where its batches ended, has left no trace.
    shown = all_that_is_shown(client)
    monkeypatch.undo()
    for each in ("contentGraph", "urls"):
        client.replay(each)
    assert all_that_is_shown(client) == shown
    # Published nodes took their sort keys along, which an export does not have.
    copy = u.copy_of(client, treering, u.settings())
    for point in s.POINTS:
        assert s.ids(s.tree(copy.graph, point)) == s.ids(s.tree(client.graph, point))
        assert copy.urls.list_urls("", point) == client.urls.list_urls("", point)


def all_that_is_shown(client):
    return [
        (s.tree(client.graph, point, x.name), client.urls.in_workspace(x.name).list_urls("", point))
        for x in client.graph.find_workspaces()
        for point in s.POINTS
    ]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_worker_that_is_behind_leaves_nothing_stale_either(start, monkeypatch, seed):
    # As if all requests came in one batch, which remembers ancestors and compares no draft.
    long_ago = property(lambda journal: -100, lambda journal, position: None)
    monkeypatch.setattr(Journal, "batch_start", long_ago, raising=False)
    site = start()
    client, pacing = site.client, Pacing(site, monkeypatch, 100 + seed)

    tally = check_never_stale(client, RandomEditor(client, 100 + seed), pacing, 8, page_reads=0)

    assert min(tally.survivors, tally.dropped) > 20
