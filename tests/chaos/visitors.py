"""Caches in front of pages that hardly change, so that no later edit hides a missed flush.

A notice is posted once. The other two pages change only with the configuration.
"""

import threading
import time
from contextlib import ExitStack, suppress
from functools import partial

from tests import site as s
from tests.chaos import site
from tests.chaos.history import Sighting
from tests.chaos.holdings import logged_requests
from tests.chaos.site import LEDGER
from tests.chaos.timeline import number_of
from treering import NodeFilter

ADDRESS, TEASERS = CONFIGURED_PAGES = "address", "teasers"

# A purger's lease and a dead replica's last heartbeat both run out well within this.
_CATCH_UP_SECONDS = 30
_NOT_CACHED = "nothing, or no answer"


def notice(number):
    return f"notice-{number}"


def render(page, reads):
    subgraph = reads.subgraph(s.FR, LEDGER)
    if page == TEASERS:
        return subgraph.count_child_nodes("home", NodeFilter(node_types="Site:Teaser"))
    urls = reads.urls.in_workspace(LEDGER)
    if page == ADDRESS:
        return urls.find_url("news", s.FR).split("/")[2]
    return bool(subgraph.find_node_by_id(page)), bool(urls.find_url(page, s.FR))


class Edge:
    """A CDN: it knows nothing of positions, and keeps a page until one of its tags is purged."""

    def __init__(self, client, purged_tags):
        self._client = client
        self._purged_tags = purged_tags
        self._entries = {}

    def get(self, page, render):
        if page in self._entries:
            value, tags, purged_before = self._entries[page]
            if tags.isdisjoint(self._purged_tags[purged_before:]):
                return value
        purged_before, reads = len(self._purged_tags), self._client.reads()
        value = render(reads)
        self._entries[page] = value, set(reads.cache_tags), purged_before
        return value


class Visitors:
    def __init__(self, crew, cluster):
        self.posted = 0
        self._crew = crew
        self._cluster = cluster
        self._lock = threading.Lock()
        self._caches = {
            "A client's cache": crew.keep(crew.persist(crew.client().cache)),
            "A purged cache": Edge(crew.client(), crew.history.purged_tags),
        }

    def start(self):
        self._crew.spawn(self._keep_posting, self._crew.client())
        self._crew.spawn(self._keep_visiting)

    def new_notice(self):
        """Its id, which is also that of its request, and the command that posts it."""
        with self._lock:
            self.posted += 1
            return notice(self.posted), site.create(notice(self.posted), "board")

    def notices_around(self, lost_events):
        """Those among the events, the newest, and the next two."""
        lost = {x.request_id for x in lost_events if number_of(x.request_id, "notice")}
        return lost | {notice(self.posted + each) for each in range(3)}

    def visit(self, page):
        """What each cache shows, or nothing if one cannot answer."""
        with self._crew.trying_to_read():
            return [cache.get(page, partial(render, page)) for cache in self._caches.values()]
        return []

    def visit_configured_pages(self):
        return all(map(self.visit, CONFIGURED_PAGES))

    def shows(self, notice):
        return set(self.visit(notice)) == {(True, True)}

    def _keep_posting(self, client):
        crew, chance = self._crew, self._crew.chance("poster")
        for number in crew.writing_turns("poster", 1.5):
            crew.send(client, *self.new_notice())
            # It is refused if a failover has lost that notice.
            earlier = notice(max(1, self.posted - chance.randrange(5)))
            crew.send(client, f"amendment-{number}", site.edit(earlier, title=str(number)))

    def _keep_visiting(self):
        for _ in self._crew.turns("visitor", 0.3):
            # Also the next one, whose absence is cached too.
            for page in (*CONFIGURED_PAGES, notice(self.posted), notice(self.posted + 1)):
                self.visit(page)

    def audit(self, pages):
        """Holds every cache against the log and the configuration, once it has had its time."""
        expected, history = self._truth(pages), self._crew.history
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        with ExitStack() as stack:
            lookups = {name: partial(_cached, cache) for name, cache in self._caches.items()}
            for worker in self._cluster.workers:
                client = stack.enter_context(self._cluster.client(worker=worker, timeout=5))
                lookups[worker.name] = partial(_fresh, client)
            for name, look_up in lookups.items():
                for page, value in expected.items():
                    found = self._watch(partial(look_up, page), value, deadline)
                    history.sightings.append(Sighting(name, page, found, value))

    def _truth(self, pages):
        calls, release = self._crew.history.calls, self._cluster.release
        answered = [each for each in sorted(pages) if each in calls and calls[each].position]
        with self._cluster.log_database.connect() as connection:
            kept = logged_requests(connection, answered)
        return {ADDRESS: release.host, TEASERS: int(release.folders_are_teasers)} | {
            each: (each in kept, each in kept) for each in answered
        }

    def _watch(self, look_up, expected, deadline):
        while True:
            found = _NOT_CACHED
            with self._crew.trying_to_read():
                found = look_up()
            if found == expected or time.monotonic() > deadline:
                return found
            time.sleep(0.1)


def _fresh(client, page):
    return render(page, client.reads())


def _cached(cache, page):
    """A cache that is bypassed proves nothing, and must not stay so."""
    cache.get(page, partial(render, page))
    with suppress(_Miss):
        return cache.get(page, _miss)
    return _NOT_CACHED


class _Miss(Exception):
    pass


def _miss(_reads):
    raise _Miss
