"""`treering page`."""

from __future__ import annotations

from itertools import islice
from typing import Annotated

import typer

from treering.cli.options import Author, DryRun, Json, Repository, Workspace, connect, json_option
from treering.cli.output import local_time, say, say_json, warn
from treering.model.commands import TranslatePage
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE
from treering.model.pages import VALUE_EDITS, Edit
from treering.model.points import Point
from treering.model.values import brief

app = typer.Typer(
    help="Translate a page, or list its history. `workspace` publishes and discards pages.",
    no_args_is_help=True,
)

Page = Annotated[str, typer.Argument(help="The page's node aggregate id.")]


@app.command()
def translate(
    page: Page,
    source: Annotated[str, typer.Option("--from", metavar="JSON", help="The point to copy.")],
    target: Annotated[str, typer.Option("--to", metavar="JSON", help="The point to create.")],
    dry_run: DryRun = False,
    workspace: Workspace = LIVE,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Give a page, its content and the ancestors that it needs a variant at another point."""
    command = TranslatePage(
        workspace_name=workspace,
        node_aggregate_id=page,
        source_dimension_space_point=json_option("--from", source, Point),
        target_origin=json_option("--to", target, Point),
    )
    with connect(repository, author) as client:
        if dry_run:
            count = client.dry_run(command).event_count
            return say(f"Translating {page} would make {count:,} events; nothing was stored.")
        sent = client.send(command)
    if not sent.event_count:
        return say(f"{page} and its content are translated already.")
    return say(f"Translated {page}, at position {sent.position}.")


@app.command()
def history(
    page: Page,
    limit: Annotated[int, typer.Option(min=0, help="So many requests. 0 means all.")] = 20,
    json: Json = False,
    workspace: Workspace = LIVE,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Show the requests that have changed a page or its content, the newest first."""
    with connect(repository) as client:
        requests = client.pages.history(page, workspace, page_size=limit + 1 if limit else 0)
        count = 0
        for each in islice(requests, limit or None):
            count += 1
            if json:
                say_json(each)
                continue
            source = f", published from {each.published_from}" if each.published_from else ""
            say(f"{each.position}  {local_time(each.at)}  {each.author}{source}")
            for edit in each.edits:
                is_own = edit.author == each.author and not source
                say(f"    {_described(edit)}{'' if is_own else f'  ({attribution(edit)})'}")
        if not count:
            warn(f"No event in {workspace} names {page!r}.")
        elif next(requests, None):
            warn("There are earlier requests; --limit 0 shows all.")


def _described(edit: Edit) -> str:
    points = ", ".join(filter(None, ("/".join(each.values()) for each in edit.points)))
    node = f"{edit.node_aggregate_id} ({points})" if points else edit.node_aggregate_id
    change = f"{brief(edit.old)} → {brief(edit.new)}"
    if edit.kind in VALUE_EDITS:
        return f"{node} {edit.name}: {change}"
    if edit.old is None:
        return f"{node} {edit.kind} {edit.name or edit.new or ''}".rstrip()
    return f"{node} {edit.kind}: {change}"


def attribution(edit: Edit) -> str:
    return f"{edit.author}, {local_time(edit.at)}"
