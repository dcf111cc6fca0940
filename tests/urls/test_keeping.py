"""A page keeps its URL: against rivals, in any Unicode form, and through a replay and an import."""

import io
from urllib.parse import quote

import pytest
from msgspec.structs import replace

from projection_worker.content_graph import journal
from projection_worker.urls import outline
from tests import site as s
from tests.urls import site as u
from tests.urls.site import answer
from treering import commands

COMPOSED, DECOMPOSED, MIXED = "\u00e9t\u00e9", "e\u0301te\u0301", "\u00e9te\u0301"


def routes():
    """For each way to arrive at PLACE/x: what makes the older page OLD, and what brings it."""

    def old(place, parent=None, segment="x", **options):
        return u.page(f"{place}-old", parent or place, segment, **options)

    return {
        "created": ([], [old("created")]),
        "moved": ([old("moved", "attic")], [s.move("moved-old", "moved")]),
        "copied": ([old("copied", "attic")], [s.copy("copied-old", "copied")]),
        "edited": ([old("edited", segment="y")], [u.set_segment("edited-old", "x")]),
        "varied": ([old("varied", at=s.FR)], [s.vary("varied-old", s.EN, source=s.FR)]),
        "enabled": ([old("enabled"), s.disable("enabled-old")], [s.enable("enabled-old")]),
        "restored": (
            [old("restored"), s.tag("restored-old", tag="removed")],
            [s.untag("restored-old", tag="removed")],
        ),
        "retyped": (
            [s.create("retyped-old", "retyped", "Site:Teaser", uriPathSegment="x")],
            [s.retype("retyped-old", "Site:Folder")],
        ),
    }


@pytest.mark.slow
@pytest.mark.parametrize("ws", ["live", "draft"])
def test_a_page_keeps_its_url_however_another_arrives(start, treering, ws):
    client, ways = start(**u.settings()).client, routes()
    client.send(u.HOME, s.vary("home", s.FR), u.page("attic"))
    for place, (preparing, _) in ways.items():
        client.send(u.page(place, segment=place), s.vary(place, s.FR), *preparing)
    client.send(s.fork("draft"))
    arrivals = [replace(x, workspace_name=ws) for _, each in ways.values() for x in each]
    client.send(*(u.page(f"{place}-new", place, "x") for place in ways))
    client.send(*arrivals)
    client.send(s.publish("draft", rebase=True))
    # Nor does it lose its place by what is no arrival, or by leaving for a part of one request.
    client.send(s.move("moved-new", "moved"), s.vary("edited-new", s.DE))
    client.send(s.rename("varied-new", "named"), s.retype("copied-new", "Site:Page"))
    client.send(s.rebase("draft"), u.set_segment("created-new", "y", ws="draft"))
    client.send(u.set_segment("created-new", "x", ws="draft"), s.disable("enabled-new", ws="draft"))
    client.send(s.enable("enabled-new", ws="draft"))
    client.send(s.publish("draft"))

    def check(urls):
        for language in ("en", "de"):
            found = [answer(urls, f"/{language}/{place}/x.html") for place in ways]
            assert found == [f"{place}-new" for place in ways]
        assert len(urls.find_url_conflicts()) == 2 * len(ways)

    check(client.urls)
    client.replay("urls")
    check(client.urls)
    check(u.copy_of(client, treering, u.settings()).urls)


def test_a_site_keeps_its_name_and_the_page_that_was_online_last_its_hidden_url(start):
    archive = {"Site:Archive": s.NODE_TYPES["Site:Root"]}
    client = start(**u.settings() | {"node_types": u.NODE_TYPES | archive}).client
    root = commands.CreateRootNodeAggregateWithNode(
        node_aggregate_id="archive", node_type_name="Site:Archive"
    )
    client.send(root, s.folder("old", "archive", name="old"), u.HOME)
    client.send(s.rename("old", "harbour"))
    client.send(u.set_segment("home", "ignored"))
    assert answer(client.urls, "/en") == "home"
    client.send(u.page("first", segment="x"), s.disable("first"))
    client.send(u.page("second", segment="x"))
    client.send(s.disable("second"))
    client.send(u.page("third", segment="x"), s.disable("third"))
    assert client.urls.find_url("second", s.EN) == "/en/x.html"


@pytest.mark.slow
def test_what_0_1_gave_to_the_older_page_stays_with_it_after_a_replay(start):
    site = start(**u.settings())
    site.send(
        u.HOME, u.page("old"), u.page("new", segment="x"), u.page("a"), u.page("b", segment="y")
    )
    served = site.send(u.set_segment("old", "x")).position
    site.sql(f"INSERT INTO treering_worker.urls_served_by_0_1 VALUES ('default', {served}, now())")
    site.restart_worker()
    site.send(u.set_segment("a", "y"))
    site.client.replay("urls")
    assert [answer(site.client.urls, f"/en/{x}.html") for x in "xy"] == ["old", "b"]


@pytest.mark.parametrize("large_family", [1, 100])
def test_urls_and_redirects_resolve_in_any_unicode_form(start, monkeypatch, large_family):
    monkeypatch.setattr(outline, "_LARGE_FAMILY", large_family)
    site, forms = start(**u.settings()), (COMPOSED, DECOMPOSED, MIXED)
    urls, cache = site.client.urls, u.Cache(site.client)
    asked = [f"/en/P{n}/{each}.html" for n in range(3) for each in (*forms[:2], quote(DECOMPOSED))]
    site.send(u.HOME, *(u.page(f"p{n}") for n in range(3)))
    cache.purge()
    for url in asked:
        cache.fill("resolve_url", url)
    site.send(*(u.page(f"n{n}", f"p{n}", each) for n, each in enumerate(forms)))
    assert cache.purge() == set(asked)
    assert [answer(urls, url) for url in asked] == [f"n{n}" for n in range(3) for _ in range(3)]
    site.send(*(u.set_segment(f"n{n}", "new") for n in range(3)))
    assert [answer(urls, url) for url in asked] == [
        ("moved", f"/en/P{n}/new.html") for n in range(3) for _ in range(3)
    ]
    # Siblings that differ only in form each have their own.
    site.send(*(u.page(f"t{n}", "p0", each) for n, each in enumerate(forms)))
    assert [answer(urls, f"/en/P0/{each}.html") for each in forms] == ["t0", "t1", "t2"]
    site.send(u.set_segment("p0", "q"))
    assert [answer(urls, f"/en/P0/{each}.html") for each in forms] == [
        ("moved", f"/en/q/{quote(each)}.html") for each in forms
    ]


@pytest.mark.slow
@pytest.mark.parametrize("most_noted", [1, 5_000])
def test_redirects_survive_exports_and_imports(start, treering, monkeypatch, most_noted):
    monkeypatch.setattr(journal, "_MOST_NOTED", most_noted)
    client = start(**u.settings()).client
    client.send(u.HOME, u.page("a"), u.page("b", "a"))
    client.send(u.set_segment("a", "second"), s.fork("draft"))
    client.send(u.set_segment("a", "unpublished", ws="draft"))
    client.send(u.set_segment("a", "third", ws="draft"))
    client.send(s.publish("draft"))
    client.send(s.move("b", "home"), u.page("c"))
    copy = treering(**u.settings()).client
    cache = u.Cache(copy)
    cache.fill("resolve_url", "/en/A.html", "harbour")
    cache.fill("resolve_url", "/en/second.html")
    copy.import_events(io.BytesIO(b"".join(client.export_events())))
    for urls in (copy.urls, u.copy_of(copy, treering, u.settings()).urls):
        assert answer(urls, "/en/A.html") == ("moved", "/en/third.html")
        for former in ("A", "second", "third"):
            assert answer(urls, f"/de/{former}/B.html") == ("moved", "/de/B.html")
        assert answer(urls, "/en/unpublished.html") is None
    assert len(cache.purge()) == 2
