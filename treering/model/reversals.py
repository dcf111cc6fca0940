"""What a restore or an undo has done, or would do."""

from __future__ import annotations

from treering.model.record import Record


class RevertedNode(Record, frozen=True, kw_only=True):
    workspace_name: str
    node_aggregate_id: str
    # Of "returned", "removed", "moved", "renamed", "retyped", "edited" and "tagged". The first two
    # may hold for some points only, and what lies below a removed node goes with it.
    changes: tuple[str, ...]


class Reversal(Record, frozen=True, kw_only=True):
    # 0 in a dry run.
    position: int
    stamp: int
    # 0 if all was as wanted already.
    event_count: int
    # The first 1,000.
    nodes: tuple[RevertedNode, ...] = ()
    node_count: int = 0
    # The job that is undone, if it is one.
    job_id: str = ""
