"""What is looked up when Prometheus asks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager

from command_service.log.event_log import EventLog
from command_service.metrics import HEAD, OVERDUE, REQUESTS, SCHEDULED, TURNED_AWAY, WAITING
from command_service.repository import Repository
from command_service.scheduling.store import ScheduleStore
from command_service.writing.counting import OUTCOMES
from treering._server.postgres.connections import Connection, Database
from treering._server.telemetry.database import DatabaseSource
from treering._server.telemetry.metrics import Sample, scraped
from treering._server.telemetry.vitals import UNCLEARED_ERRORS


def watching(
    repositories: Mapping[str, Repository], database: Database
) -> AbstractContextManager[None]:
    def waiting() -> Iterator[Sample]:
        return (WAITING.of(x.writer.waiting_room.count, name) for name, x in repositories.items())

    def stored(connection: Connection) -> Iterator[Sample]:
        for name, repository in repositories.items():
            yield HEAD.of(EventLog(connection, name).head(), name)
            counts = repository.hook_errors.stored(connection).counts(repository.hook_names)
            yield from (UNCLEARED_ERRORS.of(count, name, "", x) for x, count in counts.items())
            backlog = ScheduleStore(connection, name).backlog()
            yield SCHEDULED.of(backlog.waiting, name, "waiting")
            yield SCHEDULED.of(backlog.refused, name, "refused")
            yield OVERDUE.of(backlog.overdue_seconds, name)

    for name in repositories:
        TURNED_AWAY.add(0, name)
        for outcome in OUTCOMES:
            REQUESTS.add(0, name, outcome)
    return scraped(waiting, DatabaseSource(database, stored))
