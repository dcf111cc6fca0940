"""Bringing content along when the dimensions are reconfigured."""

from command_service.rules.situation import Decision, Situation
from treering.errors import DimensionSpacePointAlreadyExists, DimensionSpacePointIsNoSpecialization
from treering.model.commands import AddDimensionShineThrough, MoveDimensionSpacePoint
from treering.model.events import DimensionShineThroughWasAdded, DimensionSpacePointWasMoved
from treering.model.points import Point


def move_point(situation: Situation, command: MoveDimensionSpacePoint) -> Decision:
    source, target = command.source, command.target
    _require_free(situation, target)
    event = DimensionSpacePointWasMoved(**situation.address, source=source, target=target)
    return Decision(command, [event])


def add_shine_through(situation: Situation, command: AddDimensionShineThrough) -> Decision:
    source, target = command.source, command.target
    _require_free(situation, target)
    if not situation.model.dimensions.specializes(target, source):
        raise DimensionSpacePointIsNoSpecialization(f"{target} does not fall back to {source}.")
    event = DimensionShineThroughWasAdded(**situation.address, source=source, target=target)
    return Decision(command, [event])


def _require_free(situation: Situation, target: Point) -> None:
    if situation.view.count_placements(target):
        raise DimensionSpacePointAlreadyExists(
            f"The point {target} holds nodes already; even a root counts."
        )
    situation.require_point(target)
