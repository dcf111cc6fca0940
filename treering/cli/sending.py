"""`treering send`."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from datetime import datetime
from typing import Annotated, Any

import typer

from treering._wire.json_lines import numbered_lines, parse_line
from treering.cli.options import Author, Repository, connect, name_of, open_input
from treering.cli.output import progress, say_json
from treering.cli.schedule import When, time_to_run
from treering.client import Client, Request, Sent
from treering.errors import InvalidArgumentException, ServiceUnavailable, TreeringError
from treering.model.commands import UnchangedSince, parse_command
from treering.model.identifiers import DEFAULT_REPOSITORY
from treering.model.record import Record
from treering.model.schedule import ScheduledRequest
from treering.model.values import parse, suggestion


class _Line(Record, frozen=True, kw_only=True):
    command: str
    fields: dict[str, Any]
    request_id: str | None = None
    author: str | None = None
    preconditions: list[UnchangedSince] | None = None
    dry_run: bool | None = None


def _read_line(text: str) -> _Line:
    """Other keys are ignored, unless one looks like a misspelt one of these."""
    plain = parse(parse_line(text), dict[str, Any])
    for key in plain.keys() - _Line.__struct_encode_fields__:
        if hint := suggestion(key, set(_Line.__struct_encode_fields__) - plain.keys()):
            raise InvalidArgumentException(f"The key {key!r} is unknown.{hint}")
    return parse(plain, _Line)


def _schedule_all(
    client: Client, requests: Iterable[Request | TreeringError], at: datetime, keep_going: bool
) -> Iterator[ScheduledRequest | TreeringError]:
    for each in requests:
        try:
            if isinstance(each, TreeringError):
                raise each
            if each.dry_run:
                raise InvalidArgumentException("A dry run cannot be scheduled.")
            yield client.schedule.send(
                *each.commands,
                at=at,
                request_id=each.id,
                author=each.author,
                preconditions=each.preconditions,
            )
        except ServiceUnavailable:
            raise
        except TreeringError as refusal:
            yield refusal
            if not keep_going:
                return


def send(
    file: Annotated[
        str, typer.Argument(help='Lines of {"command": NAME, "fields": {…}}; - is standard input.')
    ],
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="Go on after a refusal.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Try each line alone, and store nothing.")
    ] = False,
    at: When = None,
    author: Author = "",
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Send commands, one request for each line, and print each answer."""
    time = time_to_run(at, dry_run)
    line_numbers: deque[int] = deque()

    def requests(lines: Iterator[tuple[int, str]]) -> Iterator[Request | TreeringError]:
        for number, text in lines:
            line_numbers.append(number)
            try:
                line = _read_line(text)
                commands = [parse_command(line.command, line.fields)]
                yield Request(
                    commands,
                    line.request_id or "",
                    line.author or "",
                    line.preconditions or (),
                    dry_run or bool(line.dry_run),
                )
            except TreeringError as refusal:
                yield refusal

    # On a terminal the answers show the progress themselves.
    shown = nullcontext(lambda done, total: None) if sys.stdout.isatty() else progress("Sending")
    any_refused = False
    stream = open_input(file)
    with connect(repository, author) as client, shown as report:
        given = requests(numbered_lines(stream))
        outcomes: Iterable[Sent | ScheduledRequest | TreeringError] = (
            _schedule_all(client, given, time, keep_going)
            if time
            else client.send_all(given, keep_going)
        )
        for count, outcome in enumerate(outcomes, 1):
            number = line_numbers.popleft()
            answer: dict[str, Any]
            if isinstance(outcome, TreeringError):
                any_refused, message = True, f"{name_of(file)}, line {number}: {outcome}"
                answer = {"ok": False, "error": outcome.name, "message": message}
                answer |= {"conflicts": outcome.conflicts} if outcome.conflicts else {}
                answer |= {"violations": outcome.violations} if outcome.violations else {}
            elif isinstance(outcome, ScheduledRequest):
                answer = {"ok": True, "id": outcome.id, "at": outcome.at, "status": outcome.status}
            else:
                answer = {"ok": True, "position": outcome.position, "events": outcome.event_count}
                answer |= {"skipped": outcome.skipped} if outcome.skipped else {}
            say_json(answer, flush=True)
            report(count, 0)
    raise typer.Exit(int(any_refused))
