"""OTLP receivers on loopback."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as pb
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc

from tests.queue.receiver import Receiver
from treering._wire.channels import open_channel
from treering._wire.convert import command_to_message
from treering.testing import eventually
from treering.v1.command_service_pb2 import SendRequest
from treering.v1.command_service_pb2_grpc import CommandServiceStub


class Span(NamedTuple):
    service: str
    name: str
    trace: str
    id: str
    parent: str
    links: list
    error: str

    def is_named_by(self, traceparent):
        return traceparent.split("-")[1:3] == [self.trace, self.id]


class Spans:
    def __init__(self):
        self.spans = []

    def take(self, request):
        for each in request.resource_spans:
            resource = {x.key: x.value.string_value for x in each.resource.attributes}
            self.spans += [
                Span(
                    resource["service.name"],
                    span.name,
                    span.trace_id.hex(),
                    span.span_id.hex(),
                    span.parent_span_id.hex(),
                    [link.span_id.hex() for link in span.links],
                    span.status.message,
                )
                for scope in each.scope_spans
                for span in scope.spans
            ]

    def wait_for(self, name, trace=None, error=""):
        def found():
            named = (x for x in self.spans if (x.name, x.error) == (name, error))
            return [x for x in named if trace in (None, x.trace)]

        return eventually(found)[0]


class HttpCollector(Receiver, Spans):
    protocol = "http/protobuf"

    def __init__(self):
        Receiver.__init__(self)
        Spans.__init__(self)

    def respond(self, request):
        assert request.path == "/v1/traces"
        self.requests.append(request)
        self.take(pb.ExportTraceServiceRequest.FromString(request.body))
        return 200, {"content-type": "application/x-protobuf"}, b""


class GrpcCollector(Spans):
    protocol = "grpc"

    def __enter__(self):
        self._server = grpc.server(ThreadPoolExecutor(2))
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(self, self._server)
        self.url = f"http://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(None).wait()

    def Export(self, request, context):
        self.take(request)
        return pb.ExportTraceServiceResponse()


CALLERS_SPAN = "c" * 16


def trace_id(number):
    return f"{number:032x}"


def traceparent(number, flags="01"):
    return f"00-{trace_id(number)}-{CALLERS_SPAN}-{flags}"


def send(address, command, parent):
    """As a traced application does. Returns the position."""
    request = SendRequest()
    command_to_message(command, request.commands.add())
    with open_channel(address) as channel:
        stub = CommandServiceStub(channel)
        return stub.Send(request, timeout=30, metadata=[("traceparent", parent)]).position
