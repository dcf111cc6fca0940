"""Which nodes are copies of an aggregate, and what they took from it.

A copy command names only the top of what it copied. Below that, a node's copy is the one that has
its type and name, no value that it never had, and most of those that it had.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from command_service.erasure.events import CREATION, StoredEvents
from command_service.erasure.trail import Key, Relation, Trail, atoms_in, long_ones
from treering.model.documents import DOCUMENT_PROPERTIES


class _Placings(NamedTuple):
    parent_ids: set[str]
    # The events whose command, one of Neos, holds the values of the whole subtree.
    with_trees: set[int]


# By type and name, the ids and values of the nodes below a copy's top.
_Copy = dict[tuple[str, str | None], list[tuple[str, frozenset[Key]]]]


class Copies:
    def __init__(self) -> None:
        self._placings: dict[str, _Placings] = {}
        # By the id of their source.
        self._positions: dict[str, list[int]] = {}
        self._copies: dict[int, _Copy] = {}

    def note_news(self, changed_ids: Iterable[str], has_copies: bool) -> None:
        for each in changed_ids:
            self._placings.pop(each, None)
        if has_copies:
            self._positions.clear()

    def of(self, trail: Trail, events: StoredEvents) -> Iterator[str]:
        for source_id in self._with_ancestors(trail.id, events):
            if source_id not in self._positions:
                self._positions[source_id] = [x for (x,) in events.rows("copies_of", id=source_id)]
            for position in self._positions[source_id]:
                if source_id == trail.id:
                    yield next(events.at([position])).payload["nodeAggregateId"]
                elif position > trail.first_position:
                    yield from _most_alike(trail, self._copy(position, events))

    def trees_with(self, trail: Trail, events: StoredEvents) -> set[int]:
        line = self._with_ancestors(trail.id, events)
        return {position for each in line for position in self._placings[each].with_trees}

    def _with_ancestors(self, id_: str, events: StoredEvents) -> list[str]:
        """Of any time, workspace and point."""
        line, seen = [id_], {id_}
        for each in line:
            if each not in self._placings:
                rows = events.rows("placings", id=each)
                self._placings[each] = _Placings(
                    {parent for _, parent, _ in rows if parent},
                    {position for position, _, has_tree in rows if has_tree},
                )
            line += sorted(self._placings[each].parent_ids - seen)
            seen |= self._placings[each].parent_ids
        return line

    def _copy(self, position: int, events: StoredEvents) -> _Copy:
        if position not in self._copies:
            below: _Copy = defaultdict(list)
            for each in events.of_command(position):
                if each.type == CREATION and each.position > position:
                    keys = (
                        x.key for name, value in each.values() for x in atoms_in((name,), value)
                    )
                    kind = each.payload["nodeTypeName"], each.payload.get("nodeName")
                    below[kind].append((each.payload["nodeAggregateId"], frozenset(keys)))
            self._copies[position] = below
        return self._copies[position]


def _most_alike(trail: Trail, copy: _Copy) -> list[str]:
    kinds = ((type_, name) for type_ in trail.node_types for name in trail.node_names)
    fitting = [x for kind in kinds for x in copy.get(kind, ()) if x[1] <= trail.atoms.keys()]
    most = max((len(keys) for _, keys in fitting), default=0)
    return [id_ for id_, keys in fitting if most and len(keys) == most]


def lose_what_was_copied(trail: Trail) -> None:
    """Also where an editor has only added to it. Whatever else they have set stays."""
    for source in trail.sources_by(Relation.COPY):
        taken = [x for key, x in trail.atoms.items() if x.is_initial and key in source.lost]
        texts = long_ones(text for each in taken if each.is_content for text in each.texts)
        own = (x for key, x in trail.atoms.items() if x.is_content and not source.keeps(key))
        trail.lose(
            [*taken, *(each for each in own if each.contains_any(texts))],
            wholly=source.lost_wholly.intersection(DOCUMENT_PROPERTIES, trail.property_names),
        )
