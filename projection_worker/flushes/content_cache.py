"""The built-in hook that keeps caches of reads from going stale."""

from __future__ import annotations

from treering.hooks import CatchUpHook, CompletedRequest, Footprint
from treering.model.cache_tags import (
    TagKind,
    WorkspaceTags,
    past_tag,
    permissions_tag,
    tags_of_workspace,
    workspace_list_tag,
)
from treering.model.node_types import NodeTypes


class ContentCacheHook(CatchUpHook):
    """Flushes what `TagKind` promises for each kind. Queries choose their tags by the same list."""

    def on_after_request(self, request: CompletedRequest) -> None:
        repository = self.context.repository
        tags = {workspace_list_tag(repository)}
        if request.may_change_who_sees_what():
            tags.add(permissions_tag(repository))
        if request.erasure():
            tags.add(past_tag(repository))
        for workspace_name, footprints in request.footprints().items():
            scope = tags_of_workspace(repository, workspace_name)
            if footprints is None:
                tags.add(scope.tag(TagKind.WORKSPACE))
            for footprint in footprints or ():
                tags.update(tags_to_flush(scope, footprint, self.context.node_types))
        self.context.flush(*tags)


def tags_to_flush(scope: WorkspaceTags, footprint: Footprint, node_types: NodeTypes) -> list[str]:
    id_ = footprint.node_aggregate_id
    tags = [scope.tag(TagKind.NODE, id_), scope.tag(TagKind.ANY_NODE)]
    if footprint.placement_changed:
        tags += [scope.tag(TagKind.PLACE, id_), scope.tag(TagKind.ANY_PLACE)]
    tags += [scope.tag(TagKind.CHILD_OF, each) for each in footprint.parent_ids]
    tags += [scope.tag(TagKind.DESCENDANT_OF, each) for each in footprint.ancestor_ids]
    tags += [scope.tag(TagKind.REFERRER_OF, each) for each in footprint.reference_targets]
    for name in footprint.node_type_names:
        tags += [scope.tag(TagKind.NODE_TYPE, each) for each in node_types.lineage(name)]
    return tags
