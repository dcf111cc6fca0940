"""Who has changed what on a page. The protos describe each field."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from treering.model import events as e
from treering.model.changes import NodeChange
from treering.model.points import Point
from treering.model.record import Record

__all__ = ["Edit", "EditKind", "PageDiff", "PageRequest", "UnpublishedChange"]


class EditKind(StrEnum):
    CREATED = "created"
    TRANSLATED = "translated"
    PROPERTY_SET = "propertySet"
    REFERENCES_SET = "referencesSet"
    TAGGED = "tagged"
    UNTAGGED = "untagged"
    MOVED = "moved"
    RENAMED = "renamed"
    RETYPED = "retyped"
    REMOVED = "removed"
    DIMENSIONS_CHANGED = "dimensionsChanged"


# These give a value, and the edit's `name` says of what.
VALUE_EDITS = (EditKind.PROPERTY_SET, EditKind.REFERENCES_SET)


class Edit(Record, frozen=True, kw_only=True):
    """One thing that someone did to one node."""

    node_aggregate_id: str
    kind: EditKind
    # For a value, the origins that got it. Empty means all.
    points: tuple[Point, ...] = ()
    # Of the property, reference or tag.
    name: str = ""
    old: Any = None
    new: Any = None
    author: str
    # When the editor acted, which a publish or rebase keeps.
    at: datetime
    position: int


class UnpublishedChange(Record, frozen=True, kw_only=True):
    change: NodeChange
    # Its page, and then the one that it has left, if any.
    page_ids: tuple[str, ...]
    # The last of each kind and name, oldest first.
    edits: tuple[Edit, ...] = ()


class PageDiff(Record, frozen=True, kw_only=True):
    """What a workspace has changed on one page."""

    page_id: str
    # The page's own first.
    changes: tuple[UnpublishedChange, ...]
    authors: tuple[str, ...]
    last_changed_at: datetime | None


class PageRequest(Record, frozen=True, kw_only=True):
    """What one request did to a page."""

    position: int
    request_id: str
    # Of a publish, who published. Its edits keep their own authors and times.
    author: str
    at: datetime
    published_from: str | None = None
    edits: tuple[Edit, ...]


class Gist(NamedTuple):
    """What an event does, without its values."""

    kind: EditKind
    points: tuple[Point, ...] = ()
    names: tuple[str, ...] = ()


def gist_of(event: e.ContentEvent) -> Gist:
    match event:
        case e.NodePropertiesWereSet():
            names = (*event.property_values, *event.properties_to_unset)
            return Gist(EditKind.PROPERTY_SET, (event.origin_dimension_space_point,), names)
        case e.NodeReferencesWereSet(affected_source_origin_dimension_space_points=origins):
            names = tuple(each.reference_name for each in event.references)
            return Gist(EditKind.REFERENCES_SET, origins, names)
        case e.NodeAggregateWithNodeWasCreated():
            return Gist(EditKind.CREATED, _points(event.succeeding_siblings_for_coverage))
        case e.RootNodeAggregateWithNodeWasCreated():
            return Gist(EditKind.CREATED, event.covered_dimension_space_points)
        case e.NodeVariantWasCreated():
            return Gist(EditKind.TRANSLATED, _points(event.siblings))
        case e.SubtreeWasTagged():
            return Gist(EditKind.TAGGED, event.affected_dimension_space_points, (event.tag,))
        case e.SubtreeWasUntagged():
            return Gist(EditKind.UNTAGGED, event.affected_dimension_space_points, (event.tag,))
        case e.NodeAggregateWasMoved():
            return Gist(EditKind.MOVED, _points(event.succeeding_siblings_for_coverage))
        case e.NodeAggregateWasRemoved():
            return Gist(EditKind.REMOVED, event.affected_covered_dimension_space_points)
        case e.NodeAggregateNameWasChanged():
            return Gist(EditKind.RENAMED)
        case e.NodeAggregateTypeWasChanged():
            return Gist(EditKind.RETYPED)
    return Gist(EditKind.DIMENSIONS_CHANGED)


def _points(siblings: Iterable[e.Sibling]) -> tuple[Point, ...]:
    return tuple(each.dimension_space_point for each in siblings)
