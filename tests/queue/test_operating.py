import json
from datetime import timedelta
from functools import partial

import psycopg
import pytest

from projection_worker.queue.items import Items
from tests.queue.helpers import ORDERS, data, drain, run_command, summary
from treering import ItemStatus, errors


def test_the_command_line_lists_shows_retries_and_drops(start):
    site = start(subscribers={"mail": {"events": ORDERS, "attempts": 1}})
    queue = site.client.queue
    run = partial(run_command, site)
    for number in range(3):
        run("trigger", "shop", "ordered", f'{{"order": {number}}}', "--author", "editor")
    first, second = queue.pull("mail", 2)
    queue.fail(first, second, reason="Mailbox \x1b[31mfull")

    assert run().splitlines()[1].split()[:6] == ["mail", "pull", "1", "0", "2", "0"]
    listed = run("list", "--status", "error").splitlines()[1:]
    assert [line.split()[0] for line in listed] == [first.id, second.id]
    assert listed[0].endswith("Mailbox \\u001b[31mfull")
    assert len(run("--json", "list", "--limit", "2").splitlines()) == 2
    assert 'data: {"order":0}' in run("show", first.id)
    assert json.loads(run("show", first.id, "--json"))["publisher"] == "editor"
    with pytest.raises(errors.RepositoryNotFound):
        run("--repository", "other", "drop", first.id)

    assert run("retry", first.id) == "Items queued again: 1.\n"
    assert run("drop", "--subscriber", "mail", "--status", "error") == "Items dropped: 1.\n"
    assert data(drain(queue, "mail")) == [{"order": 0}, {"order": 2}]


def test_dropping_the_first_of_a_line_lets_the_next_come(queue):
    for number in (1, 2):
        queue.trigger("shop", "ordered", number, key="a")
    (first,) = queue.pull("mail", 10)
    with pytest.raises(errors.ItemNotFound):
        queue.drop(first.id, "1-00000000")
    with pytest.raises(errors.InvalidArgumentException, match="status"):
        queue.drop(subscriber="mail")
    with pytest.raises(errors.InvalidArgumentException, match="either"):
        queue.drop()

    assert queue.drop(first.id) == 1
    assert queue.acknowledge(first) == 0
    assert data(drain(queue, "mail")) == [2]


def test_more_items_than_a_page_holds_are_listed_retried_and_dropped(site, queue):
    site.sql(
        "INSERT INTO treering_worker.queue_items (repository, subscriber, module, event, data, "
        "publisher, depth, status, reason, due_at, finished_at) "
        "SELECT 'default', name, 'shop', 'ordered', n, 'editor', 0, 'error', 'No.', NULL, now() "
        "FROM generate_series(1, 1100) AS n, unnest('{mail,stock}'::text[]) AS name"
    )
    assert len({each.message.id for each in queue.items("mail")}) == 1100
    assert queue.retry(subscriber="mail") == 1100
    assert queue.drop(subscriber="mail", status=ItemStatus.QUEUED) == 1100
    assert (summary(queue, "mail").queued, summary(queue, "stock").error) == (0, 1100)


def test_tidying_drops_only_what_has_been_done_for_long(site, queue):
    for number in range(3):
        queue.trigger("shop", "ordered", number)
    old, recent = queue.pull("mail", 2)
    queue.acknowledge(old, recent)
    aging = "UPDATE treering_worker.queue_items SET finished_at = now() - %s WHERE data = '0'"
    site.sql(aging, [timedelta(days=2)])
    with psycopg.connect(site.database_url, autocommit=True) as connection:
        list(Items(connection, "default").drop_old())

    assert [each.message.id for each in queue.items(status=ItemStatus.DONE)] == [recent.id]
    assert data(drain(queue, "mail")) == [2]


def test_an_unknown_subscriber_is_refused_with_those_that_exist(queue):
    for ask in (
        queue.pull,
        lambda name: list(queue.items(name)),
        lambda name: queue.retry(subscriber=name),
        lambda name: queue.drop(subscriber=name, status=ItemStatus.ERROR),
    ):
        assert not ask("mail")
        with pytest.raises(errors.SubscriberNotFound, match=r"'search'\. There are: mail\."):
            ask("search")

    queue.trigger("shop", "ordered")
    queue.unsubscribe("mail", "shop", "ordered")
    assert len(drain(queue, "mail")) == 1
