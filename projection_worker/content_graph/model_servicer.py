"""The RPCs of ModelService."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import msgspec
from msgspec.structs import replace

from projection_worker.content_graph.snapshot import Snapshot
from projection_worker.freshness import Freshness, Wanted
from projection_worker.resources import Resources
from treering import limits
from treering._server.access.rights import Access
from treering._server.access.visible_graph import Reader, require_whole_sight, visible_graph
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.graph.records import LATEST, Layer, WorkspaceRecord
from treering._server.graph.source import GraphSource, require_workspace
from treering._server.graph.structures import bare_structure, structures_of
from treering._server.graph.traversal import chunks
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import as_json
from treering._server.rpc.server import Call
from treering._wire.convert import to_message
from treering._wire.paging import fill_page, from_token
from treering.errors import LimitExceeded
from treering.model.identifiers import LIVE
from treering.model.structures import NodeStructure
from treering.model.values import printable
from treering.v1 import model_service_pb2 as pb

MODEL_SERVICE = pb.DESCRIPTOR.services_by_name["ModelService"]

_AT_ONCE = 128


class ModelServicer:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._freshness = Freshness(resources)

    async def get_model_source(
        self, request: pb.GetModelSourceRequest, call: Call
    ) -> pb.GetModelSourceResponse:
        source = self._resources.repository(request.repository).model.source
        return pb.GetModelSourceResponse(json=msgspec.json.encode(source).decode())

    async def list_node_structures(
        self, request: pb.ListNodeStructuresRequest, call: Call
    ) -> pb.ListNodeStructuresResponse:
        repository = self._resources.repository(request.scope.repository)
        read = partial(_read_page, request, repository, call.identity.access(repository.id))
        wanted = Wanted.of(request.scope, from_token(request))
        return await self._freshness.read(repository.id, call, wanted, read)


def _read_page(
    request: pb.ListNodeStructuresRequest,
    repository: RepositoryConfiguration,
    access: Access,
    wanted: Wanted,
    connection: Connection,
) -> pb.ListNodeStructuresResponse:
    snapshot = Snapshot(connection, repository, wanted)
    graph = visible_graph(
        snapshot.graph, access, repository.model, snapshot.latest.position, Reader()
    )
    workspace = require_workspace(graph, printable(request.scope.workspace_name or LIVE))
    if not request.page_token:
        require_whole_sight(graph, workspace)
    start = from_token(request) or snapshot.start
    read = _changed if request.only_changed else _all
    found = read(graph, workspace, request, printable(start.last_id or ""))
    response = to_message({"read": snapshot.bookmark._asdict()}, pb.ListNodeStructuresResponse())
    items = ((as_json(x) if request.as_json else x, start.past(0, x.id)) for x in found)
    fill_page(request, response, "structures_json" if request.as_json else "structures", items)
    snapshot.require_still_kept()
    return response


def _all(
    graph: GraphSource,
    workspace: WorkspaceRecord,
    request: pb.ListNodeStructuresRequest,
    after: str,
) -> Iterator[NodeStructure]:
    view, names = graph.view(workspace), _child_names(request)
    found = view.all_aggregates(request.node_type_name or None, after)
    if ids := _asked_ids(request):
        named = view.aggregates([id_ for id_ in ids if id_ > after])
        found = (
            named[x]
            for x in sorted(named)
            if request.node_type_name in ("", named[x].node_type_name)
        )
    if request.without_surroundings:
        yield from map(bare_structure, found)
        return
    for chunk in chunks(found, 8, _AT_ONCE):
        yield from structures_of(view, chunk, names)


def _changed(
    graph: GraphSource,
    workspace: WorkspaceRecord,
    request: pb.ListNodeStructuresRequest,
    after: str,
) -> Iterator[NodeStructure]:
    if not workspace.inherited:
        return
    view, at_fork, names = (
        graph.view(workspace),
        graph.view_at_fork(workspace),
        _child_names(request),
    )
    changed = _asked_ids(request) or graph.changed_ids(
        Layer(workspace.stream, LATEST), after=0, is_root=False
    )
    for ids in chunks((id_ for id_ in changed if id_ > after), 8, _AT_ONCE):
        before = {x.id: x for x in structures_of(at_fork, at_fork.aggregates(ids).values(), names)}
        for each in structures_of(view, view.aggregates(ids).values(), names):
            if request.node_type_name in ("", each.node_type_name):
                yield replace(each, at_fork=before.get(each.id))


def _asked_ids(request: pb.ListNodeStructuresRequest) -> list[str]:
    if len(request.node_aggregate_ids) > limits.PAGE_ITEMS:
        raise LimitExceeded(f"One call may name {limits.PAGE_ITEMS:,} aggregates at most.")
    return sorted(set(map(printable, request.node_aggregate_ids)))


def _child_names(request: pb.ListNodeStructuresRequest) -> dict[str, set[str]]:
    return {each.node_type_name: set(each.names) for each in request.child_names}
