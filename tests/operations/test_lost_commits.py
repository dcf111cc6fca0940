"""PostgreSQL loses commits, and all services and clients are left running."""

import grpc
import pytest

from tests import site as s
from tests.operations.installation import node_ids
from tests.operations.losing import Standby
from tests.service_process import PATIENCE
from tests.staging import Gate, subscription
from treering import CatchUpHook, Purger, errors
from treering._wire.channels import open_channel
from treering.model.cache_tags import everything_tag
from treering.model.commands import UnchangedSince
from treering.testing import eventually
from treering.v1.query_service_pb2 import FindNodeByIdRequest
from treering.v1.query_service_pb2_grpc import QueryServiceStub

PATIENT = {"timeout": PATIENCE, "retry_seconds": PATIENCE}


def title(reads, id_="a"):
    return reads.subgraph(s.EN).find_node_by_id(id_).properties.get("title")


def with_worker_apart(site, treering):
    """Returns a client. `site.database_url` is the worker's afterwards."""
    site.worker.stop()
    site.log_url, site.database_url = site.database_url, treering.empty_database()
    site.restart_worker()
    client = site.connect(**PATIENT)
    eventually(lambda: subscription(client).status == "active", PATIENCE)
    return client


def test_promise_3_a_replica_does_not_decide_on_what_was_lost(site):
    first = site.connect(**PATIENT)
    second = site.connect(command_address=site.start_command_service().address, **PATIENT)
    standby = Standby(site.database_url)
    lost = first.send(s.folder("lost"))
    standby.take_over()

    assert second.send(s.folder("other")).position == lost.position
    with pytest.raises(errors.NodeAggregateCurrentlyDoesNotExist):
        first.send(s.edit("lost", title="Too late"))
    first.send(s.edit("other", title="Fine"))


def test_promise_4_a_worker_does_not_build_on_what_was_lost(site):
    client = site.connect(**PATIENT)
    standby = Standby(site.database_url)
    client.send(s.folder("a", title="Lost"), wait=True)
    standby.take_over()
    client.send(s.folder("a", title="Kept", rank=1))
    client.send(s.edit("a", rank=2))
    assert title(client.graph) == "Kept"


def test_promise_6_no_cache_keeps_what_was_lost(start):
    purged = []

    class Edge(Purger):
        def purge(self, tags):
            purged.extend(tags)

    site = start(purgers={"edge": {"class": Edge, "repeatAfter": "1h"}})
    writer, reader = site.connect(**PATIENT), site.connect(**PATIENT)
    writer.send(s.folder("a"), s.folder("b"), wait=True)
    standby = Standby(site.database_url)
    lost = writer.send(s.edit("a", title="Lost"), wait=True)
    with reader.cache() as cache:
        assert cache.get("a", title) == "Lost"
        heard = cache.sequence
        eventually(lambda: reader.queue.summary().purgers[0].waiting == 0, PATIENCE)
        purged.clear()
        standby.take_over()

        # The same position, and the same number of flushes, but none for this node.
        assert writer.send(s.edit("b", title="New"), wait=True).position == lost.position
        assert title(reader.graph) is None
        assert next(reader.flushes(after_sequence=heard)).everything
        eventually(lambda: cache.sequence > heard, PATIENCE)
        assert cache.get("a", title) is None
    eventually(lambda: everything_tag("default") in purged, PATIENCE)


@pytest.mark.parametrize("written_since", [0, 5], ids=["shorter", "overtaken"])
def test_promise_5_a_client_goes_on_and_is_told_only_of_what_it_asks_for(site, written_since):
    client, other = site.connect(**PATIENT), site.connect(**PATIENT)
    client.send(s.folder("a", title="Kept"), wait=True)
    standby = Standby(site.database_url)
    client.send(s.edit("a", title="Lost"))
    lost = client.send(s.folder("b"), wait=True)
    pinned = client.reads()
    assert title(pinned) == "Lost"
    standby.take_over()
    for number in range(written_since):
        other.send(s.folder(f"n{number}"), wait=True)

    assert title(client.graph) == "Kept"
    with pytest.raises(errors.EventLogMismatch, match=f"lost position {lost.position}"):
        client.wait_for(lost)
    with pytest.raises(errors.EventLogMismatch):
        title(pinned)
    # The editor saw a title that is gone, although no event has named the node since.
    unchanged = UnchangedSince(node_aggregate_ids=("a",), position=lost.position)
    with pytest.raises(errors.NodeWasChanged, match="has lost position"):
        client.send(s.edit("a", rank=1), preconditions=[unchanged])
    client.send(s.edit("a", title="New"))
    assert title(client.graph) == "New"


def test_promise_5_a_worker_that_is_ahead_does_not_pass_for_having_a_write(start, treering):
    gate = Gate()

    class Slow(CatchUpHook):
        def on_after_batch_completed(self):
            if self.context.graph.subgraph(s.EN).find_node_by_id("last"):
                gate.pass_through()

    site = start(catch_up_hooks={"slow": Slow})
    client = with_worker_apart(site, treering)
    client.send(s.folder("a", title="Old"), wait=True)
    standby = Standby(site.log_url)
    client.send(s.folder("lost"))
    client.send(s.folder("last"))
    # The worker has committed that, and cannot notice anything until the gate opens.
    gate.wait_until_reached()
    hasty = site.connect(timeout=2, retry_seconds=1)
    cache = hasty.cache()
    eventually(lambda: cache.get("a", title) == "Old")
    standby.take_over()
    eventually(lambda: client.head() == 2, PATIENCE)

    sent = eventually(lambda: hasty.send(s.edit("a", title="New"), request_id="new"), PATIENCE)
    for attempt in (
        lambda: title(hasty.graph),
        lambda: cache.get("a", title),
        lambda: hasty.wait_for(sent),
        lambda: hasty.wait_for(sent.position),
    ):
        with pytest.raises((errors.PositionNotReached, errors.ServiceUnavailable)):
            attempt()
    # A client in another language, which passes on the position alone.
    request = FindNodeByIdRequest(node_aggregate_id="a")
    request.scope.point.coordinates.update(s.EN)
    request.scope.min_position = sent.position
    with open_channel(site.worker.address) as channel:
        with pytest.raises(grpc.RpcError) as refusal:
            QueryServiceStub(channel).FindNodeById(request, timeout=2)
        assert refusal.value.code() is grpc.StatusCode.DEADLINE_EXCEEDED
        gate.open()
        answer = QueryServiceStub(channel).FindNodeById(request, timeout=PATIENCE)
    assert answer.node.properties["title"] == cache.get("a", title) == "New"
    cache.close()


@pytest.mark.parametrize("written_since", [0, 1, 6], ids=["shorter", "between", "overtaken"])
def test_a_worker_that_is_ahead_rebuilds_and_hooks_hear_of_each_new_event_once(
    start, treering, written_since
):
    heard = []

    class Notifier(CatchUpHook):
        def on_after_event(self, event, envelope):
            heard.append(event.node_aggregate_id)

    site = start(catch_up_hooks={"notifier": Notifier}, projections={"urls": {}})
    client = with_worker_apart(site, treering)
    client.send(s.folder("kept"), wait=True)
    standby = Standby(site.log_url)
    for name in ("lost", "lost-too", "lost-as-well"):
        client.send(s.folder(name), wait=True)
    site.worker.stop()
    standby.take_over()
    names = [f"n{number}" for number in range(written_since)]
    for name in names:
        client.send(s.folder(name))
    site.restart_worker()

    client.send(s.folder("new"), wait=True)
    assert node_ids(client.graph) == ["root", "kept", *names, "new"]
    assert heard[heard.index("lost-as-well") + 1 :] == [*names, "new"]
    assert [x.node_aggregate_id for x in client.urls.find_translations("new")][:1] == ["new"]
    assert client.urls.find_translations("lost") == []
    assert [x.error for x in client.subscriptions()] == [None, None]


def test_lost_content_is_gone_from_reads_and_caches_before_the_rebuild_is_done(start, treering):
    gate = Gate()

    class Slow(CatchUpHook):
        tables = "CREATE TABLE slow ()"

        def on_after_event(self, event, envelope):
            if has_failed_over and self.context.batch.is_booting:
                gate.pass_through()

    has_failed_over = False
    site = start(catch_up_hooks={"slow": Slow})
    client = with_worker_apart(site, treering)
    client.send(s.folder("kept"), wait=True)
    standby = Standby(site.log_url)
    site.connect(**PATIENT).send(s.folder("lost"), wait=True)
    with client.cache() as cache:
        assert "lost" in cache.get("ids", node_ids)
        heard, has_failed_over = cache.sequence, True
        standby.take_over()
        gate.wait_until_reached()
        eventually(lambda: cache.sequence > heard, PATIENCE)
        assert cache.get("ids", node_ids) == ["root", "kept"]
    gate.open()


def test_what_was_configured_after_the_backup_is_set_up_again(site):
    purged = []

    class Edge(Purger):
        def purge(self, tags):
            purged.extend(tags)

    standby = Standby(site.database_url)
    search = {"search": {"events": {"content": "after_add"}}}
    site.configure(**s.MODEL, subscribers=search, purgers={"edge": Edge})
    site.restart_worker()
    client = site.connect(**PATIENT)
    standby.take_over()

    eventually(lambda: everything_tag("default") in purged, PATIENCE)
    client.send(s.page("home"))
    assert client.urls.find_url("home", s.EN) == "/en"
    assert client.queue.pull("search", 1, wait_seconds=30)[0].key == "home"


def test_a_cache_works_again_after_the_database_was_empty_for_a_while(site):
    standby, renders = Standby(site.database_url), []
    with site.connect(**PATIENT).cache() as cache:
        heard = cache.sequence
        site.sql("DROP SCHEMA treering_worker CASCADE")
        with pytest.raises(errors.ServiceUnavailable, match="as during a restore"):
            next(site.connect(retry_seconds=0).flushes())
        standby.take_over()
        eventually(lambda: cache.sequence > heard, PATIENCE)
        for _ in range(2):
            cache.get("ids", lambda reads: renders.append(node_ids(reads)))
    assert renders == [["root"]]
