import io
import json
import random

import pytest

from command_service.flows.files.json_files import read_json_lines, read_json_records
from command_service.flows.files.text import PIECE, RECORD_CHARACTERS, Unreadable, names_in
from command_service.flows.files.xml_files import read_xml
from command_service.flows.steps.expressions import Expression
from tests.flows.shop import counts, flow, ingest, mapping
from treering._server.config.reading import Place
from treering.errors import InvalidArgumentException


def from_json(text, path="items"):
    return list(read_json_records(io.BytesIO(text.encode()), "utf-8", names_in(path)))


def from_xml(text, path="", lists=(), encoding=None):
    data = text if isinstance(text, bytes) else text.encode()
    return list(read_xml(io.BytesIO(data), encoding, names_in(path), lists))


def evaluated(text, record):
    return Expression(text, Place("flow.yaml"))(record)


def test_a_broken_json_line_fails_alone():
    file = io.BytesIO(b'\xef\xbb\xbf{"a": 1}\r\n\n{"a":\n{"a": 1, "a": 2}\n{"a": 3}')
    rows = [(x.line, x.record) for x in read_json_lines(file, "utf-8")]
    assert rows == [(1, {"a": 1}), (3, None), (4, None), (5, {"a": 3})]


def test_an_array_is_not_taken_for_json_lines():
    with pytest.raises(Unreadable, match="JSON array"):
        list(read_json_lines(io.BytesIO(b'[\n{"a": 1},\n{"a": 2}\n]'), "utf-8"))


@pytest.mark.parametrize(
    ("text", "path", "records"),
    [
        ('\ufeff[{"a": 1.5}, null, [2]]', "$", [{"a": 1.5}, None, [2]]),
        ('{"x": {"items": [0]}, "items": [{"items": [1]}]}', "items", [{"items": [1]}]),
        ('{"data": {"items": [1, 2]}}', "$.data.items[*]", [1, 2]),
        ('[{"items": [1]}, {"items": null}, {"items": [2]}]', "items", [1, 2]),
        ('{"a.b": {"items": {"id": 1}}}', "/a.b/items", [{"id": 1}]),
        ('{"items": []}', "items", []),
    ],
)
def test_each_json_value_at_the_path_is_a_record(text, path, records):
    assert [each.record for each in from_json(text, path)] == records


def test_json_records_are_the_same_wherever_the_pieces_end():
    choose = random.Random(1)
    letters = ["😀", "é", "\\", '"', "\\ud83d", "\ud83d ", " \ude00", "a", "\n"]
    items = [{"t": "".join(choose.choices(letters, k=500)), "n": [n, 0.1]} for n in range(400)]
    text = json.dumps({"items": items})
    assert len(text) > 10 * PIECE
    halves = str.maketrans("\ud83d\ude00", "\ud800\ud800")
    expected = [each | {"t": each["t"].translate(halves)} for each in items]
    assert [each.record for each in from_json(text)] == expected


def test_a_json_record_fails_alone_with_its_line():
    large = json.dumps(["x" * 1_000_000] * 5)
    rows = from_json(f'{{"items": [\n{{"a": 1,\n"a": 2}},\n{large},\n{{"a": {{"a": 3}}}}]}}')
    assert [(x.line, x.error[:12]) for x in rows] == [
        (2, "An object ha"),
        (4, "A record may"),
        (5, ""),
    ]


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ('{"item": [1]}', "nothing at the `recordPath` 'items'", 0),
        ('{"items": null}', "nothing at", 0),
        ('{"items": [\n{"a": 1},\n{"a"', "cannot be read as JSON", 3),
        ('{"items": [1]}\n{"items": [2]}', "trailing", 2),
        ("", "cannot be read as JSON", 1),
        pytest.param("[" * 1_000, "nested", 1, id="deep"),
        pytest.param('"' + "x" * (RECORD_CHARACTERS + 2 * PIECE), "may have", 1, id="endless"),
    ],
)
def test_a_json_file_without_whole_records_is_refused(text, cause, line):
    with pytest.raises(Unreadable, match=cause) as refusal:
        from_json(text)
    assert refusal.value.line == line


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("Is <b>not</b> safe", "Is <b>not</b> safe"),
        ('<a href="x?a&amp;b">A</a> &amp; B<br/>', '<a href="x?a&amp;b">A</a> &amp; B<br />'),
        ("\n<p>One</p>\n<p>T<i>w<b>o</b></i></p>\n", {"p": ["One", "T<i>w<b>o</b></i>"]}),
        (
            '<p xsi:nil="true"/><q i:nil="1" c="EUR"/>',
            {"p": None, "q": {"@i:nil": "1", "@c": "EUR"}},
        ),
        (" A &amp; <![CDATA[<B> &c;]]><!-- &d; --> E ", "A & <B> &c; E"),
        ('<g:p c="EUR">5</g:p><none/>', {"g:p": {"@c": "EUR", "#text": "5"}, "none": None}),
    ],
)
def test_xml_keeps_its_text_whole(content, value):
    (row,) = from_xml(f'<!DOCTYPE text SYSTEM "text.dtd"><text>{content}</text>')
    assert row.record == {"text": value}


def test_each_element_at_the_path_is_a_record_with_its_lists():
    text = """<feed><title>Shop</title>
        <items><item id="1"><tag>a</tag><item>inner</item></item></items>
        <items><item id="2"><tag>a</tag><tag>b</tag></item></items></feed>"""
    assert [(x.line, x.record) for x in from_xml(text, "/feed/items/item", ["tag"])] == [
        (2, {"@id": "1", "tag": ["a"], "item": "inner"}),
        (3, {"@id": "2", "tag": ["a", "b"]}),
    ]
    assert from_xml("<feed><items/></feed>", "feed.items.item") == []
    with pytest.raises(Unreadable, match="Did you mean 'items'"):
        from_xml(text, "feed.item")


def test_an_xml_record_that_is_too_large_fails_alone():
    text = f"<a><b>{'x' * RECORD_CHARACTERS}<c/></b>\n<b>small</b></a>"
    assert [(x.line, x.record, bool(x.error)) for x in from_xml(text, "a.b")] == [
        (1, None, True),
        (2, "small", False),
    ]
    with pytest.raises(Unreadable, match="`recordPath`"):
        from_xml(text)


def test_xml_is_read_in_its_declared_encoding_unless_one_is_set():
    text = '<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>'
    assert from_xml(text.encode("latin-1"))[0].record == {"a": "é"}
    assert from_xml(text.encode("utf-16"), encoding="utf-16")[0].record == {"a": "é"}


@pytest.mark.parametrize("path", ["", "a.b"])
@pytest.mark.parametrize("element", ["<b>&e;</b>", '<b title="caf&e;"/>'])
@pytest.mark.parametrize(
    "doctype", ['[<!ENTITY e "text">]', '[<!ENTITY e SYSTEM "note.txt">]', 'SYSTEM "entities.dtd"']
)
def test_xml_entities_are_never_expanded(doctype, element, path):
    with pytest.raises(Unreadable, match="never expanded"):
        from_xml(f"<!DOCTYPE a {doctype}>\n<a>{' ' * PIECE}{element}</a>", path)


@pytest.mark.parametrize(
    "text",
    ["tag[*].code", "tag[].code", "tag[?code].code", "tag[0]", "tag[:1]", "word[*]", "tags.code"],
)
def test_an_expression_that_expects_another_shape_fails(text):
    record = {"tag": {"code": "red"}, "word": "red", "tags": [{"code": "red"}]}
    for each in (text, f"{text} || `[]`"):
        with pytest.raises(InvalidArgumentException, match="`listElements`"):
            evaluated(each, record)
    assert evaluated(text, {"word": ""}) is None


def test_an_expression_may_provide_for_both_shapes():
    for text in ("tag[*].code || [tag.code]", "to_array(tag)[*].code"):
        assert evaluated(text, {"tag": {"code": "red"}}) == ["red"]
    assert evaluated('p[*]."#text"', {"p": ["5", {"@c": "EUR", "#text": "6"}]}) == ["5", "6"]


@pytest.mark.slow
def test_a_feed_becomes_one_document_for_each_record(open_shop):
    sizes = mapping("Shop:Product", {"title": "title", "size": "size[*].cm"})
    shop = open_shop(
        xml=flow(ingest(sourceFormat="xml", recordPath="feed.item"), sizes),
        json=flow(ingest(sourceFormat="json", recordPath="$", key="")),
    )
    item = "<item><id>1</id><title>Is <b>not</b> safe</title><size><cm>4</cm></size></item>"
    feed = shop.file(f"<feed>\n{item}\n<item/></feed>", "feed.xml")
    keyless, lone = shop.errors(shop.flows.run("xml", [feed]))
    assert keyless.startswith("feed.xml, line 3: The record has no value for its key")
    assert lone.startswith("feed.xml, line 2: size:") and "`listElements`" in lone

    shop.flows.run("xml", [feed], options={"listElements": ["size"]})
    properties = shop.visible()["/1.json"].properties
    assert (properties["title"], properties["size"]) == ("Is <b>not</b> safe", ["4"])
    assert counts(shop.flows.run("json", [shop.file('[{"a": 1}, {"a": 2}]', "a.json")])) == (
        2,
        2,
        0,
    )
    assert len(shop.documents()) == 3


@pytest.mark.slow
def test_large_records_make_smaller_batches(open_shop):
    shop = open_shop(load=flow(ingest(), mapping("Shop:Product", {"sku": "id"})))
    job = shop.run("load", "id,text\n" + "".join(f"{n},{'x' * 400_000}\n" for n in range(4)))
    assert [len(each.uris) for each in shop.flows.batches(job.job_id)] == [3, 1, 3, 1]
    assert len(shop.visible()) == 4


def test_a_page_without_the_path_fails_as_an_item():
    pages = '[{"items": [1]},\n{"error": {"code": 429}},\n{"items": []}, {"items": null}]'
    assert [(x.line, x.error) for x in from_json(pages)] == [
        (1, ""),
        (2, "This part lacks 'items' of the `recordPath`."),
    ]
