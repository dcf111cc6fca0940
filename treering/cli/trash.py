"""`treering trash`."""

from __future__ import annotations

from typing import Annotated

import typer

from treering.cli.options import Author, DryRun, Json, Repository, Workspace, connect, json_option
from treering.cli.output import local_time, say, say_json, say_table
from treering.model.durations import DURATION, parse_duration
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE
from treering.model.points import Point
from treering.model.trash import TrashEntry

app = typer.Typer(help="List, bring back and empty what is tagged `removed`.", no_args_is_help=True)


@app.command("list")
def list_(
    search: Annotated[str, typer.Option(help="Only nodes whose properties have this text.")] = "",
    json: Json = False,
    workspace: Workspace = LIVE,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Show what was deleted, by whom and when, the latest first."""
    with connect(repository) as client:
        entries = client.trash.entries(workspace, search)
    if json:
        return say_json(entries)
    rows = (
        (
            x.node_aggregate_id,
            x.node_type_name,
            x.title,
            _points(x),
            x.author,
            local_time(x.removed_at),
        )
        for x in entries
    )
    return say_table(("node", "type", "title", "points", "who", "when"), rows)


@app.command()
def restore(
    node: Annotated[str, typer.Argument(help="A node aggregate id.")],
    point: Annotated[
        list[str] | None, typer.Option(metavar="JSON", help="Only at this point. Default: all.")
    ] = None,
    dry_run: DryRun = False,
    workspace: Workspace = LIVE,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Bring a node back, with the ancestors that are in the trash too."""
    points = [json_option("--point", each, Point) for each in point or ()]
    with connect(repository, author) as client:
        ids = client.trash.restore(node, workspace, points=points, dry_run=dry_run)
    say(f"{'Would bring' if dry_run else 'Brought'} back: {', '.join(ids)}.")


@app.command()
def empty(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="Such as 30d. 0s means all.")],
    dry_run: DryRun = False,
    json: Json = False,
    workspace: Workspace = LIVE,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Remove old entries for good, except those that a draft needs."""
    if (age := parse_duration(older_than)) is None:
        raise typer.BadParameter(f"Expected {DURATION}.", param_hint="--older-than")
    with connect(repository, author) as client:
        outcome = client.trash.empty(age, workspace, dry_run=dry_run)
    if json:
        return say_json(outcome)
    for entry in outcome.emptied:
        say(f"{'would remove' if dry_run else 'removed'}: {_named(entry)}")
    for each in outcome.kept:
        say(f"kept: {_named(each.entry)}. {each.reason}")
    done = "To remove" if dry_run else "Removed"
    return say(f"{done}: {len(outcome.emptied)}. Kept: {len(outcome.kept)}.")


def _points(entry: TrashEntry) -> str:
    return ", ".join("/".join(each.values()) for each in entry.points) or "-"


def _named(entry: TrashEntry) -> str:
    return entry.node_aggregate_id + (f" ({_points(entry)})" if any(entry.points) else "")
