"""From which records of which loads a document stems, so that it can go when one of them does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from treering.model.record import Record
from treering.model.values import parse

# The key in a document's metadata.
LOADS = "loads"


class Load(Record, frozen=True, omit_defaults=True):
    # The flow and step that read the file.
    name: str
    # The record's.
    uri: str
    # The flow and step that made the document of the record, unless it is the record itself.
    through: str = ""
    missing: bool = False


def loads_of(metadata: Mapping[str, Any]) -> list[Load]:
    return parse(metadata[LOADS], list[Load]) if LOADS in metadata else []


def as_metadata(loads: Iterable[Load]) -> dict[str, Any]:
    listed = sorted(loads, key=lambda each: each.name)
    return {LOADS: msgspec.to_builtins(listed)} if listed else {}


def combined(stored: Sequence[Load], written: Sequence[Load]) -> list[Load]:
    """A write speaks only for its own loads and its own step, so that a price list neither takes
    a product over from the catalog nor brings it back."""
    new, steps = {each.name: each for each in written}, {each.through for each in written} - {""}
    present = {each.uri for each in written if not each.missing}
    for old in stored:
        if (own := new.get(old.name)) and own.uri == old.uri:
            # Two steps that write parts of one document must not undo each other every night.
            new[old.name] = replace(old, missing=own.missing)
        elif not own and old.through not in steps:
            new[old.name] = replace(old, missing=old.missing and old.uri not in present)
    return list(new.values())
