"""`treering migrate`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from treering import migrations
from treering._wire.secrecy import masked
from treering.cli.options import Author, Json, Repository, Workspace
from treering.cli.output import as_time, progress, say, say_json, say_table, warn
from treering.client import Client
from treering.errors import TreeringError
from treering.migrations import Difference, Outcome, Report, Status
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE
from treering.model.values import brief, storable


def migrate(
    path: Annotated[Path | None, typer.Argument(help="A migration file, or a folder.")] = None,
    workspace: Workspace = LIVE,
    target_workspace: Annotated[
        str | None, typer.Option(help="The draft to write. Default: migration-VERSION-WORKSPACE.")
    ] = None,
    no_publish: Annotated[
        bool, typer.Option("--no-publish", help="Leave it in that draft, for review.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Even if it has warnings, or drops points.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the counts and a diff, and store nothing.")
    ] = False,
    status: Annotated[
        bool, typer.Option("--status", help="List which have run, and run none.")
    ] = False,
    json: Json = False,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Run a migration file, or those of a folder that have not run yet."""
    # Unlike other commands it waits for a service that is restarting, since it may run for minutes.
    with _refusals(json), Client(repository=storable(repository), author=author) as client:
        if status:
            return _say_status(migrations.status(client, path, workspace), json)
        if path is None:
            raise typer.BadParameter("Name a migration file or a folder.")
        with _lagging_drafts() as lagging, progress("Migrating") as report:

            def on_report(each: Report) -> None:
                if each.outcome is not Outcome.ALREADY_RAN:
                    lagging[:] = each.lagging_drafts
                _say_report(each, workspace, json, path.is_dir())

            reports = migrations.run(
                client,
                path,
                workspace,
                target_workspace_name=target_workspace,
                publish=not no_publish,
                force=force,
                dry_run=dry_run,
                on_progress=report,
                on_note=lambda text: _say_lines(text, aside=json),
                on_report=on_report,
            )
    if json:
        say_json({"ok": True, "migrations": reports})
    elif path.is_dir() and all(each.outcome is Outcome.ALREADY_RAN for each in reports):
        say(f"Nothing to do: {workspace} has had all {len(reports):,} migrations in {path}.")
    return None


@contextmanager
def _refusals(json: bool) -> Iterator[None]:
    try:
        yield
    except TreeringError as error:
        if not json:
            raise error.at(error.name) from None
        say_json({"ok": False, "error": error.name, "message": masked(error.message)})
        raise typer.Exit(1) from None


@contextmanager
def _lagging_drafts() -> Iterator[list[str]]:
    """They are named at the end, since a later file may resolve an earlier one's conflicts."""
    names: list[str] = []
    try:
        yield names
    finally:
        for name in names:
            warn(
                f"warning: The draft {name} has conflicts, and gets the migration once they are "
                f"resolved. See them with `treering workspace rebase {name} --dry-run`."
            )


def _say_lines(text: str, aside: bool) -> None:
    for line in text.splitlines():
        if aside or text.startswith("warning: "):
            warn(line)
        else:
            say(line, flush=True)


def _say_report(report: Report, workspace: str, json: bool, is_of_folder: bool) -> None:
    if json or (is_of_folder and report.outcome is Outcome.ALREADY_RAN):
        return
    _say_differences(report)
    for number, count in enumerate(report.matches, 1):
        say(f"  Step {number} matches: {count:,}")
    for name, count in report.commands.items():
        say(f"  {name}: {count:,}")
    for name, count in report.amended.items():
        say(f"  Aggregates that editors have changed in {name}: {count:,}")
    target = report.target_workspace_name
    outcomes = {
        Outcome.PUBLISHED: f"Published to {workspace}.",
        Outcome.STAGED: f"Review it with `treering workspace diff {target}`. To publish it, run "
        "this again without --no-publish.",
        Outcome.DRY_RUN: "Nothing was stored.",
        Outcome.ALREADY_RAN: f"{workspace} has had the migration {report.version} already.",
    }
    say(outcomes[report.outcome], flush=True)


def _say_differences(report: Report) -> None:
    for heading, differences in groupby(report.differences, _heading):
        say(f"  {heading}")
        for each in differences:
            values = [brief(x) for x in (each.before, each.after) if x is not None]
            if not each.name.startswith("("):
                values = [brief(each.before), brief(each.after)]
            say(f"      {each.name}: {' → '.join(values)}" if values else f"      {each.name}")
    if more := report.difference_count - len(report.differences):
        say(f"  … and {more:,} more differences. --no-publish gives a draft with all of them.")


def _heading(difference: Difference) -> str:
    parts = difference.workspace_name, difference.node_aggregate_id, difference.origin
    return "  ".join(str(each) for each in parts if each)


def _say_status(found: list[Status], json: bool) -> None:
    if json:
        say_json(found)
    else:
        rows = ((x.version, _state(x), x.comments.partition("\n")[0]) for x in found)
        say_table(("version", "state", "comments"), rows)


def _state(status: Status) -> str:
    if status.ran_at is None:
        return f"pending, staged in {status.staged_in}" if status.staged_in else "pending"
    return f"ran {as_time(status.ran_at)}" + ", changed since" * status.was_changed
