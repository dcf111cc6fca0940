"""`treering check`, `replay`, `reactivate` and `clear-errors`."""

from __future__ import annotations

from typing import Annotated

import typer

from treering.cli.options import Json, Repository, caught_up, connect
from treering.cli.output import progress, say, say_json
from treering.cli.urls import url_conflicts
from treering.client import CatchUpHadErrors
from treering.errors import SubscriptionIsParked
from treering.model.identifiers import DEFAULT_REPOSITORY
from treering.model.values import storable

SubscriptionName = Annotated[str, typer.Argument(help="Such as contentGraph.")]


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
    """Retry a parked subscription and its suspended hooks now, and wait until it has caught up."""
    with connect(repository) as client:
        client.reactivate(storable(subscription))
        try:
            client.wait_for(client.head(), [subscription])
        except CatchUpHadErrors as errors:
            raise SubscriptionIsParked(f"It is still parked: {errors.failures[0]}") from None
    say(f"{subscription} has caught up.")


def clear_errors(
    subscription: SubscriptionName,
    hook: Annotated[str, typer.Option(help="Default: all of its hooks.")] = "",
    through: Annotated[
        int | None,
        typer.Option(
            metavar="NUMBER", help="Keep later errors. `treering status` gives the number."
        ),
    ] = None,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Remove hook errors that have been dealt with, and show what was removed."""
    with connect(repository) as client:
        cleared = client.clear_hook_errors(storable(subscription), storable(hook), through=through)
        (now,) = (each for each in client.subscriptions() if each.name == subscription)
    for each in cleared:
        say(f"Cleared {each.count:,} of {each.hook}. The newest: {each.newest}")
    left = sum(each.count for each in now.uncleared_errors)
    say(f"Errors cleared: {sum(each.count for each in cleared):,}. Left in {now.name}: {left:,}.")
