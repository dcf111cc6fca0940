"""CSV as spreadsheets save it. What cannot be told for sure is refused, not guessed."""

from __future__ import annotations

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise, zip_longest
from typing import NamedTuple

from command_service.flows.files.cells import (
    are_amounts,
    could_be_names,
    is_labelled_total,
    is_number_or_date,
    is_subtotal,
    stands_out,
)
from command_service.flows.files.text import RECORD_CHARACTERS, Row, Unreadable, folded

_SEPARATORS = (",", ";", "\t", "|")
_SAMPLE_LINES = 50
# A total may have notes below it.
_LAST_ROWS = 3
_TITLE_ROWS = 3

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
    body = _body(_split(rest, separator, header.last_line), header)
    for row, total in _without_footer(body, layout.footer_rows):
        yield Row(row.line, error=total) if total else _record(row, names, len(header.cells))


def _body(rows: Iterable[_Cells], header: _Cells) -> Iterator[_Cells]:
    for row in rows:
        if row.error and row.last_line > row.line:
            raise Unreadable("A quote that opens here is not closed properly.", row.line)
        if row.error or (row.filled and not _repeats(row, header)):
            yield row


def _without_footer(rows: Iterable[_Cells], footer: int | None) -> Iterator[tuple[_Cells, str]]:
    """Each row with the error that it is, if it looks like a total."""
    among_records = (
        "This looks like a total. Delete it, or set `footerRows` to 0 if it is a record."
    )
    held: deque[_Cells] = deque()
    has_first_cells = True
    for each in rows:
        held.append(each)
        if len(held) > (_LAST_ROWS if footer is None else footer):
            row = held.popleft()
            has_first_cells = has_first_cells and any(row.cells[:1])
            if footer is None:
                yield row, among_records if is_labelled_total(row.cells, False) else ""
            else:
                yield row, among_records if footer and is_subtotal(row.cells) else ""
    for index, row in enumerate(held if footer is None else ()):
        below = list(held)[index + 1 :]
        # Only notes and further totals follow a total.
        is_last = all(x.filled <= 1 or is_labelled_total(x.cells, True) for x in below)
        lacks_label = is_last and index > 0 and has_first_cells and not any(row.cells[:1])
        has_first_cells = has_first_cells and any(row.cells[:1])
        if is_labelled_total(row.cells, is_last) or (lacks_label and are_amounts(row.cells)):
            fix = f"Set `footerRows` to {len(below) + 1}, or to 0 if it is a record."
            yield row, f"This looks like a total. {fix}" if is_last else among_records
        else:
            yield row, ""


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
    length = Counter(len(each.cells) for each in reversed(rows)).most_common(1)[0][0]
    for index, row in enumerate(rows):
        below = rows[index + 1 :]
        is_set_apart = bool(below) and _has_gap(row, below[0])
        if row not in known and (
            (row.extent < width and (row.filled == 1 or is_set_apart))
            or (len(row.cells) == 1 < length and not is_number_or_date(row.cells[0]))
        ):
            continue
        if row.extent < width or any(map(is_number_or_date, row.cells)):
            raise Unreadable(
                "This may be the header, a title or a record. Set `headerLine` to the line that "
                "names the columns, and `separator` if it is unusual.",
                row.line,
            )
        if rival := _rival(row, below, width, length):
            raise Unreadable(
                f"This may be the header, or a title above the header in line {rival.line}. "
                "Set `headerLine` to the line that names the columns.",
                row.line,
            )
        return row
    return rows[0]


def _rival(first: _Cells, below: list[_Cells], width: int, length: int) -> _Cells | None:
    """A later row that looks like the header too, as happens below a title as wide as the table."""
    for index, row in enumerate(below[:_TITLE_ROWS]):
        records = below[index + 1 :]
        if not records or not could_be_names(row.cells):
            return None
        is_wider = first.filled == 1 < row.filled and len(row.cells) == length
        gaps = [_has_gap(*pair) for pair in pairwise([first, *below])]
        is_set_apart = index == 0 and gaps[0] and not any(gaps[1:])
        is_above_values = stands_out(row.cells, [each.cells for each in records])
        if row.filled >= width and (is_wider or is_set_apart or is_above_values):
            return row
    return None


def _has_gap(row: _Cells, following: _Cells) -> bool:
    return following.line > row.last_line + 1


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
        problem = f"Two columns are called {repeated[0]!r}; rename one."
        raise Unreadable(f"{problem} If this is not the header, set `headerLine`.", header.line)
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
