"""The worker's cache of answers."""

import pytest

from projection_worker.content_graph import answers
from projection_worker.content_graph.read_cache import ReadCache
from projection_worker.subscriptions.running import RunningSubscription
from tests import site as s
from tests.site import EN
from treering.v1.errors_pb2 import Refusal


@pytest.fixture
def computed(monkeypatch):
    """The names of the queries that no cache has answered."""
    names, read = [], answers._Asked._read
    monkeypatch.setattr(
        answers._Asked, "_read", lambda *x: names.append(x[0].query.name) or read(*x)
    )
    return names


def title(graph):
    return graph.subgraph(EN).find_node_by_id("a").properties["title"]


def test_a_replica_that_never_catches_up_itself_is_never_stale(site, computed, monkeypatch):
    site.send(s.folder("a", title="Old"))
    monkeypatch.setattr(RunningSubscription, "start", lambda self: None)
    bystander = site.connect(worker_address=site.start_worker().address)
    assert ([title(bystander), title(bystander)], len(computed)) == (["Old", "Old"], 1)
    before = bystander.reads(at=site.client.head())

    site.send(s.edit("a", title="New"))

    assert (title(bystander), title(before)) == ("New", "Old")


def test_answers_from_before_a_rebuild_are_not_used_after_it(site):
    site.send(s.folder("a", title="Right"))
    site.sql("UPDATE nodes SET body = replace(body::text, 'Right', 'Damaged')::json")
    assert title(site.client) == "Damaged"

    site.client.replay("contentGraph")

    assert title(site.client) == "Right"


def test_it_can_be_switched_off(start, computed):
    sandbox = start(read_cache_mib=0)
    sandbox.send(s.folder("a", title="Old"))
    assert ([title(sandbox.client), title(sandbox.client)], len(computed)) == (["Old", "Old"], 2)


def test_it_keeps_the_most_recent_answers_that_fit_its_size():
    cache, reads = ReadCache(100_000), []

    def ask(number, size=5_000):
        answer = Refusal(message="x" * size)
        question = cache.question(Refusal(error=str(number)))
        assert cache.answer(question, 1, Refusal, lambda: reads.append(number) or answer) == answer

    for number in range(100):
        ask(number)
    ask(100, size=90_000), ask(99), ask(90), ask(0)

    assert reads == [*range(100), 100, 0]
    assert 90_000 < cache.size <= 100_000
