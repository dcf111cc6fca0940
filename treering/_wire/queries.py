"""Pairs each method of `treering.model.queries` with its RPC, for the worker and the client."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

import msgspec
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor

from treering._wire.convert import is_repeated
from treering.model.identifiers import snake_case
from treering.model.queries import ContentGraph, Graph, Subgraph
from treering.v1 import query_service_pb2

QUERY_SERVICE = query_service_pb2.DESCRIPTOR.services_by_name["QueryService"]

_RESULT_FIELD_NUMBER = 2


@dataclass(frozen=True)
class Query:
    name: str
    rpc: MethodDescriptor
    # Subgraph, ContentGraph or Graph.
    interface: type

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return get_type_hints(getattr(self.interface, self.name))

    @cached_property
    def signature(self) -> inspect.Signature:
        whole = inspect.signature(getattr(self.interface, self.name))
        return whole.replace(parameters=list(whole.parameters.values())[1:])

    @cached_property
    def arguments(self) -> type[msgspec.Struct]:
        """A record with the method's parameters as its fields."""
        fields = [
            (
                name,
                self._hints[name],
                msgspec.NODEFAULT if each.default is each.empty else each.default,
            )
            for name, each in self.signature.parameters.items()
        ]
        return msgspec.defstruct(self.rpc.name, fields, rename="camel", forbid_unknown_fields=True)

    @property
    def result_type(self) -> Any:
        return self._hints["return"]

    @cached_property
    def result_field(self) -> Any:
        return self.rpc.output_type.fields_by_number[_RESULT_FIELD_NUMBER]

    @cached_property
    def is_paged(self) -> bool:
        return is_repeated(self.result_field)

    @cached_property
    def request_class(self) -> Any:
        return message_factory.GetMessageClass(self.rpc.input_type)

    @cached_property
    def response_class(self) -> Any:
        return message_factory.GetMessageClass(self.rpc.output_type)


QUERIES = {
    name: Query(name, rpc, interface)
    for rpc in QUERY_SERVICE.methods
    for interface in (Subgraph, ContentGraph, Graph)
    if hasattr(interface, name := snake_case(rpc.name))
}
