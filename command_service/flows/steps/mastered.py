"""The collections and metadata that show an entity's part in mastering."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec

from command_service.flows.documents.nodes import MASTERING, MASTERING_PREFIX, merged_into
from treering.errors import InvalidArgumentException
from treering.flows import Content, Context, Query, envelope


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:32]


class Mastered:
    """The entities of one type."""

    def __init__(self, title: str) -> None:
        self.title = title

    def collection(self, role: str) -> str:
        return f"{MASTERING_PREFIX}{self.title}-{role}"

    def values(self, content: Content) -> dict[str, Any]:
        if not isinstance(content.instance, dict) or self.title not in content.instance:
            raise InvalidArgumentException(f"This is no {self.title}; narrow the `sourceQuery`.")
        return dict(content.instance[self.title])

    def sources_of(self, content: Content) -> list[str]:
        """Empty unless it is a merged entity."""
        if self.collection("merged") not in content.context.collections:
            return []
        return [each["uri"] for each in content.envelope["headers"].get("merges", ())]

    @staticmethod
    def merged_into(content: Content) -> str:
        return merged_into(content.context.metadata)

    @staticmethod
    def blocks(content: Content) -> frozenset[str]:
        return frozenset(content.context.metadata.get(MASTERING, {}).get("blocks", ()))

    def in_role(self, content: Content, merged_into: str = "", block: str = "") -> Content:
        """A change of context that archives a source or, without `merged_into`, masters it."""
        roles = self.collection("mastered"), self.collection("archived")
        collections = [each for each in content.context.collections if each not in roles]
        state = {"mergedInto": merged_into, "blocks": sorted({*self.blocks(content), block} - {""})}
        metadata = {k: v for k, v in content.context.metadata.items() if k != MASTERING}
        if state := {key: value for key, value in state.items() if value}:
            metadata[MASTERING] = state
        collections.append(roles[bool(merged_into)])
        context = Context(
            collections=collections, permissions=content.context.permissions, metadata=metadata
        )
        return Content(content.uri, None, context)

    def note_uri(self, role: str, about: Any) -> str:
        return f"/{self.collection(role)}/{digest(about)}.json"

    def note(self, role: str, instance: dict[str, Any]) -> Content:
        """A summary, notification or audit record. The same one always has the same URI."""
        context = Context(collections=[self.collection(role)])
        return Content(self.note_uri(role, instance), envelope(instance), context)

    def unmerge(self, merged: Content, sources: Sequence[Content], blocks: bool) -> list[Content]:
        uris = sorted(each.uri for each in sources)
        return [
            *(self.in_role(each, block=digest(uris) if blocks else "") for each in sources),
            # After its sources have left, so that they get what editors have added to it.
            Content(merged.uri, delete=True),
            self.note("auditing", {"action": "unmerge", "uri": merged.uri, "sources": uris}),
        ]


def sources_query(merged_uri: str) -> Query:
    """Also finds those that are missing from their file for now."""
    return Query(metadata={MASTERING: {"mergedInto": merged_uri}})
