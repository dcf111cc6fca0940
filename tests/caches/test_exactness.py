"""On a site as people build it, an edit drops hardly more pages than it alters."""

import os
import random
from functools import partial

import pytest

from tests import site as s
from tests.caching import Cached, flushes_after
from tests.site import DE, EN, FR
from tests.urls import site as u
from treering import NodeFilter, Ordering, Subgraph, ask, commands, limits

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("TREERING_SEEDS", "1")))
DOCUMENT = "Site:Document"
PAGES = NodeFilter(node_types=DOCUMENT)
NEWEST = NodeFilter(
    node_types="Site:Article", ordering=(Ordering(property_name="rank", descending=True),), limit=1
)


def in_one_call(reads, id_, point, ws):
    questions = (
        ask(Subgraph.find_subtree, "home", DOCUMENT, 2).only("title").with_urls(),
        ask(Subgraph.find_ancestor_nodes, id_, DOCUMENT).only("title").with_urls(),
        ask(Subgraph.find_child_nodes, id_, PAGES).only("title").with_urls(),
        ask(Subgraph.find_subtree, id_, "!Site:Document").with_links().with_references(),
        ask(Subgraph.find_descendant_nodes, "home", NEWEST).only("title"),
        ask(Subgraph.count_descendant_nodes, id_, PAGES),
    )
    answers = reads.read(*questions, point=point, workspace_name=ws)
    return [answers[each] for each in questions]


def call_by_call(reads, id_, point, ws):
    graph = reads.subgraph(point, ws)
    main = graph.find_node_by_path(id_, "main")
    content = graph.find_subtree(main.id) if main else []
    links = [
        x for each in content if each.node.references for x in graph.find_references(each.node.id)
    ]
    children = graph.find_child_nodes(id_, PAGES)
    return (
        graph.find_subtree("home", DOCUMENT, 2),
        graph.find_ancestor_nodes(id_, DOCUMENT),
        graph.find_closest_node(f"{id_}-main", DOCUMENT),
        graph.find_back_references(id_),
        reads.urls.in_workspace(ws).find_urls(s.ids(children + links), point),
        (children, content, links),
    )


def page(id_, parent, node_type="Site:Page", **options):
    return s.create(id_, parent, node_type, uriPathSegment=id_, title=id_, **options)


def build(site, chance):
    """Ids are paths. The menu ends above those with three letters."""
    ids = ["home", "a", "b", "aa", "ab", "ba", "aaa", "aab", "baa", "aaaa"]
    site.send(
        page("home", "root", name="harbour"),
        *(page(each, each[:-1] or "home") for each in ids[1:]),
        *(page(f"ba{n}", "ba", "Site:Article", rank=n) for n in range(2)),
        *(s.text(f"{x}-1", x, text=f"See node://{chance.choice(ids[:6])}") for x in ids),
        *(s.text(f"{x}-2", x, text="Welcome") for x in ids),
        *(s.refer(f"{x}-2", chance.choice(ids[6:]), name="link") for x in ("b", "ab")),
        *(s.vary(each, FR) for each in ("home", "a", "aa", "aaa", "aaa-1", "a-2")),
        s.vary("ab", DE),
        s.vary("a-1", DE),
        s.fork("draft"),
    )
    shown = [(x, point, "live") for x in ids for point in (EN, DE)]
    return [*shown, *((x, FR, "live") for x in ids[:4]), *((x, EN, "draft") for x in ids[::2])]


def edits(chance):
    any_of = lambda *ids: chance.choice(ids)  # noqa: E731
    deep = partial(any_of, "aaa", "aab", "baa", "aaaa")
    part = commands.PublishIndividualNodesFromWorkspace
    return {
        "a text": s.edit(f"{deep()}-1", text="New"),
        "a text on the home page": s.edit("home-2", text="New"),
        "a text in French": s.edit("aaa-1", at=FR, text="Nouveau"),
        "a text that German has of its own": s.edit("a-1", text="New"),
        "a text in German": s.edit("a-1", at=DE, text="Neu"),
        "a new text": s.text("new", any_of("home", "a", "aaa"), text="New"),
        "a hidden text": s.disable("new"),
        "an edit of a hidden text": s.edit("new", text="Newer"),
        "a moved text": s.move("b-1", "aab-main"),
        "a reordered text": s.move("home-2", before="home-1"),
        "a removed text": s.remove("aa-2"),
        "a reference": s.refer("aa-1", deep(), name="link"),
        "a variant of a text": s.vary("ba-1", DE),
        "a title below the menu": s.edit(deep(), title="New"),
        "a title in the French menu": s.edit("aa", at=FR, title="Nouveau"),
        "another property in the German menu": s.edit("ab", at=DE, data=[1]),
        "a title set to itself": s.edit("ba0", title="ba0"),
        "a path segment": u.set_segment("aaa", "new"),
        "a new page": page("aabb", "aab"),
        "a reordered page": s.move("aab", before="aaa"),
        "a moved page": s.move("aaaa", "baa"),
        "a variant of a page": s.vary("aab", FR),
        "a hidden page": s.disable("aab"),
        "a page hidden in German": s.disable("ab", at=DE, strategy=s.BELOW),
        "a title of that page": s.edit("ab", at=DE, title="Neu"),
        "a removed page": s.remove("aabb"),
        "a rebase": s.rebase("draft"),
        "a text in the draft": s.edit("b-2", ws="draft", text="Draft"),
        "a title in the draft": s.edit("aaa", ws="draft", title="Draft"),
        "a partial publish": part(workspace_name="draft", nodes_to_publish=s.selection("b-2")),
        "a publish": s.publish("draft"),
        "another text in the draft": s.edit("home-1", ws="draft", text="Draft"),
        "a discard": s.discard("draft"),
    }


@pytest.mark.parametrize("render", [in_one_call, call_by_call])
@pytest.mark.parametrize("seed", SEEDS)
def test_no_edit_drops_over_one_and_a_half_times_the_pages_that_it_alters(start, seed, render):
    site, chance = start(**u.settings()), random.Random(seed)

    def rendered(address):
        return Cached(site.client, lambda reads: render(reads, *address))

    cache, counts = {each: rendered(each) for each in build(site, chance)}, {}
    for name, command in edits(chance).items():
        position = site.client.head()
        site.send(command)
        tags = flushes_after(site.client, position)
        dropped = {key: rendered(key) for key, x in cache.items() if not tags.isdisjoint(x.tags)}
        counts[name] = len(dropped), sum(x.result != cache[k].result for k, x in dropped.items())
        cache |= dropped

    assert [key for key, entry in cache.items() if entry.is_stale()] == []
    assert {k: (dropped, x) for k, (dropped, x) in counts.items() if dropped > 1.5 * x} == {}
    assert sum(altered for _, altered in counts.values()) > 2 * len(counts)


def test_a_page_with_too_many_tags_gives_up_only_a_little_exactness(start):
    site = start(**u.settings())
    listed = [f"{section}{number}" for section in "ab" for number in range(70)]
    site.send(
        page("home", "root", name="harbour"),
        *(page(each, "home") for each in "abc"),
        *(u.page(each, each[0]) for each in listed),
        *(page(f"c{'c' * depth}", "c" * depth) for depth in (1, 2, 3)),
        s.text("text", "cc"),
        s.vary("home", FR),
        s.vary("a", FR),
    )

    def render(reads):
        nodes = ask(Subgraph.find_nodes_by_ids, [*listed, "ccc"]).with_urls()
        counts = [ask(Subgraph.count_child_nodes, each, PAGES) for each in listed]
        answers = [reads.read(nodes, *counts[at : at + 70], point=EN) for at in (0, 70)]
        return answers[0][nodes], [answers[n // 70][each] for n, each in enumerate(counts)]

    entry = Cached(site.client, render)
    assert len(entry.tags) <= limits.CACHE_TAGS
    assert len(" ".join(entry.tags)) <= limits.CACHE_TAG_BYTES
    site.send(s.edit("text", text="New"), s.text("more", "home"), s.remove("text"))
    site.send(s.edit("cccc", title="New"), u.set_segment("cccc", "new"), s.disable("cccc"))
    site.send(page("ccd", "cc"), s.edit("ccd", title="New"), s.edit("cc", title="New"))
    site.send(s.vary("a1", FR), s.edit("a1", at=FR, title="Nouveau"))
    assert not entry.was_flushed()
    for command in (s.edit("a1", title="New"), u.set_segment("b", "new"), page("a2a", "a2")):
        site.send(command)
        assert entry.is_stale() and entry.was_flushed()
        entry = Cached(site.client, render)
