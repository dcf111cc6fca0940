"""`treering schedule`, and the option `--at` of the commands that write."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
import typer

from treering.cli.options import Json, Repository, connect
from treering.cli.output import as_time, say, say_json, say_table, warn
from treering.errors import InvalidArgumentException
from treering.model.identifiers import DEFAULT_REPOSITORY
from treering.model.schedule import ScheduledRequest, ScheduleStatus, as_line

app = typer.Typer(
    help="List, show and cancel scheduled requests, and dismiss their refusals.",
    no_args_is_help=True,
)

Id = Annotated[str, typer.Argument(metavar="ID", help="The scheduled request.")]
When = Annotated[
    str | None,
    typer.Option(
        "--at",
        metavar="TIME",
        help="Schedule it for a time such as 2031-05-04T09:30Z. Without an offset, it is local.",
    ),
]


def time_to_run(text: str | None, dry_run: bool) -> datetime | None:
    if text is None:
        return None
    if dry_run:
        raise InvalidArgumentException("--at and --dry-run exclude each other.")
    try:
        time = datetime.fromisoformat(text.strip().upper())
        readings = {time.replace(fold=fold).astimezone(UTC) for fold in (0, 1)}
    except (ValueError, OverflowError):
        raise InvalidArgumentException(
            f"--at: {text!r:.40} is no time such as 2031-05-04T09:30+02:00."
        ) from None
    if len(readings) > 1:
        raise InvalidArgumentException(f"--at: The clocks change at {text}. Add its offset.")
    return readings.pop()


@app.command("list")
def list_(
    everything: Annotated[
        bool, typer.Option("--all", help="Also those that are done, canceled or dismissed.")
    ] = False,
    json: Json = False,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """List the requests that wait or were refused, in the order of their times."""
    statuses = () if everything else (ScheduleStatus.WAITING, ScheduleStatus.REFUSED)
    with connect(repository) as client:
        found = list(client.schedule.requests(*statuses, with_dismissed=everything))
    if json:
        return say_json(list(map(_as_json, found)))
    if not found:
        return warn("Nothing is scheduled.")
    rows = ((x.id, as_time(x.at), _outcome(x), x.author, x.summary) for x in found)
    return say_table(("id", "at", "status", "author", "request"), rows)


@app.command()
def show(id_: Id, json: Json = False, repository: Repository = DEFAULT_REPOSITORY) -> None:
    """Show a request with its commands, and why it was refused."""
    with connect(repository) as client:
        request = client.schedule.get(id_)
    if json:
        return say_json(_as_json(request))
    say(f"For {as_time(request.at)}, by {request.author}: {_outcome(request)}")
    if refusal := request.refusal:
        say(refusal.message)
        for each in refusal.conflicts:
            say(f"  {each.command} on {each.node_aggregate_id} by {each.author}: {each.message}")
        for violation in refusal.violations[1:] and refusal.violations:
            say(f"  {violation}")
    for command in request.commands:
        say_json(as_line(command))
    return None


@app.command()
def cancel(id_: Id, repository: Repository = DEFAULT_REPOSITORY) -> None:
    """Keep a waiting request from running."""
    with connect(repository) as client:
        request = client.schedule.cancel(id_)
    say(f"Canceled {request.summary}, which was for {as_time(request.at)}.")


@app.command()
def dismiss(
    id_: Id = "",
    everything: Annotated[bool, typer.Option("--all", help="All refusals.")] = False,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Mark a refusal as dealt with, so that `treering status` no longer reports it."""
    with connect(repository) as client:
        say(f"Refusals dismissed: {client.schedule.dismiss(id_, everything=everything)}.")


def _outcome(request: ScheduledRequest) -> str:
    if request.refusal:
        return f"{request.status} ({request.refusal.error})"
    return f"{request.status} (position {request.position})" if request.position else request.status


def _as_json(request: ScheduledRequest) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(request)
    return fields | {"commands": list(map(as_line, request.commands))}
