import pytest

from command_service.validation.declared import rules_by_type
from treering import errors
from treering.model.node_type_declarations import build_node_types


def rules(validation, **declaration):
    types = {"Thing": {"properties": {"it": {"validation": validation, **declaration}}}}
    return rules_by_type(build_node_types([("file.yaml", types)])).get("Thing", [])


def neos(name):
    return f"Neos.Neos/Validation/{name}Validator"


def pattern(literal):
    return "RegularExpression", {"regularExpression": literal}


UUID = "0b0e7a3c-5d0f-4c39-9a41-7d1d0c2f6e55"
# The validator and its options, what passes, and what does not.
CASES = [
    ("NotEmpty", [], [0, False, " ", [0]], [None, "", []]),
    ("StringLength", {"minimum": 2, "maximum": "3"}, [None, "", "ab", "😀", 123], ["a", "😀😀"]),
    ("StringLength", {"maximum": 3, "ignoreHtml": True}, ["<p>a&amp;b</p>"], ["<p>abcd</p>"]),
    ("StringLength", {"minimum": 3, "maximum": 2}, [""], ["ab", "abc"]),
    ("NumberRange", {"minimum": 1, "maximum": 2}, [1, 1.5, "2.9", None], [0, 2.1, "3", "x", True]),
    ("Count", {"minimum": 2, "maximum": 2}, [[], [1, 2], {"a": 1, "b": 2}], [None, "", [1]]),
    ("Alphanumeric", {}, ["Straße12", "e\u0301", "١٢"], ["a b", "a-1", "a\n"]),
    ("Label", {}, ["Größe (€): 5%"], ["a<b", "a@b", "a\nb"]),
    ("Text", {}, ["a < b > c", "1<2"], ["<b>a", "a</p>", "<!-- a"]),
    ("String", {}, ["a"], [1, False, ["a"]]),
    ("Integer", {}, [-3, "+12", 0], ["1-2", 1.5, "1.0", True, "1\n"]),
    ("Float", {}, [2, 2.5, "-1.5e3", ".5"], ["2", "1.2.3", True]),
    ("DateTime", {}, ["2031-05-04T09:30:00+02:00"], ["2031-05-04T09:30:00Z", "2031-02-30", 1]),
    ("DateTime", {}, [], ["2031-05-04T09:30:00", "2031-02-30T09:30:00+02:00"]),
    ("EmailAddress", {}, ["a.b+c@münchen.example"], ["a@b", "a..b@c.de", "a@b.de, c@d.de"]),
    ("Uuid", {}, [UUID, f"node://{UUID}"], [UUID.upper(), UUID[1:]]),
    # Where JavaScript and Python differ. The verdicts are Node's.
    (*pattern(r"/^[a-z0-9\-]+$/i"), ["A-1"], ["a\n", "é"]),
    (*pattern(r"/^\d\w$/"), ["1a"], ["٢a", "1é"]),
    (*pattern(r"/^[\w-.]+$/"), ["a-.b"], ["a/b"]),
    (*pattern(r"/^[^\d\s]$/"), ["a"], ["1", "\u00a0"]),
    (*pattern(r"/^\p{L}+\u{1F600}$/u"), ["é😀"], ["1😀"]),
    (*pattern(r"/^a.b$/s"), ["a\nb"], ["ab"]),
    (*pattern(r"/^b$/m"), ["a\nb"], ["ab"]),
    (*pattern(r"/b/y"), ["ba"], ["ab"]),
    (*pattern(r"/^(?<x>a)\k<x>{2}{e}$/g"), ["aaa{e}"], ["aaa"]),
    (*pattern(r"/^[[a&&]\A$/"), ["[A", "&A"], ["a"]),
]


@pytest.mark.parametrize(("name", "options", "good", "bad"), CASES)
def test_what_each_validator_accepts(name, options, good, bad):
    (rule,) = rules({neos(name): options})
    assert [each for each in good + bad if rule.validator.fault(each) is None] == good


def test_a_pattern_that_backtracks_without_end_fails_the_value(monkeypatch):
    monkeypatch.setattr("command_service.validation.patterns._SECONDS", 0.01)
    (rule,) = rules({neos("RegularExpression"): {"regularExpression": "/^(a|aa)+(a|b)\\1$/"}})
    assert "takes too long" in rule.validator.fault("a" * 100 + "!")


def test_a_rule_can_have_its_own_message_or_be_switched_off():
    own = {neos("NotEmpty"): {"validationErrorMessage": "Shop:Main:required"}, neos("Text"): None}
    (rule,) = rules(own)
    assert rule.validator.fault("") == "Shop:Main:required"
    assert rules(None) == rules([]) == rules({"unique": False}) == []


@pytest.mark.parametrize(
    ("validation", "declaration", "cause"),
    [
        ({neos("NotEmty"): {}}, {}, f"Did you mean '{neos('NotEmpty')}'?"),
        ({"Acme/Iban": {}}, {}, "There is no validator 'Acme/Iban'. Set it to null"),
        ({neos("Count"): {"maximun": 1}}, {}, "unknown field `maximun`"),
        ({neos("RegularExpression"): {}}, {}, "missing required field `regularExpression`"),
        ({neos("RegularExpression"): {"regularExpression": "^a$"}}, {}, "/pattern/flags"),
        ({neos("RegularExpression"): {"regularExpression": "/(/"}}, {}, "no regular expression"),
        ({"unique": True}, {"type": "array"}, "`unique` is for"),
        ([neos("NotEmpty")], {}, "Expected a map"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_by_name(validation, declaration, cause):
    with pytest.raises(errors.NodeConfigurationException, match=r"^Thing: properties\.it") as error:
        rules(validation, **declaration)
    assert cause in str(error.value)
