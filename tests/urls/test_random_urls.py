"""After random commands, URLs equal a full scan, and caches and hooks have missed nothing."""

from collections import defaultdict
from urllib.parse import quote

import pytest

from projection_worker.urls import outline
from tests import site as s
from tests.random_commands import DRAFTS, RandomEditor
from tests.urls import site as u
from treering import errors

SEGMENTS = ("news", "about", "Été", "a/b", None)
DOCUMENTS = ("Site:Page", "Site:Article", "Site:Folder", "Site:Shortcut")
PREFIXES = {s.EN: "/en", s.DE: "/de", s.FR: "/fr"}


class UrlEditor(RandomEditor):
    """With few segments, so that siblings often ask for the same."""

    def _node_command(self, nodes):
        pick, ordinary = self.random.choice, super()._node_command(nodes)
        documents = [x for x in nodes if x.node_type_name in DOCUMENTS]
        if len(documents) < 4 or self.random.random() < 0.5:
            return ordinary
        node, other, new_id = pick(documents), pick(documents), f"n{self._count}"
        link = pick([x for x in documents if x.node_type_name == "Site:Shortcut"] or documents)
        ws = node.workspace_name
        here = {"at": node.point, "ws": ws}
        target = {
            "targetMode": pick(("firstChildNode", "parentNode", "selectedTarget")),
            "target": f"node://{other.id}",
        }
        return pick(
            [
                u.page(new_id, node.id, pick(SEGMENTS), **here),
                u.page(new_id, node.parent_id, node.properties.get("uriPathSegment"), **here),
                u.shortcut(new_id, node.id, **target, **here),
                s.edit(link.id, **target, at=link.origin, ws=ws),
                u.set_segment(node.id, pick(SEGMENTS), at=node.origin, ws=ws),
                u.set_segment(node.id, pick(SEGMENTS), at=node.origin, ws=ws),
                s.move(node.id, other.id, **here),
                s.retype(node.id, pick(("Site:Teaser", "Site:Shortcut", "Site:Folder")), ws=ws),
            ]
        )


def scan(client, point, workspace, ages):
    """From the content graph alone: (id, site, URL, hidden) for each page, in pre-order."""
    nodes = s.tree(client.graph, point, workspace)
    families = defaultdict(list)
    for node in nodes:
        if node.node_type_name in DOCUMENTS and not node.has_tag("removed"):
            families[node.parent_id].append(node)

    def claim(node):
        return (node.name if node.parent_id == "root" else segment(node)) or node.id

    def segment(node):
        return node.properties.get("uriPathSegment")

    def below(parent_id, site, path):
        for node in families[parent_id]:
            rivals = [x for x in families[parent_id] if claim(x) == claim(node)]
            if node is min(rivals, key=lambda x: ("disabled" in x.tags, ages(x))):
                own = f"{path}/{quote(claim(node), safe='')}" if site else ""
                url = PREFIXES[point] + (own and f"{own}.html")
                yield node.id, site or claim(node), url, not node.is_visible
                yield from below(node.id, site or claim(node), own)

    return list(below("root", None, ""))


def ages_from_log(client):
    """A node is as old as the creation that its workspace sees, which a publish repeats."""
    created = {"live": {}}
    for event, envelope in client.events():
        name = event.workspace_name
        if type(event).__name__ == "NodeAggregateWithNodeWasCreated":
            created[name][event.node_aggregate_id] = envelope.position
        elif hasattr(event, "new_content_stream_id"):
            base = getattr(event, "base_workspace_name", None) or created[name][None]
            created[name] = created[base] | {None: base}
    return lambda node: created[node.workspace_name][node.id]


def described(page):
    return page.node_aggregate_id, page.site, page.url, page.is_hidden


def check_against_scan(client, mirror):
    ages, count = ages_from_log(client), 0
    for workspace in (each.name for each in client.graph.find_workspaces()):
        urls = client.urls.in_workspace(workspace, include_hidden=True)
        for point in s.POINTS:
            expected = scan(client, point, workspace, ages)
            sites = dict.fromkeys(site for _, site, _, _ in expected)
            assert [described(x) for site in sites for x in urls.list_urls(site, point)] == expected
            if workspace == "live":
                assert {described(x) for x in mirror.values() if x.point == point} == set(expected)
                for id_, site, url, _ in expected[::3]:
                    assert urls.resolve_url(url, site).page.node_aggregate_id == id_
            count += len(expected)
    return count


def ask_about(cache, pick, page, workspace):
    scope = {"workspace": workspace, "include_hidden": pick((False, False, True))}
    question = pick(
        [
            ("resolve_url", page.url, page.site),
            ("resolve_url", page.url, page.site),
            ("resolve_url", page.url),
            ("resolve_url", f"{page.url.removesuffix('.html')}/news.html", page.site),
            ("find_translations", page.node_aggregate_id),
            ("list_urls", pick(("", page.site)), page.point),
            ("find_url_conflicts",),
            ("resolve_url", page.url, page.site)
            if page.target_mode
            else ("find_url", page.node_aggregate_id, pick(s.POINTS)),
        ]
    )
    try:
        cache.fill(*question, **scope)
    except (errors.ShortcutCannotBeFollowed, errors.SiteNotFound):
        return


@pytest.mark.parametrize(("seed", "workspaces", "large_family"), [(1, False, 100), (2, True, 2)])
@pytest.mark.slow
def test_urls_equal_a_full_scan_and_no_cached_answer_is_stale(
    start, monkeypatch, seed, workspaces, large_family
):
    monkeypatch.setattr(outline, "_LARGE_FAMILY", large_family)
    monkeypatch.setattr(outline, "_COMMON_SEGMENT", 6)
    changes, mirror, seen = [], {}, []
    client = start(**u.settings({"recorder": u.recorder(changes)})).client
    client.send(u.HOME, u.page("a"), u.page("b"), u.page("c", "a"), wait=True)
    editor, cache = UrlEditor(client, seed, workspaces), u.Cache(client)
    pick, survivors, pages = editor.random.choice, 0, 0

    for step in range(1, 121):
        if (sent := editor.step()) is None:
            continue
        client.wait_for(sent)
        while changes:
            change = changes.pop(0)
            page = change.before or change.after
            assert mirror.pop((page.node_aggregate_id, page.point), None) == change.before
            if change.after:
                mirror[page.node_aggregate_id, page.point] = change.after
                seen.append(change.after)
        cache.purge()
        for question, (cached, _) in cache.entries.items():
            assert cache.read(question) == cached, (step, question, editor.accepted[-3:])
            survivors += 1
        names = [x.name for x in client.graph.find_workspaces() if x.name in DRAFTS]
        while len(cache.entries) > 8:
            del cache.entries[next(iter(cache.entries))]
        for _ in range(4):
            ask_about(cache, pick, pick(seen[-60:]), pick(["live", "live", *names]))
        if step % 40 == 0:
            pages += check_against_scan(client, mirror)

    assert pages + check_against_scan(client, mirror) > 60
    assert survivors > 300
    ever = list(dict.fromkeys((page.url, page.site) for page in seen))
    answers = [client.urls.resolve_url(*each) for each in ever]
    moved = [(x.location, x.page.site) for x in answers if x.outcome == "moved"]
    assert moved
    assert {client.urls.resolve_url(*each).outcome for each in moved} == {"page"}
    client.replay("urls")
    assert [client.urls.resolve_url(*each) for each in ever] == answers
