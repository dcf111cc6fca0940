"""The trash: what is tagged `removed`."""

from __future__ import annotations

from datetime import datetime

from treering.model.points import Point
from treering.model.record import Record

__all__ = ["Emptying", "KeptEntry", "TrashEntry"]


class TrashEntry(Record, frozen=True, kw_only=True):
    """One deletion, of a node with all below it."""

    node_aggregate_id: str
    node_type_name: str
    # Its `title`, or else its name.
    title: str
    points: tuple[Point, ...]
    author: str
    removed_at: datetime
    # When the deletion reached the workspace. Its age counts from then.
    arrived_at: datetime
    position: int


class KeptEntry(Record, frozen=True, kw_only=True):
    entry: TrashEntry
    reason: str


class Emptying(Record, frozen=True, kw_only=True):
    emptied: tuple[TrashEntry, ...]
    # Those that are old enough, and stay.
    kept: tuple[KeptEntry, ...]
