"""`treering status`."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any, TypeVar

import typer

from treering._wire.secrecy import masked
from treering.cli.finding_kinds import Finding
from treering.cli.findings import Examiner, name_of, no_answer
from treering.cli.options import Json, Repository
from treering.cli.output import as_time, say, say_json, say_table, warn
from treering.client import Client
from treering.errors import ServiceUnavailable, TreeringError
from treering.model.identifiers import DEFAULT_REPOSITORY
from treering.model.processes import differences
from treering.model.schedule import ScheduledRequest
from treering.model.values import storable

T = TypeVar("T")

_COMMAND_SERVICE, _WORKER = "command-service", "projection-worker"
# A service that is frozen must not keep the other's answer from being shown.
_ANSWER_SECONDS = 10
_REFUSALS = 10


def status(
    json: Json = False,
    traces: Annotated[
        bool, typer.Option("--traces", help="Show where errors arose and calls stand.")
    ] = False,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Show what is wrong and what to do. Exits 0 only if nothing needs a person."""
    name = storable(repository)
    with Client(repository=name, timeout=_ANSWER_SECONDS, retry_seconds=0) as client:
        survey = Survey(client)
    if json:
        say_json(survey.as_json())
    else:
        _say_subscriptions(survey, traces)
        _say_processes(survey)
        _say_findings(survey, traces)
    for error in survey.silences.values():
        warn(f"treering: {masked(error.message)}")
    raise typer.Exit(int(survey.needs_attention))


class Survey:
    """All that both services tell, as far as they answer."""

    def __init__(self, client: Client) -> None:
        self.repository = client.repository
        self.silences: dict[str, TreeringError] = {}
        self.writer = writer = self._ask(_COMMAND_SERVICE, client.command_service_status)
        self.worker = worker = self._ask(_WORKER, client.worker_status)
        self.queue = worker and self._ask(_WORKER, client.queue.summary)
        self.schedule = writer and self._ask(_COMMAND_SERVICE, client.schedule.backlog)
        self._refused: list[ScheduledRequest] = []
        if self.schedule and self.schedule.refused:
            first = islice(client.schedule.requests("refused", page_size=_REFUSALS), _REFUSALS)
            self._refused = self._ask(_COMMAND_SERVICE, lambda: list(first)) or []
        errors = list(self.silences.values())
        if not (writer or worker or any(isinstance(x, ServiceUnavailable) for x in errors)):
            # Both refuse the question, as for a wrong token or repository.
            raise errors[0]
        self.subscriptions = worker.subscriptions if worker else ()
        self.processes = {
            _COMMAND_SERVICE: writer.processes if writer else (),
            _WORKER: worker.processes if worker else (),
        }
        self._everyone = [each for replicas in self.processes.values() for each in replicas]
        self.findings = self._examine()
        self.needs_attention = any(each.needs_attention for each in self.findings)

    def _ask(self, service: str, question: Callable[[], T]) -> T | None:
        try:
            return question()
        except TreeringError as error:
            self.silences[service] = error
            return None

    def _examine(self) -> list[Finding]:
        examine = Examiner(self.repository, self.worker.now if self.worker else datetime.now(UTC))
        found = [no_answer(name, masked(error.message)) for name, error in self.silences.items()]
        for process in self._everyone:
            found += examine.process(process)
        found += map(examine.command_hook, self.writer.uncleared_errors if self.writer else ())
        for subscription in self.subscriptions:
            found += examine.subscription(subscription)
        for subscriber in self.queue.subscribers if self.queue else ():
            found += examine.subscriber(subscriber)
        for purger in self.queue.purgers if self.queue else ():
            found += examine.purger(purger)
        found += examine.schedule(self.schedule, self._refused) if self.schedule else ()
        found += examine.configurations(self._everyone)
        # A subscriber's couriers tend to fail alike.
        return list(dict.fromkeys(found))

    def as_json(self) -> dict[str, Any]:
        return {
            "needsAttention": self.needs_attention,
            "findings": self.findings,
            "head": self.writer.head if self.writer else None,
            "runningCommandHooks": self.writer.running if self.writer else (),
            "commandHookErrors": self.writer.uncleared_errors if self.writer else (),
            "subscriptions": self.subscriptions,
            "queue": self.queue,
            "schedule": self.schedule,
            "commandServices": self.processes[_COMMAND_SERVICE],
            "workers": self.processes[_WORKER],
            "configurationDifferences": {
                key: [[each.id for each in group] for group in groups]
                for key, groups in differences(self._everyone).items()
            },
        }


def _say_subscriptions(survey: Survey, traces: bool) -> None:
    if survey.writer:
        say(f"The log of {survey.repository} is at position {survey.writer.head}.")
    rows = [
        (x.name, x.status.name, x.position, x.lag, sum(each.count for each in x.uncleared_errors))
        for x in survey.subscriptions
    ]
    if rows:
        say_table(("subscription", "status", "position", "lag", "hook errors"), rows)
    for failure in (each for x in survey.subscriptions for each in x.hook_errors):
        say(f"{as_time(failure.at)}: {failure}")
        _say_trace(failure.trace, traces)


def _say_processes(survey: Survey) -> None:
    rows = [
        (name_of(x), service, x.address, x.version, as_time(x.started_at))
        for service, processes in survey.processes.items()
        for x in processes
    ]
    if rows:
        say("")
        say_table(("process", "service", "address", "version", "started"), rows)
    for service, processes in survey.processes.items():
        if any(each.is_on_safe_copy for each in processes):
            say(f"The database of the {service} is a safe copy.")


def _say_findings(survey: Survey, traces: bool) -> None:
    for heading, needs_attention in (("Under way:", False), ("Needs attention:", True)):
        if found := [each for each in survey.findings if each.needs_attention is needs_attention]:
            say("")
            say(heading)
        for each in found:
            say(" ".join(each.message.split()))
            _say_trace(each.trace, traces)
            if each.remedy:
                say(f"  {each.remedy}")
    if not survey.needs_attention:
        say("")
        say("Nothing needs attention.")


def _say_trace(trace: str, is_wanted: bool) -> None:
    for line in trace.splitlines() if is_wanted else ():
        say(f"    {line}")
