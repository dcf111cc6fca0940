"""The scheduled requests of one repository, as they are stored.

An `owner` is the name of the token whose requests alone count. None stands for all.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec
import psycopg

from command_service.log.event_log import schema_of
from command_service.scheduling.review import Review
from treering import limits
from treering._server.postgres.connections import Connection
from treering._server.postgres.schemas import migrate
from treering._server.postgres.statements import Statements, as_json
from treering._server.safe_copy import copied_at
from treering.errors import ScheduledRequestHasEnded, ScheduledRequestNotFound
from treering.model.commands import UnchangedSince, parse_command
from treering.model.schedule import (
    Refusal,
    ScheduleBacklog,
    ScheduledRequest,
    ScheduleStatus,
    as_line,
)
from treering.model.values import printable

_SQL = Statements(__package__, "store.sql")

# By the index of the command.
Reviews = dict[int, Review]
# A request's time and number, by which requests run and are listed.
Place = tuple[datetime, int]
START: Place = datetime.min.replace(tzinfo=UTC), 0

decode_reviews = msgspec.json.Decoder(Reviews).decode


class Stored(NamedTuple):
    request: ScheduledRequest
    number: int
    revision: int


class ScheduleStore:
    def __init__(self, connection: Connection, repository: str) -> None:
        self._connection = connection
        self._schema = schema_of(repository)

    def run(self, statement: str, **parameters: Any) -> psycopg.Cursor[tuple[Any, ...]]:
        return self._connection.execute(_SQL(statement, self._schema), parameters)

    def set_up(self) -> None:
        migrate(self._connection, self._schema, "command_service.scheduling")

    # For callers

    def add(self, request: ScheduledRequest, own_id: str, reviews: Reviews) -> None:
        texts = {
            "commands": as_json(list(map(as_line, request.commands))),
            "preconditions": as_json(request.preconditions),
            "reviews": as_json(reviews),
        }
        fields = msgspec.structs.asdict(request) | texts
        self.run("add", **fields, own_id=own_id, copied_at=copied_at(self._connection))

    def repeated(self, own_id: str, at: datetime) -> ScheduledRequest | None:
        row = self.run("repeated", own_id=own_id, at=at).fetchone() if own_id else None
        return _stored(row).request if row else None

    def get(self, id_: str, owner: str | None) -> ScheduledRequest:
        if row := self.run("get", id=printable(id_), owner=owner).fetchone():
            return _stored(row).request
        raise ScheduledRequestNotFound(f"There is no scheduled request {id_!r:.80}.")

    def page(
        self,
        statuses: Collection[ScheduleStatus],
        after: Place = START,
        limit: int = limits.PAGE_ITEMS,
        *,
        owner: str | None = None,
        with_dismissed: bool = False,
        only_due: bool = False,
    ) -> list[Stored]:
        kinds = [(each.value, False) for each in set(statuses)]
        if with_dismissed and ScheduleStatus.REFUSED in statuses:
            kinds.append((ScheduleStatus.REFUSED.value, True))
        rows = self.run(
            "page",
            statuses=[status for status, _ in kinds],
            dismissed=[is_dismissed for _, is_dismissed in kinds],
            after=after[0],
            number=after[1],
            limit=limit,
            bytes=limits.PAGE_BYTES,
            owner=owner,
            only_due=only_due,
        )
        return list(map(_stored, rows))

    def cancel(self, id_: str, owner: str | None) -> ScheduledRequest:
        """If the request is being run, this waits for the outcome."""
        self.run("cancel", id=printable(id_), owner=owner)
        if (request := self.get(id_, owner)).status is not ScheduleStatus.CANCELED:
            raise ScheduledRequestHasEnded(
                f"The request {id_} cannot be canceled, since it is {request.status} already."
            )
        return request

    def dismiss(self, id_: str | None, owner: str | None) -> int:
        return self.run("dismiss", id=id_, owner=owner).rowcount

    def backlog(self) -> ScheduleBacklog:
        ((waiting, refused, seconds),) = self.run("backlog")
        return ScheduleBacklog(waiting=waiting, refused=refused, overdue_seconds=seconds)

    def has_earlier_work_in(self, workspace_name: str, request: ScheduledRequest) -> bool:
        pattern = as_json([{"fields": {"workspaceName": workspace_name}}])
        fields = msgspec.structs.asdict(request)
        return bool(self.run("has_earlier_work_in", **fields, pattern=pattern).rowcount)

    # For running them

    def seconds_until_due(self) -> float:
        row = self.run("seconds_until_due").fetchone()
        return float(row[0]) if row else math.inf

    def take_turn(self) -> bool:
        """Until the transaction ends. False while another replica has it."""
        return bool(self.run("take_turn", name=f"{self._schema} schedule").fetchall()[0][0])

    def lock_if_waiting(self, id_: str) -> tuple[int, Reviews] | None:
        """Its revision and reviews."""
        for status, revision, reviews in self.run("lock", id=id_):
            if status == ScheduleStatus.WAITING:
                return revision, decode_reviews(reviews)
        return None

    def forerunners(self, stored: Stored) -> list[tuple[datetime, Reviews]]:
        """The `initiated_at` and reviews of what its sender had scheduled before, and has run."""
        fields = msgspec.structs.asdict(stored.request)
        rows = self.run("forerunners", **fields, number=stored.number)
        return [(initiated_at, decode_reviews(reviews)) for initiated_at, reviews in rows]

    def end(self, id_: str, now: datetime, position: int, refusal: Refusal | None = None) -> None:
        status = ScheduleStatus.REFUSED if refusal else ScheduleStatus.DONE
        text = refusal and as_json(refusal)
        self.run("end", id=id_, status=status.value, now=now, position=position, refusal=text)

    def cancel_those_of_production(self) -> None:
        """On a safe copy."""
        if mark := copied_at(self._connection):
            self.run("cancel_unless_from_copy", copied_at=mark)

    def forget_old(self) -> Iterator[None]:
        """In small steps. A refusal stays until it is dismissed."""
        while self.run("forget_old", lifetime=limits.SCHEDULED_REQUEST_LIFETIME).rowcount:
            yield


def _stored(row: tuple[Any, ...]) -> Stored:
    id_, at, status, token_name, author, request_id, lines, preconditions, *rest = row
    created_at, ended_at, position, refusal, is_dismissed, number, revision = rest
    request = ScheduledRequest(
        id=id_,
        at=at,
        status=ScheduleStatus(status),
        commands=tuple(
            parse_command(x["command"], x["fields"]) for x in msgspec.json.decode(lines)
        ),
        preconditions=msgspec.json.decode(preconditions, type=tuple[UnchangedSince, ...]),
        request_id=request_id,
        author=author,
        token_name=token_name,
        created_at=created_at,
        ended_at=ended_at,
        position=position,
        refusal=refusal and msgspec.json.decode(refusal, type=Refusal),
        is_dismissed=is_dismissed,
    )
    return Stored(request, number, revision)
