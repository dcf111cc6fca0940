"""Running a draft's commands in memory, to see what they would do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count

from msgspec.structs import replace

from command_service.log.ids import new_id
from command_service.log.transaction import Rules
from command_service.rules.decide import decide
from command_service.rules.situation import Situation
from command_service.workspaces.facts import Aspect, Fact, changed_facts
from command_service.workspaces.order import DraftOrder
from command_service.workspaces.recorded import RecordedCommand, replayable
from command_service.workspaces.replay import as_rehearsed
from command_service.workspaces.sketch import Sketch, placement
from command_service.workspaces.withdrawn import passing_over_withdrawn
from treering._server.graph.apply import EventOccasion
from treering._server.graph.prefetching import named_aggregates
from treering._server.graph.queries.differences import Place
from treering._server.graph.records import Aggregate, Placement, WorkspaceRecord
from treering._server.graph.source import View
from treering._server.graph.traversal import chunks
from treering.errors import TreeringError
from treering.model import commands as c
from treering.model.content_model import ContentModel
from treering.model.node_types import PropertyScope


@dataclass(frozen=True)
class Stage:
    """What the rehearsals for one workspace command share."""

    model: ContentModel
    workspace: WorkspaceRecord
    base: View
    # The last event's. Nodes that are made here must count as newer than the base's.
    occasion: EventOccasion
    # Raises if nobody waits for the outcome any more.
    require_caller: Callable[[], None]
    # The positions of commands that break today's rules wherever they run. See `AsRecorded`.
    unruly: set[int] = field(default_factory=set)
    _ticks: Iterator[int] = field(default_factory=lambda: count(1))

    def next_occasion(self) -> EventOccasion:
        return replace(self.occasion, position=self.occasion.position + next(self._ticks))


def as_drafted(draft: View, order: DraftOrder, rules: Rules = decide) -> Rules:
    """The rules, for commands that depend neither on a sibling nor on a withdrawn reference."""
    return order.kept_by(passing_over_withdrawn(draft, rules))


class Rehearsal:
    """Commands that were run over a view, and which of them changed what."""

    def __init__(self, stage: Stage, below: View, draft: View, order: DraftOrder) -> None:
        self.stage = stage
        self.order = order
        self.below = below
        self.view = Sketch(below, stage.workspace)
        # As they came out here. Those that failed, or did nothing, are not among them.
        self.played: list[RecordedCommand] = []
        self.failures: dict[RecordedCommand, TreeringError] = {}
        self.facts: dict[RecordedCommand, list[Fact]] = {}
        self.writers: dict[Fact, list[RecordedCommand]] = defaultdict(list)
        # What was both made and removed here, as it was last.
        self.departed: dict[Place, Aggregate] = {}
        self._rules = as_drafted(draft, order)
        self._repeating = order.kept_by(as_rehearsed(None))

    def play_all(
        self,
        commands: Iterable[RecordedCommand],
        adjust: Callable[[RecordedCommand], c.NodeCommand] = lambda each: each.command,
    ) -> None:
        for chunk in chunks(commands, 128, 128):
            self.stage.require_caller()
            self.view.aggregates([id_ for _, id_ in named_aggregates(x.command for x in chunk)])
            for recorded in chunk:
                self.play(recorded, adjust(recorded))

    def play(self, recorded: RecordedCommand, command: c.NodeCommand) -> None:
        """It is run in the place of the recorded one, and for its author."""
        stage, events = self.stage, []
        now = recorded.origin.initiating_timestamp or stage.occasion.recorded_at
        situation = Situation(
            stage.model,
            stage.workspace,
            self.view,
            now,
            new_id,
            recorded.events,
            gaps=self.view.gaps,
        )
        is_unruly = recorded.position in stage.unruly and recorded.events
        try:
            decision = (self._repeating if is_unruly else self._rules)(
                situation, replayable(command)
            )
            for event in decision.events:
                self.view.apply(event, stage.next_occasion())
                events.append(event)
        except TreeringError as failure:
            self.view.roll_back()
            self.failures[recorded] = failure.with_traceback(None)
            return
        if events:
            self._note(
                RecordedCommand(recorded.position, decision.command, recorded.origin, events)
            )

    def _note(self, played: RecordedCommand) -> None:
        facts: dict[Fact, None] = {}
        for id_, old, new in self.view.commit():
            for fact in changed_facts(id_, old, new):
                if fact.aspect is Aspect.PRESENCE and fact in self.writers and old:
                    assert fact.point is not None
                    self.departed[id_, fact.point] = old
                facts[fact] = None
        self.played.append(played)
        # A variant has the values that its aggregate shares, but has no say in them.
        is_variant = isinstance(played.command, c.CreateNodeVariant)
        self.facts[played] = [x for x in facts if not (is_variant and self.is_shared(x))]
        for fact in self.facts[played]:
            self.writers[fact].append(played)

    def last_writer(self, fact: Fact) -> RecordedCommand | None:
        return self.writers[fact][-1] if fact in self.writers else None

    def placed(self) -> Iterator[Placement]:
        """Where the nodes are that its commands have put somewhere."""
        for aspect, id_, point, _ in self.writers:
            if (
                aspect is Aspect.PLACE
                and point is not None
                and (own := placement(self.view, id_, point))
            ):
                yield own

    def is_shared(self, fact: Fact) -> bool:
        """Whether it is a value that all nodes of its aggregate have in common."""
        aggregate = self.view.aggregate(fact.id)
        node_type = self.stage.model.node_types.get(aggregate.node_type_name) if aggregate else None
        if node_type is None or fact.aspect not in (Aspect.PROPERTY, Aspect.REFERENCE):
            return False
        declared = node_type.properties if fact.aspect is Aspect.PROPERTY else node_type.references
        return fact.name in declared and declared[fact.name].scope is PropertyScope.NODE_AGGREGATE


class AsRecorded(Rehearsal):
    """A draft on its own fork. A command that the model has since come to forbid gives the events
    that it gave before, here and in each piece."""

    def play(self, recorded: RecordedCommand, command: c.NodeCommand) -> None:
        super().play(recorded, command)
        if self.failures.pop(recorded, None):
            self.stage.unruly.add(recorded.position)
            super().play(recorded, command)
