"""The RPCs of TrashService.

Commands are planned beside the writer, so that remote hooks can see them as any others. Under the
lock, they run only if the plan still holds.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from msgspec.structs import replace

from command_service.log.event_log import at_head
from command_service.log.transaction import Transaction
from command_service.permissions import caller_for
from command_service.remote_hooks import RemoteHooks
from command_service.repository import (
    Repository,
    named_workspace,
    refused,
    require_label,
)
from command_service.trash.bin import Bin
from command_service.trash.emptying import Emptier, Verdict
from command_service.writing.requests import Accepted, Request
from treering._server.access.restrictions import Present, Restrictions
from treering._server.access.rights import Identity
from treering._server.access.visible_graph import minds_permissions
from treering._server.config.configuration import Configuration, pick_repository
from treering._server.graph.records import Aggregate
from treering._server.postgres.connections import Database
from treering._server.rpc.server import Call
from treering._wire.convert import to_message, to_plain
from treering._wire.paging import Cursor, from_token, page_size, to_token
from treering.errors import (
    Conflict,
    InvalidArgumentException,
    NodeWasChanged,
    PermissionDenied,
    ServiceUnavailable,
    TreeringError,
)
from treering.hooks.command import Caller
from treering.model.commands import Command
from treering.model.identifiers import REMOVED, NodeId
from treering.model.points import Point
from treering.model.search import text_finder
from treering.model.trash import KeptEntry
from treering.model.values import parse, storable
from treering.v1 import trash_service_pb2 as pb

T = TypeVar("T")

TRASH_SERVICE = pb.DESCRIPTOR.services_by_name["TrashService"]

_EMPTIED_AT_ONCE = 200
_LONGEST_AGE = timedelta(days=100_000)


class TrashServicer:
    def __init__(
        self,
        configuration: Configuration,
        repositories: Mapping[str, Repository],
        database: Database,
        remote_hooks: RemoteHooks,
    ) -> None:
        self._configuration = configuration
        self._repositories = repositories
        self._database = database
        self._remote_hooks = remote_hooks

    async def list_trash(self, request: pb.ListTrashRequest, call: Call) -> pb.ListTrashResponse:
        has_term = text_finder(storable(request.search_term))

        def is_found(aggregate: Aggregate) -> bool:
            return not request.search_term or any(
                has_term(each.properties.values()) for each in aggregate.nodes.values()
            )

        def read(bin_: Bin, restrictions: Restrictions | None) -> pb.ListTrashResponse:
            page, token = _page(bin_, restrictions, request, page_size(request), is_found)
            entries = [entry for each in page for entry in bin_.entries(each)]
            return to_message({"entries": entries}, pb.ListTrashResponse(next_page_token=token))

        return await self._read(request, call, read)

    async def restore_from_trash(
        self, request: pb.RestoreFromTrashRequest, call: Call
    ) -> pb.RestoreFromTrashResponse:
        id_ = parse(request.node_aggregate_id, NodeId)
        points = parse(to_plain(request)["points"], list[Point])
        caller = caller_for(call.identity, request.author, request.request_id, request.dry_run)
        require_label("request_id", caller.request_id)

        def plan(bin_: Bin, restrictions: Restrictions | None = None) -> Sequence[Any]:
            if restrictions and restrictions.withheld([id_]):
                raise PermissionDenied(f"No role of the token may read {id_!r}.")
            return bin_.restoring(id_, points)

        commands: Sequence[Any] = ()
        try:
            commands = await self._read(request, call, plan)
            prepared = await self._prepare(
                request, call.identity, caller, commands, lambda bin_: plan(bin_) == commands
            )
        except TreeringError as refusal:
            prepared = refused(call.identity, caller, refusal)
        outcome = await self._repository(request).submit(prepared, request.ByteSize())
        return pb.RestoreFromTrashResponse(
            node_aggregate_ids=list(dict.fromkeys(each.node_aggregate_id for each in commands)),
            position=0 if request.dry_run else outcome.position,
            stamp=0 if request.dry_run else outcome.stamp,
        )

    async def empty_trash(self, request: pb.EmptyTrashRequest, call: Call) -> pb.EmptyTrashResponse:
        repository = pick_repository(self._configuration.repositories, request.repository)
        before = datetime.now(UTC) - _age(request)
        require_label("request_id", request.request_id)
        # Without the id, under which only the first of its removals would run.
        caller = caller_for(call.identity, request.author, dry_run=request.dry_run)
        keeps_order = any(each.name == "keepOrder" for each in repository.command_hooks)

        def plan(bin_: Bin, limited: Restrictions | None) -> tuple[Emptier, list[Verdict], str]:
            access, dimensions = call.identity.access(repository.id), repository.model.dimensions
            emptier = Emptier(bin_, dimensions, before, access, keeps_order)
            page, token = _page(bin_, limited, request, min(page_size(request), _EMPTIED_AT_ONCE))
            return emptier, [x for each in page for x in emptier.judge(bin_, each)], token

        async def prepare(verdict: Verdict) -> Request | TreeringError:
            holds = partial(emptier.still_holds, verdict=verdict)
            try:
                return await self._prepare(request, call.identity, caller, verdict.commands, holds)
            except TreeringError as refusal:
                return refusal

        emptier, verdicts, token = await self._read(request, call, plan)
        # What lies below another entry would be gone before its turn.
        due = sorted((each for each in verdicts if each.commands), key=lambda each: -each.depth)
        prepared, writer = [await prepare(each) for each in due], self._repository(request).writer
        outcomes = await writer.submit_if_room(prepared, request.ByteSize())
        response = pb.EmptyTrashResponse(next_page_token=token)
        for verdict, outcome in zip(due, outcomes, strict=True):
            if isinstance(outcome, ServiceUnavailable):
                raise outcome
            if isinstance(outcome, Accepted):
                to_message({"emptied": verdict.entries}, response)
                response.position = 0 if request.dry_run else outcome.position
            else:
                verdicts.append(Verdict(verdict.entries, reason=outcome.message))
        kept = [
            KeptEntry(entry=x, reason=v.reason) for v in verdicts if v.reason for x in v.entries
        ]
        return to_message({"kept": kept}, response)

    async def _read(
        self, request: Any, call: Call, read: Callable[[Bin, Restrictions | None], T]
    ) -> T:
        model = pick_repository(self._configuration.repositories, request.repository).model
        access = call.identity.access(model.repository)

        def in_one_snapshot() -> T:
            with at_head(self._database, model.repository) as (log, graph):
                bin_ = Bin(graph, log, model.dimensions, named_workspace(request))
                if not minds_permissions(access, model):
                    return read(bin_, None)
                roles = call.identity.roles
                present = Present(roles, graph, bin_.workspace, graph.position)
                return read(bin_, Restrictions(roles, bin_.view, present.withheld))

        return await asyncio.to_thread(in_one_snapshot)

    async def _prepare(
        self,
        request: Any,
        identity: Identity,
        caller: Caller,
        commands: Sequence[Command],
        holds: Callable[[Bin], bool],
    ) -> Request:
        repository = self._repository(request)
        ordinary = await self._remote_hooks.request(repository, caller, list(commands), identity)

        def run(transaction: Transaction) -> Sequence[Conflict]:
            dimensions, name = transaction.model.dimensions, named_workspace(request)
            if not holds(Bin(transaction.graph, transaction.log(), dimensions, name)):
                raise NodeWasChanged("It, or a draft that needs it, has just changed. Try again.")
            transaction.request_id = request.request_id
            return ordinary.run(transaction)

        return replace(ordinary, run=run)

    def _repository(self, request: Any) -> Repository:
        return pick_repository(self._repositories, request.repository)


def _page(
    bin_: Bin,
    restrictions: Restrictions | None,
    request: Any,
    size: int,
    is_wanted: Callable[[Aggregate], bool] = lambda _: True,
) -> tuple[list[Aggregate], str]:
    """And the token of the next."""
    after = (from_token(request) or Cursor(0)).last_id or ""
    shown = (
        each
        for each in bin_.view.tagged_aggregates(REMOVED, after)
        if is_wanted(each) and not (restrictions and restrictions.withheld([each.id]))
    )
    page = list(islice(shown, size + 1))
    token = to_token(Cursor(0, last_id=page[size - 1].id), request) if page[size:] else ""
    return page[:size], token


def _age(request: pb.EmptyTrashRequest) -> timedelta:
    seconds = request.older_than_seconds
    if not (
        request.HasField("older_than_seconds") and 0 <= seconds <= _LONGEST_AGE.total_seconds()
    ):
        raise InvalidArgumentException("Give the age of what is to go, as zero or more seconds.")
    return timedelta(seconds=seconds)
