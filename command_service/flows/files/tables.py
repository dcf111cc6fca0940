"""From the rows of a table to its records. A row in doubt fails, and never vanishes."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from command_service.flows.files.cells import Cells, are_amounts, is_labelled_total, is_value
from command_service.flows.files.headers import find_header
from command_service.flows.files.text import Row, Unreadable, folded

SAMPLE_ROWS = 50
# A total may have notes below it.
_LAST_ROWS = 3
_IF_RECORD = "Delete it, or set `footerRows` to 0 if it is a record."


@dataclass(frozen=True)
class Layout:
    header_line: int | None = None
    footer_rows: int | None = None
    # Columns that must be there, in the spelling that records get. Others are lower-cased.
    columns: Sequence[str] = ()


def read_table(rows: Iterable[Cells], layout: Layout) -> Iterator[Row]:
    rows = (x for x in rows if x.line >= (layout.header_line or 1) and (x.filled or x.error))
    if not (sample := list(islice(rows, SAMPLE_ROWS))):
        where = " from its `headerLine` on" if layout.header_line else ""
        raise Unreadable(f"The table is empty{where}: it has no header.")
    index = 0 if layout.header_line else find_header(sample, layout.columns)
    header = sample[index]
    names = _names(header, layout)
    if sample[index + 1 :] and sample[index + 1].is_ruler:
        index += 1
    # Some programs end every record with a separator. In a single row, a cell too many has more
    # likely pushed an empty one over the edge.
    lengths = Counter(len(each.cells) for each in sample[index + 1 :])
    width = max([len(header.cells), *(n for n in lengths if 2 * lengths[n] > lengths.total())])
    # As where several exports have been pasted together. A lone word could be a record.
    body: Iterable[Cells] = (
        each
        for each in chain(sample[index + 1 :], rows)
        if each.cells != header.cells or header.filled == 1
    )
    if layout.footer_rows != 0:
        body = _in_one_order(body, header)
    for row, doubt in _without_footer(body, header, layout.footer_rows):
        yield Row(row.line, error=doubt) if doubt else _record(row, names, width)


def _names(header: Cells, layout: Layout) -> list[str]:
    spelling = {folded(each): each for each in layout.columns}
    names = [
        spelling.get(folded(cell)) or " ".join(cell.lower().split())
        for cell in header.cells[: header.extent]
    ]
    problem = header.error
    if not problem and (absent := [each for each in layout.columns if each not in names]):
        problem = f"The header has no column {absent[0]!r}, only {', '.join(names):.300}."
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        problem = problem or f"Two columns are called {repeated[0]!r:.80}; rename one."
    if problem:
        raise Unreadable(f"{problem} If this is not the header, set `headerLine`.", header.line)
    return names


def _in_one_order(rows: Iterable[Cells], header: Cells) -> Iterator[Cells]:
    """Below a second header with other columns, each value would go under a wrong name."""
    # Years and the like may be values too.
    names = {each.casefold() for each in header.cells if each and not is_value(each)}
    for row in rows:
        shared = len(names.intersection(map(str.casefold, row.cells)))
        if shared > max(1, len(names) / 2) and not row.repeats(header):
            raise Unreadable(
                "This looks like the header of a second table, with other columns. Give that "
                "a file of its own, or set `footerRows` to 0 if this is a record.",
                row.line,
            )
        yield row


def _without_footer(
    rows: Iterable[Cells], header: Cells, footer: int | None
) -> Iterator[tuple[Cells, str]]:
    """Each row, with the reason to doubt that it is a record."""
    held: deque[Cells] = deque()
    previous, is_regular = header, True
    for each in rows:
        held.append(each)
        if len(held) > (_LAST_ROWS if footer is None else footer):
            row = held.popleft()
            yield row, "" if footer == 0 else _doubt(row, header)
            previous, is_regular = row, is_regular and _is_regular(row, previous)
    if footer is not None:
        # Whoever has counted an empty row into the footer must not lose a record for it.
        if len(held) > 1 and is_regular and _ends_records(held[0], previous, held[1], header):
            problem = "This looks like a record, but is one of the `footerRows`."
            yield held[0], f"{problem} Empty rows do not count among those."
        return
    while held:
        row = held.popleft()
        # Only notes and further totals follow a total.
        is_last = all(x.filled <= 1 or is_labelled_total(x.cells, True) for x in held)
        stands_out = is_regular and previous is not header and not _is_regular(row, previous)
        if is_last and _may_be_footer(row, header, stands_out):
            fix = f"Set `footerRows` to {len(held) + 1}, or to 0 if it is a record."
            yield row, f"This looks like a total or a note. {fix}"
        else:
            yield row, _doubt(row, header)
            previous, is_regular = row, is_regular and _is_regular(row, previous)


def _is_regular(row: Cells, previous: Cells) -> bool:
    """It follows at once, and begins in the same column or before."""
    begins_later = any(previous.cells[:1]) and not any(row.cells[:1])
    return not previous.has_gap_before(row) and not begins_later


def _ends_records(row: Cells, previous: Cells, following: Cells, header: Cells) -> bool:
    is_last_of_block = _is_regular(row, previous) and row.has_gap_before(following)
    return (
        is_last_of_block and row.filled >= header.filled and not is_labelled_total(row.cells, True)
    )


def _may_be_footer(row: Cells, header: Cells, stands_out: bool) -> bool:
    is_note = row.filled == 1 < header.filled
    has_gaps = row.filled < header.filled
    return is_labelled_total(row.cells, True) or (
        stands_out and (is_note or (has_gaps and are_amounts(row.cells)))
    )


def _doubt(row: Cells, header: Cells) -> str:
    if row.repeats(header):
        return f"This looks like the header again. {_IF_RECORD}"
    return f"This looks like a total. {_IF_RECORD}" if is_labelled_total(row.cells, False) else ""


def _record(row: Cells, names: list[str], width: int) -> Row:
    values = row.values or row.cells
    record = dict(zip(names, values, strict=False))
    if row.error:
        return Row(row.line, error=row.error, guesses=(record,))
    if not len(names) <= len(values) <= width or row.extent > len(names):
        count = row.extent if row.extent > len(names) else len(values)
        problem = f"This row has {count} cell{'s' * (count > 1)}, but the header has {len(names)}."
        problem += " If it is a note at the end, set `footerRows`." if count == 1 else ""
        padding = [""] * (width - len(names))
        from_the_right = dict(zip(reversed(names + padding), reversed(values), strict=False))
        return Row(row.line, error=problem, guesses=(record, from_the_right))
    if "" in record and any(cell for name, cell in zip(names, row.cells, strict=False) if not name):
        problem = "This row has a value in a column without a name; name the column."
        return Row(row.line, error=problem, guesses=(record,))
    record.pop("", None)
    return Row(row.line, record)
