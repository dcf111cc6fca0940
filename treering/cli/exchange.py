"""`treering import` and `treering export`."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from treering.cli.options import Repository, Workspace, connect, name_of, open_input
from treering.cli.output import progress, say
from treering.errors import ServiceUnavailable, TreeringError
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE


def import_(
    file: Annotated[str, typer.Argument(help="An events.jsonl file; - is standard input.")],
    workspace: Workspace = LIVE,
    new_event_ids: Annotated[
        bool, typer.Option("--new-event-ids", help="Do not keep the file's.")
    ] = False,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Load an export into an empty root workspace, all or nothing."""
    stream = open_input(file)
    with connect(repository) as client, progress("Importing") as report:
        try:
            sent = client.import_events(stream, workspace, new_event_ids, report)
        except ServiceUnavailable:
            raise
        except TreeringError as refusal:
            refusal.message += " Nothing was imported."
            raise refusal.at(name_of(file)) from None
    say(f"Imported {sent.event_count:,} events into {workspace}, up to position {sent.position}.")


def export(workspace: Workspace = LIVE, repository: Repository = DEFAULT_REPOSITORY) -> None:
    """Write a root workspace's events to standard output, as events.jsonl."""
    count = 0
    with connect(repository) as client, progress("Exporting") as report:
        for data in client.export_events(workspace):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
            report(count := count + data.count(b"\n"), 0)
