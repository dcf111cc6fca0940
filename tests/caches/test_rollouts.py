"""Replicas with different configurations give different answers, and flush different tags."""

from tests import site as s
from tests.access.rpcs import grant, token
from treering import NodeFilter
from treering.testing import eventually

FOLDER = s.NODE_TYPES["Site:Folder"]
OLD = s.NODE_TYPES | {"Site:Teaser": {"abstract": True}}
NEW = OLD | {
    "Site:Folder": FOLDER | {"superTypes": FOLDER.get("superTypes", {}) | {"Site:Teaser": True}}
}


def teasers(reads):
    return reads.subgraph(s.EN).count_child_nodes("root", NodeFilter(node_types="Site:Teaser"))


def test_promise_6_what_an_old_replica_answered_during_a_rollout_is_flushed(start):
    site = start(node_types=OLD)
    site.send(s.folder("a"))
    old, client = site.worker, site.client
    with client.cache() as cache:
        site.configure(**s.MODEL | {"node_types": NEW}, projections={"urls": None})
        heard = cache.sequence
        new = site.start_worker()
        eventually(lambda: cache.sequence > heard)
        assert cache.get("teasers", teasers) == 0

        # Whichever replica applies it, its tags may miss the other's answers.
        heard = cache.sequence
        site.send(s.edit("a", title="Changed"))
        assert all(x.everything for x in client.flushes(after_sequence=heard, follow=False))
        eventually(lambda: cache.sequence > heard)
        assert cache.get("teasers", teasers) == 0

        site.worker = old
        site.restart_worker()
        eventually(lambda: cache.get("teasers", teasers) == 1)
        new.stop()

        heard = cache.sequence
        site.send(s.edit("a", title="Changed again"))
        assert not list(client.flushes(after_sequence=heard, follow=False))[-1].everything


def test_promise_6_a_cache_drops_what_its_token_may_no_longer_see(start):
    def names(reads):
        return [each.name for each in reads.find_workspaces()]

    site = start(tokens={"site": token(grant("read"))})
    site.send(s.fork("draft"))
    with site.connect_as("site").cache() as cache:
        assert cache.get("workspaces", names) == ["draft", "live"]
        site.set_tokens({"site": token(grant("read", workspaces=["live"]))})
        eventually(lambda: cache.get("workspaces", names) == ["live"])
