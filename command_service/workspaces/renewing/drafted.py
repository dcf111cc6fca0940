"""Looks things up in a draft and around it, without reading all of its events."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from command_service.log.event_log import StoredEvent
from command_service.log.transaction import Transaction
from treering._server.graph.records import LATEST, WorkspaceRecord
from treering._server.graph.stored import layer_parameters
from treering._server.postgres.statements import Statements, as_json, integer_array
from treering.model import events as e

# By aggregate, the kinds of its events.
Kinds = dict[str, set[type[e.Event]]]

_SQL = Statements(__package__, "drafted.sql")
# Past this many rows, to run the whole draft again costs little more.
_MOST_READ = 100_000


class TooWide(Exception):
    """All of the draft's commands must run again."""


class BaseChanges(NamedTuple):
    kinds: Kinds
    # The parents of its new tethered nodes.
    owners: set[str]


class Drafted:
    """A parent or child is whatever has been one since the fork, at any point, in the draft or in
    its base. To find too many only costs time."""

    def __init__(self, transaction: Transaction, draft: WorkspaceRecord) -> None:
        transaction.write_pending()
        self._transaction = transaction
        self._draft = draft
        self._layers = draft.layers(LATEST)
        self._room = _MOST_READ

    def _rows(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        given: dict[str, Any] = {"stream": self._draft.stream, "limit": self._room + 1}
        given |= layer_parameters(self._layers) | parameters
        text = _SQL(statement, self._transaction.graph.schema)
        rows = self._transaction.connection.execute(text, given).fetchall()
        self._room -= len(rows)
        if self._room < 0:
            raise TooWide
        return rows

    def _about(self, statement: str, ids: Collection[str], **more: Any) -> list[tuple[Any, ...]]:
        return self._rows(statement, ids=as_json(sorted(ids)), **more) if ids else []

    def _ids(self, statement: str, ids: Collection[str]) -> set[str]:
        return {id_ for (id_,) in self._about(statement, ids)}

    # Its events

    def has_more_events_than(self, count: int) -> bool:
        return bool(self._rows("count_until", limit=count + 1)[0][0] > count)

    def events_of(self, ids: Collection[str]) -> list[StoredEvent]:
        return list(map(StoredEvent._make, self._about("events_of", ids)))

    def arrangements(self, ids: Collection[str]) -> Kinds:
        """Their events that do more than to set values. A path segment does more."""
        return _kinds(self._about("arrangements", ids))

    def touched(self, ids: Collection[str]) -> set[str]:
        """Those that it has events or rows for."""
        return self._ids("touched", ids)

    def contested(self) -> set[str]:
        return {id_ for (id_,) in self._rows("contested")}

    def referring_to(self, ids: Collection[str]) -> set[str]:
        """Those to which it has ever given a reference to one of these."""
        return self._ids("referring_to", ids)

    def in_commands_at(self, positions: Collection[int]) -> set[str]:
        """All aggregates that the commands of these events have events for."""
        rows = self._rows("in_commands_at", positions=integer_array(positions)) if positions else ()
        return {id_ for (id_,) in rows}

    def supersede(self, positions: Collection[int]) -> None:
        """By the event that was appended last."""
        transaction = self._transaction
        transaction.write_pending()
        given = {"position": transaction.position, "positions": integer_array(positions)}
        transaction.connection.execute(_SQL("supersede", transaction.graph.schema), given)

    # Around it

    def changes_in_base(self) -> BaseChanges:
        """Since the fork, without those that cannot matter."""
        fork = self._draft.fork[0]
        rows = self._rows("changes_in_base", base=fork.stream, after=fork.position)
        return BaseChanges(_kinds(x[:2] for x in rows), {owner for *_, owner in rows if owner})

    def parents(self, ids: Collection[str]) -> set[str]:
        return self._ids("parents", ids)

    def families(self, parent_ids: Collection[str]) -> dict[str, set[str]]:
        found: dict[str, set[str]] = defaultdict(set)
        for parent_id, id_ in self._about("children", parent_ids):
            found[parent_id].add(id_)
        return found

    def children(self, parent_ids: Collection[str]) -> set[str]:
        return {id_ for _, id_ in self._about("children", parent_ids)}

    def placed_below(self, parent_ids: Collection[str]) -> set[str]:
        """The children whose places the draft has written."""
        own = layer_parameters(self._layers[:1])
        return {id_ for _, id_ in self._about("children", parent_ids, **own)}

    def with_ancestors(self, ids: Iterable[str]) -> set[str]:
        found = set(level := set(ids))
        while level := self.parents(level) - found:
            found |= level
        return found

    def descendants(self, ids: Iterable[str]) -> set[str]:
        found, level = set[str](), set(ids)
        while level := self.children(level) - found:
            found |= level
        return found


def _kinds(rows: Iterable[tuple[Any, ...]]) -> Kinds:
    found: Kinds = defaultdict(set)
    for id_, type_name in rows:
        found[id_].add(e.EVENTS[type_name])
    return found
