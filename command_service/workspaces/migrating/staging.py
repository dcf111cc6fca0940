"""What a client stores about a run before it publishes the target."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from command_service.log.transaction import Transaction
from command_service.rules.properties import present, typed_properties
from command_service.workspaces.migrating.landing import require_not_had
from command_service.workspaces.migrating.ledger import Ledger, stage
from treering import errors
from treering._server.access.rights import Access, Right
from treering._server.graph.records import WorkspaceRecord
from treering._server.graph.source import require_workspace
from treering.model import commands as c
from treering.model import events as e
from treering.model.identifiers import WORKSPACE_NAME_LENGTH
from treering.model.migrations import AmendedNode, Amendment, MigrationRun
from treering.model.values import is_same

_RUN_SUFFIX = 6
# Without the events of a first time they cannot run, or they are about no one aggregate.
_NO_AMENDMENT = (
    c.WorkspaceCommand,
    c.CopyNodesRecursively,
    c.TranslatePage,
    c.MoveDimensionSpacePoint,
    c.AddDimensionShineThrough,
)


def reached_workspaces(
    access: Access, ledger: Ledger, source: WorkspaceRecord
) -> list[WorkspaceRecord]:
    """The source and its open drafts, if the token may migrate them."""
    access.require(Right.READ, source.name)
    drafts = ledger.open_drafts(source)
    for each in drafts:
        if not access.has(Right.WRITE, each.name):
            which = f"the draft {each.name!r}" if access.has(Right.READ, each.name) else "a draft"
            raise access.lacks(Right.WRITE, f"in {which}, which a migration must rewrite too")
    return [source, *drafts]


@dataclass(frozen=True)
class Staging:
    transaction: Transaction
    access: Access
    origin: e.Metadata
    require_whole_sight: Callable[[WorkspaceRecord], None]

    def _require_rights(self, source: WorkspaceRecord, publishes: bool) -> list[WorkspaceRecord]:
        if publishes:
            self.access.require(Right.PUBLISH, source.name)
        reached = reached_workspaces(self.access, Ledger.of(self.transaction), source)
        for each in reached:
            self.require_whole_sight(each)
        return reached

    # Beginning

    def begin(
        self, run: MigrationRun, creation: c.CreateWorkspace, send: Callable[[c.Command], object]
    ) -> tuple[str, MigrationRun]:
        """Returns the target's name too. `send` handles a command as the caller's own."""
        graph, ledger = self.transaction.graph, Ledger.of(self.transaction)
        self.access.require(Right.READ, creation.base_workspace_name)
        name = creation.workspace_name
        source = require_workspace(graph, creation.base_workspace_name)
        self._require_rights(source, publishes=not run.for_review)
        require_not_had(ledger, source, run.version)
        if (target := graph.workspace(name)) and (other := ledger.run_in(target)):
            is_rival = other.version == run.version and target.base_name == source.name
            is_reviewed = is_rival and other.for_review and other.is_complete
            if other.id == run.id or (is_reviewed and _takes_up(run, other)):
                return name, other
            if is_reviewed or not is_rival:
                raise errors.MigrationException(
                    f"{name!r} holds the migration {other.version} from an earlier run. Publish "
                    "or discard it, or name another target workspace."
                )
            if not run.for_review:
                # That run may be alive. Both go on, and the first to publish ends the other.
                spare = f"{name[: WORKSPACE_NAME_LENGTH - _RUN_SUFFIX - 1]}-{run.id[:_RUN_SUFFIX]}"
                if spare != name:
                    return self.begin(run, replace(creation, workspace_name=spare), send)
        elif target:
            _require_usable(target, source)
        send(c.DiscardWorkspace(workspace_name=name) if target else creation)
        position = self.transaction.position + 1
        run = replace(
            run, is_temporary=not target, began_at=position, source_checked_until=position
        )
        stage(self.transaction, run, require_workspace(graph, name), self.origin)
        return name, run

    # Amending

    def amend(
        self, target_name: str, progress: Progress, amendments: Callable[[], Sequence[Amendment]]
    ) -> MigrationRun:
        """The amendments are asked for once the token has passed, since hooks then hear of them."""
        transaction = self.transaction
        target = require_workspace(transaction.graph, target_name)
        run = Ledger.of(transaction).run_in(target)
        if run is None or run.id != progress.run_id:
            raise errors.MigrationException(
                f"{target_name!r} was discarded, or taken over by another run of the migration."
            )
        if not run.read_at <= progress.position <= transaction.position:
            raise errors.NodeWasChanged("The run has newer amendments than these.", reason="late")
        source = require_workspace(transaction.graph, target.base_name or "")
        reached = self._require_rights(source, publishes=progress.includes_source)
        by_name = {each.name: each for each in reached[0 if progress.includes_source else 1 :]}
        for each in amendments():
            # A draft that has been deleted since needs none.
            if workspace := by_name.get(each.workspace_name):
                self._store(run, workspace, each)
        run = replace(run, read_at=progress.position, insists=False)
        if progress.is_complete:
            run = replace(run, drafts_checked_until=progress.position, insists=progress.insists)
            if progress.includes_source:
                run = replace(run, source_checked_until=progress.position)
        stage(transaction, run, target, self.origin)
        return run

    def _store(self, run: MigrationRun, workspace: WorkspaceRecord, amendment: Amendment) -> None:
        id_ = amendment.node_aggregate_id
        try:
            for each in amendment.commands:
                if isinstance(each.parsed(), _NO_AMENDMENT):
                    raise errors.MigrationException(
                        f"A migration cannot add a {each.command_class} to an editor's changes."
                    )
            nodes = tuple(self._typed(workspace, amendment, each) for each in amendment.nodes)
        except errors.TreeringError as refusal:
            raise refusal.at(f"{id_!r} in {workspace.name!r}") from None
        event = e.AmendmentWasStaged(
            workspace_name=workspace.name,
            stream=workspace.stream,
            run_id=run.id,
            amendment=replace(amendment, nodes=nodes),
        )
        self.transaction.append(event, self.origin, None)

    def _typed(
        self, workspace: WorkspaceRecord, amendment: Amendment, node: AmendedNode
    ) -> AmendedNode:
        """A value must fit its declaration, unless the aggregate holds it already."""
        shown = self.transaction.graph.view(workspace).aggregate(amendment.node_aggregate_id)
        node_type = self.transaction.model.node_types.get(amendment.node_type_name)
        typed: dict[str, e.PropertyValue] = {}
        for name, value in node.values.items():
            if value is None:
                continue
            held = [
                e.PropertyValue(value, each.property_types[name])
                for each in (shown.nodes.values() if shown else ())
                if is_same(value, each.properties.get(name))
            ]
            try:
                if node_type is None:
                    raise errors.NodeTypeNotFound(f"{amendment.node_type_name} is not declared.")
                typed |= present(typed_properties({name: value}, node_type))
            except (errors.NodeTypeNotFound, errors.PropertyCannotBeSet):
                if not held:
                    raise
                typed[name] = held[0]
        accepted = {name: each.value for name, each in typed.items()}
        return replace(
            node,
            values=node.values | accepted,
            replaced=node.replaced | {x: accepted[x] for x in accepted if x not in node.changes},
            types={name: each.type for name, each in typed.items()},
        )


@dataclass(frozen=True)
class Progress:
    """How far a run has got, in the words of AmendMigrationRequest."""

    run_id: str
    position: int
    is_complete: bool
    includes_source: bool
    insists: bool


def _takes_up(run: MigrationRun, reviewed: MigrationRun) -> bool:
    return not run.for_review and run.digest == reviewed.digest


def _require_usable(target: WorkspaceRecord, source: WorkspaceRecord) -> None:
    if target.base_name != source.name:
        raise errors.MigrationException(
            f"{target.name!r} is no draft on {source.name!r}. Name another target workspace."
        )
    if target.has_changes:
        raise errors.MigrationException(
            f"{target.name!r} has other changes. Publish or discard them first, or name another "
            "target workspace."
        )
