"""Records and their protobuf messages must not drift apart."""

import inspect

import msgspec
import pytest

from treering._wire.queries import QUERIES, QUERY_SERVICE
from treering.errors import Conflict
from treering.model import changes, commands, filters, nodes, subscriptions
from treering.model.queries import ContentGraph, Graph, Subgraph
from treering.v1 import command_service_pb2, commands_pb2, flush_service_pb2

POOL = command_service_pb2.DESCRIPTOR.pool
RECORDS = {
    name: record
    for module in (changes, commands, filters, nodes, subscriptions)
    for name, record in inspect.getmembers(module, inspect.isclass)
    if issubclass(record, msgspec.Struct) and record.__module__ == module.__name__
    if not record.__subclasses__()
} | {"Conflict": Conflict}


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_and_its_message_have_the_same_fields(name):
    assert flush_service_pb2.DESCRIPTOR.pool is POOL
    message = POOL.FindMessageTypeByName(f"treering.v1.{name}")
    assert {each.json_name for each in message.fields} == set(
        RECORDS[name].__struct_encode_fields__
    )


def test_every_command_can_be_sent():
    sendable = {each.message_type.name for each in commands_pb2.Command.DESCRIPTOR.fields}
    assert sendable == set(commands.COMMANDS)


def test_every_query_is_an_rpc_with_the_same_arguments():
    methods = {
        name for each in (Graph, ContentGraph, Subgraph) for name in vars(each) if name[0] != "_"
    }
    assert methods - {"subgraph", "content_graph"} == set(QUERIES)
    assert len(QUERIES) == len(QUERY_SERVICE.methods)
    for query in QUERIES.values():
        fields = set(query.rpc.input_type.fields_by_name) - {"scope", "page_size", "page_token"}
        assert fields == set(query.signature.parameters)
