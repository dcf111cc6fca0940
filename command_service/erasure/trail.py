"""All that one aggregate has ever held, and which of it goes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any

from command_service.erasure.events import CREATION, PlainEvent
from command_service.flows.documents.last_source import LAST_SOURCE
from command_service.flows.documents.replaced import REPLACED
from treering._server.erasure.texts import LONG, folded, size_of, texts_in
from treering.model.documents import DOCUMENT_PROPERTIES, ENVELOPE, METADATA
from treering.model.erasure import ErasedNode, ErasedPart, value_digest

Path = tuple[str, ...]
Key = tuple[Path, str]

# So that an event has room for them. A node with more loses its oldest values too.
MOST_KEPT = 50_000
# Below these keys of a document's metadata come a step, a point and a property's name.
NOTES_ON_PROPERTIES = (LAST_SOURCE, REPLACED)


@dataclass(eq=False)
class Atom:
    """What goes or stays as one: a value, an item of a list, or a field in a flow's document."""

    path: Path
    value: Any
    # The property's value, cut down to this.
    in_place: Any
    is_in_list: bool
    # Of the first event that has it. 0 if only the graph does.
    position: int = 0
    is_initial: bool = False

    @cached_property
    def key(self) -> Key:
        return self.path, value_digest(self.value)

    @property
    def is_content(self) -> bool:
        """Otherwise it is in one of the properties that flows keep."""
        return self.path[0] not in DOCUMENT_PROPERTIES

    @cached_property
    def texts(self) -> frozenset[str]:
        return frozenset(folded(text) for text, _ in texts_in(self.value))

    def contains_any(self, long_texts: Collection[str]) -> bool:
        return any(text in own for text in long_texts for own in self.texts)

    def overlaps(self, other: Atom) -> bool:
        pairs = ((self, other), (other, self))
        return any(x.contains_any([t for t in y.texts if t.strip()]) for x, y in pairs)


def long_ones(texts: Iterable[str]) -> set[str]:
    return {each for each in texts if size_of(each) >= LONG}


def atoms_in(path: Path, value: Any) -> Iterator[Atom]:
    if isinstance(value, list):
        for each in (atom for item in value for atom in atoms_in(path, item)):
            yield Atom(each.path, each.value, [each.in_place], is_in_list=True)
    elif isinstance(value, dict) and _has_fields(path):
        for key, inner in value.items():
            for each in atoms_in((*path, key), inner):
                yield Atom(each.path, each.value, {key: each.in_place}, each.is_in_list)
    elif value is not None:
        yield Atom(path, value, value, is_in_list=False)


def _has_fields(path: Path) -> bool:
    if path[0] == METADATA:
        return len(path) == 1 or (path[1] in NOTES_ON_PROPERTIES and len(path) < 5)
    is_alternative = path[1:3] == ("headers", "alternatives") and len(path) == 4
    is_entry = path[1:] in (("headers", "merges"), ("triples",))
    return path[0] == ENVELOPE and not (is_alternative or is_entry)


class Relation(Enum):
    """Of a node to the one through which an erasure reaches it."""

    COPY = auto()
    MERGED = auto()
    # The record that the other was mapped from.
    RECORD = auto()
    # A document that names the other's URI.
    MENTION = auto()


@dataclass(eq=False)
class Trail:
    id: str
    reached_through: str = ""
    # The names that it is to lose, as they were asked for. None of them means all.
    selection: frozenset[str] | None = None
    sources: dict[tuple[Trail, Relation], None] = field(default_factory=dict)
    dependents: dict[Trail, None] = field(default_factory=dict)

    read_until: int = 0
    first_position: int = 0
    node_types: set[str] = field(default_factory=set)
    node_names: set[str | None] = field(default_factory=set)
    # With the first event that has each.
    property_names: dict[str, int] = field(default_factory=dict)
    atoms: dict[Key, Atom] = field(default_factory=dict)
    # From one property to another, with the position of the event.
    moves: dict[tuple[Key, Key], int] = field(default_factory=dict)
    last_values: dict[str, Any] = field(default_factory=dict)

    lost: dict[Key, Atom] = field(default_factory=dict)
    lost_wholly: set[str] = field(default_factory=set)
    # The events with values that have not been rewritten yet.
    unwritten: set[int] = field(default_factory=set)
    is_due: bool = False
    is_reported: bool = False

    def read(self, event: PlainEvent) -> None:
        payload, is_creation = event.payload, event.type == CREATION
        self.first_position = self.first_position or event.position
        self.node_types.update(
            payload[x] for x in ("nodeTypeName", "newNodeTypeName") if x in payload
        )
        if is_creation or "newNodeName" in payload:
            name = payload.get("newNodeName") or payload.get("nodeName")
            self.node_names.add(name and name.lower())
        for name, value in (values := list(event.values())):
            self.unwritten.add(event.position)
            self.last_values[name] = value
            self.hold(name, value, event.position, is_creation)
        for name in self.last_values.keys() & event.unset_names():
            self._note_moves(name, values, event.position)

    def _note_moves(self, unset: str, values: Iterable[tuple[str, Any]], position: int) -> None:
        """A migration that renames, splits or joins a property unsets it as it sets another."""
        last = list(atoms_in((unset,), self.last_values[unset]))
        for new in (x for name, value in values if name != unset for x in atoms_in((name,), value)):
            same = self.atoms.get(((unset,), new.key[1]))
            for old in [same] if same else filter(new.overlaps, last):
                self.moves.setdefault((old.key, new.key), position)

    def hold(self, name: str, value: Any, position: int = 0, is_initial: bool = False) -> None:
        self.property_names.setdefault(name, position)
        for atom in atoms_in((name,), value):
            atom.position = position
            self.atoms.setdefault(atom.key, atom).is_initial |= is_initial
            self.is_due |= atom.key in self.lost

    def is_selected(self, name: str) -> bool:
        return is_selected(name, self.selection)

    def lose(self, atoms: Iterable[Atom] = (), wholly: Iterable[str] = ()) -> None:
        before = self.extent
        self.lost_wholly.update(wholly)
        self.lost.update([(each.key, each) for each in atoms])
        self.lost.update((k, x) for k, x in self.atoms.items() if x.path[0] in self.lost_wholly)
        self.is_due |= self.extent > before

    def lose_what_was_moved(self) -> None:
        """A value also goes under its later names, and a property under its former ones."""
        for old, new in self.moves:
            # The other half of a split stays, unless the whole was asked for.
            is_former = self.selection is not None and old[0][0] not in self.lost_wholly
            if old in self.lost and (old[1] == new[1] or not is_former):
                self.lose([self.atoms[new]])
        names = set(self.lost_wholly)
        for (old, new), position in reversed(self.moves.items()):
            if new[0][0] in names:
                names.add(old[0][0])
                earlier = (x for x in self.atoms.values() if 0 < x.position <= position)
                self.lose(each for each in earlier if each.path == old[0])

    def keeps(self, key: Key) -> bool:
        return key in self.atoms and key not in self.lost

    @property
    def extent(self) -> int:
        return len(self.lost) + len(self.lost_wholly)

    def sources_by(self, *relations: Relation) -> list[Trail]:
        return [source for source, relation in self.sources if relation in relations]

    @property
    def has_flow_properties(self) -> bool:
        return not self.property_names.keys().isdisjoint(DOCUMENT_PROPERTIES)

    def as_erased(self) -> ErasedNode:
        paths = {path for path, _ in self.lost if path[0] not in self.lost_wholly}
        staying = [x for key, x in self.atoms.items() if x.path in paths and key not in self.lost]
        kept: dict[Path, set[str]] = defaultdict(set)
        for each in staying[-MOST_KEPT:]:
            kept[each.path].add(each.key[1])
            # Of a link, the projection `urls` keeps only this.
            if isinstance(each.value, dict) and "href" in each.value:
                kept[each.path].add(value_digest(each.value["href"]))
        return ErasedNode(
            node_aggregate_id=self.id,
            properties=tuple(sorted(self.lost_wholly)),
            parts=tuple(ErasedPart(path, frozenset(kept[path])) for path in sorted(paths)),
        )

    def spare_positions(self) -> list[int]:
        """The events that can be rewritten ahead, since after a crash the others tell as much.

        In a flow's document, or once values have moved, any may be what gives away another.
        """
        if self.has_flow_properties or self.moves:
            return []
        first = {each.path: each.position for each in reversed(self.lost.values())}
        initial = (each.position for each in self.atoms.values() if each.is_initial)
        return sorted(self.unwritten - {*first.values(), *initial, *self.property_names.values()})


def is_selected(name: str, selection: frozenset[str] | None) -> bool:
    return selection is not None and not (selection and selection.isdisjoint(spellings(name)))


def spellings(name: str) -> tuple[str, ...]:
    """A reference's property also goes by the name of the reference, and by its own."""
    reference_name, _, own = name.partition(".")
    return (name, reference_name, own) if own else (name,)
