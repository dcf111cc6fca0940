"""CSV as spreadsheets save it."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

from command_service.flows.files.cells import Cells
from command_service.flows.files.headers import has_columns
from command_service.flows.files.tables import SAMPLE_ROWS, Layout, read_table
from command_service.flows.files.text import RECORD_CHARACTERS, Row, Unreadable, lines_of

_SEPARATORS = (",", ";", "\t", "|")
# For a table of one column. No text holds it.
_NO_SEPARATOR = "\x1f"

csv.field_size_limit(max(csv.field_size_limit(), RECORD_CHARACTERS))


def read_csv(
    file: IO[bytes], encoding: str, separator: str | None, layout: Layout
) -> Iterator[Row]:
    lines = lines_of(file, encoding, newline="")
    first = next(lines, "")
    if hint := re.fullmatch(r'"?sep=([^"\r\n])"?[,;\s]*', first, re.IGNORECASE):
        separator, first = separator or hint[1], "\n"
    skipped = (layout.header_line or 1) - 1
    lines = islice(chain([first], lines), skipped, None)
    sample = list(islice(lines, SAMPLE_ROWS))
    rows = _split(chain(sample, lines), separator or _separator(sample, layout), skipped)
    return read_table(map(_require_closed_quotes, rows), layout)


def _split(lines: Iterable[str], separator: str, skipped: int = 0) -> Iterator[Cells]:
    latest = ""
    reader = csv.reader(
        (latest := each for each in lines),
        delimiter=separator,
        strict=True,
        skipinitialspace=separator != " ",
    )
    while True:
        line, cells, problem = skipped + reader.line_num + 1, [], ""
        try:
            cells = [each.strip().replace("\r\n", "\n") for each in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            problem = f"The quotes of this row are broken: {error}."
        may_be_prose = latest.count(separator) == latest.count(f"{separator} ")
        yield Cells(line, skipped + reader.line_num, cells, (), problem, may_be_prose)


def _require_closed_quotes(row: Cells) -> Cells:
    if row.error and row.last_line > row.line:
        raise Unreadable("A quote that opens here is not closed properly.", row.line)
    return row


def _separator(sample: list[str], layout: Layout) -> str:
    """The one that reveals the known columns, or else gives most rows the same width."""

    def fit(separator: str) -> tuple[bool, int]:
        rows = [each for each in _split(sample, separator) if each.filled]
        widths = Counter(len(each.cells) for each in rows if len(each.cells) > 1)
        if layout.header_line and not any(len(each.cells) > 1 for each in rows[:1]):
            return False, 0
        return any(has_columns(x, layout.columns) for x in rows), max(widths.values(), default=0)

    fits = {each: fit(each) for each in _SEPARATORS}
    best, second = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
    if fits[best] == fits[second] and fits[best][1]:
        problem = f"Both {best!r} and {second!r} could part the cells; set `separator`."
        raise Unreadable(problem, layout.header_line or 1)
    return _NO_SEPARATOR if layout.header_line and not fits[best][1] else best
