"""Scheduled requests hold values that the log has yet to see. They still run, without them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from command_service.erasure.documents import NEVER_WHOLLY
from command_service.erasure.events import erase_in_command, subject_of, values_in_command
from command_service.erasure.trail import is_selected
from command_service.log.event_log import schema_of
from command_service.scheduling.review import Change
from command_service.scheduling.store import decode_reviews
from command_service.workspaces.facts import Aspect
from treering._server.erasure.erased import Erased, Mend
from treering._server.erasure.texts import Weight
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json
from treering.errors import Conflict
from treering.model.erasure import ERASED, ErasedNode
from treering.model.schedule import Refusal

_SQL = Statements(__package__, "schedule.sql")
# Of a refusal. A hook may have put anything into the others.
_PLAIN_DETAILS = ("command", "hook", "node_aggregate_id", "omitted_conflicts", "omitted_violations")


class _Row(NamedTuple):
    number: int
    commands: str
    reviews: str
    refusal: str | None
    author: str
    token_name: str
    is_waiting: bool
    id: str


def is_scheduled(connection: Connection, repository: str, node_aggregate_id: str) -> bool:
    pattern = as_json([{"fields": {"nodeAggregateId": node_aggregate_id}}])
    return bool(connection.execute(_SQL("naming", schema_of(repository)), [pattern]).rowcount)


def scheduled_requests(connection: Connection, erased: Erased) -> Iterator[Mend]:
    schema, after = schema_of(erased.repository), 0

    def rewrite(number: int) -> None:
        with connection.transaction():
            for row in connection.execute(_SQL("lock", schema), [number]).fetchall():
                connection.execute(_SQL("rewrite", schema), _left(_Row(*row), erased)._asdict())

    while rows := [_Row(*x) for x in connection.execute(_SQL("next", schema), [after])]:
        after = rows[-1].number
        for row in rows:
            if (left := _left(row, erased)) != row:
                is_orphaned = row.is_waiting and left.token_name != row.token_name
                notice = f"The scheduled request {row.id} loses its token, and will be refused."
                yield Mend(partial(rewrite, row.number), notice if is_orphaned else "")


def _left(row: _Row, erased: Erased) -> _Row:
    lines, reviews = msgspec.json.decode(row.commands), decode_reviews(row.reviews)
    has_lost = sum(_erase(each["fields"], erased) for each in lines)
    rests = {
        index: replace(x, changes=tuple(filter(None, (_change(y, erased) for y in x.changes))))
        for index, x in reviews.items()
    }
    return row._replace(
        commands=as_json(lines) if has_lost else row.commands,
        reviews=row.reviews if rests == reviews else as_json(rests),
        refusal=row.refusal and _refusal(row.refusal, erased, has_lost > 0),
        author=erased.author_as_left(row.author),
        token_name=erased.author_as_left(row.token_name),
    )


def _refusal(stored: str, erased: Erased, has_lost: bool) -> str:
    """No search finds a value that is very short, or that only the refused request has held."""
    refusal = msgspec.json.decode(stored, type=Refusal)
    conflicts = tuple(_conflict(each, erased) for each in refusal.conflicts)
    if has_lost or conflicts != refusal.conflicts:
        details = {key: value for key, value in refusal.details.items() if key in _PLAIN_DETAILS}
        stored = as_json(replace(refusal, message=ERASED, details=details, conflicts=conflicts))
    return erased.scrubbed_json(stored)


def _conflict(conflict: Conflict, erased: Erased) -> Conflict:
    node, overwrite = erased.nodes.get(conflict.node_aggregate_id or ""), conflict.overwrite
    if node and overwrite and any(x.partition(".")[0] == overwrite.name for x in node.names):
        without_values = replace(overwrite, value=None, base_value=None)
        return replace(conflict, message=ERASED, overwrite=without_values)
    return conflict


def _erase(command: dict[str, Any], erased: Erased) -> bool:
    """A named node loses what was asked for, and any other that is reached what quotes a value."""
    if (id_ := subject_of(command)) not in erased.nodes:
        return False

    def goes(name: str, value: Any) -> bool:
        if id_ in erased.selections:
            return is_selected(name, erased.selections[id_])
        return erased.texts.weight_in(as_json(value)) >= Weight.RARE

    lost = (
        x for x, value in values_in_command(command) if x not in NEVER_WHOLLY and goes(x, value)
    )
    node = ErasedNode(node_aggregate_id=id_, properties=tuple(lost))
    return erase_in_command(command, {id_: node})


def _change(change: Change, erased: Erased) -> Change | None:
    """That the draft has lost an erased value is no reason to refuse its publish."""
    node = erased.nodes.get(change.id)
    if node is None or change.aspect != Aspect.PROPERTY.name or change.name not in node.names:
        return change
    return None if change.name in node.properties else replace(change, old="")
