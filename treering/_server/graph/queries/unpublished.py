"""A draft's changes, each with its page and with the edits that have led to it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from treering._server.graph.pages import page_of
from treering._server.graph.records import Aggregate
from treering._server.graph.source import View
from treering._server.graph.traversal import chunks
from treering._server.graph.values import Slot
from treering.model.changes import NodeChange
from treering.model.content_model import ContentModel
from treering.model.identifiers import REMOVED
from treering.model.nodes import Node
from treering.model.pages import VALUE_EDITS, Edit, EditKind, UnpublishedChange
from treering.model.points import Point

# By aggregate, oldest first and without values.
Edits = Mapping[str, Sequence[Edit]]

# Dimension events are listed under this id.
_EVERY_NODE = ""
_FIELDS = {
    EditKind.CREATED: "node_type_name",
    EditKind.TRANSLATED: "origin",
    EditKind.MOVED: "parent_id",
    EditKind.RENAMED: "name",
    EditKind.RETYPED: "node_type_name",
}


def explained(
    changes: Iterable[NodeChange],
    model: ContentModel,
    at_fork: View,
    draft: View,
    edits_of: Callable[[Collection[str]], Edits],
) -> Iterator[UnpublishedChange]:
    for chunk in chunks(changes, largest=256):
        before = _Surroundings(at_fork, [each.before for each in chunk if each.before])
        after = _Surroundings(draft, [each.after for each in chunk if each.after])
        edits = edits_of({_EVERY_NODE, *before.aggregates, *(each.node.id for each in chunk)})
        for change in chunk:
            id_, point = change.node.id, change.node.point
            sides = ((after, change.after), (before, change.before))
            page_ids = (page_of(model, id_, point, side.find) for side, node in sides if node)
            causes = _causes(change, edits) if change.after else _removal(change, edits, before)
            causes = causes or list(edits.get(_EVERY_NODE, ())[-1:])
            yield UnpublishedChange(
                change=replace(change, author=causes[-1].author) if causes else change,
                page_ids=tuple(dict.fromkeys(page_ids)),
                edits=tuple(causes),
            )


class _Surroundings:
    """Some nodes with their ancestors, read in one go."""

    def __init__(self, view: View, nodes: Collection[Node]) -> None:
        ids: set[str] = set()
        for point in {each.point for each in nodes}:
            ids.update(view.lineages(point, [each.id for each in nodes if each.point == point]))
        self.aggregates = view.aggregates(ids) if ids else {}

    def find(self, id_: str, point: Point) -> Aggregate | None:
        found = self.aggregates.get(id_)
        return found if found and point in found.placements else None


def _causes(change: NodeChange, edits: Edits) -> list[Edit]:
    node = change.node
    last = {
        (each.kind, each.name): each
        for each in edits.get(node.id, ())
        if not each.points
        or (node.origin if each.kind in VALUE_EDITS else node.point) in each.points
    }
    valued = [
        replace(each, old=_value(each, change.before), new=_value(each, change.after))
        for each in sorted(last.values(), key=attrgetter("position"))
    ]
    # A node that was removed and made anew differs without any edit that says so.
    return [each for each in valued if _still_shows(each, change)] or valued[-1:]


def _value(edit: Edit, node: Node | None) -> Any:
    if node and edit.kind in VALUE_EDITS:
        slot = Slot(edit.name, is_reference=edit.kind is EditKind.REFERENCES_SET)
        return slot.of(node.properties, node.references)
    return getattr(node, _FIELDS[edit.kind]) if node and edit.kind in _FIELDS else None


def _still_shows(edit: Edit, change: NodeChange) -> bool:
    before, after = change.before, change.node
    match edit.kind:
        case EditKind.PROPERTY_SET:
            return edit.name in change.properties
        case EditKind.REFERENCES_SET:
            return edit.name in change.references
        case EditKind.TAGGED:
            return edit.name in after.tags and not (before and edit.name in before.tags)
        case EditKind.UNTAGGED:
            was_tagged = edit.name in before.tags if before else edit.name == REMOVED
            return was_tagged and edit.name not in after.tags
        case EditKind.MOVED:
            return not before or edit.old != edit.new or before.sort_key != after.sort_key
    return bool(edit.old != edit.new)


def _removal(change: NodeChange, edits: Edits, before: _Surroundings) -> list[Edit]:
    """It may have gone with an ancestor, or have been moved below a node that has gone."""
    id_, point = change.node.id, change.node.point
    moves = [each for each in edits.get(id_, ()) if each.kind is EditKind.MOVED]
    while aggregate := before.find(id_, point):
        last = {x.name: x for x in edits.get(id_, ()) if point in x.points and _may_remove(x)}
        if found := [each for each in last.values() if each.kind is not EditKind.UNTAGGED]:
            return [max(found, key=attrgetter("position"))]
        id_ = aggregate.placements[point].parent_id
    return moves[-1:]


def _may_remove(edit: Edit) -> bool:
    is_tagging = edit.kind in (EditKind.TAGGED, EditKind.UNTAGGED)
    return edit.kind is EditKind.REMOVED or (is_tagging and edit.name == REMOVED)
