"""What reads return."""

from __future__ import annotations

from datetime import datetime
from enum import StrEnum
from typing import Any

from treering.model.events import Classification
from treering.model.identifiers import DISABLED, REMOVED
from treering.model.points import Point
from treering.model.record import Record


class Timestamps(Record, frozen=True, omit_defaults=True):
    """The `original` pair says when the editor acted; the other, when it reached the workspace."""

    created: datetime
    original_created: datetime
    last_modified: datetime | None = None
    original_last_modified: datetime | None = None


class Link(Record, frozen=True, omit_defaults=True):
    """A stored reference. Its target may be absent or hidden."""

    name: str
    target: str
    properties: dict[str, Any] | None = None

    @property
    def node(self) -> Node | None:
        """The target, in the result of a question `with_references`."""
        return None


class Node(Record, frozen=True, kw_only=True):
    """A node as it appears in one workspace at one point."""

    workspace_name: str
    point: Point
    id: str
    origin: Point
    node_type_name: str
    name: str | None = None
    classification: Classification
    parent_id: str | None = None
    sort_key: str
    properties: dict[str, Any]
    references: tuple[Link, ...]
    tags: tuple[str, ...]
    inherited_tags: tuple[str, ...]
    timestamps: Timestamps

    @property
    def url(self) -> str | None:
        """Where a link to this page leads, in the result of a question `with_urls`."""
        return None

    def has_tag(self, tag: str) -> bool:
        return tag in self.tags or tag in self.inherited_tags

    @property
    def is_visible(self) -> bool:
        """Whether a visitor of the site would see it."""
        return not (self.has_tag(DISABLED) or self.has_tag(REMOVED))


class Reference(Record, frozen=True, kw_only=True):
    """A reference with the node at its other end."""

    node: Node
    name: str
    properties: dict[str, Any] | None = None


class SubtreeEntry(Record, frozen=True):
    level: int
    node: Node


class Variant(Record, frozen=True, kw_only=True):
    """One node of an aggregate, and the points at which it is visible."""

    origin: Point
    covered_points: tuple[Point, ...]
    properties: dict[str, Any]
    references: tuple[Link, ...]
    timestamps: Timestamps


class TaggedPoints(Record, frozen=True):
    tag: str
    points: tuple[Point, ...]


class NodeAggregate(Record, frozen=True, kw_only=True):
    """All variants of one piece of content in one workspace, newest first."""

    workspace_name: str
    id: str
    node_type_name: str
    name: str | None = None
    classification: Classification
    variants: tuple[Variant, ...]
    tagged_points: tuple[TaggedPoints, ...]

    @property
    def occupied_points(self) -> tuple[Point, ...]:
        return tuple(variant.origin for variant in self.variants)

    @property
    def covered_points(self) -> tuple[Point, ...]:
        return tuple(point for variant in self.variants for point in variant.covered_points)


class WorkspaceStatus(StrEnum):
    UP_TO_DATE = "upToDate"
    OUTDATED = "outdated"


class Workspace(Record, frozen=True, kw_only=True):
    name: str
    base_name: str | None = None
    status: WorkspaceStatus
    has_changes: bool


class Violation(Record, frozen=True, kw_only=True):
    """A finding of the integrity check. A notice is a state that valid commands can lead to."""

    rule: str
    notice: bool = False
    node_aggregate_id: str
    point: Point | None = None
    message: str


class NodeTypeDescription(Record, frozen=True, kw_only=True):
    name: str
    abstract: bool
    super_types: tuple[str, ...]
    declaration: dict[str, Any]


class DimensionValueDescription(Record, frozen=True):
    value: str
    generalization: str | None = None
    # For people, as in a language menu. The value, unless the configuration gives one.
    label: str = ""


class DimensionDescription(Record, frozen=True):
    name: str
    values: tuple[DimensionValueDescription, ...]
    label: str = ""
