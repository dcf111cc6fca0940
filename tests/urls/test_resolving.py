import pytest

from tests import site as s
from tests.urls import site as u
from tests.urls.site import answer, listed
from treering import errors
from treering.v1 import url_service_pb2 as pb

WWW = "https://www.example.com"


@pytest.fixture(scope="module")
def client(shared):
    options = {
        "hosts": {"harbour": ["www.example.com", "example.com"], "shop": "shop.example.com:8443"},
        "prefixes": {"language": {"en": "", "de": "deutsch"}},
        "assetUrl": "https://cdn.example.com/{id}",
    }
    client = shared(**u.settings(**options)).client

    def selected(id_, target):
        return u.shortcut(id_, "links", targetMode="selectedTarget", target=target)

    client.send(
        *(s.ROOT, u.HOME, u.SHOP, u.page("cart", "shop-home")),
        s.page("news", "home", uriPathSegment="news"),
        *(s.text("text", "news"), u.page("today", "news"), s.folder("bare", "news")),
        *(s.vary("news", s.DE), u.set_segment("news", "neues", at=s.DE)),
        *(u.page("odd", "home", "Été 50%/x?"), u.page("dots", "home", "..")),
        *(u.page("secret"), u.page("below", "secret"), s.disable("secret")),
        *(u.page("binned"), s.tag("binned", tag="removed")),
        *(u.page("french", "home", "fr"), u.page("links", "shop-home")),
        *(u.shortcut("first", "links"), u.page("off", "first"), u.page("on", "first")),
        *(s.disable("off"), u.shortcut("up", "links", targetMode="parentNode")),
        *(selected("chosen", "node://today#top"), selected("twice", "node://first")),
        *(selected("file", "asset://a-1"), selected("away", "https://example.org/?a=b")),
        *(selected("dark", "node://below"), selected("gone", "node://nobody")),
        *(selected("circle", "node://circle"), u.shortcut("empty", "links")),
        *(
            selected("asking", "node://today?from=menu#top"),
            selected("part", "asset://a-1?v=2#page=2"),
        ),
        selected("relayed", "node://asking?from=footer&x=%20#end"),
        selected("outward", "node://away/?c=d#end"),
        s.create(
            "typed",
            "links",
            "Site:Link",
            targetMode="selectedTarget",
            target={"href": "node://first?a#b"},
        ),
    )
    return client


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("/", "home"),
        (WWW, "home"),
        (f"{WWW}/news/TODAY.html?page=2#top", "today"),
        ("http://EXAMPLE.com.:8080/news.html", "news"),
        ("/deutsch", "home"),
        ("/deutsch/", "home"),
        ("/deutsch/neues/TODAY.html", "today"),
        ("/news/bare.html", "bare"),
        ("/dots.html", "dots"),
        ("/%C3%89t%C3%A9%2050%25%2Fx%3F.html", "odd"),
        ("/Été 50%25%2fx%3f.html", "odd"),
        ("/E%CC%81te%CC%81%2050%25%2Fx%3F.html", "odd"),
        ("/%6Eews%2Ehtml", "news"),
        ("https://shop.example.com/CART.html", "cart"),
        ("http://localhost/news.html", "news"),
        *(
            (url, None)
            for url in (
                *("/CART.html", "/news", "/.html", "//news.html", "/news/today.html", "/%00.html"),
                *("/deutsch/news.html", "/fr", "/news/news-main.html", "/BINNED.html"),
                *("/SECRET.html", "/SECRET/BELOW.html"),
            )
        ),
    ],
)
def test_a_url_resolves_by_host_prefix_path_and_suffix(client, url, expected):
    assert answer(client.urls, url) == expected


def test_a_named_site_overrules_the_host(client):
    assert answer(client.urls, f"{WWW}/CART.html", site="shop") == "cart"


@pytest.mark.parametrize(
    ("id_", "point", "url"),
    [
        ("home", s.EN, f"{WWW}/"),
        ("home", s.DE, f"{WWW}/deutsch"),
        ("today", s.DE, f"{WWW}/deutsch/neues/TODAY.html"),
        ("below", s.EN, f"{WWW}/SECRET/BELOW.html"),
        ("today", s.FR, None),
        *((id_, s.EN, None) for id_ in ("text", "root", "binned", "nobody", "")),
    ],
)
def test_pages_have_a_url_even_when_disabled(client, id_, point, url):
    assert client.urls.find_url(id_, point) == url


@pytest.mark.parametrize(
    ("id_", "location"),
    [
        ("up", "https://shop.example.com:8443/LINKS.html"),
        ("chosen", f"{WWW}/news/TODAY.html#top"),
        ("twice", "https://shop.example.com:8443/LINKS/first/ON.html"),
        ("file", "https://cdn.example.com/a-1"),
        ("away", "https://example.org/?a=b"),
        ("asking", f"{WWW}/news/TODAY.html?from=menu#top"),
        ("part", "https://cdn.example.com/a-1?v=2#page=2"),
        ("relayed", f"{WWW}/news/TODAY.html?from=menu&x=%20#top"),
        ("outward", "https://example.org/?a=b&c=d#end"),
        ("typed", "https://shop.example.com:8443/LINKS/first/ON.html?a#b"),
    ],
)
def test_shortcuts_are_followed_to_their_end(client, id_, location):
    assert client.urls.find_url(id_, s.EN) == location
    assert answer(client.urls, f"/LINKS/{id_}.html", site="shop") == ("shortcut", location)


def test_a_shortcut_skips_a_disabled_first_child_except_in_a_preview(client):
    assert client.urls.find_url("first", s.EN).endswith("/first/ON.html")
    preview = client.urls.in_workspace("live", include_hidden=True)
    assert preview.find_url("first", s.EN).endswith("/first/OFF.html")


@pytest.mark.parametrize(
    ("id_", "problem"),
    [("dark", "'below'"), ("gone", "'nobody'"), ("circle", "circle, or"), ("empty", "no visible")],
)
def test_a_shortcut_that_leads_nowhere_says_why(client, id_, problem):
    with pytest.raises(errors.ShortcutCannotBeFollowed, match=problem):
        client.urls.find_url(id_, s.EN)
    found = client.urls.resolve_url(f"/LINKS/{id_}.html", "shop")
    assert (found.outcome, problem in found.problem) == ("notFound", True)


def test_translations_are_the_page_at_each_point_it_covers(client):
    assert [(x.point, x.url) for x in client.urls.find_translations("today")] == [
        (s.EN, f"{WWW}/news/TODAY.html"),
        (s.DE, f"{WWW}/deutsch/neues/TODAY.html"),
    ]
    assert client.urls.find_translations("below") == []


def test_a_segment_that_is_a_dimension_prefix_is_reported(client):
    (conflict,) = client.urls.find_url_conflicts()
    assert (conflict.node_aggregate_id, conflict.point) == ("french", s.EN)
    assert "'fr' is a dimension prefix" in conflict.message
    assert answer(client.urls, "/deutsch/fr.html") == "french"


@pytest.mark.parametrize(
    ("ask", "error"),
    [
        (lambda urls: urls.resolve_url("news.html"), errors.InvalidArgumentException),
        (lambda urls: urls.resolve_url("http://[::1/"), errors.InvalidArgumentException),
        (lambda urls: urls.resolve_url("/a" * 10_000), errors.LimitExceeded),
        (lambda urls: urls.find_url("home", {"language": "x"}), errors.DimensionSpacePointNotFound),
        (lambda urls: urls.in_workspace("nowhere").list_urls(), errors.WorkspaceDoesNotExist),
        (lambda urls: urls.reads(at=-1).list_urls(), errors.InvalidArgumentException),
    ],
)
def test_bad_questions_are_refused(client, ask, error):
    with pytest.raises(error):
        ask(client.urls)


@pytest.mark.slow
def test_too_many_tags_give_way_to_coarser_ones(start):
    client = start(**u.settings()).client
    client.send(u.HOME)
    reads = client.urls.reads()
    for number in range(130):
        reads.find_url(f"page-{number}", s.EN)
    client.send(u.page("page-7"), wait=True)
    flushed = {
        x for each in client.flushes(after_position=reads.position, follow=False) for x in each.tags
    }
    assert len(reads.cache_tags) == 3
    assert flushed & set(reads.cache_tags)


@pytest.mark.slow
def test_all_pages_of_a_list_show_one_position(start):
    client = start(**u.settings()).client
    client.send(u.HOME, u.page("a"), u.page("b", "a"), u.page("c"), u.page("d", before="c"))
    whole = client.urls.list_urls()
    assert listed(client.urls) == ["/en", "/en/A.html", "/en/A/B.html", "/en/D.html", "/en/C.html"]
    request, urls = pb.ListUrlsRequest(page_size=2), []
    while not urls or request.page_token:
        response = client.urls._stub.ListUrls(request)
        urls += [each.url for each in response.pages]
        request.page_token = response.next_page_token
        client.send(u.set_segment("a", f"a{len(urls)}"), wait=True)
    assert urls == [each.url for each in whole]
    assert len(urls) == 10


@pytest.mark.slow
def test_drafts_resolve_for_previews(start):
    client = start(**u.settings()).client
    client.send(u.HOME, u.page("a"), s.fork("draft"))
    client.send(u.page("b", "a", ws="draft"), u.set_segment("a", "new", ws="draft"))
    client.send(s.disable("b", ws="draft"))
    preview = client.urls.in_workspace("draft", include_hidden=True)
    assert answer(preview, "/en/new/B.html") == "b"
    assert answer(client.urls.in_workspace("draft"), "/en/new/B.html") is None
    assert answer(client.urls, "/") == ("shortcut", "/en")
    assert listed(client.urls) == ["/en", "/en/A.html"]
    before = client.head()
    client.send(s.publish("draft"))
    assert listed(client.urls) == ["/en", "/en/new.html"]
    assert listed(client.urls.reads(at=before)) == ["/en", "/en/A.html"]


def test_an_unknown_site_is_refused_with_those_that_exist(client):
    with pytest.raises(errors.SiteNotFound, match=r"'blog'\. There are: .*shop"):
        client.urls.list_urls("blog")
    assert "Did you mean 'shop'" in client.urls.resolve_url("/CART.html", "shopp").problem
    assert not client.urls.resolve_url("/nothing.html", "Shop").problem
