"""What stands in for a new fork when a draft is too long to be written again."""

from __future__ import annotations

from treering.model.identifiers import NodeId
from treering.model.record import Record


class Renewal(Record, frozen=True, kw_only=True):
    """Only these aggregates lose the workspace's changes. Those of all others stay in its content
    stream, on top of the base as it is now."""

    node_aggregate_ids: tuple[NodeId, ...]
    # Below these, what was published has siblings that stay. It takes its sort keys along.
    shared_parent_ids: tuple[str, ...] = ()
    # Those of them to which the base has added children too.
    crowded_parent_ids: tuple[str, ...] = ()
