"""Which row of a table names its columns. Where that is in doubt, the table is refused."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from command_service.flows.files.cells import Cells, is_labelled_total, is_nothing, is_value
from command_service.flows.files.text import Unreadable, folded

_TITLE_ROWS = 5
_USUAL_NAME = re.compile(
    r"(\w+[ _])?(id|name)|sku|code|key|product|title|description|price|date|e-?mail|city|country",
    re.IGNORECASE,
)


def has_columns(row: Cells, columns: Sequence[str]) -> bool:
    return bool(columns) and {*map(folded, columns)} <= {*map(folded, row.cells)}


def find_header(rows: list[Cells], columns: Sequence[str]) -> int:
    """The first row that has the known columns, or else the first as wide as the table."""
    extent = _usual(each.extent for each in rows)
    has_several = _usual(len(each.cells) for each in rows) > 1

    def is_wide(row: Cells) -> bool:
        return row.extent >= extent and (len(row.cells) > 1 or not has_several)

    known = [i for i, row in enumerate(rows) if has_columns(row, columns)]
    # A title may hold a known name too, as in "Date;2031-05-04".
    naming = [i for i in known if rows[i].filled > 1 and _could_be_names(rows[i])]
    wide = [i for i in known or range(len(rows)) if is_wide(rows[i])]
    index = (naming or wide or known or [0])[0]
    above, header = rows[:index], rows[index]
    below = [each for each in rows[index + 1 :] if not each.repeats(header)]
    if known:
        is_sure = is_wide(header)
    else:
        is_sure = not _may_be_record(header, below) and not _has_rival(header, below)
        is_sure = is_sure and (not above or _is_header_below_title(above, header, below))
    if not is_sure or any(_may_belong(each, above[-1], header, below) for each in above):
        raise Unreadable(
            "This may be the header, a title or a record. Set `headerLine` to the line that "
            "names the columns.",
            rows[0].line,
        )
    return index


def _usual(numbers: Iterable[int]) -> int:
    return max((count, number) for number, count in Counter(numbers).items())[1]


def _may_belong(row: Cells, last_above: Cells, header: Cells, below: list[Cells]) -> bool:
    """Whether a row above the header could be one of its records, as after sorting a file."""
    if row.error or len(row.cells) < header.extent or row.extent > len(header.cells):
        return bool(row.error)
    if last_above.has_gap_before(header):
        return row.filled >= header.filled > 1
    if header.filled == 1 and (
        _has_digit("".join(row.cells)) or not _is_above_values(header, below)
    ):
        return True
    return row.filled > 1 or any(map(is_value, row.cells))


def _is_header_below_title(above: list[Cells], header: Cells, below: list[Cells]) -> bool:
    """What looks like a title may be the header itself, of one column whose values hold commas."""
    is_set_apart = _is_set_apart(above[-1], [header, *below])
    several = [each for each in above if each.filled > 1]
    if len(above) > _TITLE_ROWS or len(several) > is_set_apart or not _could_be_names(header):
        return False
    stands_out = _is_above_values(header, below) or (is_set_apart and not several)
    return _has_usual_name(header) or (stands_out and not header.may_be_prose)


def _has_rival(first: Cells, below: list[Cells]) -> bool:
    """Whether a later row looks like the header too, as below a title as wide as the table."""
    for index, row in enumerate(below[:_TITLE_ROWS]):
        if not (records := below[index + 1 :]) or not _could_be_names(row):
            return False
        is_fuller = first.filled < row.filled and len(row.cells) == len(first.cells)
        is_set_apart = index == 0 and _is_set_apart(first, below)
        is_wide = row.filled >= _usual(each.filled for each in records)
        is_named = _has_usual_name(row) and not _has_usual_name(first)
        if is_wide and (is_fuller or is_set_apart or is_named or _is_above_values(row, records)):
            return True
    return False


def _is_set_apart(row: Cells, table: list[Cells]) -> bool:
    """By an empty row, unless those stand between the next rows too."""
    return row.has_gap_before(table[0]) and not any(
        one.has_gap_before(other) for one, other in pairwise(table[:2])
    )


def _has_usual_name(row: Cells) -> bool:
    return any(map(_USUAL_NAME.fullmatch, row.cells))


def _could_be_names(row: Cells) -> bool:
    filled = [each for each in row.cells if each]
    return len({*filled}) == len(filled) and not any(is_value(x) or is_nothing(x) for x in filled)


def _columns(row: Cells, below: list[Cells]) -> list[tuple[str, list[str]]]:
    """Each of the row's cells with the values below it, if there are any."""
    records = [each.cells for each in below if not is_labelled_total(each.cells, True)]
    found = (
        (cell, [x[index] for x in records if index < len(x) and not is_nothing(x[index])])
        for index, cell in enumerate(row.cells)
    )
    return [(cell, column) for cell, column in found if cell and column]


def _may_be_record(row: Cells, below: list[Cells]) -> bool:
    """It has a value, a cell that comes again in its column, or a code like those below it."""

    def is_alike(cell: str, column: list[str]) -> bool:
        return cell in column or (_has_digit(cell) and {*map(_shape, column)} == {_shape(cell)})

    return any(map(is_value, row.cells)) or any(is_alike(*each) for each in _columns(row, below))


def _is_above_values(row: Cells, below: list[Cells]) -> bool:
    """Whether it has a word above a column of numbers, dates, addresses or codes."""

    def are_codes(column: list[str]) -> bool:
        return len(column) > 1 and all(_has_digit(x) and " " not in x for x in column)

    return any(
        all(map(is_value, column)) or (are_codes(column) and not _has_digit(cell))
        for cell, column in _columns(row, below)
    )


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell))
