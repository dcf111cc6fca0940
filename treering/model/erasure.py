"""What an erasure has taken away, told without the values."""

from __future__ import annotations

import hashlib
import re
import secrets
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from treering.model.identifiers import NodeId
from treering.model.record import Record

__all__ = ["ERASED", "ErasedAuthor", "ErasedNode", "ErasureReport", "Loss"]

# Stands for an author's name, and for a text that quoted a value.
ERASED = "[erased]"


def value_digest(value: Any) -> str:
    return hashlib.blake2b(msgspec.json.encode(value, order="sorted"), digest_size=8).hexdigest()


def reference_property(reference_name: str, name: str) -> str:
    return f"{reference_name}.{name}"


class ErasedPart(Record, frozen=True, omit_defaults=True):
    """Only some of the values at one place have gone, such as those that a copy took.

    It names those that stay, since the digest of an erased value would confirm a guess.
    """

    # A property's name, and then keys within its value. Each item of a list counts by itself.
    path: tuple[str, ...]
    kept: frozenset[str] = frozenset()


class ErasedNode(Record, frozen=True, kw_only=True, omit_defaults=True):
    """Holds for all of an aggregate's variants and workspaces, up to the erasure."""

    node_aggregate_id: NodeId
    # These have lost every value. A reference's property is named "reference.property".
    properties: tuple[str, ...] = ()
    parts: tuple[ErasedPart, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """Of the properties that have lost anything."""
        return tuple(sorted({*self.properties, *(each.path[0] for each in self.parts)}))

    def rest_of(self, name: str, value: Any) -> Any:
        """What stays of a value that the property had before the erasure: None if nothing."""
        if name in self.properties:
            return None
        for part in self.parts:
            if part.path[0] == name:
                value = _rest(value, part.path[1:], part.kept)
        return None if value is _GONE else value

    def remaining(self, values: Mapping[str, Any], reference_name: str = "") -> dict[str, Any]:
        """What stays of the properties of the node, or of one of its references."""
        prefix = reference_name and reference_property(reference_name, "")
        rests = {name: self.rest_of(prefix + name, value) for name, value in values.items()}
        return {name: rest for name, rest in rests.items() if rest is not None}

    def after(self, later: ErasedNode) -> ErasedNode:
        """Without the digests of what a later erasure has taken."""
        still_kept = {each.path: each.kept for each in later.parts}
        parts = (
            ErasedPart(x.path, x.kept & still_kept.get(x.path, x.kept))
            for x in self.parts
            if x.path[0] not in later.properties
        )
        wholly = {*self.properties, *(x for x in self.names if x in later.properties)}
        return replace(self, properties=tuple(sorted(wholly)), parts=tuple(parts))


_GONE = object()


def _rest(value: Any, path: tuple[str, ...], kept: frozenset[str]) -> Any:
    if value is _GONE or value is None:
        return value
    if isinstance(value, list):
        items = [rest for each in value if (rest := _rest(each, path, kept)) is not _GONE]
        return items if items or not value else _GONE
    if not path:
        return value if value_digest(value) in kept else _GONE
    if not (isinstance(value, dict) and path[0] in value):
        return value
    rest = _rest(value[path[0]], path[1:], kept)
    return {key: x for key, x in (value | {path[0]: rest}).items() if x is not _GONE}


class ErasedAuthor(Record, frozen=True, kw_only=True):
    """Lets whoever has stored the name recognize it."""

    salt: str
    digest: str
    length: int

    @classmethod
    def of(cls, name: str) -> ErasedAuthor:
        salt = secrets.token_hex(8)
        return cls(salt=salt, digest=value_digest([salt, name]), length=len(name))

    def matches(self, name: str) -> bool:
        return len(name) == self.length and value_digest([self.salt, name]) == self.digest

    def is_named_in(self, text: str) -> bool:
        candidates = re.findall(rf"(?s)(?<![^\W_])(?=(.{{{self.length}}})(?![^\W_]))", text)
        return any(map(self.matches, set(candidates)))


class Loss(Record, frozen=True, kw_only=True):
    """What one node has lost."""

    node_aggregate_id: str
    properties: tuple[str, ...]
    # The node through which the erasure has reached it. Empty if it was named.
    reached_through: str = ""


class ErasureReport(Record, frozen=True, kw_only=True):
    """What has gone from the command service or, in a dry run, would."""

    # The first 1,000.
    nodes: tuple[Loss, ...] = ()
    node_count: int = 0
    rewritten_events: int = 0
    # Entries of jobs, remembered answers and the like.
    other_records: int = 0
    # Such as that a job is canceled, because its files hold a value.
    notices: tuple[str, ...] = ()
    # Of the last event that tells of it. 0 in a dry run.
    position: int = 0
    stamp: int = 0
