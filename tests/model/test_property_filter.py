import pytest

from treering import errors
from treering.model.comparing import Kind
from treering.model.property_filter import parse_property_filter

PROPERTIES = {
    "title": "Straße 50%_\\",
    "rank": 10,
    "price": 1.5,
    "on": True,
    "word": "true",
    "NOT": 1,
    "city": "İzmir cafe\u0301",
    "starts": "2027-01-01T09:00:00+09:00",
    "code": "2027-01-01T09:00:00+09:00",
}
TYPES = {"starts": "DateTimeImmutable", "code": "string"}


@pytest.mark.parametrize(
    ("expression", "matches"),
    [
        ("rank = 10.0", True),
        ("rank > 9", True),
        ("rank > '9'", False),
        ("rank >= -1 AND price < 2", True),
        ("on = 1", False),
        ("on = TRUE", True),
        ("word = true", False),
        ("missing = 1", False),
        ("missing != 1", True),
        ("title ^= 'str'", False),
        ("title ^=~ 'STRASSE'", True),
        ("title $= '%_\\'", True),
        ('title *= "5_%"', False),
        ("title !=~ 'straße 50%_\\'", False),
        ("on = true OR rank = 1 AND rank = 2", False),
        ("on = true OR (rank = 1 AND rank = 2)", True),
        ("NOT rank = 1 OR on = true", False),
        ("(NOT rank = 1) OR on = false", True),
        ("NOT = 1", True),
        ("city =~ 'IZMIR CAFÉ'", True),
        ("city $=~ 'cafe'", False),
        ("starts =~ '2027-01-01T00:00:00Z'", True),
        ("code = '2027-01-01T00:00:00Z'", False),
        ("starts < '2027-01-01T00:00:01'", True),
        ("starts >= '2027-01' AND starts < '2027-01-02'", True),
        ("starts > ''", True),
        ("starts > 2026", False),
        ("starts *= 'T09'", True),
    ],
)
def test_expressions(expression, matches):
    assert parse_property_filter(expression).matches(PROPERTIES, TYPES) is matches


@pytest.mark.parametrize(
    ("expression", "character", "words"),
    [
        ("rank =", 7, "quoted text.*the end"),
        ("rank = 1 and on = true", 10, "AND or OR"),
        ("title = 'open", 9, "found"),
        ("(rank = 1", 10, r"\)"),
        ("rank ^= 1", 9, "needs quoted text"),
        ("on > true", 6, "cannot compare"),
    ],
)
def test_a_malformed_filter_names_the_place_of_the_fault(expression, character, words):
    with pytest.raises(errors.ParserException, match=f"character {character}: .*{words}"):
        parse_property_filter(expression)


@pytest.mark.parametrize("text", ["04.05.2031", "2031-5-4", "2031-13-01", "tomorrow"])
def test_a_time_is_not_before_or_after_a_text_that_is_none(text):
    with pytest.raises(errors.ParserException, match="character 10: 'starts' is a time"):
        parse_property_filter(f"starts > '{text}'").matches(PROPERTIES, TYPES)
    as_text = parse_property_filter(f"code > '{text}'").matches(PROPERTIES, TYPES)
    assert as_text is (PROPERTIES["code"] > text)


def test_the_limits_hold_and_all_below_them_works():
    assert parse_property_filter("(" * 50 + "rank = 10" + ")" * 50).matches(PROPERTIES, TYPES)
    assert parse_property_filter(" OR ".join(["a=1"] * 580 + ["rank=10"])).matches(
        PROPERTIES, TYPES
    )
    for expression in (
        "(" * 51 + "a = 1" + ")" * 51,
        "NOT " * 1000 + "a = 1",
        f"a = '{'x' * 4096}'",
    ):
        with pytest.raises(errors.LimitExceeded):
            parse_property_filter(expression)


@pytest.mark.parametrize(
    ("expression", "needs"),
    [
        ("a > 1 AND b = 'x'", (("b", Kind.TEXT, "x"),)),
        ("a = 1 OR b = 2", (("a", Kind.NUMBER, 1), ("b", Kind.NUMBER, 2))),
        ("a = 1 OR b > 2", None),
        ("NOT a = 1", None),
        ("a =~ 'x'", None),
    ],
)
def test_only_values_that_every_match_has_are_looked_up_in_the_index(expression, needs):
    assert parse_property_filter(expression).needs_one_of == needs
