"""Checks the hook's mentions against the graph."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from projection_worker.assets.hook import SQL, AssetUsageHook
from projection_worker.content_graph.snapshot import Snapshot
from treering import limits
from treering._server.graph.records import Aggregate, WorkspaceRecord
from treering._server.graph.source import require_workspace
from treering._server.graph.traversal import chunks
from treering.errors import LimitExceeded, SubscriptionNotFound
from treering.model.assets import AssetUsage, asset_ids
from treering.model.cache_tags import Dependencies, TagKind, asset_usage_tag
from treering.model.content_model import ContentModel
from treering.model.points import Point

# An asset's id, and an aggregate's.
Mention = tuple[str, str]
# The usages in one workspace: for each mention, the node type by origin and property.
_Found = dict[Mention, dict[tuple[Point, str], str]]

_HOOK = "assetUsage"
_STEP = 256


class Usages:
    def __init__(
        self, snapshot: Snapshot, model: ContentModel, workspace_name: str, names_nodes: bool = True
    ) -> None:
        """Without a name, in every workspace."""
        copy = snapshot.serving_copy()
        if copy is None or copy.versions.get(_HOOK) != AssetUsageHook.version:
            raise SubscriptionNotFound(
                f"The hook {_HOOK} is switched off, or its table is still being filled. "
                "See `treering status`."
            )
        self.dependencies = Dependencies(model.repository)
        self._graph = graph = snapshot.graph
        self._model = model
        self._names_nodes = names_nodes
        if workspace_name:
            self._listed = [require_workspace(graph, workspace_name)]
        else:
            self._listed = sorted(graph.workspaces(), key=lambda each: each.name)
            self.dependencies.other_tags.add(asset_usage_tag(model.repository))
        self._read = {each.name: each for each in self._listed}
        for name in {each.base_name for each in self._listed} - self._read.keys():
            if name and (base := graph.workspace(name)):
                self._read[name] = base

    def of(self, assets: Collection[str], start: Mention = ("", "")) -> Iterator[AssetUsage]:
        """In order, from a mention on. Without assets, of all."""
        if len(assets) > limits.PAGE_ITEMS:
            raise LimitExceeded(f"One call may name {limits.PAGE_ITEMS:,} assets at most.")
        repository = self._model.repository
        self.dependencies.other_tags.update(asset_usage_tag(repository, each) for each in assets)
        is_precise = bool(assets) and self._names_nodes
        for name in self._read:
            self.dependencies.add(name, TagKind.WORKSPACE if is_precise else TagKind.ANY_NODE)
        for mentions in chunks(self._mentions(assets, start), _STEP, _STEP):
            ids = {aggregate_id for _, aggregate_id in mentions}
            found = {name: self._find(each, ids) for name, each in self._read.items()}
            for name in self._read if is_precise else ():
                self.dependencies.add(name, TagKind.NODE, ids)
            for mention in mentions:
                for workspace in self._listed:
                    yield from _usages(mention, workspace, found)

    def _mentions(self, assets: Collection[str], start: Mention) -> Iterator[Mention]:
        if not assets:
            yield from self._scan("of_all_assets", start)
        for asset in sorted(set(assets)):
            if asset >= start[0] and "\0" not in asset:
                yield from self._scan("of_one_asset", max(start, (asset, "")))

    def _scan(self, statement: str, start: Mention) -> Iterator[Mention]:
        while True:
            parameters = {"asset": start[0], "aggregate": start[1], "limit": _STEP + 1}
            cursor = self._graph.connection.execute(SQL(statement, self._graph.schema), parameters)
            rows = cursor.fetchall()
            yield from rows[:_STEP]
            if len(rows) <= _STEP:
                return
            start = rows[_STEP]

    def _find(self, workspace: WorkspaceRecord, ids: set[str]) -> _Found:
        found: _Found = {}
        for each in self._graph.view(workspace).aggregates(ids).values():
            for asset, origin, name in self._used_by(each):
                found.setdefault((asset, each.id), {})[origin, name] = each.node_type_name
        return found

    def _used_by(self, aggregate: Aggregate) -> Iterator[tuple[str, Point, str]]:
        node_type = self._model.node_types.get(aggregate.node_type_name)
        for origin, node in aggregate.nodes.items():
            for name, value in node.properties.items():
                if node_type and (declared := node_type.properties.get(name)):
                    holds_assets = declared.type is not None and declared.type.holds_assets
                    yield from ((asset, origin, name) for asset in asset_ids(value, holds_assets))


def _usages(
    mention: Mention, workspace: WorkspaceRecord, found: dict[str, _Found]
) -> Iterator[AssetUsage]:
    own = found[workspace.name].get(mention, {})
    in_base = found.get(workspace.base_name or "", {}).get(mention, {})
    for origin, name in sorted(own, key=lambda place: (place[0].key, place[1])):
        yield AssetUsage(
            asset_id=mention[0],
            node_aggregate_id=mention[1],
            workspace_name=workspace.name,
            origin=origin,
            property_name=name,
            node_type_name=own[origin, name],
            inherited=(origin, name) in in_base,
        )
