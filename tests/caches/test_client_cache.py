"""`client.cache()`."""

import pytest
from structlog.testing import capture_logs

from tests import site as s
from tests.caching import last_sequence
from tests.site import EN
from treering.client import cache as cache_module
from treering.errors import Unauthenticated
from treering.testing import eventually


class Website:
    def __init__(self, sandbox, cache):
        self.sandbox, self.cache, self.rendered = sandbox, cache, []

    def title(self, id_, meanwhile=lambda: None):
        def render(reads):
            self.rendered.append(id_)
            title = reads.subgraph(EN).find_node_by_id(id_).properties["title"]
            meanwhile()
            return title

        return self.cache.get(id_, render)

    def hear_all(self):
        last = last_sequence(self.sandbox.client)
        eventually(lambda: self.cache.sequence >= last)

    def edit(self, id_, title):
        """As somebody else."""
        self.sandbox.connect().send(s.edit(id_, title=title), wait=True)
        self.hear_all()


@pytest.fixture
def web(site):
    site.send(*(s.folder(each, title="Old") for each in "abc"))
    with site.client.cache(max_entries=2) as cache:
        yield Website(site, cache)


def test_entries_stay_until_they_are_flushed_or_pushed_out(web):
    assert [web.title(each) for each in "abab"] == ["Old"] * 4
    web.edit("a", "New")
    assert [web.title(each) for each in "abcba"] == ["New", "Old", "Old", "Old", "New"]
    assert web.rendered == list("ab" + "aca")

    web.sandbox.client.flush(everything=True)
    web.hear_all()
    web.title("a")
    assert web.rendered == list("abaca" + "a")


def test_a_read_that_its_own_flush_has_overtaken_is_not_kept(web):
    assert web.title("a", meanwhile=lambda: web.edit("a", "New")) == "Old"
    assert web.title("a") == "New"

    # A flush by hand has no position of its own.
    web.title("b", meanwhile=lambda: (web.sandbox.client.flush(nodes=["b"]), web.hear_all()))
    web.title("b"), web.title("b")
    assert web.rendered == list("aabb")


def test_a_flush_counts_even_after_its_tags_are_forgotten(web, monkeypatch):
    monkeypatch.setattr(cache_module, "_MOST_FLUSHED_TAGS", 1)
    web.title("a")
    web.edit("a", "New")
    assert web.title("a") == "New"


def test_it_is_bypassed_for_own_writes_and_while_it_hears_nothing(web, monkeypatch):
    web.title("a"), web.title("b")
    monkeypatch.setattr(web.cache, "_hear", lambda response: None)

    web.sandbox.connect().send(s.edit("b", title="Theirs"), wait=True)
    assert web.title("b") == "Old"
    with monkeypatch.context() as silence:
        silence.setattr(cache_module, "_SILENCE_SECONDS", 0)
        assert web.title("b") == "Theirs"

    web.sandbox.client.send(s.edit("a", title="Mine"))
    assert web.title("a") == "Mine"


def test_an_entry_goes_with_its_urls_and_with_tags_of_its_own(treering):
    routed = {
        "Site:Page": {"superTypes": {"Site:Document": True}, "properties": {"uriPathSegment": {}}}
    }
    site = treering(**s.MODEL | {"node_types": s.NODE_TYPES | routed})
    site.send(s.ROOT, s.page("home"), s.page("a", "home", uriPathSegment="old"))
    renderings = []

    def render(reads):
        reads.add_tags("Footer")
        renderings.append(reads.urls.find_url("a", s.EN))
        return len(renderings), renderings[-1]

    with site.client.cache() as cache:
        assert cache.get("menu", render) == cache.get("menu", render) == (1, "/en/old.html")
        site.connect().send(s.edit("a", uriPathSegment="new"))
        count, _ = eventually(lambda: (x := cache.get("menu", render))[1] == "/en/new.html" and x)
        site.client.flush(tags=["Footer"])
        eventually(lambda: cache.get("menu", render)[0] > count)


@pytest.mark.slow
def test_it_comes_back_after_its_stream_was_refused(start, monkeypatch):
    monkeypatch.setattr(cache_module, "_RETRY_SECONDS", 0.05)
    tokens = {"web": {"grants": [{"rights": ["read"]}]}}
    site = start(tokens=tokens)
    site.send(s.folder("a", title="Old"))
    client = site.connect_as("web")
    with client.cache() as cache, capture_logs() as logs:
        web = Website(site, cache)
        assert web.title("a") == "Old"
        site.set_tokens({})
        eventually(lambda: any("bypassed" in each["event"] for each in logs))
        with pytest.raises(Unauthenticated):
            web.title("a")
        site.send(s.edit("a", title="New"))

        site.set_tokens(tokens)
        web.hear_all()
        web.rendered.clear()
        assert (web.title("a"), web.title("a"), web.rendered) == ("New", "New", ["a"])
        assert sum("bypassed" in each["event"] for each in logs) == 1

        client.close()
        eventually(lambda: cache._is_closed)
