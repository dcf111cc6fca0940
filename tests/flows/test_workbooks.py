import io
from datetime import date, datetime, time, timedelta
from pathlib import Path

import pytest
import xlsxwriter

from command_service.flows.files.tables import Layout
from command_service.flows.files.text import Unreadable
from command_service.flows.files.workbooks import read_workbook
from tests.flows.shop import flow, ingest, mapping

FORMATS = {date: "d.m.yy", datetime: "d.m.yy h:mm", time: "h:mm", timedelta: "[h]:mm", float: "0"}


def workbook(edit=lambda sheet: None, options=None, **sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True} | (options or {})) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for line, row in enumerate(rows):
                for column, value in enumerate(row):
                    style = book.add_format({"num_format": FORMATS.get(type(value), "General")})
                    sheet.write(line, column, value, style)
        edit(sheet)
    return file.getvalue()


def rows_of(data, sheet=None, **layout):
    return list(read_workbook(io.BytesIO(data), sheet, Layout(**layout)))


@pytest.mark.parametrize("options", [{}, {"date_1904": True}])
def test_dates_and_numbers_arrive_as_their_cells_hold_them(options):
    held = [7, 1.234, "007", True, date(2031, 5, 4), datetime.fromisoformat("2031-05-04 09:30")]
    held += [time(9, 30), timedelta(hours=30), None]
    data = workbook(options=options, Orders=[[], [*"abcdefghi"], held])
    (row,) = rows_of(data)
    assert (row.line, type(row.record["a"])) == (3, int)
    assert list(row.record.values()) == [
        *(7, 1.234, "007", True),
        *("2031-05-04", "2031-05-04T09:30:00", "09:30:00", "30:00:00", ""),
    ]


def test_a_sheet_has_titles_and_totals_like_any_table():
    table = [["Orders"], [], [None, "Item", "Price"], [None, "Lamp", 5], [None, "Total", 5]]
    data = workbook(Orders=table)
    lamp, total = rows_of(data)
    assert (lamp.line, lamp.record) == (4, {"item": "Lamp", "price": 5})
    assert "`footerRows` to 1" in total.error
    assert rows_of(data, header_line=3, footer_rows=1) == [lamp]


def test_of_several_sheets_one_must_be_named():
    data = workbook(May=[["id"], [1]], June=[["id"], [2]])
    for wanted in ("June", "june", 2):
        assert rows_of(data, wanted)[0].record == {"id": 2}
    for wanted, cause in [(None, "`sheet` .*: May, June"), ("Juni", "'June'")]:
        with pytest.raises(Unreadable, match=cause):
            rows_of(data, wanted)
    with_notes = workbook(Notes=[["Read me"]], May=[["id"], [1]])
    assert rows_of(with_notes, columns=["id"])[0].record == {"id": 1}
    hidden = workbook(lambda sheet: sheet.hide(), May=[["id"], [1]], Empty=[], Lists=[["x"]])
    assert rows_of(hidden)[0].record == {"id": 1}


def test_a_cell_without_a_value_is_not_taken_for_an_empty_one():
    def edit(sheet):
        for line, result in enumerate(["#N/A", "", 5], start=1):
            sheet.write_formula(line, 1, "=Prices!A1", None, result)

    error, uncalculated, right = rows_of(workbook(edit, Orders=[["id", "price"], [1], [2], [3]]))
    assert (error.line, error.error) == (2, "The cell in column 2 holds the error #N/A.")
    assert "formula without a result" in uncalculated.error
    assert right.record == {"id": 3, "price": 5}


def test_an_error_fails_its_row_in_the_old_format_too():
    error, right = rows_of(Path(__file__).with_name("error_cell.xls").read_bytes())
    assert (error.line, error.error) == (3, "The cell in column 2 holds the error #N/A.")
    assert right.record == {"id": 2, "price": 5}


def test_a_cell_that_is_merged_downwards_counts_for_each_row():
    table = [["id", "group"], [1], [2], [3]]
    data = workbook(lambda sheet: sheet.merge_range(1, 1, 2, 1, "Lamps"), Orders=table)
    assert [each.record["group"] for each in rows_of(data)] == ["Lamps", "Lamps", ""]


def test_what_is_no_workbook_or_too_large_is_refused():
    whole = workbook(Orders=[["id"], [1]])
    far = workbook(lambda sheet: sheet.write(1_000_000, 90, "x"), Orders=[["id"]])
    for data, cause in [(b"id\n1\n", "no whole"), (whole[:-99], "no whole"), (far, "5,000,000")]:
        with pytest.raises(Unreadable, match=cause):
            rows_of(data)


def test_a_workbook_is_mapped_without_options_for_its_dates_and_numbers(open_shop):
    products = mapping("Shop:Product", {"sku": "id", "price": "price", "since": "since"})
    shop = open_shop(load=flow(ingest(sourceFormat="excel", sheet="Products"), products))
    data = workbook(
        Notes=[["x"]], Products=[["ID", "Price", "Since"], [7, 1.234, date(2031, 5, 4)]]
    )
    assert shop.errors(shop.flows.run("load", [shop.file(data, "shop.xlsx")])) == []
    properties = shop.visible()["/7.json"].properties
    assert [properties[each] for each in ("sku", "price", "since")] == [
        *("7", 1.234, "2031-05-04T00:00:00+00:00")
    ]
