"""`send_all` sends whatever becomes of its result, and the client's streams begin at the call."""

import itertools
import threading

import pytest

from tests import site as s
from treering.client import bulk
from treering.testing import eventually


@pytest.fixture(scope="module")
def site(shared):
    sandbox = shared(**s.MODEL)
    sandbox.send(s.ROOT)
    return sandbox


@pytest.fixture
def folders(request):
    """Commands for folders that no other test of the shared site makes."""
    prefix = f"f{abs(hash(request.node.name))}"
    return lambda numbers: (s.folder(f"{prefix}-{number}") for number in numbers)


@pytest.mark.parametrize("source", [list, iter])
def test_all_is_sent_when_the_result_is_dropped(site, folders, source, monkeypatch):
    monkeypatch.setattr(bulk, "_MOST_UNREAD", 3)
    before = site.client.head()
    site.client.send_all(source(folders(range(20))))
    assert site.client.head() == before + 20


def test_a_list_is_sent_before_the_call_returns(site, folders):
    before = site.client.head()
    outcomes = site.client.send_all(list(folders(range(3))))
    assert site.client.head() == before + 3
    assert [each.position - before for each in outcomes] == [1, 2, 3]


def test_an_unread_stream_goes_on_and_closing_waits_for_it(site, folders, monkeypatch):
    monkeypatch.setattr(bulk, "_MOST_UNREAD", 3)
    before = site.client.head()
    with site.connect() as client:
        outcomes = client.send_all(folders(range(20)))
        eventually(lambda: site.client.head() > before)
    assert site.client.head() == before + 20
    assert len(list(outcomes)) == 20


@pytest.mark.parametrize("source", [list, iter])
def test_only_a_refusal_that_nobody_reads_is_logged(site, folders, source, caplog):
    site.client.send_all(source(folders([1, 1, 2])))
    (refused,) = site.client.send_all(source(folders([1])))
    assert refused.name == "NodeAggregateCurrentlyExists"
    (told,) = [each.getMessage() for each in caplog.records if each.name == bulk.__name__]
    assert "request 2 was refused: NodeAggregateCurrentlyExists" in told


def test_a_failing_source_is_raised_to_a_reader_and_logged_without_one(site, folders, caplog):
    def failing(number):
        yield from folders([number])
        raise OSError("unreadable")

    outcomes = site.client.send_all(failing(1))
    assert next(outcomes).event_count == 1
    with pytest.raises(OSError, match="unreadable"):
        next(outcomes)
    site.client.send_all(failing(2))
    (told,) = [each.getMessage() for each in caplog.records if each.name == bulk.__name__]
    assert told == "send_all: failed after 1 requests: OSError('unreadable')"


def test_answers_pile_up_only_so_far(monkeypatch):
    monkeypatch.setattr(bulk, "_MOST_UNREAD", 3)
    made = []
    sending = bulk.BulkSend((made.append(x) or x for x in itertools.count()), lambda: None)
    for taken in range(20):
        eventually(lambda taken=taken: len(made) >= taken + 4)
        assert len(made) == taken + 4
        assert sending.take() == taken
    sending.stop()


def test_leaving_the_loop_stops_the_sending(site, folders):
    has_left, has_ended = threading.Event(), threading.Event()

    def source():
        try:
            yield from folders([0])
            has_left.wait(30)
            yield from folders(itertools.count(1))
        finally:
            has_ended.set()

    for sent in site.client.send_all(source()):
        position = sent.position
        break
    has_left.set()
    assert has_ended.wait(30)
    assert site.client.head() == position


def test_flushes_and_events_count_from_the_call(site, folders):
    site.client.wait_for(head := site.client.head())
    flushes, events = site.client.flushes(), site.client.events(head - 1)
    sent = site.send(*folders([1]))
    site.send(*folders([2]))
    assert next(flushes).position == sent.position
    assert [envelope.position for _, envelope in events] == [head]
