"""What the cells of a row look like: values, names of columns, or a total."""

from __future__ import annotations

import re
from collections.abc import Sequence

_AMOUNT = re.compile(r"[-+(\u2212]?[$€£¥]? ?-?\d[\d.,'\u2019\s]*[$€£¥%]?\)?")
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,/: -]*")
_ADDRESS = re.compile(r"[^@\s]+@\w[^@\s]*|https?://\S+")
_NOTHING = re.compile(r"[-\u2013\u2014?]*|n/?a|null|none|unknown|tbd", re.IGNORECASE)
_TOTAL = (
    r"((grand|sub|sous)[ -]?)?(totals?|totale|totaal|totalt)|sum|summa|somme"
    r"|(gesamt|zwischen)?summe|gesamt(ergebnis)?"
)
_TOTAL_ALONE = re.compile(rf"({_TOTAL}) ?:?", re.IGNORECASE)
_TOTAL_IN_WORDS = re.compile(rf"\b({_TOTAL})\b", re.IGNORECASE)
_SUBTOTAL = re.compile(r"(sub|sous|zwischen)", re.IGNORECASE)
# A digit in a value is common, so only that many of them make a pattern.
_CODES = 3


def is_number_or_date(cell: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(cell))


def _is_value(cell: str) -> bool:
    return is_number_or_date(cell) or bool(_AMOUNT.fullmatch(cell) or _ADDRESS.fullmatch(cell))


def could_be_names(cells: Sequence[str]) -> bool:
    filled = [each for each in cells if each]
    is_distinct = len(set(filled)) == len(filled)
    return is_distinct and not any(_is_value(x) or _NOTHING.fullmatch(x) for x in filled)


def stands_out(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether it has a word above a column of numbers, dates, addresses or codes."""
    records = [each for each in below if not is_labelled_total(each, is_near_end=True)]
    for index, cell in enumerate(cells):
        column = [x[index] for x in records if index < len(x) and not _NOTHING.fullmatch(x[index])]
        are_codes = len(column) >= _CODES and all(map(_has_digit, column)) and not _has_digit(cell)
        if cell and column and (are_codes or all(map(_is_value, column))):
            return True
    return False


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def is_labelled_total(cells: Sequence[str], is_near_end: bool) -> bool:
    """Among the records, the label must be the word alone: "Total Care" may be a product."""
    label = next(filter(None, cells), "")
    if not (_TOTAL_IN_WORDS.search(label) if is_near_end else _TOTAL_ALONE.fullmatch(label)):
        return False
    rest = cells[cells.index(label) + 1 :]
    has_gaps = not all(cells)
    if is_near_end and has_gaps and _TOTAL_ALONE.fullmatch(label):
        return True
    return are_amounts(rest)


def is_subtotal(cells: Sequence[str]) -> bool:
    label = next(filter(None, cells), "")
    return bool(_SUBTOTAL.match(label)) and is_labelled_total(cells, is_near_end=False)


def are_amounts(cells: Sequence[str]) -> bool:
    filled = [each for each in cells if not _NOTHING.fullmatch(each)]
    return bool(filled) and all(map(_AMOUNT.fullmatch, filled))
