"""Every RPC that a sandbox offers, as reflection tells it, and a way to call any of them."""

from contextlib import ExitStack
from dataclasses import dataclass

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from treering._wire.channels import open_channel

OPEN_TO_ALL = ("grpc.health.v1.Health", "grpc.reflection.v1alpha.ServerReflection")


def grant(*rights, **limits):
    return {"rights": list(rights), **limits}


def token(*grants, **keys):
    return {"grants": list(grants), **keys}


@dataclass
class Answer:
    code: grpc.StatusCode
    message: str = ""
    # Of a stream, the first.
    response: object = None


@dataclass
class Rpc:
    method: MethodDescriptor
    channel: grpc.Channel

    @property
    def name(self):
        return self.method.name

    @property
    def service(self):
        return self.method.containing_service.name

    def request(self, **fields):
        """With those of the fields that it, or its scope, has."""
        request = message_factory.GetMessageClass(self.method.input_type)()
        for part in (request, *([request.scope] if hasattr(request, "scope") else [])):
            own = {x: y for x, y in fields.items() if x in part.DESCRIPTOR.fields_by_name}
            part.MergeFrom(type(part)(**own))
        return request

    def ask(self, secret, request):
        method = self.method
        kinds = (method.client_streaming, method.server_streaming)
        call = getattr(self.channel, "_".join("stream" if x else "unary" for x in kinds))(
            f"/{method.containing_service.full_name}/{method.name}",
            request_serializer=type(request).SerializeToString,
            response_deserializer=message_factory.GetMessageClass(method.output_type).FromString,
        )
        metadata = [("authorization", f"Bearer {secret}")] if secret else []
        try:
            sent = iter([request]) if method.client_streaming else request
            response = call(sent, metadata=metadata, timeout=60)
            if method.server_streaming:
                stream, response = response, next(response, None)
                stream.cancel()
        except grpc.RpcError as failure:
            return Answer(failure.code(), failure.details())
        return Answer(grpc.StatusCode.OK, response=response)


class Rpcs(ExitStack):
    def __init__(self, sandbox):
        super().__init__()
        self.all = []
        for service in (sandbox.command_service, sandbox.worker):
            channel = self.enter_context(open_channel(service.address))
            reflected = ProtoReflectionDescriptorDatabase(channel)
            pool = DescriptorPool(reflected)
            for name in sorted(set(reflected.get_services()) - set(OPEN_TO_ALL)):
                self.all += (Rpc(each, channel) for each in pool.FindServiceByName(name).methods)

    def sweep(self, secret, services, variants):
        """The answers of all the services' RPCs to each variant of fields, without positions."""
        answers = {}
        for rpc in (x for x in self.all if x.service in services or x.name in services):
            for request in (rpc.request(**fields) for fields in variants):
                if (key := f"{rpc.name} {request}") not in answers:
                    answers[key] = answer = rpc.ask(secret, request)
                    if hasattr(answer.response, "read"):
                        answer.response.read.position = answer.response.read.stamp = 0
        return answers
