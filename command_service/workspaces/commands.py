"""The workspace commands. Each runs within one request, so none can be seen or left half done."""

from __future__ import annotations

from collections.abc import Container
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from command_service.document_guard import DocumentGuard
from command_service.log.event_log import content_event
from command_service.log.ids import new_id
from command_service.log.transaction import TakeBack, Transaction
from command_service.workspaces.handle import WorkspaceHandle
from command_service.workspaces.migrating.landing import Landing
from command_service.workspaces.migrating.ledger import Ledger, hand_on
from command_service.workspaces.partial import PartialDiscard, PartialPublish, run_partial
from command_service.workspaces.renewing.choosing import scope_in
from command_service.workspaces.renewing.scope import Scope
from command_service.workspaces.replay import Replay
from treering import errors
from treering._server.graph.prefetching import named_aggregates, prefetch
from treering._server.graph.records import Layer, WorkspaceRecord
from treering._server.graph.source import require_workspace
from treering.errors import Conflict
from treering.model import commands as c
from treering.model import events as e
from treering.model.migrations import MigrationRun

# After so many events, since the cache may have overflowed and lost what was fetched for the rest.
_FETCH_AGAIN = 128


def handle_workspace_command(
    transaction: Transaction, command: c.Command, origin: e.Metadata, guard: DocumentGuard | None
) -> list[Conflict]:
    """Returns the commands that a forced rebase skipped."""
    workspaces = _Workspaces(transaction, command.workspace_name, origin, guard)
    if not isinstance(command, c.CreateRootWorkspace | c.CreateWorkspace):
        workspaces.require_nothing_withheld_at_stake(deletes=isinstance(command, c.DeleteWorkspace))
    match command:
        case c.CreateRootWorkspace():
            workspaces.create(None)
        case c.CreateWorkspace():
            workspaces.create(command.base_workspace_name)
        case c.PublishWorkspace():
            workspaces.publish(command)
        case c.PublishIndividualNodesFromWorkspace():
            run_partial(workspaces, partial(PartialPublish, workspaces, command))
        case c.DiscardWorkspace():
            workspaces.fork_anew(e.WorkspaceWasDiscarded)
        case c.DiscardIndividualNodesFromWorkspace():
            run_partial(workspaces, partial(PartialDiscard, workspaces, command))
        case c.RebaseWorkspace(rebase_error_handling_strategy=c.RebaseErrorHandlingStrategy.FORCE):
            return workspaces.rebase_by_force(command.keep_order)
        case c.RebaseWorkspace():
            workspaces.rebase(command.keep_order, _compares(command))
        case c.ChangeBaseWorkspace():
            workspaces.change_base(command.base_workspace_name)
        case c.DeleteWorkspace():
            workspaces.delete()
    return []


class _Workspaces(WorkspaceHandle):
    def require_nothing_withheld_at_stake(self, deletes: bool) -> None:
        if not (self.guard and (workspace := self._graph.workspace(self.name))):
            return
        self.guard.start_anew()
        if workspace.inherited:
            self.guard.require_no_withheld_work(workspace, self._events(workspace))
        elif deletes:
            self.guard.require_nothing_withheld(workspace)

    def create(self, base_name: str | None) -> None:
        if self._graph.workspace(self.name):
            raise errors.WorkspaceAlreadyExists(f"The workspace {self.name!r} exists already.")
        if base_name is None:
            self._append(e.RootWorkspaceWasCreated, new_content_stream_id=new_id())
        else:
            self._fork(
                e.WorkspaceWasCreated, self._base_named(base_name), base_workspace_name=base_name
            )

    def delete(self) -> None:
        require_workspace(self._graph, self.name)
        self._append(e.WorkspaceWasRemoved)

    def change_base(self, base_name: str) -> None:
        workspace, _ = self.with_base()
        if workspace.has_changes:
            raise errors.WorkspaceIsNotEmptyException(
                f"The workspace {self.name!r} has changes; publish or discard them first."
            )
        base = require_workspace(self._graph, base_name)
        if base_name == self.name:
            raise errors.BaseWorkspaceEqualsWorkspaceException(
                f"{base_name!r} cannot be its own base."
            )
        self._fork(e.WorkspaceBaseWorkspaceWasChanged, base, base_workspace_name=base_name)

    def publish(self, command: c.PublishWorkspace) -> None:
        workspace, base = self.with_base()
        is_behind = workspace.has_changes and (
            workspace.is_outdated(base) or self.ledger.lags(workspace)
        )
        if is_behind and not command.rebase:
            raise self._outdated(base, command)
        if run := self.ledger.run_in(workspace):
            self._publish_migration(run, command)
            return
        records = self.ledger.own(workspace)
        compares = _compares(command)
        if not workspace.events_tell_order:
            self._require_rebased(self._replay(None, keep_order=True, compares=compares))
        elif is_behind or (compares and self.transaction.log().has_contested(workspace.stream)):
            self.rebase(command.keep_order, compares)
        self._append_to_base()
        hand_on(self.transaction, records, base, self._origin)
        self.fork_anew(e.WorkspaceWasPublished, target_workspace_name=base.name)

    def _publish_migration(self, run: MigrationRun, command: c.PublishWorkspace) -> None:
        """The open drafts are rebased with it. One that conflicts gets it with its next rebase."""
        transaction, (target, source) = self.transaction, self.with_base()
        self.ledger.require_migrated(source, "migrate it")
        landing = Landing(transaction, run, target, source, self._origin)
        if not landing.needs_replay:
            self._append_to_base()
        else:
            lags = self.ledger.lags(target)
            scope = None if lags else scope_in(transaction, target, source, landing.amended_ids)
            if scope:
                self._append_to_base(without=scope.positions)
            with self.narrowed(scope):
                landing.replay(self.commands(target), self.rules(target, keep_order=False))
        landing.record()
        self.fork_anew(e.WorkspaceWasPublished, target_workspace_name=source.name)
        for name, rival in landing.rivals().items():
            if rival.is_temporary:
                self._other(name).delete()
            else:
                self._other(name).fork_anew(e.WorkspaceWasDiscarded)
        ledger = Ledger.of(transaction)
        for draft in [each for each in ledger.open_drafts(source) if ledger.lags(each)]:
            with suppress(errors.TreeringError), transaction.attempt():
                self._other(draft.name).rebase(command.keep_order, command.guard_overwrites)

    def _other(self, name: str) -> _Workspaces:
        """On the authority of the token that has planned the migration."""
        return _Workspaces(self.transaction, name, self._origin, guard=None)

    def _append_to_base(self, without: Container[int] = ()) -> None:
        """Its events as they are, but for those at these positions."""
        transaction, (workspace, base) = self.transaction, self.with_base()
        address: Any = {"workspace_name": base.name, "content_stream_id": base.content_stream_id}
        log, layer, after = transaction.log(), Layer(workspace.stream, transaction.position), 0
        # A read waits for the write that is under way, so each takes a whole page.
        while workspace.has_changes and (page := log.stream_page(layer, after)):
            after, page = page[-1].position, [x for x in page if x.position not in without]
            events = [replace(content_event(stored), **address) for stored in page]
            for index, (stored, event) in enumerate(zip(page, events, strict=True)):
                if index % _FETCH_AGAIN == 0:
                    prefetch(self._graph, named_aggregates(events[index:]))
                metadata = e.decode_metadata(stored.metadata)
                metadata = replace(metadata, published_from=self.name, contested=())
                if self.guard:
                    self.guard.checked(event)
                transaction.append(event, metadata, metadata.initiating_timestamp)
                transaction.write_ahead()

    def _outdated(self, base: WorkspaceRecord, command: c.PublishWorkspace) -> errors.TreeringError:
        refusal = errors.BaseWorkspaceHasBeenModifiedInTheMeantime(
            f"{base.name!r} has changed since {self.name!r} was forked from it. "
            "Rebase first, or publish with the option to rebase."
        )
        with suppress(TakeBack), self.transaction.attempt():
            replay = self._replay_on_base(command.keep_order, _compares(command))
            refusal.conflicts = tuple(replay.conflicts)
            raise TakeBack
        return refusal

    def rebase(self, keep_order: bool, compares: bool) -> None:
        self._require_rebased(self._replay_on_base(keep_order, compares))

    def _require_rebased(self, replay: Replay) -> None:
        if conflicts := replay.conflicts:
            raise _rebase_failed(self.name, self.with_base()[1].name, conflicts)

    def rebase_by_force(self, keep_order: bool) -> list[Conflict]:
        return self._replay_on_base(keep_order, compares=False).conflicts

    def _replay_on_base(self, keep_order: bool, compares: bool) -> Replay:
        return self._replay(
            self.scope_of(may_share=keep_order, all_stay=True), keep_order, compares
        )

    def _replay(self, scope: Scope | None, keep_order: bool, compares: bool) -> Replay:
        workspace, _ = self.with_base()
        with self.narrowed(scope):
            replay = Replay(self.transaction, self.rules(workspace, keep_order))
            comparison = self.comparison() if compares and workspace.has_changes else None
            self.fork_anew(e.WorkspaceWasRebased)
            if comparison:
                played = replay.running(comparison.recalling(self.commands(workspace)), self.name)
                replay.add_overwrites(comparison.conflicts(comparison.clashes(played)))
            else:
                replay.run(self.commands(workspace), self.name)
        return replay


def _compares(command: c.PublishWorkspace | c.RebaseWorkspace) -> bool:
    return command.guard_overwrites and not command.overwrite


def _rebase_failed(name: str, base_name: str, conflicts: list[Conflict]) -> errors.TreeringError:
    count = len({each.position for each in conflicts})
    told = f"{count} of the commands in {name!r} conflict with {base_name!r}."
    if all(each.overwrite for each in conflicts):
        fix = f"{conflicts[0].message} Discard those changes, or let them win with `overwrite`."
    else:
        fix = "Discard those nodes, or rebase with `force` to drop them."
    refusal = errors.WorkspaceRebaseFailed(f"{told} {fix}")
    refusal.conflicts = tuple(conflicts)
    return refusal
