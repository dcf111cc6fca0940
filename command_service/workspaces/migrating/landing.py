"""Publishing a migration's target, so that no edit is lost which was made since it began.

The client amends what editors have changed, and tries to publish. If they have changed more by
then, that is refused and the client goes round again. To end this on a busy site it may insist:
the last edits then stay as they are, as if they had followed the migration. Whatever the client
did, each fact that an editor has written since is compared before and after.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from command_service.log.event_log import content_event
from command_service.log.transaction import Rules, Transaction
from command_service.rules.situation import Decision, Situation
from command_service.workspaces.facts import GONE, Aspect, Fact, value_of
from command_service.workspaces.migrating.folding import further_commands, setting
from command_service.workspaces.migrating.lateness import Lateness
from command_service.workspaces.migrating.ledger import Ledger
from command_service.workspaces.recorded import RecordedCommand
from command_service.workspaces.replay import Replay
from treering import errors
from treering._server.graph.records import Layer, WorkspaceRecord
from treering._server.graph.source import require_workspace
from treering._server.graph.traversal import chunks
from treering.model import commands as c
from treering.model import events as e
from treering.model.migrations import (
    MigrationRecord,
    MigrationRun,
    PointMove,
    after_moves,
    misses_its_node,
)

_AGAIN = "Run `treering migrate` again."


class Landing:
    def __init__(
        self,
        transaction: Transaction,
        run: MigrationRun,
        target: WorkspaceRecord,
        source: WorkspaceRecord,
        origin: e.Metadata,
    ) -> None:
        """Refuses unless the run is ready to land."""
        self._transaction = transaction
        self._run = run
        self._target = target
        self._source = source
        self._origin = origin
        self._ledger = Ledger.of(transaction)
        self._start = transaction.position
        self._require_ready()
        self._amendments = self._ledger.amendments(run.id, source)
        # With the position at which each was last written, and then its value.
        self._edited = dict(self._edited_facts())
        self._values = dict(zip(self._edited, self._values_of(self._edited), strict=True))

    def _require_ready(self) -> None:
        run, transaction = self._run, self._transaction
        require_not_had(self._ledger, self._source, run.version)
        if not run.is_complete:
            raise errors.MigrationException(
                f"{self._target.name!r} holds only a part of the migration {run.version}. {_AGAIN}"
            )
        lateness = Lateness(transaction.log(), transaction.graph, transaction.position)
        for each in lateness.changes(run, self._source):
            if not (run.insists and each.could_follow):
                raise errors.NodeWasChanged(
                    f"Content that the migration {run.version} is about has changed since it was "
                    f"planned. {_AGAIN} That takes the changes in, and publishes.",
                    reason="late",
                )

    # Writing

    @property
    def needs_replay(self) -> bool:
        return bool(self._amendments) or self._target.is_outdated(self._source)

    @property
    def amended_ids(self) -> Collection[str]:
        return self._amendments.keys()

    def replay(self, commands: Iterable[RecordedCommand], rules: Rules) -> None:
        """Straight on the source. A rebase first would double the time that editors wait."""
        replay = Replay(self._transaction, _passing_over_gone(rules))
        planned = filter(None, map(self._without_outdated, commands))
        for each in (planned, self._amending()):
            replay.run(each, self._source.name, self._target.name)
        replay.refuse_on_conflict(
            errors.WorkspaceRebaseFailed(
                f"The migration {self._run.version} conflicts with what has changed in "
                f"{self._source.name!r} since it was planned. Discard {self._target.name!r}. "
                f"{_AGAIN}"
            )
        )

    def _without_outdated(self, recorded: RecordedCommand) -> RecordedCommand | None:
        if not isinstance(command := recorded.command, c.SetNodeProperties):
            return recorded
        amendment = self._amendments.get(command.node_aggregate_id)
        amended = {name for node in amendment.nodes for name in node.values} if amendment else ()
        return self._keeping_last_edits(recorded, command, without=amended)

    def _amending(self) -> Iterator[RecordedCommand]:
        for id_, amendment in self._amendments.items():
            for further in further_commands(amendment):
                yield RecordedCommand(self._start, further, self._origin, [])
            for node in amendment.nodes:
                names = [x for x in node.values if x in node.changes or node.values[x] is not None]
                command = setting(id_, node, names)
                recorded = RecordedCommand(self._start, command, self._origin, [])
                if kept := self._keeping_last_edits(recorded, command):
                    yield kept

    def _keeping_last_edits(
        self, recorded: RecordedCommand, command: c.SetNodeProperties, without: Iterable[str] = ()
    ) -> RecordedCommand | None:
        node = Fact(
            Aspect.PROPERTY, command.node_aggregate_id, command.origin_dimension_space_point
        )
        values = {
            name: value
            for name, value in command.property_values.items()
            if name not in without and not self._follows(node._replace(name=name))
        }
        if not values:
            return None
        command = replace(command, property_values=values)
        return RecordedCommand(recorded.position, command, recorded.origin, recorded.events)

    def _follows(self, fact: Fact) -> bool:
        return self._run.insists and self._edited.get(fact, 0) > self._run.source_checked_until

    def record(self) -> None:
        """After the target's changes have reached the source."""
        run, transaction = self._run, self._transaction
        layer = Layer(self._source.stream, transaction.position)
        events = transaction.log().dimension_events(layer, after=self._start)
        moves = tuple(
            PointMove(x.source, x.target)
            for x in events
            if type(x) is e.DimensionSpacePointWasMoved
        )
        self._require_edits_kept(moves)
        event = e.MigrationWasRecorded(
            workspace_name=self._source.name,
            stream=self._source.stream,
            record=MigrationRecord(version=run.version, digest=run.digest, ran_at=transaction.now),
            run_id=run.id,
            drafts_checked_until=run.drafts_checked_until,
            moves=moves,
            began_after=self._start,
            has_changed_content=transaction.position > self._start or self._amends_a_draft(),
        )
        transaction.append(event, self._origin, None)

    def _amends_a_draft(self) -> bool:
        drafts = self._ledger.open_drafts(self._source)
        return any(self._ledger.amendments(self._run.id, each) for each in drafts)

    def rivals(self) -> dict[str, MigrationRun]:
        """By target, the runs of the same migration that were slower, or have crashed."""
        everything = self._transaction.graph.workspaces()
        runs = self._ledger.runs_in(x for x in everything if x.base_name == self._source.name)
        version = self._run.version
        return {name: x for name, x in runs.items() if x.version == version and not x.for_review}

    # Editors' facts

    def _edited_facts(self) -> Iterator[tuple[Fact, int]]:
        layer = Layer(self._source.stream, self._start)
        for stored in self._transaction.log().stream_events(layer, self._run.began_at):
            yield from ((each, stored.position) for each in _written_by(content_event(stored)))

    def _values_of(self, facts: Iterable[Fact]) -> Iterator[object]:
        graph = self._transaction.graph
        view = graph.view(require_workspace(graph, self._source.name))
        for chunk in chunks(facts, 256, 256):
            view.aggregates({each.id for each in chunk})
            yield from (value_of(each, view) for each in chunk)

    def _require_edits_kept(self, moves: tuple[PointMove, ...]) -> None:
        moved = (
            x if x.point is None else x._replace(point=after_moves(x.point, moves))
            for x in self._values
        )
        for (fact, before), after in zip(self._values.items(), self._values_of(moved), strict=True):
            if before is GONE or before == after:
                continue
            if after is GONE:
                raise errors.MigrationException(
                    f"The migration would remove {fact.id!r}, which was edited after it began. To "
                    f"remove it all the same, discard {self._target.name!r} if that is still "
                    f"there. {_AGAIN}",
                    node_aggregate_id=fact.id,
                )
            if not self._is_amended(fact):
                raise errors.NodeWasChanged(
                    f"The migration would overwrite a newer edit of {fact.id!r}. Discard "
                    f"{self._target.name!r}. {_AGAIN}",
                    node_aggregate_id=fact.id,
                )

    def _is_amended(self, fact: Fact) -> bool:
        amendment = self._amendments.get(fact.id)
        if amendment is None or self._edited[fact] > self._run.source_checked_until:
            return False
        if fact.aspect is Aspect.PROPERTY:
            return any(fact.name in node.values for node in amendment.nodes)
        return bool(amendment.commands)


def require_not_had(ledger: Ledger, source: WorkspaceRecord, version: str) -> None:
    if version in ledger.had_by(source):
        raise errors.MigrationHasRun(f"{source.name!r} has had the migration {version} already.")


def _written_by(event: e.ContentEvent) -> list[Fact]:
    if not isinstance(event, e.NodeEvent):
        return []
    id_ = event.node_aggregate_id
    match event:
        case e.NodePropertiesWereSet(origin_dimension_space_point=origin):
            names = (*event.property_values, *event.properties_to_unset)
            return [Fact(Aspect.PROPERTY, id_, origin, name) for name in names]
        case e.NodeReferencesWereSet(affected_source_origin_dimension_space_points=origins):
            groups = event.references
            return [
                Fact(Aspect.REFERENCE, id_, x, y.reference_name) for x in origins for y in groups
            ]
        case e.NodeAggregateWithNodeWasCreated():
            return [Fact(Aspect.NODE, id_, event.origin_dimension_space_point)]
        case e.NodeVariantWasCreated():
            return [Fact(Aspect.NODE, id_, event.target_origin)]
        case e.SubtreeWasTagged() | e.SubtreeWasUntagged():
            return [
                Fact(Aspect.TAG, id_, x, event.tag) for x in event.affected_dimension_space_points
            ]
        case e.NodeAggregateWasMoved(succeeding_siblings_for_coverage=siblings):
            return [Fact(Aspect.PLACE, id_, each.dimension_space_point) for each in siblings]
        case e.NodeAggregateNameWasChanged():
            return [Fact(Aspect.NAME, id_)]
        case e.NodeAggregateTypeWasChanged():
            return [Fact(Aspect.TYPE, id_)]
    return []


def _passing_over_gone(rules: Rules) -> Rules:
    """What an editor has removed needs no migrating."""

    def decide(situation: Situation, command: c.NodeCommand) -> Decision:
        try:
            return rules(situation, command)
        except errors.TreeringError as refusal:
            if not misses_its_node(command, refusal):
                raise
        return Decision(command, [])

    return decide
