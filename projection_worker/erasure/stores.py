"""What the worker keeps beside its serving copies, and how each part is erased."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

import msgspec
import psycopg
import structlog
from msgspec.structs import replace

from projection_worker.queue.erasing import queue_items
from projection_worker.schemas import WORKER_SCHEMA
from projection_worker.subscriptions.notices import TRIGGER, Flush
from projection_worker.urls.tables import forget_departures
from treering._server.config.routing import URLS
from treering._server.config.settings import CONTENT_GRAPH
from treering._server.erasure.erased import Erased, Mend, Store, executing
from treering._server.erasure.hook_errors import stored_hook_errors
from treering._server.graph.erasing import erase_versions
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import (
    Statements,
    as_json,
    fetched_in_parts,
    integer_array,
)
from treering._server.postgres.writes import Writes
from treering.model.cache_tags import CONTENT_KINDS, everything_tag
from treering.model.queue import Trigger
from treering.model.subscriptions import decode_failure

_SQL = Statements(__package__, "stores.sql")
# A read that has just begun may still need these, and they are erased node by node.
_GRAPH_TABLES = {"fields", "migrations", "moments", "nodes", "placements", "workspaces"}
# The kinds of built-in tags. A hook may have made its own of a value, in any form.
_OF_IDS = {*CONTENT_KINDS, "Everything", "PagePermissions", "Past", "Permissions", "Workspaces"}
# Those of 0.1, which the feed holds for a week after the upgrade.
_OF_IDS |= {"DescendantOf", "ReferrerOf"}
_OF_URLS = ("Url", "AnyUrl")
_OF_ASSETS = "AssetUsage"
_log = structlog.get_logger()


def hook_errors(connection: Connection, erased: Erased) -> Iterator[Mend]:
    return stored_hook_errors(connection, WORKER_SCHEMA, erased)


def standstills(connection: Connection, erased: Erased) -> Iterator[Mend]:
    """Why a copy is parked, or a hook suspended."""
    for id_, text in connection.execute(_SQL("copy_errors"), [erased.repository]).fetchall():
        if left := _failure_as_left(text, erased):
            yield executing(connection, _SQL("rewrite_copy_error"), left, id_)
    for *key, text in connection.execute(_SQL("suspensions"), [erased.repository]).fetchall():
        if left := _failure_as_left(text, erased):
            yield executing(connection, _SQL("rewrite_suspension"), left, erased.repository, *key)


def _failure_as_left(text: str, erased: Erased) -> str | None:
    """None if it stays. It tells an operator what to do, so only a quotation makes it go."""
    failure = decode_failure(text)
    left = erased.failure_as_left(replace(failure, position=None))
    return (
        as_json(replace(left, position=failure.position))
        if left.message != failure.message
        else None
    )


def held_notices(connection: Connection, erased: Erased) -> Iterator[Mend]:
    for *key, body in fetched_in_parts(connection, _SQL("held_notices"), [erased.repository]):
        if key[1] == TRIGGER:
            trigger = msgspec.json.decode(body, type=Trigger)
            data = erased.scrubbed_json(trigger.data_json, trigger.key in erased.nodes)
            left = as_json(replace(trigger, data_json=data, key=erased.scrubbed(trigger.key)))
        else:
            position, tags = msgspec.json.decode(body, type=Flush)
            left = (
                body
                if (rest := _tags_left(tags, position, erased)) == tags
                else as_json((position, rest))
            )
        if left != body:
            yield executing(connection, _SQL("rewrite_held_notice"), left, *key)


def flushed_tags(connection: Connection, erased: Erased) -> Iterator[Mend]:
    scope = {
        "repository": erased.repository,
        "known_after": erased.known_after,
        "touched_at": integer_array(erased.touched_at),
        "all": erased.author is not None,
    }
    for sequence, position, text in fetched_in_parts(connection, _SQL("flushes"), scope):
        if (left := _tags_left(tags := set(text.split()), position, erased)) != tags:
            rewrite = _SQL("rewrite_flush")
            yield executing(
                connection, rewrite, " ".join(sorted(left)), erased.repository, sequence
            )


def _tags_left(tags: Iterable[str], position: int, erased: Erased) -> set[str]:
    """A cache that has yet to hear of one that goes drops everything instead."""

    def stays(tag: str) -> bool:
        kind = tag.partition("_")[0]
        if kind in _OF_IDS or kind.startswith(_OF_URLS):
            return True
        is_suspect = kind != _OF_ASSETS and position in erased.touched_at
        return not is_suspect and erased.scrubbed(tag, is_about_node=True) == tag

    return {each if stays(each) else everything_tag(erased.repository) for each in tags}


def erase_idle_copies(connection: Connection, erased: Erased, configured: Collection[str]) -> None:
    """No event reaches a copy that waits to be dropped, nor `urls` once it is turned off."""
    scope = {"repository": erased.repository, "lacks_urls": URLS not in configured}
    nodes = list(erased.nodes.values())
    for schema, name, is_retired in connection.execute(_SQL("idle_copies"), scope).fetchall():
        tables = {table for (table,) in connection.execute(_SQL("tables"), [schema])}
        if name in (CONTENT_GRAPH, URLS) and "nodes" in tables:
            erase_versions(connection, schema, nodes, has_fields="fields" in tables)
            tables -= _GRAPH_TABLES
        if is_retired:
            _empty(connection, schema, tables)
        else:
            forget_departures(connection, schema, nodes)


def _empty(connection: Connection, schema: str, tables: Iterable[str]) -> None:
    """In one statement, since they may refer to each other. Unlike a drop, a backup survives it."""
    writes = Writes(connection, schema)
    for table in tables:
        writes.change(_SQL("empty", schema, table=table))
    try:
        with connection.transaction():
            writes.send()
    except (psycopg.IntegrityError, psycopg.ProgrammingError, psycopg.InternalError) as error:
        _log.warning("a retired copy keeps its rows until dropped", schema=schema, error=str(error))


STORES: tuple[Store, ...] = (queue_items, hook_errors, standstills, held_notices, flushed_tags)
