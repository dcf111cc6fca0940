"""What the log says about migrations. Its index is their only table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from command_service.log.event_log import (
    RECORDED_MIGRATIONS,
    EventLog,
    amendments_key,
    content_event,
    run_key,
)
from command_service.log.transaction import Transaction
from treering._server.graph.records import LATEST, Layer, WorkspaceRecord
from treering._server.graph.source import GraphSource
from treering.errors import MigrationException
from treering.model import events as e
from treering.model.commands import CopyNodesRecursively
from treering.model.migrations import Amendment, MigrationRun, PointMove, after_moves


class Pending(NamedTuple):
    """A migration that one of a draft's bases has had, and that the draft has not."""

    landed: e.MigrationWasRecorded
    amendments: dict[str, Amendment]


class Ledger:
    """It reads the records once, so make another after one was added."""

    def __init__(self, log: EventLog, graph: GraphSource) -> None:
        self._log = log
        self._graph = graph

    @staticmethod
    def of(transaction: Transaction) -> Ledger:
        return Ledger(transaction.log(), transaction.graph)

    # What has run

    @cached_property
    def _recorded(self) -> list[tuple[int, e.MigrationWasRecorded]]:
        found = self._log.registered_below(RECORDED_MIGRATIONS)
        return [(n, x) for n, x in found if isinstance(x, e.MigrationWasRecorded)]

    def had_by(self, workspace: WorkspaceRecord) -> dict[str, e.MigrationWasRecorded]:
        """By version, oldest first. Like content, a record shows in the forks of its stream."""
        ends = {each.stream: each.position for each in workspace.layers(LATEST)}
        last = {x.record.version: x for at, x in self._recorded if at <= ends.get(x.stream, 0)}
        return {version: each for version, each in last.items() if not each.is_undone}

    def own(self, workspace: WorkspaceRecord) -> list[e.MigrationWasRecorded]:
        return [each for _, each in self._recorded if each.stream == workspace.stream]

    def pending(self, draft: WorkspaceRecord) -> list[Pending]:
        """Oldest first, without those that had nothing to do."""
        bases, base = [], self._base_of(draft) if self._recorded else None
        while base:
            bases.append(base)
            base = self._base_of(base)
        theirs = {key: x for each in reversed(bases) for key, x in self.had_by(each).items()}
        had = self.had_by(draft)
        missed = (each for version, each in theirs.items() if version not in had)
        found = (Pending(each, self.amendments(each.run_id, draft)) for each in missed)
        return [each for each in found if each.amendments or each.landed.has_changed_content]

    def missed_positions(self, draft: WorkspaceRecord) -> list[range]:
        """Where the events of its pending migrations lie, as they first landed."""
        ends = {each.run_id: position for position, each in reversed(self._recorded)}
        return [range(x.began_after + 1, ends[x.run_id]) for x, _ in self.pending(draft)]

    def still_to_come(self, draft: WorkspaceRecord) -> Iterator[PointMove | Amendment]:
        """For whoever plans a further migration: how the draft will look after the pending ones."""
        for each in self.pending(draft):
            yield from each.landed.moves
            layer, since = Layer(draft.stream, LATEST), each.landed.drafts_checked_until
            later = {
                (
                    event.node_aggregate_id,
                    after_moves(event.origin_dimension_space_point, each.landed.moves),
                    name,
                )
                for event in map(content_event, self._log.stream_events(layer, since))
                if isinstance(event, e.NodePropertiesWereSet)
                for name in (*event.property_values, *event.properties_to_unset)
            }
            for id_, amendment in each.amendments.items():
                nodes = (
                    replace(
                        x,
                        values={
                            k: v for k, v in x.values.items() if (id_, x.origin, k) not in later
                        },
                    )
                    for x in amendment.nodes
                )
                yield replace(amendment, nodes=tuple(nodes))

    def lags(self, workspace: WorkspaceRecord) -> bool:
        """Whether it shows content that a migration is yet to reach."""
        return bool(self.pending(workspace))

    def require_migrated(self, workspace: WorkspaceRecord, before: str) -> None:
        if self.lags(workspace):
            raise MigrationException(
                f"{workspace.name!r} gets a migration only with its next rebase. Rebase it, and "
                f"first any draft that it rests on, before you {before}."
            )

    def _base_of(self, workspace: WorkspaceRecord) -> WorkspaceRecord | None:
        return self._graph.workspace(workspace.base_name) if workspace.base_name else None

    # What is under way

    def run_in(self, target: WorkspaceRecord) -> MigrationRun | None:
        return self.runs_in([target]).get(target.name)

    def runs_in(self, workspaces: Iterable[WorkspaceRecord]) -> dict[str, MigrationRun]:
        """A run ends with its target's stream, unless it is staged again in the next."""
        keys = {run_key(each.stream): each.name for each in workspaces}
        found = self._log.registered(list(keys), after=0, until=LATEST).items()
        return {keys[key]: x.run for key, x in found if isinstance(x, e.MigrationWasStaged)}

    def amendments(self, run_id: str, workspace: WorkspaceRecord) -> dict[str, Amendment]:
        found = self._log.registered_below(amendments_key(run_id, workspace.stream))
        staged = (each.amendment for _, each in found if isinstance(each, e.AmendmentWasStaged))
        return {each.node_aggregate_id: each for each in staged}

    def open_drafts(self, source: WorkspaceRecord) -> list[WorkspaceRecord]:
        """At any depth, each after its base. Migrations' targets are left out."""
        everything = self._graph.workspaces()
        targets = self.runs_in(everything)

        def on(base: WorkspaceRecord) -> Iterator[WorkspaceRecord]:
            for each in everything:
                if each.base_name == base.name and each.name not in targets:
                    yield each
                    yield from on(each)

        return list(on(source))


def stage(
    transaction: Transaction, run: MigrationRun, target: WorkspaceRecord, origin: e.Metadata
) -> None:
    event = e.MigrationWasStaged(workspace_name=target.name, stream=target.stream, run=run)
    transaction.append(event, origin, None)


def hand_on(
    transaction: Transaction,
    records: Iterable[e.MigrationWasRecorded],
    heir: WorkspaceRecord,
    origin: e.Metadata,
) -> None:
    """A draft that was migrated by itself passes its records on with its commands."""
    for each in records:
        if each.is_undone == (each.record.version in Ledger.of(transaction).had_by(heir)):
            event = replace(
                each, workspace_name=heir.name, stream=heir.stream, began_after=transaction.position
            )
            transaction.append(event, origin, None)


def reverse(
    transaction: Transaction,
    records: Iterable[e.MigrationWasRecorded],
    workspace: WorkspaceRecord,
    origin: e.Metadata,
) -> None:
    """For an undo of the request that has made these records."""
    reversed_records = (
        e.MigrationWasRecorded(stream=0, record=each.record, is_undone=not each.is_undone)
        for each in records
    )
    hand_on(transaction, reversed_records, workspace, origin)


def require_source_migrated(transaction: Transaction, copy: CopyNodesRecursively) -> None:
    """A copy keeps the shape that its source had, through any rebase."""
    if (workspace := transaction.graph.workspace(copy.workspace_name)) and workspace.base_name:
        Ledger.of(transaction).require_migrated(workspace, "copy in it")
