"""What the drafts on a workspace would miss if it were removed there.

A draft needs the nodes that its changes name. One that merely still shows a node needs nothing, so
a forgotten draft holds up no more than it has touched.
"""

from __future__ import annotations

from collections.abc import Iterator

from command_service.trash.bin import Bin
from command_service.workspaces.recorded import RecordedCommand, recorded_commands
from treering._server.graph.records import LATEST, Layer, WorkspaceRecord
from treering._server.graph.traversal import ancestor_ids
from treering._server.graph.values import reference_targets

_NAMING = ("node_aggregate_id", "attachment_point")


def needed_by_drafts(bin_: Bin, keeps_order: bool, after: int = 0) -> dict[str, str]:
    """What changes after a position name, and all that lies above it, each with one such draft."""
    needed: dict[str, str] = {}
    for draft in _resting_on(bin_):
        events = bin_.log.stream_events(Layer(draft.stream, LATEST), after)
        named = {x for each in recorded_commands(events) for x in _named(each, keeps_order)}
        needed |= dict.fromkeys(ancestor_ids(bin_.view, named), draft.name)
    return needed


def _resting_on(bin_: Bin) -> Iterator[WorkspaceRecord]:
    others, level = bin_.graph.workspaces(), {bin_.workspace.name}
    while drafts := [each for each in others if each.base_name in level]:
        yield from (each for each in drafts if each.has_changes)
        others = [each for each in others if each.base_name not in level]
        level = {each.name for each in drafts}


def _named(recorded: RecordedCommand, keeps_order: bool) -> Iterator[str]:
    for record in (recorded.command, *recorded.events):
        for field in record.__struct_fields__:
            is_dispensable = keeps_order and "sibling" in field
            if field.endswith(_NAMING) and not is_dispensable and getattr(record, field):
                yield getattr(record, field)
        yield from reference_targets(record)
