import io

import pytest

from command_service.flows.files import documents
from command_service.flows.files.tables import Layout, read_table
from command_service.flows.files.text import Unreadable, lines_of

CLEAN = "id,city,note\n1,Malmö,first\n2,Lyon,second\n"
RECORDS = [
    {"id": "1", "city": "Malmö", "note": "first"},
    {"id": "2", "city": "Lyon", "note": "second"},
]


def table(text, encoding="utf-8", **layout):
    data = text if isinstance(text, bytes) else text.encode(encoding)
    return list(read_table(lines_of(io.BytesIO(data), encoding, newline=""), Layout(**layout)))


@pytest.mark.parametrize("columns", [(), ("id",)])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("id,city", "ID,City"),
        "\ufeff" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Orders in May\n" + CLEAN,
        "Orders, all of May;;\n;;\n" + CLEAN.replace(",", ";"),
        "Exported,2031-05-04\n\n" + CLEAN,
        CLEAN + "id,city,note\n",
        CLEAN + "ID,City,Note,\n",
    ],
)
def test_a_table_as_spreadsheets_save_it_gives_the_clean_records(text, columns):
    assert [each.record for each in table(text, columns=columns)] == RECORDS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encoding_is_an_option(encoding):
    assert [each.record for each in table(CLEAN, encoding)] == RECORDS
    with pytest.raises(Unreadable, match="`encoding`"):
        table(CLEAN.encode(encoding))


def test_a_file_that_is_marked_as_utf_8_is_not_read_in_another_encoding():
    with pytest.raises(Unreadable, match="`encoding` to utf-8"):
        table(CLEAN.encode("utf-8-sig"), "cp1252")


def test_a_workbook_is_not_taken_for_text_in_another_encoding():
    with pytest.raises(Unreadable, match="workbook"):
        table(b"PK\x03\x04\x14\x00\xff")


def test_named_columns_keep_their_spelling():
    assert table("Order Date\nx\n", columns=["orderDate"])[0].record == {"orderDate": "x"}


def test_a_broken_row_fails_alone_and_lines_count_quoted_breaks():
    rows = table('id,note\r\n1,"a\r\nb"\r\n2\r\n3,"c"d\r\n4,e,f\r\n5,g\r\n6,h\r\n')
    assert [each.line for each in rows if each.error] == [4, 5, 6]
    assert [(x.line, x.record["note"]) for x in rows if x.record] == [
        (2, "a\nb"),
        (7, "g"),
        (8, "h"),
    ]


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("a,b;c\n1,2;3\n", "`separator`", 0),
        ("Exported,today\n" + CLEAN, "`headerLine`", 1),
        ("Orders,All stores,Draft\n" + CLEAN, "`headerLine`", 1),
        ("Orders,Orders,Orders\n" + CLEAN, "`headerLine`", 1),
        ("Orders,May\nname,price\nLamp,$5\nTotal,$5\n", "`headerLine`", 1),
        ("Staff,North\n\nname,city\nAnn,Lyon\nBo,Graz\n", "`headerLine`", 1),
        ("Orders\nid\n1\n2\n", "`headerLine`", 1),
        ("Orders, all of May\nid\n1\n2\n", "`headerLine`", 1),
        ("Subscribers\nemail\na@example.com\n", "`headerLine`", 1),
        ("Products\nsku\nA-1\nA-2\nB-7\n", "`headerLine`", 1),
        ("Cities\n\nname\nLyon\nGraz\n", "`headerLine`", 1),
        ("Orders,\nid,note\n1,\n2,\n3,\n", "`headerLine`", 1),
        ("1,Lyon\n2,Graz\n", "`headerLine`", 1),
        ("id,ID\n1,2\n", "Two columns", 1),
        ('id,note\n1,x\n2,"open\n3,y\n', "not closed", 3),
        ("\n", "empty", 0),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(text, cause, line):
    with pytest.raises(Unreadable, match=cause) as refusal:
        table(text)
    assert refusal.value.line == line


def test_options_settle_what_is_ambiguous():
    assert [x.record for x in table("Exported,today\n" + CLEAN, header_line=2)] == RECORDS
    assert table("a,b;c\n1,2;3\n", separator=";")[0].record == {"a,b": "1,2", "c": "3"}


def test_a_broken_json_line_fails_alone():
    file = io.BytesIO(b'\xef\xbb\xbf{"a": 1}\r\n\n{"a":\n{"a": 1, "a": 2}\n{"a": 3}')
    rows = list(documents.read_json_lines(file, "utf-8"))
    assert [(x.line, x.record) for x in rows] == [
        (1, {"a": 1}),
        (3, None),
        (4, None),
        (5, {"a": 3}),
    ]


@pytest.mark.parametrize(
    "doctype",
    [
        '[<!ENTITY e "text">]',
        '[<!ENTITY e SYSTEM "note.txt">]',
        'SYSTEM "entities.dtd"',
    ],
)
def test_xml_entities_are_never_expanded(doctype):
    file = io.BytesIO(f"<!DOCTYPE a {doctype}>\n<a>&e;</a>".encode())
    with pytest.raises(Unreadable, match="never expanded"):
        list(documents.read_xml(file, None))


def test_a_total_below_the_records_is_not_taken_for_one():
    text = CLEAN + "Total,,2\n"
    assert "`footerRows`" in table(text)[-1].error
    assert [each.record for each in table(text, footer_rows=1)] == RECORDS
    assert table(text, footer_rows=0)[-1].record["id"] == "Total"


def test_an_array_is_not_taken_for_json_lines():
    with pytest.raises(Unreadable, match="JSON array"):
        list(documents.read_json_lines(io.BytesIO(b'[\n{"a": 1},\n{"a": 2}\n]'), "utf-8"))


@pytest.mark.parametrize(
    ("text", "columns", "first"),
    [
        ("Orders,All stores,Draft\n" + CLEAN, ["id"], RECORDS[0]),
        ("Orders, all of May\nid\n1\n2\n", ["id"], {"id": "1"}),
        ("Orders\nid,note\n1,\n2,\n3,\n", [], {"id": "1", "note": ""}),
        ("name\nAnn\nBo\n", [], {"name": "Ann"}),
        ("name\n\nAnn\n\nBo\n", [], {"name": "Ann"}),
        ("name,price\nLamp,n/a\nDesk,5\n", [], {"name": "Lamp", "price": "n/a"}),
        ("name,street\nAnn,Quay\nBo,1 Hill\n", [], {"name": "Ann", "street": "Quay"}),
    ],
)
def test_the_header_is_found_where_nothing_else_could_be_it(text, columns, first):
    assert table(text, columns=columns)[0].record == first


@pytest.mark.parametrize(
    "total",
    ["Total,2,9.50", "TOTAL (EUR),,€9.50", ",Summe:,9", "North Total,2,9", ",2,9.50", "Total,-,9"],
)
@pytest.mark.parametrize("below", ["", "Prices include tax\n"])
def test_a_total_in_any_form_fails_alone(total, below):
    rows = table(f"name,count,price\nLamp,1,4.50\nDesk,1,5\n{total}\n{below}")
    assert [each.record["name"] for each in rows if each.record] == ["Lamp", "Desk"]
    assert "`footerRows`" in rows[2].error


def test_a_subtotal_fails_but_a_record_that_is_named_like_a_total_does_not():
    text = "name,city,n\nTotal,Paris,1\nTotal Care,,2\nSubtotal,,3\n" + "a,b,1\n" * 4
    for layout in ({}, {"footer_rows": 1}):
        assert [each.line for each in table(text, **layout) if each.error] == [4]
    assert all(each.record for each in table(text, footer_rows=0))
