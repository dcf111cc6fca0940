"""Checks the hook's mentions against the graph."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from projection_worker.assets.hook import SQL, AssetUsageHook
from projection_worker.assets.variants import Variants
from projection_worker.content_graph.snapshot import Snapshot
from treering import limits
from treering._server.graph.records import Aggregate, WorkspaceRecord
from treering._server.graph.source import require_workspace
from treering._server.graph.traversal import chunks
from treering._server.postgres.statements import as_json
from treering.errors import LimitExceeded, SubscriptionNotFound
from treering.model.assets import AssetUsage, asset_ids
from treering.model.cache_tags import Dependencies, TagKind, asset_usage_tag
from treering.model.content_model import ContentModel
from treering.model.points import Point

# An asset's id, and an aggregate's.
Mention = tuple[str, str]


class _Use(NamedTuple):
    node_type_name: str
    # The asset itself, or its variants.
    named_ids: set[str]


# The usages in one workspace: for each mention, by origin and property.
_Found = dict[Mention, dict[tuple[Point, str], _Use]]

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
        self._variants = Variants(graph)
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
        is_precise = bool(assets) and self._names_nodes
        self._depend_on(assets if is_precise else [*assets, ""])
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

    def _depend_on(self, assets: Iterable[str]) -> None:
        repository = self._model.repository
        self.dependencies.other_tags.update(asset_usage_tag(repository, each) for each in assets)

    def _mentions(self, assets: Collection[str], start: Mention) -> Iterator[Mention]:
        if assets:
            asked = sorted({each for each in assets if each >= start[0] and "\0" not in each})
            return self._of_families(asked, start, names_members=True)
        originals = self._variants.originals(start[0])
        merged = heapq.merge(
            self._scan("of_all_assets", start),
            self._of_families(originals, start, names_members=False),
        )
        return (mention for mention, _ in groupby(merged))

    def _of_families(
        self, assets: Iterable[str], start: Mention, names_members: bool
    ) -> Iterator[Mention]:
        """The mentions of these assets and of their variants, all under the asset's id."""
        for chunk in chunks(assets):
            members = self._variants.with_variants(chunk)
            if names_members:
                self._depend_on(member for _, member in members)
            yield from self._scan("of_families", start, members=as_json(members))

    def _scan(self, statement: str, start: Mention, **more: object) -> Iterator[Mention]:
        while True:
            parameters = {"asset": start[0], "aggregate": start[1], "limit": _STEP + 1} | more
            cursor = self._graph.connection.execute(SQL(statement, self._graph.schema), parameters)
            rows = cursor.fetchall()
            yield from rows[:_STEP]
            if len(rows) <= _STEP:
                return
            start = rows[_STEP]

    def _find(self, workspace: WorkspaceRecord, ids: set[str]) -> _Found:
        aggregates = self._graph.view(workspace).aggregates(ids).values()
        named = [(each, *place) for each in aggregates for place in self._used_by(each)]
        originals = self._variants.with_originals({named_id for _, named_id, _, _ in named})
        found: _Found = {}
        for each, named_id, origin, name in named:
            for asset in originals[named_id]:
                uses = found.setdefault((asset, each.id), {})
                use = uses.setdefault((origin, name), _Use(each.node_type_name, set()))
                use.named_ids.add(named_id)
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
            node_type_name=own[origin, name].node_type_name,
            inherited=(origin, name) in in_base,
            variant_ids=tuple(sorted(own[origin, name].named_ids - {mention[0]})),
        )
