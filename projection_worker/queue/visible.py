"""Messages as the token that pulls them may see them."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from projection_worker.queue.takedowns import is_takedown
from treering.access.rights import Access, Right
from treering.hooks import Watch
from treering.model.changes import NodeChange, compare
from treering.model.identifiers import LIVE
from treering.model.queue import CONTENT, ContentEventName, Message, with_cause_of


def require_subscribable_by(access: Access, module: str, watch: Watch, is_pushed: bool) -> None:
    """A watch of "*" is for all the workspaces that the token may subscribe to."""
    # A callback or webhook shows no token, so nothing is withheld from it.
    if is_pushed and not access.is_admin:
        raise access.lacks(Right.ADMIN, "that it takes to subscribe a callback or webhook")
    if module == CONTENT:
        for name in set(watch.workspaces or [LIVE]) - {"*"}:
            access.require(Right.SUBSCRIBE, name)
    elif not access.has_everywhere(Right.SUBSCRIBE):
        raise access.lacks(Right.SUBSCRIBE, "for the whole repository, as other modules need")


def visible_message(
    access: Access, message: Message, superseded_before: Callable[[Message], Iterable[NodeChange]]
) -> Message | None:
    """Decided when it is pulled, since rights may have changed since the subscription."""
    if access.sees_everything and access.has_everywhere(Right.SUBSCRIBE):
        return message
    if message.module != CONTENT:
        return message if access.has_everywhere(Right.SUBSCRIBE) else None
    change, event = message.change, message.event
    if not access.has(Right.SUBSCRIBE, change.node.workspace_name):
        return None
    before, after = (
        node if node and access.sees_node(node.properties) else None
        for node in (change.before, change.after)
    )
    if before is not change.before or after is not change.after:
        if before is None and after is None and is_takedown(change):
            # The event by which it lost sight of the document may have given way to this one.
            nodes = (x for each in superseded_before(message) for x in (each.after, each.before))
            before = next((x for x in nodes if x and access.sees_node(x.properties)), None)
        # To this subscriber, a document that it may no longer read has gone, and the reverse.
        if (seen := compare(before, after)) is None:
            return None
        change = with_cause_of(change, seen)
        if event != ContentEventName.AFTER_PUBLISH:
            event = ContentEventName.AFTER_ADD if after else ContentEventName.AFTER_DELETE
    if change.published_from and not access.has(Right.READ, change.published_from):
        change = replace(change, published_from=None)
    return replace(message, event=event, data_json=msgspec.json.encode(change).decode())
