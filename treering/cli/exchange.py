"""`treering import` and `treering export`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from treering._wire.export_format import EVENTS_FILE, SITES_FILE, VARIANTS_FOLDER
from treering.cli.options import Repository, Workspace, connect, name_of, open_input
from treering.cli.output import progress, say, warn
from treering.client import export_files
from treering.errors import ServiceUnavailable, TreeringError
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE


def import_(
    file: Annotated[
        str,
        typer.Argument(
            metavar="PATH",
            help="Neos's export folder, or an events.jsonl file; - is standard input.",
        ),
    ],
    workspace: Workspace = LIVE,
    new_event_ids: Annotated[
        bool, typer.Option("--new-event-ids", help="Do not keep the file's.")
    ] = False,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Load an export into an empty root workspace, all or nothing."""
    stream = None if file != "-" and Path(file).is_dir() else open_input(file)
    with connect(repository) as client, progress("Importing") as report:
        try:
            if stream:
                sent = client.import_events(stream, workspace, new_event_ids, report)
            else:
                sent = client.import_folder(file, workspace, new_event_ids, report)
        except ServiceUnavailable:
            raise
        except TreeringError as refusal:
            refusal.message += " Nothing was imported."
            raise refusal.at(name_of(file)) from None
    say(f"Imported {sent.event_count:,} events into {workspace}, up to position {sent.position}.")
    if (path := Path(file)).name == EVENTS_FILE:
        for name in (SITES_FILE, VARIANTS_FOLDER):
            if path.with_name(name).exists():
                warn(f"warning: {name} was not read. To read it too, import the folder.")


def export(
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A file, replaced only when the export is whole. A folder, or a name that ends "
            "in /, also gets Neos's files for sites and assets. - is standard output.",
        ),
    ] = "-",
    workspace: Workspace = LIVE,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Write a root workspace's events as events.jsonl, which Neos reads too."""
    with connect(repository) as client, progress("Exporting") as report:

        def pieces() -> Iterator[bytes]:
            count = 0
            for data in client.export_events(workspace):
                yield data
                report(count := count + data.count(b"\n"), 0)

        if output == "-":
            for data in pieces():
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
        elif output.endswith(os.sep) or Path(output).is_dir():
            export_files.write_folder(pieces(), Path(output))
        else:
            export_files.write_file(pieces(), Path(output))
