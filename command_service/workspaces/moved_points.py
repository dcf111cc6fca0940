"""A draft's commands follow the points that its base has moved since the fork."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from command_service.log.event_log import EventLog
from command_service.workspaces.recorded import RecordedCommand
from treering._server.graph.records import LATEST, Layer, WorkspaceRecord
from treering.model.commands import MoveDimensionSpacePoint
from treering.model.events import DimensionSpacePointWasMoved
from treering.model.migrations import PointMove, after_moves
from treering.model.points import Point


def missed_moves(
    log: EventLog, draft: WorkspaceRecord, base: WorkspaceRecord, followed: Iterable[PointMove]
) -> list[PointMove]:
    """Oldest first. A base that is a draft repeats its own moves in each new stream, so they are
    told apart by their points and not by their positions."""
    moves = _moves_in(log, base.layers(LATEST)) if draft.is_outdated(base) else []
    for known in (*_moves_in(log, draft.inherited), *followed) if moves else ():
        if known in moves:
            moves.remove(known)
    return moves


def _moves_in(log: EventLog, layers: Sequence[Layer]) -> list[PointMove]:
    return [
        PointMove(each.source, each.target)
        for layer in reversed(layers)
        for each in log.dimension_events(layer, after=0)
        if type(each) is DimensionSpacePointWasMoved
    ]


def following(
    moves: Iterable[PointMove], commands: Iterable[RecordedCommand]
) -> Iterator[RecordedCommand]:
    """A move that the draft has made too is left out. What comes after it has the new point."""
    ahead = list(moves)
    for recorded in commands:
        own = recorded.command
        if isinstance(own, MoveDimensionSpacePoint) and PointMove(own.source, own.target) in ahead:
            ahead.remove(PointMove(own.source, own.target))
        else:
            yield with_points_moved(ahead, recorded)


def with_points_moved(moves: Sequence[PointMove], recorded: RecordedCommand) -> RecordedCommand:
    def moved(part: Any) -> Any:
        if isinstance(part, Point):
            return after_moves(part, moves)
        if isinstance(part, tuple):
            return tuple(map(moved, part))
        if isinstance(part, msgspec.Struct):
            return replace(part, **{x: moved(getattr(part, x)) for x in part.__struct_fields__})
        return part

    if not moves:
        return recorded
    events = list(map(moved, recorded.events))
    return RecordedCommand(recorded.position, moved(recorded.command), recorded.origin, events)
