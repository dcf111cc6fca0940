"""What the command service tells Prometheus."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING

from command_service.log.event_log import EventLog
from command_service.writing.requests import Outcome, Request, RequestGroup
from treering._server.config.configuration import Configuration
from treering._server.postgres.connections import Connection, Database
from treering._server.telemetry.database import DatabaseSource
from treering._server.telemetry.metrics import Counter, Durations, Lookup, Sample, scraped
from treering.errors import ServiceUnavailable, TreeringError

if TYPE_CHECKING:
    from command_service.repository import Repository

REQUESTS = Counter(
    "treering_write_requests_total", "Requests that the writer answered.", "repository", "outcome"
)
COMMANDS = Counter(
    "treering_commands_total", "Commands in accepted requests.", "repository", "command"
)
BATCH_SECONDS = Durations(
    "treering_write_batch_duration_seconds",
    "A writer's transaction, from asking for the lock until the commit.",
    "repository",
)
REMOTE_HOOK_SECONDS = Durations(
    "treering_remote_hook_duration_seconds",
    "Calls of a remote command hook.",
    "repository",
    "hook",
    "code",
)
TURNED_AWAY = Counter(
    "treering_write_requests_turned_away_total",
    "Requests that were refused because too many waited for the writer.",
    "repository",
)
WAITING = Lookup(
    "treering_write_requests_waiting", "Requests that wait for the writer.", ("repository",)
)
HEAD = Lookup("treering_log_position", "The position of the newest event.", ("repository",))

_OUTCOMES = ("accepted", "repeated", "dry_run", "refused", "abandoned", "failed")


def watching(
    configuration: Configuration, repositories: Mapping[str, Repository], database: Database
) -> AbstractContextManager[None]:
    def waiting() -> Iterator[Sample]:
        return (WAITING.of(x.writer.waiting_room.count, name) for name, x in repositories.items())

    def heads(connection: Connection) -> Iterator[Sample]:
        return (HEAD.of(EventLog(connection, name).head(), name) for name in repositories)

    for name in repositories:
        TURNED_AWAY.add(0, name)
        for outcome in _OUTCOMES:
            REQUESTS.add(0, name, outcome)
    return scraped(waiting, DatabaseSource(database, heads))


def count_when_done(repository: str, group: RequestGroup) -> None:
    if REQUESTS.live:
        group.done.add_done_callback(partial(_count, repository, group))


def _count(repository: str, group: RequestGroup, done: Future[list[Outcome]]) -> None:
    outcomes: collections.Counter[str] = collections.Counter()
    commands: collections.Counter[str] = collections.Counter()
    # The outcomes end early where a stream broke off.
    for request, outcome in zip(
        group.requests, () if done.cancelled() else done.result(), strict=False
    ):
        outcomes[name := _name_of(request, outcome)] += 1
        if name == "accepted" and isinstance(request, Request):
            commands.update(type(each).__name__ for each in request.commands)
    for name, count in outcomes.items():
        REQUESTS.add(count, repository, name)
    for name, count in commands.items():
        COMMANDS.add(count, repository, name)


def _name_of(request: Request | TreeringError, outcome: Outcome) -> str:
    if isinstance(outcome, TreeringError):
        if "abandoned" in outcome.details:
            return "abandoned"
        is_ours = isinstance(outcome, ServiceUnavailable) or outcome.grpc_code == "INTERNAL"
        return "failed" if is_ours else "refused"
    if isinstance(request, Request) and request.dry_run:
        return "dry_run"
    return "repeated" if outcome.repeated else "accepted"
