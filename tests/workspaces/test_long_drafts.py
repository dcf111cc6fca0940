"""A long draft keeps its stream: what a command costs there follows the change, not the draft."""

from contextlib import suppress

import pytest

from command_service.log.transaction import TakeBack
from tests import site as s
from tests.site import EN, FR
from tests.test_cost import ROWS_READ, rows_read
from tests.workspaces.desk import discard_some, publish_some
from tests.workspaces.picture import assert_same
from tests.workspaces.small_site import discard, node, page
from treering import commands, errors
from treering._server.graph.traversal import children_of
from treering.hooks import Caller

pytestmark = pytest.mark.slow

PAGES = 300
# Of 1,200 events in the draft.
FEW_EVENTS, FEW_ROWS = 8, 700


def autosaves(id_, count=70, ws="draft"):
    return [s.edit(id_, ws=ws, title=f"Autosave {n}") for n in range(count)]


def long_draft(desk):
    desk.send(*(s.page(f"p{n}", "b") for n in range(PAGES)), s.rebase("draft"))
    desk.send(*autosaves("b", PAGES), *(s.edit(f"p{n}", ws="draft", rank=n) for n in range(PAGES)))
    desk.send(*(s.text(f"t{n}", f"p{n}", ws="draft") for n in range(PAGES)))
    desk.send(*(s.vary(f"t{n}", s.DE, ws="draft") for n in range(PAGES)))
    desk.send(s.edit("x", ws="draft", text="Edited"))


def cost(desk, command):
    """The events that it writes and the rows that it reads, with an empty cache."""
    transaction = desk.transaction
    transaction.write_pending()
    transaction.graph.forget()
    start, (before,) = transaction.position, transaction.connection.execute(ROWS_READ).fetchone()
    desk.send(command)
    transaction.write_pending()
    (after,) = transaction.connection.execute(ROWS_READ).fetchone()
    return transaction.position - start, after - before


def test_promise_8_a_command_on_a_long_draft_costs_what_it_changes(drafted):
    steps = [node("x"), page("a"), page("p7"), node("t8"), discard("x"), discard("t9")]
    steps += [discard_some(pages=[("p7", None)]), s.rebase("draft"), s.rebase("draft", "force")]
    in_live = [s.edit("y", text="Live"), s.text("z", "a"), s.disable("a"), s.edit("p9", title="9")]

    def work(desk):
        long_draft(desk)
        for changes in ([], in_live):
            for change in changes:
                desk.send(change)
            for command in steps:
                with suppress(TakeBack), desk.transaction.attempt():
                    events, rows = cost(desk, command)
                    assert events < FEW_EVENTS and rows < FEW_ROWS, command
                    raise TakeBack

    drafted([], work)


def test_repeated_partial_publishes_pile_nothing_up(site):
    site.send(s.page("a"), s.page("b"), s.fork("draft"), *autosaves("b"))
    site.worker.stop()
    edit_and_publish = [*autosaves("a", 1), node("a")]

    def publishing(repository, transaction):
        repository.handler.handle(transaction, Caller(author="editor"), edit_and_publish)

    def rows_after(publishes):
        for _ in range(publishes):
            assert site.client.send(*edit_and_publish).event_count == 3
        site.sql("VACUUM")
        return rows_read(site, publishing)

    assert rows_after(2) * 3 // 2 > rows_after(60)


def test_new_siblings_are_published_one_by_one_and_end_in_the_drafts_order(drafted):
    def work(desk):
        shown = desk.look("draft")
        for id_ in ("n30", "n5", "n39", "n6"):
            assert cost(desk, page(id_))[0] == 4
            assert_same(desk.look("draft"), shown)
        assert desk.look("live").children["b", EN] == ["b-main", "n5", "n6", "n30", "n39"]
        desk.send(s.publish("draft"))
        assert_same(desk.look("live"), shown)

    pages = [(s.page(f"n{n}", "b"), s.text(f"t{n}", f"n{n}")) for n in range(40)]
    drafted([each for pair in pages for each in pair], work)


def test_new_siblings_make_way_for_those_of_the_base_without_new_events(drafted):
    def work(desk):
        desk.send(s.text("first", "b"))
        assert cost(desk, node("t50"))[0] == 2
        desk.send(s.text("second", "b"), s.text("between", "b", before="t50"))
        assert cost(desk, s.rebase("draft"))[0] == 1
        expected = ["first", "between", *ids[:51], "second", *ids[51:]]
        assert desk.look("draft").children["b-main", EN] == expected
        desk.send(s.publish("draft"))
        assert desk.look("live").children["b-main", EN] == expected

    ids = [f"t{n}" for n in range(100)]
    drafted([s.text(each, "b") for each in ids], work)


def test_a_name_that_the_base_has_taken_is_a_conflict(drafted):
    def work(desk):
        desk.send(s.folder("theirs", "b", name="n7"))
        with pytest.raises(errors.WorkspaceRebaseFailed) as refusal:
            desk.send(s.rebase("draft"))
        assert [each.node_aggregate_id for each in refusal.value.conflicts] == ["n7"]

    drafted([s.folder(f"n{n}", "b", name=f"n{n}") for n in range(100)], work)


def test_a_draft_that_is_held_back_keeps_its_other_changes_in_place(drafted):
    def work(desk):
        shown, graph = desk.look("draft"), desk.transaction.graph
        desk.send(s.remove("y"))
        for command in (node("x"), node("z"), node("a")):
            assert cost(desk, command)[0] == 4
            assert_same(desk.look("draft"), shown)
            assert len(graph.workspace("draft").inherited) == 2
        listed = children_of(graph.view(graph.workspace("draft")), EN, "a-main")
        assert [each.aggregate_id for each in listed] == ["x", "y", "z"]
        assert cost(desk, discard("y"))[0] == 1
        assert not graph.workspace("draft").is_outdated(graph.workspace("live"))
        assert desk.look("draft").children["a-main", EN] == ["x", "z"]

    edits = [s.edit("x", text="1"), s.edit("y", text="2"), s.text("z", "a"), s.edit("a", title="3")]
    drafted([*autosaves("b"), *edits], work)


def test_a_clash_outlives_renewals(drafted):
    def work(desk):
        desk.send(s.edit("y", text="Theirs"), node("x"), node("a"))
        with pytest.raises(errors.BaseValueWouldBeOverwritten):
            desk.send(node("y"))
        with pytest.raises(errors.WorkspaceRebaseFailed):
            desk.send(s.publish("draft"))

    mine = [s.edit("x", text="Mine"), s.edit("y", text="Mine"), s.edit("a", title="Mine")]
    drafted([*autosaves("b"), *mine], work)


def test_a_draft_on_a_renewed_one_keeps_what_it_showed(drafted):
    def work(desk):
        desk.send(s.fork("nested", "draft"))
        shown, graph = desk.look("nested"), desk.transaction.graph
        desk.send(discard("x"))
        assert_same(desk.look("nested"), shown)
        assert graph.workspace("nested").is_outdated(graph.workspace("draft"))
        desk.send(s.rebase("nested"))
        assert desk.look("nested").rows["x", EN].properties == {}

    drafted([*autosaves("b"), s.edit("x", text="Mine")], work)


def test_a_view_that_someone_has_kept_follows_the_renewal(drafted):
    def work(desk):
        graph = desk.transaction.graph
        kept = graph.view(graph.workspace("draft"))
        desk.send(s.edit("y", text="New"), s.rebase("draft"))
        assert kept.aggregate("y").nodes[EN].properties == {"text": "New"}
        assert desk.look("draft").rows["y", EN].properties == {"text": "New"}

    drafted(autosaves("b"), work)


def title(graph, id_, ws="draft"):
    return graph.subgraph(EN, ws).find_node_by_id(id_).properties.get("title")


def test_readers_see_a_renewal_like_any_other_fork(site):
    client = site.client
    site.send(*(s.page(each, title="Old") for each in "abcd"), s.vary("d", FR), s.fork("draft"))
    site.send(*autosaves("a"))
    site.send(s.edit("b", ws="draft", title="Published"), author="ada")
    before = site.send(s.edit("c", ws="draft", title="Discarded"), author="ada")
    site.send(s.edit("d", title="Live"))
    assert site.send(publish_some([("b", EN)])).event_count == 2
    discarded = site.send(discard_some([("c", EN)]))

    def titles(graph):
        return [title(graph, each) for each in "abcd"]

    assert titles(client.graph) == ["Autosave 69", "Published", "Old", "Live"]
    assert titles(client.reads(at=before.position)) == [
        "Autosave 69",
        "Published",
        "Discarded",
        "Old",
    ]
    assert [each.page_id for each in client.pages.diff("draft")] == ["a"]
    assert [x.published_from for x in client.pages.history("b", "draft")] == ["draft", None]
    assert len(list(client.pages.history("c", "draft"))) == 1

    def unchanged(id_):
        since = {"workspace_name": "draft", "position": before.position}
        return [commands.UnchangedSince(node_aggregate_ids=(id_,), **since)]

    with pytest.raises(errors.NodeWasChanged):
        site.send(s.edit("c", ws="draft", title="Late"), preconditions=unchanged("c"))
    site.send(s.edit("a", ws="draft", title="Last"), preconditions=unchanged("a"))
    site.send(s.edit("b", ws="draft", title="Again"), author="bob")
    (diff,) = [each for each in client.pages.diff("draft") if each.page_id == "b"]
    assert diff.authors == ("bob",)
    client.undo(discarded)
    site.send(s.publish("draft"))
    expected = ["Last", "Again", "Discarded", "Live"]
    assert [title(client.graph, each, "live") for each in "abcd"] == expected
    client.replay("contentGraph")
    assert titles(client.reads(at=discarded.position)) == [
        "Autosave 69",
        "Published",
        "Old",
        "Live",
    ]


def test_after_a_change_of_the_model_all_commands_run_again(site):
    site.send(s.folder("a"), s.page("b"), s.fork("draft"))
    site.send(*autosaves("b"), s.edit("a", ws="draft", title="A"))
    node_types = {name: x for name, x in s.NODE_TYPES.items() if name != "Site:Folder"}
    site.configure(**(s.MODEL | {"node_types": node_types}))
    site.restart_command_service()
    with pytest.raises(errors.WorkspaceRebaseFailed):
        site.send(s.rebase("draft"))
