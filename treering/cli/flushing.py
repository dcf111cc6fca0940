"""`treering flush` and `treering flushes`."""

from __future__ import annotations

from typing import Annotated

import typer

from treering.cli.options import Json, Repository, caught_up
from treering.cli.output import say, say_json
from treering.model.identifiers import DEFAULT_REPOSITORY


def flush(
    tag: Annotated[list[str] | None, typer.Option(help="A cache tag.")] = None,
    node: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="All that shows this node.")
    ] = None,
    asset: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="All nodes that use this asset.")
    ] = None,
    everything: Annotated[bool, typer.Option("--everything")] = False,
    workspace: Annotated[
        str, typer.Option("--workspace", "-w", help="For nodes and assets. Default: all.")
    ] = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Tell caches to drop entries. Tags, nodes and assets can be given several times."""
    with caught_up(repository) as client:
        count = client.flush(
            tags=tag or (),
            nodes=node or (),
            assets=asset or (),
            workspace_name=workspace,
            everything=everything,
        )
    if everything:
        say("Flushed everything.")
    elif count:
        say(f"Flushed {count:,} tag{'s' * (count > 1)}.")
    else:
        say("Nothing to flush: no node matches.")


def flushes(
    json: Json = False,
    after: Annotated[
        int,
        typer.Option(metavar="POSITION", min=0, max=2**62, help="Only above this log position."),
    ] = 0,
    follow: Annotated[bool, typer.Option("--follow", help="Keep printing new ones.")] = False,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Show which cache tags were flushed."""
    with caught_up(repository) as client:
        for flush in client.flushes(after_position=after, follow=follow):
            if json:
                say_json(
                    {"sequence": flush.sequence, "position": flush.position, "tags": flush.tags},
                    follow,
                )
            else:
                say(
                    f"#{flush.sequence} at position {flush.position}: {' '.join(flush.tags)}",
                    follow,
                )
