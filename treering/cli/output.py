"""Results go to standard output, all else to standard error; control characters are escaped."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import msgspec

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(text: str) -> str:
    return _CONTROL.sub(lambda found: f"\\u{ord(found.group()):04x}", text)


def say(line: str, flush: bool = False) -> None:
    sys.stdout.buffer.write(escaped(line).encode() + b"\n")
    if flush or sys.stdout.isatty():
        sys.stdout.buffer.flush()


def warn(line: str) -> None:
    sys.stdout.buffer.flush()
    print(escaped(line), file=sys.stderr, flush=True)


def say_json(value: Any, flush: bool = False) -> None:
    say(msgspec.json.format(msgspec.json.encode(value), indent=0).decode(), flush)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *([escaped(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def as_time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}Z"


def local_time(moment: datetime) -> str:
    return moment.astimezone().isoformat(" ", "seconds")


def some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], object]]:
    """A bar on a terminal; elsewhere a line every few seconds."""
    if not sys.stderr.isatty():
        yield _line_by_line(description)
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


def _line_by_line(description: str) -> Callable[[int, int], None]:
    last = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= 2:
            last = time.monotonic()
            warn(f"{description}: {done:,}" + (f" of {total:,}" if total else ""))

    return report
