"""The RPC `Read`: all that a page needs, in one call."""

import json
from functools import partial

import pytest
from google.protobuf.json_format import MessageToDict, ParseDict

from projection_worker.reading.links import with_links
from tests import site as s
from tests.manual import snippets
from tests.site import DE, EN, FR
from tests.staging import command_line
from tests.urls import site as u
from treering import (
    HOME,
    PAGE,
    ContentGraph,
    Graph,
    NodeFilter,
    Subgraph,
    Urls,
    ask,
    errors,
    limits,
)
from treering._wire.queries import READ_QUERIES
from treering.v1.read_service_pb2 import ReadRequest
from treering.v1.read_service_pb2_grpc import ReadServiceStub

PAGES = NodeFilter(node_types="Site:Document")
THIS = ask(Subgraph.find_node_by_id, PAGE)
MENU = ask(Subgraph.find_child_nodes, HOME, PAGES).only("title").with_urls()
CONTENT = ask(Subgraph.find_subtree, f"{PAGE}/main").with_links()
TEXT = '<a href="node://market?day=mon#top">Market</a> node://home, node://secret node://none.'
LABELLED = {
    "language": {
        "label": "Language",
        "values": {"en": {"label": "English", "specializations": {"de": {}}}, "fr": {"label": 1}},
    }
}


def page(id_, parent="home", **options):
    return s.page(id_, parent, uriPathSegment=id_, title=id_.title(), rank=1, **options)


def fill(site):
    site.send(
        s.ROOT,
        page("home", "root", name="harbour"),
        *(page(each) for each in ("ferries", "market", "secret")),
        page("times", "ferries"),
        u.shortcut("go", title="Go", targetMode="selectedTarget", target="node://market#stalls"),
        u.shortcut("broken", "times", targetMode="selectedTarget", target="node://secret"),
        s.text("intro", "times", text=TEXT),
        s.refer("times", "secret", "market", note="near node://home"),
        s.disable("secret"),
        s.vary("home", FR),
        s.vary("ferries", FR),
        s.edit("ferries", at=FR, uriPathSegment="bacs"),
    )
    return site


@pytest.fixture(scope="module")
def site(shared):
    site = fill(shared(**u.settings() | {"dimensions": LABELLED}))
    site.send(page("old"))
    site.send(u.set_segment("old", "new"), s.move("old", "market"))
    site.send(s.fork("draft"), u.set_segment("market", "bazaar", ws="draft"))
    return site


@pytest.fixture
def client(site):
    return site.client


def text_of(answers):
    return answers[CONTENT][1].node.properties["text"]


def test_the_manuals_page_is_one_call(client):
    names = {}
    for code in snippets("docs/reading-a-page.md"):
        exec(code.replace("Neos.Neos:Document", "Site:Document"), names)
    assert names["render"](client, "https://any.example/de/ferries/times.html?x") == {
        "title": "Times",
        "menu": [
            ("Ferries", "/de/ferries.html"),
            ("Market", "/de/market.html"),
            ("Go", "/de/market.html#stalls"),
        ],
        "breadcrumb": ["/de", "/de/ferries.html"],
        "texts": ['<a href="/de/market.html?day=mon#top">Market</a> /de,  .'],
        "languages": {"en": "/en/ferries/times.html", "de": "/de/ferries/times.html"},
    }
    assert names["render"](client, "/en/old.html").location == "/en/market/new.html"
    assert names["preview"](client, "/en/secret.html")[names["THIS"]].id == "secret"


def test_the_manuals_json_is_answered_as_it_says(client):
    request = ParseDict(json.loads(snippets("docs/reading-a-page.md", "json")[0]), ReadRequest())
    answer = MessageToDict(ReadServiceStub(client.graph.peer.channel).Read(request))
    assert answer["results"]["page"]["node"]["id"] == "ferries"
    assert answer["results"]["menu"]["nodes"][1]["url"] == "/en/ferries.html"
    assert answer["results"]["languages"]["pages"][2]["url"] == "/fr/bacs.html"


def test_the_command_line_takes_the_same_json(site):
    fields = snippets("docs/reading-a-page.md", "json")[0]
    printed = json.loads(command_line(site, "query", "Read", "/fr/bacs.html", "--fields", fields))
    assert printed["result"]["results"]["page"]["node"]["point"] == {"coordinates": FR}
    assert printed["cacheTags"]


@pytest.mark.parametrize("query", READ_QUERIES.values(), ids=READ_QUERIES)
def test_each_query_gives_what_its_own_rpc_does(client, query):
    values = {
        "node_aggregate_id": "home" if "path" in query.name else "times",
        "node_aggregate_ids": ["market", "none", "broken", "go", "home"],
        "node_type_name": "Site:Root",
        "path": "/<Site:Root>/harbour" if "absolute" in query.name else "main",
        "tag": "disabled",
        "url": "/en/old.html",
        "origin": EN,
        "point": DE,
    }
    arguments = {name: values[name] for name in query.signature.parameters if name in values}
    offers = {
        Subgraph: client.subgraph(EN),
        ContentGraph: client.graph.content_graph(),
        Graph: client.graph,
        Urls: client.urls,
    }
    question = ask(getattr(query.interface, query.name), **arguments)
    alone = getattr(offers[query.interface], query.name)(**arguments)
    assert client.read(question, point=EN)[question] == alone


@pytest.mark.parametrize(
    ("url", "outcome", "point", "first"),
    [
        ("/fr/none.html", "notFound", FR, "/fr/bacs.html"),
        ("https://any.example/none", "notFound", EN, "/en/ferries.html"),
        ("//de", "notFound", EN, "/en/ferries.html"),
        ("/de/secret.html", "notFound", DE, "/de/ferries.html"),
        ("/de/old.html", "moved", DE, "/de/ferries.html"),
        ("/en/go.html", "shortcut", EN, "/en/ferries.html"),
    ],
)
def test_a_url_without_a_page_still_has_a_menu(client, url, outcome, point, first):
    count = ask(Subgraph.count_child_nodes, PAGE)
    answers = client.read(THIS, MENU, CONTENT, count, url=url)
    assert (answers.resolution.outcome, answers.point) == (outcome, point)
    assert (answers[THIS], answers[CONTENT], answers[count]) == (None, [], 0)
    assert answers[MENU][0].url == first


def test_a_question_can_have_its_own_url_or_point(client):
    other, french = THIS.from_url("/fr/bacs.html"), MENU.at_point(FR)
    answers = client.read(other, french, url="/en")
    assert (answers[other].id, answers[other].point) == ("ferries", FR)
    assert [each.url for each in answers[french]] == ["/fr/bacs.html"]


def test_a_preview_links_to_the_drafts_urls_and_to_disabled_pages(client):
    answers = client.read(
        CONTENT, url="/en/ferries/times.html", workspace_name="draft", excluded_tags=["removed"]
    )
    assert text_of(answers) == (
        '<a href="/en/bazaar.html?day=mon#top">Market</a> /en, /en/secret.html .'
    )


def test_references_bring_their_visible_targets(client):
    question = THIS.with_references().with_urls().with_links().only("title")
    node = client.read(question, url="/en/ferries/times.html")[question]
    (link,) = node.references
    assert (node.properties, link.properties) == ({"title": "Times"}, {"note": "near /en"})
    assert (link.node.properties, link.node.url) == ({"title": "Market"}, "/en/market.html")
    bare = THIS.only()
    node = client.read(bare, url="/en/ferries/times.html")[bare]
    assert (node.properties, node.url, node.references[0].node) == ({}, None, None)


def test_many_urls_are_found_at_once(client):
    assert client.urls.find_urls(["go", "broken", "intro", "none", "secret"], DE) == {
        "go": "/de/market.html#stalls",
        "secret": "/de/secret.html",
    }
    with pytest.raises(errors.LimitExceeded, match="1,000 ids"):
        client.urls.find_urls(["home"] * 1001, EN)


def test_a_list_of_ids_takes_what_one_id_does(client):
    ids = [PAGE, HOME, "market", f"{PAGE}/none"]
    nodes, urls = ask(Subgraph.find_nodes_by_ids, ids), ask(Urls.find_urls, ids, {})
    answers = client.read(nodes, urls, url="/en/ferries.html")
    assert {each.id for each in answers[nodes]} == {"ferries", "home", "market"}
    assert answers[urls] == {
        "ferries": "/en/ferries.html",
        "home": "/en",
        "market": "/en/market.html",
    }
    assert client.read(urls, url="/en/none.html")[urls].keys() == {"home", "market"}


def test_a_lone_id_is_no_list_of_letters(client):
    urls = ask(Urls.find_urls, "market", EN)
    assert client.read(urls)[urls] == {"market": "/en/market.html"}
    assert [each.id for each in client.subgraph(EN).find_nodes_by_ids("market")] == ["market"]


def test_node_names_may_follow_an_id(client):
    content = ask(Subgraph.find_child_nodes, "times/main")
    assert [each.id for each in client.read(content, point=EN)[content]] == ["intro"]


def test_a_question_is_made_from_a_method():
    with pytest.raises(errors.InvalidArgumentException, match="takes a method"):
        ask("find_node_by_id", PAGE)


def test_dimensions_come_with_their_labels(client):
    (language,) = client.graph.list_dimensions()
    assert language.label == "Language"
    assert [(x.value, x.label) for x in language.values] == [
        ("en", "English"),
        ("de", "de"),
        ("fr", "1"),
    ]


@pytest.mark.parametrize(
    ("question", "url", "message"),
    [
        (THIS, "", "'1, find_node_by_id': It needs a `node_aggregate_id`, or a `url`"),
        (ask(Subgraph.find_node_by_id, "home"), "", "It needs a `point`"),
        (ask(Subgraph.find_node_by_id, "home/main"), "", "It needs a `point`"),
        (ask(Subgraph.find_nodes_by_ids, ["@site"]), "/en", "neither @page nor @home"),
        (ask(Subgraph.find_child_nodes, PAGE, "Site:Page"), "/en", "a NodeFilter as `filter`"),
        (ask(Subgraph.find_subtree, PAGE, PAGES), "/en", "a str as `node_types`, not a NodeFilter"),
        (ask(Subgraph.find_references, PAGE, PAGES), "/en", "takes a ReferenceFilter"),
        (THIS, "www.example.com", "is no URL"),
        (THIS.only("titel"), "/en", "Did you mean 'title'"),
        (ask(Subgraph.find_node_by_id, "@site"), "/en", "neither @page nor @home"),
        (ask(Subgraph.count_nodes).with_urls(), "/en", "gives no nodes"),
        (ask(ContentGraph.find_integrity_violations), "", "cannot be part of a read"),
        ("/en", "", "pass a URL as `url=`"),
    ],
)
def test_a_mistake_is_named(client, question, url, message):
    with pytest.raises(errors.InvalidArgumentException, match=message):
        client.read(question, url=url)


def test_a_read_is_bounded(client, monkeypatch):
    assert client.read(*[THIS] * 100, url="/en")[THIS].id == "home"
    with pytest.raises(errors.LimitExceeded, match="100 queries"):
        client.read(*[THIS] * 101, url="/en")
    monkeypatch.setattr(limits, "READ_ITEMS", 5)
    with pytest.raises(errors.LimitExceeded, match=r"'2, find_subtree'.* 5 items"):
        client.read(THIS, CONTENT, url="/en/ferries/times.html")
    monkeypatch.setattr(limits, "PAGE_BYTES", 300)
    with pytest.raises(errors.LimitExceeded, match="MiB"):
        client.read(MENU, url="/de")


@pytest.mark.parametrize(
    ("url", "written"),
    [
        ('https://x.example/"><script>', "https://x.example/%22%3E%3Cscript%3E?a=1#top"),
        ("/b.html?c=2#own", "/b.html?c=2&a=1#own"),
        ("mailto:a@example.com", "mailto:a@example.com?a=1#top"),
        ("JavaScript:alert(1)", ""),
        ("&#106;avascript:alert(1)", ""),
        ("java\tscript:x", "java%09script:x?a=1#top"),
    ],
)
def test_a_shortcuts_target_stays_a_link(url, written):
    value = [{"href": "node://a?a=1#top"}, "xnode://a node://a_b", 3]
    assert with_links(value, {"a": url}, lambda size: None) == [{"href": written}, *value[1:]]


@pytest.mark.slow
def test_a_cached_page_follows_its_links_and_the_past_stays(treering):
    client = fill(treering(**u.settings())).client
    before = client.reads()

    def render(reads):
        return text_of(reads.read(CONTENT, url="/en/ferries/times.html"))

    with client.cache() as cache:
        cached = partial(cache.get, "times", render)
        first = render(before)
        assert cached() == first
        client.send(u.set_segment("market", "bazaar"))
        assert "/en/bazaar.html" in cached()
        client.send(s.enable("secret"))
        assert "/en/secret.html" in cached()
        client.send(page("none"))
        assert "/en/none.html" in cached()
    assert render(before) == first
