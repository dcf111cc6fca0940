"""Fits a page's commands to a base that lacks the rest of the draft.

Each command was given for the draft as it then was. Run on its own, it must still give what the
draft shows.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from command_service.rules.siblings import beyond
from command_service.workspaces.recorded import RecordedCommand
from treering._server.graph.source import View
from treering.model import commands as c
from treering.model import events as e
from treering.model.points import Point

_Edit = e.NodePropertiesWereSet | e.NodeReferencesWereSet

_SUCCEEDING_SIBLING_FIELDS: dict[type[c.NodeCommand], str] = {
    c.CreateNodeAggregateWithNode: "succeeding_sibling_node_aggregate_id",
    c.CopyNodesRecursively: "target_succeeding_sibling_node_aggregate_id",
    c.MoveNodeAggregate: "new_succeeding_sibling_node_aggregate_id",
}


def with_copied_edits(
    commands: Iterable[RecordedCommand], selected: set[int], varied_ids: set[str]
) -> Iterator[RecordedCommand]:
    """The selected commands. A variant copies its source, so the source's edits that stay behind
    are made again on the variant."""
    staying: dict[tuple[str, Point], list[tuple[RecordedCommand, _Edit]]] = defaultdict(list)
    for recorded in commands:
        if recorded.position in selected:
            yield recorded
        for event in recorded.events:
            if isinstance(event, e.NodeVariantWasCreated) and recorded.position in selected:
                for cause, edit in staying[event.node_aggregate_id, event.source_origin]:
                    for command in _repeated(edit, event.target_origin):
                        yield RecordedCommand(cause.position, command, cause.origin, [edit])
            elif isinstance(event, _Edit) and event.node_aggregate_id in varied_ids:
                for origin in edited_origins(event) if recorded.position not in selected else ():
                    staying[event.node_aggregate_id, origin].append((recorded, event))


def edited_origins(edit: _Edit) -> tuple[Point, ...]:
    if isinstance(edit, e.NodePropertiesWereSet):
        return (edit.origin_dimension_space_point,)
    return edit.affected_source_origin_dimension_space_points


def _repeated(edit: _Edit, origin: Point) -> Iterator[c.NodeCommand]:
    if isinstance(edit, e.NodePropertiesWereSet):
        unset = dict.fromkeys(edit.properties_to_unset, e.PropertyValue(None, ""))
        yield c.SetNodeProperties(
            node_aggregate_id=edit.node_aggregate_id,
            origin_dimension_space_point=origin,
            property_values=edit.property_values | unset,
        )
        return
    for group in edit.references:
        yield c.SetNodeReferences(
            source_node_aggregate_id=edit.node_aggregate_id,
            source_origin_dimension_space_point=origin,
            reference_name=group.reference_name,
            references=tuple(
                c.ReferenceTarget(target=x.target, properties=x.properties)
                for x in group.references
            ),
        )


class DraftOrder:
    """Keeps siblings in the draft's order, although their commands now run in another."""

    def __init__(self, draft: View) -> None:
        self._draft = draft
        self._placed_in_base: set[str] = set()
        self._parents_in_base: set[str] = set()

    def for_base(self, recorded: RecordedCommand, base: View) -> c.NodeCommand:
        """If it names a sibling that is not there, it goes before the next one that is."""
        command = recorded.command
        if (field := _SUCCEEDING_SIBLING_FIELDS.get(type(command))) is None:
            return command
        named = [
            getattr(command, field),
            getattr(command, "new_preceding_sibling_node_aggregate_id", None),
        ]
        if node := self._draft.aggregate(recorded.node_aggregate_id or ""):
            self._placed_in_base.add(node.id)
            self._parents_in_base.update(node.parent_ids)
        if any(id_ and not base.aggregate(id_) for id_ in named):
            return _before(command, field, self._next_present(recorded, base))
        return command

    def for_draft(self, recorded: RecordedCommand, new_draft: View) -> c.NodeCommand:
        """A command that stays behind now runs after the published ones, and must not pass them."""
        field, id_ = (
            _SUCCEEDING_SIBLING_FIELDS.get(type(recorded.command)),
            recorded.node_aggregate_id,
        )
        node = self._draft.aggregate(id_) if field and id_ else None
        if field and node and not self._parents_in_base.isdisjoint(node.parent_ids):
            following = self._next_present(recorded, new_draft)
            if following and following in self._placed_in_base:
                return _before(recorded.command, field, following)
        return recorded.command

    def _next_present(self, recorded: RecordedCommand, target: View) -> str | None:
        """Of the siblings that follow its node in the draft, the first that the target has too."""
        point, id_ = recorded.point, recorded.node_aggregate_id or ""
        node, there = self._draft.aggregate(id_), target.aggregate(id_)
        if point is None or node is None or point not in node.placements:
            return None
        first = recorded.events[0]
        parent_id = getattr(first, "parent_node_aggregate_id", None) or getattr(
            first, "new_parent_node_aggregate_id", None
        )
        if parent_id is None and there and point in there.placements:
            parent_id = there.placements[point].parent_id
        # A later command has moved it to another parent, and that one decides its place.
        if parent_id != node.placements[point].parent_id:
            return None
        for sibling in beyond(self._draft, node.placements[point]):
            found = target.aggregate(sibling.id)
            if (
                found
                and point in found.placements
                and found.placements[point].parent_id == parent_id
            ):
                return sibling.id
        return None


def _before(command: c.NodeCommand, field: str, sibling_id: str | None) -> c.NodeCommand:
    if isinstance(command, c.MoveNodeAggregate):
        command = replace(command, new_preceding_sibling_node_aggregate_id=None)
    return replace(command, **{field: sibling_id})
