"""`treering workspace`."""

from __future__ import annotations

from typing import Annotated

import typer

from treering.cli.diffs import change_lines, page_lines
from treering.cli.options import (
    At,
    Author,
    DryRun,
    Json,
    Repository,
    caught_up,
    connect,
    json_option,
    reads_at,
)
from treering.cli.output import as_time, say, say_json, say_table, warn
from treering.cli.schedule import When, time_to_run
from treering.client import Request
from treering.errors import Conflict, InvalidArgumentException, TreeringError
from treering.model import commands as c
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE
from treering.model.points import Point

app = typer.Typer(
    help="List, create, compare, publish, rebase, discard and delete workspaces.",
    no_args_is_help=True,
)

Name = Annotated[str, typer.Argument(help="The workspace.")]
Nodes = Annotated[
    list[str] | None, typer.Option("--node", metavar="ID", help="Only this node's own changes.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Even values that the base has changed meanwhile.")
]
Points = Annotated[
    list[str] | None,
    typer.Option("--point", metavar="JSON", help="Only at this point. Default: all."),
]


@app.command("list")
def list_(json: Json = False, repository: Repository = DEFAULT_REPOSITORY) -> None:
    """List the workspaces."""
    with caught_up(repository) as client:
        found = client.graph.find_workspaces()
    if json:
        return say_json(found)
    rows = (
        (x.name, x.base_name or "-", x.status.name, "yes" if x.has_changes else "no") for x in found
    )
    return say_table(("workspace", "base", "status", "changes"), rows)


@app.command()
def create(
    name: Name,
    base: str = LIVE,
    root: Annotated[bool, typer.Option("--root", help="Start empty, without a base.")] = False,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Create a workspace."""
    fork = c.CreateWorkspace(workspace_name=name, base_workspace_name=base)
    _send(
        c.CreateRootWorkspace(workspace_name=name) if root else fork, "created", repository, author
    )


@app.command()
def publish(
    name: Name,
    rebase: Annotated[
        bool, typer.Option("--rebase", help="Rebase first if it is outdated.")
    ] = False,
    pages: Annotated[
        list[str] | None,
        typer.Option(
            "--page", metavar="ID", help="Only this node, its content and the ancestors it needs."
        ),
    ] = None,
    nodes: Nodes = None,
    points: Points = None,
    overwrite: Overwrite = False,
    at: When = None,
    dry_run: DryRun = False,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Publish all changes, or chosen pages and nodes, to the base."""
    chosen = _points(points, pages or nodes)
    command: c.Command = c.PublishWorkspace(workspace_name=name, rebase=rebase, overwrite=overwrite)
    if pages or nodes:
        command = c.PublishIndividualNodesFromWorkspace(
            workspace_name=name,
            nodes_to_publish=_selection(nodes or [], chosen, repository),
            pages_to_publish=_pages(pages or [], chosen),
            overwrite=overwrite,
        )
    if time := time_to_run(at, dry_run):
        with connect(repository, author) as client:
            scheduled = client.schedule.send(command, at=time)
        say(f"Scheduled the publish of {name} for {as_time(time)}, as {scheduled.id}.")
    else:
        is_idle = not points and _are_unchanged(nodes or [], name, repository) and not pages
        _send(command, "published", repository, author, dry_run, is_idle)


@app.command()
def rebase(
    name: Name,
    force: Annotated[
        bool, typer.Option("--force", help="Overwrite, and drop the commands that cannot run.")
    ] = False,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Run the workspace's commands again on the present state of its base."""
    strategy = c.RebaseErrorHandlingStrategy.FORCE if force else c.RebaseErrorHandlingStrategy.FAIL
    command = c.RebaseWorkspace(
        workspace_name=name, rebase_error_handling_strategy=strategy, overwrite=overwrite
    )
    _send(command, "rebased", repository, author, dry_run)


@app.command()
def discard(
    name: Name,
    pages: Annotated[
        list[str] | None,
        typer.Option("--page", metavar="ID", help="Only this node and its content."),
    ] = None,
    nodes: Nodes = None,
    points: Points = None,
    dry_run: DryRun = False,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Drop all changes, or those of chosen pages and nodes."""
    chosen = _points(points, pages or nodes)
    command: c.Command = c.DiscardWorkspace(workspace_name=name)
    if pages or nodes:
        command = c.DiscardIndividualNodesFromWorkspace(
            workspace_name=name,
            nodes_to_discard=_selection(nodes or [], chosen, repository),
            pages_to_discard=_pages(pages or [], chosen),
        )
    is_idle = not points and _are_unchanged(nodes or [], name, repository) and not pages
    _send(command, "discarded", repository, author, dry_run, is_idle)


@app.command()
def delete(
    name: Name,
    force: Annotated[
        bool, typer.Option("--force", help="Even a root workspace, or one with changes.")
    ] = False,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Delete a workspace."""
    if not force:
        with caught_up(repository) as client:
            for each in client.graph.find_workspaces():
                if each.name == name and (each.has_changes or each.base_name is None):
                    holds = "unpublished changes" if each.base_name else "content of its own"
                    raise InvalidArgumentException(
                        f"{name!r} holds {holds}; --force deletes it all the same."
                    )
    _send(c.DeleteWorkspace(workspace_name=name), "deleted", repository, author)


@app.command()
def diff(
    name: Name,
    by_page: Annotated[bool, typer.Option("--by-page", help="Group the changes by page.")] = False,
    json: Json = False,
    at: At = None,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Show what the workspace would publish, and who changed it when."""
    from treering.client.pages import grouped

    with caught_up(repository) as client:
        changes = reads_at(client, at).content_graph(name).find_unpublished_edits()
    if json:
        return say_json(grouped(changes) if by_page else [each.change for each in changes])
    for line in page_lines(grouped(changes)) if by_page else change_lines(changes):
        say(line)
    return None if changes else warn(f"{name} has nothing to publish.")


def _pages(ids: list[str], points: tuple[Point, ...]) -> tuple[c.PageSelection, ...]:
    return tuple(c.PageSelection(node_aggregate_id=x, dimension_space_points=points) for x in ids)


def _points(texts: list[str] | None, chosen_nodes: list[str] | None) -> tuple[Point, ...]:
    if texts and not chosen_nodes:
        raise InvalidArgumentException(
            "--point narrows a choice of nodes or pages; name those too."
        )
    return tuple(json_option("--point", text, Point) for text in texts or ())


def _selection(
    ids: list[str], points: tuple[Point | None, ...], repository: str
) -> tuple[c.NodeSelection, ...]:
    """Neos needs each point named. None adds those that are no longer configured."""
    if ids and not points:
        with connect(repository) as client:
            points = (*client.graph.list_points(), None)
    return tuple(
        c.NodeSelection(node_aggregate_id=x, dimension_space_point=p) for x in ids for p in points
    )


def _are_unchanged(ids: list[str], name: str, repository: str) -> bool:
    """Warns of each one that is, since the service takes a mistyped id without a word."""
    unchanged = ids
    # The worker is waited for only if it does not know of a change yet.
    for connecting in (connect, caught_up):
        if not unchanged:
            return False
        try:
            with connecting(repository) as client:
                changes = client.graph.content_graph(name).find_unpublished_changes()
        except TreeringError:
            # The command has the last word.
            return False
        changed = {each.node.id for each in changes}
        unchanged = [id_ for id_ in unchanged if id_ not in changed]
    for id_ in unchanged:
        warn(f"warning: {name} has no unpublished change of {id_!r}.")
    return unchanged == ids


def _send(
    command: c.Command,
    done: str,
    repository: str,
    author: str,
    dry_run: bool = False,
    selects_nothing: bool = False,
) -> None:
    with connect(repository, author) as client:
        # The stream, unlike a call's status, has room for every conflict.
        (outcome,) = client.send_all([Request([command], dry_run=dry_run)])
    if isinstance(outcome, TreeringError):
        raise outcome
    for conflict in outcome.skipped:
        say(f"{'would drop' if dry_run else 'dropped'}: {describe_conflict(conflict)}")
    name = command.workspace_name
    is_partial = isinstance(
        command, c.PublishIndividualNodesFromWorkspace | c.DiscardIndividualNodesFromWorkspace
    )
    if selects_nothing:
        say(f"Nothing was selected from {name}, so nothing was {done}.")
    elif dry_run:
        subject = f"The selection from {name}" if is_partial else name
        say(f"{subject} can be {done}; nothing was stored.")
    else:
        subject = f"the selection from {name}" if is_partial else name
        say(f"{done.capitalize()} {subject}, at position {outcome.position}.")


def describe_conflict(conflict: Conflict) -> str:
    if not conflict.command:
        return f"{conflict.error}: {conflict.message}"
    node = f" on {conflict.node_aggregate_id}" if conflict.node_aggregate_id else ""
    origin = f"by {conflict.author} (position {conflict.position})"
    return f"{conflict.command}{node} {origin}: {conflict.error}: {conflict.message}"
