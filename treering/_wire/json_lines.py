"""Files with one JSON value on each line."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import IO, Any

import msgspec

from treering import limits
from treering.errors import InvalidArgumentException, LimitExceeded

# Room for the largest request or event with its characters escaped.
LINE_LENGTH = 3 * limits.REQUEST_BYTES


def numbered_lines(file: IO[bytes]) -> Iterator[tuple[int, str]]:
    """Those that are not blank. Of an overlong line, only the start is kept."""
    # Bytes that are not UTF-8 are carried along, so that `parse_line` can refuse their line alone.
    text = io.TextIOWrapper(file, "utf-8-sig", errors="surrogateescape")
    try:
        for number, line in enumerate(iter(lambda: text.readline(LINE_LENGTH + 1), ""), 1):
            if not line.isspace():
                yield number, line
            while len(line) > LINE_LENGTH and not line.endswith("\n"):
                line = text.readline(LINE_LENGTH + 1)
    finally:
        if not file.closed:
            text.detach()


def parse_line(line: str) -> Any:
    if len(line) > LINE_LENGTH:
        raise LimitExceeded(f"A line may have {LINE_LENGTH // limits.MIB} MiB at most.")
    try:
        return msgspec.json.decode(line.strip())
    except UnicodeEncodeError as error:
        # A file may end in the middle of a character.
        if error.end == len(line):
            raise InvalidArgumentException("This line is cut off, or not UTF-8.") from None
        raise InvalidArgumentException("This is not UTF-8; save the file so.") from None
    except msgspec.DecodeError as error:
        is_cut = "truncated" in str(error)
        cause = "This one is cut off, or goes on in the next line" if is_cut else str(error)
        raise InvalidArgumentException(f"Expected one JSON object on each line. {cause}.") from None
    except RecursionError:
        raise LimitExceeded(f"A value may be nested {limits.VALUE_DEPTH} deep at most.") from None
