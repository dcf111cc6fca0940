"""The client's methods for restoring and undoing."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from treering._wire.convert import from_message, to_message
from treering._wire.status import from_refusal
from treering.client.core import CoreClient
from treering.client.depth import carrying_depth
from treering.client.sending import Sent, new_request_id, refuse_in_catch_up_hooks
from treering.errors import NothingToUndo
from treering.model.bookmarks import Bookmark
from treering.model.commands import RestoreExtent
from treering.model.identifiers import LIVE
from treering.model.reversals import Reversal
from treering.model.values import parse


class GoingBack(CoreClient):
    def restore(
        self,
        node_aggregate_id: str,
        at: Sent | Reversal | int | datetime,
        workspace_name: str = LIVE,
        *,
        extent: RestoreExtent | str = RestoreExtent.PAGE,
        source_workspace_name: str = "",
        request_id: str = "",
        author: str = "",
        dry_run: bool = False,
    ) -> Reversal:
        """Make a node, a page with its content, or a subtree what it was at a position or time.

        `RestoreIsBlocked` names what cannot be restored.
        """
        fields = ({"time": at} if isinstance(at, datetime) else self._position_of(at)) | {
            "nodeAggregateId": node_aggregate_id,
            "workspaceName": workspace_name,
            "extent": parse(extent, RestoreExtent),
            "sourceWorkspaceName": source_workspace_name,
        }
        return self._go_back("Restore", fields, request_id, author, dry_run)

    def undo(
        self,
        position: Sent | Reversal | int,
        workspace_name: str = "",
        *,
        request_id: str = "",
        author: str = "",
        dry_run: bool = False,
    ) -> Reversal:
        """Take back the request at a position, or all of the job that made it, and keep the rest.

        `UndoIsBlocked` names the later changes that are in the way.
        """
        if isinstance(position, Sent | Reversal) and not position.event_count:
            raise NothingToUndo("That request made no events.")
        fields = self._position_of(position) | {"workspaceName": workspace_name}
        return self._go_back("Undo", fields, request_id, author, dry_run)

    def undo_job(
        self,
        job_id: str,
        workspace_name: str = "",
        *,
        request_id: str = "",
        author: str = "",
        dry_run: bool = False,
    ) -> Reversal:
        """As `undo`, for all that a flow's job has written."""
        fields = {"jobId": job_id, "workspaceName": workspace_name}
        return self._go_back("Undo", fields, request_id, author, dry_run)

    def _position_of(self, given: Sent | Reversal | int) -> dict[str, Any]:
        if isinstance(given, Sent | Reversal):
            return {"position": given.position, "stamp": given.stamp}
        return {"position": parse(given, int), "stamp": self._seen.stamp_of(given)}

    def _go_back(
        self,
        rpc: Literal["Restore", "Undo"],
        fields: dict[str, Any],
        request_id: str,
        author: str,
        dry_run: bool,
    ) -> Reversal:
        from treering.v1 import going_back_service_pb2 as pb
        from treering.v1.going_back_service_pb2_grpc import GoingBackServiceStub

        refuse_in_catch_up_hooks()
        method = getattr(GoingBackServiceStub(self._writer.channel), rpc)
        request = getattr(pb, f"{rpc}Request")(dry_run=dry_run)
        fields = fields | {
            "repository": self.repository,
            "requestId": carrying_depth(request_id or new_request_id()),
            "author": author or self._author,
        }
        response = self._writer.call(method, to_message(fields, request))
        if response.HasField("refusal"):
            raise from_refusal(response.refusal)
        reversal = from_message(response.reversal, Reversal)
        if not dry_run:
            self._seen.note_write(Bookmark(reversal.position, reversal.stamp))
        return reversal
