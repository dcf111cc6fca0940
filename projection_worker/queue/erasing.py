"""The queue's part in an erasure. Items stay in their lines, and lose only the values."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from projection_worker.queue.leases import Lines
from treering._server.erasure.erased import Erased, Mend, executing
from treering._server.graph.erasing import remaining_links
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json, fetched_in_parts
from treering.model.erasure import ERASED, ErasedNode
from treering.model.nodes import Node
from treering.model.queue import CONTENT, ERASURE, decode_change

_SQL = Statements(__package__, "erasing.sql")
_SUPERSEDED = "Superseded by a later event."


class _Item(NamedTuple):
    number: int
    module: str
    key: str | None
    data: str
    publisher: str
    reason: str
    trace: str
    position: int
    cause: int | None
    created_at: datetime


def queue_items(connection: Connection, erased: Erased) -> Iterator[Mend]:
    scope: dict[str, Any] = {"repository": erased.repository}
    # Until the commit, no content is queued from the old rows, and no item is claimed or settled.
    connection.execute(_SQL("lock_existing_content"), scope)
    for (subscriber,) in connection.execute(_SQL("subscribers"), scope).fetchall():
        with Lines(connection, erased.repository, subscriber).settling():
            pass
    publishers = connection.execute(_SQL("publishers"), scope) if erased.author else ()
    scope["authors"] = [x for (x,) in publishers if erased.author_as_left(x) != x]
    scope["ids"] = as_json(list(erased.nodes))
    for item in map(_Item._make, fetched_in_parts(connection, _SQL("candidates"), scope)):
        if (left := _as_left(item, erased)) != item:
            values = left.key, left.data, left.publisher, left.reason, left.trace
            yield executing(connection, _SQL("rewrite"), *values, item.number)


def _as_left(item: _Item, erased: Erased) -> _Item:
    left = item._replace(publisher=erased.author_as_left(item.publisher))
    if item.module == CONTENT:
        left = left._replace(data=_content_data(item, erased))
    elif item.module != ERASURE or erased.author:
        left = left._replace(key=erased.scrubbed(item.key), data=_other_data(item, erased))
    # A subscriber may have quoted its message in any form.
    if left.data != item.data or erased.is_quoted_in(f"{item.reason}\n{item.trace}"):
        reason = item.reason if item.reason in ("", _SUPERSEDED) else ERASED
        left = left._replace(reason=reason, trace="")
    return left


def _content_data(item: _Item, erased: Erased) -> str:
    data = item.data
    if (node := erased.nodes.get(item.key or "")) and item.position < erased.position:
        change = decode_change(data)
        left = replace(change, before=_left(change.before, node), after=_left(change.after, node))
        data = data if left == change else as_json(left)
    if erased.author_as_left(item.publisher) != item.publisher:
        data = as_json(msgspec.json.decode(data) | {"author": ERASED})
    return data


def _left(node: Node | None, erased: ErasedNode) -> Node | None:
    return node and replace(
        node,
        properties=erased.remaining(node.properties),
        references=remaining_links(node.references, erased),
    )


def _other_data(item: _Item, erased: Erased) -> str:
    names_node = item.key in erased.nodes or erased.is_about_node(item.data)
    if names_node and erased.is_too_old_to_check(item.created_at):
        return as_json(ERASED)
    return erased.scrubbed_json(item.data, names_node or item.cause in erased.touched_at)
