"""A workspace's commands, as its events record them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from command_service.log.event_log import StoredEvent, content_event
from command_service.rules.properties import UNSET
from command_service.rules.reverting import RevertNodeAggregate
from treering.errors import Conflict
from treering.model import commands as c
from treering.model.events import (
    ContentEvent,
    Contested,
    Metadata,
    NodePropertiesWereSet,
    NodeReferencesWereSet,
    PropertyValue,
    decode_metadata,
)
from treering.model.identifiers import DEFAULT_AUTHOR
from treering.model.points import Point, decode_point

_RECORDED = c.COMMANDS | {RevertNodeAggregate.__name__: RevertNodeAggregate}


@dataclass(frozen=True, eq=False)
class RecordedCommand:
    position: int
    command: c.NodeCommand
    # Who gave it, and when.
    origin: Metadata
    events: list[ContentEvent]

    @property
    def node_aggregate_id(self) -> str | None:
        """The aggregate that it is about; for a copy, the new one at the top."""
        if self.events:
            return getattr(self.events[0], "node_aggregate_id", None)
        if isinstance(self.command, c.SetNodeReferences):
            return self.command.source_node_aggregate_id
        return getattr(self.command, "node_aggregate_id", None)

    @property
    def point(self) -> Point | None:
        return point_of(self.command)

    @property
    def is_for_all_points(self) -> bool:
        if isinstance(self.command, c.RepairNodeAggregate | RevertNodeAggregate):
            return self.point is None
        return isinstance(self.command, c.ChangeNodeAggregateName | c.ChangeNodeAggregateType)

    @property
    def is_edit(self) -> bool:
        if isinstance(self.command, RevertNodeAggregate):
            return isinstance(self.events[0], NodePropertiesWereSet | NodeReferencesWereSet)
        return isinstance(self.command, c.SetNodeProperties | c.SetNodeReferences)

    def is_given_for(self, aggregate_id: str, point: Point | None) -> bool:
        return self.node_aggregate_id == aggregate_id and self.point == point

    def replayable(self) -> RecordedCommand:
        return RecordedCommand(self.position, replayable(self.command), self.origin, self.events)

    def as_conflict(self, error: str, message: str) -> Conflict:
        return Conflict(
            position=self.position,
            command=type(self.command).__name__,
            node_aggregate_id=self.node_aggregate_id,
            dimension_space_point=None if self.point is None else dict(self.point),
            author=self.origin.initiating_user_id or DEFAULT_AUTHOR,
            error=error,
            message=message,
        )


Marks = Mapping[RecordedCommand, tuple[Contested, ...]]


def point_of(command: c.NodeCommand) -> Point | None:
    """The point that it was given for, if any."""
    match command:
        case c.CreateNodeAggregateWithNode() | c.SetNodeProperties():
            return command.origin_dimension_space_point
        case c.SetNodeReferences():
            return command.source_origin_dimension_space_point
        case c.CreateNodeVariant():
            return command.target_origin
        case c.CoverageCommand():
            return command.covered_dimension_space_point
        case c.MoveNodeAggregate() | c.RepairNodeAggregate() | RevertNodeAggregate():
            return command.dimension_space_point
        case c.CopyNodesRecursively():
            return command.target_dimension_space_point
    return None


def parent_field(command: c.NodeCommand) -> str:
    """Of a command that creates, copies or moves."""
    return next(x for x in command.__struct_fields__ if x.endswith("parent_node_aggregate_id"))


def recorded_commands(events: Iterable[StoredEvent]) -> Iterator[RecordedCommand]:
    """A command's first event holds it; the events up to the next such one are its too."""
    current = None
    for stored in events:
        metadata = decode_metadata(stored.metadata)
        if metadata.command_class:
            if current:
                yield current
            origin = Metadata(
                initiating_user_id=metadata.initiating_user_id,
                initiating_timestamp=metadata.initiating_timestamp,
                contested=metadata.contested,
                as_of=metadata.as_of,
            )
            command = _decode(metadata.command_class, metadata.command_payload)
            current = RecordedCommand(stored.position, command, origin, [])
        assert current is not None
        current.events.append(content_event(stored))
    if current:
        yield current


def replayable(decided: c.NodeCommand) -> c.NodeCommand:
    """A command that has just been decided, as it would be read from the log."""
    if isinstance(decided, c.SetNodeProperties):
        values = {name: value or UNSET for name, value in decided.property_values.items()}
        return replace(decided, property_values=values)
    if isinstance(decided, c.CreateNodeAggregateWithNode):
        values = {name: value or UNSET for name, value in decided.initial_property_values.items()}
        return replace(decided, initial_property_values=values)
    return decided


def _decode(name: str, payload: msgspec.Raw) -> c.NodeCommand:
    command = msgspec.json.decode(payload, type=_RECORDED[name], dec_hook=decode_point)
    match command:
        case c.CreateNodeAggregateWithNode():
            values, lists = command.initial_property_values, command.references
            return replace(
                command, initial_property_values=_typed(values), references=_typed_lists(lists)
            )
        case c.SetNodeProperties():
            return replace(command, property_values=_typed(command.property_values))
        case c.SetNodeReferences():
            return replace(
                command,
                references=_typed_targets(command.references),
                references_by_name=_typed_lists(command.references_by_name),
            )
    assert isinstance(command, c.NodeCommand)
    return command


def _typed_lists(lists: Iterable[c.NamedReferences]) -> tuple[c.NamedReferences, ...]:
    return tuple(replace(each, references=_typed_targets(each.references)) for each in lists)


def _typed_targets(targets: Iterable[c.ReferenceTarget]) -> tuple[c.ReferenceTarget, ...]:
    return tuple(replace(each, properties=_typed(each.properties)) for each in targets)


def _typed(values: dict[str, Any]) -> dict[str, PropertyValue]:
    """Typed values pass the rules unchecked. So does an unset, as a typed None."""
    return {
        name: PropertyValue(each["value"], each["type"]) if each else UNSET
        for name, each in values.items()
    }
