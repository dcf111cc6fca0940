"""The RPCs of MigrationService."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from command_service.document_guard import DocumentGuard
from command_service.log.event_log import EventLog, schema_of
from command_service.log.transaction import Transaction
from command_service.permissions import caller_for
from command_service.remote_hooks import RemoteHooks
from command_service.repository import Repository, named_workspace, require_label
from command_service.workspaces.migrating.lateness import Lateness
from command_service.workspaces.migrating.ledger import Ledger
from command_service.workspaces.migrating.staging import Progress, Staging, reached_workspaces
from command_service.writing.requests import Request
from treering import limits
from treering._server.access.rights import Right
from treering._server.access.visible_graph import (
    Reader,
    minds_permissions,
    require_whole_sight,
    visible_graph,
)
from treering._server.config.configuration import Configuration, pick_repository
from treering._server.graph.records import LATEST, WorkspaceRecord
from treering._server.graph.source import require_workspace
from treering._server.graph.stored import StoredGraph
from treering._server.graph.traversal import chunks
from treering._server.postgres.connections import Database
from treering._server.rpc.server import Call
from treering._wire.amendments import amendment_from_message, amendment_to_message
from treering._wire.convert import from_message, to_message, to_plain
from treering.errors import CommandHookFailed, Conflict, LimitExceeded
from treering.hooks.command import Caller
from treering.model import commands as c
from treering.model.events import Metadata
from treering.model.identifiers import WorkspaceName
from treering.model.migrations import Amendment, MigrationRun, StoredCommand
from treering.model.values import parse, storable
from treering.v1 import migration_service_pb2 as pb

T = TypeVar("T")

MIGRATION_SERVICE = pb.DESCRIPTOR.services_by_name["MigrationService"]


class MigrationServicer:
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

    # Reading

    @contextmanager
    def _reading(self, repository: str) -> Iterator[tuple[EventLog, StoredGraph]]:
        id_ = pick_repository(self._repositories, repository).id
        with self._database.borrow() as connection:
            yield EventLog(connection, id_), StoredGraph(connection, schema_of(id_), LATEST)

    def list_migrations(
        self, request: pb.ListMigrationsRequest, call: Call
    ) -> pb.ListMigrationsResponse:
        access, name = call.identity.access(request.repository), named_workspace(request)
        access.require(Right.READ, name)
        with self._reading(request.repository) as (log, graph):
            ledger, source = Ledger(log, graph), require_workspace(graph, name)
            readable = [x for x in graph.workspaces() if access.has(Right.READ, x.name)]
            runs = ledger.runs_in(each for each in readable if each.base_name == name)
            drafts = (each for each in ledger.open_drafts(source) if each in readable)
            fields = {
                "records": [each.record for each in ledger.had_by(source).values()],
                "staged": {
                    x.version: at for at, x in runs.items() if x.for_review and x.is_complete
                },
                "runIds": {at: each.id for at, each in runs.items()},
                "laggingDrafts": [each.name for each in drafts if ledger.lags(each)],
            }
        return to_message(fields, pb.ListMigrationsResponse())

    async def list_late_changes(
        self, request: pb.ListLateChangesRequest, call: Call
    ) -> AsyncIterator[pb.ListLateChangesResponse]:
        for response in await asyncio.to_thread(lambda: list(self._late_changes(request, call))):
            yield response

    def _late_changes(
        self, request: pb.ListLateChangesRequest, call: Call
    ) -> Iterator[pb.ListLateChangesResponse]:
        access, run = (
            call.identity.access(request.repository),
            from_message(request.run, MigrationRun),
        )
        access.require(Right.READ, name := named_workspace(request))
        model = pick_repository(self._configuration.repositories, request.repository).model
        with self._reading(request.repository) as (log, graph):
            head, ledger, source = log.head(), Ledger(log, graph), require_workspace(graph, name)
            for each in reached_workspaces(access, ledger, source):
                require_whole_sight(visible_graph(graph, access, model, head, Reader()), each)
            changed: dict[str, set[str]] = defaultdict(set)
            for change in Lateness(log, graph, head).changes(run, source):
                changed[change.workspace_name].add(change.node_aggregate_id)
            yield pb.ListLateChangesResponse(position=head)
            for name, ids in changed.items():
                response = partial(pb.ListLateChangesResponse, position=head, workspace_name=name)
                for earlier in ledger.still_to_come(require_workspace(graph, name)):
                    if isinstance(earlier, Amendment):
                        yield response(earlier_amendment=amendment_to_message(earlier))
                    else:
                        yield response(earlier_move=to_message(earlier, pb.PointMove()))
                for chunk in chunks(sorted(ids), limits.PAGE_ITEMS, limits.PAGE_ITEMS):
                    yield response(node_aggregate_ids=chunk)

    # Writing

    async def begin_migration(
        self, request: pb.BeginMigrationRequest, call: Call
    ) -> pb.BeginMigrationResponse:
        repository = pick_repository(self._repositories, request.repository)
        caller = caller_for(call.identity, request.author, dry_run=request.dry_run)
        fields = storable(to_plain(request))
        run = parse(fields | {"id": request.run_id}, MigrationRun)
        creation = c.CreateWorkspace(
            workspace_name=parse(request.target_workspace_name, WorkspaceName),
            base_workspace_name=named_workspace(request),
        )
        call.identity.access(repository.id).require(Right.WRITE, creation.workspace_name)
        await self._remote_hooks.before_handle(repository, caller, [creation])

        def begin(staging: Staging) -> tuple[str, MigrationRun]:
            def send(command: c.Command) -> None:
                repository.request(caller, [command], (), call.identity).run(staging.transaction)

            return staging.begin(run, creation, send)

        name, begun = await self._write(repository, call, caller, request.ByteSize(), begin)
        return to_message({"targetWorkspaceName": name, "run": begun}, pb.BeginMigrationResponse())

    async def amend_migration(
        self, request: pb.AmendMigrationRequest, call: Call
    ) -> pb.AmendMigrationResponse:
        if len(request.amendments) > limits.PAGE_ITEMS:
            raise LimitExceeded(f"One call may have {limits.PAGE_ITEMS:,} amendments at most.")
        repository = pick_repository(self._repositories, request.repository)
        caller = caller_for(call.identity, request.author)
        target = parse(request.target_workspace_name, WorkspaceName)
        call.identity.access(repository.id).require(Right.WRITE, target)
        amendments = list(map(amendment_from_message, request.amendments))
        sent = [command for each in amendments for command in _as_commands(each)]
        commands, _ = await self._remote_hooks.before_handle(repository, caller, sent)
        flags = request.is_complete, request.includes_source, request.insists
        progress = Progress(request.run_id, request.position, *flags)

        def amend(staging: Staging) -> MigrationRun:
            def as_hooks_leave() -> list[Amendment]:
                left = iter(repository.handler.review(caller, commands))
                return [_with_commands(each, left) for each in amendments]

            return staging.amend(target, progress, as_hooks_leave)

        run = await self._write(repository, call, caller, request.ByteSize(), amend)
        return to_message({"run": run}, pb.AmendMigrationResponse())

    async def _write(
        self,
        repository: Repository,
        call: Call,
        caller: Caller,
        size: int,
        work: Callable[[Staging], T],
    ) -> T:
        require_label("author", caller.author)
        access, results = call.identity.access(repository.id), []

        def run(transaction: Transaction) -> Sequence[Conflict]:
            def require_sight(workspace: WorkspaceRecord) -> None:
                if minds_permissions(access, transaction.model):
                    DocumentGuard(transaction, caller).require_nothing_withheld(workspace)

            origin = Metadata(
                initiating_user_id=caller.author, initiating_timestamp=transaction.now
            )
            results.append(work(Staging(transaction, access, origin, require_sight)))
            return ()

        await repository.submit(Request(run, dry_run=caller.dry_run), size)
        # A hook's timeout makes the writer decide a request again.
        return results[-1]


def _as_commands(amendment: Amendment) -> list[c.Command]:
    """For command hooks, which may refuse or change them like any others."""
    edits = (
        c.SetNodeProperties(
            node_aggregate_id=amendment.node_aggregate_id,
            origin_dimension_space_point=each.origin,
            property_values=each.changes,
        )
        for each in amendment.nodes
        if each.changes
    )
    commands = (*edits, *(each.parsed() for each in amendment.commands))
    return [replace(each, workspace_name=amendment.workspace_name) for each in commands]


def _with_commands(amendment: Amendment, left: Iterator[c.Command]) -> Amendment:
    nodes = []
    for node in amendment.nodes:
        if node.changes:
            if not isinstance(edit := next(left), c.SetNodeProperties):
                raise CommandHookFailed("In a migration of a draft, an edit must stay an edit.")
            nodes.append(replace(node, values=node.replaced | edit.property_values))
        else:
            nodes.append(node)
    commands = tuple(StoredCommand.of(next(left)) for _ in amendment.commands)
    return replace(amendment, nodes=tuple(nodes), commands=commands)
