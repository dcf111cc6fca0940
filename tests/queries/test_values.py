"""Times by their instant, and names that are misspelt or no longer declared."""

import pytest

from tests import site as s
from tests.caching import Cached
from tests.site import EN
from treering import NodeFilter, Ordering, ReferenceFilter, errors
from treering.model.values import deep_merge

TIMES = {"starts": {"type": "DateTime"}}
NODE_TYPES = deep_merge(
    s.NODE_TYPES,
    {"Site:Document": {"properties": TIMES, "references": {"related": {"properties": TIMES}}}},
)
RETIRED = {
    "Site:Folders": {
        "superTypes": {"Site:Document": True},
        "properties": {"titel": {"type": "string"}},
        "references": {"relates": {"properties": {"notes": {"type": "DateTime"}}}},
    }
}
# In the order of their instants, which is the reverse of their texts'.
STARTS = {
    "tokyo": "2027-01-01T09:00:00+09:00",
    "london": "2027-01-01T01:00:00+00:00",
    "lima": "2026-12-31T21:00:00-05:00",
}


@pytest.fixture(scope="module")
def site(shared):
    settings = s.MODEL | {"projections": {"urls": None}}
    site = shared(**settings | {"node_types": NODE_TYPES | RETIRED})
    site.send(s.ROOT, s.folder("events"))
    for id_, time in sorted(STARTS.items()):
        site.send(
            s.folder(id_, "events", starts=time, title=time), s.refer(id_, "events", starts=time)
        )
    site.send(
        s.fork("before"),
        s.create("old", "root", "Site:Folders", titel="Old"),
        s.refer("old", "events", name="relates", notes=STARTS["tokyo"]),
    )
    site.configure(**settings | {"node_types": NODE_TYPES})
    site.restart_command_service()
    site.restart_worker()
    return site


def test_times_sort_by_their_instant_and_text_as_text(site):
    english, by_start = site.client.subgraph(EN), (Ordering("starts"),)
    children = english.find_child_nodes("events", NodeFilter(ordering=by_start))
    sources = english.find_back_references("events", ReferenceFilter(ordering=by_start, offset=1))
    by_title = english.find_child_nodes("events", NodeFilter(ordering=(Ordering("title"),)))
    assert s.ids(children) == s.ids(sources) == s.ids(by_title)[::-1] == list(STARTS)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("starts = '2027-01-01T00:00:00Z'", ["tokyo"]),
        ("starts = '2027-01-01T03:00:00.000+01:00' OR starts = '2027-01-01'", ["lima", "tokyo"]),
        ("starts = '2027-01-01T00:00:00.5Z'", []),
        ("starts > '2027-01-01T09:30:00+09:00'", ["lima", "london"]),
        ("starts >= '2027' AND starts != '2027-01-01T02:00:00+01:00'", ["lima", "tokyo"]),
        ("starts ^= '2026'", ["lima"]),
    ],
)
def test_times_compare_by_their_instant_in_a_walk_the_index_and_references(
    site, expression, expected
):
    english, nodes = site.client.subgraph(EN), NodeFilter(property_value=expression)
    own = ReferenceFilter(reference_property_value=expression)
    assert s.ids(english.find_child_nodes("events", nodes)) == expected
    assert s.ids(english.find_descendant_nodes("root", nodes)) == expected
    assert s.ids(english.find_back_references("events", own)) == expected


def on_children(**parts):
    return lambda x, ws: x.subgraph(EN, ws).find_child_nodes("root", NodeFilter(**parts))


def on_sources(**parts):
    return lambda x, ws: x.subgraph(EN, ws).find_back_references("events", ReferenceFilter(**parts))


RETIRED_NAMES = [
    (on_children(node_types="Site:Folders"), "Site:Folder"),
    (on_children(node_types="Site:Page, !Site:Folders, Site:Folders"), "Site:Folder"),
    (on_children(property_value="rank = 1 OR NOT titel != 'Old'"), "title"),
    (on_children(ordering=(Ordering("titel"),)), "title"),
    (on_sources(node_types="Site:Folders"), "Site:Folder"),
    (on_sources(node_property_value="titel = 'Old'"), "title"),
    (on_sources(ordering=(Ordering("titel"),)), "title"),
    (on_sources(reference_name="relates"), "related"),
    (on_sources(reference_property_value="notes = '2027-01-01T00:00:00Z'"), "note"),
    (lambda x, ws: x.content_graph(ws).find_node_aggregates_by_type("Site:Folders"), "Site:Folder"),
]


@pytest.mark.parametrize(("query", "meant"), RETIRED_NAMES)
def test_a_name_is_misspelt_only_where_no_node_has_it(site, query, meant):
    is_excluded = query is RETIRED_NAMES[1][0]
    assert ("old" in s.ids(query(site.client.graph, "live"))) != is_excluded
    with pytest.raises(errors.InvalidInput, match=f"Did you mean '{meant}'"):
        query(site.client.graph, "before")


@pytest.mark.parametrize(
    "query",
    [
        lambda x: x.subgraph(EN).find_root_node_by_type("Site:Rot"),
        lambda x: x.subgraph(EN).find_node_by_absolute_path("/<site:root>/a"),
        lambda x: x.subgraph(EN).find_closest_node("lima", "Root"),
        lambda x: x.subgraph(EN).count_ancestor_nodes("lima", "Site.Root"),
        lambda x: x.subgraph(EN).find_subtree("gone", "Site:Rot"),
        lambda x: x.subgraph(EN).count_descendant_nodes("gone", NodeFilter(node_types="Site:Rot")),
        lambda x: x.subgraph(EN).find_preceding_sibling_nodes(
            "a", NodeFilter(node_types="SiteRoot")
        ),
        lambda x: x.content_graph().find_root_node_aggregates("Site:Rot"),
    ],
)
def test_every_entry_point_checks_its_type(site, query):
    with pytest.raises(errors.NodeTypeNotFound, match="Did you mean 'Site:Root'"):
        query(site.client.graph)


def test_a_name_that_resembles_none_matches_nothing(site):
    for parts in ({"node_types": "Site:Video,\0"}, {"property_value": "colour = '\0'"}):
        assert site.client.subgraph(EN).find_descendant_nodes("root", NodeFilter(**parts)) == []


def test_an_answer_is_flushed_when_the_last_node_with_its_name_goes(site):
    site.send(s.fork("after"))
    filters = NodeFilter(node_types="Site:Folders"), NodeFilter(property_value="titel = 'x'")
    entries = [
        Cached(
            site.client, lambda x, each=each: x.subgraph(EN, "after").find_child_nodes("lima", each)
        )
        for each in filters
    ]
    site.send(s.remove("old", ws="after"))
    assert [each.was_flushed() for each in entries] == [True, True]
    for each in filters:
        with pytest.raises(errors.InvalidInput, match="Did you mean"):
            site.client.subgraph(EN, "after").find_child_nodes("lima", each)
