"""A row of a table, and what its cells look like: values, names of columns, or a total."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_AMOUNT = re.compile(r"[-+(\u2212]?[$€£¥]? ?-?\d[\d.,'\u2019\s]*([$€£¥%]|[A-Z]{3})?\)?")
_VALUE = re.compile(
    rf"{_AMOUNT.pattern}|\d[\d.,/:TZ+ -]*|[^@\s]+@\w[^@\s]*|https?://\S+|(?i:true|false)"
)
_NOTHING = re.compile(r"[-\u2013\u2014?]*|n/?a|null|none|unknown|tbd", re.IGNORECASE)
_TOTAL = (
    r"((grand|sub|sous)[ -]?)?(totals?|totale|totaal|totalt)|sum|summa|somme"
    r"|(gesamt|zwischen)?summe|gesamt(ergebnis)?"
)
_TOTAL_ALONE = re.compile(rf"({_TOTAL}) ?:?", re.IGNORECASE)
_TOTAL_IN_WORDS = re.compile(rf"\b({_TOTAL})\b", re.IGNORECASE)


class Cells(NamedTuple):
    line: int
    last_line: int
    cells: list[str]
    # What a record gets for each cell, if not its text.
    values: Sequence[Any] = ()
    error: str = ""
    # Each separator has a space after it, as the commas of a sentence have.
    may_be_prose: bool = False

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def extent(self) -> int:
        return max((index + 1 for index, cell in enumerate(self.cells) if cell), default=0)

    def has_gap_before(self, following: Cells) -> bool:
        return following.line > self.last_line + 1

    @property
    def is_ruler(self) -> bool:
        """As the shells of databases draw below the header."""
        return {*"".join(self.cells)} == {"-"} and "---" in " ".join(self.cells)

    def repeats(self, header: Cells) -> bool:
        own, names = self.cells[: self.extent], header.cells[: header.extent]
        return len(own) == len(names) and all(
            cell.casefold() == name.casefold() for cell, name in zip(own, names, strict=True)
        )


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell))


def is_nothing(cell: str) -> bool:
    return bool(_NOTHING.fullmatch(cell))


def is_labelled_total(cells: Sequence[str], is_near_end: bool) -> bool:
    """Among the records, the label must be the word alone: "Total Care" may be a product."""
    label = next(filter(None, cells), "")
    if not (_TOTAL_IN_WORDS.search(label) if is_near_end else _TOTAL_ALONE.fullmatch(label)):
        return False
    if is_near_end and not all(cells) and _TOTAL_ALONE.fullmatch(label):
        return True
    return are_amounts(cells[cells.index(label) + 1 :])


def are_amounts(cells: Sequence[str]) -> bool:
    filled = [each for each in cells if not is_nothing(each)]
    return bool(filled) and all(map(_AMOUNT.fullmatch, filled))
