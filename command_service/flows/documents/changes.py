"""The `database` that users' code gets: stored documents, seen through changes not yet written."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import msgspec

from command_service.flows.documents.nodes import matches
from command_service.flows.documents.stored import StoredDocuments
from treering.errors import InvalidArgumentException, TreeringError
from treering.flows import Content, Query, envelope
from treering.model.commands import Command, validated
from treering.model.values import parse, storable

_URI_LENGTH = 1_000

# A document for a workspace, or a command.
Change = tuple[str, Content] | Command


def checked(content: Any) -> Content:
    """A copy that can be stored. A value that is no envelope becomes the instance of one."""
    if not isinstance(content, Content):
        raise InvalidArgumentException(f"Expected a Content, but got {content!r:.80}.")
    try:
        copy = parse(storable(msgspec.to_builtins(content)), Content)
    except (TypeError, RecursionError, UnicodeError) as error:
        raise InvalidArgumentException(f"This cannot be stored: {error}.") from None
    if not 0 < len(copy.uri) <= _URI_LENGTH:
        raise InvalidArgumentException(f"A URI must have 1 to {_URI_LENGTH:,} characters.")
    copy.value = enveloped(copy.value)
    return copy


def enveloped(value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, dict) and isinstance(value.get("envelope"), dict):
        return {"envelope": envelope(None)["envelope"] | value["envelope"]}
    return envelope(value)


class ChangingDatabase:
    def __init__(self, stored: StoredDocuments, changes: list[Change], met: set[str]) -> None:
        """`met` gathers the URIs of the documents that are read or changed."""
        self._met = met
        self._stored = stored
        self._changes = changes
        self._is_closed = False
        self._lock = threading.Lock()

    def close(self) -> None:
        """From any thread. Once this has returned, no further change is added."""
        with self._lock:
            self._is_closed = True

    def _require_open(self) -> None:
        if self._is_closed:
            raise TreeringError("This `database` is closed, because its call was given up.")

    def _add(self, change: Change) -> None:
        with self._lock:
            self._require_open()
            self._changes.append(change)

    def _own(self) -> dict[str, Content]:
        self._require_open()
        name = self._stored.workspace_name
        return {x[1].uri: x[1] for x in self._changes if isinstance(x, tuple) and x[0] == name}

    def get(self, uri: str) -> Content | None:
        self._met.add(uri)
        if own := self._own().get(uri):
            return None if own.delete else checked(own)
        return self._stored.get_all([uri]).get(uri)

    def find(self, query: Query) -> list[Content]:
        return self.find_each([query])[0]

    def find_each(self, queries: Sequence[Query]) -> list[list[Content]]:
        if not all(isinstance(each, Query) for each in queries):
            raise InvalidArgumentException("Expected a `treering.flows.Query`.")
        queries = [parse(msgspec.to_builtins(each), Query) for each in queries]
        own = self._own()
        answers = self._stored.find_each(queries)
        self._met.update(each.uri for found in answers for each in found)
        return [
            [each for each in found if each.uri not in own]
            + [checked(each) for each in own.values() if not each.delete and matches(each, query)]
            for query, found in zip(queries, answers, strict=True)
        ]

    def insert(self, content: Content) -> None:
        content = checked(content)
        self._met.add(content.uri)
        if content.value is None and not content.delete:
            if not (present := self.get(content.uri)):
                raise InvalidArgumentException(f"{content.uri} is new, so it needs a value.")
            content.value = present.value
        self._add((self._stored.workspace_name, content))

    def delete(self, uri: str) -> None:
        self.insert(Content(uri, delete=True))

    def send(self, command: Command) -> None:
        self._add(validated(command))
