"""How a feature takes part in erasure: it lists a `Store` in its service's `erasure` module."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec import field
from msgspec.structs import replace

from treering._server.erasure.texts import Texts, Weight, texts_in
from treering._server.graph.erasing import are_held_elsewhere
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import as_json
from treering.model.assets import asset_ids
from treering.model.documents import ENVELOPE, METADATA
from treering.model.erasure import ERASED, ErasedAuthor, ErasedNode
from treering.model.record import Record
from treering.model.subscriptions import Failure

_ID = re.compile(r"[a-z0-9-]+")


class Erased(Record, frozen=True, kw_only=True):
    repository: str
    nodes: dict[str, ErasedNode] = field(default_factory=dict)
    # Of the values that those have lost.
    texts: Texts = field(default_factory=Texts)
    author: ErasedAuthor | None = None
    # In the command service: the names that were asked for, by node. None of them means all.
    selections: dict[str, frozenset[str]] = field(default_factory=dict)
    # The rest is known in the worker only. The erasure's own event:
    position: int = 0
    # The events that changed these nodes, and the ends of their requests.
    touched_at: frozenset[int] = frozenset()
    # Values that were replaced up to here have left the history window, and `texts` lacks them.
    known_after: int = 0
    known_since: datetime | None = None

    def author_as_left(self, name: str) -> str:
        return ERASED if self.author and self.author.matches(name) else name

    def is_about_node(self, text: str) -> bool:
        return not self.nodes.keys().isdisjoint(_ID.findall(text))

    def is_quoted_in(self, text: str) -> bool:
        """For errors and the like, which had better go once too often."""
        return self._quotes(text, Weight.COMMON if self.is_about_node(text) else Weight.RARE)

    def is_too_old_to_check(self, at: datetime) -> bool:
        return self.known_since is not None and at <= self.known_since

    def failure_as_left(self, failure: Failure) -> Failure:
        """One that these nodes have caused may quote their values in any form."""
        if self.position and (failure.position or 0) >= self.position:
            is_caused = False
        elif failure.node_aggregate_id:
            is_caused = failure.node_aggregate_id in self.nodes
        else:
            is_old = 0 < (failure.position or 0) <= self.known_after
            is_old |= self.is_too_old_to_check(failure.at)
            is_caused = is_old or failure.position in self.touched_at
        if is_caused or self.is_quoted_in(f"{failure.message}\n{failure.trace}"):
            return replace(failure, message=ERASED, trace="")
        return failure

    def scrubbed(self, data: Any, is_about_node: bool = False) -> Any:
        """For JSON of unknown shape. What quotes a value goes, and its neighbours stay."""
        is_about_node = is_about_node or self.is_about_node(as_json(data))
        return self._scrubbed(data, Weight.COMMON if is_about_node else Weight.TELLING)

    def scrubbed_json(self, text: str, is_about_node: bool = False) -> str:
        data = msgspec.json.decode(text)
        return text if (rest := self.scrubbed(data, is_about_node)) == data else as_json(rest)

    def _scrubbed(self, data: Any, least: Weight) -> Any:
        if isinstance(data, list):
            return [self._scrubbed(each, least) for each in data]
        if isinstance(data, dict):
            return {
                ERASED if self._quotes(key, Weight.TELLING) else key: self._scrubbed(each, least)
                for key, each in data.items()
            }
        if isinstance(data, str):
            return ERASED if data not in self.nodes and self._quotes(data, least) else data
        return 0 if type(data) in (int, float) and self._quotes(str(data), least) else data

    def _quotes(self, text: str, least: Weight) -> bool:
        is_named = self.author is not None and self.author.is_named_in(text)
        return is_named or self.texts.weight_in(text) >= least


class Mend(NamedTuple):
    # Changes one record, in a short transaction of its own if it needs one.
    run: Callable[[], object]
    # For the operator, if more than the value goes.
    notice: str = ""


# Only reads, so that a dry run can count what it yields. It may be asked twice about one erasure.
Store = Callable[[Connection, Erased], Iterator[Mend]]


def executing(connection: Connection, statement: bytes, *parameters: Any) -> Mend:
    return Mend(partial(connection.execute, statement, parameters))


def texts_of(
    connection: Connection, schema: str, lost: Iterable[tuple[str, Any, Any]], ids: Collection[str]
) -> Texts:
    """Of what these aggregates are about to lose: each a name, a value and what stays of it."""
    texts, patterns = Texts(), dict[str, str]()
    for name, value, rest in lost:
        patterns |= _patterns(name, value).items() - _patterns(name, rest).items()
        for each in asset_ids(value, holds_assets=True) - asset_ids(rest, holds_assets=True):
            texts.add(each, is_rare=False)
    held = are_held_elsewhere(connection, schema, list(patterns), ids)
    for text, is_common in zip(patterns.values(), held, strict=True):
        texts.add(text, is_rare=not is_common)
    return texts


def _patterns(name: str, value: Any) -> dict[str, str]:
    return {as_json({name: pattern}): text for text, pattern in texts_in(_content_of(name, value))}


def _content_of(name: str, value: Any) -> Any:
    """Flows' own notes hold the names of jobs, steps and types, which are nobody's values."""
    if name == METADATA:
        return None
    if name == ENVELOPE and isinstance(value, dict):
        instance = value.get("instance")
        is_entity = isinstance(instance, dict) and instance.keys() == {"info"}
        return None if is_entity else {"instance": instance}
    return value
