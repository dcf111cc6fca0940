"""Files with one JSON value on each line."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from typing import IO, Any

import msgspec

from treering import limits
from treering.errors import InvalidArgumentException, LimitExceeded

# Room for the largest request or event with each character escaped.
_LINE_BYTES = 3 * limits.REQUEST_BYTES


def numbered_lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Those that are not blank. Of an overlong line, only the start is kept."""
    number = 0
    while line := file.readline(_LINE_BYTES + 1):
        number += 1
        if len(line) > _LINE_BYTES:
            yield number, line
            while line and not line.endswith(b"\n"):
                line = file.readline(_LINE_BYTES)
        elif line := line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, line


def parse_line(line: bytes) -> Any:
    if len(line) > _LINE_BYTES:
        raise LimitExceeded(f"A line may have {_LINE_BYTES // limits.MIB} MiB at most.")
    try:
        return msgspec.json.decode(line.decode())
    except UnicodeDecodeError:
        raise InvalidArgumentException("This is not UTF-8; save the file so.") from None
    except msgspec.DecodeError as error:
        cause = "It is cut off" if "truncated" in str(error) else str(error)
        raise InvalidArgumentException(f"Expected one JSON object on each line. {cause}.") from None
    except RecursionError:
        raise LimitExceeded(f"A value may be nested {limits.VALUE_DEPTH} deep at most.") from None
