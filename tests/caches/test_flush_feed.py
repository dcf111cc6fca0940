"""The stream of flushes, and flushing by hand."""

from collections import deque
from datetime import timedelta

import psycopg
import pytest

from projection_worker.publishing.flush_feed import FlushFeed
from tests import site as s
from tests.caching import Cached, last_sequence
from tests.site import EN
from treering import errors
from treering._server.postgres.connections import Connection
from treering.v1.flush_service_pb2 import StreamFlushesRequest
from treering.v1.flush_service_pb2_grpc import FlushServiceStub


def after(client, sequence):
    return list(client.flushes(after_sequence=sequence, follow=False))


def test_the_stream_resumes_without_gap_or_repeat_across_a_restart(site):
    start = last_sequence(site.client)
    stream = site.client.flushes(after_sequence=start)
    positions = [site.send(s.folder("a")).position]
    heard = [next(stream)]

    site.worker.stop()
    positions += [site.client.send(s.folder(each)).position for each in "bc"]
    site.restart_worker()
    heard += [next(stream), next(stream)]

    assert [(x.sequence, x.position) for x in heard] == list(enumerate(positions, start + 1))
    assert after(site.client, heard[0].sequence) == heard[1:]


def test_a_client_that_fell_too_far_behind_is_told_to_drop_everything(site):
    behind = last_sequence(site.client)
    position = site.send(s.folder("a")).position
    with psycopg.connect(site.database_url, autocommit=True) as connection:
        deque(FlushFeed(connection, "default").drop_old(timedelta(0)))

    for start in ({"after_sequence": behind}, {"after_position": 0}, {"after_sequence": 10**6}):
        (flush,) = site.client.flushes(**start, follow=False)
        assert (flush.everything, flush.sequence, flush.position) == (True, behind + 1, position)
    assert after(site.client, behind + 1) == []


@pytest.mark.slow
def test_changed_node_types_or_dimensions_flush_everything_once(site):
    entry = Cached(site.client, lambda reads: reads.subgraph(EN).find_node_by_id("root"))
    more_types = {"node_types": s.NODE_TYPES | {"Site:Video": {}}}
    more_points = more_types | {"dimensions": {"language": {"values": {"en": {}, "it": {}}}}}
    for change, count in (({}, 0), (more_types, 1), (more_points, 1)):
        sequence = last_sequence(site.client)
        site.configure(**s.MODEL | change, projections={"urls": None})
        site.restart_worker()
        site.start_worker().stop()

        flushes = after(site.client, sequence)
        assert [x.everything and entry.tags >= set(x.tags) for x in flushes] == [True] * count


def test_flushing_by_tag_node_or_everything(site):
    site.send(s.page("a"), s.text("t", "a"), s.page("b"), s.fork("draft"))
    client = site.client
    pages = {
        f"{ws} {id_}": Cached(
            client, lambda x, ws=ws, id_=id_: x.subgraph(EN, ws).find_subtree(id_)
        )
        for ws in ("live", "draft")
        for id_ in "ab"
    }

    def hit(**what):
        sequence = last_sequence(client)
        count = client.flush(**what)
        tags = [tag for each in after(client, sequence) for tag in each.tags]
        assert count == len(tags)
        return [name for name, each in pages.items() if each.tags.intersection(tags)]

    assert hit(nodes=["t"]) == ["live a", "draft a"]
    assert hit(nodes="t", workspace_name="draft") == ["draft a"]
    assert hit(everything=True) == list(pages)
    assert hit(nodes=["unknown"]) == hit(tags="Template_footer") == []
    assert after(client, last_sequence(client) - 1)[0].tags == ("Template_footer",)

    for what, error, message in [
        ({}, errors.InvalidArgumentException, "Name a tag"),
        ({"tags": ["a\r\nb"]}, errors.InvalidArgumentException, "is no cache tag"),
        ({"nodes": ["a"] * 1_001}, errors.LimitExceeded, "1,000"),
        ({"nodes": ["a"], "workspace_name": "nowhere"}, errors.WorkspaceDoesNotExist, "nowhere"),
    ]:
        with pytest.raises(error, match=message):
            client.flush(**what)


@pytest.mark.slow
def test_many_streams_cost_the_database_what_one_does(site, monkeypatch):
    stub = FlushServiceStub(site.client.graph.peer.channel)
    streams = [stub.StreamFlushes(StreamFlushesRequest(follow=True)) for _ in range(1_000)]
    for _ in range(2):
        assert not any(next(each).flushes for each in streams)
    readings, execute = [], Connection.execute

    def counted(connection, statement, *arguments, **options):
        if "treering_worker.flush" in str(statement):
            readings.append(statement)
        return execute(connection, statement, *arguments, **options)

    monkeypatch.setattr(Connection, "execute", counted)
    position = site.send(s.folder("a")).position
    heard = []
    for stream in streams:
        responses = [next(stream)]
        while not responses[-1].flushes:
            responses.append(next(stream))
        # And an idle second.
        heard.append(([x.position for x in responses[-1].flushes], len(next(stream).flushes)))
        stream.cancel()

    assert heard == [([position], 0)] * 1_000
    # One for each wake-up and each second.
    assert 2 <= len(readings) < 100
