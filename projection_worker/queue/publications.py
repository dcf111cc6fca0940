"""The one message that tells of a whole publish."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
from msgspec.structs import replace

from projection_worker.publishing.queue_items import ContentItem
from projection_worker.queue.subscriptions import QueueSubscription
from treering import limits
from treering.hooks import CompletedRequest, Watch
from treering.model.changes import NodeChange
from treering.model.events import WorkspaceWasPartiallyPublished
from treering.model.queue import Publication, PublishedChange, depth_of


def publications(request: CompletedRequest, watch: Watch) -> Iterator[Publication]:
    """Changes are net for a request, so one that publishes a draft twice has published it once."""
    publishes = {
        (event.workspace_name, event.target_workspace_name): (event, envelope)
        for event, envelope in request.publishes()
    }
    for (source, target), (event, envelope) in publishes.items():
        if watch.workspaces and target not in watch.workspaces:
            continue
        publication = Publication(
            source_workspace_name=source,
            target_workspace_name=target,
            is_partial=isinstance(event, WorkspaceWasPartiallyPublished),
            author=envelope.author,
            position=request.last.position,
            request_id=envelope.request_id,
        )
        # What a hook's follow-up has changed comes from no workspace, and counts too.
        changes = request.changes(replace(watch, workspaces=(target,)))
        publication = listing(
            publication, (x for x in changes if x.published_from in (source, None))
        )
        if publication.changes or not (watch.node_types or watch.properties):
            yield publication


def listing(publication: Publication, changes: Iterable[NodeChange]) -> Publication:
    """It reads no more of the changes than it has room for."""
    listed = tuple(
        PublishedChange(
            node_aggregate_id=each.node.id,
            node_type_name=each.node.node_type_name,
            point=each.node.point,
            kinds=each.kinds,
        )
        for each in islice(changes, limits.PUBLICATION_CHANGES + 1)
    )
    kept = listed[: limits.PUBLICATION_CHANGES]
    return replace(publication, changes=kept, has_more=len(listed) > len(kept))


def publication_item(subscription: QueueSubscription, publication: Publication) -> ContentItem:
    return ContentItem(
        subscriber=subscription.subscriber,
        event=subscription.event,
        # No node's id has a colon.
        key=f"workspace:{publication.target_workspace_name}",
        position=publication.position,
        place=None,
        is_takedown=False,
        data=msgspec.Raw(msgspec.json.encode(publication)),
        publisher=publication.author,
        depth=depth_of(publication.request_id),
    )
