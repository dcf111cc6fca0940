"""`treering erase`."""

from __future__ import annotations

from typing import Annotated

import typer

from treering.cli.options import Author, DryRun, Json, Repository, connect, notice_if_slow
from treering.cli.output import say, say_json, say_table, warn
from treering.client import CatchUpHadErrors, Client, Sent
from treering.errors import PositionNotReached, ServiceUnavailable
from treering.model.erasure import ErasureReport
from treering.model.identifiers import DEFAULT_REPOSITORY


def erase(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. The log keeps this.")],
    node: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A node aggregate. May be repeated.")
    ] = None,
    property_: Annotated[
        list[str] | None,
        typer.Option("--property", metavar="NAME", help="May be repeated. Default: all."),
    ] = None,
    author_name: Annotated[
        str, typer.Option(metavar="NAME", help="An author whose name is to go.")
    ] = "",
    dry_run: DryRun = False,
    json: Json = False,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Remove nodes' values or an author's name from all history, for good."""
    with connect(repository, author) as client:
        report = client.erase(
            nodes=node or (),
            properties=property_ or (),
            author_name=author_name,
            reason=reason,
            dry_run=dry_run,
            wait=False,
        )
        if json:
            say_json(report)
        else:
            _describe(report, dry_run)
        if not dry_run:
            _wait_for_worker(client, report)


def _describe(report: ErasureReport, dry_run: bool) -> None:
    if report.nodes:
        rows = (
            (x.node_aggregate_id, x.reached_through, ", ".join(x.properties)) for x in report.nodes
        )
        say_table(("NODE", "THROUGH", "PROPERTIES"), rows)
    for notice in report.notices:
        say(notice)
    counts = (
        f"nodes: {report.node_count:,}, events: {report.rewritten_events:,}, "
        f"other records: {report.other_records:,}"
    )
    if dry_run:
        say(f"Would erase from {counts}, and from the worker's copies, queue and errors.")
    else:
        say(f"Erased from {counts}. Position {report.position} tells of it.")
    if not report.rewritten_events:
        warn("warning: No event holds any of it.")


def _wait_for_worker(client: Client, report: ErasureReport) -> None:
    later = "warning: The worker erases its copies when it has caught up."
    try:
        with notice_if_slow("Waiting for the worker to erase its copies; see `treering status`."):
            client.wait_for(Sent(report.position, 1, stamp=report.stamp))
    except (ServiceUnavailable, PositionNotReached) as absence:
        warn(f"{later} {absence}")
    except CatchUpHadErrors as errors:
        for failure in errors.failures:
            warn(f"warning: A hook or projection may still hold the values. {failure}")
        # A hook's tables are its own, but a parked projection has not erased anything yet.
        if any(not x.hook or x.position != report.position for x in errors.failures):
            raise typer.Exit(1) from None
