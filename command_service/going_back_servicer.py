"""The RPCs of GoingBackService. They look up what the commands need, and tell what those did."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from command_service.document_guard import DocumentGuard
from command_service.flows.jobs.requests import JobRequests
from command_service.going_back.past import HistoryWindow
from command_service.log.event_log import EventLog
from command_service.log.transaction import Transaction
from command_service.permissions import caller_for, require_named_workspaces
from command_service.remote_hooks import RemoteHooks
from command_service.repository import (
    Repository,
    named_workspace,
    refused,
    require_label,
)
from treering import errors, limits
from treering._server.access.rights import Access, Right
from treering._server.access.visible_graph import minds_permissions
from treering._server.config.configuration import pick_repository
from treering._server.graph.records import LATEST
from treering._server.graph.source import require_workspace
from treering._server.postgres.connections import Connection, Database
from treering._server.rpc.server import Call
from treering._wire.convert import to_message, to_plain
from treering._wire.status import to_refusal
from treering.hooks.command import Caller
from treering.model import events as e
from treering.model.commands import Command, RestoreNodes, UndoRequests, validated
from treering.model.reversals import Reversal, RevertedNode
from treering.v1 import going_back_service_pb2 as pb

GOING_BACK_SERVICE = pb.DESCRIPTOR.services_by_name["GoingBackService"]

_CHANGES: dict[type[e.Event], str] = {
    e.NodeAggregateWasRemoved: "removed",
    e.NodeAggregateWasMoved: "moved",
    e.NodeAggregateNameWasChanged: "renamed",
    e.NodeAggregateTypeWasChanged: "retyped",
    e.NodePropertiesWereSet: "edited",
    e.NodeReferencesWereSet: "edited",
    e.SubtreeWasTagged: "tagged",
    e.SubtreeWasUntagged: "tagged",
}


class _Plan(NamedTuple):
    commands: list[Command]
    job_id: str = ""


class GoingBackServicer:
    def __init__(
        self, repositories: Mapping[str, Repository], database: Database, remote_hooks: RemoteHooks
    ) -> None:
        self._repositories = repositories
        self._database = database
        self._remote_hooks = remote_hooks

    async def restore(self, request: pb.RestoreRequest, call: Call) -> pb.RestoreResponse:
        return pb.RestoreResponse(**await self._send(request, call, _Lookup.restoring))

    async def undo(self, request: pb.UndoRequest, call: Call) -> pb.UndoResponse:
        return pb.UndoResponse(**await self._send(request, call, _Lookup.undoing))

    async def _send(
        self, request: Any, call: Call, make_plan: Callable[[_Lookup, Any], _Plan]
    ) -> dict[str, Any]:
        repository = pick_repository(self._repositories, request.repository)
        identity = call.identity
        caller = caller_for(identity, request.author, request.request_id, request.dry_run)
        require_label("request_id", caller.request_id)
        access, plan, nodes = identity.access(repository.id), _Plan([]), list[RevertedNode]()

        def look_up() -> _Plan:
            with self._database.borrow() as connection:
                return make_plan(_Lookup(connection, repository, access), request)

        def run(transaction: Transaction) -> Sequence[errors.Conflict]:
            since = transaction.position
            skipped = ordinary.run(transaction)
            nodes[:] = _reverted_nodes(transaction, since, access, caller)
            return skipped

        try:
            plan = await asyncio.to_thread(look_up)
            require_named_workspaces(access, plan.commands, ())
            ordinary = await self._remote_hooks.request(repository, caller, plan.commands, identity)
            prepared = replace(ordinary, run=run)
        except errors.TreeringError as refusal:
            prepared = refused(identity, caller, refusal)
        (outcome,) = await repository.writer.submit_if_room([prepared], request.ByteSize())
        if isinstance(outcome, errors.TreeringError):
            if not caller.dry_run or isinstance(outcome, errors.ServiceUnavailable):
                raise outcome
            return {"refusal": to_refusal(outcome)}
        reversal = Reversal(
            position=0 if caller.dry_run else outcome.position,
            stamp=0 if caller.dry_run else outcome.stamp,
            event_count=outcome.event_count,
            nodes=tuple(nodes[: limits.PAGE_ITEMS]),
            node_count=len(nodes),
            job_id=plan.job_id,
        )
        return {"reversal": to_message(reversal, pb.Reversal())}


class _Lookup:
    """Beside the writer, since what it reads does not change."""

    def __init__(self, connection: Connection, repository: Repository, access: Access) -> None:
        self._access = access
        self._log = EventLog(connection, repository.id)
        self._past = HistoryWindow(connection, repository.id, repository.history_window)
        self._jobs = JobRequests(connection, repository.id, self._past)

    def restoring(self, request: pb.RestoreRequest) -> _Plan:
        fields, name = to_plain(request), named_workspace(request)
        if "time" in fields:
            position = self._past.at(fields["time"])
        elif "position" in fields:
            position = self._checked(request.position, request.stamp)
        else:
            raise errors.InvalidArgumentException("Name the position or time to go back to.")
        then = self._past.at(position)
        sources = (each for each in self._with_bases(name) if self._past.has_lasted(each, then))
        command = RestoreNodes(
            workspace_name=name,
            node_aggregate_id=request.node_aggregate_id,
            position=position,
            source_workspace_name=request.source_workspace_name or next(sources, name),
        )
        return _Plan([validated(replace(command, extent=fields.get("extent", command.extent)))])

    def undoing(self, request: pb.UndoRequest) -> _Plan:
        if request.HasField("position"):
            (span,) = self._past.spans([self._checked(request.position, request.stamp)])
            self._past.require_kept(span.after)
            job_id, spans = self._jobs.around(span)
        elif job_id := request.job_id:
            spans = self._jobs.of(job_id)
        else:
            raise errors.InvalidArgumentException("Name the position or the job to undo.")
        positions: dict[str, list[int]] = defaultdict(list)
        for span in spans:
            for name in self._past.changed_workspaces(span):
                positions[name].append(span.until)
        subject = f"The job {job_id}" if job_id else f"The request at position {request.position}"
        commands: list[Command] = [
            UndoRequests(
                workspace_name=name,
                positions=tuple(positions[source]),
                source_workspace_name=source,
            )
            for name, source in self._targets(request, list(positions), subject).items()
        ]
        return _Plan(commands, job_id)

    def _targets(self, request: pb.UndoRequest, changed: list[str], subject: str) -> dict[str, str]:
        """By workspace, the one whose changes it is to lose."""
        if request.workspace_name:
            self._access.require(Right.WRITE, name := named_workspace(request))
            require_workspace(self._past.graph(LATEST), name)
            if source := next((each for each in self._with_bases(name) if each in changed), None):
                return {name: source}
            raise errors.NothingToUndo(f"{subject} has changed nothing in {name!r} or its bases.")
        if not (names := [each for each in changed if self._past.graph(LATEST).workspace(each)]):
            raise errors.NothingToUndo(
                f"{subject} has changed no content in a workspace that still exists. "
                "`treering restore --from` reaches the past of one that was deleted."
            )
        if not all(self._access.has(Right.WRITE, each) for each in names):
            # Without its name, which the caller may not know.
            raise self._access.lacks(Right.WRITE, "in a workspace that the request has changed")
        return {each: each for each in names}

    def _checked(self, position: int, stamp: int) -> int:
        if stamp and stamp != self._log.stamp_at(position):
            raise errors.EventLogMismatch(
                f"The log has lost position {position}, in a failover or a restore."
            )
        return position

    def _with_bases(self, name: str | None) -> Iterator[str]:
        today = self._past.graph(LATEST)
        while name and (workspace := today.workspace(name)):
            yield name
            name = workspace.base_name


def _reverted_nodes(
    transaction: Transaction, since: int, access: Access, caller: Caller
) -> Iterator[RevertedNode]:
    """A hook's follow-ups may have changed what the caller may not read."""
    changes: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    while since < transaction.position:
        page = transaction.page_after(since)
        since += len(page)
        for event in (e.decode_event(*each) for each in page):
            if isinstance(event, e.NodeEvent) and access.has(Right.READ, event.workspace_name):
                change = _CHANGES.get(type(event), "returned")
                changes[event.workspace_name][event.node_aggregate_id][change] = None
    is_guarded = minds_permissions(access, transaction.model)
    for name, by_id in changes.items():
        withheld = DocumentGuard(transaction, caller).withheld(name, by_id) if is_guarded else ()
        for id_, own in by_id.items():
            if id_ not in withheld:
                yield RevertedNode(workspace_name=name, node_aggregate_id=id_, changes=tuple(own))
