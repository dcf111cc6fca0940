"""What this service keeps beside the nodes' own events, and how each part is erased."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import msgspec
from msgspec.structs import replace

from command_service.erasure.events import (
    SQL,
    VALUE_MAPS,
    PlainEvent,
    StoredEvents,
    erase_in_command,
)
from command_service.erasure.schedule import scheduled_requests
from command_service.flows.jobs.erasing import job_files, job_reports
from command_service.log.event_log import ERASURES_KEY, schema_of
from treering._server.erasure.erased import Erased, Mend, Store, executing
from treering._server.erasure.hook_errors import stored_hook_errors
from treering._server.graph.records import LATEST
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import as_json
from treering.errors import Conflict
from treering.model.erasure import ERASED
from treering.model.events import ValuesWereErased
from treering.model.explanations import FieldChange, HandledCommand


def remembered_answers(connection: Connection, erased: Erased) -> Iterator[Mend]:
    events = StoredEvents(connection, erased.repository)
    for id_, text in events.rows("answers_with_conflicts"):
        conflicts = msgspec.json.decode(text, type=list[Conflict])
        left = [
            replace(x, author=erased.author_as_left(x.author), message=erased.scrubbed(x.message))
            for x in conflicts
        ]
        if left != conflicts:
            yield executing(connection, SQL("rewrite_answer", events.schema), as_json(left), id_)
    if author := erased.author:
        forget = SQL("forget_answers_of_token", events.schema)
        for (name,) in events.rows("tokens_with_answers", length=author.length):
            if author.matches(name):
                yield executing(connection, forget, name, name)


def command_notes(connection: Connection, erased: Erased) -> Iterator[Mend]:
    """What a hook has changed may be a value that it kept out of the log, so all of that goes."""
    events = StoredEvents(connection, erased.repository)
    authors = [x for (x,) in events.rows("authors_of_notes")] if erased.author else []
    named = [each for each in authors if erased.author_as_left(each) != each]
    for *key, text in events.rows("notes", ids=as_json(list(erased.nodes)), authors=named):
        noted = msgspec.json.decode(text, type=HandledCommand)
        is_about_node = not erased.nodes.keys().isdisjoint(_subjects(noted))
        effects = tuple(
            replace(
                each,
                changes=tuple(map(_blank, each.changes)) if is_about_node else each.changes,
                error=erased.scrubbed(each.error, is_about_node),
            )
            for each in noted.effects
        )
        left = replace(noted, author=erased.author_as_left(noted.author), effects=effects)
        if left != noted:
            yield executing(connection, SQL("rewrite_note", events.schema), as_json(left), *key)


def _subjects(noted: HandledCommand) -> Iterator[str | None]:
    """A hook may have turned it to another node."""
    yield noted.node_aggregate_id
    for change in (each for effect in noted.effects for each in effect.changes):
        if change.before and change.field in ("nodeAggregateId", "sourceNodeAggregateId"):
            yield change.before.strip('"')


def _blank(change: FieldChange) -> FieldChange:
    if not change.field.startswith((*VALUE_MAPS, "references")):
        return change
    return replace(change, before=change.before and "", after=change.after and "")


def hook_errors(connection: Connection, erased: Erased) -> Iterator[Mend]:
    return stored_hook_errors(connection, schema_of(erased.repository), erased)


def earlier_erasures(connection: Connection, erased: Erased) -> Iterator[Mend]:
    """They have a reason, and the digests of the values that they left."""

    def change(stored: PlainEvent) -> None:
        event = msgspec.convert(stored.payload, ValuesWereErased)
        nodes = tuple(x.after(erased.nodes.get(x.node_aggregate_id, x)) for x in event.nodes)
        is_named = erased.author and erased.author.is_named_in(event.reason)
        reason = ERASED if is_named else erased.texts.redacted(event.reason)
        if (left := replace(event, nodes=nodes, reason=reason)) != event:
            stored.payload.update(msgspec.json.decode(as_json(left)))

    return _changing(StoredEvents(connection, erased.repository), ERASURES_KEY, change)


def amended_commands(connection: Connection, erased: Erased) -> Iterator[Mend]:
    """A migration may add a command for one node to the changes of another."""
    events = StoredEvents(connection, erased.repository)
    rows = events.rows("amendments_with_commands") if erased.nodes else ()
    for each in events.at([position for (position,) in rows]):
        commands = (x["commandPayload"] for x in each.payload["amendment"]["commands"])
        if sum(erase_in_command(command, erased.nodes) for command in commands):
            yield Mend(partial(events.rewrite, [each]))


def imported_assets(connection: Connection, erased: Erased) -> Iterator[Mend]:
    """What an import has brought about the assets that the erased values named."""

    def change(stored: PlainEvent) -> None:
        asset = stored.payload["asset"]
        for holder in (asset, asset["resource"]):
            for key in holder.keys() & {"title", "caption", "copyrightNotice", "filename"}:
                if erased.texts.weight_in(str(holder[key] or "")):
                    holder[key] = ERASED

    events = StoredEvents(connection, erased.repository)
    for (key,) in events.rows("asset_keys") if erased.nodes else ():
        if erased.texts.weight_in(key):
            yield from _changing(events, key, change)


def _changing(
    events: StoredEvents, key: str, change: Callable[[PlainEvent], None]
) -> Iterator[Mend]:
    for each in events.of_node(key, 0, LATEST):
        before = as_json(each.payload)
        change(each)
        if as_json(each.payload) != before:
            yield Mend(partial(events.rewrite, [each]))


STORES: tuple[Store, ...] = (
    job_files,
    job_reports,
    scheduled_requests,
    remembered_answers,
    command_notes,
    hook_errors,
    earlier_erasures,
    amended_commands,
    imported_assets,
)
