"""Appends the steps of a restore or undo, each as a command that a draft can run again."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from command_service.log.transaction import Rules, Transaction
from command_service.rules.decide import decide
from command_service.rules.reverting import RevertNodeAggregate, fits_constraints
from command_service.rules.situation import Situation
from treering.errors import TreeringError
from treering.model.commands import NodeCommand
from treering.model.events import ContentEvent, Metadata, NodeEvent
from treering.model.points import Point


class Stepper:
    """The steps run as if replayed, so no limit counts them and values pass as they were stored."""

    def __init__(
        self, transaction: Transaction, situation: Situation, origin: Metadata, rules: Rules
    ) -> None:
        self.situation = replace(situation, recorded_events=())
        self._transaction = transaction
        self._origin = origin
        self._rules = rules
        self._ranks = {point: n for n, point in enumerate(situation.model.dimensions.points)}

    def in_order(self, points: Iterable[Point]) -> list[Point]:
        """Each before those that fall back to it."""
        return sorted(points, key=lambda each: (self._ranks.get(each, len(self._ranks)), each.key))

    def revert(self, point: Point | None, *events: ContentEvent) -> None:
        first = events[0]
        assert isinstance(first, NodeEvent)
        command = RevertNodeAggregate(
            workspace_name=first.workspace_name,
            node_aggregate_id=first.node_aggregate_id,
            dimension_space_point=point,
            fits_constraints=fits_constraints(self.situation, first),
        )
        self._transaction.run(command, self._origin, events, self._rules)

    def try_command(self, command: NodeCommand) -> bool:
        """False if the rules do not let an editor do that any more."""
        command = replace(command, workspace_name=self.situation.workspace.name)
        try:
            decide(self.situation, command)
        except TreeringError:
            return False
        self._transaction.run(command, self._origin, (), self._rules)
        return True
