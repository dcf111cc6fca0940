"""The cache tags of reads in one subgraph.

Such a tag says that within some part of the tree (its `Reach`), a node of some sort has changed in
some aspect, at one point. A change flushes the tags of every part that holds the node, and a read
carries those of the smallest parts that hold all it rests on.

A part is named by a *line*: the marks of a node and of its ancestors, nearest first. Since a tag
has the nearest ones, a coarser tag can be made from it without the graph, as a client must. The
line stays true for as long as a cache holds the tag, because a read also carries the `PLACE` of
each ancestor. Two ids with one mark only cause a flush too many.
"""

from __future__ import annotations

import re
from enum import IntEnum, StrEnum
from functools import lru_cache
from zlib import crc32

from treering import limits
from treering.model.points import Point

# The aspects. The node came or went, or got another parent, name, type, tags or permissions.
MEMBERS = "m"
# The same, for what lies at or below it. So a new node flushes none, and the sort is left out.
PLACE = "p"
# The same, and it takes descendants of unknown sorts along. The sort is always `DOCUMENTS`.
BRANCH = "b"
# It changed in any other way.
EDITS = "e"
# Such a change, other than of its properties and of when it was modified.
FRAME = "f"
# It got another place among its siblings.
ORDER = "o"

# The two families. A sort is one of them, or one with the mark of a node type.
DOCUMENTS = "d"
CONTENT = "c"

# Down to here, a level of documents has a tag of its own.
DEEPEST_LEVEL = 8
_MARK = 6
_NEAREST = 3
# What lies above the roots.
TOP_LINE = "0" * _MARK * _NEAREST


class Reach(StrEnum):
    NODE = "NodeAt"
    # With a number: the nodes that many levels below one. From 2 on, content has none.
    LEVEL = "Level"
    BELOW = "Below"
    ANYWHERE = "Anywhere"
    # The nodes that refer to one or, without a line, to any.
    REFERRERS = "Referrers"


class Step(IntEnum):
    """How far a tag is made coarser."""

    PLACES_OF_SIBLINGS = 0
    # A node becomes its siblings; a list of children, that of its cousins.
    NEXT = 1
    COUSINS = 2
    SECOND_COUSINS = 3
    ANY_PLACE = 4
    ANY_OF_TYPE = 5
    ANY_OF_FAMILY = 6


KINDS = (*Reach, *(f"{Reach.LEVEL}{depth}" for depth in range(1, DEEPEST_LEVEL + 1)))
_SHAPE = re.compile(r"([A-Za-z]+)(\d?)_([0-9a-f]{12}_[0-9a-f]{6}h?)_([^_]*)_([0-9a-f]*)_([^_]+)")


@lru_cache(maxsize=8192)
def mark(text: str) -> str:
    return f"{crc32(text.encode(errors='replace')) & 0xFFFFFF:06x}"


def aspect_of(property_name: str) -> str:
    """The value changed. Only documents flush these; for content, `EDITS` has to do."""
    return f"v{mark(property_name[: limits.NAME_LENGTH])}"


class PointTags:
    """Of the nodes that visitors see or, with `hidden`, of the others."""

    def __init__(self, scope: str) -> None:
        self._scope = scope

    def node(self, sort: str, line: str, aspect: str) -> str:
        return f"NodeAt_{self._scope}_{sort}_{line[: _MARK * (_NEAREST + 1)]}_{aspect}"

    def level(self, depth: int, sort: str, line: str, aspect: str) -> str:
        known = line[: _MARK * max(1, _NEAREST + 1 - depth)]
        return f"Level{depth}_{self._scope}_{sort}_{known}_{aspect}"

    def below(self, sort: str, line: str, aspect: str) -> str:
        """Not for a root, nor for one type of content."""
        return f"Below_{self._scope}_{sort}_{line[:_MARK]}_{aspect}"

    def anywhere(self, sort: str, aspect: str) -> str:
        return f"Anywhere_{self._scope}_{sort}__{aspect}"

    def referrers(self, target_mark: str, aspect: str) -> str:
        """`MEMBERS` is also flushed when a node's references to the target change."""
        return f"Referrers_{self._scope}__{target_mark}_{aspect}"

    def around(self, sort: str, parent_line: str, aspect: str) -> set[str]:
        """Of each part that holds a child of this parent. The line ends with `TOP_LINE`."""
        family = sort[:1]
        tags = self.above(sort, parent_line, aspect)
        tags |= {self.level(1, each, parent_line, aspect) for each in (sort, family)}
        if family != CONTENT:
            deepest = min(max(_NEAREST, len(parent_line) // _MARK - _NEAREST), DEEPEST_LEVEL)
            for depth in range(2, (deepest if family else _NEAREST) + 1):
                tags.add(self.level(depth, family, parent_line[_MARK * (depth - 1) :], aspect))
        return tags

    def above(self, sort: str, parent_line: str, aspect: str) -> set[str]:
        """Only of those parts that reach to any depth."""
        family = sort[:1]
        tags = {self.anywhere(sort, aspect), self.anywhere(family, aspect)}
        # The nearest ancestors, and all others below the root.
        end = max(len(TOP_LINE), len(parent_line) - len(TOP_LINE) - _MARK) if family else 0
        for each in {family, sort} if family == DOCUMENTS else (family,):
            for start in range(0, end, _MARK):
                tags.add(self.below(each, parent_line[start : start + _MARK], aspect))
        return tags


@lru_cache(maxsize=4096)
def tags_at(workspace_scope: str, point: Point, hidden: bool = False) -> PointTags:
    return PointTags(f"{workspace_scope}_{mark(point.key)}{'h' * hidden}")


def coarser(tag: str, step: Step) -> str | None:
    """One that is flushed whenever this one is. None if the step has none for it."""
    if not (match := _SHAPE.fullmatch(tag)):
        return None
    reach, number, scope, sort, line, aspect = match.groups()
    tags, family, is_place = PointTags(scope), sort[:1], aspect == PLACE
    if reach == Reach.REFERRERS:
        return tags.referrers("", aspect) if step == Step.ANY_PLACE else None
    if step >= (Step.ANY_PLACE if is_place else Step.ANY_OF_TYPE):
        return tags.anywhere(family if step == Step.ANY_OF_FAMILY else sort, aspect)
    if reach not in (Reach.NODE, Reach.LEVEL) or not (step or is_place):
        return None
    own = int(number or 0)
    depth = step if step > Step.NEXT else max(own, step * is_place) + 1
    if not own < depth <= _NEAREST:
        return None
    line = line[_MARK * (depth - own) :]
    if depth == 1:
        return tags.level(1, sort, line, aspect)
    if family == CONTENT:
        return tags.below(family, line, aspect)
    return tags.level(depth, family, line, aspect)
