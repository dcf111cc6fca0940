"""What a client in any language meets."""

import grpc
import pytest
from google.protobuf.json_format import ParseDict
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from grpc_status import rpc_status

from tests import site as s
from tests.site import EN, MODEL
from treering._wire.channels import open_channel
from treering.v1 import (
    command_service_pb2,
    command_service_pb2_grpc,
    event_service_pb2,
    event_service_pb2_grpc,
    flush_service_pb2,
    flush_service_pb2_grpc,
)


@pytest.fixture(scope="module")
def site(shared):
    site = shared(**MODEL)
    site.send(s.ROOT, s.page("a"))
    return site


def test_both_services_have_health_and_reflection(site):
    for service, offered in (
        (site.command_service, "CommandService"),
        (site.worker, "QueryService"),
    ):
        with open_channel(service.address) as channel:
            answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
            assert answer.status == answer.SERVING
            reflection = ProtoReflectionDescriptorDatabase(channel)
            assert f"treering.v1.{offered}" in reflection.get_services()
            assert reflection.FindFileContainingSymbol(f"treering.v1.{offered}").service


@pytest.mark.parametrize(
    ("values", "code", "reason"),
    [
        ({"é" * 200: 1}, grpc.StatusCode.INVALID_ARGUMENT, "PROPERTY_CANNOT_BE_SET"),
        ({"rank": 2.0**53}, grpc.StatusCode.INVALID_ARGUMENT, "PROPERTY_CANNOT_BE_SET"),
        ({"data": [float("inf")]}, grpc.StatusCode.INVALID_ARGUMENT, "INVALID_ARGUMENT_EXCEPTION"),
        ({"title": "\0"}, grpc.StatusCode.INVALID_ARGUMENT, "INVALID_ARGUMENT_EXCEPTION"),
    ],
)
def test_an_error_has_a_code_and_error_info(site, values, code, reason):
    edit = {
        "node_aggregate_id": "a",
        "origin_dimension_space_point": {"coordinates": EN},
        "property_values": values,
    }
    request = command_service_pb2.SendRequest()
    ParseDict({"set_node_properties": edit}, request.commands.add())
    with (
        open_channel(site.command_service.address) as channel,
        pytest.raises(grpc.RpcError) as failure,
    ):
        command_service_pb2_grpc.CommandServiceStub(channel).Send(request)
    info = ErrorInfo()
    assert rpc_status.from_call(failure.value).details[0].Unpack(info)
    assert (failure.value.code(), info.reason, info.domain) == (code, reason, "treering")


def test_open_streams_do_not_starve_other_calls(site):
    with (
        open_channel(site.command_service.address) as writer,
        open_channel(site.worker.address) as worker,
    ):
        events, flushes = (
            event_service_pb2_grpc.EventServiceStub(writer),
            flush_service_pb2_grpc.FlushServiceStub(worker),
        )
        streams = [events.StreamEvents(event_service_pb2.StreamEventsRequest()) for _ in range(40)]
        streams += [
            flushes.StreamFlushes(flush_service_pb2.StreamFlushesRequest(follow=True))
            for _ in range(40)
        ]
        for stream in streams:
            next(stream)
        site.send(s.edit("a", title="Still served"))
        assert site.client.subgraph(EN).find_node_by_id("a").properties == {"title": "Still served"}
