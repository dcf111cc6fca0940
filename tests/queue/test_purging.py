import asyncio
import threading
from datetime import timedelta

import psycopg
import pytest

from projection_worker.publishing.flush_feed import FlushFeed
from projection_worker.purging import runner
from projection_worker.purging.progress import Progress
from projection_worker.purging.runner import chunked
from tests.queue.helpers import run_command
from tests.queue.receiver import SECRET
from tests.site import EN, MODEL, edit, folder
from treering import DeliveryFailed, Purger
from treering.model.cache_tags import everything_tag
from treering.testing import eventually


class Cache:
    def __init__(self):
        self.entries, self.purges = {}, []
        self.is_up = threading.Event()
        self.is_up.set()


class CachePurger(Purger):
    def purge(self, tags):
        cache = self.context.services["cache"]
        if not cache.is_up.is_set():
            raise ConnectionError("the cache is down")
        cache.entries = {k: x for k, x in cache.entries.items() if x.isdisjoint(tags)}
        cache.purges.append(list(tags))


def with_cache(cache, **settings):
    purger = {"class": CachePurger, "repeatAfter": "1h", **settings}
    return {"services": {"cache": cache}, "purgers": {"cache": purger}}


def tags_of(site, id_):
    reads = site.client.reads()
    reads.subgraph(EN).find_node_by_id(id_)
    return set(reads.cache_tags)


def state(site):
    return site.client.queue.summary().purgers[0]


def settle(site):
    eventually(lambda: state(site).waiting == 0)


def repeat_now(site):
    skip_delay = "UPDATE treering_worker.purgers SET repeat_at = now()"
    eventually(lambda: site.sql(skip_delay) or state(site).unrepeated == 0)


@pytest.mark.slow
def test_a_page_whose_rendering_overlaps_an_edit_ends_up_fresh(start):
    site = start(**with_cache(cache := Cache()))
    site.send(folder("a"), folder("b"))
    settle(site)
    repeat_now(site)
    cache.entries["b"] = tags_of(site, "b")

    rendered = tags_of(site, "a")
    site.send(edit("a", title="New"))
    settle(site)
    cache.entries["a"] = rendered
    assert state(site).unrepeated > 0

    repeat_now(site)
    assert cache.entries.keys() == {"b"}


def test_flushes_that_a_worker_left_unpurged_are_purged_once_each_in_chunks(start):
    site = start(**with_cache(cache := Cache(), chunkSize=3))
    site.send(folder("a"))
    settle(site)
    cache.is_up.clear()
    cache.purges.clear()
    before = site.client.head()
    for number in range(3):
        site.send(edit("a", rank=number), folder(f"f{number}"))
    eventually(lambda: state(site).error == "ConnectionError: the cache is down")
    flushed = {x for each in site.client.flushes(None, before, follow=False) for x in each.tags}
    site.worker.stop()
    # As a worker leaves it that was killed a while ago.
    site.sql("UPDATE treering_worker.purgers SET holder = 'killed', retry_at = now()")

    cache.is_up.set()
    site.restart_worker()
    site.start_worker()
    settle(site)
    assert sorted(tag for chunk in cache.purges for tag in chunk) == sorted(flushed)
    assert (max(map(len, cache.purges)), state(site).error) == (3, "")


@pytest.mark.slow
def test_a_purger_that_missed_flushes_which_are_no_longer_kept_purges_everything(start):
    site = start(**with_cache(cache := Cache()))
    settle(site)
    site.configure(**MODEL)
    site.restart_worker()
    site.send(folder("a"))
    with psycopg.connect(site.database_url, autocommit=True) as connection:
        list(FlushFeed(connection, "default").drop_old(timedelta(0)))

    cache.purges.clear()
    site.configure(**MODEL, **with_cache(cache))
    site.restart_worker()
    settle(site)
    assert cache.purges == [[everything_tag("default")]]


@pytest.mark.slow
def test_a_refused_chunk_is_sent_again_after_retry_after_and_no_redirect_is_followed(
    start, receiver
):
    webhook = {"url": f"{receiver.url}/purge", "secret": SECRET}
    site = start(purgers={"cdn": {"webhook": webhook, "chunkSize": 2, "repeatAfter": "1h"}})
    settle(site)
    receiver.requests.clear()
    receiver.answers += [(200, {}), (302, {"location": "/other"}), (429, {"retry-after": "1"})]
    site.send(folder("a"))
    settle(site)

    first, redirected, refused, accepted, *rest = receiver.requests
    assert redirected.json["data"] == refused.json["data"] == accepted.json["data"]
    assert first.json["data"] not in [each.json["data"] for each in (accepted, *rest)]
    assert accepted.at - refused.at >= 1
    assert {(x.path, x.json["type"]) for x in receiver.requests} == {("/purge", "cache.purge")}


@pytest.mark.slow
def test_410_stops_a_webhook_purger_which_then_goes_on_where_it_was(start, receiver):
    webhook = {"url": receiver.url, "secret": SECRET}
    site = start(purgers={"cdn": {"webhook": webhook, "repeatAfter": "1h"}})
    settle(site)
    receiver.requests.clear()
    receiver.answers.append((410, {}))
    site.send(folder("a"))
    eventually(lambda: state(site).stopped_at and state(site).failing_since)
    with psycopg.connect(site.database_url, autocommit=True) as replica:
        replica.execute("UPDATE treering_worker.purgers SET held_until = now(), retry_at = now()")
        assert not Progress(replica, "default", "cdn", "replica").hold()
    assert "treering queue resume --purger cdn" in run_command(site)

    assert run_command(site, "resume", "--purger", "cdn") == "cdn is resumed.\n"
    settle(site)
    refused, accepted = receiver.requests
    assert refused.json["data"] == accepted.json["data"]
    assert (state(site).stopped_at, state(site).failing_since) == (None, None)


@pytest.mark.slow
def test_whatever_a_purger_raises_fails_that_call_alone(start):
    class Unspeakable(BaseException):
        def __str__(self):
            raise self

    mishaps = [asyncio.CancelledError(), Unspeakable(), DeliveryFailed("Busy", retry_after=None)]

    class Unlucky(Purger):
        def purge(self, tags):
            if mishaps:
                raise mishaps.pop()

    site = start(purgers={"unlucky": {"class": Unlucky}})
    eventually(lambda: not mishaps)
    settle(site)
    assert state(site).error == ""


def test_a_call_that_ends_after_the_feed_has_skipped_ahead_does_not_go_back(site):
    with psycopg.connect(site.database_url, autocommit=True) as connection:
        progress = Progress(connection, "default", "cdn", "worker")
        progress.set_up()
        assert progress.hold()
        skipped_to = progress.read().purged
        for is_repeat in (False, True):
            progress.advance(skipped_to - 1, is_repeat, timedelta(seconds=5))
        assert progress.read()[:3] == (skipped_to,) * 3


def test_a_chunk_is_bounded_in_tags_and_in_bytes():
    tags = ["a", "b", "c", "long-one", "d", "longer-than-a-chunk"]
    assert list(chunked(tags, 2, 10)) == [["a", "b"], ["c"], ["long-one"], ["d"], [tags[-1]]]


@pytest.mark.slow
def test_a_purger_that_hangs_keeps_its_hold_and_is_built_anew_after_its_timeout(start, monkeypatch):
    monkeypatch.setattr(runner, "_RENEW_SECONDS", 0)
    built, purged, gate = [], [], threading.Event()

    class Hanging(Purger):
        def __init__(self, context):
            built.append(self)

        def purge(self, tags):
            if self is built[0]:
                purged.append(None)
                gate.wait(60)
                tags.clear()
            purged.extend(tags)

    site = start(purgers={"cdn": {"class": Hanging, "timeout": "1500ms"}})
    of_its_absence = tags_of(site, "a")
    site.client.send(folder("a"))
    eventually(lambda: purged)
    held_until = "SELECT held_until FROM treering_worker.purgers"
    first = site.sql(held_until)
    eventually(lambda: site.sql(held_until) > first)
    assert len(built) == 1

    eventually(lambda: of_its_absence & set(purged))
    settle(site)
    gate.set()
    assert (len(built), state(site).error) == (2, "")
