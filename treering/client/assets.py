"""Where assets are used."""

from __future__ import annotations

from collections.abc import Iterator

from treering._wire.convert import from_message
from treering.client.reads import RemoteGraph
from treering.model.arguments import names, separate
from treering.model.assets import AssetUsage
from treering.model.values import storable
from treering.v1.asset_service_pb2 import FindAssetUsagesRequest
from treering.v1.asset_service_pb2_grpc import AssetServiceStub
from treering.v1.query_service_pb2 import Scope


class Assets:
    """`client.assets` reads the newest state. `Assets(reads)` shares those reads' position and
    adds to their cache tags."""

    def __init__(self, graph: RemoteGraph) -> None:
        self._graph = graph
        self._stub = AssetServiceStub(graph.peer.channel)

    def find_usages(self, *asset_ids: str, workspace_name: str = "") -> list[AssetUsage]:
        """Without ids, of all assets. With a workspace, all that it shows; without, what each
        workspace has that its base has not."""
        return list(self.each_usage(*asset_ids, workspace_name=workspace_name))

    def is_used(self, asset_id: str) -> bool:
        """Whether any workspace still needs it."""
        return any(self.each_usage(asset_id, page_size=1))

    def each_usage(
        self, *asset_ids: str, workspace_name: str = "", page_size: int = 0
    ) -> Iterator[AssetUsage]:
        """As `find_usages`, but page by page."""
        scope = Scope(workspace_name=storable(workspace_name))
        request = FindAssetUsagesRequest(
            asset_ids=names(separate(asset_ids, "asset_ids")), page_size=page_size
        )
        for response in self._graph.pages(self._stub.FindAssetUsages, request, scope):
            yield from (from_message(each, AssetUsage) for each in response.usages)
