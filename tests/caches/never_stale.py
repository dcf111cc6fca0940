"""Random reads and edits, and the check that no edit leaves a read's result stale."""

import random
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from tests import site as s
from tests.caching import Cached, flushes_after
from tests.random_commands import WORDS, RandomEditor
from tests.workspaces.desk import discard_some, publish_some
from treering import (
    HOME,
    PAGE,
    ContentGraph,
    NodeFilter,
    Ordering,
    ReferenceFilter,
    Subgraph,
    Urls,
    ask,
    errors,
)
from treering._wire.queries import QUERIES
from treering.model import point_tags, url_tags

_TYPES = (
    *("", "", "Site:Page", "Site:Article", "Site:Document", "Site:Document,!Site:Folder"),
    *("Site:Text", "Site:Area", "!Site:Document", "Site:Page,Site:Area"),
)
_ORDERINGS = (
    *((), (), (Ordering(property_name="title"),), (Ordering(property_name="rank"),)),
    *((Ordering(timestamp_field=x, descending=True),) for x in ("created", "lastModified")),
)
_OF_NODES = [
    each
    for each in QUERIES.values()
    if each.interface is Subgraph and not each.name.startswith(("count", "retrieve"))
]


class LinkingEditor(RandomEditor):
    """Also writes links and path segments, for the model of tests/urls/site.py."""

    def _node_command(self, nodes):
        node, target = self.random.choice(nodes), self.random.choice(nodes)
        own = {"at": node.origin, "ws": node.workspace_name}
        if self.random.random() > 0.2 or node.node_type_name in ("Site:Root", "Site:Area"):
            return super()._node_command(nodes)
        if node.node_type_name != "Site:Text":
            return s.edit(node.id, uriPathSegment=self.random.choice(WORDS), **own)
        return self.random.choice(
            [
                s.edit(node.id, text=f"See node://{target.id}", **own),
                s.refer(node.id, target.id, name="link", **own),
            ]
        )


class DraftingEditor(LinkingEditor):
    """Keeps two drafts, one on the other, and mostly takes them on in pieces."""

    def plan(self):
        pick, graph = self.random.choice, self._client.graph
        if len(self.accepted) < 20:
            return self._edits("live")
        if len(graph.find_workspaces()) == 1:
            return [s.fork("review"), s.fork("draft", "review")]
        ws = pick(("review", "review", "draft"))
        if self.random.random() < 0.6:
            return self._edits(pick((ws, ws, "live")))
        if not (changes := graph.content_graph(ws).find_unpublished_changes()):
            return self._edits(ws)
        node = pick(changes).node
        some = pick(({"nodes": [(node.id, node.origin)]}, {"pages": [(node.id, None)]}))
        pieces = publish_some(**some), discard_some(**some), s.rebase(ws, "force")
        return [replace(pick(pieces), workspace_name=ws)]


def _arguments(chance, query, node, nodes):
    """They mostly name what is there."""
    pick = chance.choice
    newest = max((int(x.id[1:]) for x in nodes if x.id[1:].isdigit()), default=0)
    absent = [f"n{newest + ahead}" for ahead in range(1, 150)]
    types, order = pick(_TYPES), pick(_ORDERINGS)
    name = node.name or f"name-{chance.randrange(30)}"
    ids = [node.id, node.id, node.parent_id or "root", pick(absent[:9])]
    if "descendant" in query.name or "subtree" in query.name:
        ids += ["root", "root", *(x.id for x in nodes if x.parent_id == "root")][:4]
    elif "back_references" in query.name:
        ids += [link.target for x in nodes for link in x.references][:6]
    choices = {
        "node_aggregate_id": pick(ids),
        "node_aggregate_ids": [node.id, pick(nodes).id, *absent[: pick((2, 149))]],
        "node_type_name": pick((node.node_type_name, "Site:Root", "Site:Article")),
        "node_types": types,
        "path": f"/<Site:Root>/{name}" if "absolute" in query.name else pick((name, "main")),
        "name": pick((None, name)),
        "origin": node.origin,
        "tag": pick((*node.tags, *node.inherited_tags, "disabled")),
        "without_inherited": pick((True, False)),
        "maximum_levels": pick((None, None, 1, 2, 4)),
        "only_present_references": pick((True, False)),
        "only_tethered": pick((True, False)),
        "filter": ReferenceFilter(
            node_types=pick(("", types)),
            node_search_term=pick(("", "", "r")),
            node_property_value=pick(("", "", "rank > 3")),
            ordering=order,
            limit=pick((None, 1)),
        )
        if "references" in query.name
        else NodeFilter(
            node_types=types,
            property_value=pick(("", "", "", f"title = '{pick(WORDS)}'", "rank > 3")),
            search_term=pick(("", "", "", "", "ferry")),
            ordering=() if "sibling" in query.name else order,
            limit=pick((None, 2)),
        ),
    }
    return {each: choices[each] for each in query.signature.parameters}


def _excluded_tags(chance):
    return chance.choice((None, None, None, (), ("members",), ("removed",)))


def random_read(chance, query, nodes):
    """A function of the reads, which makes this query."""
    node = chance.choice(nodes)
    arguments, excluded = _arguments(chance, query, node, nodes), _excluded_tags(chance)

    def read(reads):
        reader = {
            Subgraph: reads.subgraph(node.point, node.workspace_name, excluded),
            ContentGraph: reads.content_graph(node.workspace_name),
        }.get(query.interface, reads)
        return getattr(reader, query.name)(**arguments)

    read.description = (query.name, node.workspace_name, node.point, excluded, arguments)
    return read


def random_page_read(chance, nodes, pages):
    """Likewise, a `Read`, which may start from the URL of one of the pages."""
    node, query, pick = chance.choice(nodes), chance.choice(_OF_NODES), chance.choice
    arguments = _arguments(chance, query, node, nodes)
    scope = {"workspace_name": node.workspace_name, "excluded_tags": _excluded_tags(chance)}
    if pages and "node_aggregate_id" in arguments and chance.random() < 0.4:
        arguments["node_aggregate_id"] = pick((PAGE, HOME, f"{PAGE}/main"))
        page = pick(pages)
        scope |= {"url": page.url + pick(("", "", "", "x")), "site": page.site}
    else:
        scope["point"] = node.point
    question = ask(getattr(Subgraph, query.name), **arguments)
    if chance.random() < 0.7:
        question = question.only(*pick(((), ("title",), ("text", "rank"))))
    for option in ("with_urls", "with_links", "with_references"):
        question = getattr(question, option)() if chance.random() < 0.4 else question
    of_urls = ask(Urls.find_urls, [node.id, pick(nodes).id], node.point)
    questions = [question, of_urls][: pick((1, 1, 2))]

    def read(reads):
        answers = reads.read(*questions, **scope)
        return answers.resolution, answers.point, [answers[each] for each in questions]

    read.description = ("read", scope, questions)
    return read


@dataclass
class Tally:
    survivors: int = 0
    dropped: int = 0
    altered: int = 0
    kinds: set = field(default_factory=set)

    def __str__(self):
        ratio = self.dropped / max(self.altered, 1)
        return f"{self.dropped} entries dropped for {self.altered} altered: {ratio:.2f} times"


def check_never_stale(client, editor, pacing, rounds=12, page_reads=12, carried=20):
    """For a site with only its root. `page_reads` need the model and URLs of tests/urls/site.py."""
    chance, tally, entries = random.Random(pacing.seed), Tally(), {}
    for _ in range(60):
        editor.step()
    for _ in range(rounds):
        client.wait_for(position := client.head())
        for read in new_reads(client, chance, page_reads):
            # A node without a name has no path.
            with suppress(errors.InvalidArgumentException):
                entries[read] = Cached(client, read)
                tally.kinds.add(read.description[0])
        requests = [editor.plan() for _ in range(chance.choice((1, 2, 4, 8)))]
        with pacing.holding():
            for each in requests:
                editor.send(each)
        client.wait_for(client.head())
        tags = flushes_after(client, position)
        assert not (unflushed := _coarser_than(tags) - tags), unflushed
        stale = {read for read, entry in entries.items() if entry.is_stale()}
        kept = [read for read, entry in entries.items() if tags.isdisjoint(entry.tags)]
        assert not (left := [read.description for read in kept if read in stale]), left
        tally.survivors += len(kept)
        tally.dropped += len(entries) - len(kept)
        tally.altered += len(stale)
        # Their tags must still be right after the edits that they have outlived.
        entries = {read: entries[read] for read in chance.sample(kept, min(len(kept), carried))}
    return tally


def new_reads(client, chance, page_reads):
    ws = chance.choice([each.name for each in client.graph.find_workspaces()])
    nodes = [x for point in s.POINTS for x in s.tree(client.graph, point, ws)]
    pages = client.urls.in_workspace(ws).list_urls() if page_reads else []
    reads = [random_read(chance, query, nodes) for query in QUERIES.values()]
    return reads + [random_page_read(chance, nodes, pages) for _ in range(page_reads)]


def _coarser_than(tags):
    """All that a read with too many tags may carry in place of these."""
    modules = (point_tags, url_tags)
    steps = [partial(x.coarser, step=step) for x in modules for step in point_tags.Step]
    return {step(tag) for step in (*steps, url_tags.coarsest) for tag in tags} - {None}
