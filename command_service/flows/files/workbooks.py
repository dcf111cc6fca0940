"""One sheet of an Excel workbook, with dates and numbers as its cells hold them."""

from __future__ import annotations

import io
import zlib
from collections.abc import Iterator, Sequence
from datetime import date, time, timedelta
from itertools import islice
from typing import IO, Any
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from command_service.flows.files.cells import Cells
from command_service.flows.files.headers import has_columns
from command_service.flows.files.sheet_survey import Survey, survey_old_sheet, survey_sheet
from command_service.flows.files.tables import SAMPLE_ROWS, Layout, read_table
from command_service.flows.files.text import Row, Unreadable
from treering.limits import MIB
from treering.model.values import alternatives

# A sheet cannot be streamed, so these bound the memory that it takes.
_PACKED_BYTES = 50 * MIB
_UNPACKED_BYTES = 250 * MIB
_MOST_CELLS = 5_000_000
_INSTEAD = "Save the sheet as CSV."


def read_workbook(file: IO[bytes], wanted: str | int | None, layout: Layout) -> Iterator[Row]:
    data = io.BytesIO(file.read(_PACKED_BYTES + 1))
    if data.getbuffer().nbytes > _PACKED_BYTES:
        raise Unreadable(f"A workbook may have {_PACKED_BYTES // MIB} MiB. {_INSTEAD}")
    try:
        sheet, survey = _open(data, wanted, layout.columns)
    except PasswordError:
        raise Unreadable("This workbook has a password. Save it without one.") from None
    except (CalamineError, BadZipFile, zlib.error, expat.ExpatError, KeyError, ValueError) as error:
        problem = f"This is no whole workbook ({error!s:.100}). Save it again as .xlsx."
        raise Unreadable(problem) from None
    return read_table(_rows(sheet, survey), layout)


def _open(
    data: io.BytesIO, wanted: str | int | None, columns: Sequence[str]
) -> tuple[CalamineSheet, Survey]:
    archive = ZipFile(data) if is_zipfile(data) else None
    if archive and sum(each.file_size for each in archive.infolist()) > _UNPACKED_BYTES:
        raise Unreadable(f"Unpacked, a workbook may have {_UNPACKED_BYTES // MIB} MiB. {_INSTEAD}")
    data.seek(0)
    found: list[tuple[CalamineSheet, Survey]] = []
    with CalamineWorkbook.from_filelike(data) as workbook:
        names = _candidates(workbook, wanted)
        for name in names:
            survey = (
                survey_sheet(archive, name) if archive else survey_old_sheet(data.getvalue(), name)
            )
            if survey.rows * survey.columns > _MOST_CELLS:
                problem = f"The sheet {name!r} has {survey.rows:,} rows of {survey.columns} cells"
                raise Unreadable(f"{problem}, but may have {_MOST_CELLS:,} cells. {_INSTEAD}")
            sheet = workbook.get_sheet_by_name(name)
            if len(names) == 1 or _may_hold_records(sheet, columns):
                found.append((sheet, survey))
            if len(found) > 1:
                break
    if len(found) != 1:
        raise Unreadable(f"Set `sheet` to the one that has the records: {', '.join(names):.300}.")
    return found[0]


def _may_hold_records(sheet: CalamineSheet, columns: Sequence[str]) -> bool:
    top = sheet.start[0] if sheet.start else 0
    sample = islice(_rows(sheet, Survey()), top, top + SAMPLE_ROWS)
    return any(has_columns(each, columns) or not columns for each in sample)


def _candidates(workbook: CalamineWorkbook, wanted: str | int | None) -> list[str]:
    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    if wanted is None:
        return visible
    names = [each.name for each in sheets]
    named = [each for each in names if each.strip().casefold() == str(wanted).strip().casefold()]
    if found := named or (visible[wanted - 1 : wanted] if isinstance(wanted, int) else []):
        return found
    raise Unreadable(f"It has no `sheet` {wanted!r}.{alternatives(str(wanted), names)}")


def _rows(sheet: CalamineSheet, survey: Survey) -> Iterator[Cells]:
    left = sheet.start[1] if sheet.start else 0
    # A cell that is merged downwards holds its value for each of its rows.
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        merged.setdefault(top, []).append((column - left, bottom))
    carried: dict[int, tuple[int, Any]] = {}
    for index, held in enumerate(sheet.iter_rows()):
        values = [_value(each) for each in held]
        carried = {column: each for column, each in carried.items() if index <= each[0]}
        if any(each != "" for each in values):
            for column, (_, value) in carried.items():
                values[column] = value
        for column, bottom in merged.get(index, ()):
            if 0 <= column < len(values):
                carried[column] = bottom, values[column]
        line = index + 1
        yield Cells(line, line, list(map(str, values)), values, survey.errors.get(line, ""))


def _value(held: Any) -> Any:
    match held:
        case str():
            return held.strip().replace("\r\n", "\n")
        case float() if held.is_integer() and abs(held) < 1e15:
            return int(held)
        case date() | time():
            return held.isoformat()
        case timedelta():
            minutes, seconds = divmod(round(abs(held).total_seconds()), 60)
            return f"{'-' * (held < timedelta())}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return held
