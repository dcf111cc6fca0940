from pathlib import Path

import pytest

from command_service.flows.steps.expressions import Expression
from treering._server.config.reading import Place
from treering.errors import InvalidArgumentException

ROW = {"nine": "9", "ten": "10", "n": 9, "word": "n/a", "comma": "12,5", "mixed": [1, "2"]}


def evaluate(text):
    return Expression(text, Place(Path("flow.yaml")))(ROW)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("nine > `10`", "to_number"),
        ("`10` <= word", "to_number"),
        ("nine == `9`", "to_number"),
        ("nine < ten", "to_number"),
        ("mixed[?@ > `0`]", "to_number"),
        ("sum([nine, ten])", "to_number"),
        ("max_by(mixed, &@)", "to_number"),
        ("contains(word, n)", "to_string"),
        ("to_number(comma)", "'12,5'"),
        ("to_number('12 EUR')", "'12 EUR'"),
        ("to_number('(12.50)')", "such as 1234.5"),
        ("max([nine, ten])", "to_number"),
        ("sort_by([nine, ten], &@)", "to_number"),
        ("contains(`[9, 10]`, nine)", "to_number"),
        ("'true' == `true`", "text with text"),
        ("ceil(to_number('1e999'))", "too large"),
        ("split(word, '')", "needs a separator"),
        ("mixed[::0]", "step cannot be zero"),
    ],
)
def test_an_expression_that_has_no_right_answer_says_why(text, cause):
    with pytest.raises(InvalidArgumentException, match=cause):
        evaluate(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("to_number(nine) < to_number(ten)", True),
        ("n == 'n/a'", False),
        ("'2031-05-04' < '2031-11-01'", True),
        ("'01234' < '20000'", True),
        ("absent > `1`", None),
        ("to_number(word)", None),
        ("to_string(absent)", None),
        ("not_null('', absent, `false`)", False),
        ("max([nine, ten, '95']) == '95'", True),
        ("contains(mixed, '2')", True),
    ],
)
def test_comparisons_that_have_one_meaning_are_answered(text, expected):
    assert evaluate(text) is expected
