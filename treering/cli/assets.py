"""`treering assets` and `treering register-variant`."""

from __future__ import annotations

from typing import Annotated

import typer

from treering.cli.options import At, Author, Json, Repository, caught_up, connect, reads_at
from treering.cli.output import say, say_json, say_table
from treering.client.assets import Assets
from treering.model.assets import AssetUsage, AssetVariant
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
        say_table(("ASSET", "WORKSPACE", "NODE", "ORIGIN", "PROPERTY"), map(_row, usages))


def _row(usage: AssetUsage) -> tuple[object, ...]:
    through = f" (as {', '.join(usage.variant_ids)})" if usage.variant_ids else ""
    place = (usage.workspace_name, usage.node_aggregate_id, usage.origin)
    return (usage.asset_id, *place, usage.property_name + through)


def register_variant(
    variant: Annotated[str, typer.Argument(help="The id of a cropped image or the like.")],
    original: Annotated[str, typer.Argument(help="The id of the asset that it is made from.")],
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Make the use of an asset's variant count as use of its original."""
    with connect(repository, author) as client:
        sent = client.register_variants(
            AssetVariant(identifier=variant, original_asset_identifier=original)
        )
    say(f"{variant} is a variant of {original}, as of position {sent.position}.")
