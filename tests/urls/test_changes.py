"""What commands do to URLs, redirects, flushes and hooks."""

import pytest

from projection_worker.content_graph import journal
from tests import site as s
from tests.urls import site as u
from tests.urls.site import answer, listed
from treering import commands

CACHED = ("/en", "/en/A.html", "/en/A/B.html", "/de/A/B.html", "/en/C.html", "/en/link.html")


@pytest.fixture
def changes():
    return []


@pytest.fixture
def site(start, changes):
    hooks = {"recorder": u.recorder(changes)}
    sandbox = start(**u.settings(hooks, hosts={"shop": "shop.example.com"}))
    link = u.shortcut("link", targetMode="selectedTarget", target="node://c")
    sandbox.send(u.HOME, u.SHOP, u.page("a"), u.page("b", "a"), u.page("c"), link)
    changes.clear()
    return sandbox


def old_and_new(changes):
    found = [(x.old_url, x.new_url) for x in changes if (x.before or x.after).point == s.EN]
    changes.clear()
    return found


def flushed_by(site, *request):
    cache = u.Cache(site.client)
    for url in (*CACHED, "/en/new.html", "/fr"):
        cache.fill("resolve_url", url, "harbour")
    site.send(*request)
    return {url for url, _ in cache.purge()}


def test_a_flush_drops_the_old_and_new_urls_and_no_other_of_the_site(site):
    assert flushed_by(site, s.edit("a", title="Other"), s.tag("a", tag="members")) == set()
    assert flushed_by(site, s.move("c", before="a")) == set()
    assert flushed_by(site, s.vary("a", s.DE)) == set()
    assert flushed_by(site, u.set_segment("a", "new")) == {
        "/en/A.html",
        "/en/A/B.html",
        "/en/new.html",
    }


def test_retargeting_retyping_and_variants_flush(site):
    assert flushed_by(site, s.edit("link", target="node://a")) == {"/en/link.html"}
    assert flushed_by(site, s.retype("c", "Site:Shortcut")) == {"/en/C.html"}
    assert flushed_by(site, s.vary("home", s.FR)) == {"/fr"}
    assert "/en/link.html" in flushed_by(site, s.disable("a"))


@pytest.mark.slow
def test_a_new_first_child_flushes_its_shortcut(site):
    site.send(s.edit("link", targetMode=None), u.page("x", "link"), u.page("y", "link"))
    assert flushed_by(site, s.move("y", before="x")) == {"/en/link.html"}
    assert answer(site.client.urls, "/en/link.html") == ("shortcut", "/en/link/Y.html")


def test_hooks_get_the_net_old_and_new_urls_of_a_publish(site, changes):
    site.send(s.fork("draft"), u.set_segment("a", "first", ws="draft"))
    site.send(u.set_segment("a", "last", ws="draft"), s.edit("c", title="Other", ws="draft"))
    assert changes == []
    sent = site.send(s.publish("draft"), author="editor-1", request_id="publish-1")
    assert {(x.position, x.request_id) for x in changes} == {(sent.position, "publish-1")}
    assert old_and_new(changes) == [
        ("/en/A.html", "/en/last.html"),
        ("/en/A/B.html", "/en/last/B.html"),
    ]
    assert answer(site.client.urls, "/en/first.html") is None
    site.send(s.disable("a"))
    assert old_and_new(changes) == [("/en/last.html", None), ("/en/last/B.html", None)]


def test_a_request_too_large_to_note_still_gives_changes_and_redirects(site, changes, monkeypatch):
    monkeypatch.setattr(journal, "_MOST_NOTED", 1)
    assert set(CACHED) < flushed_by(site, s.remove("link"), s.move("b", "c"))
    assert set(old_and_new(changes)) == {("/en/link.html", None), ("/en/A/B.html", "/en/C/B.html")}
    assert answer(site.client.urls, "/en/A/B.html") == ("moved", "/en/C/B.html")


@pytest.mark.slow
def test_redirects_form_no_chains_or_loops_also_after_a_rebuild(site):
    urls = site.client.urls
    for request in (
        u.set_segment("a", "second"),
        s.move("a", "c"),
        s.move("a", "home"),
        u.set_segment("a", "A"),
    ):
        site.send(request)
    for _ in range(2):
        assert answer(urls, "/en/A/B.html") == "b"
        assert answer(urls, "/en/second/B.html") == ("moved", "/en/A/B.html")
        assert answer(urls, "/de/C/second.html") == ("moved", "/de/A.html")
        site.client.replay("urls")


def test_a_redirect_yields_to_a_visible_page_and_ends_with_its_own(site):
    urls = site.client.urls
    site.send(u.set_segment("a", "second"))
    site.send(u.page("unseen", segment="A"), s.disable("unseen"))
    site.send(u.set_segment("unseen", "elsewhere"), s.enable("unseen"))
    assert answer(urls, "/en/A.html") == ("moved", "/en/second.html")
    site.send(u.set_segment("c", "A"))
    assert answer(urls, "/en/A.html") == "c"
    site.send(s.remove("b"))
    assert answer(urls, "/en/A/B.html") is None


def test_a_page_that_moves_to_another_site_gets_that_host(site):
    urls = site.client.urls
    site.send(s.move("a", "shop-home"))
    assert [x.site for x in urls.find_translations("b")] == ["shop", "shop"]
    assert answer(urls, "/en/A/B.html") == ("moved", "https://shop.example.com/en/A/B.html")
    site.send(s.move("a", "home"))
    # The other site has no host, so its URL would lead to this one again.
    assert answer(urls, "https://shop.example.com/en/A/B.html") is None


def test_retyping_between_content_and_document_takes_and_gives_urls(site):
    site.send(s.retype("a", "Site:Teaser", strategy="happypath"))
    assert listed(site.client.urls) == ["/en", "/en/C.html", "/en/link.html"]
    site.send(s.retype("a", "Site:Folder"))
    assert answer(site.client.urls, "/en/A/B.html") == "b"


@pytest.mark.slow
def test_the_first_of_two_published_pages_keeps_the_path(site, changes):
    urls = site.client.urls
    site.send(s.fork("one"), s.fork("two"))
    site.send(u.page("late", "c", "same", ws="two"), u.page("early", "c", "same", ws="one"))
    site.send(s.publish("one"), s.publish("two", rebase=True), s.vary("early", s.DE))
    assert [answer(urls, f"/{x}/C/same.html") for x in ("en", "de")] == ["early", "early"]
    assert urls.find_url("late", s.EN) is None
    assert [x.node_aggregate_id for x in urls.find_url_conflicts()] == ["late", "late"]
    changes.clear()
    site.send(s.disable("early"))
    assert answer(urls, "/en/C/same.html") == "late"
    assert old_and_new(changes) == [("/en/C/same.html", None), (None, "/en/C/same.html")]


def test_sites_of_one_name_compete_across_roots(start, changes):
    settings = u.settings({"recorder": u.recorder(changes)})
    archive = {"Site:Archive": s.NODE_TYPES["Site:Root"]}
    site = start(**settings | {"node_types": u.NODE_TYPES | archive})
    root = commands.CreateRootNodeAggregateWithNode(
        node_aggregate_id="archive", node_type_name="Site:Archive"
    )
    site.send(root, s.folder("old", "archive", name="harbour"), u.HOME, u.page("a"))
    assert (answer(site.client.urls, "/en"), listed(site.client.urls)) == ("old", ["/en"])
    changes.clear()
    site.send(s.remove("old"))
    assert old_and_new(changes) == [("/en", None), (None, "/en"), (None, "/en/A.html")]


@pytest.mark.slow
def test_redirects_follow_a_moved_point_also_after_a_rebuild(site):
    site.send(s.vary("home", s.FR), s.vary("c", s.FR))
    site.send(u.set_segment("c", "ici", at=s.FR))
    renamed = {"language": {"values": {"en": {"specializations": {"de": {}}}, "ca": {}}}}
    site.configure(**u.settings() | {"dimensions": renamed})
    site.restart_command_service()
    site.restart_worker()
    site.send(commands.MoveDimensionSpacePoint(source=s.FR, target=s.Point(language="ca")))
    for _ in range(2):
        assert answer(site.client.urls, "/ca/C.html") == ("moved", "/ca/ici.html")
        site.client.replay("urls")
