"""The RPCs of AssetService."""

from __future__ import annotations

from functools import partial
from itertools import islice

from projection_worker.assets.usages import Usages
from projection_worker.content_graph.snapshot import Snapshot
from projection_worker.freshness import Freshness, Wanted
from projection_worker.resources import Resources
from treering._server.access.rights import Access, Right
from treering._server.access.visible_graph import Reader, minds_permissions, visible_graph
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.postgres.connections import Connection
from treering._server.rpc.server import Call
from treering._wire.convert import to_message
from treering._wire.paging import from_token, page_size, to_token
from treering.model.assets import AssetUsage
from treering.model.cache_tags import past_tag, permissions_tag
from treering.model.values import printable
from treering.v1 import asset_service_pb2 as pb

ASSET_SERVICE = pb.DESCRIPTOR.services_by_name["AssetService"]


class AssetServicer:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._freshness = Freshness(resources)

    async def find_asset_usages(
        self, request: pb.FindAssetUsagesRequest, call: Call
    ) -> pb.FindAssetUsagesResponse:
        repository = self._resources.repository(request.scope.repository)
        access = call.identity.access(repository.id)
        if request.scope.workspace_name:
            access.require(Right.READ, request.scope.workspace_name)
        read = partial(_read_page, request, repository, access)
        wanted = Wanted.of(request.scope, from_token(request))
        return await self._freshness.read(repository.id, call, wanted, read)


def _read_page(
    request: pb.FindAssetUsagesRequest,
    repository: RepositoryConfiguration,
    access: Access,
    wanted: Wanted,
    connection: Connection,
) -> pb.FindAssetUsagesResponse:
    """A token names the mention to go on with, and how many of its usages have been given."""
    cursor, size, workspace = from_token(request), page_size(request), request.scope.workspace_name
    snapshot = Snapshot(connection, repository, wanted)
    snapshot.graph = visible_graph(
        snapshot.graph, access, repository.model, snapshot.latest.position, Reader()
    )
    cursor = cursor or snapshot.start
    aggregate_id, _, asset_id = printable(cursor.last_id or "").partition(" ")
    # Precise tags would name every node that mentions an asset, in any workspace.
    usages = Usages(snapshot, repository.model, workspace, names_nodes=access.sees_everything)
    if minds_permissions(access, repository.model):
        usages.dependencies.other_tags.add(permissions_tag(repository.id))
    if snapshot.is_past:
        usages.dependencies.other_tags.add(past_tag(repository.id))
    found = usages.of(request.asset_ids, (asset_id, aggregate_id))
    listed = (each for each in found if workspace or not each.inherited)
    page = list(islice(listed, cursor.offset, cursor.offset + size + 1))
    snapshot.require_still_kept()

    response = pb.FindAssetUsagesResponse()
    if len(page) > size:
        following = _mention(page.pop())
        given = sum(_mention(each) == following for each in page)
        given += cursor.offset if following == cursor.last_id else 0
        response.next_page_token = to_token(cursor.past(given, following), request)
    read = snapshot.bookmark._asdict() | {"cacheTags": usages.dependencies.tags()}
    return to_message({"read": read, "usages": page}, response)


def _mention(usage: AssetUsage) -> str:
    return f"{usage.node_aggregate_id} {usage.asset_id}"
