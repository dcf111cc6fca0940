"""What `on_node_change` gets."""

import pytest
from msgspec.structs import replace

from projection_worker.content_graph import journal, requests
from tests import site as s
from tests.random_commands import RandomEditor
from tests.site import DE, EN, FR, POINTS
from treering import CatchUpHook, Point, Watch, commands, errors, events

LIVE = Watch(workspaces=("live",))


class Listener:
    """One hook for each watch. Calling it sends a request and keeps what each hook got."""

    def __init__(self, start, **watches):
        self.got = {name: [] for name in watches}
        hooks = {name: self._hook(self.got[name], watch) for name, watch in watches.items()}
        self.sandbox = start(catch_up_hooks=hooks)

    @staticmethod
    def _hook(got, wanted):
        class Recorder(CatchUpHook):
            watch = wanted

            def on_node_change(self, change):
                got.append(change)

        return Recorder

    def __call__(self, *request, **options):
        for each in self.got.values():
            each.clear()
        self.sent = self.sandbox.send(*request, **options)
        return self.told(next(iter(self.got)))

    def told(self, name):
        return sorted(
            f"{x.node.id} {x.node.point['language']} {'+'.join(x.kinds)}" for x in self.got[name]
        )


def both(*lines):
    """At `en`, and at `de`, which falls back to it."""
    return sorted(x.replace(" ", f" {language} ") for x in lines for language in ("en", "de"))


def test_changes_are_net_for_each_request_node_and_covered_point(start):
    send = Listener(start, all=Watch())

    assert send(s.folder("a", title="One"), s.edit("a", title="Two")) == both("a created")
    assert {x.after.properties["title"] for x in send.got["all"]} == {"Two"}
    assert send(s.folder("gone"), s.remove("gone")) == []
    assert send(s.edit("a", title="Three"), s.edit("a", title="Two")) == []
    assert send(s.disable("a"), s.enable("a")) == []

    edit = s.edit("a", title="Four", rank=1)
    assert send(edit, author="editor-1", request_id="r-1") == both("a updated")
    for change in send.got["all"]:
        assert change.properties == ("rank", "title")
        assert change.before.properties == {"title": "Two"}
        assert change.after.properties == {"title": "Four", "rank": 1}
        assert change.after.origin == EN
        cause = (change.author, change.request_id, change.position, change.published_from)
        assert cause == ("editor-1", "r-1", send.sent.position, None)


def test_each_kind_of_command_gives_its_kind_of_change(start):
    send = Listener(start, all=Watch())
    send(s.folder("a"), s.folder("b"))

    assert send(s.move("b", before="a")) == both("b moved")
    assert send(s.move("b", "a"), s.rename("b", "new")) == both("b updated+moved")
    assert send(s.disable("b")) == both("b hidden")
    assert send(s.enable("b")) == both("b shown")
    assert send(s.tag("b", tag="members")) == both("b updated")
    assert send(s.refer("a", "b")) == both("a updated")
    assert send.got["all"][0].references == ("related",)
    told = send(s.retype("b", "Site:Page"))
    main = send.sandbox.client.subgraph(EN).find_node_by_path("b", "main")
    assert told == both("b updated", f"{main.id} created")
    assert send(s.vary("a", FR)) == ["a fr created"]
    assert send(s.vary("a", DE)) == ["a de updated"]
    assert send(s.edit("a", title="Only English")) == ["a en updated"]
    assert send(s.remove("a", at=DE, strategy=s.BELOW)) == ["a de removed"]


@pytest.mark.slow
def test_dimension_commands_report_every_node_that_they_move_or_cover(start):
    send = Listener(start, all=Watch(descendants=True))
    send(s.folder("a"), s.folder("b", at=FR))
    values = {"en": {"specializations": {"de": {}, "nl": {}}}, "it": {}}
    send.sandbox.configure(**s.MODEL | {"dimensions": {"language": {"values": values}}})
    send.sandbox.restart_command_service()

    shine = commands.AddDimensionShineThrough(source=EN, target=Point(language="nl"))
    assert send(shine) == ["a nl created", "root nl created"]
    move = commands.MoveDimensionSpacePoint(source=FR, target=Point(language="it"))
    assert send(move) == ["b fr removed", "b it created", "root fr removed", "root it created"]


def test_a_publish_shows_no_intermediate_draft_and_names_editor_and_workspace(start):
    send = Listener(start, live=replace(LIVE, descendants=True), draft=Watch(workspaces=("draft",)))
    send(s.folder("a", title="Old"), s.page("b"), s.fork("draft"))
    for command in (
        s.edit("a", title="Secret", ws="draft"),
        s.folder("scrap", ws="draft"),
        s.edit("a", title="New", ws="draft"),
        s.remove("scrap", ws="draft"),
        s.disable("b", ws="draft"),
    ):
        assert send(command, author="editor-1") == []

    told = send(s.publish("draft"), author="editor-2")

    assert told == both("a updated", "b hidden", "b-main hidden")
    edit = send.got["live"][0]
    assert (edit.before.properties, edit.after.properties) == ({"title": "Old"}, {"title": "New"})
    assert {(x.author, x.published_from) for x in send.got["live"]} == {("editor-1", "draft")}
    assert send.told("draft") == []


def test_discard_and_rebase_report_the_difference_that_they_make(start):
    send = Listener(start, draft=Watch(workspaces=("draft",)))
    send(s.folder("a", title="Old"), s.folder("b"), s.folder("c"))
    assert send(s.fork("draft")) == []
    send(s.edit("a", title="New", ws="draft"), s.folder("new", "a", ws="draft"))
    send(s.edit("b", title="Live"), s.remove("c"))

    assert send(s.rebase("draft")) == both("b updated", "c removed")
    assert send(s.discard("draft")) == both("a updated", "new removed")
    assert send.got["draft"][0].after.properties == {"title": "Old"}
    assert send(commands.DeleteWorkspace(workspace_name="draft")) == []


def test_descendants_are_reported_to_those_who_ask_and_the_tag_removed_is_a_removal(start):
    texts = Watch(node_types="Site:Text", descendants=True)
    send = Listener(start, tops=Watch(), all=Watch(descendants=True), texts=texts)
    send(s.page("a"), s.text("t", "a"), s.folder("dark"), s.disable("dark"))

    for command, kind in [
        (s.disable("a"), "hidden"),
        (s.enable("a"), "shown"),
        (s.tag("a", tag="removed"), "removed"),
        (s.untag("a", tag="removed"), "created"),
        (s.move("a", "dark"), "moved+hidden"),
        (s.remove("a"), "removed"),
    ]:
        assert send(command) == both(f"a {kind}")
        assert send.told("all") == both(f"a {kind}", f"a-main {kind}", f"t {kind}")
        assert send.told("texts") == both(f"t {kind}")


def test_descendants_move_with_a_node_that_gets_another_parent(start):
    links = Watch(node_types="Site:Text", properties="link", descendants=True)
    send = Listener(start, all=Watch(descendants=True), tops=Watch(), links=links)
    send(s.page("a"), s.text("t", "a"), s.folder("b"), s.folder("c"), s.fork("draft"))

    assert send(s.move("a", after="b")) == both("a moved")
    assert send(s.move("a", "b")) == both("a moved", "a-main moved", "t moved")
    assert send.told("tops") == both("a moved")
    send(s.edit("t", text="New"), s.move("a", "c"), s.text("u", "a"))
    assert send.told("links") == both("t updated+moved", "u created")
    assert send.told("tops") == both("t updated", "a moved", "u created")
    send(s.move("c", "b"), s.move("c", "root"))
    assert send.told("links") == []
    send(s.rebase("draft"))
    assert send.told("links") == both("t updated+moved", "u created")
    assert send(s.move("a", "b", at=DE, strategy="scatter")) == [
        f"{each} de moved" for each in ("a", "a-main", "t", "u")
    ]


def test_a_watch_filters_by_type_with_subtypes_and_by_property(start):
    send = Listener(
        start,
        titles=Watch(node_types="Site:Page", properties=("title", "related")),
        plain=Watch(node_types="Site:Document, !Site:Article"),
    )

    created = send(s.create("article", "root", "Site:Article"), s.folder("folder"))
    assert (created, send.told("plain")) == (both("article created"), both("folder created"))
    assert send(s.edit("article", rank=1), s.edit("folder", title="New")) == []
    assert send(s.edit("article", title="New")) == both("article updated")
    assert send(s.refer("article", "folder")) == both("article updated")
    # An index of pages must hear when a node becomes one, or ceases to be.
    assert send(s.retype("folder", "Site:Page")) == both("folder updated")
    assert send(s.retype("folder", "Site:Folder")) == both("folder updated")


def test_a_carelessly_written_watch_means_what_its_author_meant():
    meant = Watch(workspaces=("live",), properties=("title",), node_types="A,B")
    assert Watch(workspaces="live", properties=["title"], node_types=("A", "B")) == meant


def test_a_watch_of_another_type_is_refused_at_the_start(start):
    with pytest.raises(errors.ConfigurationError, match=r"careless: Its `watch` must be"):
        Listener(start, careless="Site:Page")


def test_changes_are_worked_out_once_for_a_watch_and_only_if_one_asks(start, monkeypatch):
    computed, titles = [], []
    compute = requests.watched_changes
    monkeypatch.setattr(requests, "watched_changes", lambda *x: computed.append(x) or compute(*x))

    class Meddler(CatchUpHook):
        watch = LIVE

        def on_node_change(self, change):
            titles.append(change.after.properties.pop("title", None))

    sandbox = start(catch_up_hooks={"first": Meddler, "second": Meddler})
    computed.clear(), titles.clear()

    sandbox.send(s.fork("draft"), s.folder("b", ws="draft"))
    assert computed == []
    sandbox.send(s.folder("a", title="Mine"))
    assert (len(computed), titles) == (1, ["Mine"] * 4)


def test_a_request_that_overflows_the_journal_is_reported_in_full(start, monkeypatch):
    monkeypatch.setattr(journal, "_MOST_NOTED", 3)
    monkeypatch.setattr(requests, "_MOST_REMEMBERED", 3)
    send = Listener(start, first=LIVE, second=LIVE)
    ids = [f"n{number}" for number in range(10)]
    send(s.folder("old"), s.fork("draft"))
    send(*(s.folder(x, ws="draft") for x in ids), s.remove("old", ws="draft"), author="editor-1")

    told = send(s.publish("draft"), author="editor-2")

    assert told == send.told("second") == both("old removed", *(f"{x} created" for x in ids))
    assert {(x.author, x.published_from) for x in send.got["first"]} == {("editor-1", "draft")}


def essence(node):
    """What a change speaks of. Timestamps and inherited tags differ without one."""
    bare = replace(node, workspace_name="", inherited_tags=(), timestamps=None)
    return bare, node.is_visible


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "most_noted"), [(1, 5_000), (2, 2)])
def test_a_mirror_fed_only_by_node_changes_equals_the_graph(start, monkeypatch, seed, most_noted):
    monkeypatch.setattr(journal, "_MOST_NOTED", most_noted)
    mirror, kinds = {"live": {}}, set()

    class Mirror(CatchUpHook):
        watch = Watch(descendants=True)

        def on_after_event(self, event, envelope):
            if isinstance(event, events.WorkspaceWasCreated):
                mirror[event.workspace_name] = dict(mirror[event.base_workspace_name])
            elif isinstance(event, events.WorkspaceWasRemoved):
                del mirror[event.workspace_name]

        def on_node_change(self, change):
            nodes, place = mirror[change.node.workspace_name], (change.node.id, change.node.point)
            assert nodes.pop(place, None) == (change.before and essence(change.before))
            if change.after:
                nodes[place] = essence(change.after)
            kinds.update(change.kinds)

    client = start(catch_up_hooks={"mirror": Mirror}).client
    editor = RandomEditor(client, seed)
    for step in range(1, 141):
        if sent := editor.step():
            client.wait_for(sent)
        if step % 35 == 0:
            assert mirror == {
                each.name: {
                    (node.id, point): essence(node)
                    for point in POINTS
                    for node in s.tree(client.graph, point, each.name)
                    if not node.has_tag("removed")
                }
                for each in client.graph.find_workspaces()
            }
    assert kinds >= {"created", "updated", "moved", "removed", "hidden"}
