"""Descendants by depth, then index among siblings, then the parents' order, read as needed."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from treering._server.graph.queries.visible_tree import VisibleTree
from treering._server.graph.traversal import Visit, chunks

_FIRST_OF_FAMILY = 16
_MOST_OF_FAMILY = 2_048


@dataclass(slots=True)
class _Family:
    parent: Visit
    waiting: deque[Visit] = field(default_factory=deque)
    # The sort key up to which it has been read, or None if that is all of it.
    read_until: str | None = ""


class BreadthFirst:
    def __init__(self, tree: VisibleTree, top: Visit) -> None:
        self._tree = tree
        self._top = top
        # Of those that it has passed, among the siblings that are shown.
        self.indexes: dict[str, int] = {}

    def __iter__(self) -> Iterator[Visit]:
        level = [self._top]
        while level:
            families: Iterable[_Family] = map(_Family, level)
            level, index = [], 0
            while families := (yield from self._one_of_each(families, index, level)):
                index += 1

    def _one_of_each(
        self, families: Iterable[_Family], index: int, level: list[Visit]
    ) -> Generator[Visit, None, list[_Family]]:
        """Their children at an index, which it adds to the level. Returns those that had one."""
        left = []
        for chunk in chunks(families, 8, 256):
            self._read_on(chunk, max(_FIRST_OF_FAMILY, index))
            for family in chunk:
                if family.waiting:
                    level.append(child := family.waiting.popleft())
                    self.indexes[child.id] = index
                    left.append(family)
                    yield child
        return left

    def _read_on(self, families: Sequence[_Family], limit: int) -> None:
        """Until each has a child waiting, or no more."""
        tree = self._tree
        while families := [x for x in families if not x.waiting and x.read_until is not None]:
            limit = min(2 * limit, _MOST_OF_FAMILY)
            after = {each.parent.id: each.read_until or "" for each in families}
            found = tree.view.children(tree.point, after, limit)
            for family in families:
                children = found[family.parent.id]
                family.waiting += map(family.parent.child, filter(tree.shows, children))
                family.read_until = children[-1].sort_key if len(children) == limit else None
