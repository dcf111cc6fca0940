"""The options that client commands share, and connecting with them."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import IO, Annotated, Any

import msgspec
import typer

from treering.cli.output import warn
from treering.client import CatchUpHadErrors, Client, Reads
from treering.errors import InvalidArgumentException, ServiceUnavailable
from treering.model.points import Point
from treering.model.values import parse, storable

_PATIENCE_SECONDS = 5

Repository = Annotated[str, typer.Option("--repository", "-r", envvar="TREERING_REPOSITORY")]
Workspace = Annotated[str, typer.Option("--workspace", "-w")]
Author = Annotated[str, typer.Option(envvar="TREERING_AUTHOR", help="Recorded in the events.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the outcome, and store nothing.")]
PointOption = Annotated[
    str | None,
    typer.Option(
        "--point", metavar="JSON", help='Such as {"language": "en"}. Default: the first point.'
    ),
]
At = Annotated[
    str | None,
    typer.Option(
        metavar="POSITION", help="Read the past: a position, or a time such as 2031-05-04T09:30Z."
    ),
]


def connect(repository: str, author: str = "") -> Client:
    # A person would rather hear at once that nothing is running.
    return Client(repository=storable(repository), author=author, retry_seconds=0)


@contextmanager
def caught_up(repository: str, author: str = "") -> Iterator[Client]:
    """A client whose reads show all that was written before, or else a warning."""
    with connect(repository, author) as client:
        try:
            head = client.head()
        except ServiceUnavailable as absence:
            client.wait_for(0)
            warn(f"warning: The newest changes may be missing. {absence}")
        else:
            try:
                with notice_if_slow(
                    f"Waiting for the worker to reach position {head}; see `treering status`."
                ):
                    client.wait_for(head)
            except CatchUpHadErrors as errors:
                for failure in errors.failures:
                    warn(f"warning: A subscription is behind. {failure}")
        yield client


@contextmanager
def notice_if_slow(message: str) -> Iterator[None]:
    timer = threading.Timer(_PATIENCE_SECONDS, warn, [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def reads_at(client: Client, at: str | None) -> Reads:
    if at is None:
        return client.reads()
    when = position_or_time(at)
    if isinstance(when, int) and when > (head := _head(client)):
        raise InvalidArgumentException(f"--at: The log ends at position {head}.")
    return client.reads(when)


def position_or_time(at: str) -> int | datetime:
    if re.fullmatch("[0-9]{1,18}", at):
        return int(at)
    try:
        return datetime.fromisoformat(at).astimezone()
    except (ValueError, OverflowError):
        raise InvalidArgumentException(
            f"--at: {at!r:.40} is neither a position nor a time."
        ) from None


def _head(client: Client) -> int:
    try:
        return client.head()
    except ServiceUnavailable:
        (reads := client.reads()).list_points()
        return reads.position or 0


def json_option(name: str, text: str, expected: Any) -> Any:
    try:
        return parse(storable(msgspec.json.decode(storable(text))), expected)
    except (msgspec.DecodeError, RecursionError) as error:
        example = ' A point looks like {"language": "en"}.' if expected is Point else ""
        problem = f"{name}: {text!r} is not valid JSON: {error}.{example}"
        raise InvalidArgumentException(problem) from None
    except InvalidArgumentException as error:
        raise error.at(name) from None


def chosen_point(reads: Reads, text: str | None) -> Point:
    allowed = reads.list_points()
    point: Point = json_option("--point", text, Point) if text else next(iter(allowed), Point())
    if point not in allowed:
        listed = ", ".join(map(str, allowed[:10]))
        warn(f"warning: {point} is not among the configured points: {listed}")
    return point


def open_input(file: str) -> IO[bytes]:
    """`-` is standard input. It stays open until the exit, for a thread may still be reading."""
    try:
        # Not `sys.stdin` itself, whose lock the interpreter wants when it exits.
        return open(sys.stdin.fileno() if file == "-" else file, "rb", closefd=file != "-")
    except OSError as error:
        raise InvalidArgumentException(f"{file}: {error.strerror}.") from None


def name_of(file: str) -> str:
    return "standard input" if file == "-" else file
