"""Pairs each method of `treering.model.queries` with its RPC, for the worker and the client."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

import msgspec
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor

from treering._wire.convert import to_message, to_plain
from treering._wire.nodes import READERS
from treering.errors import InvalidArgumentException
from treering.model.identifiers import snake_case
from treering.model.queries import ContentGraph, Graph, Subgraph
from treering.model.urls import Urls
from treering.model.values import parse
from treering.v1 import query_service_pb2, read_service_pb2, url_service_pb2

QUERY_SERVICE = query_service_pb2.DESCRIPTOR.services_by_name["QueryService"]
URL_SERVICE = url_service_pb2.DESCRIPTOR.services_by_name["UrlService"]

_RESULT_FIELD_NUMBER = 2


@dataclass(frozen=True)
class Query:
    name: str
    rpc: MethodDescriptor
    # Subgraph, ContentGraph, Graph or Urls.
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
        return msgspec.defstruct(
            self.rpc.name, fields, rename="camel", forbid_unknown_fields=True, omit_defaults=True
        )

    def write(self, request: Any, /, *arguments: Any, **named: Any) -> None:
        """Fills its request from what a caller has passed to the method."""
        given: Any = self.arguments(*arguments, **named)
        # A lone text is one id, not a list of letters.
        if isinstance(ids := getattr(given, "node_aggregate_ids", None), str):
            given.node_aggregate_ids = [ids]
        try:
            to_message(given, request)
        except (InvalidArgumentException, AttributeError, KeyError):
            self._check_types(given)
            raise

    def _check_types(self, given: msgspec.Struct) -> None:
        """Some queries take a filter where others take node types, or another kind of filter."""
        for name, value in msgspec.structs.asdict(given).items():
            if isinstance(expected := self._hints[name], type) and not isinstance(value, expected):
                raise InvalidArgumentException(
                    f"`{self.name}` takes a {expected.__name__} as `{name}`, "
                    f"not a {type(value).__name__}."
                ) from None

    @property
    def result_type(self) -> Any:
        return self._hints["return"]

    @cached_property
    def result_field(self) -> Any:
        return self.rpc.output_type.fields_by_number[_RESULT_FIELD_NUMBER]

    @cached_property
    def is_paged(self) -> bool:
        return "page_token" in self.rpc.input_type.fields_by_name

    def result_in(self, message: Any) -> Any:
        """In its response, or in a `ReadResult`."""
        field = self.result_field
        if (read := READERS.get(field.message_type)) is None:
            return parse(to_plain(message).get(field.json_name), self.result_type)
        if self.is_paged:
            return list(map(read, getattr(message, field.name)))
        return read(getattr(message, field.name)) if message.HasField(field.name) else None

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
_URL_QUERIES = {snake_case(x.name): Query(snake_case(x.name), x, Urls) for x in URL_SERVICE.methods}
# Those that can be part of a `Read`.
READ_QUERIES = {
    field.name: (QUERIES | _URL_QUERIES)[field.name]
    for field in read_service_pb2.ReadQuery.DESCRIPTOR.oneofs_by_name["query"].fields
}
