"""A row costs a step no statement of its own, even when the site has outgrown the cache."""

from functools import partial

import pytest

from tests import site as s
from tests.flows.shop import counts, flow, ingest, mapping, numbered, step
from treering._server.graph.stored import StoredGraph

pytestmark = pytest.mark.slow

ROWS = 60
SAME_EMAIL = {
    "matchRulesets": [{"weight": 1, "matchRules": [{"entityPropertyPath": "email"}]}],
    "thresholds": [{"score": 1, "action": "merge"}],
}
PAIRS = "id,email\n" + "".join(f"{n},{n // 2}@example.com\n" for n in range(ROWS))


@pytest.fixture
def reads(monkeypatch):
    """The names of the statements by which any graph is read."""
    names, rows = [], StoredGraph.rows
    monkeypatch.setattr(StoredGraph, "rows", lambda x, *y: names.append(y[0]) or rows(x, *y))
    return names


def graph_of(sandbox):
    sandbox.worker.stop()
    return sandbox.command_service.service.repositories["default"].writer.workbench.graph


def forget_after_each_commit(graph, monkeypatch):
    monkeypatch.setattr(graph, "committed", lambda state: None)


def test_promise_8_no_step_reads_row_by_row(open_shop, reads, monkeypatch):
    customers = flow(
        ingest(),
        mapping("Shop:Customer", {"email": "email"}),
        step("mastering", targetEntityType="Shop:Customer", matchOptions=SAME_EMAIL),
    )
    shop = open_shop(customers=customers, raw=flow(ingest(onMissing="remove", maxMissingShare=1)))
    forget_after_each_commit(graph_of(shop.sandbox), monkeypatch)

    def most_repeated_read(run):
        reads.clear()
        assert not any(each.error_count for each in run().step_responses)
        return max(map(reads.count, set(reads) - {"workspace"}))

    assert most_repeated_read(partial(shop.run, "customers", PAIRS)) < ROWS / 2
    shop.run("raw", "id\n" + "".join(f"x{n}\n" for n in range(ROWS)))
    head = shop.client.head()
    assert most_repeated_read(partial(shop.run, "raw", "id\nx0\n")) < ROWS / 2
    removals = [x for x, _ in shop.client.events(head) if type(x).__name__.endswith("WasRemoved")]
    assert len(removals) == ROWS - 1


def test_a_cache_that_reads_have_filled_makes_room(open_shop, reads):
    shop = open_shop(raw=flow(ingest()))
    graph = graph_of(shop.sandbox)
    shop.run("raw", numbered(ROWS))
    graph.forget()
    graph.weigh(graph._cache_bytes + 1)
    reads.clear()
    assert counts(shop.run("raw", numbered(ROWS))) == (ROWS, ROWS, 0)
    assert reads.count("aggregates") < ROWS / 2


def test_removals_ask_for_children_only_where_there_may_be_some(site, reads, monkeypatch):
    forget_after_each_commit(graph_of(site), monkeypatch)
    site.client.send(*(s.folder(f"n{n}") for n in range(ROWS)), s.folder("old", "n0"))
    reads.clear()
    site.client.send(s.folder("new", "n1"), *(s.remove(f"n{n}") for n in range(ROWS)))
    assert reads.count("children_forwards") < ROWS / 2
    # Their ids are free, so the children have gone too.
    site.client.send(s.folder("old"), s.folder("new"))
