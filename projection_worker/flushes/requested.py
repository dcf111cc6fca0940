"""The tags for a flush that somebody asks for."""

from __future__ import annotations

from projection_worker.assets.usages import Usages
from projection_worker.content_graph.change_tags import ChangeTags
from projection_worker.content_graph.snapshot import Snapshot
from projection_worker.publishing.flush_feed import require_valid_tags
from treering import limits
from treering._server.graph.source import require_workspace
from treering._server.graph.traversal import chunks
from treering.errors import InvalidArgumentException, LimitExceeded
from treering.model.cache_tags import everything_tag, tags_of_workspace, workspace_list_tag
from treering.model.content_model import ContentModel
from treering.v1.flush_service_pb2 import PublishFlushRequest


def requested_tags(
    request: PublishFlushRequest, snapshot: Snapshot, model: ContentModel
) -> set[str]:
    lists = (request.tags, request.node_aggregate_ids, request.asset_ids)
    if not (request.everything or any(lists)):
        raise InvalidArgumentException("Name a tag, a node, an asset or everything to flush.")
    if max(map(len, lists)) > limits.PAGE_ITEMS:
        raise LimitExceeded(f"One flush may name {limits.PAGE_ITEMS:,} of each kind at most.")
    require_valid_tags(request.tags)
    if request.everything:
        return {everything_tag(model.repository), *request.tags}
    if node_tags := _tags_of_nodes(request, snapshot, model):
        # As with an edit: reads that span very many workspaces carry only this one.
        node_tags.add(workspace_list_tag(model.repository))
    return node_tags.union(request.tags)


def _tags_of_nodes(
    request: PublishFlushRequest, snapshot: Snapshot, model: ContentModel
) -> set[str]:
    graph, name = snapshot.graph, request.workspace_name
    workspaces = [require_workspace(graph, name)] if name else graph.workspaces()
    ids = {each.name: set(request.node_aggregate_ids) for each in workspaces}
    if request.asset_ids:
        for usage in Usages(snapshot, model, name).of(request.asset_ids):
            ids[usage.workspace_name].add(usage.node_aggregate_id)
    tags: set[str] = set()
    for workspace in workspaces:
        view, scope = graph.view(workspace), tags_of_workspace(model.repository, workspace.name)
        gatherer = ChangeTags(scope, model.sorts, view)
        for chunk in chunks(ids[workspace.name]):
            for each in view.aggregates(chunk).values():
                gatherer.edited(each)
        tags |= gatherer.tags
    return tags
