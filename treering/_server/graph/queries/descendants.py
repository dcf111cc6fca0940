"""Descendants by depth, then index among siblings, then the parents' order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import itemgetter

from treering._server.graph.fields import field
from treering._server.graph.queries.visible_tree import VisibleTree
from treering._server.graph.traversal import Visit, families_of
from treering.model.property_filter import parse_property_filter

# With more candidates than this, the value is common and the subtree may well be smaller.
_CANDIDATES = 5_000
# Likewise for a family.
_CHILD_CANDIDATES = 200


def candidate_ids(tree: VisibleTree, expression: str, most: int) -> set[str] | None:
    """From the property index, if the filter demands a rare exact value."""
    needs = parse_property_filter(expression).needs_one_of if expression.strip() else None
    if needs is None:
        return None
    found: list[str] = []
    for each in needs:
        found += tree.view.ids_with_value(field(*each), most + 1)
        if len(found) > most:
            return None
    return set(found)


def children(
    tree: VisibleTree, parent: Visit, expression: str, after: str, backwards: bool
) -> Iterable[Visit]:
    """Those past a sort key that may match the filter expression."""
    ids = candidate_ids(tree, expression, _CHILD_CANDIDATES)
    if ids is None:
        return tree.children(parent, after, backwards)
    found = (line[0] for line in tree.lines(ids, tracked=False).values())
    by_key = {x.placement.sort_key: x for x in found if x.placement.parent_id == parent.id}
    keys = (key for key in by_key if not after or (key < after if backwards else key > after))
    return [by_key[key] for key in sorted(keys, reverse=backwards)]


def descendants(tree: VisibleTree, top: Visit, expression: str, in_order: bool) -> Iterable[Visit]:
    """Those that may match the filter expression."""
    ids = candidate_ids(tree, expression, _CANDIDATES)
    if ids is None:
        return _walk(tree, top)
    lines = [
        line[: -top.level - 1]
        for line in tree.lines(ids, tracked=False).values()
        if len(line) > top.level + 1 and line[-top.level - 1].id == top.id
    ]
    if in_order:
        _sort(tree, top, lines)
    return [line[0] for line in lines]


def _walk(tree: VisibleTree, top: Visit) -> Iterator[Visit]:
    level = [top]
    while level:
        indexed = [
            (index, parent.child(child))
            for parent, family in families_of(tree.view, level)
            for index, child in enumerate(filter(tree.shows, family))
        ]
        level = [visit for _, visit in sorted(indexed, key=itemgetter(0))]
        yield from level


def _sort(tree: VisibleTree, top: Visit, lines: list[list[Visit]]) -> None:
    if len({line[0].placement.parent_id for line in lines}) <= 1:
        lines.sort(key=lambda line: line[0].placement.sort_key)
        return
    parents = {visit.id: visit for line in lines for visit in line[1:]} | {top.id: top}
    indexes = {
        child.aggregate_id: index
        for _, family in families_of(tree.view, parents.values())
        for index, child in enumerate(filter(tree.shows, family))
    }
    lines.sort(key=lambda line: (len(line), [indexes[visit.id] for visit in line]))
