"""`client.trash`: listing what is tagged `removed`, bringing it back, and emptying it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from treering._wire.convert import from_message, to_message
from treering.client.depth import carrying_depth
from treering.client.peer import Peer
from treering.client.sending import new_request_id, refuse_in_catch_up_hooks
from treering.model.identifiers import LIVE
from treering.model.trash import Emptying, KeptEntry, TrashEntry
from treering.v1 import trash_service_pb2 as pb
from treering.v1.trash_service_pb2_grpc import TrashServiceStub


class Trash:
    def __init__(
        self, peer: Peer, repository: str, author: str, note_position: Callable[[int], None]
    ) -> None:
        self._peer = peer
        self._stub = TrashServiceStub(peer.channel)
        self._repository = repository
        self._author = author
        self._note_position = note_position

    def entries(self, workspace_name: str = LIVE, search_term: str = "") -> list[TrashEntry]:
        """The latest deletion first."""
        fields = {"workspaceName": workspace_name, "searchTerm": search_term}
        request = to_message(fields, pb.ListTrashRequest(repository=self._repository))
        pages = self._peer.pages(self._stub.ListTrash, request)
        found = (from_message(each, TrashEntry) for page in pages for each in page.entries)
        return sorted(found, key=lambda each: (each.removed_at, each.position), reverse=True)

    def restore(
        self,
        node_aggregate_id: str,
        workspace_name: str = LIVE,
        *,
        points: Sequence[Mapping[str, str]] = (),
        author: str = "",
        dry_run: bool = False,
    ) -> list[str]:
        """Returns the ids that lost the tag: first the ancestors that had to come back too."""
        fields = self._writing(workspace_name, author, dry_run) | {
            "nodeAggregateId": node_aggregate_id,
            "points": points,
        }
        request = to_message(fields, pb.RestoreFromTrashRequest())
        response = self._peer.call(self._stub.RestoreFromTrash, request)
        self._note_position(response.position)
        return list(response.node_aggregate_ids)

    def empty(
        self,
        older_than: timedelta,
        workspace_name: str = LIVE,
        *,
        author: str = "",
        dry_run: bool = False,
    ) -> Emptying:
        """Remove for good what has lain there for so long, unless a draft needs it."""
        fields = self._writing(workspace_name, author, dry_run)
        request = pb.EmptyTrashRequest(older_than_seconds=older_than.total_seconds())
        pages = list(self._peer.pages(self._stub.EmptyTrash, to_message(fields, request)))
        self._note_position(max(each.position for each in pages))
        return Emptying(
            emptied=tuple(from_message(x, TrashEntry) for each in pages for x in each.emptied),
            kept=tuple(from_message(x, KeptEntry) for each in pages for x in each.kept),
        )

    def _writing(self, workspace_name: str, author: str, dry_run: bool) -> dict[str, Any]:
        refuse_in_catch_up_hooks()
        return {
            "repository": self._repository,
            "workspaceName": workspace_name,
            "author": author or self._author,
            "dryRun": dry_run,
            "requestId": carrying_depth(new_request_id()),
        }
