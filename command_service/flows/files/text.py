"""The lines of a file, and what can be wrong with them."""

from __future__ import annotations

import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

from treering.limits import MIB

RECORD_CHARACTERS = 4 * MIB
TOO_LARGE = f"A record may have {RECORD_CHARACTERS:,} characters."
# What a streaming parser is given at once.
PIECE = 64 * 1024


class Row(NamedTuple):
    """A record, or the reason why there is none."""

    # Where it begins, or 0 for a whole file.
    line: int
    record: Any = None
    error: str = ""
    # What a broken row may have meant. Good only for telling which record it is about.
    guesses: Sequence[Any] = ()


class Unreadable(Exception):
    """Nothing of the file can be trusted."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


def pieces_of(
    file: IO[bytes], encoding: str, size: int = PIECE, newline: str | None = None
) -> Iterator[tuple[int, str]]:
    """Each line with its number. A line that is longer than `size` comes in several pieces."""
    text = io.TextIOWrapper(file, encoding, newline=newline)
    number, begins_line = 1, True
    try:
        while piece := text.readline(size):
            yield number, piece.removeprefix("\ufeff") if begins_line else piece
            begins_line = piece.endswith(("\n", "\r"))
            number += begins_line
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            # The wrapper decodes ahead of the line that is asked for.
            number += error.object.count(b"\n", 0, error.start)
        problem = f"This is not {encoding}. Set the option `encoding`, such as cp1252 or utf-16."
        raise Unreadable(problem, number) from None


def lines_of(file: IO[bytes], encoding: str, newline: str | None = None) -> Iterator[str]:
    for number, line in pieces_of(file, encoding, RECORD_CHARACTERS + 2, newline):
        if len(line) > RECORD_CHARACTERS:
            raise Unreadable(f"A line may have {RECORD_CHARACTERS:,} characters.", number)
        yield line


def whole_text(file: IO[bytes], encoding: str) -> str:
    text = io.StringIO()
    for _, piece in pieces_of(file, encoding):
        text.write(piece)
        require_one_record(text.tell())
    return text.getvalue()


def require_one_record(size: int) -> None:
    if size > RECORD_CHARACTERS:
        raise Unreadable(
            f"This file is one record, and may have {RECORD_CHARACTERS:,} characters. "
            "If it is JSON or XML that holds many, set `recordPath`."
        )


def names_in(path: str) -> tuple[str, ...]:
    """Of `feed.items`, `/feed/items` or `$.feed.items[*]`. Only slashes let a name hold dots."""
    path = re.sub(r"\A[$@](?![^./\[])|\[\*?\]", "", path)
    return tuple(filter(None, path.split("/" if "/" in path else ".")))


def folded(name: str) -> str:
    """Equal for "Order Date", "order_date" and "orderDate"."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name)).casefold()
