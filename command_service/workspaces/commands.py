"""The workspace commands. Each runs within one request, so none can be seen or left half done."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse
from typing import Any

from msgspec.structs import replace

from command_service.document_guard import DocumentGuard
from command_service.log.event_log import StoredEvent, content_event
from command_service.log.ids import new_id
from command_service.log.transaction import Rules, TakeBack, Transaction
from command_service.rules.decide import decide
from command_service.timed_visibility.tagging import apply_written_dates
from command_service.workspaces.discarding import without_selected
from command_service.workspaces.migrating.drafts import MigratedDraft
from command_service.workspaces.migrating.landing import Landing
from command_service.workspaces.migrating.ledger import Ledger, hand_on, stage
from command_service.workspaces.moved_points import following, missed_moves
from command_service.workspaces.order import DraftOrder
from command_service.workspaces.publishing import split_draft
from command_service.workspaces.recorded import RecordedCommand, recorded_commands
from command_service.workspaces.rehearsal import Rehearsal, Stage, as_drafted
from command_service.workspaces.replay import Replay, as_rehearsed
from command_service.workspaces.selection import Nodes, as_in_neos
from treering import errors, limits
from treering._server.graph.apply import EventOccasion, named_aggregates, prefetch
from treering._server.graph.records import Layer, WorkspaceRecord
from treering._server.graph.source import require_workspace
from treering._server.graph.traversal import chunks
from treering.errors import Conflict
from treering.model import commands as c
from treering.model import events as e
from treering.model.migrations import MigrationRun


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
            workspaces.publish_some(command)
        case c.DiscardWorkspace():
            workspaces.fork_anew(e.WorkspaceWasDiscarded)
        case c.DiscardIndividualNodesFromWorkspace():
            workspaces.discard_some(command)
        case c.RebaseWorkspace():
            force = command.rebase_error_handling_strategy is c.RebaseErrorHandlingStrategy.FORCE
            return workspaces.rebase(force, command.keep_order)
        case c.ChangeBaseWorkspace():
            workspaces.change_base(command.base_workspace_name)
        case c.DeleteWorkspace():
            workspaces.delete()
    return []


class _Workspaces:
    def __init__(
        self, transaction: Transaction, name: str, origin: e.Metadata, guard: DocumentGuard | None
    ) -> None:
        self._transaction = transaction
        self._graph = transaction.graph
        self._name = name
        self._origin = origin
        self._guard = guard
        self._start = transaction.position

    def require_nothing_withheld_at_stake(self, deletes: bool) -> None:
        if not (self._guard and (workspace := self._graph.workspace(self._name))):
            return
        self._guard.start_anew()
        if workspace.inherited:
            self._guard.require_no_withheld_work(workspace, self._events(workspace))
        elif deletes:
            self._guard.require_nothing_withheld(workspace)

    def create(self, base_name: str | None) -> None:
        if self._graph.workspace(self._name):
            raise errors.WorkspaceAlreadyExists(f"The workspace {self._name!r} exists already.")
        if base_name is None:
            self._append(e.RootWorkspaceWasCreated, new_content_stream_id=new_id())
        else:
            self._fork(
                e.WorkspaceWasCreated, self._base_named(base_name), base_workspace_name=base_name
            )

    def delete(self) -> None:
        require_workspace(self._graph, self._name)
        self._append(e.WorkspaceWasRemoved)

    def change_base(self, base_name: str) -> None:
        workspace, _ = self._with_base()
        if workspace.has_changes:
            raise errors.WorkspaceIsNotEmptyException(
                f"The workspace {self._name!r} has changes; publish or discard them first."
            )
        base = require_workspace(self._graph, base_name)
        if base_name == self._name:
            raise errors.BaseWorkspaceEqualsWorkspaceException(
                f"{base_name!r} cannot be its own base."
            )
        self._fork(e.WorkspaceBaseWorkspaceWasChanged, base, base_workspace_name=base_name)

    def publish(self, command: c.PublishWorkspace) -> None:
        workspace, base = self._with_base()
        is_behind = workspace.has_changes and (
            workspace.is_outdated(base) or self._ledger.lags(workspace)
        )
        if is_behind and not command.rebase:
            raise self._outdated(base, command.keep_order)
        if run := self._ledger.run_in(workspace):
            self._publish_migration(run, command)
            return
        records = self._ledger.own(workspace)
        if is_behind:
            self.rebase(force=False, keep_order=command.keep_order)
        self._append_to_base()
        hand_on(self._transaction, records, base, self._origin)
        self.fork_anew(e.WorkspaceWasPublished, target_workspace_name=base.name)

    def _publish_migration(self, run: MigrationRun, command: c.PublishWorkspace) -> None:
        """The open drafts are rebased with it. One that conflicts gets it with its next rebase."""
        transaction, (target, source) = self._transaction, self._with_base()
        self._ledger.require_migrated(source, "migrate it")
        landing = Landing(transaction, run, target, source, self._origin)
        if landing.needs_replay:
            landing.replay(self._commands(target), self._rules(target, keep_order=False))
        else:
            self._append_to_base()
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
                self._other(draft.name).rebase(force=False, keep_order=command.keep_order)

    def _other(self, name: str) -> _Workspaces:
        """On the authority of the token that has planned the migration."""
        return _Workspaces(self._transaction, name, self._origin, guard=None)

    def _append_to_base(self) -> None:
        workspace, base = self._with_base()
        address: Any = {"workspace_name": base.name, "content_stream_id": base.content_stream_id}
        for chunk in chunks(self._events(workspace), 128, 128):
            events = [replace(content_event(stored), **address) for stored in chunk]
            prefetch(self._graph, named_aggregates(events))
            for stored, event in zip(chunk, events, strict=True):
                metadata = replace(e.decode_metadata(stored.metadata), published_from=self._name)
                if self._guard:
                    self._guard.checked(event)
                self._transaction.append(event, metadata, metadata.initiating_timestamp)

    def _outdated(self, base: WorkspaceRecord, keep_order: bool) -> errors.TreeringError:
        refusal = errors.BaseWorkspaceHasBeenModifiedInTheMeantime(
            f"{base.name!r} has changed since {self._name!r} was forked from it. "
            "Rebase first, or publish with the option to rebase."
        )
        with suppress(TakeBack), self._transaction.attempt():
            refusal.conflicts = tuple(self.rebase(force=True, keep_order=keep_order))
            raise TakeBack
        return refusal

    def publish_some(self, command: c.PublishIndividualNodesFromWorkspace) -> None:
        workspace, base = self._with_base()
        if self._ledger.run_in(workspace):
            raise errors.MigrationException(
                f"{self._name!r} holds a migration, which is published whole or not at all."
            )
        published: Iterable[RecordedCommand]
        staying: Iterable[RecordedCommand]
        if command.keep_order or command.pages_to_publish:
            whole = self._rehearse(workspace, base)
            if whole.failures:
                self._refuse_for_conflicts(workspace)
            published, staying = split_draft(
                whole, command.nodes_to_publish, command.pages_to_publish
            )
            rules = as_rehearsed(self._guard)
        else:
            takes = as_in_neos(command.nodes_to_publish)
            published = filter(takes, self._commands(workspace))
            staying = filterfalse(takes, self._commands(workspace))
            rules = self._rules(workspace, keep_order=False)
        replay = Replay(self._transaction, rules)
        replay.run(published, base.name, self._name)
        named_pages = tuple(
            c.NodeSelection(node_aggregate_id=page.node_aggregate_id, dimension_space_point=point)
            for page in command.pages_to_publish
            for point in page.dimension_space_points or (None,)
        )
        self.fork_anew(
            e.WorkspaceWasPartiallyPublished,
            target_workspace_name=base.name,
            published_nodes=command.nodes_to_publish + named_pages,
        )
        replay.run(staying, self._name)
        replay.refuse_on_conflict()

    def discard_some(self, command: c.DiscardIndividualNodesFromWorkspace) -> None:
        workspace, base = self._with_base()
        nodes, dimensions = command.nodes_to_discard, self._transaction.model.dimensions
        takes = Nodes(dimensions, nodes).takes if command.keep_order else as_in_neos(nodes)
        whole = self._rehearse(workspace, base) if command.keep_order else None
        staying: Iterable[RecordedCommand]
        if whole and all(map(takes, whole.failures)):
            staying = without_selected(whole, nodes)
            rules = as_rehearsed(self._guard)
        else:
            staying = filterfalse(takes, self._commands(workspace))
            rules = self._rules(workspace, command.keep_order)
        self.fork_anew(e.WorkspaceWasPartiallyDiscarded, discarded_nodes=nodes)
        replay = Replay(self._transaction, rules)
        replay.run(staying, self._name)
        replay.refuse_on_conflict()

    def _rehearse(self, workspace: WorkspaceRecord, base: WorkspaceRecord) -> Rehearsal:
        """The draft as a rebase would leave it."""
        transaction, draft = self._transaction, self._graph.view(workspace)
        occasion = EventOccasion(transaction.position, transaction.now, transaction.now)
        stage = Stage(
            transaction.model,
            workspace,
            self._graph.view(base),
            occasion,
            transaction.require_caller,
        )
        whole = Rehearsal(stage, stage.base, draft, self._order(workspace))
        whole.play_all(self._commands(workspace))
        return whole

    def _refuse_for_conflicts(self, workspace: WorkspaceRecord) -> None:
        """They are met once more for real, where the guard decides what the caller may be told."""
        replay = Replay(self._transaction, self._rules(workspace, keep_order=True))
        self.fork_anew(e.WorkspaceWasRebased)
        replay.run(self._commands(workspace), self._name)
        replay.refuse_on_conflict()

    def _rules(self, workspace: WorkspaceRecord, keep_order: bool) -> Rules:
        """For the workspace's commands. They go by the stream that it has now."""
        rules = self._guard.decide if self._guard else decide
        if keep_order:
            return as_drafted(self._graph.view(workspace), self._order(workspace), rules)
        return rules

    def _order(self, workspace: WorkspaceRecord) -> DraftOrder:
        return DraftOrder(self._graph.view(workspace), self._graph.view_at_fork(workspace))

    def rebase(self, force: bool, keep_order: bool) -> list[Conflict]:
        workspace, base = self._with_base()
        replay = Replay(self._transaction, self._rules(workspace, keep_order))
        self.fork_anew(e.WorkspaceWasRebased)
        replay.run(self._commands(workspace), self._name)
        if not force:
            replay.refuse_on_conflict(
                errors.WorkspaceRebaseFailed(
                    f"{len(replay.conflicts)} of the commands in {self._name!r} conflict with "
                    f"{base.name!r}. Discard those nodes, or rebase with `force` to drop them."
                )
            )
        return replay.conflicts

    def fork_anew(self, kind: type[e.WorkspaceWasForkedAnew], **fields: Any) -> None:
        if issubclass(kind, e.WorkspaceWasPublished):
            # Before the fork, or the tags would leave the draft outdated by its own publish.
            apply_written_dates(self._transaction, self._start)
        workspace, base = self._with_base()
        self._fork(kind, base, previous_content_stream_id=workspace.content_stream_id, **fields)
        if kind not in (e.WorkspaceWasPublished, e.WorkspaceWasDiscarded):
            # It keeps commands, and with them what it has to do with migrations.
            heir = require_workspace(self._graph, self._name)
            hand_on(self._transaction, self._ledger.own(workspace), heir, self._origin)
            if run := self._ledger.run_in(workspace):
                stage(self._transaction, run, heir, self._origin)

    def _fork(self, kind: type[e.WorkspaceEvent], base: WorkspaceRecord, **fields: Any) -> None:
        above: WorkspaceRecord | None = base
        while above and above.base_name:
            if above.base_name == self._name:
                raise errors.CircularRelationBetweenWorkspacesException(
                    f"{base.name!r} rests on {self._name!r}, so it cannot be its base."
                )
            above = self._graph.workspace(above.base_name)
        if len(base.inherited) >= limits.WORKSPACE_NESTING:
            raise errors.LimitExceeded(
                f"Workspaces may be nested {limits.WORKSPACE_NESTING} deep at most."
            )
        self._append(kind, new_content_stream_id=new_id(), **fields)

    def _append(self, kind: type[e.WorkspaceEvent], **fields: Any) -> None:
        self._transaction.append(kind(workspace_name=self._name, **fields), self._origin, None)

    def _with_base(self) -> tuple[WorkspaceRecord, WorkspaceRecord]:
        workspace = require_workspace(self._graph, self._name)
        if workspace.base_name is None:
            raise errors.WorkspaceHasNoBaseWorkspaceName(
                f"{self._name!r} is a root workspace, without a base."
            )
        return workspace, self._base_named(workspace.base_name)

    def _base_named(self, name: str) -> WorkspaceRecord:
        if base := self._graph.workspace(name):
            return base
        raise errors.BaseWorkspaceDoesNotExist(f"The base workspace {name!r} does not exist.")

    def _events(self, workspace: WorkspaceRecord) -> Iterator[StoredEvent]:
        if workspace.has_changes:
            transaction = self._transaction
            yield from transaction.log().stream_events(
                Layer(workspace.stream, transaction.position)
            )

    def _commands(self, workspace: WorkspaceRecord) -> Iterator[RecordedCommand]:
        """In the shape that the base's content has now."""

        def given() -> Iterator[RecordedCommand]:
            return recorded_commands(self._events(workspace))

        if not workspace.has_changes:
            return given()
        commands, base = given(), self._with_base()[1]
        if missed := self._ledger.pending(workspace):
            self._ledger.require_migrated(base, f"go on with {self._name!r}")
            views = self._graph.view(workspace), self._graph.view_at_fork(workspace)
            commands = MigratedDraft(self._transaction.model, *views).commands(given, missed)
        migrated = (move for each in missed for move in each.landed.moves)
        return following(missed_moves(self._transaction.log(), workspace, base, migrated), commands)

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger.of(self._transaction)
