import pytest

from tests import site as s
from tests.test_cost import rows_read
from tests.urls import site as u
from treering import Point, commands, errors
from treering.hooks.command import Caller
from treering.model.commands import validated

HOOKS = {"segments": "command_service.path_segments:UniquePathSegments"}


@pytest.fixture
def client(start):
    client = start(**u.settings(), command_hooks=HOOKS).client
    client.send(u.HOME)
    return client


def segments(client, *ids, at=s.EN):
    return [x.properties.get("uriPathSegment") for x in client.subgraph(at).find_nodes_by_ids(ids)]


def test_a_missing_segment_comes_from_title_name_or_id(client):
    client.send(
        s.page("a", "home", title="  Größe & Été: what's new?"),
        s.folder("b", "home", title="Новости"),
        s.folder("c", "home", name="by-name"),
        s.folder("d", "home", title="?!"),
        u.page("e", segment="As Given", title="Other"),
    )
    assert segments(client, "a", "b", "c", "d", "e", "home", "a-main") == [
        *("grosse-ete-whats-new", "novosti", "by-name", "d", "As Given", None, None)
    ]
    client.send(u.set_segment("e", None))
    assert segments(client, "e") == ["other"]


def test_whichever_page_comes_second_gets_a_number(client):
    client.send(u.page("a", segment="x"), s.disable("a"), u.page("created", segment="x"))
    client.send(u.page("edited"), u.set_segment("edited", "x"))
    client.send(u.page("moved", "edited", "x"), s.move("moved", "home"))
    client.send(s.copy("created", "home", ids={"created": "copied"}))
    client.send(s.create("retyped", "home", "Site:Teaser", uriPathSegment="x"))
    client.send(s.retype("retyped", "Site:Folder"))
    assert segments(client, "created", "edited", "moved", "copied", "retyped") == [
        *("x-2", "x-3", "x-4", "x-2-2", "x-5")
    ]
    client.send(s.tag("edited", tag="removed"), u.page("heir", segment="x-3"))
    client.send(s.untag("edited", tag="removed"))
    assert segments(client, "heir", "edited") == ["x-3", "x-3-2"]
    assert client.urls.find_url_conflicts() == []


def test_segments_are_unique_at_every_point_that_a_node_covers(client):
    client.send(u.page("german", segment="x", at=s.DE), u.page("english", segment="x"))
    client.send(s.vary("home", s.FR), u.page("french", segment="x-2", at=s.FR))
    client.send(s.vary("english", s.FR))
    assert segments(client, "english") == ["x-2"]
    assert segments(client, "french", "english", at=s.FR) == ["x-2", "x-2-2"]


def test_the_page_that_is_published_later_gets_a_number(client):
    def news(id_, **options):
        return s.folder(id_, "home", title="News", **options)

    client.send(s.fork("whole"), news("a", ws="whole"), news("b", ws="whole"))
    client.send(s.fork("part"), news("c", ws="part"), u.page("d", ws="part"), news("early"))
    client.send(s.publish("whole", rebase=True))
    pages = [commands.PageSelection(node_aggregate_id="c")]
    client.send(
        commands.PublishIndividualNodesFromWorkspace(workspace_name="part", pages_to_publish=pages)
    )
    assert segments(client, "early", "a", "b", "c") == ["news", "news-3", "news-2", "news-4"]
    assert client.urls.find_url_conflicts() == []
    assert (
        client.subgraph(s.EN, "whole").find_node_by_id("a").properties["uriPathSegment"] == "news-3"
    )


@pytest.mark.slow
@pytest.mark.parametrize("autosaves", [1, 100], ids=["short", "long"])
def test_a_draft_with_a_conflict_left_shows_the_number_that_its_page_got(client, autosaves):
    client.send(u.page("other"), s.fork("draft"), u.page("late", segment="news", ws="draft"))
    client.send(*(s.edit("other", title=f"Take {n}", ws="draft") for n in range(autosaves)))
    client.send(u.page("early", segment="news"), s.edit("other", title="Newer"))
    client.pages.publish("late", "draft")

    late, other = client.subgraph(s.EN, "draft").find_nodes_by_ids(["late", "other"])
    assert late.properties["uriPathSegment"] == "news-2"
    assert other.properties["title"] == f"Take {autosaves - 1}"
    assert {each.status for each in client.graph.find_workspaces()} == {"upToDate"}
    with pytest.raises(errors.WorkspaceRebaseFailed, match="Newer"):
        client.send(s.publish("draft"))


@pytest.mark.slow
def test_a_page_of_a_draft_that_is_held_back_gets_its_number_too(client):
    client.send(u.page("gone"), s.fork("draft"), u.page("late", segment="news", ws="draft"))
    client.send(s.edit("gone", title="T", ws="draft"), s.remove("gone"))
    client.send(u.page("early", segment="news"))
    client.pages.publish("late", "draft")
    assert segments(client, "early", "late") == ["news", "news-2"]


@pytest.mark.slow
def test_a_page_that_stays_where_it_is_keeps_its_segment(start):
    site = start(**u.settings())
    site.send(u.HOME, u.page("early", segment="news"), u.page("late", segment="news"))
    site.configure(**u.settings(), command_hooks=HOOKS)
    site.restart_command_service()
    client = site.client
    client.send(s.fork("draft"), s.edit("early", uriPathSegment="news", title="T", ws="draft"))
    client.send(s.publish("draft"))
    client.send(u.set_segment("early", "news"), s.move("early", "home", before="late"))
    client.send(s.retype("early", "Site:Shortcut"), s.vary("early", s.DE))
    assert segments(client, "early") == segments(client, "early", at=s.DE) == ["news"]


@pytest.mark.slow
def test_every_segment_gives_a_url(start):
    sites = {"shop": {"prefixes": {"language": {"en": "en"}}}}
    settings = u.settings(prefixes={"language": {"en": "", "fr": "de-2"}}, sites=sites)
    client = start(**settings, command_hooks=HOOKS).client
    longest = "\U0001d160" * 255
    given = ["\u00e9", "e\u0301", "'\"", "'\"", "it's", "it's", longest, longest]
    client.send(u.HOME, u.SHOP, s.folder("top", "home", title="DE"))
    client.send(s.folder("deep", "top", title="DE"), s.folder("other", "shop-home", title="DE"))
    client.send(*(u.page(f"g{n}", segment=each) for n, each in enumerate(given)))
    client.send(*(s.folder(f"n{n}", "home", title="News") for n in range(25)))
    assert segments(client, "top", "deep", "other") == ["de-3", "de", "de"]
    assert segments(client, "g1", "g3", "g5", "g7") == [
        *("e\u0301-2", "'\"-2", "it's-2", f"{longest[:-2]}-2")
    ]
    assert segments(client, *(f"n{n}" for n in range(1, 25))) == [f"news-{n}" for n in range(2, 26)]
    assert client.urls.find_url_conflicts() == []


@pytest.mark.slow
def test_promise_8_the_hook_reads_as_much_among_many_siblings_as_among_few(start):
    """The rival has a variant in more languages than one step of the index has entries."""
    fallbacks, others = [f"l{n}" for n in range(5)], [f"o{n}" for n in range(260)]
    languages = {"en": {"specializations": {x: {} for x in fallbacks}}} | {x: {} for x in others}
    settings = u.settings() | {"dimensions": {"language": {"values": languages}}}
    site = start(**settings)
    site.worker.stop()
    site.client.send(u.HOME, u.page("few"), u.page("many"), u.page("away"))
    for parent, size in (("few", 10), ("many", 900)):
        site.client.send(*(u.page(f"{parent}-{n}", parent) for n in range(size)))
    translated = ("home", "few", "few-7", "many", "many-7")
    for id_ in translated:
        site.client.send(*(s.vary(id_, Point(language=each)) for each in others))
    site.client.send(s.fork("draft"))
    site.configure(**settings, command_hooks=HOOKS)
    site.restart_command_service()

    def cost(parent, way):
        def handle(repository, transaction):
            for command in way(parent, f"{parent}-7".upper()):
                repository.handler.handle(
                    transaction, Caller(author="editor"), [validated(command)]
                )
            twin = transaction.graph.view(transaction.graph.workspace("live")).aggregate("twin")
            assert twin.nodes[s.EN].properties["uriPathSegment"] == f"{parent}-7-2".upper()

        return int(rows_read(site, handle))

    for way in [
        lambda parent, taken: [u.page("twin", parent, taken)],
        lambda parent, taken: [u.page("twin", parent), u.set_segment("twin", taken)],
        lambda parent, taken: [u.page("twin", "away", taken), s.move("twin", parent)],
        lambda parent, taken: [u.page("twin", parent, taken, ws="draft"), s.publish("draft")],
    ]:
        assert cost("many", way) < 1.3 * cost("few", way)
