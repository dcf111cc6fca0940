"""`treering assets`."""

from __future__ import annotations

from typing import Annotated

import typer

from treering.cli.options import At, Json, Repository, caught_up, reads_at
from treering.cli.output import say_json, say_table
from treering.client.assets import Assets
from treering.model.identifiers import DEFAULT_REPOSITORY


def assets(
    asset_ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ASSET]...", help="Default: all.")
    ] = None,
    workspace: Annotated[
        str,
        typer.Option(
            "--workspace", "-w", help="Default: each workspace, where it differs from its base."
        ),
    ] = "",
    at: At = None,
    json: Json = False,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Show where assets are used."""
    with caught_up(repository) as client:
        usages = Assets(reads_at(client, at)).each_usage(*asset_ids or (), workspace_name=workspace)
        if json:
            for usage in usages:
                say_json(usage)
            return
        say_table(
            ("ASSET", "WORKSPACE", "NODE", "ORIGIN", "PROPERTY"),
            (
                (x.asset_id, x.workspace_name, x.node_aggregate_id, x.origin, x.property_name)
                for x in usages
            ),
        )
