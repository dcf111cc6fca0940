"""Tells who has put an obstacle there, and when."""

from __future__ import annotations

from dataclasses import dataclass

from command_service.going_back.goal import line_in
from command_service.going_back.obstacles import Obstacle
from command_service.log.event_log import EventLog, StoredEvent, content_event
from command_service.workspaces.facts import Aspect, Fact
from treering._server.graph.records import WorkspaceRecord
from treering._server.graph.source import View
from treering.errors import Conflict
from treering.model import events as e
from treering.model.identifiers import DEFAULT_AUTHOR, REMOVED

# Of a node's later events, so many are looked at.
_EVENTS = 100


@dataclass(frozen=True)
class LaterChanges:
    """A workspace's events between two positions."""

    log: EventLog
    workspace: WorkspaceRecord
    after: int
    until: int
    # As it was at the first.
    view: View

    def as_conflict(self, obstacle: Obstacle) -> Conflict:
        """Without a position, command and author if no event is to blame."""
        cause = self._cause(obstacle.culprit_id, obstacle.fact) if obstacle.culprit_id else None
        metadata = e.decode_metadata(cause.metadata) if cause else e.Metadata()
        return Conflict(
            position=cause.position if cause else 0,
            command=metadata.command_class or (cause.type if cause else ""),
            node_aggregate_id=obstacle.id,
            dimension_space_point=None if obstacle.point is None else dict(obstacle.point),
            author=metadata.initiating_user_id or (DEFAULT_AUTHOR if cause else ""),
            error=obstacle.error.__name__,
            message=obstacle.message,
        )

    def _cause(self, id_: str, fact: Fact | None) -> StoredEvent | None:
        own = self._events(id_)
        if found := [each for each in own if _takes_away(each) or _writes(each, fact)]:
            return found[-1]
        aggregate = self.view.aggregate(id_)
        lines = (line_in(self.view, id_, p) for p in (aggregate.placements if aggregate else ()))
        above = dict.fromkeys(each.parent_id for line in lines for each in line if each.parent_id)
        removals = (each for parent_id in above for each in self._events(parent_id))
        return next(filter(_takes_away, removals), own[-1] if own else None)

    def _events(self, id_: str) -> list[StoredEvent]:
        return self.log.node_events(self.workspace, self.until, id_, self.after, _EVENTS)


def _takes_away(stored: StoredEvent) -> bool:
    event = content_event(stored)
    is_soft = isinstance(event, e.SubtreeWasTagged) and event.tag == REMOVED
    return is_soft or isinstance(event, e.NodeAggregateWasRemoved)


def _writes(stored: StoredEvent, fact: Fact | None) -> bool:
    if fact is None:
        return False
    match event := content_event(stored):
        case e.NodePropertiesWereSet() if fact.aspect is Aspect.PROPERTY:
            names = (*event.property_values, *event.properties_to_unset)
            return fact.name in names and fact.point == event.origin_dimension_space_point
        case e.NodeReferencesWereSet() if fact.aspect is Aspect.REFERENCE:
            return any(each.reference_name == fact.name for each in event.references)
        case e.SubtreeWasTagged() | e.SubtreeWasUntagged():
            return fact.aspect is Aspect.TAG and fact.name == event.tag
        case e.NodeAggregateWasMoved():
            return fact.aspect is Aspect.PLACE
        case e.NodeAggregateNameWasChanged():
            return fact.aspect is Aspect.NAME
        case e.NodeAggregateTypeWasChanged():
            return fact.aspect is Aspect.TYPE
        case e.NodeVariantWasCreated():
            return any(each.dimension_space_point == fact.point for each in event.siblings)
    return isinstance(event, e.NodeAggregateWithNodeWasCreated)
