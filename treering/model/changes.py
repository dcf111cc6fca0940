"""The net difference between two states of a node."""

from __future__ import annotations

from enum import StrEnum
from typing import Any

from treering.model.identifiers import DISABLED, REMOVED
from treering.model.nodes import Link, Node
from treering.model.record import Record
from treering.model.values import is_same

__all__ = ["ChangeKind", "NodeChange"]


class ChangeKind(StrEnum):
    CREATED = "created"
    # Its properties, references, name, type, origin or tags differ.
    UPDATED = "updated"
    # It has another parent or sort key. A rebase may give a draft's nodes new keys.
    # For a watch with `descendants`, other ancestors are enough.
    MOVED = "moved"
    REMOVED = "removed"
    HIDDEN = "hidden"
    SHOWN = "shown"


class NodeChange(Record, frozen=True, kw_only=True):
    """One node at one point. `created` and `removed` stand alone; the other kinds combine."""

    kinds: tuple[ChangeKind, ...]
    before: Node | None = None
    after: Node | None = None
    # The names of those that differ.
    properties: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    # Of the request that made the change, and of its last event that touched the node.
    # A workspace's diff has only `author`.
    position: int = 0
    request_id: str = ""
    author: str = ""
    published_from: str | None = None
    # For a content event: it undoes changes that the log has lost, in a failover or a restore.
    takes_back: bool = False
    # The named properties have lost values in an erasure, which `before` lacks too.
    erased: bool = False

    @property
    def node(self) -> Node:
        """The node after the change or, if it was removed, before."""
        node = self.after or self.before
        assert node is not None
        return node


def compare(
    before: Node | None, after: Node | None, has_other_ancestors: bool = False
) -> NodeChange | None:
    """None if nothing differs. A node with the tag `removed` counts as absent."""
    before = None if before is None or before.has_tag(REMOVED) else before
    after = None if after is None or after.has_tag(REMOVED) else after
    if before is None and after is None:
        return None
    properties = _differing(before.properties if before else {}, after.properties if after else {})
    references = _differing(_links_by_name(before), _links_by_name(after))
    if before is None or after is None:
        kinds = [ChangeKind.CREATED if before is None else ChangeKind.REMOVED]
    else:
        kinds = []
        # Below a hidden ancestor, disabling hides nothing, and so counts as an update.
        ignored = DISABLED if before.is_visible != after.is_visible else None
        if (
            properties
            or references
            or _description(before, ignored) != _description(after, ignored)
        ):
            kinds.append(ChangeKind.UPDATED)
        is_in_place = (before.parent_id, before.sort_key) == (after.parent_id, after.sort_key)
        if has_other_ancestors or not is_in_place:
            kinds.append(ChangeKind.MOVED)
        if before.is_visible != after.is_visible:
            kinds.append(ChangeKind.SHOWN if after.is_visible else ChangeKind.HIDDEN)
        if not kinds:
            return None
    return NodeChange(
        kinds=tuple(kinds), before=before, after=after, properties=properties, references=references
    )


def _description(node: Node, ignored_tag: str | None) -> tuple[object, ...]:
    tags = [tag for tag in node.tags if tag != ignored_tag]
    return node.name, node.node_type_name, node.classification, node.origin, tags


def _links_by_name(node: Node | None) -> dict[str, list[Link]]:
    grouped: dict[str, list[Link]] = {}
    for link in node.references if node else ():
        grouped.setdefault(link.name, []).append(link)
    return grouped


def _differing(before: dict[str, Any], after: dict[str, Any]) -> tuple[str, ...]:
    if not (before and after):
        return tuple(sorted(before or after))
    names = before.keys() | after.keys()
    return tuple(sorted(n for n in names if not is_same(before.get(n), after.get(n))))
