import json

import pytest

from tests import site as s
from tests.commands.test_remote_hooks import Remote
from tests.queue.receiver import SECRET, Receiver
from tests.telemetry.collectors import CALLERS_SPAN, HttpCollector, send, trace_id, traceparent
from treering import CatchUpHook
from treering._server.telemetry.switch import telemetry
from treering._server.telemetry.tracing import traceparent_of, with_traceparent
from treering.testing import eventually

SEND, CATCH_UP = "treering.v1.CommandService/Send", "catch up contentGraph"
ENDPOINT, PROTOCOL = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_PROTOCOL"


@pytest.fixture
def collector(monkeypatch):
    with HttpCollector() as collector:
        monkeypatch.setenv(ENDPOINT, collector.url)
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
        with telemetry("test", None):
            yield collector


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def traced(site, command, parent):
    position = send(site.command_service.address, command, parent)
    site.client.wait_for(position)
    return position


def test_a_publish_is_one_span_in_its_own_trace_and_an_export_has_no_trace(collector, start):
    site = start()
    site.send(s.fork("draft"))
    edited = traced(site, s.page("a", ws="draft"), traceparent(1))
    traced(site, s.publish("draft"), traceparent(2))

    command, catch_up = (collector.wait_for(name, trace_id(2)) for name in (SEND, CATCH_UP))
    assert (command.parent, catch_up.parent) == (CALLERS_SPAN, command.id)
    published = [envelope for _, envelope in site.client.events(after=edited)]
    assert len(published) > 2
    assert all(command.is_named_by(each.metadata["traceparent"]) for each in published)
    assert all(trace_id(1) not in each.metadata_json for each in published)
    (flush,) = site.client.flushes(after_position=edited, follow=False)
    assert catch_up.is_named_by(flush.traceparent)
    assert b"traceparent" not in b"".join(site.client.export_events())

    site.client.replay("contentGraph")
    traced(site, s.folder("last"), traceparent(3))
    collector.wait_for(CATCH_UP, trace_id(3))
    for number in (1, 2):
        assert [x.trace for x in collector.spans].count(trace_id(number)) == 2


def test_an_unsampled_command_leaves_nothing_and_a_bad_header_begins_a_trace(collector, start):
    site = start()
    before = site.client.head()
    traced(site, s.folder("a"), traceparent(1, flags="00"))
    traced(site, s.folder("b"), '00-"}-not-a-traceparent')
    unsampled, bad = (envelope.metadata for _, envelope in site.client.events(after=before))
    assert "traceparent" not in unsampled

    trace = bad["traceparent"].split("-")[1]
    assert collector.wait_for(SEND, trace).parent == ""
    collector.wait_for(CATCH_UP, trace)
    # Nor is there a span for the reads, which had no caller's trace.
    assert {x.name for x in collector.spans} == {SEND, CATCH_UP}
    assert trace_id(1) not in {x.trace for x in collector.spans}


@pytest.mark.slow
def test_a_purge_that_merges_flushes_is_in_each_of_their_traces(collector, start, receiver):
    site = start(purgers={"cdn": {"varnish": {"url": receiver.url}, "repeatAfter": "1h"}})
    eventually(lambda: site.client.queue.summary().purgers[0].waiting == 0)
    site.sql("UPDATE treering_worker.purgers SET retry_at = now() + interval '1 hour'")
    for number in (1, 2):
        traced(site, s.folder(f"f{number}"), traceparent(number))
    receiver.answers.append((503, {}))
    site.sql("UPDATE treering_worker.purgers SET retry_at = now()")

    failed = collector.wait_for("purge cdn", trace_id(1), error="DeliveryFailed")
    first, second = (collector.wait_for("purge cdn", trace_id(n)) for n in (1, 2))
    refused, accepted = (each.headers["traceparent"] for each in receiver.requests[-2:])
    assert failed.is_named_by(refused) and first.is_named_by(accepted)
    assert second.parent == collector.wait_for(CATCH_UP, trace_id(2)).id
    assert second.links == [first.id]


@pytest.mark.slow
def test_messages_carry_the_span_that_queued_them(collector, start, receiver):
    class Orders(CatchUpHook):
        def on_after_event(self, event, envelope):
            if getattr(event, "node_aggregate_id", "") == "a":
                self.context.trigger("shop", "ordered", 1)
            if getattr(event, "node_aggregate_id", "") == "bad":
                raise ValueError("content that is nobody's business")

    webhook = {"url": receiver.url, "secret": SECRET}
    subscribers = {
        "erp": {"webhook": webhook, "events": {"content": ["after_add"]}},
        "mail": {"events": {"shop": ["ordered"]}},
    }
    site = start(subscribers=subscribers, catch_up_hooks={"orders": Orders})
    traced(site, s.folder("a"), traceparent(1))
    site.client.queue.trigger("shop", "ordered", 2)

    catch_up = collector.wait_for(CATCH_UP, trace_id(1))
    (posted,) = eventually(lambda: [x for x in receiver.requests if x.json["subject"] == "a"])
    by_hook, by_client = site.client.queue.pull("mail", 2)
    assert catch_up.is_named_by(posted.headers["traceparent"])
    assert catch_up.is_named_by(by_hook.traceparent)
    assert collector.wait_for("treering.v1.QueueService/Trigger").is_named_by(by_client.traceparent)

    send(site.command_service.address, s.folder("bad"), traceparent(2))
    collector.wait_for(CATCH_UP, trace_id(2), error="The hook 'orders' failed in on_after_event.")


def test_a_remote_hook_can_continue_the_trace(collector, start, request):
    class Traced(Remote):
        def BeforeHandle(self, request, context):
            self.metadata = dict(context.invocation_metadata())
            return super().BeforeHandle(request, context)

    remote = Traced()
    request.addfinalizer(lambda: remote.server.stop(None).wait())
    site = start(remote_command_hooks={"legal": remote.entry()})
    traced(site, s.folder("a", title="A"), traceparent(1))
    assert collector.wait_for(SEND, trace_id(1)).is_named_by(remote.metadata["traceparent"])


def test_a_malformed_header_for_the_collector_is_not_logged(monkeypatch, caplog):
    with HttpCollector() as collector:
        monkeypatch.setenv(ENDPOINT, collector.url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization: Bearer hush")
        with telemetry("test", None):
            assert "not name=value" in caplog.text
    assert "hush" not in caplog.text


@pytest.mark.parametrize("metadata", [{}, {"a": 1}, {"a": {"traceparent": traceparent(2)}}])
def test_the_stamp_is_json_and_a_commands_own_values_are_not_taken_for_one(metadata):
    plain = json.dumps(metadata, separators=(",", ":"))
    text = with_traceparent(plain.encode(), traceparent(1)).decode()
    assert json.loads(text) == metadata | {"traceparent": traceparent(1)}
    assert (traceparent_of(plain), traceparent_of(text)) == (None, traceparent(1))
