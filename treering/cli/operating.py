"""`treering status`, `check`, `replay` and `reactivate`."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from treering.cli.options import Json, Repository, caught_up, connect
from treering.cli.output import progress, say, say_json, say_table, warn
from treering.cli.urls import url_conflicts
from treering.client import CatchUpHadErrors
from treering.errors import ServiceUnavailable, SubscriptionIsParked
from treering.model.identifiers import DEFAULT_REPOSITORY
from treering.model.processes import Process, differences
from treering.model.subscriptions import RunningCall, Subscription, SubscriptionStatus
from treering.model.values import storable

SubscriptionName = Annotated[str, typer.Argument(help="Such as contentGraph.")]


def status(
    json: Json = False,
    traces: Annotated[
        bool, typer.Option("--traces", help="Show where errors arose and calls stand.")
    ] = False,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Show processes and subscriptions. Exits 1 if one is parked or a service is down."""
    head, hooks, subscriptions, absences = None, [], [], []
    processes: dict[str, list[Process]] = {"command-service": [], "projection-worker": []}
    with connect(repository) as client:
        try:
            head, hooks = client.head(), client.running_command_hooks()
            processes["command-service"] = client.command_service_processes()
        except ServiceUnavailable as absence:
            absences.append(absence.message)
        try:
            subscriptions = client.subscriptions()
            processes["projection-worker"] = client.worker_processes()
        except ServiceUnavailable as absence:
            absences.append(absence.message)
    everyone = [each for replicas in processes.values() for each in replicas]
    if json:
        say_json(
            {
                "head": head,
                "runningCommandHooks": hooks,
                "subscriptions": subscriptions,
                "commandServices": processes["command-service"],
                "workers": processes["projection-worker"],
                "configurationDifferences": {
                    key: [[each.id for each in group] for group in groups]
                    for key, groups in differences(everyone).items()
                },
            }
        )
    else:
        if head is not None:
            say(f"The log of {repository} is at position {head}.")
        for call in hooks:
            _say_running("Writes wait for a command hook", call, traces)
        if subscriptions:
            rows = (
                (x.name, x.status.name, x.position, x.lag, x.hook_error_count)
                for x in subscriptions
            )
            say_table(("subscription", "status", "position", "lag", "hook errors"), rows)
        for subscription in subscriptions:
            _say_details(subscription, traces)
        if everyone:
            _say_processes(processes)
            _say_differences(everyone, repository)
    for message in absences:
        warn(f"treering: {message}")
    raise typer.Exit(
        int(bool(absences) or any(x.status is SubscriptionStatus.ERROR for x in subscriptions))
    )


def _say_processes(by_service: dict[str, list[Process]]) -> None:
    rows = (
        (_name(x), service, x.address, x.version, f"{x.started_at:%Y-%m-%d %H:%M:%S}Z")
        for service, processes in by_service.items()
        for x in processes
    )
    say("")
    say_table(("process", "service", "address", "version", "started"), rows)


def _say_differences(processes: list[Process], repository: str) -> None:
    for each in processes:
        if not each.configuration:
            say(f"Configurations differ: {_name(each)} does not have the repository {repository}.")
    for key, groups in differences(processes).items():
        sides = " against ".join(", ".join(map(_name, group)) for group in groups)
        say(f"Configurations differ in {key}: {sides}.")


def _name(process: Process) -> str:
    return f"{process.host}/{process.pid}"


def _say_details(subscription: Subscription, traces: bool) -> None:
    if subscription.rebuild_position is not None:
        say(f"{subscription.name} is being rebuilt: position {subscription.rebuild_position}.")
    if subscription.running:
        _say_running(f"{subscription.name} waits", subscription.running, traces)
    parked = [("Parked", subscription.error), ("Rebuild parked", subscription.rebuild_error)]
    for label, failure in parked + [
        (f"{x.at:%Y-%m-%d %H:%M:%S}Z", x) for x in subscription.hook_errors
    ]:
        if failure:
            say(f"{label}: {failure}")
            _say_trace(failure, traces)


def _say_running(label: str, call: RunningCall, traces: bool) -> None:
    event = f" on event {call.position}" if call.position else ""
    say(
        f"{label}: {call.hook or 'the projection'} has been in {call.method}{event} "
        f"for {call.seconds:.0f} s."
    )
    _say_trace(call, traces)


def _say_trace(about: Any, is_wanted: bool) -> None:
    for line in about.trace.splitlines() if is_wanted else ():
        say(f"    {line}")


def check(
    json: Json = False,
    workspace: Annotated[
        str | None, typer.Option("--workspace", "-w", help="Default: all.")
    ] = None,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Check the graph's integrity. Exits 1 on a violation; notices do not count."""
    with caught_up(repository) as client:
        reads = client.reads()
        names = [workspace] if workspace else [each.name for each in reads.find_workspaces()]
        found = {name: reads.content_graph(name).find_integrity_violations() for name in names}
        for name, conflicts in url_conflicts(client, names, reads.position).items():
            found[name] += conflicts
    violations = sum(not each.notice for findings in found.values() for each in findings)
    if json:
        say_json({"position": reads.position, "workspaces": found})
    else:
        for name, findings in found.items():
            for each in findings:
                kind, point = (
                    "notice" if each.notice else "violation",
                    f" at {each.point}" if each.point else "",
                )
                say(
                    f"{kind} ({each.rule}): {name}, {each.node_aggregate_id}{point}: {each.message}"
                )
        notices = sum(map(len, found.values())) - violations
        say(
            f"Checked {', '.join(names)} at position {reads.position}. "
            f"Violations: {violations}. Notices: {notices}."
        )
    raise typer.Exit(int(violations > 0))


def replay(subscription: SubscriptionName, repository: Repository = DEFAULT_REPOSITORY) -> None:
    """Rebuild a projection and its hooks' tables beside the serving ones, then switch over."""
    with connect(repository) as client, progress("Replaying") as report:
        # A rebuild needs the log, so say at once if that is out of reach.
        client.head()
        client.replay(storable(subscription), report)
    say(f"Rebuilt {subscription}.")


def reactivate(subscription: SubscriptionName, repository: Repository = DEFAULT_REPOSITORY) -> None:
    """Make a parked subscription try again now, and wait until it has caught up."""
    with connect(repository) as client:
        client.reactivate(storable(subscription))
        try:
            client.wait_for(client.head(), [subscription])
        except CatchUpHadErrors as errors:
            raise SubscriptionIsParked(f"It is still parked: {errors.failures[0]}") from None
    say(f"{subscription} has caught up.")
