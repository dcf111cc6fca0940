"""What a step has added to the database that it reads, and must not take as input next time.

A document that the step has only changed is not its own: it stays an input.
"""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from command_service.flows.documents.stored import StoredDocuments
from treering.flows import Content

# The key in a document's metadata.
MADE_BY = "madeBy"


def _makers(content: Content) -> list[str]:
    found = content.context.metadata.get(MADE_BY)
    return [each for each in found if isinstance(each, str)] if isinstance(found, list) else []


def is_made_by(content: Content, step_name: str) -> bool:
    return step_name in _makers(content)


def mark_new(contents: Iterable[Content], step_name: str, source: StoredDocuments) -> None:
    written = [each for each in contents if not each.delete and isinstance(each.uri, str)]
    stored = source.get_all(each.uri for each in written)
    for each in written:
        if each.uri not in stored or is_made_by(stored[each.uri], step_name):
            # A copy, since users' code may have given one context to several documents.
            metadata = each.context.metadata | {MADE_BY: sorted({*_makers(each), step_name})}
            each.context = replace(each.context, metadata=metadata)
