"""`treering check`, `replay`, `reactivate` and `clear-errors`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from treering.cli.drift import check_model, fix_model
from treering.cli.options import Author, Json, Repository, caught_up, connect
from treering.cli.output import progress, say, say_json
from treering.cli.urls import url_conflicts
from treering.client import CatchUpHadErrors
from treering.errors import SubscriptionIsParked
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE
from treering.model.subscriptions import COMMAND_HOOKS
from treering.model.values import storable

SubscriptionName = Annotated[str, typer.Argument(help="Such as contentGraph.")]


def _model_option(help_: str, *names: str) -> Any:
    return typer.Option(*names, help=help_, rich_help_panel="With --model")


def check(
    json: Json = False,
    workspace: Annotated[
        str | None, typer.Option("--workspace", "-w", help="Default: all; with --fix, live.")
    ] = None,
    model: Annotated[
        bool, typer.Option("--model", help="Check content against node types and dimensions.")
    ] = False,
    node_type: Annotated[str | None, _model_option("Only the findings for this type.")] = None,
    config: Annotated[
        Path | None, _model_option("Judge by this treering.yaml, not by what is deployed.")
    ] = None,
    fix: Annotated[bool, _model_option("Repair the findings in a draft.", "--fix")] = False,
    allow_removal: Annotated[
        bool, _model_option("Also make the repairs that delete content.", "--allow-removal")
    ] = False,
    target_workspace: Annotated[
        str | None, _model_option("The draft for the repairs. Default: repair-WORKSPACE.")
    ] = None,
    publish: Annotated[bool, _model_option("Publish the repairs.", "--publish")] = False,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Check the graph's integrity, or with --model its fit. Exits 1 on a violation or finding."""
    _require(model, "--model", node_type=node_type, config=config, fix=fix)
    _require(
        fix,
        "--fix",
        allow_removal=allow_removal,
        target_workspace=target_workspace,
        publish=publish,
    )
    if fix and config:
        raise typer.BadParameter("Repairs follow the model that is deployed. Leave out --config.")
    if not model:
        raise typer.Exit(int(not _check_integrity(workspace, json, repository)))
    with caught_up(repository, author) as client:
        if fix:
            options = node_type, target_workspace, allow_removal, publish, json
            is_clean = fix_model(client, workspace or LIVE, *options)
        else:
            is_clean = check_model(client, workspace, node_type, config, json)
    raise typer.Exit(int(not is_clean))


def _require(is_given: bool, needed: str, **options: object) -> None:
    for name, value in options.items():
        if value and not is_given:
            raise typer.BadParameter(f"--{name.replace('_', '-')} needs {needed}.")


def _check_integrity(workspace: str | None, json: bool, repository: str) -> bool:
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
    return not violations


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
    subscription: Annotated[str, typer.Argument(help=f"Such as contentGraph, or {COMMAND_HOOKS}.")],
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
        if subscription == COMMAND_HOOKS:
            cleared = client.clear_command_hook_errors(storable(hook), through=through)
            uncleared = client.command_service_status().uncleared_errors
        else:
            cleared = client.clear_hook_errors(
                storable(subscription), storable(hook), through=through
            )
            (uncleared,) = (
                x.uncleared_errors for x in client.subscriptions() if x.name == subscription
            )
    for each in cleared:
        say(f"Cleared {each.count:,} of {each.hook}. The newest: {each.newest}")
    gone, left = (sum(each.count for each in errors) for errors in (cleared, uncleared))
    say(f"Errors cleared: {gone:,}. Left in {subscription}: {left:,}.")
