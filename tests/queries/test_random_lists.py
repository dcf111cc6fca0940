"""Whichever way a list is fetched, it is the one that filtering and sorting all nodes gives."""

import os
import random
from contextlib import suppress
from itertools import chain

import pytest

from tests import site as s
from tests.queries.counting import pages_of
from tests.site import DE, EN, NODE_TYPES, POINTS
from tests.workspaces.desk import publish_some
from treering import NodeFilter, Ordering, ReferenceFilter, TimestampField, errors
from treering._server.graph.queries import breadth_first, matching, sorting, steps
from treering.model.filters import node_type_matcher, property_matcher
from treering.model.values import deep_merge

SEEDS = int(os.environ.get("TREERING_LIST_SEEDS", "1"))
TYPES = {"date": "DateTime", "size": "float", "flag": "boolean"}
MORE = {
    "Site:Document": {
        "properties": {name: {"type": each} for name, each in TYPES.items()},
        "references": {"also": {}},
    }
}
TYPES |= {"title": "string", "rank": "integer", "data": "array", "text": "string"}
LONG = "x" * 130
VALUES = {
    "title": [
        *("", "a", "B", "b", "ä", "a\u0308", "Z", "\U0001f600", "\uffee", "2027-01-01"),
        *("<p>Stra<b>ß</b>e</p>", "fish &amp; chips", LONG + "a", LONG + "b", LONG),
    ],
    "rank": range(-2, 6),
    "size": [-0.5, 0.0, 1.5, 2.0, 1e300],
    "flag": [True, False],
    "data": [[], [1], ["b"], ["Strasse", 2]],
    "date": [
        *(f"2027-01-0{day}T09:00:00+00:00" for day in range(1, 6)),
        *("2027-01-02T18:00:00+09:00", "1950-06-01T00:00:00-03:00"),
    ],
}
EXPRESSIONS = [
    *("rank = 1", "flag = true", "title = 'a' OR title = 'b'", "rank != 2", "title =~ 'B'"),
    *("rank > 1", "rank >= 0 AND rank < 4", "rank > 3 AND rank < 1", "rank < 0 OR flag = true"),
    *("size <= 1.5 AND flag = false", "date < '2027-01-03'", "date >= '2027-01-02T09:00:00Z'"),
    *("title >= '2027'", "NOT rank > 1"),
]
TERMS = ["STRASSE", "Ä", "h & c", "b", "<b>", "&amp;", "2", "\u00ad", "string", "true"]
NODE_TYPE_FILTERS = ["", "", "Site:Document", "Site:Folder", "!Site:Page", "Site:Page,Site:Area"]
TARGETS = ["n0", "n1"]


class Editor:
    def __init__(self, site, random):
        self.site, self.random, self.ids = site, random, []

    def values(self):
        names = self.random.sample(list(VALUES), self.random.choice([1, 3, 5, 6]))
        return {name: self.random.choice(VALUES[name]) for name in names}

    def creation(self, ws):
        pick = self.random.choice
        parent = pick(["hub", "hub", *self.ids[:3], *self.ids[-1:]])
        self.ids.append(f"n{len(self.ids)}")
        return pick([s.folder, s.folder, s.page])(self.ids[-1], parent, ws=ws, **self.values())

    def change(self, ws):
        pick = self.random.choice
        id_, at = pick(self.ids[2:]), pick([EN, EN, DE])
        targets = self.random.sample([*TARGETS, "hub"], pick([0, 1, 2, 3]))
        return pick(
            [
                *[s.edit(id_, at=at, ws=ws, **self.values())] * 3,
                s.edit(id_, ws=ws, **{pick(list(VALUES)): None}),
                *[s.refer(id_, *targets, name=pick(["related", "also"]), at=at, ws=ws)] * 4,
                s.vary(id_, pick(POINTS[1:]), ws=ws),
                s.move(id_, pick(["hub", *self.ids[:3]]), ws=ws, at=at, strategy="scatter"),
                s.move(id_, before=pick(self.ids), ws=ws),
                pick([s.disable, s.remove])(id_, ws=ws, at=at, strategy=s.BELOW),
                s.retype(id_, "Site:Article", ws=ws),
            ]
        )

    def work(self, ws, creations, changes):
        for _ in range(creations):
            with suppress(errors.TreeringError):
                self.site.client.send(*(self.creation(ws) for _ in range(10)))
        for _ in range(changes):
            with suppress(errors.TreeringError):
                self.site.client.send(self.change(ws))
        return self.site.client.head()


class Plainly:
    """Works lists out from a subgraph's nodes."""

    def __init__(self, subgraph, node_types):
        self.nodes = [each.node for each in subgraph.find_subtree("root")]
        self.node_types = node_types

    def children(self, id_):
        return [each for each in self.nodes if each.parent_id == id_]

    def descendants(self, id_):
        level = self.children(id_)
        while level:
            yield from level
            indexed = [each for parent in level for each in enumerate(self.children(parent.id))]
            level = [node for _, node in sorted(indexed, key=lambda each: each[0])]

    def listed(self, pairs, filter):
        """Pairs of a node and what the list says of it."""
        has_type = node_type_matcher(filter.node_types, self.node_types)
        has_values = property_matcher(filter.search_term, filter.property_value)
        pairs = [
            x for x in pairs if has_type(x[0].node_type_name) and has_values(x[0].properties, TYPES)
        ]
        for each in reversed(filter.ordering):
            pairs.sort(
                key=lambda x, by=each: by.sort_value(x[0].properties, TYPES, x[0].timestamps),
                reverse=each.descending,
            )
        return [said for _, said in pairs][filter.offset :][: filter.limit]

    def back_references(self, id_, name, filter):
        found = [
            (index, each, node.id, node)
            for node in self.nodes
            for each in ([name] if name else ["also", "related"])
            for index, link in enumerate(x for x in node.references if x.name == each)
            if link.target == id_
        ]
        found.sort(key=lambda x: x[:3] if filter.ordering else (x[1], x[0], x[2]))
        return self.listed([(node, (node.id, each)) for _, each, _, node in found], filter)


def random_filter(random):
    pick = random.choice
    orderings = [
        Ordering(*pick([(pick(list(VALUES)), None)] * 2 + [(None, pick(list(TimestampField)))]), x)
        for x in random.choices([True, False], k=pick([0, 1, 1, 1, 2, 3]))
    ]
    expressions = [x for x in EXPRESSIONS if orderings and f"{orderings[0].property_name} " in x]
    return NodeFilter(
        node_types=pick(NODE_TYPE_FILTERS),
        property_value=pick(["", "", pick(EXPRESSIONS), pick(expressions or [""])]),
        search_term=pick(["", "", "", pick(TERMS)]),
        ordering=tuple(orderings),
        limit=pick([None, None, 1, 10, 25]),
        offset=pick([0, 0, 0, 3, 20]),
    )


def take_small_steps(monkeypatch, random):
    """So that a small site goes all the ways that a large one does."""
    for module, name, choices in [
        (sorting, "_SHORT_LIST", [0, 0, 8]),
        (sorting, "_FIRST_STEP", [2, 16]),
        (sorting, "_FIRST_OF_A_KEY", [1, 4, 64]),
        (matching, "_FIRST_HOLDERS", [2, 256]),
        (matching, "_FIRST_SEARCHED", [32, 1_000]),
        (matching, "_WALKED_BEFORE_A_SEARCH", [0, 5]),
        (breadth_first, "_FIRST_OF_FAMILY", [1, 16]),
        (steps, "_FAR", [3, 2_000]),
    ]:
        monkeypatch.setattr(module, name, random.choice(choices))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
def test_lists_are_those_that_python_works_out(start, monkeypatch, seed):
    chance = random.Random(seed)
    site = start(node_types=deep_merge(NODE_TYPES, MORE), read_cache_mib=0)
    site.send(s.folder("hub"), s.folder("beside", title="a", rank=1), s.vary("hub", s.FR))
    editor = Editor(site, chance)
    past = editor.work("live", 5, 50)
    site.send(s.fork("draft"))
    editor.work("live", 1, 30)
    editor.work("draft", 1, 20)
    # The draft may keep its stream, over another state of its base.
    with suppress(errors.TreeringError):
        site.send(publish_some(pages=[(chance.choice(editor.ids), None)]))
    now = editor.work("draft", 0, 20)
    site.client.wait_for(now)
    node_types = site.configuration.repositories["default"].model.node_types

    for workspace, position, point in [("live", now, EN), ("draft", now, DE), ("live", past, DE)]:
        subgraph = site.client.reads(at=position).subgraph(point, workspace)
        plainly = Plainly(subgraph, node_types)
        scope = {"point": point, "workspaceName": workspace, "atPosition": position}

        def fetched(name, id_, filter, scope=scope):
            size = chance.choice([4, 15, 1_000])
            return list(
                chain(*pages_of(site, name, size, scope, nodeAggregateId=id_, filter=filter))
            )

        for _ in range(25):
            take_small_steps(monkeypatch, chance)
            filter, top = random_filter(chance), chance.choice(["hub", "hub", "n0"])
            for name, nodes in [
                ("find_child_nodes", plainly.children(top)),
                ("find_descendant_nodes", plainly.descendants(top)),
            ]:
                expected = plainly.listed([(x, x.id) for x in nodes], filter)
                assert fetched(name, top, filter) == expected, (name, top, filter)
            if filter.limit is None and not filter.offset:
                assert subgraph.count_descendant_nodes(top, filter) == len(expected)

            target, name = chance.choice(TARGETS), chance.choice(["", "", "also", "related"])
            of_references = ReferenceFilter(
                reference_name=name,
                node_types=filter.node_types,
                node_property_value=filter.property_value,
                node_search_term=filter.search_term,
                ordering=filter.ordering,
                limit=filter.limit,
                offset=filter.offset,
            )
            expected = plainly.back_references(target, name, filter)
            assert fetched("find_back_references", target, of_references) == expected, of_references
