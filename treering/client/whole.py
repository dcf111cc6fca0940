"""Reading all of a workspace, for work that must not miss a node."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import TypeVar

import msgspec

from treering._wire.convert import to_message
from treering.client.core import CoreClient
from treering.client.reads import Reads, RemoteGraph
from treering.client.waiting import Mailbox, Waiting
from treering.model.content_model import ModelSource
from treering.model.points import decode_point
from treering.model.structures import NodeStructure
from treering.model.values import storable
from treering.v1 import model_service_pb2 as pb
from treering.v1.model_service_pb2_grpc import ModelServiceStub
from treering.v1.query_service_pb2 import Scope

T = TypeVar("T")

_decode_structure = msgspec.json.Decoder(NodeStructure, dec_hook=decode_point).decode


def newest_reads(client: CoreClient) -> Reads:
    """At one position, which has all that anyone has written so far."""
    return client.reads(client.head())


def deployed_source(graph: RemoteGraph) -> ModelSource:
    """Of the model that the worker runs with."""
    method = ModelServiceStub(graph.peer.channel).GetModelSource
    response = graph.peer.call(method, pb.GetModelSourceRequest(repository=graph.repository))
    return msgspec.json.decode(response.json, type=ModelSource)


def walk(
    graph: RemoteGraph,
    workspace_name: str,
    *,
    node_type_name: str = "",
    ids: Collection[str] = (),
    only_changed: bool = False,
    child_names: Mapping[str, Collection[str]] | None = None,
    without_surroundings: bool = False,
    reads_ahead: bool = False,
    page_size: int = 0,
) -> Iterator[NodeStructure]:
    """Each aggregate by id, hidden ones too, at one position and with a page or two in memory.

    Raises `PermissionDenied` if the workspace has a node that the token may not read.
    """
    names = [{"nodeTypeName": k, "names": list(v)} for k, v in (child_names or {}).items()]
    request = pb.ListNodeStructuresRequest(
        node_type_name=storable(node_type_name),
        only_changed=only_changed,
        page_size=page_size,
        node_aggregate_ids=ids,
        as_json=True,
        without_surroundings=without_surroundings,
    )
    to_message({"childNames": names}, request)
    method = ModelServiceStub(graph.peer.channel).ListNodeStructures
    pages = graph.pages(method, request, Scope(workspace_name=storable(workspace_name)))
    for response in _one_ahead(pages, graph.peer.waiting) if reads_ahead else pages:
        yield from map(_decode_structure, response.structures_json)


def _one_ahead(pages: Iterator[T], waiting: Waiting) -> Iterator[T]:
    """The worker reads the next page while the caller works on this one."""
    arrived = Mailbox[T | Exception | None](waiting)

    def fetch() -> None:
        try:
            arrived.put(next(pages, None))
        except Exception as error:
            arrived.put(error)

    waiting.start(fetch, "walk")
    while (page := arrived.get()) is not None:
        if isinstance(page, Exception):
            raise page
        waiting.start(fetch, "walk")
        yield page


def require_whole_sight(graph: RemoteGraph, workspace_name: str) -> None:
    next(walk(graph, workspace_name, page_size=1), None)
