"""Where flows have put a document's values: into its record, a merged entity, and their notes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from command_service.erasure.trail import NOTES_ON_PROPERTIES, Atom, Relation, Trail, long_ones
from command_service.flows.definitions.artifacts import StepType
from command_service.flows.definitions.flow import Flow
from command_service.flows.documents.editors_work import BEFORE_HIDING
from command_service.flows.documents.loads import LOADS
from command_service.flows.documents.nodes import MASTERING
from command_service.flows.documents.writing import STAMPS
from command_service.flows.files.text import folded as column_name
from treering._server.erasure.texts import SHORTEST, folded, size_of, texts_in
from treering.model.documents import (
    COLLECTIONS,
    ENVELOPE,
    METADATA,
    PERMISSIONS,
    RECORD_TYPE,
    URI,
    document_id,
)

# Even a node that loses all its values keeps these. The metadata is gone through key by key.
NEVER_WHOLLY = (PERMISSIONS, COLLECTIONS, METADATA)

_ALTERNATIVES = (ENVELOPE, "headers", "alternatives")
# Flows need these to hide and show the document.
_STATE = ((PERMISSIONS,), (COLLECTIONS,), (METADATA, MASTERING), (METADATA, BEFORE_HIDING))
# These come from the configuration, and are a value only by chance.
_CONFIGURED = (
    *((METADATA, each) for each in STAMPS),
    *((ENVELOPE, "headers", each) for each in ("sources", "mergedNames", "mergeRules")),
    (ENVELOPE, "instance", "info", "title"),
)
_FIELD = re.compile(r'"([^"]+)"|(\w+)')


class Columns:
    """Which fields of a record the mappings read for which property."""

    def __init__(self, flows: Iterable[Flow]) -> None:
        self._by_type: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        # An entity of these types stands for its whole record, unlike a related one.
        self._main_types: set[str] = set()
        for step in (x for flow in flows for x in flow.steps.values()):
            if step.type is StepType.MAPPING:
                self._main_types.add(step.options["targetEntityType"])
                for each in (step.options, *step.options.get("relatedEntityMappings", ())):
                    self._add(each)

    def _add(self, mapping: Mapping[str, Any]) -> None:
        for part in (mapping, *mapping.get("variants", ())):
            for name, rule in part["properties"].items():
                fields = (x or y for text, _ in texts_in(rule) for x, y in _FIELD.findall(text))
                self._by_type[mapping["targetEntityType"]][name].update(map(column_name, fields))

    def of(self, trail: Trail, names: Iterable[str]) -> set[str]:
        types = [self._by_type.get(each, {}) for each in trail.node_types]
        return {
            column
            for name in names
            for column in (column_name(name), *(x for each in types for x in each.get(name, ())))
        }

    def is_main(self, entity: Trail) -> bool:
        return not self._main_types.isdisjoint(entity.node_types)

    def of_other_types(self, entity: Trail) -> set[str]:
        others = (each for name, each in self._by_type.items() if name not in entity.node_types)
        return {column for each in others for columns in each.values() for column in columns}


# Relations


def is_document(trail: Trail) -> bool:
    """An editor's copy of one has the same properties, but another id."""
    return trail.id.startswith("doc-") and trail.has_flow_properties


def _values_at(trail: Trail, *path: str) -> Iterator[Any]:
    return (each.value for each in trail.atoms.values() if each.path == path)


def _ids_named(trail: Trail, key: str, *path: str) -> list[str]:
    uris = (each.get(key) for each in _values_at(trail, *path) if isinstance(each, dict))
    return [document_id(each) for each in uris if isinstance(each, str) and each]


def uris_of(trail: Trail) -> list[str]:
    return [each for each in _values_at(trail, URI) if isinstance(each, str)]


def merged_entities_of(trail: Trail) -> list[str]:
    return _ids_named(trail, "mergedInto", METADATA, MASTERING)


def records_of(trail: Trail) -> list[str]:
    return _ids_named(trail, "uri", METADATA, LOADS)


def sources_of(trail: Trail) -> list[str]:
    """Those of a merged entity as it last was. One that has left it may be another person."""
    envelope = trail.last_values.get(ENVELOPE)
    headers = envelope.get("headers") if isinstance(envelope, dict) else None
    merges = (headers.get("merges") or ()) if isinstance(headers, dict) else ()
    return [document_id(str(each.get("uri"))) for each in merges if isinstance(each, dict)]


def has_unknown_record(trail: Trail) -> bool:
    """A load without a key leaves no trace in the entities that are mapped from it."""
    return not (RECORD_TYPE in trail.node_types or records_of(trail) or sources_of(trail))


# Losses


def lose_what_flows_took(trail: Trail, columns: Columns) -> None:
    content = [each for each in trail.atoms.values() if each.is_content]
    for source in trail.sources_by(Relation.MERGED):
        texts = long_ones(text for x in source.lost.values() if x.is_content for text in x.texts)
        unshared = (each for each in content if not source.keeps(each.key))
        trail.lose(x for x in unshared if x.key in source.lost or x.contains_any(texts))
    for source in trail.sources_by(Relation.MENTION):
        if source.node_types == {RECORD_TYPE} and source.selection is not None:
            fields = [each for each in source.lost.values() if _is_in_record(each)]
            names, quotes = set(map(_column_of, fields)), _Quotes(fields)
            trail.lose(x for x in content if names & columns.of(trail, x.path) or quotes.are_in(x))
    extent = -1
    # A field that goes for its name may be quoted in another.
    while extent < (extent := trail.extent):
        trail.lose(_traces(trail, columns))


def lose_stamps_of(trail: Trail, author: str) -> None:
    stamps = (x for x in trail.atoms.values() if _is_at(x, (METADATA,), (ENVELOPE, "headers")))
    trail.lose(each for each in stamps if each.value == author)


def _traces(trail: Trail, columns: Columns) -> Iterator[Atom]:
    sources = trail.sources_by(Relation.MERGED, Relation.RECORD, Relation.MENTION)
    lost = [each for source in (trail, *sources) for each in source.lost.values()]
    quotes = _Quotes(x for x in lost if x.is_content or x.path == (URI,) or _is_in_record(x))
    lost_keys = {each.key for each in lost}
    lost_names = trail.lost_wholly | {path[0] for path, _ in trail.lost}
    own_fields = _Fields([trail, *trail.sources_by(Relation.RECORD)], columns)
    attached_fields = _Fields([trail, *sources], columns)

    def goes(atom: Atom) -> bool:
        path = atom.path
        if trail.selection == frozenset():
            return True
        if path[0] == METADATA and len(path) == 5 and path[1] in NOTES_ON_PROPERTIES:
            return path[4] in lost_names
        if _is_at(atom, _ALTERNATIVES) and len(path) == 4:
            return trail.is_selected(path[3]) or (path[3:], atom.key[1]) in lost_keys
        if _is_at(atom, *_CONFIGURED):
            return False
        fields = own_fields if path[1:2] == ("instance",) else attached_fields
        return (_is_in_record(atom) and fields.include(atom)) or quotes.are_in(atom)

    notes = (x for x in trail.atoms.values() if not (x.is_content or _is_at(x, *_STATE)))
    return filter(goes, notes)


class _Fields:
    """Those of a record that these entities have to lose, whatever a mapping has made of them."""

    def __init__(self, entities: Iterable[Trail], columns: Columns) -> None:
        self._named: set[str] = set()
        self._all_but: set[str] | None = None
        for each in entities:
            self._named |= columns.of(each, [*each.lost_wholly, *(each.selection or ())])
            if each.selection == frozenset() and columns.is_main(each):
                self._all_but = columns.of_other_types(each)

    def include(self, atom: Atom) -> bool:
        column = _column_of(atom)
        if self._all_but is not None and column not in self._all_but:
            return True
        # The items of a list may belong to several entities.
        return column in self._named and not atom.is_in_list


class _Quotes:
    def __init__(self, lost: Iterable[Atom]) -> None:
        self._texts = {x for each in lost for x in each.texts if size_of(x) >= SHORTEST}
        self._long = long_ones(self._texts)

    def are_in(self, atom: Atom) -> bool:
        uris = (text for text, _ in texts_in(atom.value) if text.startswith("/"))
        keys = (folded(PurePosixPath(each).stem) for each in uris)
        return not self._texts.isdisjoint([*atom.texts, *keys]) or atom.contains_any(self._long)


def _is_at(atom: Atom, *paths: tuple[str, ...]) -> bool:
    return any(atom.path[: len(each)] == each for each in paths)


def _is_in_record(atom: Atom) -> bool:
    places = ((ENVELOPE, "instance"), (ENVELOPE, "attachments", "envelope", "instance"))
    return _is_at(atom, *places) and not _is_at(atom, *_CONFIGURED)


def _column_of(atom: Atom) -> str:
    """In XML, an element with attributes has its text under `#text`."""
    return column_name(next(x for x in reversed(atom.path) if x != "#text").removeprefix("@"))
