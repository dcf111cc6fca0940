"""Records and their protobuf messages must not drift apart."""

import asyncio
import inspect
from unittest.mock import AsyncMock, Mock

import msgspec
import pytest

from projection_worker.content_graph.servicer import QueryServicer
from treering._wire.nodes import LinkWithNode, NodeWithUrl
from treering._wire.queries import QUERIES, QUERY_SERVICE
from treering.client.queries import RemoteContentGraph, RemoteSubgraph
from treering.client.reads import RemoteGraph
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
} | {"Conflict": Conflict, "Node": NodeWithUrl, "Link": LinkWithNode}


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


def test_the_client_and_the_servicer_spell_out_every_query():
    remotes = {Graph: RemoteGraph, ContentGraph: RemoteContentGraph, Subgraph: RemoteSubgraph}
    assert {name for name in vars(QueryServicer) if name[0] != "_"} == set(QUERIES)
    for name, query in QUERIES.items():
        declared, offered = vars(query.interface)[name], vars(remotes[query.interface])[name]
        assert inspect.signature(offered) == inspect.signature(declared)

        servicer = Mock(_answer=AsyncMock())
        asyncio.run(vars(QueryServicer)[name](servicer, "request", "call"))
        servicer._answer.assert_awaited_once_with(declared, "request", "call")

        if query.interface is not Graph:
            ask, arguments = Mock(), list(query.signature.parameters)
            offered(remotes[query.interface](ask), *arguments)
            ask.assert_called_once_with(query, *arguments)


def test_every_query_is_an_rpc_with_the_same_arguments():
    methods = {
        name for each in (Graph, ContentGraph, Subgraph) for name in vars(each) if name[0] != "_"
    }
    assert methods - {"subgraph", "content_graph"} == set(QUERIES)
    assert len(QUERIES) == len(QUERY_SERVICE.methods)
    for query in QUERIES.values():
        fields = set(query.rpc.input_type.fields_by_name) - {"scope", "page_size", "page_token"}
        assert fields == set(query.signature.parameters)
