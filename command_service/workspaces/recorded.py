"""A workspace's commands, as its events record them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from command_service.log.event_log import StoredEvent, content_event
from treering.model import commands as c
from treering.model.events import (
    ContentEvent,
    Metadata,
    PropertyValue,
    decode_metadata,
)
from treering.model.points import Point, decode_point


@dataclass(frozen=True)
class RecordedCommand:
    position: int
    command: c.NodeCommand
    # Who gave it, and when.
    origin: Metadata
    events: list[ContentEvent]

    @property
    def node_aggregate_id(self) -> str | None:
        """The aggregate that it is about; for a copy, the new one at the top."""
        return getattr(self.events[0], "node_aggregate_id", None)

    @property
    def point(self) -> Point | None:
        """The point that it was given for, if any."""
        match command := self.command:
            case c.CreateNodeAggregateWithNode() | c.SetNodeProperties():
                return command.origin_dimension_space_point
            case c.SetNodeReferences():
                return command.source_origin_dimension_space_point
            case c.CreateNodeVariant():
                return command.target_origin
            case c.CoverageCommand():
                return command.covered_dimension_space_point
            case c.MoveNodeAggregate():
                return command.dimension_space_point
            case c.CopyNodesRecursively():
                return command.target_dimension_space_point
        return None

    @property
    def is_for_all_points(self) -> bool:
        return isinstance(self.command, c.ChangeNodeAggregateName | c.ChangeNodeAggregateType)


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
            )
            command = _decode(metadata.command_class, metadata.command_payload)
            current = RecordedCommand(stored.position, command, origin, [])
        assert current is not None
        current.events.append(content_event(stored))
    if current:
        yield current


def select_nodes(commands: Iterable[RecordedCommand], nodes: Sequence[c.NodeSelection]) -> set[int]:
    """The positions of the commands that were given for these nodes."""
    points: dict[str | None, set[Point | None]] = defaultdict(set)
    for node in nodes:
        points[node.node_aggregate_id].add(node.dimension_space_point)
    return {
        each.position
        for each in commands
        if each.node_aggregate_id in points
        and (
            each.is_for_all_points
            or (each.point is not None and each.point in points[each.node_aggregate_id])
        )
    }


def _decode(name: str, payload: msgspec.Raw) -> c.NodeCommand:
    command = msgspec.json.decode(payload, type=c.COMMANDS[name], dec_hook=decode_point)
    match command:
        case c.CreateNodeAggregateWithNode():
            return replace(command, initial_property_values=_typed(command.initial_property_values))
        case c.SetNodeProperties():
            return replace(command, property_values=_typed(command.property_values))
        case c.SetNodeReferences():
            targets = (replace(x, properties=_typed(x.properties)) for x in command.references)
            return replace(command, references=tuple(targets))
    assert isinstance(command, c.NodeCommand)
    return command


def _typed(values: dict[str, Any]) -> dict[str, PropertyValue]:
    """Typed values pass the rules unchecked. So does an unset, as a typed None."""
    return {
        name: PropertyValue(each["value"], each["type"]) if each else PropertyValue(None, "")
        for name, each in values.items()
    }
