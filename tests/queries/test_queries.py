"""Every query gives the same answer to a client, a command hook and a catch-up hook."""

import pytest

from tests import site as s
from tests.site import DE, EN, FR, MODEL
from treering import (
    CatchUpHook,
    CommandHook,
    NodeFilter,
    Ordering,
    ReferenceFilter,
    TimestampField,
    errors,
)
from treering.model.queries import HIDDEN_TAGS

SITE = [
    s.ROOT,
    s.page("home", name="home", title="Home"),
    s.page(
        "news",
        "home",
        name="news",
        title="Straße 100%",
        rank=10,
        data={"deep": ["Needle", 42, True]},
    ),
    s.folder("shop", "home", name="shop", title="it's a_b\\c", rank=9),
    s.create("blog", "home", "Site:Article", title="Blog"),
    s.page("hidden", "home", name="hidden", rank=9),
    s.folder("below-hidden", "hidden", rank=9),
    s.page("shoes", "shop", name="shoes", rank=9),
    s.text("intro", "home", text="Welcome"),
    s.disable("hidden"),
    s.refer("home", "shop", "hidden", "news", note="menu"),
    s.refer("blog", "news"),
    s.refer("hidden", "news"),
    s.refer("intro", "news", name="link"),
    s.vary("home", FR),
    s.edit("home", at=FR, title="Accueil"),
]


def where(expression):
    return NodeFilter(property_value=expression)


DOCUMENTS = NodeFilter(node_types="Site:Document")
BY_RANK = (Ordering("rank"),)
SUBGRAPH_CASES = [
    ("find_node_by_id", ["news"], "news"),
    ("find_node_by_id", ["below-hidden"], None),
    ("find_node_by_id", ["'; --\0"], None),
    ("find_nodes_by_ids", [["shop", "hidden", "gone", "home"]], ["shop", "home"]),
    ("find_root_nodes", [], ["root"]),
    ("find_root_node_by_type", ["Site:Root"], "root"),
    ("find_root_node_by_type", ["Neos.ContentRepository:Root"], None),
    ("find_parent_node", ["shoes"], "shop"),
    ("find_parent_node", ["root"], None),
    ("find_node_by_path", ["home", "/Shop/shoes/main"], "shoes-main"),
    ("find_node_by_path", ["home", ""], "home"),
    ("find_node_by_path", ["home", "hidden"], None),
    ("find_node_by_absolute_path", ["/<Site:Root>/home/news"], "news"),
    ("find_node_by_absolute_path", ["/<Site:Root>"], "root"),
    ("retrieve_node_path", ["shoes"], "/<Site:Root>/home/shop/shoes"),
    ("find_child_nodes", ["home"], ["home-main", "news", "shop", "blog"]),
    ("find_child_nodes", ["hidden"], []),
    ("find_child_nodes", ["home", NodeFilter(node_types="Site:Page, !Site:Article")], ["news"]),
    ("find_child_nodes", ["home", NodeFilter(node_types="!Site:Document")], ["home-main"]),
    ("find_child_nodes", ["home", NodeFilter(node_types="Unknown")], []),
    (
        "find_child_nodes",
        ["home", NodeFilter(ordering=BY_RANK)],
        ["home-main", "blog", "shop", "news"],
    ),
    (
        "find_child_nodes",
        ["home", NodeFilter(ordering=(Ordering("rank", descending=True),), offset=1, limit=2)],
        ["shop", "home-main"],
    ),
    (
        "find_child_nodes",
        [
            "home",
            NodeFilter(ordering=(Ordering(None, TimestampField.LAST_MODIFIED, True),), limit=1),
        ],
        ["blog"],
    ),
    *[
        ("find_child_nodes", ["home", NodeFilter(search_term=term)], found)
        for term, found in [
            ("STRASSE", ["news"]),
            ("needle", ["news"]),
            ("42", ["news"]),
            ("true", ["news"]),
            ("deep", []),
            ("title", []),
            ("%", ["news"]),
            ("_", ["shop"]),
            ("'s a_b\\", ["shop"]),
            ("a%c", []),
            ('"', []),
        ]
    ],
    ("count_child_nodes", ["home", NodeFilter(node_types="Site:Document", limit=1, offset=1)], 3),
    ("find_preceding_sibling_nodes", ["blog"], ["shop", "news", "home-main"]),
    ("find_succeeding_sibling_nodes", ["home-main", NodeFilter(offset=1)], ["shop", "blog"]),
    ("find_ancestor_nodes", ["shoes"], ["shop", "home", "root"]),
    ("count_ancestor_nodes", ["shoes", "Site:Page"], 1),
    ("find_closest_node", ["intro", "Site:Document"], "home"),
    ("find_closest_node", ["shoes", "Site:Document"], "shoes"),
    (
        "find_descendant_nodes",
        ["home"],
        [
            "home-main",
            "news",
            "shop",
            "blog",
            "intro",
            "news-main",
            "shoes",
            "blog-main",
            "blog-aside",
            "shoes-main",
        ],
    ),
    ("find_descendant_nodes", ["root", where("rank = 9")], ["shop", "shoes"]),
    ("find_descendant_nodes", ["shop", where("rank = 9")], ["shoes"]),
    (
        "find_descendant_nodes",
        ["root", where("rank = 9 OR text = 'Welcome' OR rank = 10")],
        ["news", "shop", "intro", "shoes"],
    ),
    (
        "find_descendant_nodes",
        ["root", where("rank > 0 OR text ^= 'W'")],
        ["news", "shop", "intro", "shoes"],
    ),
    ("find_descendant_nodes", ["root", where("title = 'Accueil'")], []),
    ("count_descendant_nodes", ["root", DOCUMENTS], 5),
    ("find_subtree", ["shop"], ["shop", "shoes", "shoes-main"]),
    ("find_subtree", ["root", "Site:Page"], ["root", "home", "news", "blog"]),
    ("find_subtree", ["root", "", 1], ["root", "home"]),
    ("find_subtree", ["root", "", 0], ["root"]),
    ("find_references", ["home"], ["shop", "news"]),
    (
        "find_references",
        ["home", ReferenceFilter(ordering=(Ordering("rank", descending=True),))],
        ["news", "shop"],
    ),
    ("count_references", ["home", ReferenceFilter(node_property_value="rank < 10")], 1),
    ("find_back_references", ["news"], ["intro", "blog", "home"]),
    (
        "find_back_references",
        ["news", ReferenceFilter(reference_name="related", node_search_term="blo")],
        ["blog"],
    ),
    (
        "find_back_references",
        ["news", ReferenceFilter(reference_property_value="note = 'menu'")],
        ["home"],
    ),
    ("count_back_references", ["news", ReferenceFilter(reference_search_term="MEN")], 1),
    ("count_back_references", ["hidden"], 0),
    ("count_nodes", [], 15),
]
GRAPH_CASES = [
    ("find_node_aggregate_by_id", ["hidden"], "hidden"),
    ("find_node_aggregates_by_type", ["Site:Page"], ["hidden", "home", "news", "shoes"]),
    ("find_node_aggregates_by_ids", [["shop", "gone", "hidden", "shop", "\0"]], ["shop", "hidden"]),
    ("find_node_aggregates_by_ids", [[]], []),
    ("find_node_aggregates_tagged_by", ["disabled"], ["hidden"]),
    ("find_node_aggregates_tagged_by", ["\0"], []),
    ("find_ancestor_node_aggregate_ids", ["shoes"], ["shop", "home", "root"]),
    ("find_ancestor_node_aggregate_ids", ["gone"], []),
    ("get_covered_dimensions_tagged_by", ["below-hidden", "disabled"], [DE, EN]),
    ("get_covered_dimensions_tagged_by", ["below-hidden", "disabled", True], []),
    ("get_covered_dimensions_tagged_by", ["hidden", "disabled", True], [DE, EN]),
    ("get_covered_dimensions_tagged_by", ["gone", "disabled"], []),
    ("find_root_node_aggregates", [], ["root"]),
    ("find_root_node_aggregates", ["Site:Page"], []),
    ("find_parent_node_aggregates", ["shoes"], ["shop"]),
    ("find_parent_node_aggregate_by_child_origin", ["home", FR], "root"),
    ("find_parent_node_aggregate_by_child_origin", ["home", DE], None),
    ("find_child_node_aggregates", ["home"], ["home-main", "news", "shop", "blog", "hidden"]),
    ("find_child_node_aggregates", ["home", "shop"], ["shop"]),
    ("find_child_node_aggregates", ["blog", None, True], ["blog-main", "blog-aside"]),
    (
        "find_used_node_type_names",
        [],
        ["Site:Area", "Site:Article", "Site:Folder", "Site:Page", "Site:Root", "Site:Text"],
    ),
    ("count_all_nodes", [], 17),
]
CASES = SUBGRAPH_CASES + GRAPH_CASES


def ask(graph, case):
    reader = (
        graph.subgraph(EN, excluded_tags=HIDDEN_TAGS)
        if case in SUBGRAPH_CASES
        else graph.content_graph()
    )
    return getattr(reader, case[0])(*case[1])


def shown(result):
    if isinstance(result, list):
        return [shown(each) for each in result]
    return getattr(getattr(result, "node", result), "id", result)


@pytest.fixture(scope="module")
def site(shared):
    answers = []

    class Before(CommandHook):
        def on_after_handle(self, command, events):
            if command == SITE[-1]:
                answers.append([ask(self.context.graph, case) for case in CASES])

    class After(CatchUpHook):
        def on_after_event(self, event, envelope):
            if envelope.ends_request:
                answers.append([ask(self.context.graph, case) for case in CASES])

    site = shared(**MODEL, command_hooks={"ask": Before}, catch_up_hooks={"ask": After})
    site.send(*SITE)
    site.hooks_answers = answers
    return site


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_a_query(site, case):
    result = ask(site.client.graph, case)
    assert shown(result) == case[2]
    assert [each[CASES.index(case)] for each in site.hooks_answers] == [result, result]


def test_clients_hide_disabled_nodes_unless_they_ask(site):
    assert site.client.subgraph(EN).find_node_by_id("hidden") is None
    node = site.client.subgraph(DE, excluded_tags=()).find_node_by_id("below-hidden")
    assert (node.point, node.origin, node.parent_id, node.inherited_tags) == (
        DE,
        EN,
        "hidden",
        ("disabled",),
    )


def test_an_aggregate_reports_its_variants_and_tags(site):
    graph = site.client.graph.content_graph()
    home, hidden = (
        graph.find_node_aggregate_by_id("home"),
        graph.find_node_aggregate_by_id("hidden"),
    )
    assert [(x.origin, x.covered_points, x.properties["title"]) for x in home.variants] == [
        (FR, (FR,), "Accueil"),
        (EN, (EN, DE), "Home"),
    ]
    assert [(x.tag, set(x.points)) for x in hidden.tagged_points] == [("disabled", {EN, DE})]


def test_the_node_types_and_dimensions_can_be_listed(site):
    graph = site.client.graph
    article = next(each for each in graph.list_node_types() if each.name == "Site:Article")
    assert article.super_types == ("Site:Page", "Site:Document")
    assert article.declaration["properties"]["rank"]["scope"] == "nodeAggregate"
    assert [(x.value, x.generalization) for x in graph.list_dimensions()[0].values] == [
        ("en", None),
        ("de", "en"),
        ("fr", None),
    ]
    assert graph.list_points() == [EN, DE, FR]


@pytest.mark.parametrize(
    ("query", "error"),
    [
        (lambda c: c.subgraph(EN, "nobody").find_node_by_id("home"), errors.WorkspaceDoesNotExist),
        (lambda c: c.subgraph(EN).retrieve_node_path("blog"), errors.InvalidArgumentException),
        (lambda c: c.subgraph(EN).retrieve_node_path("hidden"), errors.InvalidArgumentException),
        (
            lambda c: c.subgraph(EN).find_node_by_path("home", "a b"),
            errors.InvalidArgumentException,
        ),
        (
            lambda c: c.subgraph(EN).find_node_by_absolute_path("/home"),
            errors.InvalidArgumentException,
        ),
        (lambda c: c.subgraph(EN).find_child_nodes("gone", where("a =")), errors.ParserException),
        (
            lambda c: c.subgraph(EN).find_child_nodes("home", NodeFilter(limit=0)),
            errors.InvalidArgumentException,
        ),
        (lambda c: c.subgraph(EN).find_nodes_by_ids(["a"] * 1001), errors.LimitExceeded),
        (
            lambda c: c.graph.content_graph().find_node_aggregates_by_ids(["a"] * 1001),
            errors.LimitExceeded,
        ),
        (lambda c: c.subgraph(EN).find_node_by_id("\ud800"), errors.InvalidArgumentException),
        (
            lambda c: c.subgraph(EN).find_subtree("home", maximum_levels=2**40),
            errors.InvalidArgumentException,
        ),
    ],
)
def test_a_bad_query_gets_its_named_error(site, query, error):
    with pytest.raises(error):
        query(site.client)
