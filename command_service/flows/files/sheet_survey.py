"""What calamine does not tell of a sheet.

It reads a cell that holds an error, or a formula that was never calculated, as an empty one. And it
takes memory for every cell up to the last, however few of them are filled.
"""

from __future__ import annotations

import io
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat
from zipfile import ZipFile

import xlrd

_Start = Callable[[str, dict[str, str]], None]


@dataclass
class Survey:
    rows: int = 0
    columns: int = 0
    # By line, why it cannot be a record.
    errors: dict[int, str] = field(default_factory=dict)


def survey_sheet(archive: ZipFile, name: str) -> Survey:
    book = next(
        (x["Target"] for x in _all(archive, "_rels/.rels") if x["Type"].endswith("officeDocument")),
        "",
    ).lstrip("/")
    folder, file = posixpath.split(book)
    ids = {x["name"]: x["id"] for x in _all(archive, book, "sheet")}
    targets = {x["Id"]: x["Target"] for x in _all(archive, f"{folder}/_rels/{file}.rels")}
    cells = _CellWalk()
    _walk(archive, posixpath.join(folder, targets[ids[name]]), cells.start, cells.text)
    cells.end_cell()
    return cells.survey


def survey_old_sheet(data: bytes, name: str) -> Survey:
    """Of an .xls file."""
    try:
        with xlrd.open_workbook(
            file_contents=data, logfile=io.StringIO(), on_demand=True, ragged_rows=True
        ) as book:
            sheet = book.sheet_by_name(name)
    # For a damaged file, xlrd raises whatever it runs into.
    except Exception as error:
        raise ValueError(error) from None
    survey = Survey(sheet.nrows, sheet.ncols)
    for index in range(sheet.nrows):
        if xlrd.XL_CELL_ERROR in (types := sheet.row_types(index)):
            column = types.index(xlrd.XL_CELL_ERROR)
            text = xlrd.error_text_from_code.get(sheet.cell_value(index, column), "#N/A")
            survey.errors[index + 1] = f"The cell in column {column + 1} holds the error {text}."
    return survey


def _all(archive: ZipFile, part: str, wanted: str = "Relationship") -> list[dict[str, str]]:
    """The attributes of each such element, by their names without prefixes."""
    found = []

    def start(name: str, attributes: dict[str, str]) -> None:
        if name == wanted:
            found.append({key.rpartition(":")[2]: value for key, value in attributes.items()})

    _walk(archive, part, start, None)
    return found


def _walk(archive: ZipFile, part: str, start: _Start, text: Callable[[str], None] | None) -> None:
    def refuse(*_: object) -> NoReturn:
        raise ValueError(f"{part} has a DTD")

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler = lambda name, attributes: start(name.rpartition(":")[2], attributes)
    parser.CharacterDataHandler = text
    with archive.open(posixpath.normpath(part).lstrip("/")) as file:
        parser.ParseFile(file)


class _CellWalk:
    def __init__(self) -> None:
        self.survey = Survey()
        self._row = self._column = 0
        # Of the cell in progress.
        self._type = self._element = self._value = ""
        self._has_formula = False

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self._element = name
        if name == "row":
            self.end_cell()
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif name == "c":
            self.end_cell()
            self._type, self._column = attributes.get("t", "n"), self._column + 1
            if place := attributes.get("r"):
                letters = place.rstrip("0123456789")
                self._row, self._column = int(place[len(letters) :]), _column_number(letters)
        elif name == "f":
            self._has_formula = True
        elif name in ("v", "is"):
            self.survey.rows = max(self.survey.rows, self._row)
            self.survey.columns = max(self.survey.columns, self._column)

    def text(self, text: str) -> None:
        if self._element == "v":
            self._value = self._value or text.strip()

    def end_cell(self) -> None:
        # A formula can give empty text, but no empty number.
        is_uncalculated = self._has_formula and self._type == "n" and not self._value
        if self._type == "e" or is_uncalculated:
            self.survey.errors[self._row] = f"The cell in column {self._column} holds " + (
                "a formula without a result. Open the workbook in Excel, and save it."
                if is_uncalculated
                else f"the error {self._value:.20}."
            )
        self._type, self._value, self._has_formula = "", "", False


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters[:4].upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number
