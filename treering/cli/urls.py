"""`treering urls`, and the part of `treering check` that is about URLs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated

import typer

from treering.cli.options import Json, Repository, Workspace, caught_up, json_option
from treering.cli.output import say, say_json, say_table, warn
from treering.client import Client
from treering.client.urls import RemoteUrls
from treering.errors import InvalidArgumentException
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE
from treering.model.nodes import Violation
from treering.model.points import Point
from treering.model.subscriptions import SubscriptionStatus
from treering.model.urls import Outcome, Page, Resolution
from treering.model.values import storable


def urls(
    url: Annotated[str | None, typer.Argument(help="Resolve this URL or path.")] = None,
    node: Annotated[
        str | None, typer.Option(metavar="ID", help="List this page's translations.")
    ] = None,
    site: Annotated[str, typer.Option(help="Default: the host's, or the default site.")] = "",
    point: Annotated[
        str | None, typer.Option(metavar="JSON", help="List only the pages at this point.")
    ] = None,
    hidden: Annotated[bool, typer.Option("--hidden", help="Include disabled pages.")] = False,
    json: Json = False,
    workspace: Workspace = LIVE,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """List a site's URLs or a page's translations, or resolve a URL. Exits 1 if it is not found."""
    if url is not None and (node or point):
        raise InvalidArgumentException("A URL names its page and point; leave out the options.")
    at = json_option("--point", point, Point) if point else None
    with caught_up(repository) as client:
        reads = client.urls.in_workspace(storable(workspace), hidden).reads()
        if url is not None:
            _say_resolution(reads, reads.resolve_url(storable(url), storable(site)), json)
        elif node:
            pages = reads.find_translations(storable(node))
            _say_pages(reads, [each for each in pages if at in (None, each.point)], json)
        else:
            _say_pages(reads, reads.list_urls(storable(site), at), json)


def _read_info(reads: RemoteUrls) -> dict[str, object]:
    return {"position": reads.position, "cacheTags": reads.cache_tags}


def _say_resolution(reads: RemoteUrls, found: Resolution, json: bool) -> None:
    if json:
        say_json(_read_info(reads) | {"resolution": found})
    elif found.location:
        say(f"{found.outcome}: {found.location}")
    elif found.page and found.outcome is Outcome.PAGE:
        say(f"page: {found.page.node_aggregate_id} at {found.page.point}")
    else:
        say(f"not found: {found.problem}" if found.problem else "not found")
    raise typer.Exit(int(found.outcome is Outcome.NOT_FOUND))


def _say_pages(reads: RemoteUrls, pages: list[Page], json: bool) -> None:
    if json:
        say_json(_read_info(reads) | {"pages": pages})
    else:
        rows = ((x.url, x.node_aggregate_id, x.node_type_name, _notes(x)) for x in pages)
        say_table(("url", "node", "type", "notes"), rows)


def _notes(page: Page) -> str:
    shortcut = page.target_mode and f"shortcut to {page.target or page.target_mode}"
    return ", ".join(filter(None, ("hidden" if page.is_hidden else None, shortcut)))


def url_conflicts(
    client: Client, workspace_names: Iterable[str], position: int | None
) -> dict[str, list[Violation]]:
    """By workspace. A subscription that is not running must not hold up the rest of a check."""
    from treering._server.config.routing import URLS

    status = next((each.status for each in client.subscriptions() if each.name == URLS), None)
    if status is SubscriptionStatus.ACTIVE:
        reads = client.urls.reads(position)
        return {name: reads.in_workspace(name).find_url_conflicts() for name in workspace_names}
    if status not in (None, SubscriptionStatus.DETACHED):
        warn(f"warning: URLs were not checked, because {URLS} is not active.")
    return {}
