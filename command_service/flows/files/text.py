"""The lines of a file, and what can be wrong with them."""

from __future__ import annotations

import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

from treering.limits import MIB

RECORD_CHARACTERS = 4 * MIB

_UNDECODED = re.compile("[\udc80-\udcff]")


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


def lines_of(file: IO[bytes], encoding: str, newline: str | None = None) -> Iterator[str]:
    text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline=newline)
    wrong = f"This is not {encoding}. Set the option `encoding`, such as cp1252 or utf-16."
    number = 0
    try:
        while line := text.readline(RECORD_CHARACTERS + 1):
            number += 1
            if number == 1:
                _require_no_other_format(line)
            if _UNDECODED.search(line) or (number == 1 and "\0" in line):
                raise Unreadable(wrong, number)
            if len(line) > RECORD_CHARACTERS:
                raise Unreadable(f"A line may have {RECORD_CHARACTERS:,} characters.", number)
            yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise Unreadable(wrong) from None


def _require_no_other_format(first_line: str) -> None:
    if first_line.startswith("PK\x03\x04"):
        raise Unreadable("This is a workbook or a ZIP archive. Save it as CSV, or unpack it.")
    if first_line.startswith("\xef\xbb\xbf"):
        raise Unreadable("This file is marked as UTF-8. Set the option `encoding` to utf-8.")


def whole_text(file: IO[bytes], encoding: str) -> str:
    text = io.StringIO()
    for line in lines_of(file, encoding):
        text.write(line)
        require_one_record(text.tell())
    return text.getvalue()


def require_one_record(size: int) -> None:
    if size > RECORD_CHARACTERS:
        raise Unreadable(
            f"This file is one record, and may have {RECORD_CHARACTERS:,} characters. "
            "Send many records as CSV or JSON Lines."
        )


def folded(name: str) -> str:
    """Equal for "Order Date", "order_date" and "orderDate"."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name)).casefold()
