"""CSV as spreadsheets save it. What cannot be told for sure is refused, not guessed."""

from __future__ import annotations

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from command_service.flows.files.text import RECORD_CHARACTERS, Row, Unreadable, folded

_SEPARATORS = (",", ";", "\t", "|")
_SAMPLE_LINES = 50
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,/: -]*")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), RECORD_CHARACTERS))


@dataclass(frozen=True)
class Layout:
    separator: str | None = None
    header_line: int | None = None
    footer_rows: int | None = None
    # Columns that must be there, in the spelling that records get. Others are lower-cased.
    columns: Sequence[str] = ()


class _Cells(NamedTuple):
    line: int
    cells: list[str]
    error: str = ""
    last_line: int = 0

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def extent(self) -> int:
        return max((index + 1 for index, cell in enumerate(self.cells) if cell), default=0)


def read_table(lines: Iterator[str], layout: Layout) -> Iterator[Row]:
    skipped = (layout.header_line or 1) - 1
    sample = list(islice(lines, skipped, skipped + _SAMPLE_LINES))
    separator = layout.separator
    if sample and (hint := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', sample[0])):
        separator, sample[0] = separator or hint[1], "\n"
    separator = separator or _separator(sample, layout)
    rows = [each for each in _split(sample, separator, skipped) if each.filled]
    if not rows:
        raise Unreadable("The file is empty: it has no header.")
    header = rows[0] if layout.header_line else _header(rows, layout)
    names = _names(header, layout)
    rest = chain(sample[header.last_line - skipped :], lines)
    # The last rows are held back, because they may be a footer.
    held: deque[_Cells] = deque()
    for row in _split(rest, separator, header.last_line):
        if row.error and row.last_line > row.line:
            raise Unreadable("A quote that opens here is not closed properly.", row.line)
        if row.error or (row.filled and not _repeats(row, header)):
            held.append(row)
        if len(held) > (1 if layout.footer_rows is None else layout.footer_rows):
            yield _record(held.popleft(), names, len(header.cells))
    if held and layout.footer_rows is None:
        last = held.pop()
        if 0 < last.filled < len(names) and _TOTAL.fullmatch(next(filter(None, last.cells))):
            problem = "This looks like a total. Set `footerRows` to 1, or to 0 if it is a record."
            yield Row(last.line, error=problem)
        else:
            yield _record(last, names, len(header.cells))


def _split(lines: Iterable[str], separator: str, skipped: int = 0) -> Iterator[_Cells]:
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=separator != " ")
    while True:
        line, cells, problem = skipped + reader.line_num + 1, [], ""
        try:
            cells = [each.strip() for each in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            problem = str(error)
        yield _Cells(line, cells, problem, skipped + reader.line_num)


def _separator(sample: list[str], layout: Layout) -> str:
    """The one that reveals the known columns, or else gives most rows the same width."""

    def fit(separator: str) -> tuple[bool, int, int]:
        rows = [each for each in _split(sample, separator) if each.filled]
        widths = Counter(len(each.cells) for each in rows if len(each.cells) > 1)
        count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
        return any(_has_columns(each, layout) for each in rows), count, width

    fits = {each: fit(each) for each in _SEPARATORS}
    best, second = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
    if fits[best] == fits[second] and fits[best][1]:
        raise Unreadable(f"Both {best!r} and {second!r} could part the cells; set `separator`.")
    return best


def _has_columns(row: _Cells, layout: Layout) -> bool:
    return bool(layout.columns) and {*map(folded, layout.columns)} <= {*map(folded, row.cells)}


def _repeats(row: _Cells, header: _Cells) -> bool:
    """As where several exports have been pasted together."""
    pairs = zip_longest(row.cells, header.cells, fillvalue="")
    return all(cell.casefold() == name.casefold() for cell, name in pairs)


def _header(rows: list[_Cells], layout: Layout) -> _Cells:
    """Above it may stand a title: single cells, or narrow rows that an empty one sets apart."""
    width = Counter(each.extent for each in reversed(rows)).most_common(1)[0][0]
    known = [each for each in rows if _has_columns(each, layout)]
    if header := next((each for each in known if each.extent >= width), None):
        return header
    for row, following in zip(rows, [*rows[1:], None], strict=True):
        is_set_apart = following is not None and following.line > row.last_line + 1
        if row.extent < width and (row.filled == 1 or is_set_apart) and row not in known:
            continue
        if row.extent < width or any(map(_NUMBER_OR_DATE.fullmatch, row.cells)):
            raise Unreadable(
                "This may be the header, a title or a record. Set `headerLine` to the line that "
                "names the columns, and `separator` if it is unusual.",
                row.line,
            )
        return row
    return rows[0]


def _names(header: _Cells, layout: Layout) -> list[str]:
    spelling = {folded(each): each for each in layout.columns}
    names = [
        spelling.get(folded(cell)) or " ".join(cell.lower().split())
        for cell in header.cells[: header.extent]
    ]
    if absent := [each for each in layout.columns if each not in names]:
        problem = f"The header has no column {absent[0]!r}, only {', '.join(names):.300}."
        raise Unreadable(f"{problem} If this is not the header, set `headerLine`.", header.line)
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise Unreadable(f"Two columns are called {repeated[0]!r}; rename one.", header.line)
    return names


def _record(row: _Cells, names: list[str], width: int) -> Row:
    if row.error:
        return Row(row.line, error=f"The quotes of this row are broken: {row.error}.")
    cells = [each.replace("\r\n", "\n") for each in row.cells]
    record = dict(zip(names, cells, strict=False))
    if len(cells) < len(names) or row.extent > len(names):
        problem = f"This row has {len(cells)} cells, but the header has {len(names)}."
        padding = [""] * (width - len(names))
        from_the_right = dict(zip(reversed(names + padding), reversed(cells), strict=False))
        return Row(row.line, error=problem, guesses=(record, from_the_right))
    if "" in record and any(cell for name, cell in zip(names, cells, strict=False) if not name):
        problem = "This row has a value in a column without a name; name the column."
        return Row(row.line, error=problem, guesses=(record,))
    record.pop("", None)
    return Row(row.line, record)
