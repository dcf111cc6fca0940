"""After random commands, URLs equal a full scan, and caches and hooks have missed nothing."""

import os
import unicodedata
from collections import defaultdict
from urllib.parse import quote, unquote

import pytest

from projection_worker.urls import outline
from tests import site as s
from tests.random_commands import DRAFTS, RandomEditor
from tests.urls import site as u
from treering import commands, errors

SEGMENTS = ("news", "about", "\u00c9t\u00e9", "E\u0301te\u0301", "\u00c9te\u0301", "a/b", None)
DOCUMENTS = ("Site:Page", "Site:Article", "Site:Folder", "Site:Shortcut")
HARMLESS = (commands.CreateNodeVariant, commands.SetNodeProperties, commands.EnableNodeAggregate)
SEEDS = range(1, 1 + int(os.environ.get("TREERING_URL_SEEDS", "2")))
# Options and, for each point, the home page's URL and what the other URLs look like.
PLAIN = {s.EN: ("/en", "/en/{}.html"), s.DE: ("/de", "/de/{}.html"), s.FR: ("/fr", "/fr/{}.html")}
OPTIONS = {
    "homeSuffix": "/",
    "prefixOrder": ["language"],
    "prefixSeparator": "-",
    "sites": {
        "harbour": {
            "defaultPoint": {"language": "de"},
            "prefixes": {"language": {"en": "uk"}},
            "suffix": "/",
        }
    },
}
OTHERS = {point: (f"{home}/", page) for point, (home, page) in PLAIN.items()}
HARBOUR = {s.EN: ("/uk/", "/uk/{}/"), s.DE: ("/", "/de/{}/"), s.FR: ("/fr/", "/fr/{}/")}


class UrlEditor(RandomEditor):
    """With few segments, so that siblings often ask for the same."""

    def _node_command(self, nodes):
        # Otherwise the site soon goes as a whole, and little is left to check.
        while True:
            command = self._any_command(nodes)
            if getattr(command, "node_aggregate_id", None) != "home" or isinstance(
                command, HARMLESS
            ):
                return command

    def _any_command(self, nodes):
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
                u.page(new_id, node.parent_id, segment_of(node), **here),
                u.page(new_id, node.parent_id, segment_of(node), **here),
                u.shortcut(new_id, node.id, **target, **here),
                s.edit(link.id, **target, at=link.origin, ws=ws),
                u.set_segment(node.id, pick(SEGMENTS), at=node.origin, ws=ws),
                u.set_segment(node.id, pick(SEGMENTS), at=node.origin, ws=ws),
                u.set_segment(node.id, segment_of(other), at=node.origin, ws=ws),
                s.move(node.id, other.id, **here),
                s.move(node.id, other.parent_id, **here),
                pick((s.disable, s.enable, s.enable))(node.id, **here),
                s.retype(node.id, pick(("Site:Teaser", "Site:Shortcut", "Site:Folder")), ws=ws),
            ]
        )


def segment_of(node):
    return node.properties.get("uriPathSegment")


def claims(client, point, workspace="live"):
    """From the content graph alone: for each parent, its documents and what they ask for."""
    families = defaultdict(list)
    for node in s.tree(client.graph, point, workspace):
        if node.node_type_name in DOCUMENTS and not node.has_tag("removed"):
            asked = (node.name if node.parent_id == "root" else segment_of(node)) or node.id
            families[node.parent_id].append((node, asked))
    return families


def scan(families, has_url, spell):
    """(id, site, URL, hidden) for each page, in pre-order. Of equal rivals, any one may win."""

    def below(parent_id, site, path):
        for node, asked in families[parent_id]:
            rivals = [x for x, other in families[parent_id] if other == asked]
            if node is min(rivals, key=lambda x: ("disabled" in x.tags, not has_url(x))):
                own = f"{path}/{quote(asked, safe='')}" if site else ""
                home, page = spell(site or asked)[node.point]
                yield (
                    node.id,
                    site or asked,
                    page.format(own[1:]) if own else home,
                    not node.is_visible,
                )
                yield from below(node.id, site or asked, own)

    return list(below("root", None, ""))


def enabled_claims(client):
    return {
        (node.id, point): (parent_id, asked)
        for point in s.POINTS
        for parent_id, family in claims(client, point).items()
        for node, asked in family
        if "disabled" not in node.tags
    }


def check_that_no_page_was_ousted(before, after, had_url, mirror):
    """Returns how many have withstood a rival that has just come."""
    arrivals = {(key[1], claim) for key, claim in after.items() if before.get(key) != claim}
    withstood = 0
    for id_, point in had_url:
        claim = before.get((id_, point))
        if claim and claim == after.get((id_, point)):
            assert (id_, point) in mirror or (
                claim[0] != "root" and (claim[0], point) not in mirror
            )
            withstood += (point, claim) in arrivals
    return withstood


def described(page):
    return page.node_aggregate_id, page.site, page.url, page.is_hidden


def check_against_scan(client, mirror, spell):
    count = 0
    for workspace in (each.name for each in client.graph.find_workspaces()):
        urls = client.urls.in_workspace(workspace, include_hidden=True)
        losers = {(x.node_aggregate_id, x.point) for x in urls.find_url_conflicts()}
        for point in s.POINTS:
            families = claims(client, point, workspace)
            expected = scan(families, lambda x, losers=losers: (x.id, x.point) not in losers, spell)
            sites = dict.fromkeys(site for _, site, _, _ in expected)
            assert [described(x) for site in sites for x in urls.list_urls(site, point)] == expected
            if workspace == "live":
                assert {described(x) for x in mirror.values() if x.point == point} == set(expected)
                for id_, site, url, _ in expected[::3]:
                    assert urls.resolve_url(url, site).page.node_aggregate_id == id_
            count += len(expected)
    return count


def in_form(form, url):
    return "/".join(quote(unicodedata.normalize(form, unquote(x)), safe="") for x in url.split("/"))


def ask_about(cache, pick, page, workspace):
    scope = {"workspace": workspace, "include_hidden": pick((False, False, True))}
    question = pick(
        [
            ("resolve_url", page.url, page.site),
            ("resolve_url", in_form(pick(("NFC", "NFD")), page.url), page.site),
            ("resolve_url", page.url),
            (
                "resolve_url",
                f"{page.url.removesuffix('.html').rstrip('/')}/news{pick(('.html', '/'))}",
                page.site,
            ),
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


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_urls_equal_a_full_scan_and_no_cached_answer_is_stale(start, treering, monkeypatch, seed):
    workspaces, options = seed % 2 == 0, OPTIONS if seed % 3 != 1 else {}

    def spell(site):
        return (HARBOUR if site == "harbour" else OTHERS) if options else PLAIN

    monkeypatch.setattr(outline, "_LARGE_FAMILY", 2 if seed % 4 > 1 else 100)
    monkeypatch.setattr(outline, "_COMMON_SEGMENT", 6)
    changes, mirror, seen = [], {}, []
    client = start(**u.settings({"recorder": u.recorder(changes)}, **options)).client
    client.send(u.HOME, u.page("a"), u.page("b"), u.page("c", "a"), wait=True)
    editor, cache = UrlEditor(client, seed, workspaces), u.Cache(client)
    pick, survivors, pages = editor.random.choice, 0, 0
    asked, withstood = {}, 0

    for step in range(1, 101):
        if (sent := editor.step()) is None:
            continue
        client.wait_for(sent)
        had_url = set(mirror)
        while changes:
            change = changes.pop(0)
            page = change.before or change.after
            assert mirror.pop((page.node_aggregate_id, page.point), None) == change.before
            if change.after:
                mirror[page.node_aggregate_id, page.point] = change.after
                seen.append(change.after)
        before, asked = asked, enabled_claims(client)
        withstood += check_that_no_page_was_ousted(before, asked, had_url, mirror)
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
            pages += check_against_scan(client, mirror, spell)

    pages += check_against_scan(client, mirror, spell)
    ever = list(dict.fromkeys((page.url, page.site) for page in seen))

    def answers_of(asked):
        preview = asked.urls.in_workspace("live", include_hidden=True)
        return [preview.resolve_url(*each) for each in ever]

    answers, preview = answers_of(client), client.urls.in_workspace("live", include_hidden=True)
    moved = [(x.location, x.page.site) for x in answers if x.outcome == "moved"]
    # The default seeds must have met what they are to check. Another may happen not to.
    assert seed > 2 or (pages > 60 and survivors > 250 and withstood and moved)
    assert {preview.resolve_url(*each).outcome for each in moved} <= {"page"}
    client.replay("urls")
    assert answers_of(client) == answers
    assert answers_of(u.copy_of(client, treering, u.settings(**options))) == answers
