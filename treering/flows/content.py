"""Content objects, and the access to stored documents."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from msgspec import Struct, field

from treering.model.commands import Command
from treering.model.record import Record


def envelope(instance: Any, headers: dict[str, Any] | None = None) -> dict[str, Any]:
    """The value of a document that holds this record."""
    parts = {"headers": headers or {}, "triples": [], "instance": instance, "attachments": None}
    return {"envelope": parts}


class Context(Struct, kw_only=True, rename="camel"):
    collections: list[str] = field(default_factory=list)
    # Those of the document that was read. Changing them has no effect.
    original_collections: list[str] = field(default_factory=list)
    # Capabilities by role, as in {"clerk": ["read", "update"]}.
    permissions: dict[str, list[str]] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)


class Content(Struct, rename="camel"):
    """A document on its way through a step. Without a value, only its context is written."""

    uri: str
    value: Any = None
    context: Context = field(default_factory=Context)
    delete: bool = False
    # Set by the step: the input that this stems from, with which it succeeds or fails.
    item: int | None = None

    @property
    def envelope(self) -> dict[str, Any]:
        parts: dict[str, Any] = self.value["envelope"]
        return parts

    @property
    def instance(self) -> Any:
        return self.envelope["instance"]


class Query(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Documents that are in all these collections, and contain all these nested values."""

    collections: Sequence[str] = ()
    envelope: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    # If given, they also match at least one of these.
    any_of: Sequence[Query] | None = None


class Database(Protocol):
    """Reads include the caller's own changes.

    A custom hook's changes commit when it returns; those of other code commit with the batch.
    """

    def get(self, uri: str) -> Content | None: ...

    def find(self, query: Query) -> list[Content]:
        """Oldest first."""

    def find_each(self, queries: Sequence[Query]) -> list[list[Content]]:
        """The answers to many queries, for the price of one round trip."""

    def insert(self, content: Content) -> None:
        """Create or replace the document at its URI. In an entity, what editors have changed
        stays until you give another value than before."""

    def delete(self, uri: str) -> None: ...

    def send(self, command: Command) -> None:
        """Add a command to the changes. Reads show its effects only after the commit."""
