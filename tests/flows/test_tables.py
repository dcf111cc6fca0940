import io

import pytest

from command_service.flows.files.csv_files import read_csv
from command_service.flows.files.tables import Layout
from command_service.flows.files.text import Unreadable

CLEAN = "id,city,note\n1,Malmö,first\n2,Lyon,second\n"
RECORDS = [
    {"id": "1", "city": "Malmö", "note": "first"},
    {"id": "2", "city": "Lyon", "note": "second"},
]


def table(text, encoding="utf-8", separator=None, **layout):
    data = text if isinstance(text, bytes) else text.encode(encoding)
    return list(read_csv(io.BytesIO(data), encoding, separator, Layout(**layout)))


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
        CLEAN.replace("first", "first,").replace("second", "second,"),
        "\ufeff" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Orders in May\n" + CLEAN,
        "Orders, all of May;;\n;;\n" + CLEAN.replace(",", ";"),
        "Exported,2031-05-04\n\n" + CLEAN,
        CLEAN + "id,city,note\n",
        CLEAN.replace("note\n", "note\n--,----,----\n"),
        "Orders in May,,\n" + CLEAN,
        "Shop Ltd\nOrders in May\nExported on 4 May 2031\n\n" + CLEAN,
        "Orders in May\n" + CLEAN.replace(",", ", "),
    ],
)
def test_a_table_as_spreadsheets_save_it_gives_the_clean_records(text, columns):
    assert [each.record for each in table(text, columns=columns)] == RECORDS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encoding_is_an_option(encoding):
    assert [each.record for each in table(CLEAN, encoding)] == RECORDS
    with pytest.raises(Unreadable, match="`encoding`"):
        table(CLEAN.encode(encoding))


@pytest.mark.parametrize("line", [2, 3_000])
def test_a_byte_that_cannot_be_decoded_is_named_by_its_line(line):
    with pytest.raises(Unreadable, match="not utf-8") as refusal:
        table(b"id,city\n" + b"1,Lyon\n" * (line - 2) + b"2,Malm\xf6\n3,Graz\n")
    assert refusal.value.line == line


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
        ("a,b;c\n1,2;3\n", "`separator`", 1),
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
        ("A-1,Lamp\nA-2,Rug\n", "`headerLine`", 1),
        ("Ann,Lyon\nBo,Lyon\n", "`headerLine`", 1),
        ("product\nLamp, brass\nRug, wool\nChair, oak\n", "`headerLine`", 1),
        ("product name\nLamp,brass\nRug,wool\nChair,oak\n", "`headerLine`", 1),
        ("product\n\nLamp, brass\nRug, wool\n", "`headerLine`", 1),
        ("product\nLamp, large\nRug, 200\nChair, 4\n", "`headerLine`", 1),
        ("product\nDesk\nLamp;brass\nRug;wool\nChair;oak\n", "`headerLine`", 1),
        ("product,\nLamp,brass\nRug,wool\n", "`headerLine`", 1),
        ("price\n1,5\n2,5\n", "`headerLine`", 1),
        ('"a"b,c\nLamp,brass\nRug,wool\n', "`headerLine`", 1),
        ("sku,title\nA,Lamp\n\n" + CLEAN + "3,Graz,third\n", "`headerLine`", 1),
        ("sku,size\n\nA,large,red\nB,small,blue\n", "`headerLine`", 1),
        ("Staff,North\nname,city\nAnn,Lyon\nBo,Graz\n", "`headerLine`", 1),
        ("id,ID\n1,2\n", "Two columns", 1),
        ('id,note\n1,x\n2,"open\n3,y\n', "not closed", 3),
        ("\n", "empty", 0),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(text, cause, line):
    with pytest.raises(Unreadable, match=cause) as refusal:
        table(text)
    assert refusal.value.line == line


@pytest.mark.parametrize("more", ["city,id,note\nGraz,3,third\n", "ID,City,Country\n3,Graz,AT\n"])
def test_records_below_a_second_header_do_not_get_the_names_of_the_first(more):
    with pytest.raises(Unreadable, match="second table") as refusal:
        table(CLEAN + more, columns=["id"])
    assert refusal.value.line == 4
    assert len(table(CLEAN + more, columns=["id"], footer_rows=0)) == 4


def test_options_settle_what_is_ambiguous():
    assert [x.record for x in table("Exported,today\n" + CLEAN, header_line=2)] == RECORDS
    assert table("a,b;c\n1,2;3\n", separator=";")[0].record == {"a,b": "1,2", "c": "3"}


def test_with_its_header_line_a_table_of_one_column_keeps_its_commas():
    rows = table('product\nLamp, brass\n"Rug, wool"\n', header_line=1)
    assert [each.record for each in rows] == [{"product": "Lamp, brass"}, {"product": "Rug, wool"}]


def test_a_comma_that_shifts_a_row_fails_it_even_if_its_last_cell_is_empty():
    assert "4 cells" in table(CLEAN + "3,Graz, Styria,\n")[-1].error


def test_a_named_separator_counts_also_above_the_header_line():
    rows = table("sep=;\nOrders\na,b;c\n1,2;3\n", header_line=3)
    assert [(x.line, x.record) for x in rows] == [(4, {"a,b": "1,2", "c": "3"})]


@pytest.mark.parametrize("above", ["0,Bern,zeroth", "Ann,Bern,", "7,,", "Orders,All stores,Draft"])
def test_a_row_above_the_known_columns_is_not_dropped_if_it_could_be_a_record(above):
    with pytest.raises(Unreadable, match="`headerLine`"):
        table(f"{above}\n{CLEAN}", columns=["id"])


@pytest.mark.parametrize("padding", ["", ";"])
def test_a_bank_statement_loads_by_its_known_columns(padding):
    text = (
        f"Account;DE02 1203{padding}\nDate;01.05.2031{padding}\nBalance;1200{padding}\n\n"
        'Date;Text;Amount\n02.05.2031;"Rent;\nMay";-700,00\n03.05.2031;Refund;12,50\n'
    )
    rows = table(text, columns=["date"])
    assert [(x.line, x.record["text"]) for x in rows] == [(6, "Rent;\nMay"), (8, "Refund")]
    with pytest.raises(Unreadable, match="`headerLine`"):
        table(text)


@pytest.mark.parametrize("text", ["word\nlamp\nword\n", "en,de\nlamp,Lampe\nEN,DE\n"])
def test_a_record_that_looks_like_the_header_does_not_vanish(text):
    assert "header again" in table(text)[1].error
    assert [bool(each.record) for each in table(text, footer_rows=0)] == [True, True]


def test_a_note_below_the_table_is_not_taken_for_a_record():
    text = CLEAN + ",,\nPrices include tax,,\n"
    assert "`footerRows` to 1" in table(text)[-1].error
    assert [each.record for each in table(text, footer_rows=1)] == RECORDS


def test_an_empty_row_that_was_counted_as_footer_costs_no_record():
    rows = table(CLEAN + "\nTotal,,2\n", footer_rows=2)
    assert [(x.line, "`footerRows`" in x.error) for x in rows] == [(2, False), (3, True)]


def test_a_total_below_the_records_is_not_taken_for_one():
    text = CLEAN + "Total,,2\n"
    assert "`footerRows`" in table(text)[-1].error
    assert [each.record for each in table(text, footer_rows=1)] == RECORDS
    assert table(text, footer_rows=0)[-1].record["id"] == "Total"


@pytest.mark.parametrize(
    ("text", "columns", "first"),
    [
        ("Orders\nArtikel;Preis\nLampe;1,5\n", [], {"artikel": "Lampe", "preis": "1,5"}),
        ("Staff\nname,city\nAnn,Lyon\nBo,Graz\n", [], {"name": "Ann", "city": "Lyon"}),
        ("Orders, all of May\nid\n1\n2\n", ["id"], {"id": "1"}),
        ("Subscribers\nemail\na@example.com\n", ["email"], {"email": "a@example.com"}),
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
