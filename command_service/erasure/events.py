"""Reading and rewriting stored events. They are taken as plain JSON, so nothing else is lost."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from command_service.log.event_log import schema_of
from treering._server.graph.traversal import chunks
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json, integer_array
from treering.model.erasure import ERASED, ErasedNode, reference_property

SQL = Statements(__package__, "events.sql")

CREATION = "NodeAggregateWithNodeWasCreated"
# Where events and commands hold values, by name. Those of references are under `properties`.
VALUE_MAPS = ("propertyValues", "initialPropertyValues")
# Likewise, in what a migration has made of a draft's node.
_AMENDED_MAPS = ("values", "replaced")
_AUTHOR_KEYS = ("initiatingUserId",)
# A copy command of Neos keeps the whole subtree.
_COPIED_TREE = "nodeTreeToInsert"
# Positions that one statement looks through.
SCAN_STEP = 20_000


class PlainEvent(NamedTuple):
    position: int
    type: str
    payload: dict[str, Any]
    metadata: dict[str, Any]

    def values(self) -> Iterator[tuple[str, Any]]:
        """Its command's too, which may have more than this one event."""
        for found in (*self._own_maps(), *self._maps_of_commands()):
            yield from ((name, value) for _, name, value in found.entries())

    def unset_names(self) -> list[str]:
        amended = (k for x in self._amended_nodes() for k, v in x["values"].items() if v is None)
        return [*self.payload.get("propertiesToUnset", ()), *amended]

    def _amended_nodes(self) -> list[dict[str, Any]]:
        return list(self.payload.get("amendment", {}).get("nodes", ()))

    def _own_maps(self) -> list[_ValueMap]:
        return [] if "amendment" in self.payload else list(_maps_in(self.payload))

    def _maps_of_commands(self) -> Iterator[_ValueMap]:
        """In these, None unsets."""
        yield from _maps_in(self.metadata)
        yield from _maps_in(self.payload.get("amendment", {}).get("commands"))
        yield from (_ValueMap(x[key], "") for x in self._amended_nodes() for key in _AMENDED_MAPS)

    def erase(self, node: ErasedNode) -> bool:
        """False if it had nothing to lose. What was set is now unset, and so stays an edit."""
        has_changed = False
        for found in self._own_maps():
            has_changed |= found.erase(node)
            unset = found.drop_unset()
            if found.values is self.payload.get("propertyValues"):
                self.payload.setdefault("propertiesToUnset", []).extend(unset)
        return _erase_in_commands(self._maps_of_commands(), node) or has_changed

    def drop_copied_tree(self) -> bool:
        command = self.metadata.get("commandPayload")
        tree = command.get(_COPIED_TREE) if isinstance(command, dict) else None
        if not isinstance(tree, dict) or tree.keys() <= {"nodeAggregateId"}:
            return False
        self.metadata["commandPayload"][_COPIED_TREE] = {
            "nodeAggregateId": tree.get("nodeAggregateId")
        }
        return True

    def erase_author(self, name: str) -> bool:
        holders = (self.metadata, self.metadata.get("commandPayload"))
        named = [
            (each, key)
            for each in holders
            for key in _AUTHOR_KEYS
            if isinstance(each, dict) and each.get(key) == name
        ]
        for each, key in named:
            each[key] = ERASED
        return bool(named)


class _ValueMap(NamedTuple):
    values: dict[str, Any]
    reference_name: str

    def entries(self) -> Iterator[tuple[str, str, Any]]:
        """Each key, the name that an erasure has for it, and the bare value."""
        for key, stored in list(self.values.items()):
            name = reference_property(self.reference_name, key) if self.reference_name else key
            if (value := stored["value"] if _is_typed(stored) else stored) is not None:
                yield key, name, value

    def erase(self, node: ErasedNode) -> bool:
        has_changed = False
        for key, name, value in self.entries():
            if (rest := node.rest_of(name, value)) != value:
                is_wrapped = rest is not None and _is_typed(self.values[key])
                self.values[key] = self.values[key] | {"value": rest} if is_wrapped else rest
                has_changed = True
        return has_changed

    def drop_unset(self) -> list[str]:
        unset = [key for key, value in self.values.items() if value is None]
        for key in unset:
            del self.values[key]
        return unset


def subject_of(command: dict[str, Any]) -> str:
    return str(command.get("nodeAggregateId") or command.get("sourceNodeAggregateId"))


def values_in_command(command: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    return ((name, value) for each in _maps_in(command) for _, name, value in each.entries())


def erase_in_command(command: dict[str, Any], nodes: Mapping[str, ErasedNode]) -> bool:
    """In place, given a command's fields. False if it had nothing to lose."""
    node = nodes.get(subject_of(command))
    return node is not None and _erase_in_commands(_maps_in(command), node)


def _erase_in_commands(maps: Iterable[_ValueMap], node: ErasedNode) -> bool:
    has_changed = False
    for found in list(maps):
        has_changed |= found.erase(node)
        if found.reference_name:
            found.drop_unset()
    return has_changed


def _is_typed(stored: Any) -> bool:
    return isinstance(stored, dict) and stored.keys() == {"value", "type"}


def _maps_in(part: Any, reference_name: str = "") -> Iterator[_ValueMap]:
    """Imported commands come in the shapes of several versions of Neos."""
    if isinstance(part, list):
        for each in part:
            yield from _maps_in(each, reference_name)
    elif isinstance(part, dict):
        reference_name = str(part.get("referenceName") or reference_name)
        for key, inner in part.items():
            if isinstance(inner, dict) and (key in VALUE_MAPS or key == "properties"):
                yield _ValueMap(inner, reference_name if key == "properties" else "")
            elif isinstance(inner, dict) and key == "references" and not reference_name:
                yield from (x for name, each in inner.items() for x in _maps_in(each, name))
            elif key != _COPIED_TREE:
                yield from _maps_in(inner, reference_name)


class StoredEvents:
    def __init__(self, connection: Connection, repository: str) -> None:
        self.connection = connection
        self.schema = schema_of(repository)

    def rows(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        return self.connection.execute(SQL(statement, self.schema), parameters).fetchall()

    def _events(self, statement: str, **parameters: Any) -> list[PlainEvent]:
        decode = msgspec.json.decode
        return [
            PlainEvent(position, type_, decode(payload), decode(metadata))
            for position, type_, payload, metadata in self.rows(statement, **parameters)
        ]

    def of_node(self, id_: str, after: int, until: int) -> Iterator[PlainEvent]:
        """In every workspace that there ever was."""
        while page := self._events("of_node", id=id_, after=after, until=until):
            yield from page
            after = page[-1].position

    def at(self, positions: Collection[int]) -> Iterator[PlainEvent]:
        for chunk in chunks(positions, 256, 256):
            yield from self._events("at_positions", positions=integer_array(chunk))

    def of_command(self, position: int) -> Iterator[PlainEvent]:
        """The event that holds a command, and the others that the command has made."""
        after = position - 1
        while page := self._events("following", after=after):
            for each in page:
                is_other = "commandClass" in each.metadata or "nodeAggregateId" not in each.payload
                if is_other and each.position > position:
                    return
                yield each
            after = page[-1].position

    def documents_with(self, texts: Collection[str], after: int, until: int) -> set[str]:
        """The ids of those that have had one of these texts as a value."""
        patterns = ["%" + re.sub(r"[\\%_]", r"\\\g<0>", as_json(each)) + "%" for each in texts]
        found: set[str] = set()
        for start in range(after, until, SCAN_STEP) if patterns else ():
            span = {"after": start, "until": min(until, start + SCAN_STEP)}
            found.update(x for (x,) in self.rows("documents_with", patterns=patterns, **span))
        return found

    def rewrite(self, events: Collection[PlainEvent]) -> None:
        for chunk in chunks(events, 64, 64):
            rows = [(x.position, x.type, as_json(x.payload), as_json(x.metadata)) for x in chunk]
            self.connection.execute(SQL("rewrite", self.schema), {"events": as_json(rows)})
