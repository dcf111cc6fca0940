"""What a repository keeps about migrations. migration_service.proto describes each field."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field

from treering import errors
from treering.model import commands as c
from treering.model.identifiers import Name, NodeId, NodeName, WorkspaceName
from treering.model.points import Point
from treering.model.record import Record
from treering.model.values import is_same

Label = Annotated[str, Meta(min_length=1, max_length=128)]
Position = Annotated[int, Meta(ge=0)]

# Among the ids of changed aggregates, as in the log's index.
EVERY_AGGREGATE = ""


class MigrationRecord(Record, frozen=True, kw_only=True):
    """A migration that a workspace has had."""

    version: Label
    digest: Label
    ran_at: datetime


class Concerns(Record, frozen=True, kw_only=True):
    """What a migration reads or writes. Other changes cannot make its plan wrong."""

    node_type_names: tuple[str, ...] = ()
    all_node_types: bool = False
    property_names: tuple[str, ...] = ()
    all_properties: bool = False


ANYTHING = Concerns(all_node_types=True, all_properties=True)


class MigrationRun(Record, frozen=True, kw_only=True):
    id: NodeId
    version: Label
    digest: Label
    concerns: Concerns = field(default_factory=Concerns)
    for_review: bool = False
    is_temporary: bool = False
    began_at: Position = 0
    read_at: Position = 0
    drafts_checked_until: Position = 0
    source_checked_until: Position = 0
    insists: bool = False

    @property
    def is_complete(self) -> bool:
        return self.drafts_checked_until > 0


class PointMove(Record, frozen=True):
    source: Point
    target: Point


def after_moves(point: Point, moves: Iterable[PointMove]) -> Point:
    for move in moves:
        point = move.target if point == move.source else point
    return point


class AmendedNode(Record, frozen=True, kw_only=True):
    origin: Point
    # None means unset.
    values: dict[Name, Any]
    replaced: dict[Name, Any]
    types: dict[Name, str] = field(default_factory=dict)

    @property
    def changes(self) -> dict[str, Any]:
        values = self.values.items()
        return {name: x for name, x in values if not is_same(x, self.replaced.get(name))}


class StoredCommand(Record, frozen=True):
    command_class: str
    command_payload: dict[str, Any]

    @staticmethod
    def of(command: c.Command) -> StoredCommand:
        return StoredCommand(type(command).__name__, msgspec.to_builtins(command))

    def parsed(self) -> c.Command:
        return c.parse_command(self.command_class, self.command_payload)


class Amendment(Record, frozen=True, kw_only=True):
    """What a migration makes of an aggregate that was changed in a draft, or meanwhile."""

    workspace_name: WorkspaceName
    node_aggregate_id: NodeId
    node_type_name: Name
    node_name: NodeName | None = None
    nodes: tuple[AmendedNode, ...] = ()
    commands: tuple[StoredCommand, ...] = ()


def misses_its_node(command: c.Command, refusal: errors.TreeringError) -> bool:
    """Whether it was refused only because the node that it is about has gone."""
    gone = (
        errors.NodeAggregateCurrentlyDoesNotExist,
        errors.NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint,
        errors.DimensionSpacePointIsNotYetOccupied,
    )
    id_ = getattr(command, "node_aggregate_id", getattr(command, "source_node_aggregate_id", ""))
    return isinstance(refusal, gone) and refusal.details.get("node_aggregate_id") == id_
