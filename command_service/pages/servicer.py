"""The RPC of PageService."""

from __future__ import annotations

from command_service.log.event_log import at_head
from command_service.pages.chronicle import Chronicle
from command_service.pages.history import History
from command_service.repository import named_workspace
from treering._server.access.restrictions import Present
from treering._server.access.rights import Access, Right
from treering._server.access.visible_graph import minds_permissions
from treering._server.config.configuration import Configuration, pick_repository
from treering._server.graph.source import require_workspace
from treering._server.graph.stored import StoredGraph
from treering._server.postgres.connections import Database
from treering._server.rpc.server import Call
from treering._wire.convert import to_message
from treering._wire.paging import Cursor, from_token, page_size, to_token
from treering.errors import NodeWasChanged
from treering.model.content_model import ContentModel
from treering.model.identifiers import NodeId
from treering.model.values import parse
from treering.v1 import page_service_pb2 as pb

PAGE_SERVICE = pb.DESCRIPTOR.services_by_name["PageService"]


class PageServicer:
    def __init__(self, configuration: Configuration, database: Database) -> None:
        self._configuration = configuration
        self._database = database

    def list_page_history(
        self, request: pb.ListPageHistoryRequest, call: Call
    ) -> pb.ListPageHistoryResponse:
        model = pick_repository(self._configuration.repositories, request.repository).model
        with at_head(self._database, model.repository) as (_, graph):
            return _read(request, graph, model, call.identity.access(model.repository))


def _read(
    request: pb.ListPageHistoryRequest, graph: StoredGraph, model: ContentModel, access: Access
) -> pb.ListPageHistoryResponse:
    """Always at the head, since today's permissions hold for a later page too."""
    workspace = require_workspace(graph, named_workspace(request))
    cursor = from_token(request) or Cursor(graph.position, workspace.stream)
    until, stream = cursor.position, cursor.offset
    if stream != workspace.stream and until > stream:
        raise NodeWasChanged(
            f"{workspace.name!r} has been forked anew since the first page. Begin again."
        )
    chronicle = Chronicle(graph, model, workspace, access.roles)
    spans = chronicle.spans_on(parse(request.node_aggregate_id, NodeId))
    if minds_permissions(access, model):
        present = Present(access.roles, graph, workspace, graph.position)
        spans = chronicle.readable(spans, present.withheld)
    history = History(chronicle, spans, lambda name: access.has(Right.READ, name))
    requests, rest = history.page(until, page_size(request))
    token = to_token(Cursor(rest, stream), request) if rest else ""
    return to_message({"requests": requests}, pb.ListPageHistoryResponse(next_page_token=token))
