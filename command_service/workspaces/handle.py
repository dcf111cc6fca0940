"""One workspace in the hands of one command: what it holds, and how it is forked."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from command_service.document_guard import DocumentGuard
from command_service.log.event_log import StoredEvent
from command_service.log.ids import new_id
from command_service.log.transaction import Rules, Transaction
from command_service.rules.decide import decide
from command_service.timed_visibility.tagging import apply_written_dates
from command_service.workspaces.migrating.drafts import MigratedDraft
from command_service.workspaces.migrating.ledger import Ledger, hand_on, stage
from command_service.workspaces.moved_points import following, missed_moves
from command_service.workspaces.order import DraftOrder
from command_service.workspaces.overwrites import Comparison
from command_service.workspaces.recorded import RecordedCommand, recorded_commands
from command_service.workspaces.rehearsal import Stage, as_drafted
from command_service.workspaces.renewing.choosing import scope_in
from command_service.workspaces.renewing.scope import Scope
from command_service.workspaces.sketch import Remembering, Sketch
from treering import errors, limits
from treering._server.access.restrictions import has_restrictions
from treering._server.graph.apply import EventOccasion
from treering._server.graph.records import Layer, WorkspaceRecord
from treering._server.graph.source import View, require_workspace
from treering.model import events as e


class WorkspaceHandle:
    def __init__(
        self, transaction: Transaction, name: str, origin: e.Metadata, guard: DocumentGuard | None
    ) -> None:
        self.transaction = transaction
        self._graph = transaction.graph
        self.name = name
        self._origin = origin
        self.guard = guard
        self.decide: Rules = guard.decide if guard else decide
        self._start = transaction.position
        # While it is set, these are all the commands there are, and a new fork leaves the others.
        self.scope: Scope | None = None

    def scope_of(
        self, node_ids: Collection[str] = (), page_ids: Collection[str] = (), **options: bool
    ) -> Scope | None:
        """For a rebase, or for a selection. None if all commands must run again."""
        workspace, base = self.with_base()
        scope = scope_in(self.transaction, workspace, base, node_ids, page_ids, **options)
        return None if scope is None or self._concerns_every_command(workspace) else scope

    def _concerns_every_command(self, workspace: WorkspaceRecord) -> bool:
        """A migration's amendments go by the stream, and a guard must see each command."""
        is_migrating = self.ledger.runs_in(self._graph.workspaces()) or self.ledger.lags(workspace)
        return bool(is_migrating) or self.is_guarded

    @property
    def is_guarded(self) -> bool:
        if self.guard:
            self.transaction.write_pending()
        return self.guard is not None and has_restrictions(self._graph.stored)

    @contextmanager
    def narrowed(self, scope: Scope | None) -> Iterator[None]:
        self.scope = scope
        try:
            yield
        finally:
            self.scope = None

    def rules(self, workspace: WorkspaceRecord, keep_order: bool) -> Rules:
        """For the workspace's commands. They go by what it shows now."""
        if not keep_order:
            return self.decide
        shown: View = self._graph.view(workspace)
        if self.scope:
            # Its stream goes on.
            layers = workspace.layers(self.transaction.position)
            shown = Remembering(self._graph.rows_after_writing, layers)
        order = DraftOrder(shown, self._graph.view_at_fork(workspace))
        return as_drafted(shown, order, self.decide)

    def order(self, workspace: WorkspaceRecord) -> DraftOrder:
        return DraftOrder(self._graph.view(workspace), self._graph.view_at_fork(workspace))

    def comparison(self) -> Comparison:
        workspace, base = self.with_base()
        missed = self.ledger.missed_positions(workspace)
        return Comparison(self.transaction, workspace, base, missed)

    def stage(self, workspace: WorkspaceRecord, base: View) -> Stage:
        transaction = self.transaction
        occasion = EventOccasion(transaction.position, transaction.now, transaction.now)
        return Stage(transaction.model, workspace, base, occasion, transaction.require_caller)

    def old_fork(self) -> View:
        """For many small reads, and with the points that the commands have by now."""
        workspace, _ = self.with_base()
        fork = Sketch(Remembering(self._graph.rows_after_writing, workspace.inherited), workspace)
        for each in self._moves_since_fork():
            fork.apply(each, self.stage(workspace, fork).occasion)
        return fork

    def _moves_since_fork(self) -> list[e.DimensionSpacePointWasMoved]:
        workspace, base = self.with_base()
        return [
            e.DimensionSpacePointWasMoved(
                workspace_name=self.name, content_stream_id="", source=x.source, target=x.target
            )
            for x in missed_moves(self.transaction.log(), workspace, base, followed=())
        ]

    def fork_anew(self, kind: type[e.WorkspaceWasForkedAnew], **fields: Any) -> None:
        self._conclude(kind)
        workspace, base = self.with_base()
        if self.scope:
            self._renew(kind, workspace, self.scope, **fields)
            return
        self._fork(kind, base, previous_content_stream_id=workspace.content_stream_id, **fields)
        if kind not in (e.WorkspaceWasPublished, e.WorkspaceWasDiscarded):
            self._hand_on_migrations(workspace)

    @contextmanager
    def holding_back(self, kind: type[e.WorkspaceWasForkedAnew], **fields: Any) -> Iterator[None]:
        """In place of `fork_anew`. What is appended meanwhile joins the old fork."""
        self._conclude(kind)
        (workspace, _), moves = self.with_base(), self._moves_since_fork()
        self._append(e.WorkspaceWasHeldBack, new_content_stream_id=(stream_id := new_id()))
        for each in moves:
            self.transaction.append(replace(each, content_stream_id=stream_id), self._origin, None)
        yield
        if self.scope:
            self._renew(kind, workspace, self.scope, held_back=True, **fields)
            return
        self._append(
            kind,
            new_content_stream_id=new_id(),
            previous_content_stream_id=workspace.content_stream_id,
            held_back=True,
            **fields,
        )
        self._hand_on_migrations(workspace)

    def _renew(
        self,
        kind: type[e.WorkspaceWasForkedAnew],
        workspace: WorkspaceRecord,
        scope: Scope,
        **fields: Any,
    ) -> None:
        fields["previous_content_stream_id"] = stream_id = workspace.content_stream_id
        self._append(kind, new_content_stream_id=stream_id, renewal=scope.renewal, **fields)
        scope.supersede()

    def _conclude(self, kind: type[e.WorkspaceWasForkedAnew]) -> None:
        if issubclass(kind, e.WorkspaceWasPublished):
            # Before the fork, or the tags would leave the draft outdated by its own publish.
            apply_written_dates(self.transaction, self._start)

    def _hand_on_migrations(self, earlier: WorkspaceRecord) -> None:
        """It keeps commands, and with them what it has to do with migrations."""
        heir = require_workspace(self._graph, self.name)
        hand_on(self.transaction, self.ledger.own(earlier), heir, self._origin)
        if run := self.ledger.run_in(earlier):
            stage(self.transaction, run, heir, self._origin)

    def _fork(self, kind: type[e.WorkspaceEvent], base: WorkspaceRecord, **fields: Any) -> None:
        above: WorkspaceRecord | None = base
        while above and above.base_name:
            if above.base_name == self.name:
                raise errors.CircularRelationBetweenWorkspacesException(
                    f"{base.name!r} rests on {self.name!r}, so it cannot be its base."
                )
            above = self._graph.workspace(above.base_name)
        if len(base.fork) >= limits.WORKSPACE_NESTING:
            raise errors.LimitExceeded(
                f"Workspaces may be nested {limits.WORKSPACE_NESTING} deep at most."
            )
        fields |= {"workspace_name": self.name, "new_content_stream_id": new_id()}
        origin = replace(self._origin, model_digest=self.transaction.model.digest)
        self.transaction.append(kind(**fields), origin, None)

    def _append(self, kind: type[e.WorkspaceEvent], **fields: Any) -> None:
        self.transaction.append(kind(workspace_name=self.name, **fields), self._origin, None)

    def with_base(self) -> tuple[WorkspaceRecord, WorkspaceRecord]:
        workspace = require_workspace(self._graph, self.name)
        if workspace.base_name is None:
            raise errors.WorkspaceHasNoBaseWorkspaceName(
                f"{self.name!r} is a root workspace, without a base."
            )
        return workspace, self._base_named(workspace.base_name)

    def _base_named(self, name: str) -> WorkspaceRecord:
        if base := self._graph.workspace(name):
            return base
        raise errors.BaseWorkspaceDoesNotExist(f"The base workspace {name!r} does not exist.")

    def _events(self, workspace: WorkspaceRecord) -> Iterator[StoredEvent]:
        if workspace.has_changes:
            transaction = self.transaction
            yield from transaction.log().stream_events(
                Layer(workspace.stream, transaction.position)
            )

    def commands(self, workspace: WorkspaceRecord) -> Iterator[RecordedCommand]:
        """In the shape that the base's content has now."""

        def given() -> Iterator[RecordedCommand]:
            return recorded_commands(self._events(workspace))

        if self.scope:
            return self.scope.commands()
        if not workspace.has_changes:
            return given()
        commands, base = given(), self.with_base()[1]
        if missed := self.ledger.pending(workspace):
            self.ledger.require_migrated(base, f"go on with {self.name!r}")
            views = self._graph.view(workspace), self._graph.view_at_fork(workspace)
            commands = MigratedDraft(self.transaction.model, *views).commands(given, missed)
        migrated = (move for each in missed for move in each.landed.moves)
        return following(missed_moves(self.transaction.log(), workspace, base, migrated), commands)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger.of(self.transaction)
