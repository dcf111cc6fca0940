import unicodedata

import pytest

from treering.model.search import fold, text_finder

IMAGE = {"__flow_object_type": "Neos\\Media\\Domain\\Model\\Image", "__identifier": "quay"}
INTERNAL = {
    "href": "node://ferries#times",
    "title": "Timetable",
    "target": "_blank",
    "rel": ["noopener"],
    "download": False,
}
RICH = (
    '<p class="lead">Fish&nbsp;&amp; <strong>Chi</strong>ps</p>\n<p>Gr&uuml;&szlig;e<br>Ha&shy;fen '
    '<a href="node://ferries" title="a > b">ferry</a><img src="asset://quay" alt=\'The pier\'></p>'
    "<!-- draft --><style>p {color: red}</style>"
)


@pytest.mark.parametrize(
    "spellings",
    [
        ("İskele", "iskele", "ISKELE", "İSKELE".lower()),
        ("Kıyı", "KIYI"),  # noqa: RUF001
        ("Straße", "STRASSE", "STRAẞE"),
        ("οδός", "ΟΔΟΣ", "ΟΔΌΣ", "οδόσ"),
        ("πρωτεΐνη", "ΠΡΩΤΕΪΝΗ"),
        ("Café", "CAFÉ"),
        ("ﬁsh", "FISH", "\uff26ish", "fi\u00adsh"),
        ("항구",),
    ],
)
def test_all_cases_and_forms_of_a_word_are_one(spellings):
    forms = {unicodedata.normalize(x, word) for word in spellings for x in ("NFC", "NFD", "NFKC")}
    assert len({fold(each) for each in forms}) == 1
    assert all(text_finder(term)([f"({text})"]) for term in forms for text in forms)


@pytest.mark.parametrize(
    ("value", "found", "not_found"),
    [
        ("Cafe\u0301 noir", ["café"], ["cafe"]),
        ("ΟΔΟΣΤΡΩΜΑ", ["οδος"], []),
        ("two\n  lines", ["two lines", "two\tlines"], ["twolines"]),
        (
            RICH,
            ["fish & chips", "chips grüße", "GRÜSSE HAFEN", "hafen ferry", "the pier", "a > b"],
            ["strong", "lead", "nbsp", "amp", "href", "ferries", "quay", "draft", "color", "<"],
        ),
        (RICH, ["<strong>", "&nbsp;", "node://ferries"], ["<em>", "chipsgrüße"]),
        ("Tom &amp; Jerry", ["tom & jerry"], ["amp"]),
        ("<p>Use &lt;br&gt;</p>", ["use <br>", "br"], ["lt"]),
        ("a<b and c>d, List<Page>, ?x=1&copy=2", ["b and c", "page", "&copy"], []),
        ([IMAGE], [], ["image", "neos", "quay", "identifier"]),
        (INTERNAL, ["timetable"], ["node", "ferries", "blank", "noopener", "false", "href"]),
        ({"href": "https://harbour.example/"}, ["harbour.example"], ["href"]),
        ("asset://quay", ["asset://quay"], ["asset", "quay"]),
        ({"rows": [{"target": "Sales", "sum": 42}]}, ["sales", "42"], ["rows"]),
    ],
)
def test_a_search_finds_what_the_editor_wrote(value, found, not_found):
    assert [term for term in found + not_found if text_finder(term)([value])] == found


@pytest.mark.parametrize("part", ["<a ", '<a "', "<a b='", "<!--", "<style", "&a", "<p", " "])
def test_broken_markup_of_the_largest_size_is_searched(part):
    assert text_finder("needle")(["needle</p>" + part * (2**20 // len(part))])
