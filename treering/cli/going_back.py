"""`treering restore` and `treering undo`."""

from __future__ import annotations

from typing import Annotated

import typer

from treering.cli.options import (
    Author,
    DryRun,
    Json,
    Repository,
    Workspace,
    connect,
    position_or_time,
)
from treering.cli.output import say, say_json, say_table, some
from treering.errors import InvalidArgumentException
from treering.model.commands import RestoreExtent
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE
from treering.model.reversals import Reversal


def restore(
    node: Annotated[str, typer.Argument(help="A node aggregate id. A page brings its content.")],
    at: Annotated[
        str,
        typer.Option(metavar="POSITION", help="A position, or a time such as 2031-05-04T09:30Z."),
    ],
    subtree: Annotated[bool, typer.Option("--subtree", help="With all that lies below.")] = False,
    node_only: Annotated[
        bool, typer.Option("--node-only", help="Leave a page's content as it is.")
    ] = False,
    workspace: Workspace = LIVE,
    source: Annotated[
        str, typer.Option("--from", metavar="WORKSPACE", help="Take another workspace's past.")
    ] = "",
    dry_run: DryRun = False,
    json: Json = False,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Make a node, a page or a subtree what it was."""
    if subtree and node_only:
        raise InvalidArgumentException("Give either --subtree or --node-only.")
    extent = RestoreExtent.SUBTREE if subtree else RestoreExtent.PAGE
    with connect(repository, author) as client:
        reversal = client.restore(
            node,
            position_or_time(at),
            workspace,
            extent=RestoreExtent.NODE if node_only else extent,
            source_workspace_name=source,
            dry_run=dry_run,
        )
    _report(reversal, dry_run, json)


def undo(
    position: Annotated[
        int | None, typer.Argument(help="Of any event of the request, or of a flow's job.")
    ] = None,
    job: Annotated[str, typer.Option(metavar="ID", help="Name a flow's job instead.")] = "",
    workspace: Annotated[
        str,
        typer.Option("--workspace", "-w", help="Change only this one, such as a draft for review."),
    ] = "",
    dry_run: DryRun = False,
    json: Json = False,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Take back one request or one job, and keep what has happened since."""
    if (position is None) == (not job):
        raise InvalidArgumentException("Give either a position or --job.")
    with connect(repository, author) as client:
        if position is None:
            reversal = client.undo_job(job, workspace, dry_run=dry_run)
        else:
            reversal = client.undo(position, workspace, dry_run=dry_run)
    _report(reversal, dry_run, json)


def _report(reversal: Reversal, dry_run: bool, json: bool) -> None:
    if json:
        return say_json(reversal)
    if not reversal.event_count:
        return say("Nothing to do: all is as it was.")
    if reversal.nodes:
        rows = (
            (x.workspace_name, x.node_aggregate_id, ", ".join(x.changes)) for x in reversal.nodes
        )
        say_table(("workspace", "node", "what"), rows)
    more = " The first are listed." * (reversal.node_count > len(reversal.nodes))
    nodes = some(reversal.node_count, "node")
    nodes += f" of the job {reversal.job_id}" if reversal.job_id else ""
    if dry_run:
        return say(f"Would change {nodes}.{more}")
    return say(f"Changed {nodes}.{more} `treering undo {reversal.position}` takes this back.")
