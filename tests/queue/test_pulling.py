import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from projection_worker.queue.leases import Leases
from tests.queue.helpers import ORDERS, data, drain, let_time_pass, summary
from tests.staging import wait_for_blocked_session
from treering import ItemStatus
from treering._server.config.queue import unconfigured
from treering._server.runtime import waiting


def test_an_item_whose_taker_crashed_comes_again_with_the_same_id(site, queue):
    queue.trigger("shop", "ordered", 1)
    (first,) = queue.pull("mail")
    assert queue.pull("mail") == []

    let_time_pass(site)
    (second,) = queue.pull("mail", lease_seconds=30)
    assert (second.id, second.attempt) == (first.id, 2)
    assert queue.acknowledge(first) == queue.extend_lease(first) == 0

    assert queue.extend_lease(second, lease_seconds=3600) == 1
    assert queue.item(second.id).due_at > datetime.now(UTC) + timedelta(minutes=50)
    assert queue.acknowledge(second) == 1


def test_failures_back_off_and_end_in_an_error_that_frees_the_line(start):
    site = start(subscribers={"mail": {"events": ORDERS, "attempts": 3, "retryDelay": "10m"}})
    queue = site.client.queue
    for number in (1, 2):
        queue.trigger("shop", "ordered", number, key="a")

    for minutes in (10, 20):
        (message,) = queue.pull("mail", 10)
        queue.fail(message, reason="The server is full.")
        delay = queue.item(message.id).due_at - datetime.now(UTC)
        assert minutes - 1 < delay / timedelta(minutes=1) <= minutes * 1.25
        assert queue.pull("mail", 10) == []
        let_time_pass(site)
    assert data(queue.pull("mail", 10)) == [1]
    let_time_pass(site)

    assert data(drain(queue, "mail")) == [2]
    item = queue.item(message.id)
    assert (item.status, item.message.attempt) == (ItemStatus.ERROR, 3)
    assert item.reason == "It was not acknowledged within its lease."


@pytest.mark.slow
def test_replicas_share_the_work_and_keep_each_key_in_order(site, queue):
    other = site.connect(worker_address=site.start_worker().address).queue
    sent = [(random.Random(number).choice("abcdefgh"), number) for number in range(120)]
    handled = []

    def work(queue):
        while len(handled) < len(sent):
            for message in queue.pull("mail", 3, wait_seconds=0.1):
                handled.append((message.key, message.data))
                assert queue.acknowledge(message) == 1

    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(work, each) for each in (queue, other, queue, other)]
        for key, number in sent:
            queue.trigger("shop", "ordered", number, key=key)
    for each in workers:
        each.result()
    assert sorted(handled, key=lambda each: each[0]) == sorted(sent)


def test_two_takers_never_get_one_item_and_neither_waits(site, queue):
    for number in (1, 2):
        queue.trigger("shop", "ordered", number)
    with psycopg.connect(site.database_url, autocommit=True) as other, other.transaction():
        assert data(
            Leases(other, "default", unconfigured("mail")).claim(1, timedelta(minutes=1))
        ) == [1]
        assert data(queue.pull("mail", 10)) == [2]


@pytest.mark.slow
def test_a_worker_that_froze_in_the_middle_of_a_claim_is_cut_off(site, queue):
    queue.trigger("shop", "ordered", 1)
    # Only a session that is named like one of Treering's own is ever ended.
    name = "treering-0123456789abcdef"
    silent = "INSERT INTO treering_worker.processes VALUES (%s, now() - interval '1h', '{}')"
    site.sql(silent, [name])
    with closing(psycopg.connect(site.database_url, application_name=name)) as frozen:
        frozen.execute("SELECT")
        assert data(Leases(frozen, "default", unconfigured("mail")).claim(1, timedelta(1))) == [1]
        assert data(site.connect(timeout=30, retry_seconds=0).queue.pull("mail")) == [1]


def test_an_item_set_aside_just_as_its_turn_comes_is_not_forgotten(site, queue):
    for number in (1, 2):
        queue.trigger("shop", "ordered", number, key="a")
    (first,) = queue.pull("mail")
    with psycopg.connect(site.database_url, autocommit=True) as other, ThreadPoolExecutor() as pool:
        with other.transaction():
            assert (
                Leases(other, "default", unconfigured("mail")).claim(1, timedelta(minutes=1)) == []
            )
            acknowledged = pool.submit(queue.acknowledge, first)
            wait_for_blocked_session(site.database_url)
        assert acknowledged.result() == 1
    assert data(drain(queue, "mail")) == [2]


def test_an_item_queued_as_a_taker_falls_idle_wakes_it_on_any_replica(site, queue, monkeypatch):
    publisher = site.connect(worker_address=site.start_worker().address).queue
    look = Leases.seconds_until_due

    def look_just_too_early(self):
        seconds = look(self)
        monkeypatch.setattr(Leases, "seconds_until_due", look)
        publisher.trigger("shop", "ordered", 1)
        return seconds

    monkeypatch.setattr(Leases, "seconds_until_due", look_just_too_early)
    monkeypatch.setattr(waiting, "POLL_SECONDS", 60)
    impatient = site.connect(timeout=30, retry_seconds=0).queue
    assert data(impatient.pull("mail", wait_seconds=60)) == [1]


def test_items_come_oldest_first_in_responses_that_any_client_can_take(queue):
    for number in range(5):
        queue.trigger("shop", "ordered", [number, "x" * 900_000])
    pulls = [queue.pull("mail", 1000) for _ in range(2)]
    assert [[each.data[0] for each in pulled] for pulled in pulls] == [[0, 1, 2], [3, 4]]


def test_a_long_line_is_passed_over_once_and_holds_up_no_other_item(site, queue):
    site.sql(
        "INSERT INTO treering_worker.queue_items "
        "(repository, subscriber, module, event, key, data, publisher, depth) "
        "SELECT 'default', 'mail', 'shop', 'ordered', 'a', n, 'editor', 0 "
        "FROM generate_series(1, 3000) AS n"
    )
    queue.trigger("shop", "ordered", "other")
    assert data(queue.pull("mail") + queue.pull("mail")) == [1, "other"]

    due = "SELECT count(due_at) FROM treering_worker.queue_items WHERE status = 'queued'"
    assert (site.sql(due), summary(queue, "mail").queued) == ([(0,)], 2999)
