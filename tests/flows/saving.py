"""One table, as people and programs ordinarily save it."""

import csv
import io
import json
from datetime import date
from xml.sax.saxutils import escape

import xlsxwriter


def saved(random, columns, rows):
    """The file's name, its bytes, and the options of the step that reads it."""
    columns, rows = random.sample(columns, len(columns)), random.sample(rows, len(rows))
    save = random.choice([_csv, _csv, _csv, _workbook, _json_lines, _json_feed, _xml_feed])
    return save(random, columns, [[row[name] for name in columns] for row in rows])


def _sheet(random, columns, rows):
    spell = random.choice([str, str.upper, str.title])
    title = random.choice([[], [], [["Product list"]], [["Product list"], []]])
    rows = list(rows)
    if random.random() < 0.3:
        rows.insert(random.randint(0, len(rows)), [])
    return [*title, [spell(each) for each in columns], *rows]


def _csv(random, columns, rows):
    mark, dates = random.choice(".,"), random.choice(["%Y-%m-%d", "%d.%m.%Y", "%B %d, %Y"])

    def cell(value):
        if isinstance(value, float):
            return f"{value:.2f}".replace(".", mark)
        return value.strftime(dates) if isinstance(value, date) else value

    text = io.StringIO()
    csv.writer(
        text,
        delimiter=random.choice(",;\t|"),
        lineterminator=random.choice(["\n", "\r\n"]),
        quoting=random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows([cell(each) for each in row] for row in _sheet(random, columns, rows))
    whole = random.choice([text.getvalue(), text.getvalue().rstrip("\r\n")])
    encoding, named = random.choice([("utf-8", None), ("utf-8-sig", None), ("cp1252", "cp1252")])
    return "data.csv", whole.encode(encoding), {"encoding": named} if named else {}


def _workbook(random, columns, rows):
    file = io.BytesIO()
    options = {"in_memory": True, "default_date_format": "dd/mm/yyyy", "strings_to_formulas": False}
    with xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        for line, row in enumerate(_sheet(random, columns, rows)):
            sheet.write_row(line, 0, row)
    return "data.xlsx", file.getvalue(), {"sourceFormat": "excel"}


def _as_json(random, value, **options):
    return json.dumps(value, default=str, ensure_ascii=random.random() < 0.5, **options)


def _json_lines(random, columns, rows):
    lines = (_as_json(random, dict(zip(columns, row, strict=True))) for row in rows)
    return (
        "data.jsonl",
        random.choice(["\n", "\r\n"]).join(lines).encode(),
        {"sourceFormat": "jsonl"},
    )


def _json_feed(random, columns, rows):
    records = [dict(zip(columns, row, strict=True)) for row in rows]
    path, feed = random.choice([("$", records), ("data.items", {"data": {"items": records}})])
    text = _as_json(random, feed, indent=random.choice([None, 2]))
    return "data.json", text.encode(), {"sourceFormat": "json", "recordPath": path}


def _xml_feed(random, columns, rows):
    def element(name, value):
        return f"<{name}/>" if value is None else f"<{name}>{escape(str(value))}</{name}>"

    gap, encoding = random.choice(["", "\n  "]), random.choice(["utf-8", "iso-8859-1"])
    items = (f"<item>{gap.join(map(element, columns, row))}</item>" for row in rows)
    text = f'<?xml version="1.0" encoding="{encoding}"?>\n<feed>{gap.join(items)}</feed>'
    return "data.xml", text.encode(encoding), {"sourceFormat": "xml", "recordPath": "feed.item"}
