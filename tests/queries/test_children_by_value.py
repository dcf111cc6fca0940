"""Children with an exact value come from the index, and are those that reading all would give."""

from tests import site as s
from treering import NodeFilter


def test_the_index_finds_the_same_children_and_siblings_in_their_order(site):
    site.send(s.folder("hub"), *(s.folder(x, "hub", title="x") for x in "abcde"))
    site.send(s.folder("deep", "a", title="x"), s.edit("b", title="y"), s.disable("d"))
    site.send(s.move("e", before="a"), s.fork("draft"), s.edit("a", title="z", ws="draft"))
    live, draft = site.client.subgraph(s.EN), site.client.subgraph(s.EN, "draft")
    for expression in ("title = 'x'", "title ^= 'x'"):
        having_it = NodeFilter(property_value=expression)
        assert s.ids(live.find_child_nodes("hub", having_it)) == ["e", "a", "c"]
        assert s.ids(draft.find_child_nodes("hub", having_it)) == ["e", "c"]
        assert s.ids(live.find_preceding_sibling_nodes("c", having_it)) == ["a", "e"]
        assert s.ids(live.find_succeeding_sibling_nodes("a", having_it)) == ["c"]
